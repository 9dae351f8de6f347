from .approximation import lra, nmf
from .geometry import fit_ellipsoid, fit_quadric, fit_sphere
from .sparse import min_l1, min_rank

__all__ = ["fit_ellipsoid", "fit_quadric", "fit_sphere", "lra", "min_l1", "min_rank", "nmf"]
