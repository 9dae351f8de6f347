"""Unstructured low-rank approximation, quadrics and rank minimisation."""

from .geometry import (
    EllipsoidResult,
    QuadricResult,
    SphereResult,
    fit_ellipsoid,
    fit_quadric,
    fit_sphere,
)
from .lra import LraResult, lra
from .nmf import NmfResult, nmf
from .sparse import MinL1Result, MinRankResult, min_l1, min_rank

__all__ = [
    "EllipsoidResult",
    "LraResult",
    "MinL1Result",
    "MinRankResult",
    "NmfResult",
    "QuadricResult",
    "SphereResult",
    "fit_ellipsoid",
    "fit_quadric",
    "fit_sphere",
    "lra",
    "min_l1",
    "min_rank",
    "nmf",
]
