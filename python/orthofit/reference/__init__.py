"""The lectures' formulas in plain NumPy: short, slow, and independent of the extension.

They check nothing and return only the main fields. The tests compare against them, on small
problems with data of order 1, and the tolerances and iteration counts here suit only such problems.
There is a module for each topic.
"""

from .exponentials import fit_exponentials, fit_modes
from .geometry import fit_ellipsoid, fit_quadric, fit_sphere
from .least_squares import (
    QR,
    least_norm,
    lstsq,
    multiobjective,
    nnls,
    pinv,
    project,
    ridge,
    tradeoff,
)
from .low_rank import lra, nmf
from .recursive import RLS, Accumulator, rank1_update, rolling_lstsq
from .regression import polyfit, regress, thin_plate_spline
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
    "fit_ellipsoid",
    "fit_exponentials",
    "fit_line",
    "fit_modes",
    "fit_quadric",
    "fit_separable",
    "fit_sphere",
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
    "slra",
    "thin_plate_spline",
    "tls",
    "tradeoff",
]
