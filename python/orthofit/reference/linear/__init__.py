from .least_squares import QR, least_norm, lstsq, pinv, project
from .recursive import RLS, rank1_update
from .regression import polyfit, regress, thin_plate_spline
from .regularised import multiobjective, nnls, ridge, tradeoff
from .streams import Accumulator, rolling_lstsq
from .total import fit_line, tls

__all__ = [
    "Accumulator",
    "QR",
    "RLS",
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
