"""Data as users hold it gives the result of a clean array, or an error that names the cause."""

import dataclasses
import inspect
import itertools
from decimal import Decimal

import dask
import dask.array as da
import numpy as np
import orthofit as of
import pandas as pd
import pytest
import xarray as xr
from calls import CALLS, A, Y
from containers import UNITS, arrow, dataset, dictionary, polars, structured
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

each_call = pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    packed = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)])
    packed["value"] = array
    return packed["value"]


def pandas(array, dtype=float):
    """A stack is a list of frames."""
    if array.ndim > 2:
        return [pandas(part, dtype) for part in array]
    return (pd.Series if array.ndim == 1 else pd.DataFrame)(array).astype(dtype)


FORMS = {
    "list": np.ndarray.tolist,
    "integers": lambda a: a.astype(np.uint8),
    "float32": lambda a: a.astype(np.float32),
    "long double": lambda a: a.astype(np.longdouble),
    "big-endian": lambda a: a.astype(">f8"),
    "Fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "negative strides": lambda a: np.flip(np.flip(a).copy()),
    "read-only": read_only,
    "unaligned": unaligned,
    "nothing masked": lambda a: np.ma.array(a, mask=False),
    "decimals": np.vectorize(Decimal),
    "pandas": pandas,
    "nullable pandas": lambda a: pandas(a, "Int64"),
    "pandas of objects": lambda a: pandas(a, object),
    "structured": structured,
    "xarray": xr.DataArray,
    "xarray Dataset": dataset,
    "Pint": lambda a: a * UNITS.volt,
    "Arrow": arrow,
    "polars": polars,
}

# Each hides the entries of `hole`, and leaves a number under the mask wherever it can.
MASKS = {
    "masked": lambda a, hole: np.ma.array(a, mask=hole),
    "masked integers": lambda a, hole: np.ma.array(a.astype(int), mask=hole),
    "nullable": lambda a, hole: pandas(np.where(hole, np.nan, a), "Int64"),
    "nested list with NA": lambda a, hole: np.where(hole, pd.NA, a).tolist(),
    "nested list with masked": lambda a, hole: nested(np.ma.array(a.astype(int), mask=hole)),
    "nested list with None": lambda a, hole: np.where(hole, None, a).tolist(),
    "objects with None": lambda a, hole: np.where(hole, None, a),
    "masked structured": lambda a, hole: structured(np.ma.array(a, mask=hole)),
    "Arrow dictionary": lambda a, hole: arrow(np.ma.array(a, mask=hole), dictionary),
    "polars": lambda a, hole: polars(np.ma.array(a.astype(int), mask=hole)),
}


def nested(array):
    return [nested(part) for part in array] if array.ndim else array


def numbers(result):
    """All that a call returned, as one vector."""
    if isinstance(result, of.Accumulator):
        result = result.triangle
    elif isinstance(result, of.ThinPlateSpline):
        result = result([[40, 50], [60, 45]])
    elif dataclasses.is_dataclass(result):
        course = "history", "iterations", "stop_reason", "names", "kind"
        result = [v for k, v in vars(result).items() if k[0] != "_" and k not in course]
    if isinstance(result, list | tuple):
        return np.concatenate([[], *map(numbers, result)])
    return np.ravel([] if result is None else result)


def run(call, **changed):
    return numbers(call.run(**{name: a for name, (a, _) in call.arguments.items()} | changed))


def outcome(call, **changed):
    try:
        return run(call, **changed)
    except (ValueError, TypeError, of.NoSolutionError, of.ConvergenceWarning) as error:
        return repr(error)


def assert_same(found, expected, label):
    if isinstance(found, str) or isinstance(expected, str):
        assert str(found) == str(expected), label
    else:
        assert_allclose(found, expected, rtol=1e-7, atol=1e-9, err_msg=label)


def test_the_table_has_every_array_argument_of_every_public_call():
    public = {name: getattr(of, name) for name in of.__all__}
    for name, kind in list(public.items()):
        members = vars(kind).items() if inspect.isclass(kind) else ()
        public |= {f"{name}.{k}": v for k, v in members if k[0] != "_" or k == "__call__"}
    required = set()
    for name, item in public.items():
        function = item.__init__ if inspect.isclass(item) else item
        if inspect.isfunction(function) and function.__code__.co_filename.endswith(".py"):
            hints = function.__annotations__.items()
            required |= {
                (name, k) for k, v in hints if "_SupportsArray" in str(v) and k != "return"
            }
    covered = {(call.name.split()[0], argument) for call in CALLS for argument in call.arguments}
    assert len(required) > 120
    functions = {("fit_separable", "basis"), ("fit_separable", "jacobian")}
    assert required - covered - functions == {("multiobjective", "objectives")}  # there as A and y
    assert {f"dask.{name}" for name in of.dask.__all__} <= {call.name for call in CALLS}


@each_call
def test_every_form_gives_the_same_result(call, tmp_path):
    expected = run(call)
    assert np.isfinite(expected).any()
    for name, (array, _) in call.arguments.items():
        np.save(tmp_path / name, array)
        held = {form: make(array) for form, make in FORMS.items()}
        held["memory map"] = np.load(tmp_path / f"{name}.npy", mmap_mode="r")
        for form, value in held.items():
            assert_same(run(call, **{name: value}), expected, f"{name}: {form}")
        assert_array_equal(array, held["memory map"])
        flags = array > np.median(array)
        as_numbers = outcome(call, **{name: flags.astype(float)})
        for value in flags, pandas(flags, "boolean"), arrow(flags), polars(flags):
            assert_same(outcome(call, **{name: value}), as_numbers, f"{name}: booleans")


@each_call
def test_a_mask_is_never_dropped(call):
    for name, (array, _) in call.arguments.items():
        hole = np.arange(array.size).reshape(array.shape) == array.size // 2
        expected = outcome(call, **{name: np.where(hole, np.nan, array)})
        for form, mask in MASKS.items():
            found = outcome(call, **{name: mask(array, hole)})
            if name in call.gaps:
                assert_same(found, expected, f"{name}: {form}")
            else:
                assert expected.startswith("ValueError"), name
                assert "NaN or masked" in found, f"{name}: {form}"


@each_call
def test_an_imaginary_part_is_never_dropped(call):
    real = run(call)
    for name, (array, axes) in call.arguments.items():
        ramp = np.arange(1, 1 + array.size).reshape(array.shape) / array.size / 10
        value = array + 1j * (ramp - ramp.T if axes == "mm" else ramp)
        expected = outcome(call, **{name: value})
        if name not in call.complex:
            assert expected.startswith("TypeError"), name
            assert "is complex" in expected, name
        elif isinstance(expected, str):
            assert "conjugate" in expected, name
        else:
            assert expected.shape != real.shape or not np.allclose(expected, real, equal_nan=True)
        for form in value.tolist(), value.astype(">c16"), pandas(value, object):
            assert_same(outcome(call, **{name: form}), expected, name)


def labelled(array, axes):
    if array.ndim > 2:
        return array
    labels = [[f"{axis}{i}" for i in range(n)] for axis, n in zip(axes, array.shape, strict=True)]
    return (pd.Series if array.ndim == 1 else pd.DataFrame)(array, *labels)


@each_call
def test_labels_that_disagree_are_refused(call):
    frames = {name: labelled(*argument) for name, argument in call.arguments.items()}
    assert_same(run(call, **frames), run(call), "labels that agree")
    places = [
        (name, position, letter)
        for name, (array, axes) in call.arguments.items()
        for position, letter in enumerate(axes if array.ndim < 3 else "")
    ]
    for (first, _, letter), (second, axis, other) in itertools.combinations(places, 2):
        if letter == other and first != second:
            moved = frames[second].set_axis(frames[second].axes[axis][::-1], axis=axis)
            with pytest.raises(ValueError, match="disagree|another order"):
                run(call, **{first: frames[first], second: moved})


def shared_axes(call):
    """Each two arguments that share an axis, and its position in the second."""
    for first, second in itertools.combinations(call.arguments, 2):
        for axis, letter in enumerate(call.arguments[second][1]):
            if letter in call.arguments[first][1]:
                yield first, second, axis


def with_coordinates(array, axes):
    dims = [letter + "'" * axes[:i].count(letter) for i, letter in enumerate(axes)]
    return xr.DataArray(array, {d: np.arange(n) for d, n in zip(dims, array.shape, strict=True)})


@each_call
def test_coordinates_that_disagree_are_refused(call):
    arrays = {name: with_coordinates(*argument) for name, argument in call.arguments.items()}
    assert_same(run(call, **arrays), run(call), "coordinates that agree")
    for first, second, axis in shared_axes(call):
        dim = arrays[second].dims[axis]
        moved = arrays[second].assign_coords({dim: arrays[second][dim] + 1})
        with pytest.raises(ValueError, match="disagree"):
            run(call, **{first: arrays[first], second: moved})


@pytest.mark.parametrize("call", [c for c in CALLS if c.name != "QR"], ids=lambda call: call.name)
def test_lazy_arguments_that_share_an_axis_are_computed_together(call):
    reads = []

    def read():
        reads.append(1)
        return {name: array for name, (array, _) in call.arguments.items()}

    source, expected = dask.delayed(read)(), run(call)
    for pair in {(first, second) for first, second, _ in shared_axes(call)}:
        if call.name.startswith("dask.") and "A" in pair and "B" in pair:
            continue  # B is in memory
        reads.clear()
        lazy = {k: da.from_delayed(source[k], call.arguments[k][0].shape, float) for k in pair}
        with dask.config.set(scheduler="synchronous"):
            assert_same(run(call, **lazy), expected, str(pair))
        assert len(reads) == 1, pair


def test_masks_inside_lists_and_dask_arrays_are_kept():
    masked = np.ma.array([[1, 2], [3, 4]], mask=[[0, 0], [0, 1]])
    for matrix in list(masked), da.from_array(masked), masked.astype(object):
        with pytest.raises(ValueError, match=r"A\[1, 1\] is NaN or masked"):
            of.lstsq(matrix, [1, 2])
    with pytest.raises(ValueError, match=r"problem \[0\]: A\[1, 1\] is NaN or masked"):
        of.lstsq([list(masked)], [[1, 2]])
    with pytest.raises(TypeError, match="rank is masked"):
        of.lra(A, np.ma.array(1, mask=True))


def test_complex_views_and_mixed_types():
    packed = np.zeros(A.shape, [("pad", float), ("value", complex)])
    packed["value"] = A + 1j * A[::-1]
    assert_allclose(of.lstsq(packed["value"], Y).x, np.linalg.pinv(packed["value"]) @ Y)
    mixed = pandas(A).astype({0: "Int64", 1: "category"}).assign(flag=A[:, 0] > 4)
    assert_allclose(of.lstsq(mixed, Y).x, of.lstsq(np.c_[A, A[:, 0] > 4], Y).x)


DAYS = pd.date_range("2020-01-01", periods=2)


@pytest.mark.parametrize(
    ("y", "error", "message"),
    [
        (["1", "2"], TypeError, "y has dtype <U1"),
        (None, TypeError, "y is None"),
        ({"a": [1, 2]}, TypeError, "y holds dict.*pandas.DataFrame"),
        ([1, 10**400], ValueError, "y holds a number that is too large"),
        (pd.Series(["a", "b"]), TypeError, "y holds str"),
        (
            pd.DataFrame({"n": [1, 2], "k": pd.Categorical(["a", "b"])}),
            TypeError,
            r"y\['k'\].*dumm",
        ),
        (pd.DataFrame({"n": [1, 2], "day": DAYS}), TypeError, r"y\['day'\].*timedelta64"),
        (pd.Series(DAYS.tz_localize("UTC")), TypeError, "y holds Timestamp.*timedelta64"),
        (np.array([1.0, np.timedelta64(1, "D")], object), TypeError, "y holds timedelta64"),
        (sparse.csr_array(np.eye(2)), TypeError, "y holds csr_array.*toarray"),
        ([[1, 2], [3]], ValueError, "y is not a rectangular array"),
    ],
)
def test_what_is_not_numbers_is_named(y, error, message):
    with pytest.raises(error, match=message):
        of.lstsq(np.eye(2), y)


@pytest.mark.parametrize("t", [DAYS, DAYS.to_numpy(), pd.Series(DAYS), DAYS.tz_localize("UTC")])
def test_the_advice_on_dates_works(t):
    with pytest.raises(TypeError, match=r"\(t - t.min\(\)\) / np.timedelta64\(1, 'D'\)"):
        of.polyfit(t, [1, 3], 1)
    assert_allclose(of.polyfit((t - t.min()) / np.timedelta64(1, "D"), [1, 3], 1).coef, [1, 2])
