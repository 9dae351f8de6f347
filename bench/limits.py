"""What this machine can do at best: its memory bandwidth and its matrix-product rate."""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import orthofit as of
from harness import best_time


@functools.cache
def bytes_a_second() -> float:
    """Of reading 256 MB once, on every thread."""
    parts = np.array_split(np.ones(32_000_000), of.get_threads())
    with ThreadPoolExecutor(len(parts)) as pool:
        return 256e6 / best_time(lambda: list(pool.map(np.max, parts)))


@functools.cache
def flops_a_second() -> float:
    """Of NumPy's product of two 2,000 × 2,000 matrices."""
    A, B = np.ones((2, 2000, 2000))
    return 2 * 2000.0**3 / best_time(lambda: A @ B)


def least_time(size: float, flops: float) -> float:
    """One pass over `size` bytes, or the flops, whichever is slower."""
    return max(size / bytes_a_second(), flops / flops_a_second())
