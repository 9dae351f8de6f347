"""A fit to groups is the fit to each group alone, whatever the labels are."""

import datetime
import itertools
import pickle
from functools import partial

import numpy as np
import orthofit as of
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import generators, normal
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from orthofit import reference

REGRESSION = "coef stderr covariance p_values sigma r2 rss rank count f_p_value adjusted_r2"
# Each call on points P, values y and weights w, and the fields that each group has.
CALLS = {
    "lstsq": (lambda P, y, w, **o: of.lstsq(P, y, weights=w, **o), "x rss rank"),
    "complex": (lambda P, y, w, **o: of.lstsq(P + 1j, np.c_[y, w], **o), "x rss"),
    "bounds": (lambda P, y, w, **o: of.lstsq(P.astype("f4"), y, bounds=(0, 1), **o), "x rss"),
    "tls": (lambda P, y, w, **o: of.tls(P, y, exact=[0], **o), "x cost stderr"),
    "regress": (lambda P, y, w, **o: of.regress(P, y, weights=w, **o), REGRESSION),
    "columns": (lambda P, y, w, **o: of.regress(P, np.c_[y, w], stderr="hc3", **o), REGRESSION),
    "polyfit": (lambda P, y, w, **o: of.polyfit(P[:, 0], y, 2, loss="huber", **o), REGRESSION),
    "line": (lambda P, y, w, **o: of.fit_line(P[:, 0], y, y_weights=w, **o), "slope stderr cost"),
    "robust line": (lambda P, y, w, **o: of.fit_line(P[:, 0], y, loss="tukey", **o), "slope sigma"),
    "ellipse": (lambda P, y, w, **o: of.fit_ellipsoid(P, weights=w, **o), "center calibration"),
    "circle": (lambda P, y, w, **o: of.fit_sphere(P, loss="huber", **o), "radius sigma cost"),
}
each_call = pytest.mark.parametrize("name", CALLS)


def data(rng, m=150):
    angles = rng.uniform(0, 2 * np.pi, m)
    P = np.c_[1.1 * np.cos(angles), np.sin(angles)] + 0.02 * normal(rng, m, 2)
    return P, P @ [2, 0.1] + 0.1 * normal(rng, m), rng.uniform(0.5, 2, m)


@each_call
@settings(max_examples=3)
@given(generators)
def test_each_group_is_fitted_alone(name, rng):
    (call, fields), rows = CALLS[name], data(rng)
    labels = rng.choice([7, -2, 30], 150, p=[0.5, 0.3, 0.2])
    fits = call(*rows, groups=labels)
    assert_array_equal(fits.groups, [-2, 7, 30])
    assert not fits.status.any()
    for g, alone in enumerate(reference.by_group(call, labels, *rows)):
        for field in fields.split():
            assert_allclose(
                getattr(fits, field)[g], getattr(alone, field), atol=1e-12, err_msg=field
            )
        for field in {"residuals", "inliers"} & set(dir(alone)):
            own = getattr(fits, field)[labels == fits.groups[g]]
            assert_allclose(own, getattr(alone, field), atol=1e-12)


@each_call
def test_a_bad_group_is_named_or_blanked(name, rng):
    (call, fields), (P, y, w) = CALLS[name], data(rng)
    labels = np.resize(["a", "b", "c"], 150)
    expected = getattr(call(P, y, w, groups=labels), fields.split()[0])
    P[4, 0] = np.inf
    with pytest.raises(ValueError, match=r"^group 'b', counting only its rows: \w+\[1\b"):
        call(P, y, w, groups=labels)
    fits = pickle.loads(pickle.dumps(call(P, y, w, groups=labels, on_failure="nan")))
    found = getattr(fits, fields.split()[0])
    assert_array_equal(fits.status.reshape(3, -1)[:, 0], [0, of.Status.INVALID_INPUT, 0])
    assert np.isnan(found[1]).all()
    assert_array_equal(found[[0, 2]], expected[[0, 2]])
    with pytest.raises(ValueError, match="groups has 149 labels"):
        call(P, y, w, groups=labels[1:])


@each_call
def test_the_thread_count_changes_no_bit(name, rng, at_each_thread_count):
    rows, labels = data(rng, 6000), np.arange(6000) % 150
    first, *others = at_each_thread_count(
        lambda: pickle.dumps(CALLS[name][0](*rows, groups=labels))
    )
    assert others == [first, first]


NUMBERS = np.array([2, 0, 1, 2, 2, 0, 1, 1])
WORDS = np.array(["ant", "bee", "cat"])[NUMBERS]
DAYS = np.datetime64("2020-01-01") + NUMBERS
LABELS = {
    "list": NUMBERS.tolist(),
    "far apart": (NUMBERS - 1) * 2**62,
    "unsigned": NUMBERS.astype("u8") + np.uint64(2**63 - 1),
    "strided": NUMBERS.astype(">i2").repeat(2)[::2],
    "floats": NUMBERS / 3 - 0.5,
    "text": WORDS,
    "list of text": WORDS.tolist(),
    "dates": DAYS,
    "Python dates": [datetime.date(2020, 1, 1 + i) for i in NUMBERS],
    "tuples": [("x", i) for i in NUMBERS],
    "mixed": [(1.5, 3, "a")[i] for i in NUMBERS],
    "pandas": pd.Series(WORDS),
    "nullable": pd.Series(NUMBERS, dtype="Int64"),
    "categorical": pd.Series(WORDS).astype(pd.CategoricalDtype(["cat", "dog", "ant", "bee"])),
    "zoned": pd.Series(DAYS).dt.tz_localize("UTC"),
    "MultiIndex": pd.MultiIndex.from_arrays([WORDS, NUMBERS]),
    "polars": pl.Series(WORDS),
    "Arrow": pa.array(WORDS).dictionary_encode(),
    "Arrow scalars": list(pa.array(WORDS)),
    "beyond int64": [(-1, 2**63, 2**63 + 1)[i] for i in NUMBERS],
    "records": np.rec.fromarrays([WORDS, DAYS.astype("M8[ns]")]),
    "sets": [frozenset(range(i + 1)) for i in NUMBERS],
    "ordered": pd.Categorical(WORDS, ["cat", "ant", "bee"], ordered=True),
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_labels_of_any_kind_are_sorted(labels):
    fits = of.polyfit(np.arange(8), NUMBERS, 0, groups=labels)
    assert_allclose(fits.coef[:, 0], [0, 1, 2], atol=1e-15)
    restored = pickle.loads(pickle.dumps(fits))
    assert_allclose(restored.predict(np.zeros(8), groups=labels), NUMBERS, atol=1e-15)
    assert_allclose(restored.predict([0, 5], groups=fits.groups[2]), 2)
    assert_allclose(restored.predict(0, groups=labels[0]), 2)


UTC_DAYS = pd.Series(DAYS.astype("M8[us]")).dt.tz_localize("UTC")
TIMES = {
    "dates": pa.array(DAYS),
    "times": pa.array(DAYS.astype("M8[ns]")),
    "zoned": pa.array(UTC_DAYS.dt.tz_convert("Asia/Tokyo")),
    "durations": pa.array(NUMBERS.astype("m8[ms]")),
}


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
def test_a_time_is_found_in_the_form_of_any_library(times):
    forms = [times, list(times), times.to_pylist(), pl.Series(times), times.to_pandas()]
    for fitted, new in itertools.product(forms, repeat=2):
        fits = of.polyfit(np.arange(8), NUMBERS, 0, groups=fitted)
        assert_allclose(fits.predict(np.zeros(8), groups=new), NUMBERS, atol=1e-15)
        assert_allclose(fits.predict(0, groups=new[0]), 2)


def test_times_a_nanosecond_apart_are_told_apart():
    times = pd.Series(NUMBERS.astype("M8[ns]"))
    fits = of.polyfit(np.arange(8), NUMBERS, 0, groups=times)
    assert_allclose(fits.predict(np.zeros(8), groups=list(times)), NUMBERS, atol=1e-15)


@pytest.mark.parametrize(
    "column",
    [
        *(partial(kind, dtype="Int64") for kind in (pd.Series, pd.Index, pd.array)),
        partial(pd.Series, dtype="int64[pyarrow]"),
        pl.Series,
        pa.array,
        lambda ids: pa.chunked_array([pa.array(ids).dictionary_encode()]),
    ],
)
def test_integers_among_nulls_stay_integers(column):
    x, ids = np.arange(12.0), [2**60, 2**60 + 1, None] * 4
    fits = of.regress(x, x**2, groups=column(ids), missing="drop")
    assert fits.groups.tolist() == ids[:2]
    assert_array_equal(fits.count, [4, 4])
    found = of.regress(x, x**2, clusters=column(ids), missing="drop")
    expected = of.regress(x, x**2, clusters=[0, 1, None] * 4, missing="drop")
    assert_array_equal(found.stderr, expected.stderr)


@pytest.mark.parametrize(
    "labels",
    [
        [1, None, 2, 1, 2],
        [1, np.nan, 2, 1, 2],
        ["a", pd.NA, "b", "a", "b"],
        np.ma.array([1, 1, 2, 1, 2], mask=[0, 1, 0, 0, 0]),
        np.array([1, "NaT", 2, 1, 2], "M8[D]"),
        pd.Series(["a", None, "b", "a", "b"]),
        pd.Series([1, None, 2, 1, 2], dtype="Int64"),
        pl.Series([1, None, 2, 1, 2]),
        pl.Series(["a", None, "b", "a", "b"], dtype=pl.Categorical),
        pa.table({"g": pd.Categorical(["a", None, "b", "a", "b"])})["g"],
        pa.array(["a", None, "b", "a", "b"]).dictionary_encode(null_encoding="encode"),
        list(zip("aabab", np.array([1, np.nan, 2, 1, 2]), strict=True)),
        pd.Series(zip(["a", None, "b", "a", "b"], [1] * 5, strict=True)),
        pd.MultiIndex.from_arrays([["a"] * 5, [1, None, 2, 1, 2]]),
        np.rec.fromarrays([[0] * 5, [1, np.nan, 2, 1, 2]]),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_a_missing_label_is_refused_or_dropped(labels):
    x, y = np.arange(5.0), np.array([0, 9, 2, 6, 8.0])
    with pytest.raises(ValueError, match=r"groups\[1\] is missing"):
        of.lstsq(x[:, None], y, groups=labels)
    for call in of.regress, of.fit_line:
        fits = call(x, y, groups=labels, missing="drop")
        assert_allclose(fits.predict(x, groups=labels), [0, np.nan, 2, 6, 8], atol=1e-14)
        assert_array_equal(fits.inliers, [True, False, True, True, True])


def test_new_rows_take_the_fit_of_their_own_group(rng):
    (P, y, w), labels = data(rng), np.arange(150) % 3
    own = np.arange(150)
    fits = of.regress(P, np.c_[y, w], groups=labels)
    assert_allclose(fits.predict(P, groups=labels), fits.predict(P)[labels, own])
    upper = fits.interval(P, weights=w)[1]
    assert_allclose(fits.interval(P, weights=w, groups=labels)[1], upper[labels, own])
    assert_allclose(upper[1], of.regress(P[1::3], np.c_[y, w][1::3]).interval(P, weights=w)[1])
    lines, shapes = of.fit_line(P[:, 0], y, groups=labels), of.fit_ellipsoid(P, groups=labels)
    assert_allclose(lines.predict(y, groups=labels), lines.predict(y)[labels, own])
    assert lines.predict(1.0, groups=2) == lines.intercept[2] + lines.slope[2]
    assert_allclose(shapes.distances(P, groups=labels), shapes.distances(P)[labels, own])
    total = of.tls(P, y, groups=labels)
    assert_allclose((total.correction(P, y, groups=labels) ** 2).sum(), total.cost.sum())
    with pytest.raises(ValueError, match="groups has the label 3, which the fit did not have"):
        fits.predict(P, groups=labels + 1)
    with pytest.raises(ValueError, match="the fit had none"):
        of.regress(P, y).predict(P, groups=labels)


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_a_row_that_was_not_used_is_no_inlier(loss, rng):
    (P, y, w), labels = data(rng, 60), np.arange(60) % 2
    w[-3:] = 0
    robust = {"loss": loss, "sigma": None if loss == "squared" else 10}
    clusters = [None] * 5 + list(np.arange(55) % 7)
    for weights, end in (None, 60), (w, 57):
        fit = of.regress(
            P, np.c_[y, y], weights=weights, clusters=clusters, missing="drop", **robust
        )
        assert_array_equal(np.flatnonzero(fit.inliers[:, 1]), np.arange(5, end))
    bad = P.copy()
    bad[0] = np.inf
    options = robust | {"on_failure": "nan"}
    for call in of.fit_sphere, of.fit_ellipsoid:
        grouped = call(bad, weights=w, groups=labels, **options)
        assert_array_equal(grouped.inliers, (labels == 1) & (w > 0))
        assert_array_equal(call([P, bad], **options).inliers.sum(axis=1), [60, 0])
        assert not call(bad, **options).inliers.any()


def test_only_a_column_that_is_constant_in_all_groups_is_the_intercept(rng):
    x, y, labels = normal(rng, 20), normal(rng, 20), np.arange(20) % 2
    plain = of.regress(x, y, groups=labels)
    assert_allclose(of.regress(np.c_[np.ones(20), x], y, groups=labels).coef, plain.coef)
    within = of.regress(np.c_[1 + labels, x], y, groups=labels)
    assert_array_equal(within.rank, [2, 2])
    assert_allclose(within.stderr[:, 2], plain.stderr[:, 1])


def test_each_column_of_each_group_fails_apart(rng):
    X, Y, labels = normal(rng, 40, 2), normal(rng, 40, 4), np.arange(40) % 2
    Y[1::2, 1], Y[0, 2], Y[3, 3] = np.nan, np.inf, np.nan
    fits = of.regress(X, Y, groups=labels, missing="drop", on_failure="nan")
    assert_array_equal(fits.status, [[0, 0, 1, 0], [0, 1, 0, 0]])
    assert_array_equal(fits.count, [[20, 20, 0, 20], [20, 0, 20, 19]])
    assert_array_equal(np.isnan(fits.predict(X)).all(axis=1), fits.status != 0)
    assert "y1, group 1\nno answer" in fits.summary()
    whole = of.regress(X, Y, on_failure="nan")
    assert_array_equal(whole.status, [0, 1, 1, 1])
    assert_allclose(whole.p_values[:, 0], of.regress(X, Y[:, 0]).p_values)
    assert of.regress(X + np.nan, Y[:, 0], on_failure="nan").status == of.Status.INVALID_INPUT


def test_what_cannot_go_with_groups_is_refused(rng):
    (P, y, _), labels = data(rng, 12), np.arange(12) % 2
    for call, message in [
        (lambda: of.lstsq(P, y, cov=np.eye(12), groups=labels), "no weight_matrix or cov"),
        (lambda: of.regress(P, y, cov=np.eye(12), groups=labels), "no cov"),
        (lambda: of.tls(P[None], y[None], groups=labels), "with groups it must be"),
        (lambda: of.fit_sphere([P, P], groups=labels), "with groups it must be"),
        (lambda: of.lstsq(P, y, groups=P), "make each label a tuple"),
        (lambda: of.lstsq(pd.DataFrame(P), y, groups=pd.Series(labels)[::-1]), "disagree"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="groups has a label that cannot be hashed"):
        of.lstsq(P, y, groups=[{}] * 12)
    with pytest.raises(TypeError, match=r"Pass the column itself, as in groups=table\['firm'\]"):
        of.lstsq(P, y, groups="firm")
    with pytest.raises(ValueError, match=r"the label \('a', 2\), which"):
        of.regress(P, y, groups=[("a", 1)] * 12).predict(P, groups=("a", 2))
