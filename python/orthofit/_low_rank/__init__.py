"""Unstructured low-rank approximation, quadrics and rank minimisation."""

from .lra import LraResult, lra

__all__ = ["LraResult", "lra"]
