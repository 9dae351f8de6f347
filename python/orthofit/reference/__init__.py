"""The lectures' formulas in plain NumPy: short, slow, and independent of the extension.

They check nothing and return only the main fields. The tests compare against them.
"""

from .linear import *  # noqa: F403
from .low_rank import *  # noqa: F403
from .structured import *  # noqa: F403
