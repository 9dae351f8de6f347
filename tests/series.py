"""Synthetic signals and systems, and checks of rank."""

import numpy as np
from helpers import normal
from scipy.signal import dlsim


def tones(rng, length, count, noise=0.1, band=(0.1, 3.0), is_complex=False):
    """Damped tones, one in each of `count` slices of the band: with noise, and without."""
    t = np.arange(length)[:, None]
    omegas = np.interp(np.arange(count) + rng.uniform(0.2, 0.8, count), [0, count], band)
    rates = 1j * omegas - rng.uniform(0, 2, count) / length
    clean = np.exp(rates * t + 2j * np.pi * rng.random(count)) @ rng.uniform(0.6, 1.4, count)
    clean = clean if is_complex else clean.real
    return clean + noise * clean.std() * normal(rng, length, is_complex=is_complex), clean


def misfit(data, approx, weights=1):
    assert np.isfinite(approx).all()
    return np.nansum(weights * abs(data - approx) ** 2)


def assert_rank(matrix, rank):
    values = np.linalg.svd(matrix, compute_uv=False)
    assert values[rank] <= 1e-9 * values[0]


def random_system(rng, states, inputs, outputs, radius=0.9):
    A = normal(rng, states, states)
    A *= radius / abs(np.linalg.eigvals(A)).max()
    return (
        A,
        normal(rng, states, inputs),
        normal(rng, outputs, states),
        normal(rng, outputs, inputs),
    )


def trajectory(rng, system, length):
    u = normal(rng, length, system[1].shape[1])
    return u, dlsim((*system, 1), u, x0=normal(rng, len(system[0])))[1]
