"""The text of a summary."""

from collections.abc import Sequence
from typing import Any

_CELL_WIDTH = 14  # the longest number, -1.23456e+100, and a space


class Table(str):
    """Text that shows itself at a prompt as it prints."""

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """It is stored as plain text, so that a pickle names no private module."""
        return str, (str(self),)


def table_lines(names: Sequence[str], columns: Sequence[tuple[str, Any, int]]) -> list[str]:
    """A row for each name, under a row of titles. A column is its title, values and digits."""
    width = max(map(len, names), default=0)
    lines = [" " * width + "".join(f"{title:>{_CELL_WIDTH}}" for title, _, _ in columns)]
    for j, name in enumerate(names):
        cells = (f"{values[j]:>{_CELL_WIDTH}.{digits}g}" for _, values, digits in columns)
        lines.append(name.ljust(width) + "".join(cells))
    return lines
