"""The lectures' formulas in plain NumPy: short, slow, and independent of the extension.

They check nothing and return only the main fields. The tests compare against them, on small
problems with data of order 1, and the tolerances and iteration counts here suit only such problems.
There is a module for each topic.
"""

from ._dirty_data import by_group, reweighted
from .exponentials import fit_exponentials, fit_modes
from .geometry import fit_ellipsoid, fit_quadric, fit_sphere, surface_errors
from .least_squares import (
    QR,
    constrained_lstsq,
    least_norm,
    lstsq,
    multiobjective,
    nnls,
    pinv,
    project,
    ridge,
    tradeoff,
)
from .low_rank import kernel_pca, lra, nmf
from .recursive import RLS, Accumulator, rank1_update, rolling_lstsq
from .regression import kernel_regression, polyfit, regress, sandwich, thin_plate_spline
from .separable import fit_separable
from .sparse import min_l1, min_rank
from .structured import Affine, Hankel, MosaicHankel, Toeplitz, Varpro, approximate_gcd, slra
from .systems import identify
from .total_least_squares import fit_line, tls

__all__ = [
    "Accumulator",
    "Affine",
    "Hankel",
    "MosaicHankel",
    "QR",
    "RLS",
    "Toeplitz",
    "Varpro",
    "approximate_gcd",
    "by_group",
    "constrained_lstsq",
    "fit_ellipsoid",
    "fit_exponentials",
    "fit_line",
    "fit_modes",
    "fit_quadric",
    "fit_separable",
    "fit_sphere",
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
    "reweighted",
    "ridge",
    "rolling_lstsq",
    "sandwich",
    "slra",
    "surface_errors",
    "thin_plate_spline",
    "tls",
    "tradeoff",
]
