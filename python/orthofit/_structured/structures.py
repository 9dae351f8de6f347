"""Affine maps from a parameter vector `p` to a matrix ``S(p)``."""

import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arguments import COMPLEX, as_array, as_integer, as_integers, as_real_array, paired
from .._results import brief
from .._storage import refusing_damage, restored, stored
from .._types import Array

# An index arrives as float64, which holds every integer of a magnitude below this.
_EXACT_INTEGERS = 2**53


class Structure:
    """The base of `Hankel`, `Toeplitz`, `MosaicHankel` and `Affine`. They are immutable."""

    _arguments: dict[str, Any]  # what makes the same structure again
    _native: _core.Structure
    _complex = False  # whether S(p) is complex even for a real p

    def matrix(self, p: ArrayLike) -> Array:
        """``S(p)``, as a new array."""
        return self._native.matrix(self._parameters(p))

    def shape(self, length: int) -> tuple[int, int]:
        """The shape of ``S(p)`` for a `p` of this length."""
        return self._native.shape(as_integer(length, "length"))

    def _parameters(self, p: ArrayLike) -> Array:
        array = as_array(p, "p", 1)
        return array.astype(COMPLEX, copy=False) if self._complex else array

    def __repr__(self) -> str:
        given = {name: value for name, value in self._arguments.items() if value is not None}
        shown = (f"{name}={brief(value)}" for name, value in given.items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def __getstate__(self) -> dict[str, Any]:
        return stored(self._arguments)

    def __setstate__(self, state: Any) -> None:
        kind = type(self)
        arguments = restored(state, kind, inspect.signature(kind).parameters)
        with refusing_damage(kind):
            self.__dict__.update(vars(kind(**arguments)))


def as_structure(value: Any) -> Structure:
    if not isinstance(value, Structure):
        raise TypeError(f"structure is {value!r}; use Hankel, Toeplitz, MosaicHankel or Affine")
    return value


class Hankel(Structure):
    """``S[i, j] = p[i + j]``, with this many rows."""

    def __init__(self, rows: int) -> None:
        rows = as_integer(rows, "rows")
        self._arguments = {"rows": rows}
        self._native = _core.Structure.hankel(rows)


class Toeplitz(Structure):
    """``S[i, j] = p[rows - 1 - i + j]``: `Hankel` upside down."""

    def __init__(self, rows: int) -> None:
        rows = as_integer(rows, "rows")
        self._arguments = {"rows": rows}
        self._native = _core.Structure.toeplitz(rows)


class MosaicHankel(Structure):
    """`phi` times a grid of Hankel blocks with heights `rows` and widths `cols`.

    The parameters run block by block, down each block column. Without `cols` there is one block
    column, as wide as `p` allows.
    """

    def __init__(
        self,
        rows: Iterable[int],
        cols: Iterable[int] | None = None,
        *,
        phi: ArrayLike | None = None,
    ) -> None:
        heights = _sizes(rows, "rows")
        widths = None if cols is None else _sizes(cols, "cols")
        phi = None if phi is None else as_array(phi, "phi", 2).copy()
        if phi is not None and (phi.shape[1] != sum(heights) or phi.size == 0):
            raise ValueError(f"phi has shape {phi.shape}; it needs {sum(heights)} columns")
        self._arguments = {"rows": heights, "cols": widths, "phi": phi}
        self._complex = phi is not None and phi.dtype.kind == "c"
        self._native = _core.Structure.mosaic_hankel(heights, widths or [], phi=_entries(phi))


class Affine(Structure):
    """``S = offset + p[index]``. An index of -1 takes the offset alone."""

    def __init__(self, index: ArrayLike, *, offset: ArrayLike | None = None) -> None:
        index, offset = paired("mn,mn", index=index, offset=offset)
        given = as_real_array(index, "index", 2)
        if not np.all((abs(given) < _EXACT_INTEGERS) & (given == given.round())):
            raise ValueError("index must hold integers, with none NaN or masked")
        if given.size == 0:
            raise ValueError(f"index is empty: it has shape {given.shape}")
        index = given.astype(np.intp)
        offset = None if offset is None else as_array(offset, "offset", 2).copy()
        if offset is not None and offset.shape != index.shape:
            raise ValueError(f"offset has shape {offset.shape}, but index has {index.shape}")
        self._arguments = {"index": index, "offset": offset}
        rows, cols = index.shape
        self._complex = offset is not None and offset.dtype.kind == "c"
        self._native = _core.Structure.affine(rows, cols, index.ravel(), offset=_entries(offset))


def _sizes(sizes: Iterable[int], name: str) -> list[int]:
    listed = as_integers(sizes, name)
    if not listed:
        raise ValueError(f"{name} is empty")
    return listed


def _entries(matrix: Array | None) -> Array | None:
    """By rows and complex, as the extension keeps them."""
    return None if matrix is None else matrix.astype(COMPLEX).ravel()
