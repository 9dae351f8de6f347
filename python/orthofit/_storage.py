"""The state in a pickle: fields, with a format version and a checksum.

Format 1 has no checksum. Format 2 has one, and adds the fields for plots and for pandas labels.
Later formats add the fields that each class gives `restored` as `added`.
"""

import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

FORMAT_VERSION = 7

# For each format from 3 on, the fields that it added, with what older states take each to be.
AddedFields = Mapping[int, Mapping[str, Any]]

# What each field that format 1 lacks is taken to be.
_ADDED_IN_2: dict[str, Any] = {
    "_columns": (),
    "_data": None,
    "_index": None,
    "_sample": (),
    "_y_columns": (),
}


def stored(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The state for `__getstate__` to return."""
    return {"format_version": FORMAT_VERSION, "fields": dict(fields), "checksum": _checksum(fields)}


def restored(
    state: Any, kind: type, names: Collection[str], added: AddedFields | None = None
) -> dict[str, Any]:
    """The fields of a stored state in today's format, which must be those `names`."""
    version = _format_version(state, kind)
    as_stored = state.get("fields")
    if not isinstance(as_stored, dict):
        raise _damaged(kind, "it has no fields")
    fields = as_stored
    if version < 2:
        fields = {name: _ADDED_IN_2[name] for name in names if name in _ADDED_IN_2} | fields
    for later_version, defaults in (added or {}).items():
        if version < later_version:
            fields = dict(defaults) | fields
    _require_names(fields, names, kind)
    needs_checksum = version > 1 or "checksum" in state
    if needs_checksum and state.get("checksum") != _checksum(as_stored):
        raise _damaged(kind, "its checksum does not match")
    return fields


def _format_version(state: Any, kind: type) -> int:
    version = state.get("format_version") if isinstance(state, dict) else None
    if type(version) is not int:
        raise _damaged(kind, "it has no format version")
    if not 1 <= version <= FORMAT_VERSION:
        raise ValueError(
            f"this {kind.__name__} was stored in format {version}, and this release of orthofit "
            f"reads formats 1 to {FORMAT_VERSION}"
        )
    return version


def _require_names(fields: Mapping[str, Any], names: Collection[str], kind: type) -> None:
    unmatched = fields.keys() ^ set(names)
    if unmatched:
        name = min(unmatched, key=str)
        fault = "unknown" if name in fields else "missing"
        raise _damaged(kind, f"the field {name!r} is {fault}")


@contextmanager
def refusing_damage(kind: type) -> Iterator[None]:
    """Reports an error in making an object from restored fields as damage to the stored state."""
    try:
        yield
    except MemoryError:
        raise  # the state may be sound, and only too large for this machine
    except (TypeError, ValueError, RuntimeError) as error:
        cause = error if isinstance(error, ValueError) else "a field has the wrong type"
        raise _damaged(kind, cause) from None


def _damaged(kind: type, cause: object) -> ValueError:
    return ValueError(f"this stored {kind.__name__} is damaged: {cause}")


def _checksum(value: Any, total: int = 0) -> int:
    """A CRC-32 that depends on neither the platform nor an array's layout in memory.

    Each value adds a label with its type and size, and then its `parts` if it has any. Pickles
    hold this sum, so a change to a label needs a new format.
    """
    parts: list[Any] = []
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        label = f"{value.dtype.kind}{value.itemsize}{value.shape}"
        entries = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        if entries.size > 0:
            total = zlib.crc32(entries.reshape(-1).view(np.uint8).data, total)
    elif isinstance(value, dict):
        label = "dict"
        parts = sorted(value.items(), key=lambda item: str(item[0]))
    elif isinstance(value, list | tuple):
        label = f"{isinstance(value, list)}{len(value)}"
        parts = list(value)
    elif isinstance(value, int):
        label = hex(value)
    elif value is None or isinstance(value, float | str):
        label = ascii(value)
    else:
        label = "object"  # an object of this library has a checksum of its own
    total = zlib.crc32(f"{label};".encode(), total)
    for part in parts:
        total = _checksum(part, total)
    return total
