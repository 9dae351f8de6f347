"""What several references use: sums of squares, kernel and Hankel matrices, and Gauss–Newton."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

BISECTIONS = 60
"""More halvings than a float64 has bits, so that an interval shrinks to rounding error."""

# The step of the central differences. Their rounding error is about eps / step, or 2e-9.
_DIFFERENCE_STEP = 1e-7
# Singular values of the Jacobian below this share of the largest count as zero. It is above the
# error of the differences, so a direction that leaves the residual unchanged takes no step.
_JACOBIAN_RCOND = 1e-7
# A step must lower the cost by this share, which is well above the cost's rounding error.
_LEAST_DECREASE = 1e-12
_MOST_HALVINGS = 20
_MOST_ITERATIONS = 200


def squares(residuals: Array) -> Any:
    """The sum of the squared moduli in each column."""
    return (abs(residuals) ** 2).sum(axis=0)


def kernel_matrix(X: Array, Z: Array, width: float, degree: int | None) -> Array:
    """Between the rows of `X` and `Z`: Gaussian, or with a degree, polynomial."""
    if degree is not None:
        return (1 + X @ Z.T / width**2) ** degree
    return np.exp(-((X[:, None] - Z) ** 2).sum(axis=-1) / (2 * width**2))


def hankel(p: ArrayLike, rows: int) -> Array:
    """``H[i, j] = p[i + j]``."""
    p = np.asarray(p)
    return p[np.add.outer(np.arange(rows), np.arange(len(p) - rows + 1))]


def central_differences(function: Callable[[Array], Array], x: Array, step: float) -> Array:
    """The Jacobian, with a column for each entry of the real or complex array `x`."""
    changes = step * np.eye(x.size).reshape(-1, *x.shape)
    return np.transpose([(function(x + h) - function(x - h)) / (2 * step) for h in changes])


def minimise(residual: Callable[[Array], Array], start: Array) -> Array:
    """A local minimiser of ``norm(residual(x))``, for a real or complex array `x`.

    This is Gauss–Newton on the real and imaginary parts. A step is halved until the cost falls.
    """

    def real_residual(v: Array) -> Array:
        values = residual(v.view(start.dtype).reshape(start.shape))
        return np.r_[values.real, values.imag]

    x = np.ascontiguousarray(start).ravel().view(float)
    for _ in range(_MOST_ITERATIONS):
        r = real_residual(x)
        J = central_differences(real_residual, x, _DIFFERENCE_STEP)
        step = np.linalg.lstsq(J, -r, rcond=_JACOBIAN_RCOND)[0]
        target = r @ r * (1 - _LEAST_DECREASE)
        trials = (x + step / 2**k for k in range(_MOST_HALVINGS))
        better = next((v for v in trials if squares(real_residual(v)) < target), None)
        if better is None:
            break
        x = better
    return x.view(start.dtype).reshape(start.shape)
