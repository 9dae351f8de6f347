"""Checks and conversions of the options that are one number or one word."""

import operator
from collections.abc import Collection, Iterable, Mapping
from enum import Enum
from typing import Any, SupportsIndex, TypeVar

import numpy as np

from ._arrays import as_real_array
from ._types import Penalty, Seed

E = TypeVar("E", bound=Enum)

# An integer must have a magnitude below this, so that the sum of two fits the extension's 64 bits.
_INTEGER_LIMIT = 2**62
# A seed drawn from a RandomState is below this, which its default integer holds on any platform.
_RANDOM_STATE_LIMIT = 2**31


def as_integer(value: Any, name: str) -> int:
    if type(value) is not int:
        if isinstance(value, bool | np.bool_) or np.ma.is_masked(value):
            raise _no_integer(value, name)
        try:
            value = operator.index(value)
        except TypeError:
            raise _no_integer(value, name) from None
    if abs(value) >= _INTEGER_LIMIT:
        raise ValueError(f"{name} is {value}, which is out of range")
    return value


def _no_integer(value: Any, name: str) -> TypeError:
    return TypeError(f"{name} is {value!r}; it must be an integer")


def optional_integer(value: Any, name: str) -> int | None:
    return None if value is None else as_integer(value, name)


def as_integers(values: Iterable[int] | int, name: str) -> list[int]:
    """One integer stands for a list of it."""
    if not np.iterable(values):
        return [as_integer(values, name)]
    return [as_integer(value, name) for value in values]


def as_seed(seed: Seed) -> int:
    """An integer that the extension can take is used as it is. Any other seed draws one."""
    if type(seed) is int and 0 <= seed < _INTEGER_LIMIT:
        return seed
    if isinstance(seed, np.random.RandomState):  # default_rng takes it only from NumPy 2.2 on
        return int(seed.randint(_RANDOM_STATE_LIMIT))
    if isinstance(seed, bool | np.bool_):
        raise _no_seed(seed)
    if isinstance(seed, SupportsIndex) and np.ndim(seed) == 0:
        seed = operator.index(seed)
        if seed < 0:
            raise ValueError(f"seed is {seed}; it must not be negative")
        if seed < _INTEGER_LIMIT:
            return seed
    try:
        return int(np.random.default_rng(seed).integers(_INTEGER_LIMIT))
    except (TypeError, ValueError):
        raise _no_seed(seed) from None


def _no_seed(value: Any) -> TypeError:
    return TypeError(f"seed is {value!r}; it must be an integer, a NumPy Generator or None")


def as_number(value: Any, name: str) -> float:
    return value if type(value) is float else float(as_real_array(value, name, 0))


def optional_number(value: Any, name: str) -> float | None:
    return None if value is None else as_number(value, name)


def as_penalty(penalty: Penalty) -> float | None:
    """None stands for ``"auto"``."""
    if isinstance(penalty, str) and penalty == "auto":
        return None
    if penalty is None or isinstance(penalty, str | bool | np.bool_):
        error = ValueError if isinstance(penalty, str) else TypeError
        raise error(f"penalty is {penalty!r}; it must be 'auto' or a number")
    return as_number(penalty, "penalty")


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """`value`, which must be one of the words in `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(map(repr, choices))}")
    return value


def by_word(members: Iterable[E]) -> dict[str, E]:
    """Members of one of the extension's enums, under the words that users write for them."""
    return {member.name.replace("_", "-"): member for member in members}


def as_member(value: Any, name: str, members: Mapping[str, E]) -> E:
    """The member for the word `value`, from a table that `by_word` has made."""
    return members[as_choice(value, name, members)]


def continues_on_failure(on_failure: str) -> bool:
    return as_choice(on_failure, "on_failure", ("raise", "nan")) == "nan"


def drops_missing(missing: str) -> bool:
    return as_choice(missing, "missing", ("raise", "drop")) == "drop"
