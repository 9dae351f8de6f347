"""Linear models: least squares, streams, and errors in all variables."""

from .lstsq import LstsqResult, lstsq
from .projections import QR, LeastNormResult, NestedResult, least_norm, pinv, project
from .recursive import RLS, RLSRun, rank1_update
from .regression import RegressionResult, polyfit, regress
from .regularised import (
    MultiobjectiveResult,
    NnlsResult,
    RidgeResult,
    TradeoffResult,
    multiobjective,
    nnls,
    ridge,
    tradeoff,
)
from .spline import ThinPlateSpline, thin_plate_spline
from .streams import Accumulator, RollingResult, rolling_lstsq
from .total import LineResult, TlsResult, fit_line, tls

__all__ = [
    "Accumulator",
    "LeastNormResult",
    "LineResult",
    "LstsqResult",
    "MultiobjectiveResult",
    "NestedResult",
    "NnlsResult",
    "QR",
    "RLS",
    "RLSRun",
    "RegressionResult",
    "RidgeResult",
    "RollingResult",
    "ThinPlateSpline",
    "TlsResult",
    "TradeoffResult",
    "fit_line",
    "least_norm",
    "lstsq",
    "multiobjective",
    "nnls",
    "pinv",
    "polyfit",
    "project",
    "rank1_update",
    "regress",
    "ridge",
    "rolling_lstsq",
    "thin_plate_spline",
    "tls",
    "tradeoff",
]
