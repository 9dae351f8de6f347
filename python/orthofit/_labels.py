"""Labels of rows and columns. Data is paired by position, so labels that disagree are refused."""

import bisect
import itertools
import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

from ._containers import Axis, Container, axes_of, container_of, is_plain, with_columns
from ._lazy import computed, require_lasting_order
from ._types import Array

Names = tuple[str, ...]
Lettered = list[tuple[Hashable, Axis]]

_BY_POSITION = "pass a NumPy array to go by position"


def paired(axes: str, /, **arguments: Any) -> list[Any]:
    """The arguments, ready to be converted one by one and paired by position.

    Dask collections are computed together, and then the labels must pass `same_labels`.
    """
    if _are_plain(arguments):
        return list(arguments.values())
    values = computed(**arguments)
    same_labels(axes, **dict(zip(arguments, values, strict=True)))
    return values


def same_labels(axes: str, /, **arguments: Any) -> None:
    """Refuses arguments whose labels differ along an axis that they share.

    `axes` names the axes of each argument by letters, as in `numpy.einsum`: ``"mn,m"``. An argument
    with fewer axes has the first of them, or after ``...`` the last. If the first argument has more
    than two axes, its leading ones are those of a stack. Lengths are checked elsewhere.
    """
    if _are_plain(arguments):
        return
    labelled, lists = {}, {}
    for letters, (name, value) in zip(axes.split(","), arguments.items(), strict=True):
        if value is None:
            continue
        if isinstance(value, list | tuple):
            if value and axes_of(value[0]):
                lists[name] = letters, value
        elif own := axes_of(value):
            labelled[name] = letters, own
    if len(labelled) > 1:
        stack = max(0, _axis_count(next(iter(arguments.values()))) - 2)
        lettered = {name: _lettered(*given, stack) for name, given in labelled.items()}
        for first, second in itertools.combinations(lettered, 2):
            _compare_shared_axes(first, lettered[first], second, lettered[second])
    if len(lists) > 1:
        for i, items in enumerate(zip(*(value for _, value in lists.values()), strict=False)):
            each = {f"{name}[{i}]": item for name, item in zip(lists, items, strict=True)}
            same_labels(",".join(letters for letters, _ in lists.values()), **each)


def _are_plain(arguments: dict[str, Any]) -> bool:
    for value in arguments.values():  # noqa: SIM110 (a generator would double the time)
        if value is not None and not is_plain(value):
            return False
    return True


def _axis_count(value: Any) -> int:
    if isinstance(value, list | tuple):
        return 1 + _axis_count(value[0]) if value else 1
    return getattr(value, "ndim", 0) or len(axes_of(value))


def _lettered(pattern: str, axes: list[Axis], stack: int) -> Lettered:
    """Each axis with its letter, or with its number if it is one of the `stack` leading axes."""
    own = pattern.removeprefix("...")
    letters: list[Hashable] = [*range(stack), *own]
    is_square = len(set(own)) < len(own)
    broadcasts = own != pattern or is_square or len(axes) <= stack
    if broadcasts:
        return list(zip(reversed(letters), reversed(axes), strict=False))[::-1]
    return list(zip(letters, axes, strict=False))


def _compare_shared_axes(
    first_name: str, first: Lettered, second_name: str, second: Lettered
) -> None:
    for (letter, one), (other_letter, other) in itertools.product(first, second):
        if letter != other_letter or one.length != other.length:
            continue
        titles = f"the {one.title} of {first_name} and the {other.title} of {second_name}"
        if _lies_elsewhere(one, letter, second) or _lies_elsewhere(other, letter, first):
            raise ValueError(
                f"{titles} would be paired, since the dimensions are in another order. Reorder "
                f"them with transpose, or {_BY_POSITION}"
            )
        if one.index is not None and other.index is not None:
            _require_equal_indexes(titles, one.index, other.index)
        elif one.names or other.names:
            _require_equal_names(titles, _as_text(one), _as_text(other))


def _lies_elsewhere(axis: Axis, letter: Hashable, others: Lettered) -> bool:
    """Whether another argument has this xarray dimension, but not as this letter."""
    if axis.dimension is None:
        return False
    letters = [its_letter for its_letter, other in others if other.dimension == axis.dimension]
    return bool(letters) and letter not in letters


def _require_equal_indexes(titles: str, first: Any, second: Any) -> None:
    if first.equals(second):
        return
    first, second = first.astype(object), second.astype(object)  # the type alone is no difference
    i = bisect.bisect(range(len(first)), False, key=lambda i: _differ(first, second, i + 1))
    if i < len(first):
        raise ValueError(
            f"{titles} disagree: the labels at position {i} are {first[i]!r} and {second[i]!r}. "
            f"Align them with reindex, or {_BY_POSITION}"
        )


def _differ(first: Any, second: Any, count: int) -> bool:
    return not first[:count].equals(second[:count])


def _require_equal_names(titles: str, first: Names, second: Names) -> None:
    """A table without an index cannot leave its columns unnamed, so quite other names pass."""
    if first != second and not set(first).isdisjoint(second):
        i = next(i for i in range(len(first)) if first[i] != second[i])
        raise ValueError(
            f"{titles} disagree: the labels at position {i} are {first[i]!r} and {second[i]!r}. "
            f"Select the same columns in the same order, or {_BY_POSITION}"
        )


def _as_text(axis: Axis) -> Names:
    return tuple(map(str, axis.labels))


def column_names(value: Any) -> Names:
    """The labels of the columns of a table, as text; none for anything else."""
    if is_plain(value) or container_of(value) is Container.POLARS_QUERY:
        return ()
    if axes := axes_of(value):
        return _as_text(axes[-1]) if len(axes) > 1 else ()
    return tuple(map(str, getattr(value, "columns", ())))


def row_names(value: Any) -> Names:
    """`column_names`, where a vector with labels, such as a Series, is one row."""
    if is_plain(value):
        return ()
    axes = axes_of(value)
    return _as_text(axes[-1]) if axes else column_names(value)


def by_name(value: Any, name: str, known: Names) -> Any:
    """A table, or a Series as one row, with its columns in the `known` order of an earlier call.

    Without labels, or with quite other ones, it goes by position.
    """
    if not known:
        return value
    given = row_names(value)
    if given == known or set(given).isdisjoint(known):
        return value
    if absent := [column for column in known if column not in given]:
        if not column_names(value):
            return value  # such as a window that moves along a time series
        raise ValueError(f"{name} has no column {absent[0]!r}, which the fit had")
    if len(set(known)) < len(known) or sum(column in known for column in given) > len(known):
        raise ValueError(f"{name} cannot be matched by its labels, which repeat; {_BY_POSITION}")
    return with_columns(value, [given.index(column) for column in known])


def table_by_name(value: Any, name: str, known: Names) -> Any:
    """`by_name` where a Series is one column, and not a row."""
    return by_name(value, name, known) if known and column_names(value) else value


def same_order(given: Names, name: str, known: Names, other: str) -> None:
    """Refuses the `known` labels in another order, where nothing can be matched by name."""
    if given != known and sorted(given) == sorted(known):
        raise ValueError(
            f"{name} has the labels of {other} in another order; reorder them, or {_BY_POSITION}"
        )


def index_marks(value: Any, name: str = "A") -> Array | None:
    """A number for each label of the index, which can be kept and stored without pandas."""
    if type(value) is np.ndarray:
        return None
    require_lasting_order(value, name)
    axes = axes_of(value)
    index = axes[0].index if axes else None
    if index is None:
        return None
    # Equal labels of different types must hash alike.
    index = index.infer_objects() if index.nlevels == 1 else index
    if hasattr(index, "as_unit"):
        index = index.as_unit("ns")
    elif index.dtype.kind in "iuf":
        whole = not index.hasnans and (abs(index) < 2.0**63).all() and (index % 1 == 0).all()
        index = index.astype("int64" if whole else "float64")
    return sys.modules["pandas"].util.hash_pandas_object(index).to_numpy()


def same_index(value: Any, name: str, marks: Array | None, other: str) -> None:
    """Refuses an index that is not the one of those `index_marks`."""
    given = None if marks is None else index_marks(value, name)
    if marks is not None and given is not None and len(given) == len(marks):
        for i in np.flatnonzero(given != marks)[:1]:
            raise ValueError(
                f"the index of {other} and the index of {name} disagree at position {i}. "
                f"Align them with reindex, or {_BY_POSITION}"
            )
