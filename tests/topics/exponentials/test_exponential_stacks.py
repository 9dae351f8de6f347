"""Stacks of short signals, which run in SIMD lanes, against the fits of one signal at a time."""

import numpy as np
import orthofit as of
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

FIELDS = "frequencies", "dampings", "amplitudes", "phases"
COUNT = 19  # two groups of the widest lanes, and some left over


def decays(rng, length, *e_folds):
    t = np.arange(length) / length
    sizes = rng.uniform(0.5, 2, (len(e_folds), COUNT, 1))
    rates = np.reshape(e_folds, (-1, 1, 1)) * rng.uniform(0.8, 1.2, sizes.shape)
    return (sizes * np.exp(-rates * t)).sum(axis=0)


def tones(rng, length, *angles):
    t = np.arange(length)
    waves = (np.cos(angle * t + rng.uniform(0, 6, (COUNT, 1))) for angle in angles)
    return sum(decays(rng, length, 2) * wave for wave in waves)


def assert_as_alone(w, order, weights=None, **options):
    """Returns the share of the fits that differ in their last bits, and so came from the lanes."""
    stack = of.fit_exponentials(w, order, weights=weights, **options)
    in_lanes = 0
    for i, signal in enumerate(w):
        own_weights = None if weights is None else np.broadcast_to(weights, w.shape)[i]
        alone = of.fit_exponentials(signal, order, weights=own_weights, **options)
        count = alone.mode_count
        assert (stack.mode_count[i], stack.noise.order[i]) == (count, alone.noise.order)
        assert_allclose(stack.cost[i], alone.cost, rtol=1e-8)
        for name in FIELDS:
            errors = getattr(alone.stderr, name)
            assert_allclose(getattr(stack.stderr, name)[i, :count], errors, rtol=1e-3)
            distances = abs(getattr(stack, name)[i, :count] - getattr(alone, name))
            assert not (distances > 0.01 * errors).any()
        assert_allclose(stack.noise.sigma[i], alone.noise.sigma, rtol=1e-3)
        assert_allclose(stack.noise.innovation_sigma[i], alone.noise.innovation_sigma, rtol=1e-3)
        coefficients = stack.noise.coefficients[i, : alone.noise.order]
        assert_allclose(coefficients, alone.noise.coefficients, atol=1e-3)
        assert_allclose(stack.poles[i], alone.poles, atol=1e-4)
        assert_allclose(stack.predictor[i], alone.predictor, atol=1e-3)
        assert_allclose(stack.approx[i], alone.approx, atol=0.01 * alone.noise.sigma)
        in_lanes += not np.array_equal(stack.approx[i], alone.approx)
    times = stack.t0 + stack.dt * np.arange(w.shape[1])
    assert_allclose(stack.predict(times), stack.approx, atol=1e-9 * np.nanmax(abs(w)))
    assert stack.converged.all()
    return in_lanes / len(w)


@pytest.mark.parametrize("length", [5, 8, 17, 32, 63, 130, 1001])
def test_one_decay_of_any_length(rng, length):
    w = decays(rng, length, 2) + 0.02 * rng.standard_normal((COUNT, length))
    assert assert_as_alone(w, 1) > 0.8


@pytest.mark.parametrize(
    ("e_folds", "angles"),
    [
        ((3, 20), ()),
        ((2, 12, 70), ()),
        ((), (0.3,)),
        ((), (2.2,)),
        ((2,), (0.7,)),
        ((), (0.5, 1.7)),
    ],
)
def test_several_decays_and_tones(rng, e_folds, angles):
    clean = decays(rng, 150, *e_folds) + tones(rng, 150, *angles)
    w = clean + 0.002 * rng.standard_normal(clean.shape)
    assert assert_as_alone(w, len(e_folds) + 2 * len(angles), dt=0.5, t0=-1.0) > 0.7


@pytest.mark.parametrize("order", [1, 2])
def test_gaps_and_weights(rng, order):
    clean = decays(rng, 70, *[3, 20][:order])
    weights = np.exp(np.linspace(0, 3, 70)) * rng.uniform(0.5, 2, clean.shape)
    w = clean + 0.003 * rng.standard_normal(clean.shape) / np.sqrt(weights)
    assert assert_as_alone(w, order, weights) > 0.7
    assert assert_as_alone(w, order, weights[0]) > 0.7
    w[rng.random(w.shape) < 0.1] = np.nan
    weights[:, 30:34] = 0
    assert assert_as_alone(w, order, weights) > 0.7
    assert assert_as_alone(clean + (w - clean) * np.exp(np.linspace(0, 1.5, 70)), order) > 0.7


@pytest.mark.parametrize("noise", ["auto", "white", 0, 3])
@pytest.mark.parametrize("order", [1, 2])
def test_coloured_noise(rng, order, noise):
    clean = decays(rng, 120, 2) if order == 1 else tones(rng, 120, 0.8)
    w = clean + lfilter([0.01], [1, -0.7, 0.2], rng.standard_normal(clean.shape))
    w[::3] = clean[::3] + 0.01 * rng.standard_normal(clean[::3].shape)
    assert assert_as_alone(w, order, noise=noise) > 0.8
    w[rng.random(w.shape) < 0.1] = np.nan
    assert assert_as_alone(w, order, noise=noise) > 0.7


def test_signals_that_are_not_plain_get_the_search(rng):
    t = np.arange(64)
    noise = 0.02 * rng.standard_normal((8, 64))
    w = noise + [
        1 + 0 * t,
        1.03**t,
        (-0.9) ** t,
        0.97**t + 20 * noise[3] * (t < 16),
        0.97**t,
        np.where(t % 2, np.nan, 0.95**t),
        np.where(t < 30, np.nan, 20 * 0.9**t),
        1e140 * (0.97**t + noise[7]),
    ]
    assert assert_as_alone(w, 1) <= 1 / 8


@pytest.mark.parametrize("e_folds", [(2,), (2, 9), (1, 6, 30)])
def test_exact_data_is_fitted_to_rounding_error(rng, e_folds):
    w = decays(rng, 64, *e_folds)
    fit = of.fit_exponentials(w, len(e_folds))
    assert_allclose(fit.approx, w, atol=1e-12)
    assert (fit.noise.order == 0).all()
    assert fit.converged.all()


def test_bad_signals_do_not_touch_their_neighbours(rng):
    w = decays(rng, 32, 2) + 0.02 * rng.standard_normal((COUNT, 32))
    good = of.fit_exponentials(w, 1)
    weights = np.ones(w.shape)
    w[1], w[4, 3], w[9] = np.nan, np.inf, 0
    weights[10, 0], weights[17, 5] = -1, np.nan
    fit = of.fit_exponentials(w, 1, weights=weights, on_failure="nan")
    assert_array_equal(np.flatnonzero(fit.status), [1, 4, 9, 10, 17])
    is_ok = fit.status == 0
    assert np.isnan(fit.approx[~is_ok]).all()
    assert np.isnan(fit.dampings[~is_ok]).all()
    assert_array_equal(fit.order, is_ok)
    assert_allclose(fit.dampings[is_ok], good.dampings[is_ok], rtol=1e-6)


def test_the_layout_changes_no_bit(rng):
    w = decays(rng, 37, 2) + 0.02 * rng.standard_normal((COUNT, 37))
    expected = of.fit_exponentials(w, 1).approx
    for same in np.asfortranarray(w), np.repeat(w, 2, axis=1)[:, ::2]:
        assert_array_equal(of.fit_exponentials(same, 1).approx, expected)


def test_the_arrays_are_as_wide_as_the_largest_model(rng):
    w = tones(rng, 50, 1.0) + 0.01 * rng.standard_normal((COUNT, 50))
    assert of.fit_exponentials(w, 2).frequencies.shape == (COUNT, 1)
    t = np.arange(50)
    w[3], w[5] = 1 + t / 50, 0.9**t + 0.5**t
    fit = of.fit_exponentials(w, 2)
    assert fit.frequencies.shape == (COUNT, 2)
    assert np.isnan(fit.frequencies[0, 1])
    assert_allclose(fit.predict(t), fit.approx, atol=1e-9)


def test_a_limit_on_the_iterations_holds_in_lanes(rng):
    w = decays(rng, 64, 3, 20) + 0.01 * rng.standard_normal((COUNT, 64))
    with pytest.warns(of.ConvergenceWarning):
        assert of.fit_exponentials(w, 2, max_iterations=1).iterations.max() == 1
