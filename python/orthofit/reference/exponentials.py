"""Sums of damped exponentials ``w[t] = Σ aₖ zₖᵗ``, with the classical estimates of the poles z."""

from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike

from ._noise import fit_noise, penalty
from ._shared import Array, hankel, minimise, squares
from .separable import fit_separable

# Kumaresan–Tufts predicts from a third of the samples, but from no more than this, as the library
# does at low orders.
_LONGEST_PREDICTOR = 100
# The periodogram is evaluated at this many frequencies for each sample.
_OVERSAMPLING = 64
# The choice of the order tries those up to this.
_HIGHEST_ORDER = 8
# The weights of counts are revised this many times, which is ample where none is near 0.
_REWEIGHTINGS = 20


def _fitted(w: Array, poles: Array, roots: Array) -> Array:
    """The nearest signal with these poles. `roots` are the square roots of the weights."""
    basis = poles ** np.arange(len(w))[:, None]
    return basis @ np.linalg.lstsq(roots[:, None] * basis, roots * w, rcond=None)[0]


def _prony(w: Array, order: int) -> Array:
    """The roots of the least-squares linear predictor."""
    H = hankel(w, order + 1).T
    return np.roots(np.r_[1, -np.linalg.lstsq(H[:, -2::-1], H[:, -1], rcond=None)[0]])


def _pisarenko(w: Array, order: int) -> Array:
    """The roots of the last left singular vector of the Hankel matrix."""
    U = np.linalg.svd(hankel(w, order + 1))[0]
    return np.roots(U[::-1, -1].conj())


def _kumaresan_tufts(w: Array, order: int) -> Array:
    """A long predictor from the truncated SVD, backward or forward, whichever fits better."""

    def largest_roots(H: Array) -> Array:
        U, s, Vh = np.linalg.svd(H[:, 1:], full_matrices=False)
        predictor = Vh[:order].conj().T @ (U[:, :order].conj().T @ H[:, 0] / s[:order])
        roots = np.roots(np.r_[1, -predictor])
        return roots[np.argsort(-abs(roots))[:order]]

    H = hankel(w, min(len(w) // 3, _LONGEST_PREDICTOR) + 1).T
    backward = 1 / largest_roots(H)
    forward = largest_roots(H[:, ::-1])
    return min(backward, forward, key=lambda z: squares(w - _fitted(w, z, np.ones(len(w)))))


def _esprit(w: Array, order: int) -> Array:
    """The eigenvalues of the map that shifts the signal subspace by one sample."""
    rows = (len(w) + 1) // 2
    U = np.linalg.svd(hankel(w[: 2 * rows - 1], rows))[0][:, :order]
    return np.linalg.eigvals(np.linalg.pinv(U[:-1]) @ U[1:])


def _matrix_pencil(w: Array, order: int) -> Array:
    """The eigenvalues of two shifted Hankel matrices, in the leading subspaces of the first."""
    H = hankel(w, len(w) // 2 + 1)[:, : len(w) // 2]
    U, s, Vh = np.linalg.svd(H[:-1])
    return np.linalg.eigvals(U[:, :order].conj().T @ H[1:] @ Vh[:order].conj().T / s[:order])


def _frequency(w: Array, order: int) -> Array:
    """Undamped poles at the highest peaks of the periodogram."""
    spectrum = abs(np.fft.fft(w, _OVERSAMPLING * len(w)))
    is_peak = (spectrum > np.roll(spectrum, 1)) & (spectrum >= np.roll(spectrum, -1))
    highest = np.argsort(-np.where(is_peak, spectrum, 0))[:order]
    return np.exp(2j * np.pi * highest / len(spectrum))


_ESTIMATES = {
    "ml": _esprit,
    "prony": _prony,
    "pisarenko": _pisarenko,
    "kumaresan-tufts": _kumaresan_tufts,
    "esprit": _esprit,
    "matrix-pencil": _matrix_pencil,
    "frequency": _frequency,
}


def _with_steady_modes(w: Array, poles: Array, roots: Array, descends: bool) -> Array:
    """The poles with those that grow held on the unit circle."""
    grows = abs(poles) > 1

    def held(z: Array) -> Array:
        return np.where(grows, z / abs(z), z)

    if descends:
        poles = minimise(lambda z: roots * (w - _fitted(w, held(z), roots)), held(poles))
    return held(poles)


def _log_pole_errors(w: Array, poles: Array, roots: Array, covariance: Array) -> Array:
    """The standard error of the damping of each pole, and of its angle if it has one."""
    powers = roots[:, None] * poles ** np.arange(len(w))[:, None]
    amplitudes = np.linalg.lstsq(powers, roots * w, rcond=None)[0]
    jacobian = np.c_[np.arange(len(w))[:, None] * powers * amplitudes, powers]
    rows = np.linalg.pinv(jacobian)[: len(poles)]
    variances = np.diag(rows @ covariance @ rows.conj().T).real
    is_real_pole = np.isrealobj(w) & np.isclose(poles.imag, 0)
    return np.sqrt(np.where(is_real_pole, variances, variances / 2))


def fit_exponentials(
    w: ArrayLike,
    order: int | None = None,
    *,
    weights: ArrayLike = 1,
    method: str = "ml",
    poles: str = "auto",
    noise: str | int = "auto",
) -> SimpleNamespace:
    """Poles by the method, then amplitudes by least squares. "ml" descends from ESPRIT.

    The growing modes are held or freed together. The noise model takes a gap for a residual of 0.
    """
    roots = np.sqrt(np.where(np.isnan(w), 0, weights))
    series = np.nan_to_num(w)
    reals = 2 if np.iscomplexobj(series) else 1
    samples = reals * len(series)
    noise_order = noise if isinstance(noise, int) else {"auto": None, "white": 0}[noise]

    def fit_of(z: Array) -> SimpleNamespace:
        approx = _fitted(series, z, roots)
        approx = approx if reals == 2 else approx.real
        residual = roots * (series - approx)
        model = fit_noise(residual, noise_order)
        criterion = model.deviance + penalty(reals * (2 * len(z) + model.order), samples)
        errors = _log_pole_errors(series, z, roots, model.covariance)
        fields = {"order": len(z), "noise": model, "criterion": criterion, "errors": errors}
        return SimpleNamespace(poles=z, approx=approx, cost=squares(residual), **fields)

    def fit_of_order(count: int) -> SimpleNamespace:
        z = _ESTIMATES[method](series, count).astype(complex)
        if method == "ml":
            z = minimise(lambda z: roots * (series - _fitted(series, z, roots)), z)
        free = fit_of(z)
        if poles == "any" or abs(z).max() <= 1:
            return free
        held = fit_of(_with_steady_modes(series, z, roots, descends=method == "ml"))
        is_demanded = held.noise.deviance - free.noise.deviance > 4 * np.log(samples)
        return free if is_demanded and poles == "auto" else held

    orders = range(1, _HIGHEST_ORDER + 1) if order is None else [order]
    return min(map(fit_of_order, orders), key=lambda fit: fit.criterion)


def fit_modes(
    w: ArrayLike,
    init: ArrayLike,
    *,
    t: ArrayLike,
    weights: ArrayLike = 1,
    offset: bool = False,
    poles: str = "any",
    frequencies: ArrayLike = (),
    response: ArrayLike | None = None,
    noise: str = "white",
) -> SimpleNamespace:
    """The options for instruments, as a descent from the exponents `init`, one for each mode.

    The rows of `w` share their poles. Modes that start at one of the `frequencies` keep it, and so
    do the decays of a real signal. The noise is "white" or "poisson".
    """
    times, start = np.asarray(t, float), np.asarray(init, complex)
    times = times if response is None else times - times[0]
    Y = np.transpose(np.atleast_2d(w))
    given = np.transpose(np.broadcast_to(weights, Y.shape[::-1]))
    is_real = np.isrealobj(Y)
    is_pair = is_real & (start.imag != 0)
    is_known = np.isclose(start.imag[:, None], 2 * np.pi * np.asarray(frequencies)).any(axis=1)
    turns = (is_pair | (not is_real and poles != "real")) & ~is_known
    is_free = np.r_[np.full(len(start), poles != "undamped"), turns]

    def with_free(values: Array, held: Array) -> Array:
        parts = np.r_[held.real, held.imag]
        parts[is_free] = values
        return parts[: len(start)] + 1j * parts[len(start) :]

    def basis(parameters: Array) -> Array:
        B = np.exp(np.outer(times, with_free(parameters, start)))
        if response is not None:
            pulse = np.asarray(response, float)
            B = np.column_stack([np.convolve(pulse, mode)[: len(times)] for mode in B.T])
        B = np.c_[B.real, -B.imag[:, is_pair]] if is_real else B
        return np.c_[B, np.ones(len(times))] if offset else B

    fit = fit_separable(basis, Y, np.r_[start.real, start.imag][is_free], weights=given)
    for _ in range(_REWEIGHTINGS if noise == "poisson" else 0):
        fit = fit_separable(basis, Y, fit.parameters, weights=given / fit.approx)
    freedom = np.sum(np.isfinite(Y) & (given > 0)) - len(fit.covariance)
    scale = np.sqrt(freedom / fit.cost) if noise == "poisson" else 1  # their variance is known
    shapes = fit.amplitudes[: len(start)].astype(complex)
    shapes[is_pair] += 1j * fit.amplitudes[len(start) :][: is_pair.sum()]
    exponents = with_free(fit.parameters, start)
    errors = with_free(scale * fit.stderr.parameters, 0 * start)
    return SimpleNamespace(
        dampings=exponents.real,
        frequencies=exponents.imag / (2 * np.pi),
        shapes=shapes.T.reshape(*np.shape(w)[:-1], -1),
        offset=fit.amplitudes[-1].reshape(np.shape(w)[:-1]) if offset else 0,
        approx=fit.approx.T.reshape(np.shape(w)),
        cost=np.nansum(given * abs(Y - fit.approx) ** 2),
        stderr=SimpleNamespace(dampings=errors.real, frequencies=errors.imag / (2 * np.pi)),
    )
