"""Least squares and low-rank approximation."""

from ._errors import AmbiguousColumnWarning, ConvergenceWarning, NoSolutionError, Status
from ._linear.accumulator import Accumulator
from ._linear.line import LineResult, fit_line
from ._linear.lstsq import LstsqResult, lstsq
from ._linear.nnls import NnlsResult, nnls
from ._linear.projections import QR, LeastNormResult, NestedResult, least_norm, pinv, project
from ._linear.recursive import RLS, RLSRun, rank1_update
from ._linear.regression import polyfit, regress
from ._linear.regression_result import RegressionResult
from ._linear.regularised import (
    MultiobjectiveResult,
    RidgeResult,
    TradeoffResult,
    multiobjective,
    ridge,
    tradeoff,
)
from ._linear.rolling import RollingResult, rolling_lstsq
from ._linear.spline import ThinPlateSpline, thin_plate_spline
from ._linear.total import TlsResult, tls
from ._low_rank.geometry import fit_ellipsoid, fit_sphere
from ._low_rank.lra import LraResult, lra
from ._low_rank.nmf import NmfResult, nmf
from ._low_rank.quadric import QuadricResult, fit_quadric
from ._low_rank.sparse import MinL1Result, MinRankResult, min_l1, min_rank
from ._low_rank.surfaces import EllipsoidResult, SphereResult
from ._runtime import build_info, get_threads, set_threads
from ._structured.exponentials import fit_exponentials
from ._structured.gcd import GcdResult, approximate_gcd
from ._structured.identify import identify
from ._structured.modes import ExponentialFit, ModeErrors
from ._structured.prediction import LinearPrediction, from_linear_prediction, to_linear_prediction
from ._structured.slra import SlraResult, slra
from ._structured.structures import Affine, Hankel, MosaicHankel, Structure, Toeplitz
from ._structured.systems import Comparison, SystemFit
from ._structured.varpro import Varpro

__version__: str = build_info()["version"]

__all__ = [
    "Accumulator",
    "Affine",
    "AmbiguousColumnWarning",
    "Comparison",
    "ConvergenceWarning",
    "EllipsoidResult",
    "ExponentialFit",
    "GcdResult",
    "Hankel",
    "LeastNormResult",
    "LineResult",
    "LinearPrediction",
    "LraResult",
    "LstsqResult",
    "MinL1Result",
    "MinRankResult",
    "ModeErrors",
    "MosaicHankel",
    "MultiobjectiveResult",
    "NestedResult",
    "NmfResult",
    "NnlsResult",
    "NoSolutionError",
    "QR",
    "QuadricResult",
    "RLS",
    "RLSRun",
    "RegressionResult",
    "RidgeResult",
    "RollingResult",
    "SlraResult",
    "SphereResult",
    "Status",
    "Structure",
    "SystemFit",
    "ThinPlateSpline",
    "TlsResult",
    "Toeplitz",
    "TradeoffResult",
    "Varpro",
    "approximate_gcd",
    "build_info",
    "fit_ellipsoid",
    "fit_exponentials",
    "fit_line",
    "fit_quadric",
    "fit_sphere",
    "from_linear_prediction",
    "get_threads",
    "identify",
    "least_norm",
    "lra",
    "lstsq",
    "min_l1",
    "min_rank",
    "multiobjective",
    "nmf",
    "nnls",
    "pinv",
    "polyfit",
    "project",
    "rank1_update",
    "regress",
    "ridge",
    "rolling_lstsq",
    "set_threads",
    "slra",
    "thin_plate_spline",
    "tls",
    "to_linear_prediction",
    "tradeoff",
]

# Pickles name a class by its module, and only this one is promised to stay.
for _name in __all__:
    globals()[_name].__module__ = __name__
