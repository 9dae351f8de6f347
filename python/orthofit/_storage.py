"""The state in a pickle: fields, with a format version and a checksum.

Format 1 has no checksum. Format 2 has one, and adds the fields for plots and for pandas labels.
Format 3 adds the fields that each class names in its call of `restored`.
"""

import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

FORMAT_VERSION = 3

# What each field that format 1 lacks is taken to be.
_ADDED_IN_2: dict[str, Any] = {
    "_columns": (),
    "_data": None,
    "_index": None,
    "_sample": (),
    "_y_columns": (),
}


def stored(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "fields": dict(fields), "checksum": _checksum(fields)}


def restored(
    state: Any, kind: type, names: Collection[str], added_in_3: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The fields of a stored state in today's format, which must be those `names`.

    `added_in_3` has the fields that earlier formats lack, with what each is taken to be.
    """
    version = state.get("format_version") if isinstance(state, dict) else None
    if type(version) is not int:
        raise _damaged(kind, "it has no format version")
    if not 1 <= version <= FORMAT_VERSION:
        raise ValueError(
            f"this {kind.__name__} was stored in format {version}, and this release of orthofit "
            f"reads formats 1 to {FORMAT_VERSION}"
        )
    as_stored = state.get("fields")
    if not isinstance(as_stored, dict):
        raise _damaged(kind, "it has no fields")
    fields = as_stored
    if version < 2:
        fields = {name: _ADDED_IN_2[name] for name in names if name in _ADDED_IN_2} | fields
    if version < 3:
        fields = dict(added_in_3 or {}) | fields
    for name in sorted(fields.keys() ^ set(names), key=str):
        raise _damaged(kind, f"the field {name!r} is {'unknown' if name in fields else 'missing'}")
    if (version > 1 or "checksum" in state) and state.get("checksum") != _checksum(as_stored):
        raise _damaged(kind, "its checksum does not match")
    return fields


@contextmanager
def refusing_damage(kind: type) -> Iterator[None]:
    """Around the making of an object from restored fields, which checks their values."""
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
    """A CRC-32 that depends on neither the platform nor an array's layout in memory."""
    parts: list[Any] = []
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        label = f"{value.dtype.kind}{value.itemsize}{value.shape}"
        entries = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        total = zlib.crc32(entries.data, total) if entries.size else total
    elif isinstance(value, dict):
        label, parts = "dict", sorted(value.items(), key=lambda item: str(item[0]))
    elif isinstance(value, list | tuple):
        label, parts = f"{isinstance(value, list)}{len(value)}", list(value)
    elif isinstance(value, int):
        label = hex(value)
    elif value is None or isinstance(value, float | str):
        label = ascii(value)
    else:
        label = "object"  # one of ours has a checksum of its own
    total = zlib.crc32(f"{label};".encode(), total)
    for part in parts:
        total = _checksum(part, total)
    return total
