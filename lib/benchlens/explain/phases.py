"""The rule for compile phases: find the deepest ones that account for a change in compile time."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from statistics import median

from benchlens.explain import phase_tree
from benchlens.explain.findings import Area, Control, Findings, Part, Times, in_order, who_lacks
from benchlens.explain.phase_tree import Component, PhaseTimes, ancestors, component_of, node_of
from benchlens.history import EvidenceOfRun
from benchlens.readers.evidence import CompileLog, phases
from benchlens.table import INDUCTOR

LogsOf = Callable[[int], Sequence[CompileLog]]  # a series' two logs, or none

# For one model alone. A burst of load slows neighbouring phases together, so a whole branch needs more.
_LEAST_RATIO, _LEAST_RATIO_OF_A_BRANCH = 1.3, 1.8
_LEAST_SHARE = 0.05
_LEAST_SECONDS = 0.5  # a full garbage collection takes almost this long, and lands in any phase
# For the models of one config together. They are many samples, but share a machine and its disk.
_LEAST_MODELS, _LEAST_AGREEMENT, _LEAST_MEDIAN_RATIO = 5, 0.75, 1.25
_LEAST_RATIO_IN_COMPANY, _LEAST_SHARE_IN_COMPANY = 1.1, 0.01
_MOST_OF_IT = 0.6  # a phase accounts for a change when it is this much of it

_FROM_A_LOG = "point TORCH_TRACE at a folder named after the model, beside the results"
_FROM_THE_HARNESS = "ingest the *_compilation_metrics files that the harness writes with --performance"
_UNNAMED = "the compile phases in the CSV file do not match its header; ingest *_compilation_metrics.json"


class PhasesOfCommits:
    """The phases of all series of two commits, as a model is also judged in the company of its config."""

    def __init__(
        self, sides: Iterable[Sequence[EvidenceOfRun]], logs_of: LogsOf, compile_deltas: Mapping[int, float]
    ) -> None:
        self._tables, self._compile_deltas = list(map(_tables_by_series, sides)), compile_deltas
        self._logs_of = logs_of
        self.comparison = cache(self._compare)
        self._shared_moves = cache(lambda ids: _shared_moves(filter(None, map(self.comparison, ids))))

    def add_to(self, one: Findings, series: int, whole_config: tuple[int, ...]) -> None:
        base, head = (side.get(series) for side in self._tables)
        if comparison := self.comparison(series):
            one.phases = comparison.changes(self._shared_moves(whole_config))
            one.component_changes, one.totals[Area.COMPILE] = comparison.component_changes(), comparison.total
            one.sources[:0] = [head[0].source] if head else []
        if not (comparison or (base and head)):
            how = _FROM_THE_HARNESS if one.columns["project"] == INDUCTOR else _FROM_A_LOG
            one.missing[Area.COMPILE] = f"{who_lacks(base, head)} compile phases; {how}"
        elif not (one.phases or (comparison and comparison.is_whole)):
            one.missing[Area.COMPILE] = _UNNAMED

    def _compare(self, series: int) -> "_Comparison | None":
        delta, stacks = self._compile_deltas.get(series, 0.0), [log.phases for log in self._logs_of(series)]
        if stacks and all(stacks):
            return _Comparison(stacks[0], stacks[1], delta)
        tables = [side[series] for side in self._tables if series in side]
        sides = [times for table in tables if (times := phase_tree.named_times(*table))]
        return _Comparison(_under_names_of(sides[1], sides[0]), sides[1], delta) if sides[1:] else None


def _tables_by_series(runs: Sequence[EvidenceOfRun]) -> dict[int, tuple[phases.PhaseTable, str]]:
    """Return each series' table and model. The newest counts, and a JSON twin before its CSV."""
    found: dict[int, tuple[phases.PhaseTable, str]] = {}
    for run in runs:
        from_csv = [table for sheet in run.files.read(phases.PhaseSheet) for table in phases.tables_in(sheet)]
        for table in [*from_csv, *run.files.read(phases.PhaseTable)]:
            for model in table.seconds:
                found |= dict.fromkeys(run.owner(table.source, table.config, model), (table, model))
    return found


class _Comparison:
    """One model's phases on two sides."""

    def __init__(self, base: PhaseTimes, head: PhaseTimes, measured_delta: float) -> None:
        """`measured_delta` is the change in the model's compile time, which some phases run outside of."""
        both = set(map(node_of, base)) & set(map(node_of, head))
        # A phase that only one side times is not taken out of its parent: the other side's parent holds it.
        shared = ({name: side[name] for name in side if node_of(name) in both} for side in (base, head))
        old, new = map(phase_tree.nested, shared)
        base, head = map(phase_tree.by_name, (base, head))
        self._whole, self.own = _paired(old.whole, new.whole), _paired(old.own, new.own)
        self.is_whole = len(self.own) == len(both)  # whether every phase's time is known by name
        self._tree, self.total = new.ancestors, Times(old.total, new.total)
        self._parents = list(dict.fromkeys(above[0] for above in self._tree.values() if above))
        self._delta = max(self.total.delta, measured_delta, key=abs)
        every = {name: Times(base.get(name, 0.0), head.get(name, 0.0)) for name in base | head}
        self._one_sided = {name: times for name, times in every.items() if node_of(name) not in both}
        by_change = sorted(every.keys() - self._one_sided, key=lambda name: (abs(every[name].delta), name))
        self._names = {node_of(name): name for name in by_change}  # a node goes by the phase that moved most
        self._order = {node_of(name): place for side in (base, head) for place, name in enumerate(side)}

    def changes(self, config_wide: Mapping[str, float]) -> list[Part]:
        """Return what moved beyond noise, the largest first. `config_wide` is from `_shared_moves`."""
        moved = {node: times for node, times in self.own.items() if self._moved(node, config_wide)}
        moved |= {name: times for name, times in self._one_sided.items() if self._is_large(times)}
        moved = self._counted_once(moved)
        found = [self._phase(node, times, own=node in self._parents) for node, times in moved.items()]
        found += [self._phase(node, self._whole[node], own=False) for node in self._branches(moved)]
        return in_order(found, self._delta)

    def component_changes(self) -> dict[Component, float]:
        """Return the relative change of each part of the compiler that takes a notable share of the time."""
        sums: dict[Component, Times] = {}
        for node, times in self.own.items():
            if component := component_of(node):
                sums[component] = Times.sum([sums[component], times]) if component in sums else times
        least = _LEAST_SHARE * self.total.base
        return {part: times.delta / times.base for part, times in sums.items() if times.base > least}

    def unexplained_move(self, node: str) -> float:
        is_notable = abs(self.own[node].move) >= math.log(_LEAST_RATIO_IN_COMPANY)
        return self._control_for([node]).unexplained_move(self.own[node]) if is_notable else 0.0

    def _phase(self, node: str, times: Times, *, own: bool) -> Part:
        name, component = self._names.get(node, node), component_of(node)
        label = ("the own time of " if own else "") + name + (f" ({component.label})" if component else "")
        label = f"Dynamo's own time ({name})" if own and node == phase_tree.FRAME else label
        rounded = Times(round(times.base, 6), round(times.head, 6))
        return Part(name, rounded, label, "s", own=own, component=component)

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
        return self._is_large(times) and self._control_for([node]).stands_out(times, _LEAST_RATIO)

    def _counted_once(self, moved: dict[str, Times]) -> dict[str, Times]:
        """A phase with no known place is still part of some other phase's time. Keep the inner of the two."""
        moved, order = dict(moved), {node: self._order[node_of(node)] for node in moved}
        accounted = self._delta - self.total.base * math.expm1(self._control_for(list(moved)).drift)
        for node in sorted((one for one in moved if one not in self._tree), key=lambda one: -order[one]):
            counted_twice = sum(times.delta for times in moved.values()) - accounted
            if node not in moved or counted_twice / moved[node].delta < 0.5:
                continue
            later = sum(times.delta for other, times in moved.items() if order[other] > order[node])
            is_outer = component_of(node) is None and later / moved[node].delta >= _MOST_OF_IT
            if hosts := self._hosts(node, moved, order):
                moved = {other: times for other, times in moved.items() if other not in hosts}
            elif is_outer or node in self._one_sided:  # which is then only newly timed
                del moved[node]
        return moved

    def _hosts(self, node: str, moved: Mapping[str, Times], order: Mapping[str, int]) -> list[str]:
        """Return the phases that began earlier, and whose change is mostly that of this one."""
        left, hosts = moved[node].delta, []
        possible = [other for other in moved if order[other] < order[node]]
        if (above := ancestors(node)) is not None:
            possible = [other for other in possible if node_of(other) in above]
        elif component_of(node):  # such as the C++ compiler, which is first called in a kernel's codegen
            possible = [other for other in moved if other != node]
        for other in sorted(possible, key=lambda other: abs(moved[other].delta - left)):
            if left / moved[other].delta >= _MOST_OF_IT:
                hosts.append(other)
                left -= moved[other].delta
        return hosts

    def _branches(self, moved: Mapping[str, Times]) -> list[str]:
        """Return the phases that moved as a whole, with no phase inside them to account for it."""
        tree = self._tree
        found: list[str] = []
        if sum(times.delta for times in moved.values()) * self._delta >= _MOST_OF_IT * self._delta**2:
            return []
        for node in sorted(self._parents, key=lambda node: -len(tree[node])):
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


def _under_names_of(head: PhaseTimes, base: PhaseTimes) -> PhaseTimes:
    """Return `base` with head's name for each phase that was renamed, be it a known renaming or not."""
    written = {phase_tree.current_name(name): name for name in head}
    base = {written.get(phase_tree.current_name(name), name): time for name, time in base.items()}
    unmatched = [
        (old, new) for old, new in zip(base, head, strict=False) if old not in head and new not in base
    ]
    renamed = {old: new for old, new in unmatched if None in (ancestors(old), ancestors(new))}
    return {renamed.get(name, name): time for name, time in base.items()}
