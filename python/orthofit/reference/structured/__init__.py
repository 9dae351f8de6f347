from .exponentials import fit_exponentials
from .slra import Varpro, approximate_gcd, slra
from .structures import Affine, Hankel, MosaicHankel, Toeplitz
from .systems import identify

__all__ = [
    "Affine",
    "Hankel",
    "MosaicHankel",
    "Toeplitz",
    "Varpro",
    "approximate_gcd",
    "fit_exponentials",
    "identify",
    "slra",
]
