"""What is particular to one container: its types, its gaps and its units. And seeds."""

import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import orthofit as of
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from calls import ENTRY_W, HANKEL, RING, WAVE, A, Y
from containers import UNITS, dictionary
from numpy.testing import assert_allclose, assert_array_equal
from orthofit.sklearn import TLSRegressor, WeightedPCA


def as_read(vector):
    return of.Hankel(1).matrix(vector)[0]


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pa.array, pl.Series, dictionary])
def test_none_is_a_gap_in_every_type(column):
    for one, zero in (True, False), (1, 0), (1.0, 0.0), (Decimal(1), Decimal(0)):
        assert_array_equal(as_read(column([one, None, zero])), [1, np.nan, 0])


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pa.table, pa.record_batch, pl.DataFrame])
def test_a_gap_in_a_boolean_column_is_filled(table):
    columns = {"count": [2, 0, 2, 2], "flag": [True, False, None, True]}
    D = list(zip(*columns.values(), strict=True)) if table is dict else table(columns)
    assert of.lra(D, 1).approx[2, 1] == pytest.approx(1)


NOT_NUMBERS = {
    "date": ([datetime.date(2020, 1, day) for day in (1, 2)], "Count time"),
    "datetime": ([datetime.datetime(2020, 1, day) for day in (1, 2)], "Count time"),
    "duration": ([datetime.timedelta(1), None], "Count time"),
    "time": ([datetime.time(1), datetime.time(2)], "Count time"),
    "text": (["1", "2"], "Parse text"),
}


@pytest.mark.parametrize("table", [pa.table, pl.DataFrame, lambda c: pl.DataFrame(c).to_struct()])
@pytest.mark.parametrize(("values", "advice"), NOT_NUMBERS.values(), ids=NOT_NUMBERS)
def test_a_column_of_no_numbers_is_named(table, values, advice):
    with pytest.raises(TypeError, match=rf"X\['when'\].*{advice}"):
        of.regress(table({"x": [1.0, 2], "when": values}), [1, 2])


@pytest.mark.parametrize(
    ("D", "error", "message"),
    [
        (pl.DataFrame({"k": ["1", "2"]}, {"k": pl.Categorical}), TypeError, r"D\['k'\].*dummies"),
        (pa.table({"k": dictionary(["1", "2"])}), TypeError, r"D\['k'\].*dummies"),
        (np.zeros(2, [("x", float), ("day", "M8[D]")]), TypeError, r"D\['day'\].*Count time"),
        (np.zeros(2, [("x", float), ("xy", float, 2)]), ValueError, r"D\['xy'\] has shape"),
        (xr.Dataset({"a": ("i", [1, 2]), "b": ("j", [3, 4])}), ValueError, r"D\['b'\].*same axis"),
        (xr.Dataset(), ValueError, "D has no columns"),
        (pl.LazyFrame({"x": [1, 2]}), TypeError, r"D is a polars LazyFrame.*collect\(\) once"),
    ],
)
def test_a_table_that_is_no_matrix_is_explained(D, error, message):
    with pytest.raises(error, match=message):
        of.lra(D, 1)


def test_a_record_is_a_row_matched_by_name():
    records = np.rec.fromarrays(A.T, names="a,b,c")
    fit = of.lra(records, 2)
    assert_allclose(fit.transform(records[["c", "b", "a"]][0]), fit.transform(A[0]))


@pytest.mark.parametrize("convert", [pa.table, pa.record_batch])
@pytest.mark.parametrize("label", [None, "row"])
def test_the_pandas_index_of_an_arrow_table_is_not_data(convert, label):
    frame = pd.DataFrame(A, np.arange(len(A)) ** 2, list("abc")).rename_axis(label)
    fit = of.regress(convert(frame), Y)
    assert fit.names == ("intercept", "a", "b", "c")
    assert_allclose(fit.coef, of.regress(A, Y).coef)
    assert_allclose(fit.predict(convert(frame).select([3, 2, 1, 0])), fit.predict(A))
    assert_allclose(TLSRegressor().fit(convert(frame), Y).coef_, TLSRegressor().fit(A, Y).coef_)


def test_a_list_of_arrow_arrays_is_several_records():
    fit = of.identify(None, [pa.array(WAVE), pa.array(Y)], 1)
    assert fit.cost == pytest.approx(of.identify(None, [WAVE, Y], 1).cost)


def test_quantities_in_base_units_are_their_magnitudes():
    fit = of.fit_exponentials(xr.DataArray(WAVE * UNITS.newton), 2, dt=0.5 * UNITS.second)
    assert_allclose(fit.dampings, of.fit_exponentials(WAVE, 2, dt=0.5).dampings)


def test_units_are_never_mixed():
    fit = of.fit_ellipsoid(RING * UNITS.metre)
    millimetres = (RING * UNITS.metre).to("mm")
    with pytest.raises(ValueError, match=r"points is in millimeter.*\(meter\).*to_base_units"):
        fit.distances(millimetres)
    assert_allclose(fit.distances(millimetres.to_base_units()), fit.distances(RING))
    for y in [1 * UNITS.metre, 20 * UNITS.cm], UNITS.Quantity([1, 2], "degC"):
        with pytest.raises(ValueError, match="y is in .* base units"):
            of.lstsq(np.eye(2), y)


@pytest.mark.parametrize("table", [pa.table, pl.DataFrame])
def test_estimators_convert_tables_as_the_other_calls_do(table):
    columns = {"a": dictionary([1, 2, None, 4]), "b": [2, 4, 6, 8]}
    pca = WeightedPCA(1).fit(table(columns))
    assert_allclose(pca.mean_, [2.5, 5])
    with pytest.raises(TypeError, match="'day'"):
        TLSRegressor().fit(table({"x": [1.0, 2], "day": NOT_NUMBERS["date"][0]}), [1, 2])


def test_no_container_library_is_imported():
    program = """
import sys, orthofit
orthofit.lstsq([[1, 2], [3, 4]], [1, True])
assert not {"dask", "pandas", "pint", "polars", "pyarrow", "xarray"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


SEEDED = {
    "lra": lambda seed: of.lra(A, 1, weights=ENTRY_W, seed=seed).cost,
    "slra": lambda seed: of.slra(WAVE, HANKEL, 2, seed=seed).cost,
    "identify": lambda seed: of.identify(None, WAVE, 2, seed=seed).cost,
    "WeightedPCA": lambda seed: (
        WeightedPCA(1, random_state=seed).fit(A, weights=ENTRY_W).reconstruction_err_
    ),
}


@pytest.mark.parametrize("fit", SEEDED.values(), ids=SEEDED)
def test_a_seed_is_whatever_numpy_takes(fit):
    makers = np.random.default_rng, np.random.RandomState, np.random.SeedSequence, np.random.PCG64
    for seed in None, np.uint8(3), 2**100, [1, 2], *(make(1) for make in makers):
        assert fit(seed) == pytest.approx(fit(0))
    for make in makers:
        assert fit(make(1)) == fit(make(1))
    generator = np.random.default_rng(1)
    fit(generator)
    assert generator.random() != np.random.default_rng(1).random()
    for seed in True, 1.5, "1":
        with pytest.raises(TypeError, match="seed is .*; it must be an integer"):
            fit(seed)
    with pytest.raises(ValueError, match="seed is -1"):
        fit(-1)
