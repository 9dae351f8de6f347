"""Separable least squares, ``y ≈ basis(parameters) @ amplitudes``, by variable projection."""

from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike

from ._shared import Array, central_differences, minimise, squares

# The step of the differences for the covariance, at which their two errors are about equal.
_STEP = 1e-5


def fit_separable(
    basis: Callable[[Array], Array], y: ArrayLike, init: ArrayLike, *, weights: ArrayLike = 1
) -> SimpleNamespace:
    """The errors come from the Jacobian by all the parameters and amplitudes together.

    `weights` must broadcast to `y`. `covariance` has the parameters first, and then the amplitudes
    by rows, each with its real and its imaginary part if it is complex.
    """
    shape = np.shape(y)
    roots = np.sqrt(np.where(np.isnan(y), 0, weights)).reshape(shape[0], -1)
    Y = np.nan_to_num(y).reshape(roots.shape)

    def amplitudes_at(parameters: Array) -> Array:
        B = basis(parameters)
        pairs = zip(roots.T, Y.T, strict=True)
        return np.column_stack(
            [np.linalg.lstsq(r[:, None] * B, r * v, rcond=None)[0] for r, v in pairs]
        )

    def residual(parameters: Array, amplitudes: Array) -> Array:
        return (
            np.ascontiguousarray(roots * (Y - basis(parameters) @ amplitudes)).ravel().view(float)
        )

    parameters = minimise(lambda p: residual(p, amplitudes_at(p)), np.array(init, float))
    amplitudes = amplitudes_at(parameters)
    count = len(parameters)

    def of_all(x: Array) -> Array:
        return residual(x[:count], x[count:].view(amplitudes.dtype).reshape(amplitudes.shape))

    J = central_differences(of_all, np.r_[parameters, amplitudes.ravel().view(float)], _STEP)
    cost = squares(residual(parameters, amplitudes))
    freedom = np.count_nonzero(roots) * (2 if np.iscomplexobj(Y) else 1) - J.shape[1]
    covariance = cost / freedom * np.linalg.inv(J.T @ J)
    variances = np.diag(covariance)
    of_amplitudes = variances[count:].reshape(amplitudes.size, -1).sum(axis=1)
    return SimpleNamespace(
        parameters=parameters,
        amplitudes=amplitudes.reshape(-1, *shape[1:]),
        approx=(basis(parameters) @ amplitudes).reshape(shape),
        cost=cost,
        covariance=covariance,
        stderr=SimpleNamespace(
            parameters=np.sqrt(variances[:count]),
            amplitudes=np.sqrt(of_amplitudes).reshape(-1, *shape[1:]),
        ),
    )
