"""The answer to "why?", as the Python interface, the command and the pages get it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from benchlens.evidence import EnvironmentChange
from benchlens.explain import focus, sentences
from benchlens.explain.findings import ComponentChanges, Findings, SharedOperator, SharedPhase
from benchlens.explain.operators import OperatorChange
from benchlens.explain.phases import PhaseChange
from benchlens.history import most_common


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """`summary` answers across all series. `series` and `environment` are as in the command's JSON."""

    findings: Sequence[Findings]  # those that got worse and have a cause come first
    notes: Sequence[str] = ()
    instead: str = ""  # why there is nothing to explain
    controls: Sequence[ComponentChanges] = ()  # of the same models in other configs
    broken: Sequence[str] = ()  # the models that newly fail or have no result

    @cached_property
    def summary(self) -> str:
        text = self.instead or sentences.summary(self.findings, self.controls)
        return f"{text} {sentences.broken_sentence(self.broken)}" if self.broken else text

    @cached_property
    def line(self) -> str:
        """The causes of what got worse, briefly; "" when nothing did, or there is no evidence."""
        return sentences.one_line(self.findings)

    @cached_property
    def phases(self) -> list[SharedPhase]:
        """The phases that moved, across the series, the most responsible first."""
        return focus.blamed_phases(self.findings)

    @cached_property
    def operators(self) -> list[SharedOperator]:
        return focus.blamed_operators(self.findings)

    @cached_property
    def environment_changes(self) -> list[EnvironmentChange]:
        return most_common(one.environment for one in self.findings)

    @property
    def environment(self) -> list[dict[str, Any]]:
        return [change._asdict() for change in self.environment_changes]

    @property
    def series(self) -> list[dict[str, Any]]:
        return [_series_record(one) for one in self.findings]

    def to_dict(self) -> dict[str, Any]:
        return {
            "summary": self.summary,
            "environment": self.environment,
            "series": self.series,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return f"<Explanation: {self.summary}>"


def in_order(findings: Sequence[Findings]) -> list[Findings]:
    """Put first what got worse and has a cause, and among equals what moved most."""

    def rank(one: Findings) -> tuple[bool, bool, float]:
        largest = max((abs(move.change or 0) for move in one.moves), default=0.0)
        return not one.is_worse, not one.has_cause, -largest

    return sorted(findings, key=rank)


def _series_record(one: Findings) -> dict[str, Any]:
    return {
        **one.columns,
        "summary": sentences.summary([one]),
        "phases": [_phase_record(phase) for phase in one.phases],
        "operators": [_operator_record(operator) for operator in one.operators],
        "counters": [
            {"name": counter.metric.name, "base": counter.base, "head": counter.head}
            for counter in one.counters
        ],
        "sources": list(one.sources),
    }


def _phase_record(phase: PhaseChange) -> dict[str, Any]:
    times = {"base": phase.base, "head": phase.head, "delta": round(phase.delta, 6)}
    return {"name": phase.name, **times, "own": phase.own}


def _operator_record(operator: OperatorChange) -> dict[str, Any]:
    return {
        "name": operator.name,
        "base_calls": operator.base_calls,
        "head_calls": operator.head_calls,
        "base_ms": round(operator.base_ms, 6),
        "head_ms": round(operator.head_ms, 6),
        "delta_ms": round(operator.delta_ms, 6),
        "on_gpu": operator.on_gpu,
    }
