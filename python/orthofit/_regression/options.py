"""The options of `regress` and `polyfit` for dirty data: errors, a loss, groups and failures."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from .. import _core
from .._arguments import as_member, by_word, continues_on_failure, optional_integer
from .._groups import Grouping, label_keys
from .._progress import counting_problems
from .._robust import robust_options
from .._types import Array, Loss, OnFailure, Seed
from .stacks import groups_first

ErrorKind: TypeAlias = Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac"]

_ERRORS = by_word(_core.StandardErrors)
_FIELDS_OF_A_PROBLEM = "coef", "stderr", "sigma", "r2", "rss", "rank", "count", "status"

DEFAULTS = ("classical", None, "squared", None, "raise", False)
"""Of the words and numbers that `FurtherOptions` takes. A call that has them needs none of it."""


class FurtherOptions:
    def __init__(
        self,
        settings: tuple[ErrorKind, int | None, Loss, float | None, OnFailure, bool],
        clusters: Any,
        groups: Any,
        seed: Seed,
        drops: bool,
    ) -> None:
        stderr, lags, loss, sigma, on_failure, self._progress = settings
        self._keywords: dict[str, Any] = {
            "errors": as_member(stderr, "stderr", _ERRORS),
            "lags": optional_integer(lags, "lags"),
            "robust": robust_options(loss, sigma, seed),
            "continue_on_failure": continues_on_failure(on_failure),
        }
        kind = f"hac ({lags} lags)" if stderr == "hac" else stderr
        if clusters is not None:
            self._keywords["clusters"] = label_keys(clusters, "clusters")
            kind = "clustered"
        self._grouping = None if groups is None else Grouping.of(groups, drops_missing=drops)
        self._keywords |= self._grouping.keywords() if self._grouping else {"name_of": lambda _: ""}
        self._fields = {"stderr_kind": kind, "loss": loss}

    def applied(self, call: str, fit: Callable[..., Any], y: Array) -> Any:
        """The extension's function with these options."""
        fit = partial(fit, **self._keywords)
        if not self._progress:
            return fit
        count = len(self._grouping.labels) if self._grouping else int(np.prod(y.shape[1:]))
        return counting_problems(call, fit, count)

    def result_fields(self, answer: Mapping[str, Any]) -> dict[str, Any]:
        """What these options add to the extension's answer, or change in it."""
        if self._grouping is None:
            return self._fields
        labels = self._grouping.labels
        columns = answer["residuals"].shape[1:]
        stacked = {
            name: np.ascontiguousarray(groups_first(answer[name], len(labels), columns))
            for name in _FIELDS_OF_A_PROBLEM
        }
        return self._fields | stacked | self._grouping.kept_fields()
