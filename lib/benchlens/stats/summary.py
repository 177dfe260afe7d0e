"""Pass rates and means per config and commit. A convention says which models count in them, and how."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchlens.errors import BenchlensError
from benchlens.metrics import PASS_RATE, Metric
from benchlens.settings import Settings
from benchlens.stats.history import Flags, Floats, History
from benchlens.stats.lines import at_cells
from benchlens.status_codes import (
    Accuracy,
    Codes,
    Speedup,
    State,
    accuracy_of,
    is_failed,
    is_ok,
    speedup_of,
    state_of,
)
from benchlens.table import CONFIG, INDUCTOR

SUMMARY_COLUMNS = [
    *("commit", "time", *CONFIG, "metric", "unit", "value"),
    *("passed", "total", "counted", "broken_in_eager"),
]


class Roles(NamedTuple):
    passed: Flags
    in_total: Flags
    counted: Flags  # its measurements enter the means


class Mean(NamedTuple):
    geometric: bool
    positive_only: bool
    clipped: bool  # each value is raised to at least 1
    failure_as_one: bool


@dataclass(frozen=True)
class Convention:
    name: str
    explanation: str
    judged_by: Literal["status", "either file", "performance file"] = "status"
    passing_accuracy: frozenset[Accuracy] = frozenset(Accuracy)
    failure_as_one: bool = False
    clip_speedup: bool = False
    geometric_compression: bool = True
    positive_only: bool = False

    def for_project(self, project: str) -> "Convention":
        """Upstream's conventions speak of accuracy and performance files, which only Inductor has."""
        return self if project == INDUCTOR or self.judged_by == "status" else CONVENTIONS["benchlens"]

    def roles(self, status_codes: Codes, backend: NDArray[Any]) -> Roles:
        """`backend` holds each status code's backend name, or broadcasts to it."""
        if self.judged_by == "status":
            ok = is_ok(status_codes)
            return Roles(
                ok, ok | is_failed(status_codes) & (state_of(status_codes) != State.BROKEN_IN_EAGER), ok
            )
        accuracy, speedup = accuracy_of(status_codes), speedup_of(status_codes)
        gate = np.isin(accuracy, list(self.passing_accuracy))
        measured, in_performance = speedup == Speedup.MEASURED, speedup != Speedup.NO_ROW
        if self.judged_by == "performance file":
            ungated = len(self.passing_accuracy) == len(Accuracy)
            return Roles(gate & measured, in_performance, measured if ungated else gate & in_performance)
        in_either = in_performance | (accuracy != Accuracy.NO_ROW)
        gate = (gate | np.isin(backend, ["eager", "inductor_eager"])) & in_either
        accuracy_only = np.isin(backend, ["export", "inductor_export"])
        passed = gate & (measured | accuracy_only) | (accuracy == Accuracy.PASS_DUE_TO_SKIP)
        return Roles(passed, in_either, gate)

    def mean(self, metric: Metric, project: str) -> Mean:
        if metric.name == "compression_ratio":
            geometric = self.geometric_compression
        else:
            geometric = metric.kind == "ratio" or (project != INDUCTOR and metric.kind != "count")
        return Mean(
            geometric,
            positive_only=geometric or (self.positive_only and metric.kind != "count"),
            clipped=self.clip_speedup and metric.name == "speedup",
            failure_as_one=self.failure_as_one and metric.kind == "ratio",
        )


_CHECKED_OR_SKIPPED = frozenset({Accuracy.PASS, Accuracy.PASS_DUE_TO_SKIP})
CONVENTIONS = {
    convention.name: convention
    for convention in [
        Convention(
            "benchlens",
            "Passing models only, nothing clipped, geometric means for ratios. "
            "Models that are broken without the compiler are counted apart.",
        ),
        Convention(
            "penalize",
            "Like benchlens, but a failed model counts as 1.0× in every ratio.",
            failure_as_one=True,
        ),
        Convention(
            "hud",
            "As PyTorch's HUD: a model in only one of the two files counts against the pass rate, "
            "and memory compression is an arithmetic mean.",
            judged_by="either file",
            passing_accuracy=_CHECKED_OR_SKIPPED | {Accuracy.EAGER_VARIATION},
            geometric_compression=False,
        ),
        Convention(
            "runner",
            "As PyTorch's runner.py: models of the performance file, each speedup raised to at least 1.0×, "
            "and memory compression as an arithmetic mean.",
            judged_by="performance file",
            passing_accuracy=_CHECKED_OR_SKIPPED,
            clip_speedup=True,
            geometric_compression=False,
            positive_only=True,
        ),
        Convention(
            "summarize_perf",
            "As PyTorch's summarize_perf.py: every model with a speedup counts, whatever its accuracy.",
            judged_by="performance file",
        ),
    ]
}


def convention_named(name: str) -> Convention:
    if name not in CONVENTIONS:
        raise BenchlensError(f"Unknown convention {name!r}. Choose one of: {', '.join(CONVENTIONS)}.")
    return CONVENTIONS[name]


def summarize(
    history: History, convention: Convention, settings: Settings, metrics: Sequence[str]
) -> pd.DataFrame:
    """Return a row per commit, config and metric, for the pass rate and these metrics."""
    roles = roles_in(history, convention)
    set_apart = (state_of(history.status_codes) == State.BROKEN_IN_EAGER) & ~roles.in_total
    passed, total, broken = map(history.per_config, (roles.passed, roles.in_total, set_apart))
    # Per metric: its value, the number of models behind it, and whether it was reported.
    aggregates = {PASS_RATE: (ratio(passed, total), total, total + broken > 0)}
    for name in metrics:
        values = history.measured(name) if name in history.units else np.full(history.ok.shape, np.nan)
        has_row = ~np.isnan(values)
        if name == "speedup":  # one that is only a placeholder still gets its row, with no value
            has_row |= speedup_of(history.status_codes) != Speedup.NO_ROW
        mean = mean_in(history, convention, settings.metric(name, history.units.get(name, "")))
        value, counted = mean_per_config(history, terms(values, roles, mean), mean)
        aggregates[name] = value, counted, history.per_config(has_row) > 0

    value, counted, reported = (np.stack(part).T for part in zip(*aggregates.values(), strict=True))
    commit, config, metric = np.nonzero(reported)
    return at_cells(history.configs, history.commits, config, commit).assign(
        metric=pd.array(list(aggregates), "str")[metric],
        unit=pd.array([history.units.get(key, "") for key in aggregates], "str")[metric],
        value=value[reported],
        counted=counted[reported].astype(int),
        passed=passed[config, commit].astype(int),
        total=total[config, commit].astype(int),
        broken_in_eager=broken[config, commit].astype(int),
    )[SUMMARY_COLUMNS]


def roles_in(history: History, convention: Convention) -> Roles:
    backends = history.series["backend"].to_numpy(str)[:, None]
    return convention.for_project(history.project).roles(history.status_codes, backends)


def mean_in(history: History, convention: Convention, metric: Metric) -> Mean:
    return convention.for_project(history.project).mean(metric, history.project)


def terms(values: Floats, roles: Roles, mean: Mean) -> Floats:
    """Turn `values`, in place, into what each model adds to its config's mean; NaN for nothing."""
    values[~(roles.counted & (values > 0) if mean.positive_only else roles.counted)] = np.nan
    if mean.clipped:
        np.maximum(values, 1, out=values)
    if mean.failure_as_one:
        values[roles.in_total & ~roles.passed] = 1
    return np.log(values, out=values) if mean.geometric else values


def mean_per_config(history: History, cells: Floats, mean: Mean) -> tuple[Floats, NDArray[Any]]:
    """Return the mean of `terms`, and how many models it rests on."""
    present = ~np.isnan(cells)
    counted = history.per_config(present)
    return _mean_of(history.per_config(cells, present), counted, mean), counted


def like_for_like(
    history: History, cells: Floats, reference: Floats, mean: Mean
) -> tuple[Floats, NDArray[Any]]:
    """Return means over a fixed set of models, those with a `reference` term, and how many reported.

    A model with a gap is taken to have moved as the others did, so its absence does not move the mean.
    """
    both = ~np.isnan(cells) & ~np.isnan(reference)[:, None]
    counted = history.per_config(both)
    level, _ = mean_per_config(history, reference[:, None], mean)
    now = _mean_of(history.per_config(cells, both), counted, mean)
    then = _mean_of(history.per_config(np.broadcast_to(reference[:, None], cells.shape), both), counted, mean)
    return np.where(then == 0, now, now * ratio(level, then)), counted


def ratio(above: NDArray[Any], below: NDArray[Any]) -> Floats:
    """Divide, giving NaN for a division by zero."""
    shape = np.broadcast_shapes(above.shape, below.shape)
    return np.asarray(np.divide(above, below, out=np.full(shape, np.nan), where=below != 0))


def _mean_of(sums: Floats, counted: NDArray[Any], mean: Mean) -> Floats:
    return np.exp(ratio(sums, counted)) if mean.geometric else ratio(sums, counted)
