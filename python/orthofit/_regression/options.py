"""The options of `regress` and `polyfit` for dirty data: errors, a loss, groups and failures."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from .. import _core
from .._arguments import as_member, by_word, continues_on_failure, optional_integer
from .._groups import Grouping
from .._progress import counting_problems
from .._robust import robust_options
from .._row_labels import NO_GROUP, label_keys
from .._types import Array, Loss, OnFailure, RowLabels, Seed
from .stacks import groups_first

ErrorKind: TypeAlias = Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac"]

_ERRORS = by_word(_core.StandardErrors)
_FIELDS_OF_A_PROBLEM = "coef", "stderr", "sigma", "r2", "rss", "rank", "count", "status"


class FurtherOptions(NamedTuple):
    keywords: dict[str, Any]
    """For the extension."""
    fields: dict[str, Any]
    """For the result."""
    grouping: Grouping | None
    progress: bool

    def applied(self, call: str, fit: Callable[..., Any], y: Array) -> Any:
        """The extension's function with these options."""
        fit = partial(fit, **self.keywords)
        if not self.progress:
            return fit
        count = len(self.grouping.labels) if self.grouping else int(np.prod(y.shape[1:]))
        return counting_problems(call, fit, count)

    def result_fields(self, answer: Mapping[str, Any]) -> dict[str, Any]:
        """What these options add to the extension's answer, or change in it."""
        fields = dict(self.fields)
        if "clusters" in self.keywords:
            has_cluster = self.keywords["clusters"] != NO_GROUP
            fields["_is_usable"] = has_cluster & answer.get("_is_usable", True)
        if self.grouping is None:
            return fields
        labels = self.grouping.labels
        columns = answer["residuals"].shape[1:]
        stacked = {
            name: np.ascontiguousarray(groups_first(answer[name], len(labels), columns))
            for name in _FIELDS_OF_A_PROBLEM
        }
        return fields | stacked | self.grouping.kept_fields()


def further_options(
    stderr: ErrorKind,
    lags: int | None,
    clusters: RowLabels | None,
    loss: Loss,
    sigma: float | None,
    seed: Seed,
    groups: RowLabels | None,
    on_failure: OnFailure,
    progress: bool,
    drops: bool,
) -> FurtherOptions | None:
    """None for a plain call, which needs none of this."""
    has_plain_errors = stderr == "classical" and lags is None and clusters is None
    has_plain_loss = loss == "squared" and sigma is None
    is_one_problem = groups is None and on_failure == "raise" and not progress
    if has_plain_errors and has_plain_loss and is_one_problem:
        return None
    keywords: dict[str, Any] = {
        "errors": as_member(stderr, "stderr", _ERRORS),
        "lags": optional_integer(lags, "lags"),
        "robust": robust_options(loss, sigma, seed),
        "continue_on_failure": continues_on_failure(on_failure),
    }
    kind = f"hac ({lags} lags)" if stderr == "hac" else stderr
    if clusters is not None:
        keywords["clusters"] = label_keys(clusters, "clusters")
        kind = "clustered"
    grouping = None if groups is None else Grouping.of(groups, drops_missing=drops)
    keywords |= grouping.keywords() if grouping else {"name_of": lambda _: ""}
    return FurtherOptions(keywords, {"stderr_kind": kind, "loss": loss}, grouping, progress)
