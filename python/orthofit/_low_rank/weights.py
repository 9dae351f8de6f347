"""What `lra` and `nmf` share: weights for each entry, new rows, and the score model."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import Names, as_unmasked, by_name, paired, row_names, same_order
from .._types import Array

# The score model of a result that was stored before there was one. It shrinks nothing.
NO_SCORE_MODEL = np.empty(0)


def entry_weights(weights: ArrayLike | None, data: Array) -> Array | None:
    """`weights` in the shape of `data`, by NumPy's rules of broadcasting and with no copy."""
    if weights is None:
        return None
    array = as_unmasked(weights, "weights")
    try:
        return np.broadcast_to(array, data.shape)
    except ValueError:
        message = f"weights has shape {array.shape}, which does not broadcast to {data.shape}"
        if array.shape == data.shape[:1]:
            message += "; for one weight per row, pass weights[:, None]"
        raise ValueError(message) from None


def shared_weights(weights: Array | None) -> Array | None:
    """The one row of weights that was broadcast to all the rows, if there is one."""
    return weights[0].copy() if weights is not None and weights.strides[0] == 0 else None


def aligned_rows(
    columns: Names, new_rows: Any, weights: Any, row_cov: Any = None
) -> tuple[Any, Any, Any]:
    """The arguments of `transform`, matched by their labels to each other and to the fit."""
    if weights is not None or row_cov is not None:
        given = {"new_rows": new_rows, "weights": weights, "row_cov": row_cov}
        new_rows, weights, row_cov = paired("...mn,...mn,nn", **given)
        for name, value in given.items():
            same_order(row_names(value), name, columns, "the fit")
    return by_name(new_rows, "new_rows", columns), weights, row_cov


def residual_score_model(sizes: Array) -> Array:
    """The score model of a plain fit, from the root mean square of the residuals in each column."""
    return np.r_[0.0, sizes]
