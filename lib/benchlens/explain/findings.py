"""What was found for one series, what many have in common, and the control that tells it from noise."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from statistics import median_high
from typing import Any, ClassVar, NamedTuple

from benchlens.explain.phase_tree import Component
from benchlens.history import EnvironmentChange, Point
from benchlens.metrics import Metric

ComponentChanges = Mapping[Component, float]  # the relative change of each large part of the compiler

_LEAST_IDLING = 0.05  # of the wall time
_TOO_SMALL_TO_COUNT = 0.003  # of the total; such a part's ratio is mostly timer noise
_LEAST_CONTROL = 0.05  # of the total; less cannot speak for the machine
_SCATTERS = 6  # how far beyond the others' scatter a part must lie
_LARGEST_DEVIATION = math.log(1.5)  # a second fault must not count as noise in full
_ALWAYS_ENOUGH = math.log(2.5)


class Times(NamedTuple):
    base: float
    head: float

    @property
    def delta(self) -> float:
        return self.head - self.base

    @property
    def move(self) -> float:
        """The logarithm of the ratio; infinite for a part that appeared or vanished."""
        if min(self) > 0:
            return math.log(self.head / self.base)
        return math.copysign(math.inf, self.delta) if self.delta else 0.0


class Move(NamedTuple):
    """A metric that moved beyond its noise."""

    metric: Metric
    base: float
    head: float

    @property
    def change(self) -> float | None:
        return (self.head - self.base) / abs(self.base) if self.base else None

    @property
    def is_worse(self) -> bool:
        return (self.head - self.base) * self.metric.sign < 0


@dataclass(frozen=True)
class Part:
    """A part of a time that moved beyond noise. Each rule has a subclass for its kind of part."""

    kind: ClassVar[str]
    unit: ClassVar[str]

    name: str
    times: Times  # 0 on a side that did not go through it
    calls: Times | None = field(default=None, kw_only=True)
    component: Component | None = field(default=None, kw_only=True)

    @property
    def label(self) -> str:
        return self.name

    def record(self) -> dict[str, Any]:
        """Return its entry in the JSON."""
        raise NotImplementedError


class Kind(StrEnum):
    """The kinds of cause. One that can bring about another stands before it, and is told first."""

    EAGER, RECOMPILE, GRAPH_BREAK, CUDA_GRAPHS, DELEGATION = auto(), auto(), auto(), auto(), auto()
    ATTENTION, DTYPE, SHAPE, ENVIRONMENT, FUSION = auto(), auto(), auto(), auto(), auto()
    SYNCHRONIZATION, SIZE, CACHE = auto(), auto(), auto()


_OF_ANY_METRIC = {Kind.DTYPE, Kind.SHAPE, Kind.ENVIRONMENT, Kind.SIZE}  # such as memory, or the time to load


class Cause(NamedTuple):
    """Something that differs between the sides, and that can account for a move."""

    kind: Kind
    what: str  # a clause in lower case. Models that have the same are told together
    where: str | None = None
    advice: str = ""
    detail: str = ""  # the figures of one model

    @property
    def clause(self) -> str:
        return f"{self.what} ({self.detail})" if self.detail else self.what

    @property
    def text(self) -> str:
        return capitalised(self.clause)


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def in_order(parts: Iterable[Part], total_delta: float) -> list[Part]:
    """Put first the largest that moved the way that the total did, and the others by their size."""
    by_size = sorted(parts, key=lambda one: -abs(one.times.delta))
    first = next((one for one in by_size if (one.times.delta > 0) == (total_delta >= 0)), None)
    return sorted(by_size, key=lambda one: one is not first)


@dataclass(frozen=True, eq=False)
class Findings:
    """One series between two commits. Each list holds what moved beyond noise, the most responsible first."""

    columns: dict[str, str]
    compile_move: Move | None = None
    run_move: Move | None = None  # of latency, or else of a speedup or a rate
    other_move: Move | None = None  # such as of memory
    eager_move: Move | None = None
    # Operators do not explain compile time, nor a warm cache latency, so each has causes of its own.
    run_causes: Sequence[Cause] = ()
    compile_causes: Sequence[Cause] = ()
    other_causes: Sequence[Cause] = ()
    time: Mapping[str, Times] = field(default_factory=dict)  # the parts of the traced wall time, in ms
    idle: Part | None = None  # on a GPU
    phases_total: Times | None = None
    phases: Sequence[Part] = ()
    operators: Sequence[Part] = ()
    counters: Sequence[Move] = ()
    environment: Sequence[EnvironmentChange] = ()
    # By `Part.kind`, why none could be looked for and how to get the evidence.
    missing: Mapping[str, str] = field(default_factory=dict)
    component_changes: ComponentChanges = field(default_factory=dict)
    sources: Sequence[str] = ()  # head's files that the phases and operators were read from
    incomparable: str = ""  # why its results cannot be set against each other, such as another batch size
    points: Sequence[Point] = ()  # base and head; none for two traces alone

    @property
    def model(self) -> str:
        return self.columns["model"]

    @property
    def moves(self) -> list[Move]:
        return [move for move in (self.run_move, self.compile_move, self.other_move) if move]

    @property
    def is_worse(self) -> bool:
        return any(move.is_worse for move in (*self.moves, *self.counters))

    @property
    def causes(self) -> list[Cause]:
        """Those of what got worse come first."""
        only_compiling = self.compile_move and not (self.run_move and self.run_move.is_worse)
        both = (
            (self.compile_causes, self.run_causes)
            if only_compiling
            else (self.run_causes, self.compile_causes)
        )
        return list(dict.fromkeys([*both[0], *both[1], *self.other_causes]))

    @property
    def wall_time(self) -> Times:
        return Times(*(sum(part[side] for part in self.time.values()) for side in (0, 1)))

    @property
    def run_parts(self) -> list[Part]:
        """The operators that moved and, if it did too, the GPU's idle time."""
        moved = self.idle and abs(self.idle.times.delta) >= _LEAST_IDLING * max(self.wall_time)
        return [*self.operators, *([self.idle] if self.idle and moved else [])]

    @property
    def blamed(self) -> list[Part]:
        """The parts of the times that moved."""
        return [*(self.run_parts if self.run_move else ()), *(self.phases if self.compile_move else ())]

    @property
    def has_cause(self) -> bool:
        return bool(self.causes or self.blamed or self.counters)

    def caused_by(
        self, causes: Iterable[Cause], *, compiling: bool = False, only_harm: bool = False
    ) -> "Findings":
        """Add causes to the latency that moved and, if they bear on `compiling`, to the compile time.

        A kind is told by the first evidence that shows it. What can `only_harm` explains no gain.
        """
        causes = list(causes)

        def added(known: Sequence[Cause], move: Move | None) -> Sequence[Cause]:
            if move is None or (only_harm and not move.is_worse):
                return known
            new = [cause for cause in causes if all(cause.kind != other.kind for other in known)]
            return sorted([*known, *new], key=lambda cause: list(Kind).index(cause.kind))

        of_compiling = added(self.compile_causes, self.compile_move if compiling else None)
        others = (
            added(self.other_causes, self.other_move)
            if {one.kind for one in causes} <= _OF_ANY_METRIC
            else self.other_causes
        )
        return replace(
            self,
            run_causes=added(self.run_causes, self.run_move),
            compile_causes=of_compiling,
            other_causes=others,
        )

    def lacking(self, part: type[Part], reason: str) -> "Findings":
        return replace(self, missing={**self.missing, part.kind: reason})


def who_lacks(base: object, head: object) -> str:
    """Begin the reason why the evidence of two sides cannot be compared."""
    return "head lacks" if base else "base lacks" if head else "neither side has"


class Shared(NamedTuple):
    """A part that moved the same way in some series."""

    typical: Part  # with the median times and calls
    total_delta: float
    models: list[str]

    @property
    def name(self) -> str:
        return self.typical.name

    @property
    def folder(self) -> str:
        """Where PyTorch keeps its code, if that is known."""
        return self.typical.component.folder if self.typical.component else ""


def shared(series: Sequence[Findings], parts_of: Callable[[Findings], Sequence[Part]]) -> list[Shared]:
    """Return the parts across the series, the most responsible first."""
    alike = defaultdict(list)
    for one in series:
        for part in parts_of(one):
            alike[part.name, part.times.delta > 0].append((one.model, part))
    found = []
    for members in alike.values():
        models, parts = zip(*members, strict=True)
        calls = _medians(part.calls for part in parts) if parts[0].calls else None
        typical = replace(parts[0], times=_medians(part.times for part in parts), calls=calls)
        found.append(Shared(typical, sum(part.times.delta for part in parts), list(dict.fromkeys(models))))
    rose = sum(one.total_delta for one in found) >= 0
    return sorted(found, key=lambda one: ((one.total_delta > 0) != rose, -abs(one.total_delta)))


def _medians(pairs: Iterable[Times]) -> Times:
    return Times(*map(median_high, zip(*pairs, strict=True)))


def moved_in(series: Sequence[Findings], move_of: Callable[[Findings], Move | None]) -> dict[Findings, Move]:
    """Return the series in which this kind of metric got worse or, if there are none, got better."""
    moved = {one: move for one in series if (move := move_of(one))}
    return {one: move for one, move in moved.items() if move.is_worse} or moved


def blamed_operators(series: Sequence[Findings]) -> list[Shared]:
    return shared(list(moved_in(series, lambda one: one.run_move)), lambda one: one.operators)


def blamed_phases(series: Sequence[Findings]) -> list[Shared]:
    return shared(list(moved_in(series, lambda one: one.compile_move)), lambda one: one.phases)


class Control(NamedTuple):
    """What the other parts of a time did, in logarithms.

    Each side is one sample, so there is no history of a part to judge it by. The other parts are the control:
    their typical ratio is the machine's drift, and their disagreement is its noise.
    """

    drift: float = 0.0
    scatter: float = 0.0
    is_known: bool = False  # whether there were enough of them to tell

    @classmethod
    def of(cls, others: Iterable[Times], total: Times) -> "Control":
        counted = [times for times in others if min(times) > _TOO_SMALL_TO_COUNT * min(total)]
        if not counted or sum(map(min, counted)) < _LEAST_CONTROL * min(total):
            return cls()
        # Long parts are steadier, but the root keeps any one of them from outvoting the rest.
        weighted = sorted((times.move, math.sqrt(min(times))) for times in counted)
        whole = sum(weight for _, weight in weighted)
        below, drift = 0.0, 0.0
        for move, weight in weighted:
            if below < whole / 2:
                drift = move
            below += weight
        deviations = (min(abs(move - drift), _LARGEST_DEVIATION) * weight for move, weight in weighted)
        return cls(drift, sum(deviations) / whole, is_known=True)

    def unexplained_move(self, times: Times) -> float:
        """Return the move less the drift. A part that stood still while the rest moved has none."""
        beyond = times.move - self.drift
        return min(times.move, beyond, key=abs) if times.move * beyond > 0 else 0.0

    def stands_out(self, times: Times, least_ratio: float) -> bool:
        beyond_scatter = abs(times.move - self.drift) >= min(_SCATTERS * self.scatter, _ALWAYS_ENOUGH)
        return beyond_scatter and abs(self.unexplained_move(times)) >= math.log(least_ratio)
