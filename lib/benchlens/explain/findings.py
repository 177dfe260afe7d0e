"""What was found for one series, and what many series have in common."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from statistics import median

import numpy as np

from benchlens.evidence import EnvironmentChange
from benchlens.explain.operators import OperatorChange
from benchlens.explain.phase_tree import Component
from benchlens.explain.phases import PhaseChange
from benchlens.history import Point
from benchlens.metrics import Metric
from benchlens.stats.change import relative_change, worsening

ComponentChanges = Mapping[Component, float]  # the relative change of each large part of the compiler

_STAYED_WITHIN = 0.05


class Availability(Enum):
    """Whether one kind of evidence could be compared."""

    COMPARED = auto()
    ABSENT = auto()
    ABSENT_AT_BASE = auto()
    ABSENT_AT_HEAD = auto()
    UNNAMED = auto()  # a CSV row whose header does not name its values


@dataclass(frozen=True)
class Move:
    """A metric that moved beyond its noise."""

    metric: Metric
    base: float
    head: float

    @cached_property
    def change(self) -> float | None:
        return relative_change(np.array([self.base]), np.array([self.head])).item() if self.base else None

    @cached_property
    def is_worse(self) -> bool:
        return worsening(np.array([self.base]), np.array([self.head]), self.metric).item() > 0


@dataclass(frozen=True)
class Findings:
    """One series between two commits. Each list holds what moved beyond noise, the most responsible first."""

    columns: dict[str, str]
    compile_move: Move | None = None
    run_move: Move | None = None  # of latency, or else of a speedup or a rate
    other_moves: Sequence[Move] = ()
    eager_move: Move | None = None
    phases: Sequence[PhaseChange] = ()
    operators: Sequence[OperatorChange] = ()
    counters: Sequence[Move] = ()
    environment: Sequence[EnvironmentChange] = ()
    phases_state: Availability = Availability.ABSENT
    trace_state: Availability = Availability.ABSENT
    component_changes: ComponentChanges = field(default_factory=dict)
    sources: Sequence[str] = ()  # head's files that the phases and operators were read from
    incomparable: str = ""  # why its results cannot be set against each other, such as another batch size
    points: Sequence[Point] = ()  # base and head; none for two traces alone

    @property
    def model(self) -> str:
        return self.columns["model"]

    @property
    def moves(self) -> list[Move]:
        return [move for move in (self.run_move, self.compile_move, *self.other_moves) if move]

    @property
    def is_worse(self) -> bool:
        return any(move.is_worse for move in (*self.moves, *self.counters))

    @property
    def has_cause(self) -> bool:
        return bool(self.phases or self.operators or self.counters)


@dataclass(frozen=True)
class SharedPhase:
    """A phase that moved the same way in some series. Its times are their medians."""

    typical: PhaseChange
    change: float | None  # the median relative change; None for a phase that appeared
    total_delta: float
    models: list[str]

    @property
    def name(self) -> str:
        return self.typical.name

    @property
    def component(self) -> Component | None:
        return self.typical.component

    @property
    def folder(self) -> str:
        """Where PyTorch keeps the code of the phase, if that is known."""
        return self.component.value if self.component else ""


@dataclass(frozen=True)
class SharedOperator:
    """An operator that moved the same way in some series."""

    typical: OperatorChange  # that of the series in the middle
    total_delta: float
    models: list[str]

    @property
    def name(self) -> str:
        return self.typical.name


def shared_phases(series: Sequence[Findings]) -> list[SharedPhase]:
    alike = defaultdict(list)
    for one in series:
        for phase in one.phases:
            alike[phase.name, phase.delta > 0].append((one.model, phase))
    shared = []
    for members in alike.values():
        phases = [phase for _, phase in members]
        base, head = median(phase.base for phase in phases), median(phase.head for phase in phases)
        changes = [phase.delta / phase.base for phase in phases if phase.base]
        shared.append(
            SharedPhase(
                PhaseChange(phases[0].name, base, head, phases[0].own),
                median(changes) if base else None,
                sum(phase.delta for phase in phases),
                list(dict.fromkeys(model for model, _ in members)),
            )
        )
    rose = sum(one.total_delta for one in shared) >= 0
    return sorted(shared, key=lambda one: ((one.total_delta > 0) != rose, -abs(one.total_delta)))


def shared_operators(series: Sequence[Findings]) -> list[SharedOperator]:
    alike = defaultdict(list)
    for one in series:
        for operator in one.operators:
            alike[operator.name, operator.on_gpu, operator.delta_ms > 0].append((one.model, operator))
    shared = []
    for members in alike.values():
        operators = sorted((operator for _, operator in members), key=lambda one: abs(one.delta_ms))
        total = sum(operator.delta_ms for operator in operators)
        models = list(dict.fromkeys(model for model, _ in members))
        shared.append(SharedOperator(operators[len(operators) // 2], total, models))
    rose = sum(one.total_delta for one in shared) >= 0
    return sorted(shared, key=lambda one: ((one.total_delta > 0) != rose, -abs(one.total_delta)))


def steady_components(
    each_series: Sequence[ComponentChanges], blamed: Sequence[SharedPhase]
) -> list[Component]:
    """Return the parts of the compiler whose time typically stayed: what rules out a slower machine."""
    changes = defaultdict(list)
    for own in each_series:
        for component, change in own.items():
            changes[component].append(change)
    moved = {phase.component for phase in blamed} | {Component.INDUCTOR}  # which holds several of the others
    return [
        component
        for component in Component
        if component in changes
        and component not in moved
        and abs(median(changes[component])) <= _STAYED_WITHIN
    ]
