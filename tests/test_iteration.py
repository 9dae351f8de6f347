"""What every iterative fit of structured data shares: limits and callbacks."""

import numpy as np
import orthofit as of
import pytest
from helpers import normal
from numpy.testing import assert_array_equal
from scipy.signal import lfilter
from series import tones

RNG = np.random.default_rng(0)
W, U = tones(RNG, 80, 2, 0.5)[0], normal(RNG, 80)
Y = lfilter([1, 1], [1, -1.2, 0.6], U) + normal(RNG, 80)
T = np.arange(80) + 0.3 * np.sin(np.arange(80))
RINGING = np.cos(T) * 0.98**T + 0.1 * U
FITS = {
    "fit_exponentials": lambda **options: of.fit_exponentials(W, 4, **options),
    "uneven times": lambda **options: of.fit_exponentials(RINGING, 2, t=T, offset=True, **options),
    "fit_separable": lambda init=(0.1,), **options: of.fit_separable(
        lambda rate: np.exp(-rate * T), 0.95**T + 0.1 * U, init, **options
    ),
    "slra": lambda **options: of.slra(W, of.Hankel(5), 4, **options),
    "mosaic": lambda **options: of.slra(np.r_[U, Y], of.MosaicHankel([3, 3]), 5, **options),
    "alternating": lambda **options: of.slra(W, of.Hankel(5), 4, method="alternating", **options),
    "identify": lambda **options: of.identify(U, Y, 2, **options),
    "approximate_gcd": lambda **options: of.approximate_gcd([W[:7], U[:7]], 2, **options),
}
each_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


@each_fit
def test_the_summary(fit):
    reports = []
    result = fit(callback=lambda *report: reports.append(report))
    assert result.converged
    assert result.stop_reason in ("tolerance", "precision")
    assert len(result.history) == result.iterations + 1
    assert (np.diff(result.history) <= 1e-9).all()
    counts, costs = np.transpose(reports)
    assert_array_equal(counts, 1 + np.arange(len(counts)))
    assert costs[-1] == pytest.approx(result.cost, rel=1e-5)
    assert fit().cost == result.cost
    again = fit(init=result)
    assert again.history[0] == pytest.approx(result.cost)
    assert again.cost <= result.cost * (1 + 1e-12)


@each_fit
@pytest.mark.parametrize("limit", [0, 1])
def test_running_out_of_iterations_warns(fit, limit):
    with pytest.warns(of.ConvergenceWarning):
        result = fit(max_iterations=limit, tolerance=0)
    assert (result.converged, result.iterations) == (False, limit)
    assert result.cost >= fit().cost * (1 - 1e-9)


@each_fit
def test_a_callback_can_stop_or_raise(fit):
    calls = []
    result = fit(callback=lambda *_: calls.append(1) is None)
    assert (result.converged, result.stop_reason, len(calls)) == (False, "callback", 1)
    with pytest.raises(ZeroDivisionError):
        fit(callback=lambda *_: 1 / 0)
