"""Synthetic data and independent checks that several test files use."""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

generators = st.integers(0, 2**32).map(np.random.default_rng)


def normal(rng, *shape, is_complex=False):
    values = rng.standard_normal(shape)
    return values + 1j * rng.standard_normal(shape) if is_complex else values


def hidden(rng, D, share):
    """`D` with NaN in about this share of its entries. No row or column is left empty."""
    gaps = rng.random(D.shape) < share
    lines = np.arange(max(D.shape))
    gaps[lines % D.shape[0], lines % D.shape[1]] = False
    return np.where(gaps, np.nan, D)


def with_spectrum(rng, m, n, values, is_complex=False):
    U, V = (np.linalg.qr(normal(rng, k, len(values), is_complex=is_complex))[0] for k in (m, n))
    return U * values @ V.T


def exact_solve(system):
    """Of the positive definite [M b], in fractions."""
    for i in range(len(system)):
        system[i] /= system[i, i]
        for k in set(range(len(system))) - {i}:
            system[k] -= system[k, i] * system[i]
    return system[:, -1]


def exact_lstsq(A, y, weights=None):
    """The minimiser for real A of full rank, in rational arithmetic."""
    rational = np.vectorize(Fraction, otypes=[object])
    M = rational(np.c_[A, y])
    w = rational(np.ones(len(A)) if weights is None else weights)
    return exact_solve((M[:, :-1].T * w) @ M).astype(float)
