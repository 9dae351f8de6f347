"""Labels that sort rows into groups or clusters. The extension takes them as integers."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _core
from ._arguments import computed
from ._plots.canvas import plain
from ._row_labels import NO_GROUP, common_form, values_and_keys
from ._types import Array, Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Grouping(NamedTuple):
    """The groups of the rows of a call."""

    labels: Labels
    """One for each group, in order."""
    rows: _core.Groups

    @classmethod
    def of(cls, groups: Any, *, drops_missing: bool = False) -> "Grouping":
        values, keys = values_and_keys(groups, "groups")
        if not drops_missing and keys.size and keys.min() == NO_GROUP:
            raise ValueError(f"groups[{keys.argmin()}] is missing; every row needs a label")
        rows = _core.Groups.of(keys)
        return cls(np.asarray(values.take(rows.first_rows())), rows)

    def keywords(self) -> dict[str, Any]:
        """What makes the problems of a stack these groups."""
        return {"groups": self.rows, "name_of": lambda g: f"group {label_text(self.labels[g])}"}

    def kept_fields(self) -> dict[str, Any]:
        """For a result that draws the points of a group."""
        return {"groups": self.labels, "_group_numbers": self.rows.numbers()}


def label_text(label: Any) -> str:
    return repr(str(label)) if isinstance(label, str) else str(label)


def chosen_group(fitted: Labels | None, label: Hashable) -> tuple[int, ...]:
    """The position of the group to draw, by default the first; nothing if there are none."""
    if fitted is None:
        if label is not None:
            raise ValueError("group is given, but the fit had none")
        return ()
    return (0,) if label is None else tuple(_numbers_of([label], fitted, "group"))


def label_at(fitted: Labels | None, position: tuple[int, ...]) -> Hashable:
    """The label of the group that `chosen_group` has, or None without groups."""
    return None if fitted is None else fitted[position[0]]


def rows_in_group(numbers: Array | None, position: tuple[int, ...]) -> Array | None:
    """A mask of the rows that `chosen_group` has, or None without groups."""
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
    if _is_one_label(groups, fitted):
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


def _is_one_label(value: Any, fitted: Labels) -> bool:
    """A tuple may be one label, or hold a label for each row."""
    if not isinstance(value, tuple):
        return isinstance(value, str | bytes | frozenset | np.void) or not np.iterable(value)
    if fitted.dtype != object:
        return False
    tuples = [label for label in fitted if isinstance(label, tuple)]
    if len(tuples) == len(fitted) and not any(isinstance(item, tuple) for item in value):
        return True
    return value in tuples


def _numbers_of(labels: Sequence[Any] | Labels, fitted: Labels, name: str) -> list[int]:
    known: dict[Hashable, int] = {label: number for number, label in enumerate(fitted)}
    try:
        return [known[label] for label in labels]
    except (KeyError, TypeError):  # they may be another library's form of the same values
        known = {common_form(label): number for number, label in enumerate(fitted)}
    forms = [common_form(label) for label in labels]
    for label, form in zip(labels, forms, strict=True):
        if not isinstance(form, Hashable) or form not in known:
            text = label_text(label)
            raise ValueError(f"{name} has the label {text}, which the fit did not have")
    return [known[form] for form in forms]
