"""Labels that sort rows into groups or clusters. The extension takes them as integers."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _core, _plots
from ._arguments import computed
from ._containers import PANDAS, container_of
from ._plots.canvas import plain
from ._types import Array, Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NO_GROUP = np.iinfo(np.int64).min
"""The key of a missing label. It is also the integer that stands for NaT."""


class Grouping(NamedTuple):
    """The groups of the rows of a call."""

    labels: Labels
    """One for each group, in order."""
    rows: _core.Groups

    @classmethod
    def of(cls, groups: Any, *, drops_missing: bool = False) -> "Grouping":
        values, keys = _values_and_keys(groups, "groups")
        if not drops_missing and keys.size and keys.min() == NO_GROUP:
            raise ValueError(f"groups[{keys.argmin()}] is missing; every row needs a label")
        rows = _core.Groups.of(keys)
        return cls(np.asarray(values.take(rows.first_rows())), rows)

    def keywords(self) -> dict[str, Any]:
        """What makes the problems of a stack these groups."""
        return {"groups": self.rows, "name_of": lambda g: f"group {label_text(self.labels[g])}"}

    def kept_fields(self) -> dict[str, Any]:
        """For a result that draws the points of a group."""
        return {"groups": self.labels, "_sample_groups": _plots.sample(self.rows.numbers())[0]}


def label_keys(labels: Any, name: str) -> Array:
    """An integer for each label, which is equal where those are, and rises with them."""
    return _values_and_keys(labels, name)[1]


def label_text(label: Any) -> str:
    return repr(str(label)) if isinstance(label, str) else str(label)


def chosen_group(fitted: Labels | None, label: Hashable) -> tuple[int, ...]:
    """The position of the group to draw, by default the first; nothing if there are none."""
    if fitted is None:
        if label is not None:
            raise ValueError("group is given, but the fit had none")
        return ()
    return (0,) if label is None else tuple(_numbers_of([label], fitted, "group"))


def rows_in_group(numbers: Array | None, position: tuple[int, ...]) -> Array | None:
    """A mask of the rows of a sample that `chosen_group` has, or None without groups."""
    return None if numbers is None else np.equal(numbers, position[0])


def title_group(ax: "Axes", fitted: Labels | None, position: tuple[int, ...]) -> "Axes":
    if fitted is not None:
        ax.set_title(plain(f"group {label_text(fitted[position[0]])}"))
    return ax


def fitted_numbers(fitted: Labels | None, groups: Any, count: int) -> Array:
    """For each of `count` new rows, the position of its label in `fitted`; -1 if it is missing.

    One label stands for all the rows.
    """
    if fitted is None:
        raise ValueError("groups is given, but the fit had none")
    (groups,) = computed(groups=groups)
    if isinstance(groups, str | bytes) or not np.iterable(groups) or _is_label(groups, fitted):
        return np.full(count, _numbers_of([groups], fitted, "groups")[0])
    new = Grouping.of(groups, drops_missing=True)
    numbers = np.array([*_numbers_of(new.labels, fitted, "groups"), -1])[new.rows.numbers()]
    if len(numbers) != count:
        raise ValueError(f"groups has {len(numbers)} labels, but there are {count} rows")
    return numbers


def by_row(values: Array, numbers: Array) -> Array:
    """The entry of a stack of groups for each row; NaN for a row in none."""
    taken: Array = values[numbers]
    taken[numbers < 0] = np.nan
    return taken


def _is_label(value: Any, fitted: Labels) -> bool:
    return isinstance(value, tuple) and isinstance(fitted[0], tuple) and value in fitted.tolist()


def _numbers_of(labels: Iterable[Any], fitted: Labels, name: str) -> list[int]:
    known = {label: number for number, label in enumerate(fitted)}
    try:
        return [known[label] for label in labels]
    except KeyError as error:
        text = label_text(error.args[0])
        raise ValueError(f"{name} has the label {text}, which the fit did not have") from None


def _values_and_keys(labels: Any, name: str) -> tuple[Any, Array]:
    """The labels as something with `take`, and their `label_keys`."""
    if container_of(labels) is PANDAS and labels.ndim == 1 and labels.dtype.kind not in "iuf":
        numbers, distinct = _hashed(labels.factorize, name)
        return labels, _ranks(list(distinct))[numbers]
    values = _as_labels(labels, name)
    keys = _keys(np.ma.getdata(values), name)
    if np.ma.is_masked(values):
        keys = np.where(np.ma.getmaskarray(values), NO_GROUP, keys)
    return np.ma.getdata(values), keys


def _as_labels(labels: Any, name: str) -> Any:
    if isinstance(labels, list | tuple):
        # NumPy would make text of mixed labels, and rows of tuples.
        kinds = set(map(type, labels))
        is_uniform = len(kinds) == 1 and not isinstance(labels[0], tuple)
        labels = np.array(labels) if is_uniform else np.fromiter(labels, object, len(labels))
    values = np.asanyarray(labels)
    if values.ndim != 1:
        raise ValueError(
            f"{name} has shape {values.shape}; it must have one label for each row. To combine "
            "several columns, make each label a tuple"
        )
    return values


def _keys(values: Array, name: str) -> Array:
    if np.can_cast(values.dtype, np.int64) or values.dtype.kind in "mM":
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
    """None, NaN and NaT, and pandas' NA, whose comparisons give itself."""
    if label is None:
        return True
    differs = label != label
    return not isinstance(differs, bool | np.bool_) or bool(differs)
