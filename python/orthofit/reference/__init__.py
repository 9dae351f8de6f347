"""The lectures' formulas in plain NumPy: short, slow, and independent of the extension.

They check nothing and return only the main fields. The tests compare against them.
"""

from .least_squares import lstsq
from .recursive import RLS, rank1_update

__all__ = ["RLS", "lstsq", "rank1_update"]
