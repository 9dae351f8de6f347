"""Data as users hold it gives the result of a clean array, or an error that names the cause."""

from decimal import Decimal

import numpy as np
import orthofit as of
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

VALUES = np.random.default_rng(0).integers(0, 9, (40, 3)).astype(float)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    packed = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)])
    packed["value"] = array
    return packed["value"]


def pandas(array, dtype=float):
    return (pd.Series if array.ndim == 1 else pd.DataFrame)(array).astype(dtype)


FORMS = {
    "list": np.ndarray.tolist,
    "integers": lambda a: a.astype(np.uint8),
    "float32": lambda a: a.astype(np.float32),
    "big-endian": lambda a: a.astype(">f8"),
    "Fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "negative strides": lambda a: np.flip(np.flip(a).copy()),
    "read-only": read_only,
    "unaligned": unaligned,
    "nothing masked": np.ma.array,
    "decimals": np.vectorize(Decimal),
    "pandas": pandas,
    "nullable pandas": lambda a: pandas(a, "Int64"),
}

# Each takes a matrix, a vector and weights.
CALLS = {
    "lstsq": lambda A, y, w: of.lstsq(A, y, weights=w).x,
    "RLS": lambda A, y, w: of.RLS(3).run(A, y, weights=w).errors,
    "Varpro": lambda A, y, w: of.Varpro(y, of.Hankel(3), weights=w).project([1, 2, 3]),
    "slra": lambda A, y, w: of.slra(y, of.Hankel(3), 2, weights=w).approx,
    "fit_exponentials": lambda A, y, w: of.fit_exponentials(y, 2, weights=w).approx,
    "identify": lambda A, y, w: of.identify(A, y, 1, weights=w).y,
    "approximate_gcd": lambda A, y, w: of.approximate_gcd([y, w], 1).divisor,
}


@pytest.mark.parametrize("call", CALLS)
def test_every_form_gives_the_same_result(call):
    arguments = VALUES, VALUES[::-1, 0].copy(), 1 + VALUES[::-1, 1]
    before = [array.copy() for array in arguments]
    expected = CALLS[call](*arguments)
    for name, form in FORMS.items():
        assert_allclose(CALLS[call](*map(form, arguments)), expected, atol=1e-12, err_msg=name)
    assert all(map(np.array_equal, arguments, before))


def holed(values):
    hole = np.arange(len(values)) == 7
    nullable = pandas(values, "Float64").mask(hole)
    return np.ma.array(values, mask=hole), nullable


@pytest.mark.parametrize("y", holed(VALUES[:, 0]), ids=["masked", "nullable"])
def test_a_mask_is_never_dropped(y):
    with pytest.raises(ValueError, match=r"y\[7\] is NaN or masked"):
        of.lstsq(VALUES, y)
    gap = np.where(np.arange(40) == 7, np.nan, VALUES[:, 0])
    assert_array_equal(of.fit_exponentials(y, 2).approx, of.fit_exponentials(gap, 2).approx)


def test_a_list_of_masked_rows_keeps_its_masks():
    with pytest.raises(ValueError, match=r"A\[1, 1\] is NaN or masked"):
        of.lstsq([np.ma.array([1, 2]), np.ma.array([3, 4], mask=[0, 1])], [1, 2])


def test_complex_views_and_mixed_types():
    packed = np.zeros((40, 3), [("pad", float), ("value", complex)])
    packed["value"] = VALUES + 1j * VALUES[::-1]
    assert_allclose(
        of.lstsq(packed["value"], VALUES[:, 0]).x, np.linalg.pinv(packed["value"]) @ VALUES[:, 0]
    )


@pytest.mark.parametrize(
    ("y", "error", "message"),
    [
        (["1", "2"], TypeError, "y has dtype <U1"),
        ([1, None], TypeError, "y holds NoneType"),
        (pd.Series(["a", "b"]), TypeError, "y holds str"),
        (np.array([1, 2], "M8[s]"), TypeError, "y has dtype datetime64"),
        ([[1, 2], [3]], ValueError, "y is not a rectangular array"),
    ],
)
def test_what_is_not_numbers_is_named(y, error, message):
    with pytest.raises(error, match=message):
        of.lstsq(np.eye(2), y)


def test_an_imaginary_part_is_never_dropped():
    with pytest.raises(TypeError, match="weights is complex"):
        of.lstsq(np.eye(2), [1, 2], weights=[1, 1j])
