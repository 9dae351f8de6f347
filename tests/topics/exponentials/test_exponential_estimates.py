"""The defaults of `fit_exponentials`: noise, order and growth, judged against planted answers."""

import pickle
from pathlib import Path

import numpy as np
import orthofit as of
import pytest
from helpers import normal
from numpy.testing import assert_allclose
from orthofit import reference
from scipy.signal import butter, lfilter
from statsmodels.datasets import macrodata, sunspots

LOWEST = {"poles": "any", "noise": "white"}
FREQUENCIES = np.array([0.04, 0.23])


def coloured(rng, coefficients, *shape, is_complex=False):
    """Autoregressive noise with unit innovations, along the last axis."""
    white = normal(rng, *shape[:-1], shape[-1] + 200, is_complex=is_complex)
    return lfilter([1], np.r_[1, -np.array(coefficients)], white)[..., 200:]


def two_tones(length, is_complex=False):
    t = np.arange(length)[:, None]
    w = np.exp(t * (2j * np.pi * FREQUENCIES - [1 / length, 2 / length])) @ [1, 0.8j]
    return w if is_complex else w.real


def equal_tones(rng, length, count, is_complex=False):
    angles = (np.arange(count) + rng.uniform(0.3, 0.7, count)) * np.pi / count
    w = np.exp(1j * np.outer(np.arange(length), angles)) @ np.exp(6j * rng.random(count))
    return w if is_complex else w.real


@pytest.mark.parametrize("is_complex", [False, True])
def test_coloured_noise_against_the_reference(rng, is_complex):
    colour = [0.6 + 0.5j] if is_complex else [0.8]
    w = two_tones(300, is_complex) + 0.05 * coloured(rng, colour, 300, is_complex=is_complex)
    fit = of.fit_exponentials(w)
    expected = reference.fit_exponentials(w, fit.order)
    assert (fit.order, fit.noise.order, expected.noise.order) == (4 - 2 * is_complex, 1, 1)
    assert fit.cost == pytest.approx(expected.cost, rel=1e-8)
    # The reference makes no allowance for the noise that the fit has absorbed.
    assert_allclose(fit.noise.coefficients, expected.noise.coefficients, atol=0.03)
    by_angle = np.argsort(np.angle(expected.poles))[-2:]
    assert_allclose(fit.stderr.dampings, expected.errors[by_angle], rtol=0.08)
    assert_allclose(2 * np.pi * fit.stderr.frequencies, expected.errors[by_angle], rtol=0.08)


def test_the_order_against_the_reference(rng):
    w = two_tones(150) + 0.05 * coloured(rng, [0.7], 150)
    assert of.fit_exponentials(w).order == reference.fit_exponentials(w).order == 4


@pytest.mark.parametrize("colour", [[], [0.9], [-0.6], [1.3, -0.8]])
@pytest.mark.parametrize("data", ["complete", "gaps", "weights"])
def test_order_and_errors_hold_in_any_noise(rng, colour, data):
    weights = 10 ** rng.uniform(-1, 1, 400) if data == "weights" else np.ones(400)
    w = two_tones(400) + 0.03 * coloured(rng, colour, 150, 400) / np.sqrt(weights)
    if data == "gaps":
        w[rng.random(w.shape) < 0.25] = np.nan
    assert (of.fit_exponentials(w[:6], weights=weights).order == 4).sum() >= 5

    fit = of.fit_exponentials(w, 4, weights=weights)
    assert (fit.noise.order == len(colour)).mean() > 0.8
    assert np.median(fit.noise.innovation_sigma) == pytest.approx(0.03, rel=0.06)
    z = (fit.frequencies - FREQUENCIES) / fit.stderr.frequencies
    assert_allclose(z.std(axis=0), 1, atol=0.2)


def test_the_noise_is_reported_in_the_units_of_the_data(rng):
    w = 1e6 * (two_tones(5000) + 0.1 * coloured(rng, [0.8], 5000))
    noise = of.fit_exponentials(w, 4, weights=np.full(5000, 9)).noise
    assert_allclose(noise.coefficients, [0.8], atol=0.03)
    assert noise.innovation_sigma == pytest.approx(3e5, rel=0.03)
    assert noise.sigma == pytest.approx(3e5 / 0.6, rel=0.08)
    assert [of.fit_exponentials(w, 4, noise=n).noise.order for n in ("white", 0, 3)] == [0, 0, 3]


@pytest.mark.parametrize("colour", [[], [0.5]])
@pytest.mark.parametrize("late_start", [0, 20_000])
def test_the_noise_of_a_long_record(rng, colour, late_start):
    w = two_tones(60_000) + 0.1 * coloured(rng, colour, 60_000)
    w[:late_start] = np.nan
    noise = of.fit_exponentials(w, 4).noise
    assert_allclose(noise.coefficients, colour, atol=0.02)
    assert noise.innovation_sigma == pytest.approx(0.1, rel=0.02)


def test_a_stack_reports_each_noise(rng):
    w = two_tones(500) + 0.05 * np.array([coloured(rng, a, 500) for a in ([], [1.3, -0.8], [])])
    w[2] = np.nan
    noise = of.fit_exponentials(w, 4, on_failure="nan").noise
    assert list(noise.order) == [0, 2, 0]
    assert_allclose(noise.coefficients, [[0, 0], [1.3, -0.8], [0, 0]], atol=0.1)
    assert list(np.isnan(noise.sigma)) == [False, False, True]


@pytest.mark.parametrize(
    ("noise", "error"),
    [("pink", ValueError), (-1, ValueError), (101, ValueError), (0.5, TypeError)],
)
def test_a_bad_noise_is_refused(noise, error):
    with pytest.raises(error, match="noise is"):
        of.fit_exponentials(two_tones(50), 4, noise=noise)


@pytest.mark.parametrize("order", [2, None])
def test_a_faint_tone_is_found_where_the_noise_is_quiet(rng, order):
    w = 0.25 * np.cos(2.5 * np.arange(600)) + coloured(rng, [0.9], 600) * np.sqrt(0.19)
    assert of.fit_exponentials(w, 2, **LOWEST).frequencies.max() < 0.1
    fit = of.fit_exponentials(w, order)
    assert abs(fit.frequencies[-1] - 2.5 / (2 * np.pi)) < 3 * fit.stderr.frequencies[-1] < 3e-4


def test_an_approximation_keeps_its_lowest_cost():
    t = np.arange(200)
    for w in 1 / (1 + t), np.exp(-((t / 60) ** 2)), equal_tones(np.random.default_rng(0), 200, 3):
        lowest = of.fit_exponentials(w, 4, poles="stable", noise="white").cost
        assert of.fit_exponentials(w, 4).cost <= lowest * (1 + 1e-6)


@pytest.mark.parametrize(
    ("length", "count", "noise"),
    [(13, 3, 0), (41, 10, 0), (40, 8, 1e-6), (128, 10, 0.2), (256, 40, 1e-3), (1000, 60, 0.01)],
)
def test_many_equal_tones_are_all_found(rng, length, count, noise):
    w = equal_tones(rng, length, count) + noise * rng.standard_normal(length)
    assert of.fit_exponentials(w).order == 2 * count


def test_equal_tones_are_found_beside_an_offset_and_gaps(rng):
    w = 50 + equal_tones(rng, 160, 10) + 1e-3 * rng.standard_normal(160)
    w[rng.random(160) < 0.05] = np.nan
    assert of.fit_exponentials(w).order == 21
    assert of.fit_exponentials(equal_tones(rng, 64, 12, is_complex=True)).order == 12


def test_half_the_samples_are_the_order_only_of_steady_modes(rng):
    assert_allclose(of.fit_exponentials([1, 2, 3, 4]).predict([4, 9]), [5, 10])
    assert_allclose(of.fit_exponentials(np.arange(6) ** 2).predict(8), 64)
    tones = equal_tones(rng, 20, 3)
    assert_allclose(of.fit_exponentials(tones[:12]).predict(np.arange(20)), tones, atol=1e-9)
    assert (of.fit_exponentials(normal(rng, 50, 6)).order < 3).all()


def test_noise_alone_gets_a_low_order(rng):
    for w in rng.standard_normal((20, 300)), rng.standard_normal((20, 300)).cumsum(axis=1):
        assert (of.fit_exponentials(w).order <= 2).mean() >= 0.9


@pytest.mark.parametrize("method", ["ml", "esprit", "prony"])
@pytest.mark.parametrize("colour", [[], [0.8]])
def test_steady_tones_do_not_grow(rng, method, colour):
    w = np.cos(0.9 * np.arange(200)) + 0.01 * coloured(rng, colour, 60, 200)
    assert of.fit_exponentials(w, 2, poles="any").dampings.max() > 0
    assert abs(of.fit_exponentials(w, 2, method=method).poles).max() <= 1


def test_a_held_mode_is_the_best_steady_one(rng):
    w = np.exp(np.arange(200) / 4000) * np.cos(0.9 * np.arange(200)) + 0.1 * normal(rng, 200)
    fit = of.fit_exponentials(w, 2)
    assert of.fit_exponentials(w, 2, **LOWEST).dampings[0] > 0 >= fit.dampings[0]
    assert fit.cost == pytest.approx(reference.fit_exponentials(w, 2).cost, rel=1e-8)


def test_the_error_of_a_held_mode_covers_a_faint_growth(rng):
    t = np.arange(200)
    fit = of.fit_exponentials(np.exp(t / 2000) * np.cos(t) + 0.1 * normal(rng, 300, 200), 2)
    assert (fit.dampings <= 0).mean() > 0.8
    assert (abs(fit.dampings - 1 / 2000) < 1.96 * fit.stderr.dampings).mean() > 0.9


@pytest.mark.parametrize("order", [None, 4, 7])
@pytest.mark.parametrize("colour", [[], [0.8]])
def test_only_the_mode_that_grows_does(rng, order, colour):
    t = np.arange(300)
    w = np.exp(t / 100) * np.cos(0.5 * t) + np.cos(1.7 * t) + 0.1 * coloured(rng, colour, 300)
    fit = of.fit_exponentials(w, order)
    grows = fit.dampings > 0
    assert_allclose(fit.dampings[grows], [0.01], rtol=0.03)
    assert_allclose(fit.frequencies[grows], 0.5 / (2 * np.pi), rtol=1e-3)


def test_growth_is_kept_where_the_noise_is_quiet(rng):
    t = np.arange(500)
    w = np.exp(t / 5000) * np.cos(2.8 * t) + 0.1 * coloured(rng, [0.99], 8, 500)
    assert_allclose(of.fit_exponentials(w, 2).dampings, 1 / 5000, rtol=0.25)


@pytest.mark.parametrize("order", [None, 8])
@pytest.mark.parametrize("glitch", ["outlier", "step", "burst"])
def test_a_late_glitch_is_not_taken_for_growth(rng, glitch, order):
    t = np.arange(100)
    clean = np.exp(-t / 80) * np.cos(0.3 * t) + 0.6 * np.cos(1.1 * t)
    for start in range(72, 79):
        noise = 0.1 * rng.standard_normal(80)
        if glitch == "burst":
            noise[start:] *= 20
        else:
            noise[start : start + 1 if glitch == "outlier" else 80] += 5
        assert abs(of.fit_exponentials(clean[:80] + noise, order).predict(t)).max() < 30


@pytest.mark.parametrize("order", [None, 4])
def test_fast_modes_that_emerge_late_are_kept(rng, order):
    t = np.arange(-99, 1)
    clean = np.exp(0.2 * t) * np.cos(0.7 * t) + np.exp(0.1 * t) * np.sin(1.7 * t)
    for _ in range(5):
        fit = of.fit_exponentials(clean + 0.01 * rng.standard_normal(100), order)
        assert_allclose(fit.dampings, [0.2, 0.1], rtol=0.1)


@pytest.mark.parametrize("order", [None, 5, 8])
def test_an_outlier_after_a_leading_gap_does_not_explode_in_it(rng, order):
    t = np.arange(200)
    for place in range(30, 35):
        w = np.cos(0.3 * t) + 0.6 * np.cos(1.1 * t) + 0.1 * rng.standard_normal(200)
        w[:30] = np.nan
        w[place] += 5
        assert abs(of.fit_exponentials(w, order).approx).max() < 20


@pytest.mark.parametrize("order", [None, 3])
def test_a_fast_decay_is_followed_back_through_a_leading_gap(rng, order):
    t = np.arange(200)
    w = 500 * np.exp(-0.3 * t) + np.cos(1.1 * t) + 0.01 * rng.standard_normal(200)
    w[:20] = np.nan
    assert of.fit_exponentials(w, order).approx[0] == pytest.approx(500, rel=0.3)


@pytest.mark.parametrize(
    "options", [{"weights": np.r_[np.ones(199), np.inf]}, {"order": 4, "method": "esprit"}]
)
def test_a_leading_gap_is_guarded_under_other_options(rng, options):
    for _ in range(10):
        w = np.cos(0.7 * np.arange(200)) + 0.1 * rng.standard_normal(200)
        w[:20] = np.nan
        w[20] += 30
        assert abs(of.fit_exponentials(w, **options).approx).max() < 100


def test_an_s_curve_is_not_drawn_with_growing_oscillations(rng):
    t = np.arange(1300)
    for _ in range(8):
        w = rng.normal(10 / (1 + np.exp(7 - t[:1000] / 100)), 0.2)
        assert abs(of.fit_exponentials(w).predict(t)).max() < 20


def test_exact_growth_is_kept():
    assert_allclose(of.fit_exponentials([1, 2], 1).predict(4), 16)
    assert_allclose(of.fit_exponentials([1, 1, 2, 3, 5]).predict([5, 6]), [8, 13])
    assert_allclose(of.fit_exponentials(np.arange(7) ** 2).predict(10), 100)


@pytest.mark.parametrize("order", [None, 3, 4])
def test_a_late_outlier_is_not_growth(rng, order):
    w = np.sin(0.3 * np.arange(200)) + 0.1 * normal(rng, 200)
    w[-1] += 3
    ahead = np.arange(200, 240)
    assert abs(of.fit_exponentials(w, order, **LOWEST).predict(ahead)).max() > 1e3
    assert abs(of.fit_exponentials(w, order).predict(ahead) - np.sin(0.3 * ahead)).max() < 0.3


@pytest.mark.parametrize("poles", ["auto", "stable"])
def test_a_parabola_is_three_poles_on_the_circle(rng, poles):
    t = np.arange(300)
    clean = (t / 100) ** 2 + np.cos(0.7 * t)
    noise = 0.1 * normal(rng, 20, 300)
    fit = of.fit_exponentials(clean + noise, 5, poles=poles)
    assert (fit.cost < (noise**2).sum(axis=1)).all()


def test_a_tone_has_errors_beside_a_trend_in_coloured_noise(rng):
    t = np.arange(300)
    fit = of.fit_exponentials(t / 100 + np.cos(0.7 * t) + 0.1 * coloured(rng, [0.8], 30, 300), 4)
    tone = np.arange(30), fit.mode_count - 1
    z = (fit.frequencies[tone] - 0.7 / (2 * np.pi)) / fit.stderr.frequencies[tone]
    assert 0.6 < z.std() < 1.4


def test_a_classical_method_reports_an_exact_sample_that_it_cannot_meet(rng):
    w = 0.5 ** np.arange(200) + 1e-3 * rng.standard_normal(200)
    weights = np.where(np.arange(200) == 150, np.inf, 1)
    with pytest.raises(of.NoSolutionError, match="cannot pass through the exact samples"):
        of.fit_exponentials(w, 1, weights=weights, method="esprit")


def test_exact_samples_demand_growth():
    fit = of.fit_exponentials([1, 3, 1.5], 1, weights=[np.inf, np.inf, 1])
    assert_allclose(fit.predict([0, 1, 2]), [1, 3, 9])


def test_spare_poles_do_not_run_away_with_a_random_walk(rng):
    w = rng.standard_normal((16, 150)).cumsum(axis=1)
    reach = np.ptp(w, axis=1, keepdims=True)

    def worst(**options):
        ahead = of.fit_exponentials(w, 6, **options).predict(np.arange(150, 225))
        return (abs(ahead - w.mean(axis=1, keepdims=True)) / reach).max()

    assert worst() < 4 < worst(poles="stable", noise="white")


@pytest.mark.parametrize("order", [None, 5, 8])
def test_forecasts_of_real_series_stay_in_reach(order):
    economy = macrodata.load().data
    for series in sunspots.load().data["SUNACTIVITY"], economy["cpi"], economy["realinv"]:
        w = series.to_numpy()
        cut = int(0.8 * len(w))
        error = of.fit_exponentials(w[:cut], order).predict(np.arange(cut, len(w))) - w[cut:]
        assert abs(error).max() < 1.5 * np.ptp(w)


def test_the_noise_does_not_describe_what_many_modes_have_removed():
    fit = of.fit_exponentials(macrodata.load().data["cpi"][:172])
    assert fit.converged
    assert 2 * fit.order * fit.noise.order <= 172


def test_steep_noise_does_not_swallow_a_tone(rng):
    t = np.arange(200)
    noise = lfilter(*butter(8, 0.5), normal(rng, 6, 700))[:, -200:]
    fit = of.fit_exponentials(np.cos(0.63 * t) + 2 * np.cos(0.2 * t) + 0.3 * noise)
    assert_allclose(2 * np.pi * fit.frequencies, [[0.2, 0.63]] * 6, atol=0.003)


def test_colour_is_found_in_every_second_sample(rng):
    w = two_tones(400) + 0.03 * coloured(rng, [0.9], 400)
    w[1::2] = np.nan
    fit = of.fit_exponentials(w)
    assert fit.order == 4
    assert_allclose(fit.noise.coefficients, [0, 0.81], atol=0.12)


def test_drifting_noise_does_not_grow(rng):
    fit = of.fit_exponentials(coloured(rng, [0.97], 60, 100))
    assert (fit.dampings > 0).any(axis=1).mean() < 0.05


def test_a_growing_trend_is_kept_in_drifting_noise(rng):
    w = np.exp(np.arange(300) / 75) + 0.44 * coloured(rng, [0.9], 8, 300)
    assert_allclose(np.nanmax(of.fit_exponentials(w).dampings, axis=1), 1 / 75, rtol=0.2)


def test_noise_that_is_a_share_of_the_signal_adds_no_modes(rng):
    w = np.exp(np.arange(300) / 30) * (1 + 0.03 * normal(rng, 300))
    seen = []
    fit = of.fit_exponentials(w, callback=lambda _, cost: seen.append(cost))
    assert fit.order == 1
    assert fit.predict(330) == pytest.approx(np.exp(11), rel=0.02)
    assert fit.cost == pytest.approx(np.sum((w - fit.approx) ** 2))
    assert min(seen, default=np.inf) >= of.fit_exponentials(w, 1, **LOWEST).cost * (1 - 1e-9)


def test_errors_allow_for_a_changing_level(rng):
    w = np.exp(np.arange(300) / 100) * (1 + 0.03 * normal(rng, 300, 300))
    fit, white = of.fit_exponentials(w, 1), of.fit_exponentials(w, 1, noise="white")
    assert_allclose(fit.dampings, white.dampings)
    assert fit.stderr.dampings.mean() == pytest.approx(fit.dampings.std(), rel=0.15)
    assert white.stderr.dampings.mean() < 0.85 * fit.stderr.dampings.mean()


def test_too_long_a_noise_for_the_record_is_refused():
    with pytest.raises(ValueError, match="noise is 11, too high an order for the 50 samples"):
        of.fit_exponentials(two_tones(50), 4, noise=11)


def test_an_earlier_pickle_has_unknown_noise():
    stored = pickle.loads((Path(__file__).parents[2] / "stored/format3.pickle").read_bytes())
    noise = pickle.loads(stored["exponentials"][0]).noise
    assert noise.order == 0
    assert np.isnan(noise.sigma)


@pytest.mark.parametrize("weights", [None, 2.0])
def test_colour_that_begins_late_in_a_long_record_is_seen(rng, weights):
    noise = rng.standard_normal(60_000)
    noise[20_000:] = lfilter([0.44], [1, -0.9], noise[20_000:])
    w = np.cos(0.05 * np.arange(60_000)) + 0.3 * noise
    weights = weights and np.full(60_000, weights)
    fit, as_white = (of.fit_exponentials(w, 2, weights=weights, noise=n) for n in ("auto", "white"))
    assert fit.noise.order > 0
    assert fit.stderr.frequencies > 2.5 * as_white.stderr.frequencies


def test_a_brief_tone_is_not_taken_for_a_peak_of_the_noise():
    t = np.arange(100)
    w = 0.85**t * np.cos(1.2 * t + 1) + 0.3 * np.random.default_rng(853).standard_normal(100)
    assert_allclose(2 * np.pi * of.fit_exponentials(w, 2).frequencies, [1.2], atol=0.1)
