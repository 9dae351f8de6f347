"""A call that takes samples to be evenly spaced refuses an index that says otherwise."""

import numpy as np
import orthofit as of
import pandas as pd
import pytest
import xarray as xr
from calls import HANKEL, WAVE, W, Y
from numpy.testing import assert_allclose

COUNT = len(WAVE)
SKIPS_ONE = np.delete(np.arange(COUNT + 1), 7)
SYSTEM = of.identify(W, Y, 1)

CALLS = {
    "fit_exponentials": lambda w: of.fit_exponentials(w, 2, dt=2).approx,
    "fit_exponentials of a list": lambda w: of.fit_exponentials([WAVE, w], 2, dt=2).approx,
    "from_linear_prediction": lambda w: of.from_linear_prediction(W / 40, w).approx,
    "slra": lambda p: of.slra(p, HANKEL, 2).approx,
    "slra with Toeplitz": lambda p: of.slra(p, of.Toeplitz(3), 2).approx,
    "Varpro": lambda p: of.Varpro(p, HANKEL).project([1, -2, 1]),
    "min_rank": lambda p: of.min_rank(p, structure=HANKEL, max_cost=100).approx,
    "identify by u": lambda u: of.identify(u, Y, 1).y,
    "identify by y": lambda y: of.identify(None, [WAVE, y], 1).y,
    "simulate": SYSTEM.simulate,
    "compare": lambda y: SYSTEM.compare(W, y).y,
}


def dates(freq, start="2021-03-20", **options):
    """Without the `freq` attribute, as dates that were read from a file are."""
    return pd.DatetimeIndex(list(pd.date_range(start, periods=COUNT + 1, freq=freq, **options)))


EVEN = {
    "integers": 5 + 3 * np.arange(COUNT),
    "rounded": np.round(np.arange(COUNT) / 3, 3),
    "frames to the millisecond": np.round(np.arange(COUNT) / 30, 3),
    "seconds since 1970": np.round(1.7e9 + 0.0004 + np.arange(COUNT) / 60, 3),
    "decimal years": np.round(1990 + np.arange(1, COUNT + 1) / 12, 2),
    "rounded dates": pd.Timestamp("2021") + pd.to_timedelta(np.arange(COUNT) * 1000 // 60, "ms"),
    "dates as text": dates("B").strftime("%Y-%m-%d"),
    "seasons as text": [f"{year}-{year % 100 + 1:02}" for year in range(2005, 2005 + COUNT)],
    "float32": np.float32(1e5) + np.arange(COUNT, dtype=np.float32) / 10,
    "nanoseconds": 1_700_000_000 * 10**9 + 7 * np.arange(COUNT),
    "nullable": pd.array(range(COUNT), "Int64"),
    "durations": pd.to_timedelta(np.arange(COUNT), "ms"),
    "periods": pd.period_range("2020-01", periods=COUNT, freq="M"),
    "business days": dates("B"),
    "holidays": pd.bdate_range("2021-03-22", periods=COUNT, freq="C", holidays=["2021-04-02"]),
    "summer time": dates("D", tz="Europe/Berlin"),
    "month ends": dates("ME"),
    "mid-months": dates("MS") + pd.Timedelta(days=14),
    "date objects": dates("QS").date,
    "last business days": dates("BME"),
    "Arrow days": pd.Index(dates("D").date, "date32[pyarrow]"),
    "years": dates("YS"),
    "text": list("qwertyuiopasdfgh"),
    "two levels": pd.MultiIndex.from_product([[2020, 2021], range(COUNT // 2)]),
}
UNEVEN = {
    "integers": SKIPS_ONE,
    "objects": pd.Index(SKIPS_ONE, object),
    "geometric": np.geomspace(1e-9, 2e-9, COUNT),
    "jitter": np.arange(COUNT) + 0.1 * (-1) ** np.arange(COUNT),
    "rounded": np.round(SKIPS_ONE / 30, 3),
    "coarsely rounded": np.round(SKIPS_ONE * 1.5),
    "two rates": np.cumsum(np.repeat([16, 17], COUNT // 2)),
    "dates as text": dates("D")[SKIPS_ONE].strftime("%Y-%m-%d"),
    "times as text": dates("h")[SKIPS_ONE].strftime("%Y-%m-%dT%H:%M:%SZ"),
    "repeated": np.zeros(COUNT),
    "durations": pd.to_timedelta(SKIPS_ONE, "ms"),
    "periods": pd.period_range("2020-01", periods=COUNT + 1, freq="M")[SKIPS_ONE],
    "seconds": dates("s", tz="UTC")[SKIPS_ONE],
    "Arrow seconds": dates("s")[SKIPS_ONE].astype("timestamp[s][pyarrow]"),
    "business days": dates("B")[SKIPS_ONE],
    "months": dates("MS")[SKIPS_ONE],
    "any day of each month": dates("MS")[:COUNT] + pd.to_timedelta(np.arange(COUNT) % 2 * 20, "D"),
    "date objects": dates("D")[SKIPS_ONE].date,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_call_that_assumes_even_samples_looks_at_the_index(call):
    assert_allclose(call(pd.Series(WAVE, 0.1 * np.arange(COUNT))), call(WAVE))
    for signal in pd.Series(WAVE, SKIPS_ONE), xr.DataArray(WAVE, {"t": SKIPS_ONE}):
        with pytest.raises(ValueError, match="index .* not evenly spaced: it goes from 6 to 8"):
            call(signal)
    with pytest.raises(ValueError, match="index of .* not in order of time: 0 follows 15"):
        call(pd.Series(WAVE, np.roll(np.arange(COUNT), 3)))


@pytest.mark.parametrize("index", EVEN.values(), ids=EVEN)
def test_what_counts_as_even(index):
    assert_allclose(SYSTEM.simulate(pd.Series(WAVE, index[:COUNT])), SYSTEM.simulate(WAVE))


@pytest.mark.parametrize("index", UNEVEN.values(), ids=UNEVEN)
def test_what_does_not(index):
    with pytest.raises(ValueError, match="the index of u is not evenly spaced"):
        SYSTEM.simulate(pd.DataFrame(WAVE, index))


def test_the_advice_works():
    signal = pd.Series(0.8**SKIPS_ONE, SKIPS_ONE)
    with pytest.raises(ValueError, match="reindex, with NaN in the gaps"):
        of.fit_exponentials(signal, 1, dt=2)
    assert_allclose(of.fit_exponentials(signal.reindex(range(COUNT + 1)), 1).poles, [0.8])


def test_uneven_numbers_are_the_times_of_exponentials():
    decay = 0.8**SKIPS_ONE
    frame = pd.DataFrame({"a": decay, "b": 2 * decay}, SKIPS_ONE)
    array = xr.DataArray(frame.to_numpy(), {"time": SKIPS_ONE}, dims=("time", "site"))
    for w, axis in (frame.a, -1), (frame, 0), (frame.T, 1), (array, "time"), (array.T, -1):
        assert_allclose(of.fit_exponentials(w, 1, axis=axis).dampings, np.log(0.8))


def test_a_missing_label():
    for index in dates("D")[:COUNT].where(W > 1), np.r_[-np.inf, np.arange(COUNT - 1)]:
        with pytest.raises(ValueError, match="index of w has a missing or infinite label"):
            of.fit_exponentials(pd.Series(WAVE, index), 1)


def test_time_may_run_backwards_only_where_that_changes_nothing():
    newest_first = pd.Series(WAVE)[::-1]
    assert of.slra(newest_first, HANKEL, 2).cost == pytest.approx(of.slra(WAVE, HANKEL, 2).cost)
    with pytest.raises(ValueError, match="not in order of time"):
        of.fit_exponentials(newest_first, 2)


def test_a_stack_has_time_last():
    with pytest.raises(ValueError, match="columns of w .* not evenly spaced"):
        of.fit_exponentials(pd.DataFrame([WAVE, Y], columns=SKIPS_ONE), 1, dt=2)
    signals = xr.DataArray(np.c_[WAVE, Y], {"site": [3, 1]}, dims=("time", "site"))
    with pytest.raises(ValueError, match=r"pass w\.T"):
        of.fit_exponentials(signals, 1)
    assert np.shape(of.fit_exponentials(signals.T, 1).cost) == (2,)


def test_each_block_of_a_mosaic_is_a_series_of_its_own():
    structure, kernel = of.MosaicHankel([2, 2]), [1, 2, 3, 4]
    both = pd.concat([pd.Series(WAVE), pd.Series(Y)])
    assert of.Varpro(both, structure).cost(kernel) == of.Varpro(both.values, structure).cost(kernel)
    with pytest.raises(ValueError, match="from 6 to 8"):
        of.Varpro(pd.concat([pd.Series(WAVE), pd.Series(Y, SKIPS_ONE)]), structure)


def test_the_parameters_of_an_affine_structure_are_no_series():
    structure = of.Affine(np.arange(COUNT).reshape(4, 4))
    assert of.slra(pd.Series(Y, SKIPS_ONE), structure, 3).cost == of.slra(Y, structure, 3).cost
