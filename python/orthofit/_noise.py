"""The `noise` argument and result that `fit_exponentials` and `identify` share."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from . import _core
from ._arguments import as_integer
from ._results import Result, make
from ._types import Array, FloatOrArray, IntOrArray

NoiseChoice = Literal["auto", "white"] | int

_OPTIONS_BY_WORD: "dict[str, _core.NoiseOptions]" = {
    "auto": {"kind": _core.NoiseKind.automatic},
    "white": {"kind": _core.NoiseKind.white},
}


@dataclass(frozen=True, repr=False, eq=False)
class Noise(Result):
    """The noise that a fit found in its residual, as an autoregression.

    ``e[t] = coefficients[0] * e[t - 1] + coefficients[1] * e[t - 2] + ... + innovation[t]``, and a
    sample of weight v has the noise ``e[t] / sqrt(v)``. For the channels of a system or the
    signals of a stack, each field has their axes first.
    """

    order: IntOrArray
    """The number of coefficients. It is 0 for white noise."""
    coefficients: Array
    """Padded with zeros where the orders differ."""
    sigma: FloatOrArray
    """The root mean square of the noise. NaN if the fit leaves no degree of freedom, or was stored
    by a release that did not model the noise."""
    innovation_sigma: FloatOrArray
    """That of the innovations, the part that earlier samples do not predict."""


UNKNOWN_NOISE = make(
    Noise,
    {"order": 0, "coefficients": np.empty(0), "sigma": math.nan, "innovation_sigma": math.nan},
)


def noise_options(noise: NoiseChoice, other_words: str = "") -> "_core.NoiseOptions":
    """`other_words` are those that the caller takes too, as a message lists them."""
    if not isinstance(noise, str):
        return {"kind": _core.NoiseKind.autoregressive, "order": as_integer(noise, "noise")}
    if noise not in _OPTIONS_BY_WORD:
        raise ValueError(f"noise is {noise!r}; it must be 'auto', 'white'{other_words} or an order")
    return _OPTIONS_BY_WORD[noise]
