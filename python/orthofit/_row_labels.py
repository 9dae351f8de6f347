"""A label for each row, in any container: which are equal, which are missing, and their order."""

import datetime
from collections.abc import Hashable
from typing import Any

import numpy as np

from ._containers import Container, container_of
from ._types import Array

NO_GROUP = np.iinfo(np.int64).min
"""The key of a missing label. It is also the integer that stands for NaT."""

# Values of `dtype.kind`.
_TIME_KINDS = "mM"
_NUMBER_AND_TIME_KINDS = "biuf" + _TIME_KINDS


def label_keys(labels: Any, name: str) -> Array:
    """An integer for each label, which is equal where those are, and rises with them."""
    return values_and_keys(labels, name)[1]


def values_and_keys(labels: Any, name: str) -> tuple[Any, Array]:
    """The labels as something with `take`, and their `label_keys`."""
    if _is_for_pandas(labels):
        numbers, distinct = _hashed(labels.factorize, name)
        return labels, _ranks(list(distinct))[numbers]
    values = _as_labels(labels, name)
    keys = _keys(np.ma.getdata(values), name)
    if np.ma.is_masked(values):
        keys = np.where(np.ma.getmaskarray(values), NO_GROUP, keys)
    return np.ma.getdata(values), keys


def common_form(label: Any) -> Hashable:
    """The same value for a label, whether it comes from Python, NumPy, pandas, polars or Arrow."""
    label = _from_arrow(label)
    if isinstance(label, np.ndarray):
        label = label[()]
    if isinstance(label, np.void) and label.dtype.names:
        label = tuple(label[field] for field in label.dtype.names)
    if isinstance(label, tuple):
        return tuple(map(common_form, label))
    if isinstance(label, datetime.date | datetime.timedelta):
        label = _as_numpy_time(label)
    if isinstance(label, np.datetime64 | np.timedelta64):
        # The hash of a NumPy time may depend on its unit. Python's times go down to microseconds.
        rounded = label.astype(f"{label.dtype.kind}8[us]")
        label = rounded.item() if rounded == label else label
    form: Hashable = label
    return form


def _from_arrow(label: Any) -> Any:
    return label.as_py() if hasattr(label, "as_py") else label


def _as_numpy_time(time: Any) -> Any:
    """One with a time zone is put in UTC, as polars and Arrow do with a column."""
    if hasattr(time, "to_numpy"):  # pandas' own, which has nanoseconds
        return time.to_numpy()
    if isinstance(time, datetime.timedelta):
        return np.timedelta64(time)
    if getattr(time, "tzinfo", None) is not None:
        time = time.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    return np.datetime64(time)


def _is_for_pandas(labels: Any) -> bool:
    """Whether it is a pandas column, index or array that NumPy would convert slowly or wrongly."""
    if not hasattr(type(labels), "factorize"):
        return False
    return not isinstance(labels.dtype, np.dtype) or labels.dtype.kind not in _NUMBER_AND_TIME_KINDS


def _as_labels(labels: Any, name: str) -> Any:
    """A vector, which may have a mask."""
    if isinstance(labels, str):
        raise TypeError(
            f"{name} is the text {labels!r}; it must have one label for each row. Pass the column "
            f"itself, as in {name}=table[{labels!r}]"
        )
    values = _unwrapped(labels)
    if values.ndim != 1:
        raise ValueError(
            f"{name} has shape {values.shape}; it must have one label for each row. To combine "
            "several columns, make each label a tuple"
        )
    return _as_tuples(values) if values.dtype.names else values


def _unwrapped(labels: Any) -> Array:
    """Nulls are taken out first, since NumPy would make floats of the integers around them."""
    match container_of(labels):
        case Container.ARROW_ARRAY:
            if hasattr(labels.type, "index_type"):  # a dictionary, whose values may be null too
                labels = labels.cast(labels.type.value_type)
            if labels.null_count:
                return _with_mask(labels.drop_null(), labels.is_null())
        case Container.POLARS_SERIES if labels.null_count():
            return _with_mask(labels.drop_nulls(), labels.is_null())
        case None if isinstance(labels, list | tuple):
            return _from_items(labels)
    return np.asanyarray(labels)


def _with_mask(present: Any, is_null: Any) -> Array:
    present, is_null = np.asarray(present), np.asarray(is_null)
    values = np.zeros(is_null.shape + present.shape[1:], present.dtype)
    if values.dtype == object:
        values.fill(None)
    values[~is_null] = present
    return np.ma.array(values, mask=is_null) if values.ndim == 1 else values


def _from_items(labels: Any) -> Array:
    """NumPy would make text of mixed labels, rows of tuples, and floats of huge integers."""
    kinds = set(map(type, labels))
    if any(hasattr(kind, "as_py") for kind in kinds):
        return _from_items(list(map(_from_arrow, labels)))
    if len(kinds) == 1 and not isinstance(labels[0], tuple):
        values = np.array(labels)
        if kinds != {int} or values.dtype.kind != "f":
            return values
    return np.fromiter(labels, object, len(labels))


def _as_tuples(records: Any) -> Array:
    columns = [records[field] for field in records.dtype.names]
    # `tolist` would make integers of times in nanoseconds.
    items = [each if each.dtype.kind in _TIME_KINDS else each.tolist() for each in columns]
    return np.fromiter(zip(*items, strict=True), object, len(records))


def _keys(values: Array, name: str) -> Array:
    if np.can_cast(values.dtype, np.int64) or values.dtype.kind in _TIME_KINDS:
        return np.require(values, np.int64, "A")
    if values.dtype.kind in "fu":
        return np.where(values == values, np.unique(values, return_inverse=True)[1], NO_GROUP)
    items = values.tolist()
    distinct = list(_hashed(lambda: dict.fromkeys(items), name))
    rank_of = dict(zip(distinct, _ranks(distinct).tolist(), strict=False))
    return np.fromiter(map(rank_of.__getitem__, items), np.int64, len(items))


def _hashed(collect: Any, name: str) -> Any:
    try:
        return collect()
    except TypeError as error:
        raise TypeError(f"{name} has a label that cannot be hashed: {error}") from None


def _ranks(distinct: list[Any]) -> Array:
    """The key of each label, and after them that of a missing one."""
    present = [i for i, label in enumerate(distinct) if not _is_missing(label)]
    try:
        present.sort(key=distinct.__getitem__)
    except TypeError:  # they have no order of their own
        present.sort(key=lambda i: (type(distinct[i]).__name__, repr(distinct[i])))
    ranks = np.full(len(distinct) + 1, NO_GROUP)
    ranks[present] = np.arange(len(present))
    return ranks


def _is_missing(label: Any) -> bool:
    """None, NaN and NaT, and pandas' NA, whose comparisons give itself; or a tuple with one."""
    if isinstance(label, tuple):
        return any(map(_is_missing, label))
    if label is None:
        return True
    differs = label != label
    return not isinstance(differs, bool | np.bool_) or bool(differs)
