"""How a call says that it has no answer, or not the final one."""

from enum import IntEnum

import numpy as np


class NoSolutionError(np.linalg.LinAlgError):
    """The problem is well formed but has no answer. The message says why."""


class ConvergenceWarning(UserWarning):
    """An iterative fit ran out of iterations and returned the best point so far."""


class Status(IntEnum):
    """The values in the ``status`` of a stack that was solved with ``on_failure="nan"``."""

    OK = 0
    INVALID_INPUT = 1
    NO_SOLUTION = 2
