"""Gauss–Newton with a numerical Jacobian, which every nonlinear reference uses."""

from collections.abc import Callable

import numpy as np

from .structures import Array


def minimise(residual: Callable[[Array], Array], start: Array, iterations: int = 200) -> Array:
    """A local minimiser of ``norm(residual(x))``, for a real or complex array `x`."""

    def real(v: Array) -> Array:
        values = residual(v.view(start.dtype).reshape(start.shape))
        return np.r_[values.real, values.imag]

    x = np.ascontiguousarray(start).ravel().view(float)
    for _ in range(iterations):
        r = real(x)
        J = np.transpose([(real(x + h) - real(x - h)) / 2e-7 for h in 1e-7 * np.eye(len(x))])
        step = np.linalg.lstsq(J, -r, rcond=1e-7)[0]
        trials = (x + step / 2**k for k in range(20))
        better = next((v for v in trials if np.sum(real(v) ** 2) < r @ r * (1 - 1e-12)), None)
        if better is None:
            break
        x = better
    return x.view(start.dtype).reshape(start.shape)
