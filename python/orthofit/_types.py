"""The names that annotations use."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""An array, of float64 or complex128 unless it holds counts."""
Shape: TypeAlias = tuple[int, ...]
Callback: TypeAlias = Callable[[int, float], object]
"""Takes a running count and a cost. If it returns True, the fit ends."""
OnFailure: TypeAlias = Literal["raise", "nan"]
Labels: TypeAlias = NDArray[np.generic]
"""The labels of groups, in the type that they were given in."""
RowLabels: TypeAlias = Iterable[Hashable]
"""A label of any hashable kind for each row."""
Loss: TypeAlias = Literal["squared", "huber", "tukey"]
Penalty: TypeAlias = Literal["auto"] | float
Seed: TypeAlias = (
    int
    | np.integer[Any]
    | Sequence[int]
    | np.random.SeedSequence
    | np.random.BitGenerator
    | np.random.Generator
    | np.random.RandomState
    | None
)
"""Whatever seeds a NumPy generator. None takes fresh entropy from the system."""

# A field that is a number for one problem is an array for a stack. A union would make every use of
# it an error to a type checker, so checkers are given types that are both.
if TYPE_CHECKING:
    from ._number_or_array import BoolOrArray as BoolOrArray
    from ._number_or_array import FloatOrArray as FloatOrArray
    from ._number_or_array import IntOrArray as IntOrArray
    from ._number_or_array import StrOrArray as StrOrArray

    ArrayOrList: TypeAlias = Array
else:
    BoolOrArray = bool | Array
    FloatOrArray = float | Array
    IntOrArray = int | Array
    StrOrArray = str | Array
    ArrayOrList = Array | list[Array]
