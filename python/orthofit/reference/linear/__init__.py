from .least_squares import lstsq
from .recursive import RLS, rank1_update

__all__ = ["RLS", "lstsq", "rank1_update"]
