"""What was found for one series, what many have in common, and the control that tells it from noise."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import accumulate
from statistics import median_high
from typing import NamedTuple

from benchlens import labels
from benchlens.explain.phase_tree import Component
from benchlens.history import EnvironmentChange, Point
from benchlens.metrics import Metric

_LEAST_IDLING = 0.05  # of the wall time
_TOO_SMALL_TO_COUNT = 0.003  # of the total; such a part's ratio is mostly timer noise
_LEAST_CONTROL = 0.05  # of the total; less cannot speak for the machine
_SCATTERS = 6  # how far beyond the others' scatter a part must lie
_LARGEST_DEVIATION = math.log(1.5)  # a second fault must not count as noise in full
_ALWAYS_ENOUGH = math.log(2.5)


class Times(NamedTuple):
    base: float
    head: float

    @classmethod
    def sum(cls, parts: Iterable["Times"]) -> "Times":
        return cls(*map(sum, zip((0, 0), *parts, strict=True)))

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


class Area(StrEnum):
    """What a metric measures, named by the parts that it has. Those of one area never explain another."""

    RUN = "operator"  # latency, or else a speedup or a rate
    COMPILE = "phase"
    OTHER = "other"  # such as memory, or the time to load


class Part(NamedTuple):
    """A part of a time: an operator, a kernel, the GPU's idling or a compile phase."""

    name: str
    times: Times  # 0 on a side that did not go through it
    label: str = ""
    unit: str = "ms"
    calls: Times = Times(0, 0)  # only operators and kernels have any
    on_gpu: bool = False
    kernels: Sequence["Part"] = ()
    own: bool = False  # whether a phase's times leave out the phases inside it
    component: Component | None = None

    def in_words(self) -> tuple[str, str, str, str]:
        """Return its two times, their difference and its calls."""
        base, head, size = (
            f"{labels.number(time)} {self.unit}" for time in (*self.times, abs(round(self.times.delta, 6)))
        )
        calls = " → ".join(f"{count:,g}" for count in dict.fromkeys(self.calls) if any(self.calls))
        return base, head, f"{'−' if self.times.delta < 0 else '+'}{size}", calls


# The kinds of cause, each with the areas that it can account for and whether it can also account for a gain.
# One that can bring about another stands before it, and is told first.
_KINDS = {
    "eager": ([Area.RUN], True),
    "recompile": ([Area.RUN, Area.COMPILE], False),
    "graph_break": ([Area.RUN, Area.COMPILE], False),
    "cuda_graphs": ([Area.RUN], False),
    "delegation": ([Area.RUN], False),
    "attention": ([Area.RUN], False),
    "dtype": (list(Area), True),
    "shape": (list(Area), True),
    "environment": (list(Area), True),
    "fusion": ([Area.RUN], False),
    "synchronization": ([Area.RUN], False),
    "size": ([Area.RUN, Area.OTHER], True),
}


class Cause(NamedTuple):
    """Something that differs between the sides, and that can account for a move."""

    kind: str
    what: str  # a clause in lower case. Models that have the same are told together
    advice: str
    detail: str = ""  # the figures of one model
    where: str | None = None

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


@dataclass(eq=False)
class Findings:
    """One series between two commits, as the rules fill it in. Lists have the most responsible first."""

    columns: dict[str, str]
    moves: dict[Area, Move] = field(default_factory=dict)  # what got worse comes first
    eager_move: Move | None = None
    counters: Sequence[Move] = ()
    environment: Sequence[EnvironmentChange] = ()
    incomparable: str = ""  # why its results cannot be set against each other, such as another batch size
    points: Sequence[Point] = ()  # base and head; none for two traces alone
    differences: list[Cause] = field(default_factory=list)  # which are causes if they fit a move
    cache: Cause | None = None  # why its compile times were not judged
    time: Mapping[str, Times] = field(default_factory=dict)  # the parts of the traced wall time, in ms
    totals: dict[Area, Times] = field(default_factory=dict)
    operators: Sequence[Part] = ()
    idle: Part | None = None  # on a GPU
    phases: Sequence[Part] = ()
    component_changes: Mapping[Component, float] = field(default_factory=dict)  # relative, of the large ones
    missing: dict[Area, str] = field(default_factory=dict)  # why it has no parts, and how to get the evidence
    sources: list[str] = field(default_factory=list)  # head's files that were read

    @property
    def model(self) -> str:
        return self.columns["model"]

    @property
    def is_worse(self) -> bool:
        return any(move.is_worse for move in (*self.moves.values(), *self.counters))

    @property
    def causes(self) -> list[Cause]:
        own = dict.fromkeys(cause for area in self.moves for cause in self.causes_of(area))
        return [*own, *filter(None, [self.cache])]

    @property
    def has_cause(self) -> bool:
        return bool(self.causes or any(map(self.parts_of, self.moves)) or self.counters)

    def add(self, causes: Iterable[Cause]) -> None:
        """A kind is told by the first evidence that shows it."""
        known = {cause.kind for cause in self.differences}
        self.differences += (cause for cause in causes if cause.kind not in known)

    def causes_of(self, area: Area) -> list[Cause]:
        is_worse = self.moves[area].is_worse
        fitting = [kind for kind, (areas, gains) in _KINDS.items() if area in areas and (is_worse or gains)]
        return [cause for kind in fitting for cause in self.differences if cause.kind == kind]

    def parts_of(self, area: Area) -> Sequence[Part]:
        idle = [self.idle] if self.idle else []
        idle = [one for one in idle if abs(one.times.delta) >= _LEAST_IDLING * max(self.totals[Area.RUN])]
        return {Area.RUN: [*self.operators, *idle], Area.COMPILE: self.phases}.get(area, ())


def who_lacks(base: object, head: object) -> str:
    """Begin the reason why the evidence of two sides cannot be compared."""
    return "head lacks" if base else "base lacks" if head else "neither side has"


class Shared(NamedTuple):
    """A part that moved the same way in some series."""

    typical: Part  # with the median times and calls
    total_delta: float
    models: list[str]


def shared(series: Iterable[Findings], area: Area) -> list[Shared]:
    """Return the parts across the series, the most responsible first."""
    alike = defaultdict(list)
    for one in series:
        for part in one.parts_of(area):
            alike[part.name, part.times.delta > 0].append((one.model, part))
    found = []
    for members in alike.values():
        models, parts = zip(*members, strict=True)
        times, calls = _medians(part.times for part in parts), _medians(part.calls for part in parts)
        typical = parts[0]._replace(times=times, calls=calls)
        found.append(Shared(typical, sum(part.times.delta for part in parts), list(dict.fromkeys(models))))
    rose = sum(one.total_delta for one in found) >= 0
    return sorted(found, key=lambda one: ((one.total_delta > 0) != rose, -abs(one.total_delta)))


def _medians(pairs: Iterable[Times]) -> Times:
    return Times(*map(median_high, zip(*pairs, strict=True)))


def moved_in(series: Sequence[Findings], area: Area) -> dict[Findings, Move]:
    """Return the series in which this kind of metric got worse or, if there are none, got better."""
    moved = {one: one.moves[area] for one in series if area in one.moves}
    return {one: move for one, move in moved.items() if move.is_worse} or moved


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
        running = list(accumulate(weight for _, weight in weighted))
        drift, _ = weighted[bisect_left(running, running[-1] / 2)]
        deviations = (min(abs(move - drift), _LARGEST_DEVIATION) * weight for move, weight in weighted)
        return cls(drift, sum(deviations) / running[-1], is_known=True)

    def unexplained_move(self, times: Times) -> float:
        """Return the move less the drift. A part that stood still while the rest moved has none."""
        beyond = times.move - self.drift
        return min(times.move, beyond, key=abs) if times.move * beyond > 0 else 0.0

    def stands_out(self, times: Times, least_ratio: float) -> bool:
        beyond_scatter = abs(times.move - self.drift) >= min(_SCATTERS * self.scatter, _ALWAYS_ENOUGH)
        return beyond_scatter and abs(self.unexplained_move(times)) >= math.log(least_ratio)
