"""What every result shares: a short repr, and pickling."""

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np

from . import _core
from ._storage import AddedFields, refusing_damage, restored, stored
from ._types import Array

R = TypeVar("R", bound="Result")

# A repr shows the entries of a vector up to this length, and only the shape of other arrays.
_MOST_ENTRIES_SHOWN = 8


class Result:
    """The base of results, which are frozen dataclasses."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]
    _added: ClassVar[AddedFields] = {}

    def __getstate__(self) -> dict[str, Any]:
        return stored({field.name: getattr(self, field.name) for field in dataclasses.fields(self)})

    def __setstate__(self, state: Any) -> None:
        types = {field.name: field.type for field in dataclasses.fields(self)}
        fields = restored(state, type(self), types, self._added)
        with refusing_damage(type(self)):
            for name, value in fields.items():
                if types[name] in (Array, Array | None):
                    _check_array_field(name, value, is_optional=types[name] != Array)
        self.__dict__.update(fields)

    def __repr__(self) -> str:
        fields = (field for field in dataclasses.fields(self) if field.repr)
        parts = (f"{field.name}={brief(getattr(self, field.name))}" for field in fields)
        return f"{type(self).__name__}({', '.join(parts)})"


def _check_array_field(name: str, value: Any, *, is_optional: bool) -> None:
    # A stack has no history, although that field is not annotated as optional.
    if value is None and (is_optional or name == "history"):
        return
    if not _is_array(value):
        raise ValueError(f"the field {name!r} is not an array of the right type")


def _is_array(value: Any) -> bool:
    """Whether it is an array that the extension can read, or a Dask array, which it never gets."""
    if not isinstance(value, np.ndarray):
        return hasattr(value, "__dask_graph__")
    return value.ndim > 0 and value.dtype in (np.float64, np.complex128, np.int64, np.bool_)


def brief(value: Any) -> str:
    """A value as a repr shows it."""
    if isinstance(value, np.ndarray):
        if value.ndim != 1 or value.size > _MOST_ENTRIES_SHOWN:
            return f"<array {value.shape}>"
        return np.array2string(value, precision=6, separator=", ", max_line_width=sys.maxsize)
    return f"{value:.6g}" if isinstance(value, float) else repr(value)


def make(kind: type[R], fields: Mapping[str, Any]) -> R:
    """`kind(**fields)`, at a fraction of the cost of a frozen dataclass's constructor.

    `fields` must be a dict, which the result takes over. A TypedDict passes only as a Mapping.
    """
    result: R = _core.instance_with(kind, fields)
    return result
