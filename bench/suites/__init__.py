"""What the suites share for groups and kernels."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np


def group_labels(m: int, count: int) -> Any:
    """Integers in no order, for groups of unequal size."""
    return np.random.default_rng(2).integers(count, size=m)


def group_moments(columns: list[Any], groups: Any) -> Any:
    """The Gram matrix of the columns within each group."""
    sums = np.empty((groups.max() + 1, len(columns), len(columns)))
    for i, j in combinations_with_replacement(range(len(columns)), 2):
        sums[:, i, j] = sums[:, j, i] = np.bincount(groups, columns[i] * columns[j])
    return sums


def gaussian_kernel(X: Any, width: float) -> Any:
    """By one matrix product, and one exponential in place."""
    Z = X / width
    halves, ones = -(Z * Z).sum(axis=1) / 2, np.ones(len(Z))
    K = np.column_stack([Z, halves, ones]) @ np.column_stack([Z, ones, halves]).T
    return np.exp(K, out=K)
