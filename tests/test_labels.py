"""Labels across calls: columns are matched by name, and nothing is paired wrongly in silence."""

import pickle

import numpy as np
import orthofit as of
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from calls import ENTRY_W, RING, A, W, Y
from numpy.testing import assert_allclose

FRAME, POINTS = pd.DataFrame(A, columns=list("abc")), pd.DataFrame(RING, columns=list("xy"))


def more_rows(rows, frame):
    rows = pickle.loads(pickle.dumps(rows))
    if isinstance(rows, of.RLS):
        return rows.run(frame, W).errors
    rows.add(frame, W)
    return rows.lstsq().x


def started(stream):
    (stream.run if isinstance(stream, of.RLS) else stream.add)(FRAME, Y)
    return stream


USES = {
    "predict": (of.regress(FRAME, Y), lambda fit, X: fit.predict(X), FRAME),
    "transform": (of.lra(FRAME, 2), lambda fit, X: fit.transform(X), FRAME),
    "correction": (of.tls(FRAME, Y), lambda fit, X: fit.correction(X, Y), FRAME),
    "simulate": (of.identify(FRAME, Y, 1), lambda fit, X: fit.simulate(X), FRAME),
    "compare": (of.identify(FRAME, Y, 1), lambda fit, X: fit.compare(X, Y).y, FRAME),
    "distances": (of.fit_ellipsoid(POINTS), lambda fit, X: fit.distances(X), POINTS),
    "spline": (of.thin_plate_spline(POINTS, Y), lambda spline, X: spline(X), POINTS),
    "RLS": (started(of.RLS(3)), more_rows, FRAME),
    "Accumulator": (started(of.Accumulator(3)), more_rows, FRAME),
}


@pytest.mark.parametrize(("fit", "use", "frame"), USES.values(), ids=USES)
def test_columns_are_matched_by_name(fit, use, frame):
    fit, expected = pickle.loads(pickle.dumps(fit)), use(fit, frame.to_numpy())
    assert_allclose(use(fit, frame.iloc[:, ::-1]), expected, atol=1e-10)
    assert_allclose(use(fit, frame.assign(note="text")), expected, atol=1e-10)
    with pytest.raises(ValueError, match=f"no column '{frame.columns[0]}'"):
        use(fit, frame.rename(columns={frame.columns[0]: "other"}))
    with pytest.raises(ValueError, match="repeat"):
        use(fit, pd.concat([frame, frame], axis=1))


TABLES = {
    "Arrow table": pa.Table.from_pandas,
    "Arrow batch": pa.RecordBatch.from_pandas,
    "polars": pl.from_pandas,
    "DataArray": xr.DataArray,
    "Dataset": xr.Dataset,
    "structured": lambda frame: np.asarray(frame.to_records(index=False)),
}
each_table = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)


@each_table
@pytest.mark.parametrize(("fit", "use", "frame"), USES.values(), ids=USES)
def test_the_columns_of_any_table_are_matched_by_name(fit, use, frame, table):
    given = table(frame.assign(more=1.0).iloc[:, ::-1])
    assert_allclose(use(fit, given), use(fit, frame), atol=1e-10)
    with pytest.raises(ValueError, match=f"no column '{frame.columns[0]}'"):
        use(fit, table(frame.rename(columns={frame.columns[0]: "other"})))


@each_table
def test_any_table_gives_its_names_to_a_fit(table):
    frame, points = table(FRAME), table(POINTS)
    assert of.regress(frame, Y).names == ("intercept", "a", "b", "c")
    one = of.regress(table(FRAME[["b"]]), Y)
    assert_allclose(one.predict(frame), one.predict(A[:, 1]))
    rls, rows = of.RLS(3), of.Accumulator(3)
    rls.run(frame, Y)
    rows.add(frame, Y)
    fits = {
        "transform": of.lra(frame, 2),
        "correction": of.tls(frame, Y),
        "simulate": of.identify(frame, Y, 1),
        "distances": of.fit_ellipsoid(points),
        "spline": of.thin_plate_spline(points, Y),
        "RLS": rls,
        "Accumulator": rows,
    }
    for name, fit in fits.items():
        expected, use, columns = USES[name]
        assert_allclose(use(fit, columns.iloc[:, ::-1]), use(expected, columns), atol=1e-7)


@each_table
def test_the_columns_of_any_two_tables_must_agree(table):
    with pytest.raises(ValueError, match="of D and .* of weights disagree.*'a' and 'c'"):
        of.lra(table(FRAME), 1, weights=table(1 + FRAME.iloc[:, ::-1]))


def test_tables_without_an_index_may_have_quite_other_names():
    weights = pl.DataFrame(ENTRY_W)
    expected = of.lra(A, 1, weights=ENTRY_W).cost
    assert of.lra(pl.from_pandas(FRAME), 1, weights=weights).cost == pytest.approx(expected)


def test_dimensions_in_another_order_are_refused():
    D = xr.DataArray(A[:3], dims=("site", "band"))
    for weights in (1 + D).T, (1 + D).sum("band"):
        with pytest.raises(ValueError, match="dimensions are in another order"):
            of.lra(D, 1, weights=weights)
    stack = xr.DataArray(np.ones((3, 3, 2)), dims=("site", "day", "band"))
    with pytest.raises(ValueError, match="dimensions are in another order"):
        of.lstsq(stack, stack.sum("band").T)
    by_column = of.lra(xr.DataArray(A[:3]), 1, weights=xr.DataArray(W[:3]))
    assert by_column.cost == pytest.approx(of.lra(A[:3], 1, weights=W[:3]).cost)


def test_a_frame_is_a_stack_of_vectors_beside_a_stack_of_matrices():
    y = pd.DataFrame([Y, W], columns=range(100, 116))
    assert_allclose(of.lstsq([A, A], y, weights=y.iloc[1]).x[0], of.lstsq(A, Y, weights=W).x)
    with pytest.raises(ValueError, match="columns of y and the index of weights disagree"):
        of.lstsq([A, A], y, weights=y.iloc[1, ::-1])


def test_quite_other_names_go_by_position():
    fit = of.lra(FRAME, 2)
    assert_allclose(fit.transform(FRAME.add_suffix("2")), fit.transform(A))


def test_a_series_is_a_row_matched_by_name_unless_it_is_a_moving_window():
    fit = of.lra(FRAME, 2)
    assert_allclose(fit.transform(FRAME.iloc[0, ::-1]), fit.transform(A[0]))
    named, moving, plain, signal = of.RLS(3), of.RLS(3), of.RLS(3), pd.Series(Y)
    for i in range(8):
        named.update(FRAME.iloc[i, :: (-1) ** i], Y[i])
        moving.update(signal.iloc[i : i + 3], Y[i + 3])
        plain.update(Y[i : i + 3], Y[i + 3])
    assert_allclose(named.x, of.lstsq(A[:8], Y[:8]).x)
    assert_allclose(moving.x, plain.x)


def merged(first, second):
    first.add(FRAME, Y), second.add(FRAME.iloc[:, ::-1], Y)
    first.merge(second)


BACKWARD = FRAME.iloc[:, ::-1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: merged(of.Accumulator(3), of.Accumulator(3)),
        lambda: of.multiobjective([(FRAME, Y, 1), (BACKWARD, Y, 1)]),
        lambda: of.identify([FRAME, BACKWARD], [Y, Y], 1),
        lambda: of.identify(Y, FRAME, 1, weights=1 + BACKWARD),
        lambda: of.identify(Y, FRAME, 1, weights=(None, 1 + BACKWARD.iloc[0])),
        lambda: of.lra([FRAME.iloc[0], BACKWARD.iloc[1]], 1),
        lambda: of.lra(FRAME, 1).transform(BACKWARD, weights=ENTRY_W),
        lambda: of.lstsq([FRAME, BACKWARD], [Y, Y]),
    ],
)
def test_another_order_is_refused_where_names_cannot_be_matched(call):
    with pytest.raises(ValueError, match="in another order"):
        call()


def test_the_first_difference_is_named():
    y = pd.Series(Y).rename({5: 99})
    with pytest.raises(ValueError, match="index of A and the index of y .* 5 are 5 and 99"):
        of.lstsq(FRAME, y)
    with pytest.raises(ValueError, match=r"index of A\[1\] and the index of y\[1\]"):
        of.lstsq([FRAME, FRAME], [pd.Series(Y), y])


def test_the_type_of_an_index_is_no_difference():
    days = pd.date_range("2020", periods=len(Y))
    for first, second in (FRAME.index, FRAME.index.astype("Int64")), (days, days.as_unit("s")):
        frame, y = FRAME.set_axis(first), pd.Series(Y, second)
        assert_allclose([of.lstsq(frame, y).x, of.QR(frame).solve(y)], [of.lstsq(A, Y).x] * 2)


def test_a_frame_with_dates_down_its_rows_is_not_taken_for_a_stack():
    frame = FRAME.set_axis(pd.date_range("2020", periods=len(A)))
    with pytest.raises(ValueError, match=r"pass w\.T"):
        of.fit_exponentials(frame, 1)
    assert np.shape(of.fit_exponentials(frame.T, 1).cost) == (3,)


@pytest.mark.parametrize("dtype", ["float64", "int32", "Int64", "object"])
def test_equal_labels_of_another_type_agree_with_a_factorisation(dtype):
    labels = pd.Index([-1, 0, 5])
    qr, y = of.QR(pd.DataFrame(np.eye(3), labels)), pd.Series([1.0, 2, 3], labels.astype(dtype))
    assert_allclose(qr.solve(y), [1, 2, 3])
    with pytest.raises(ValueError, match="disagree"):
        qr.solve(y[::-1])
