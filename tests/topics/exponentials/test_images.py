"""Stacks of decays under the options for instruments, and pixels that hold only noise."""

import tracemalloc

import numpy as np
import orthofit as of
import pytest
from helpers import normal
from numpy.testing import assert_allclose, assert_array_equal

T = np.linspace(0, 8, 70)
RESPONSE = np.exp(-(((T - 0.5) / 0.2) ** 2))
COUNT = 19  # two groups of the widest lanes, and some left over
OPTIONS = {
    "uneven times": {"t": 8 * (T / 8) ** 1.5},
    "offset": {"offset": True},
    "response": {"response": RESPONSE, "offset": True},
    "nonnegative": {"nonnegative": True, "offset": True},
    "weights and gaps": {"weights": np.arange(70) % 9, "offset": True},
    "counts": {"noise": "poisson", "response": RESPONSE, "offset": True},
}


def pixels(rng, rates, t, offset=False, response=(1,), noise=None, **_):
    rates = np.multiply(rates, rng.uniform(0.8, 1.2, (COUNT, len(rates))))
    clean = np.exp(-rates[:, None] * t[:, None]).sum(axis=2)
    clean = np.array([np.convolve(response, pixel)[: len(t)] for pixel in clean]) + 0.2 * offset
    return rng.poisson(2000 * clean) if noise else clean + 0.001 * normal(rng, *clean.shape)


@pytest.mark.parametrize("rates", [[1], [0.4, 3], [0.3, 1.5, 7]], ids=len)
@pytest.mark.parametrize("name", OPTIONS)
def test_each_pixel_is_fitted_as_it_is_alone(rng, name, rates):
    options = {"t": T, "poles": "real"} | OPTIONS[name]
    image = pixels(rng, rates, **options)
    stack = of.fit_exponentials(image, len(rates), **options)
    for i, pixel in enumerate(image):
        alone = of.fit_exponentials(pixel, len(rates), **options)
        assert stack.cost[i] == pytest.approx(alone.cost, rel=1e-2 if "noise" in options else 1e-6)
        for field in "dampings", "amplitudes", "offset":
            errors = getattr(alone.stderr, field)
            assert_allclose(getattr(stack.stderr, field)[i], errors, rtol=0.02)
            assert not np.any(abs(getattr(stack, field)[i] - getattr(alone, field)) > 0.02 * errors)


@pytest.mark.parametrize("order", [None, 1, 2])
@pytest.mark.parametrize("options", [{}, {"poles": "real", "offset": True}, {"t": T**2}])
def test_pixels_of_noise_get_a_status_and_weak_ones_a_fit(rng, order, options):
    image = normal(rng, 200, 70)
    image[::2] += 5 * 0.9 ** np.arange(70)
    fit = of.fit_exponentials(image, order, **options)
    is_empty = fit.status == of.Status.NOTHING_FOUND
    assert not is_empty[::2].any()
    assert is_empty[1::2].mean() >= 0.97
    assert np.isnan(fit.dampings[is_empty]).all()
    baselines = image.mean(axis=1, keepdims=True) * options.get("offset", 0)
    assert_allclose((fit.approx - baselines)[is_empty], 0, atol=1e-12)


def test_dark_and_bad_pixels_do_not_touch_their_neighbours(rng):
    options = {"t": T, "poles": "real"} | OPTIONS["counts"]
    image = pixels(rng, [1], **options).astype(float)
    expected = of.fit_exponentials(image, 1, **options).lifetimes
    image[3], image[4, 9], image[5] = 0, -1, np.nan
    with pytest.raises(ValueError, match=r"problem \[4\]"):
        of.fit_exponentials(image, 1, **options)
    fit = of.fit_exponentials(image, 1, on_failure="nan", **options)
    assert fit.status[3] == of.Status.NOTHING_FOUND
    expected[3:6] = np.nan
    assert_allclose(fit.lifetimes, expected, rtol=1e-5)


def test_an_image_of_integers_is_converted_into_its_fit(rng):
    image = rng.poisson(50 * np.exp(-T) + 1, (60, 60, 70)).astype(np.uint16)
    given = image.copy()
    options = {"t": T, "poles": "real", "offset": True, "noise": "poisson"}
    tracemalloc.start()
    fit = of.fit_exponentials(image, 1, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.7 * fit.approx.nbytes
    assert_array_equal(image, given)
    assert_array_equal(fit.approx, of.fit_exponentials(image.astype(float), 1, **options).approx)
