"""Structured low-rank approximation, and the models that rest on it."""

from .exponentials import (
    ExponentialFit,
    LinearPrediction,
    ModeErrors,
    fit_exponentials,
    from_linear_prediction,
    to_linear_prediction,
)
from .slra import GcdResult, SlraResult, Varpro, approximate_gcd, slra
from .structures import Affine, Hankel, MosaicHankel, Structure, Toeplitz
from .systems import Comparison, SystemFit, identify

__all__ = [
    "Affine",
    "Comparison",
    "ExponentialFit",
    "GcdResult",
    "Hankel",
    "LinearPrediction",
    "ModeErrors",
    "MosaicHankel",
    "SlraResult",
    "Structure",
    "SystemFit",
    "Toeplitz",
    "Varpro",
    "approximate_gcd",
    "fit_exponentials",
    "from_linear_prediction",
    "identify",
    "slra",
    "to_linear_prediction",
]
