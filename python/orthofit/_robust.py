"""The options of a fit that resists outliers."""

from . import _core
from ._arguments import as_member, as_seed, by_word, optional_number
from ._types import Loss, Seed

_LOSSES = by_word(_core.Loss)


def robust_options(loss: Loss, sigma: float | None, seed: Seed) -> "_core.RobustOptions":
    return {
        "loss": as_member(loss, "loss", _LOSSES),
        "sigma": optional_number(sigma, "sigma"),
        "seed": as_seed(seed),
    }
