"""The library's exception, its warnings, and the status of each problem in a stack."""

from enum import IntEnum
from typing import cast

import numpy as np

from ._types import IntOrArray


class NoSolutionError(np.linalg.LinAlgError):
    """The problem is well formed but has no answer. The message says why."""


class ConvergenceWarning(UserWarning):
    """An iterative fit ran out of iterations and returned the best point so far."""


class AmbiguousColumnWarning(UserWarning):
    """A column at the rounding level of the others was fitted as data in small units.

    If it is only rounding error, remove it or pass ``scale_columns=False``. If it is data, give it
    larger units or filter this warning.
    """


class Status(IntEnum):
    """The values in the ``status`` of a stack. Failures show only with ``on_failure="nan"``."""

    OK = 0
    """The problem has its answer."""
    INVALID_INPUT = 1
    """Alone, it would have raised `ValueError`."""
    NO_SOLUTION = 2
    """Alone, it would have raised `NoSolutionError`."""
    NOTHING_FOUND = 3
    """No mode of this signal stands out from the noise. It is no failure, and never raises."""


STATUS_OK = cast(IntOrArray, Status.OK)  # in the type of the field `status`
