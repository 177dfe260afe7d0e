"""Which models count in a summary, and how: each convention is a record of choices."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchlens.errors import BenchlensError
from benchlens.metrics import Metric
from benchlens.stats.history import Flags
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
from benchlens.table import INDUCTOR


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
