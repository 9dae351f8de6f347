"""Arguments that are one number or one word."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

import numpy as np

from ._arrays import as_real_array
from ._types import Seed

_INTEGER_LIMIT = 2**62  # leaves the extension's 64-bit integers room for a sum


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
    return [as_integer(value, name) for value in (values if np.iterable(values) else [values])]


def as_seed(seed: Seed) -> int:
    """An integer that the extension can take is used as it is. Any other seed draws one."""
    if type(seed) is int and 0 <= seed < _INTEGER_LIMIT:
        return seed
    if isinstance(seed, np.random.RandomState):  # default_rng takes it only from NumPy 2.2 on
        return int(seed.randint(2**31))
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


def as_choice(value: Any, name: str, choices: Sequence[str]) -> int:
    """The position of `value` among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(map(repr, choices))}")
    return choices.index(value)


def continues_on_failure(on_failure: str) -> bool:
    return bool(as_choice(on_failure, "on_failure", ("raise", "nan")))


def drops_missing(missing: str) -> bool:
    return bool(as_choice(missing, "missing", ("raise", "drop")))
