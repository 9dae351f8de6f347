"""Imports the module of a public name when it is first used, so a program pays for no others."""

import sys
from importlib import import_module
from typing import Any

_PACKAGE = "orthofit"
_NAMES_BY_MODULE = {
    "._runtime": "build_info get_threads set_threads",
    "._errors": "AmbiguousColumnWarning ConvergenceWarning NoSolutionError Status",
    "._exponentials.fit": "fit_exponentials",
    "._exponentials.forecast": "Forecast",
    "._exponentials.modes": "ExponentialFit ModeErrors",
    "._exponentials.prediction": "LinearPrediction from_linear_prediction to_linear_prediction",
    "._geometry.ellipsoid": "fit_ellipsoid fit_sphere",
    "._geometry.quadric": "QuadricResult fit_quadric",
    "._geometry.surfaces": "EllipsoidErrors EllipsoidResult SphereErrors SphereResult",
    "._least_squares.lstsq": "LstsqResult lstsq",
    "._least_squares.nnls": "NnlsResult nnls",
    "._least_squares.projections": "QR LeastNormResult NestedResult least_norm pinv project",
    "._least_squares.regularised": (
        "MultiobjectiveResult RidgeResult TradeoffResult multiobjective ridge tradeoff"
    ),
    "._low_rank.kernel_pca": "KernelPcaResult kernel_pca",
    "._low_rank.lra": "LraResult lra",
    "._low_rank.nmf": "NmfResult nmf",
    "._noise": "Noise",
    "._recursive.accumulator": "Accumulator",
    "._recursive.rls": "RLS RLSRun rank1_update",
    "._recursive.rolling": "RollingResult rolling_lstsq",
    "._regression.kernel_regression": "KernelRegressionResult kernel_regression",
    "._regression.regression": "polyfit regress",
    "._regression.result": "RegressionResult",
    "._regression.spline": "ThinPlateSpline thin_plate_spline",
    "._separable.fit": "SeparableErrors SeparableFit fit_separable",
    "._sparse.min_l1": "MinL1Result min_l1",
    "._sparse.min_rank": "MinRankResult min_rank",
    "._structured.gcd": "GcdResult approximate_gcd",
    "._structured.slra": "SlraResult slra",
    "._structured.structures": "Affine Hankel MosaicHankel Structure Toeplitz",
    "._structured.varpro": "Varpro",
    "._systems.identify": "identify",
    "._systems.result": "Comparison SystemFit",
    "._total_least_squares.line": "LineResult fit_line",
    "._total_least_squares.tls": "TlsResult tls",
}


def load(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names.split():
            found = getattr(import_module(module, _PACKAGE), name)
            publish_imported()
            return found
    raise AttributeError(f"module {_PACKAGE!r} has no attribute {name!r}")


def publish_imported() -> None:
    """Gives the package the public names of every module that has been imported, for any reason."""
    for module, names in _NAMES_BY_MODULE.items():
        if _PACKAGE + module not in sys.modules:
            continue
        home = import_module(module, _PACKAGE)  # this waits if another thread is importing it
        for name in names.split():
            value = getattr(home, name)
            # Pickles name a class by its module, and only this one is promised to stay.
            value.__module__ = _PACKAGE
            vars(sys.modules[_PACKAGE]).setdefault(name, value)
