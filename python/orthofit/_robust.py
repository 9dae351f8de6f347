"""The options of a fit that resists outliers, and the inliers of one that does not."""

import numpy as np

from . import _core
from ._arguments import as_member, as_seed, by_word, optional_number
from ._types import Array, Loss, Seed

_LOSSES = by_word(_core.Loss)


def robust_options(loss: Loss, sigma: float | None, seed: Seed) -> "_core.RobustOptions":
    return {
        "loss": as_member(loss, "loss", _LOSSES),
        "sigma": optional_number(sigma, "sigma"),
        "seed": as_seed(seed),
    }


def used_rows(residuals: Array, *weights: Array | None) -> Array:
    """The inliers under the squared loss: the rows with a residual and only positive weights.

    A residual is NaN if its row has a missing entry, or if its problem has no answer.
    """
    is_used: Array = ~np.isnan(residuals)
    for given in weights:
        if given is not None:
            is_used &= given > 0
    return is_used


def inliers_not_stored() -> ValueError:
    return ValueError(
        "this result was stored before format 7, and does not record which rows it used; "
        "fit it again to get its inliers"
    )
