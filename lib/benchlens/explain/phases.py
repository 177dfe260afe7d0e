"""The rule for compile phases: find the deepest ones that account for a change in compile time."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import median
from typing import Any

from benchlens.explain.findings import Control, Findings, Part, Times, who_lacks
from benchlens.explain.phase_tree import (
    FRAME,
    Component,
    PhaseTimes,
    ancestors,
    component_of,
    current_name,
    known_phase,
    named_times,
    nesting_of,
    node_of,
)
from benchlens.history import EvidenceOfRun
from benchlens.readers.evidence import phases
from benchlens.table import INDUCTOR

# For one model alone. A burst of load slows neighbouring phases together, so a whole branch needs more.
_LEAST_RATIO, _LEAST_RATIO_OF_A_BRANCH = 1.3, 1.8
_LEAST_SHARE = 0.05
_LEAST_SECONDS = 0.5  # a full garbage collection takes almost this long, and lands in any phase
# For the models of one config together. They are many samples, but share a machine and its disk.
_LEAST_MODELS, _LEAST_AGREEMENT, _LEAST_MEDIAN_RATIO = 5, 0.75, 1.25
_LEAST_RATIO_IN_COMPANY, _LEAST_SHARE_IN_COMPANY = 1.1, 0.01
_MOST_OF_IT = 0.6  # a phase accounts for a change when it is this much of it

_HOW_TO_GET = (
    "ingest the *_compilation_metrics files that the harness writes beside its results with --performance"
)
_UNNAMED = (
    "the compile phases in the CSV file do not match its header; ingest its twin, *_compilation_metrics.json"
)


@dataclass(frozen=True)
class Phase(Part):
    kind, unit = "phase", "s"

    own: bool  # whether the times leave out phases inside it

    @property
    def label(self) -> str:
        if self.own and current_name(self.name) == FRAME:
            return f"Dynamo's own time ({self.name})"
        name = f"the own time of {self.name}" if self.own else self.name
        return f"{name} ({self.component.label})" if self.component else name

    def record(self) -> dict[str, Any]:
        return {
            "name": self.name,
            **self.times._asdict(),
            "delta": round(self.times.delta, 6),
            "own": self.own,
        }


class PhasesOfCommits:
    """The phases of all series of two commits, as a model is also judged in the company of its config."""

    def __init__(self, sides: Iterable[Sequence[EvidenceOfRun]], compile_deltas: Mapping[int, float]) -> None:
        self._base, self._head = map(_tables_by_series, sides)
        self._compile_deltas = compile_deltas
        self.comparison = cache(self._compare)
        self._shared_moves = cache(lambda ids: _shared_moves(filter(None, map(self.comparison, ids))))

    def added_to(self, one: Findings, series: int, whole_config: tuple[int, ...]) -> Findings:
        base, head = self._base.get(series), self._head.get(series)
        if base is None or head is None:
            if one.columns["project"] != INDUCTOR:
                return one.lacking(Phase, "only Inductor's harness reports compile phases")
            return one.lacking(Phase, f"{who_lacks(base, head)} compile phases; {_HOW_TO_GET}")
        if (comparison := self.comparison(series)) is None:
            return one.lacking(Phase, _UNNAMED)
        one = replace(
            one,
            phases=comparison.changes(self._shared_moves(whole_config)),
            component_changes=comparison.component_changes(),
            sources=[head[0].source, *one.sources],
        )
        return one if one.phases or comparison.is_whole else one.lacking(Phase, _UNNAMED)

    def _compare(self, series: int) -> "_Comparison | None":
        base, head = (
            named_times(*side[series]) if series in side else {} for side in (self._base, self._head)
        )
        return _Comparison(base, head, self._compile_deltas.get(series, 0.0)) if base and head else None


def _tables_by_series(runs: Sequence[EvidenceOfRun]) -> dict[int, tuple[phases.PhaseTable, str]]:
    """Return each series' table and model. The newest counts, and a JSON twin before its CSV."""
    found = {}
    for run in runs:
        from_csv = [table for sheet in run.files.read(phases.PhaseSheet) for table in phases.tables_in(sheet)]
        for table in [*from_csv, *run.files.read(phases.PhaseTable)]:
            for model in table.seconds:
                if (series := run.owner(table.source, table.config, model)) is not None:
                    found[series] = table, model
    return found


class _Comparison:
    """One model's phases on two sides. A node is a phase, or several that share their children."""

    def __init__(self, base: PhaseTimes, head: PhaseTimes, measured_delta: float) -> None:
        """`measured_delta` is the change in the model's compile time, which some phases run outside of."""
        base, head = _with_same_attempts(_under_names_of(head, base), head)
        shared = [name for name in head if name in base]
        self._nesting = nesting = nesting_of(tuple(map(current_name, shared)))
        sides = [[side[name] for name in shared] for side in (base, head)]
        self._whole = _paired(*map(nesting.whole, sides))
        # A phase that only one side times is not taken out of its parent: the other side's parent holds it.
        self.own = _paired(*map(nesting.own, sides))
        self._one_sided = {
            name: times
            for name in [*base, *head]
            if name not in shared and max(times := Times(base.get(name, 0.0), head.get(name, 0.0))) > 0
        }
        self._names = {
            node: shared[max(places, key=lambda place: abs(sides[1][place] - sides[0][place]))]
            for node, places in nesting.members.items()
        }
        self._order = {node_of(current_name(name)): n for side in (base, head) for n, name in enumerate(side)}
        self._order |= {name: self._order[node_of(current_name(name))] for name in self._one_sided}
        self.total = Times(*(_total(side, nesting.outermost) for side in sides))
        self._delta = max(self.total.delta, measured_delta, key=abs)

    def changes(self, config_wide: Mapping[str, float]) -> list[Phase]:
        """Return what moved beyond noise, the largest first. `config_wide` is from `_shared_moves`."""
        moved = {node: times for node, times in self.own.items() if self._moved(node, config_wide)}
        moved |= {name: times for name, times in self._one_sided.items() if self._is_large(times)}
        moved = self._counted_once(moved)
        found = [
            self._change(node, times, own=node in self._nesting.children) for node, times in moved.items()
        ]
        found += [self._change(node, self._whole[node], own=False) for node in self._branches(moved)]
        direction = math.copysign(1, self._delta)
        return sorted(found, key=lambda one: (one.times.delta * direction < 0, -abs(one.times.delta)))

    @property
    def is_whole(self) -> bool:
        """Whether every phase that both sides have is known by name."""
        return len(self.own) == len(self._nesting.members)

    def component_changes(self) -> dict[Component, float]:
        """Return the relative change of each part of the compiler that takes a notable share of the time."""
        sums: dict[Component, Times] = {}
        for node, times in self.own.items():
            if component := component_of(self._name_of(node)):
                base, head = sums.get(component, (0.0, 0.0))
                sums[component] = Times(base + times.base, head + times.head)
        least = _LEAST_SHARE * self.total.base
        return {
            component: times.delta / times.base for component, times in sums.items() if times.base > least
        }

    def unexplained_move(self, node: str) -> float:
        times = self.own[node]
        if abs(times.move) < math.log(_LEAST_RATIO_IN_COMPANY):
            return 0.0
        return self._control_for([node]).unexplained_move(times)

    def _name_of(self, node: str) -> str:
        return self._names.get(node, node)

    def _change(self, node: str, times: Times, *, own: bool) -> Phase:
        name = self._name_of(node)
        return Phase(
            name, Times(round(times.base, 6), round(times.head, 6)), own, component=component_of(name)
        )

    def _control_for(self, nodes: Sequence[str]) -> Control:
        return Control.of((times for node, times in self.own.items() if node not in nodes), self.total)

    def _is_large(self, times: Times) -> bool:
        return abs(times.delta) >= max(_LEAST_SHARE * max(self.total), _LEAST_SECONDS)

    def _moved(self, node: str, config_wide: Mapping[str, float]) -> bool:
        times = self.own[node]
        if times.move * config_wide.get(node, 0.0) > 0:
            is_notable = abs(times.delta) >= _LEAST_SHARE_IN_COMPANY * max(self.total)
            if is_notable and abs(times.move) >= math.log(_LEAST_RATIO_IN_COMPANY):
                return True
        if not self._is_large(times) or abs(times.move) < math.log(_LEAST_RATIO):
            return False
        return self._control_for([node]).stands_out(times, _LEAST_RATIO)

    def _counted_once(self, moved: dict[str, Times]) -> dict[str, Times]:
        """A phase with no known place is still part of some other phase's time. Keep the inner of the two."""
        moved = dict(moved)
        unplaced = [node for node in moved if node not in self._nesting.ancestors]
        if not unplaced:
            return moved
        drift = self.total.base * math.expm1(self._control_for(list(moved)).drift)
        for node in sorted(unplaced, key=self._order.__getitem__, reverse=True):
            if node not in moved:
                continue
            delta = moved[node].delta
            counted_twice = sum(times.delta for times in moved.values()) - (self._delta - drift)
            if counted_twice / delta < 0.5:
                continue
            if hosts := self._hosts(node, moved):
                for host in hosts:
                    del moved[host]
            elif node in self._one_sided or self._is_covered_by_later(node, moved):
                del moved[node]  # only newly timed, or itself the outer one
        return moved

    def _hosts(self, node: str, moved: Mapping[str, Times]) -> list[str]:
        """Return the phases that began earlier, and whose change is mostly that of this one."""
        name, left, hosts = current_name(self._name_of(node)), moved[node].delta, []
        possible = [other for other in moved if self._order[other] < self._order[node]]
        if known_phase(name):
            possible = [other for other in possible if node_of(current_name(other)) in ancestors(name)]
        elif component_of(name):  # such as the C++ compiler, which is first called in a kernel's codegen
            possible = [other for other in moved if other != node]
        for other in sorted(possible, key=lambda other: abs(moved[other].delta - left)):
            if left / moved[other].delta >= _MOST_OF_IT:
                hosts.append(other)
                left -= moved[other].delta
        return hosts

    def _is_covered_by_later(self, node: str, moved: Mapping[str, Times]) -> bool:
        later = sum(times.delta for other, times in moved.items() if self._order[other] > self._order[node])
        return component_of(self._name_of(node)) is None and later / moved[node].delta >= _MOST_OF_IT

    def _branches(self, moved: Mapping[str, Times]) -> list[str]:
        """Return the phases that moved as a whole, with no phase inside them to account for it."""
        tree = self._nesting.ancestors
        found: list[str] = []
        if sum(times.delta for times in moved.values()) * self._delta >= _MOST_OF_IT * self._delta**2:
            return []
        for node in sorted(self._nesting.children, key=lambda node: -len(tree[node])):
            if node not in self._whole or not self._is_large(self._whole[node]):
                continue
            times, inside = self._whole[node], [node, *(other for other in tree if node in tree[other])]
            inner = [other for other in found if other in inside]
            named = [moved[other] for other in inside if other in moved] + [self._whole[one] for one in inner]
            if sum(one.delta for one in named) / times.delta >= _MOST_OF_IT or node in moved:
                continue
            control = self._control_for(inside)
            if control.is_known and control.stands_out(times, _LEAST_RATIO_OF_A_BRANCH):
                found = [*(other for other in found if other not in inner), node]
        return found


def _shared_moves(comparisons: Iterable[_Comparison]) -> dict[str, float]:
    """Return the nodes that moved in most models of one config, each with its median move."""
    moves, total_deltas = defaultdict(list), defaultdict(list)
    for one in comparisons:
        for node, times in one.own.items():
            if max(times) >= _LEAST_SHARE_IN_COMPANY * max(one.total):
                moves[node].append(one.unexplained_move(node))
                total_deltas[node].append(one.total.delta)
    shared = {}
    for node, own in moves.items():
        typical = median(own)
        agreeing = sum(move * typical > 0 for move in own)
        is_clear = agreeing >= max(_LEAST_MODELS, _LEAST_AGREEMENT * len(own))
        shows_in_total = median(total_deltas[node]) * typical > 0
        if is_clear and shows_in_total and abs(typical) >= math.log(_LEAST_MEDIAN_RATIO):
            shared[node] = typical
    return shared


def _paired(base: Mapping[str, float], head: Mapping[str, float]) -> dict[str, Times]:
    """Leave out the nodes whose time is not known on both sides."""
    known = (node for node in head if not math.isnan(base[node] + head[node]))
    return {node: Times(max(base[node], 0.0), max(head[node], 0.0)) for node in known}


def _total(seconds: Sequence[float], outermost: Sequence[int]) -> float:
    known = {place: time for place, time in enumerate(seconds) if not math.isnan(time)}
    return max([sum(known.get(place, 0.0) for place in outermost), *known.values()])


def _under_names_of(head: PhaseTimes, base: PhaseTimes) -> PhaseTimes:
    """Return `base` with head's name for each phase that was renamed, be it a known renaming or not."""
    written = {current_name(name): name for name in head}
    base = {written.get(current_name(name), name): time for name, time in base.items()}
    renamed = {}
    for old, new in zip(base, head, strict=False):
        if old not in head and new not in base and not (known_phase(old) and known_phase(new)):
            renamed[old] = new
    return {renamed.get(name, name): time for name, time in base.items()}


def _with_same_attempts(base: PhaseTimes, head: PhaseTimes) -> tuple[PhaseTimes, PhaseTimes]:
    """An attempt that a new graph break adds holds its share of the children, so both sides need it."""
    if "compile_attempt_0" not in base or "compile_attempt_0" not in head:
        return base, head
    none = {name: 0.0 for name in [*base, *head] if node_of(name) == node_of("compile_attempt_0")}
    return base | none | base, head | none | head  # in the side's own order
