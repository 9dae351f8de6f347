"""Least squares and low-rank approximation."""

from . import _linear, _low_rank, _structured
from ._errors import ConvergenceWarning, NoSolutionError, Status
from ._linear import *  # noqa: F403
from ._low_rank import *  # noqa: F403
from ._runtime import build_info, get_threads, set_threads
from ._structured import *  # noqa: F403

__version__: str = build_info()["version"]

__all__ = [
    "ConvergenceWarning",
    "NoSolutionError",
    "Status",
    "build_info",
    "get_threads",
    "set_threads",
]
__all__ += _linear.__all__
__all__ += _low_rank.__all__
__all__ += _structured.__all__

# Pickles name a class by its module, and only this one is promised to stay.
for _name in __all__:
    globals()[_name].__module__ = __name__
