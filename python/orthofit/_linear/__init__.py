"""Linear models: least squares, streams, and errors in all variables."""

from .lstsq import LstsqResult, lstsq
from .recursive import RLS, RLSRun, rank1_update

__all__ = ["RLS", "LstsqResult", "RLSRun", "lstsq", "rank1_update"]
