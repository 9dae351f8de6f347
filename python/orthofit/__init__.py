"""Least squares and low-rank approximation."""

from ._errors import ConvergenceWarning, NoSolutionError, Status
from ._least_squares import LstsqResult, lstsq
from ._recursive import RLS, RLSRun, rank1_update
from ._runtime import build_info, get_threads, set_threads
from ._structures import Affine, Hankel, MosaicHankel, Structure, Toeplitz

__version__: str = build_info()["version"]

__all__ = [
    "RLS",
    "Affine",
    "ConvergenceWarning",
    "Hankel",
    "LstsqResult",
    "MosaicHankel",
    "NoSolutionError",
    "RLSRun",
    "Status",
    "Structure",
    "Toeplitz",
    "build_info",
    "get_threads",
    "lstsq",
    "rank1_update",
    "set_threads",
]

# Pickles name a class by its module, and only this one is promised to stay.
for _name in __all__:
    globals()[_name].__module__ = __name__
