"""Kernel principal component analysis."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from .. import _core, _plots
from .._arguments import Names, as_integer, column_names, computed
from .._regression.kernel_model import Kernel, NumberOrAuto, as_sites, kernel_options, kernel_values
from .._results import Result, make
from .._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class KernelPcaResult(Result):
    """What `kernel_pca` returns."""

    P: Array
    """``(m, rank)``: the scores of the rows. The largest entry of each column is positive."""
    singular_values: Array
    """The norms of those columns, descending; 0 for a component that is only rounding error."""
    width: float
    """As given or chosen."""
    unique: bool
    """Whether the last singular value is apart from the next."""
    _model: "_core.KernelModel" = field(repr=False)
    _columns: Names = field(repr=False)

    def transform(self, X: ArrayLike) -> Array:
        """The scores of new rows; NaN for a row with a missing entry."""
        return kernel_values(self._model, X, self._columns)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the singular values on `ax`, or on a new figure, and return the axes."""
        return _plots.singular_values(ax, self.singular_values, len(self.singular_values))


def kernel_pca(
    X: ArrayLike,
    rank: int,
    *,
    kernel: Kernel = "gaussian",
    width: NumberOrAuto = "auto",
    degree: int | None = None,
) -> KernelPcaResult:
    """The principal components of the rows of `X`, with a kernel in place of their inner product.

    It takes O(m²) memory.

    Parameters
    ----------
    X : (m, d) or (m,)
    rank
        The number of components.
    kernel, degree
        As in `kernel_regression`.
    width
        ``"auto"`` is the usual distance between two rows. A smaller one shows finer structure.
    """
    (X,) = computed(X=X)
    rank = as_integer(rank, "rank")
    found = _core.kernel_pca(as_sites(X), rank, **kernel_options(kernel, width, degree))
    found["P"] = found["P"].reshape(-1, rank)
    return make(KernelPcaResult, {**found, "_columns": column_names(X)})
