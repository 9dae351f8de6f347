"""Structured low-rank approximation, and the models that rest on it."""

from .structures import Affine, Hankel, MosaicHankel, Structure, Toeplitz

__all__ = ["Affine", "Hankel", "MosaicHankel", "Structure", "Toeplitz"]
