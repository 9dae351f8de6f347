"""Sums of damped exponentials."""

from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike

from .descent import minimise
from .structures import Array, Hankel


def _fitted(w: Array, poles: Array, roots: Array) -> Array:
    basis = poles ** np.arange(len(w))[:, None]
    return basis @ np.linalg.lstsq(roots[:, None] * basis, roots * w, rcond=None)[0]


def _prony(w: Array, order: int) -> Array:
    H = Hankel(order + 1).matrix(w).T
    return np.roots(np.r_[1, -np.linalg.lstsq(H[:, -2::-1], H[:, -1], rcond=None)[0]])


def _pisarenko(w: Array, order: int) -> Array:
    return np.roots(np.linalg.svd(Hankel(order + 1).matrix(w))[0][::-1, -1].conj())


def _kumaresan_tufts(w: Array, order: int) -> Array:
    def largest_roots(H: Array) -> Array:
        U, s, Vh = np.linalg.svd(H[:, 1:], full_matrices=False)
        predictor = Vh[:order].conj().T @ (U[:, :order].conj().T @ H[:, 0] / s[:order])
        roots = np.roots(np.r_[1, -predictor])
        return roots[np.argsort(-abs(roots))[:order]]

    H = Hankel(min(len(w) // 3, 100) + 1).matrix(w).T
    backward, forward = 1 / largest_roots(H), largest_roots(H[:, ::-1])
    return min(
        backward, forward, key=lambda z: np.sum(abs(w - _fitted(w, z, np.ones(len(w)))) ** 2)
    )


def _esprit(w: Array, order: int) -> Array:
    rows = (len(w) + 1) // 2
    U = np.linalg.svd(Hankel(rows).matrix(w[: 2 * rows - 1]))[0][:, :order]
    return np.linalg.eigvals(np.linalg.pinv(U[:-1]) @ U[1:])


def _matrix_pencil(w: Array, order: int) -> Array:
    H = Hankel(len(w) // 2 + 1).matrix(w)[:, : len(w) // 2]
    U, s, Vh = np.linalg.svd(H[:-1])
    return np.linalg.eigvals(U[:, :order].conj().T @ H[1:] @ Vh[:order].conj().T / s[:order])


def _frequency(w: Array, order: int) -> Array:
    power = abs(np.fft.fft(w, 64 * len(w)))
    peaks = power * (power > np.roll(power, 1)) * (power >= np.roll(power, -1))
    return np.exp(2j * np.pi * np.argsort(-peaks)[:order] / len(power))


_ESTIMATES = {
    "ml": _esprit,
    "prony": _prony,
    "pisarenko": _pisarenko,
    "kumaresan-tufts": _kumaresan_tufts,
    "esprit": _esprit,
    "matrix-pencil": _matrix_pencil,
    "frequency": _frequency,
}


def fit_exponentials(
    w: ArrayLike, order: int, *, weights: ArrayLike = 1, method: str = "ml"
) -> SimpleNamespace:
    """Poles by the method, then amplitudes by least squares. "ml" descends from ESPRIT."""
    roots = np.sqrt(np.where(np.isnan(w), 0, weights))
    w = np.nan_to_num(w)

    poles = _ESTIMATES[method](w, order).astype(complex)
    if method == "ml":
        poles = minimise(lambda z: roots * (w - _fitted(w, z, roots)), poles)
    approx = _fitted(w, poles, roots)
    approx = approx if np.iscomplexobj(w) else approx.real
    return SimpleNamespace(poles=poles, approx=approx, cost=np.sum(abs(roots * (w - approx)) ** 2))
