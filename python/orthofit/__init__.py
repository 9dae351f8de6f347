"""Least squares and low-rank approximation."""

from typing import TYPE_CHECKING

from . import _loading
from ._runtime import build_info, get_threads, set_threads

if TYPE_CHECKING:
    from ._errors import AmbiguousColumnWarning, ConvergenceWarning, NoSolutionError, Status
    from ._exponentials.fit import fit_exponentials
    from ._exponentials.forecast import Forecast
    from ._exponentials.modes import ExponentialFit, ModeErrors
    from ._exponentials.prediction import (
        LinearPrediction,
        from_linear_prediction,
        to_linear_prediction,
    )
    from ._geometry.ellipsoid import fit_ellipsoid, fit_sphere
    from ._geometry.quadric import QuadricResult, fit_quadric
    from ._geometry.surfaces import EllipsoidErrors, EllipsoidResult, SphereErrors, SphereResult
    from ._least_squares.lstsq import LstsqResult, lstsq
    from ._least_squares.nnls import NnlsResult, nnls
    from ._least_squares.projections import (
        QR,
        LeastNormResult,
        NestedResult,
        least_norm,
        pinv,
        project,
    )
    from ._least_squares.regularised import (
        MultiobjectiveResult,
        RidgeResult,
        TradeoffResult,
        multiobjective,
        ridge,
        tradeoff,
    )
    from ._low_rank.kernel_pca import KernelPcaResult, kernel_pca
    from ._low_rank.lra import LraResult, lra
    from ._low_rank.nmf import NmfResult, nmf
    from ._noise import Noise
    from ._recursive.accumulator import Accumulator
    from ._recursive.rls import RLS, RLSRun, rank1_update
    from ._recursive.rolling import RollingResult, rolling_lstsq
    from ._regression.kernel_regression import KernelRegressionResult, kernel_regression
    from ._regression.regression import polyfit, regress
    from ._regression.result import RegressionResult
    from ._regression.spline import ThinPlateSpline, thin_plate_spline
    from ._separable.fit import SeparableErrors, SeparableFit, fit_separable
    from ._sparse.min_l1 import MinL1Result, min_l1
    from ._sparse.min_rank import MinRankResult, min_rank
    from ._structured.gcd import GcdResult, approximate_gcd
    from ._structured.slra import SlraResult, slra
    from ._structured.structures import Affine, Hankel, MosaicHankel, Structure, Toeplitz
    from ._structured.varpro import Varpro
    from ._systems.identify import identify
    from ._systems.result import Comparison, SystemFit
    from ._total_least_squares.line import LineResult, fit_line
    from ._total_least_squares.tls import TlsResult, tls
else:
    __getattr__ = _loading.load

__version__: str = build_info()["version"]

__all__ = [
    "Accumulator",
    "Affine",
    "AmbiguousColumnWarning",
    "Comparison",
    "ConvergenceWarning",
    "EllipsoidErrors",
    "EllipsoidResult",
    "ExponentialFit",
    "Forecast",
    "GcdResult",
    "Hankel",
    "KernelPcaResult",
    "KernelRegressionResult",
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
    "Noise",
    "QR",
    "QuadricResult",
    "RLS",
    "RLSRun",
    "RegressionResult",
    "RidgeResult",
    "RollingResult",
    "SeparableErrors",
    "SeparableFit",
    "SlraResult",
    "SphereErrors",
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
    "fit_separable",
    "fit_sphere",
    "from_linear_prediction",
    "get_threads",
    "identify",
    "kernel_pca",
    "kernel_regression",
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


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


_loading.publish_imported()
