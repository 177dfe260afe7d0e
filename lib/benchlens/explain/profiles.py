"""The causes in two profiles: the rules of profiles.toml, a changed dtype or shape, and an idle GPU."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files

import msgspec

from benchlens import labels
from benchlens.explain.causes import changed_input
from benchlens.explain.findings import Cause, Findings, Kind, Move, Times, who_lacks
from benchlens.explain.kernels import short_labels
from benchlens.explain.operators import Operator, scale_of, wall_time, with_operators
from benchlens.metrics import Metric
from benchlens.readers.evidence.timeline import IDLE
from benchlens.readers.evidence.traces import Trace
from benchlens.table import EXECUTORCH, INDUCTOR

_TRACED_TIME = Metric("traced_time", "Traced time", "ms", "lower")
_LEAST_CHANGE = 0.1  # of a count of calls, and of the wall time for idling
_LEAST_SHARE = 0.05  # of the operators' time, for the inputs of one to matter
_HOW_TO_GET = {
    INDUCTOR: "a trace; run the harness with --export-profiler-trace and an absolute --profiler-trace-name",
    EXECUTORCH: "an ETDump; run with --etdump_path, and keep the file beside the results under the model's name",
}
_FROM_THE_PROFILER = "a trace; add a torch.profiler export that is named after the model"


class _Rule(msgspec.Struct, forbid_unknown_fields=True):
    kind: Kind
    what: str
    advice: str
    fewer: str = ""
    more: str = ""
    at_base: bool = False


def with_profiles(one: Findings, base: Trace | None, head: Trace | None) -> Findings:
    if base is None or head is None:
        how = _HOW_TO_GET.get(one.columns["project"], _FROM_THE_PROFILER)
        return one.lacking(Operator, f"{who_lacks(base, head)} {how}")
    one = with_operators(one, base, head)
    wall = wall_time(one)
    if not one.points:  # two traces alone have no results
        one = replace(one, run_move=Move(_TRACED_TIME, *wall))
    one = one.caused_by([*_by_rules(base, head), *_idling(one, wall)], only_harm=True)
    one = one.caused_by(_inputs(base, head))
    # One sample of their total is no move unless something stands out.
    return one if one.points or one.operators or one.causes else replace(one, run_move=None)


@cache
def _rules() -> list[_Rule]:
    table = tomllib.loads(files(__package__).joinpath("profiles.toml").read_text("utf-8"))
    return msgspec.convert(table["cause"], list[_Rule])


def _by_rules(base: Trace, head: Trace) -> Iterator[Cause]:
    old, new = _calls(base, 1.0), _calls(head, scale_of(base, head))
    both = [name for name in old if old[name] and new[name]]
    if (
        not (base.iterations and head.iterations)
        and len(both) > 2
        and len({new[one] / old[one] for one in both}) == 1
    ):
        # All calls grew alike, so the traces only differ in their length.
        new = _calls(head, old[both[0]] / new[both[0]])
    for rule in _rules():
        moves = [
            _moved(pattern, old, new, sign) for pattern, sign in ((rule.fewer, -1), (rule.more, 1)) if pattern
        ]
        found = [move for move in moves if move]
        if len(found) == len(moves) and (found[-1][1].base or not rule.at_base):
            names = short_labels([name for name, _ in found])
            detail = "; ".join(f"{names[name]} {calls.base:,g} → {calls.head:,g}" for name, calls in found)
            yield Cause(
                rule.kind,
                rule.what,
                names[found[0][0]].rpartition(" in ")[2],
                rule.advice,
                f"calls: {detail}",
            )


def _calls(trace: Trace, scale: float) -> Counter[str]:
    """Count by name. A generated kernel has the name of its launch on the host, and is counted once."""
    calls = Counter(trace.calls)
    for on_gpu in (False, True):
        own: Counter[str] = Counter()
        for operator in (one for one in trace.operators if one.on_gpu == on_gpu):
            for part in operator.kernels or [operator]:
                own[part.name] += round(part.calls)
            if operator.kernels and on_gpu:
                own["kernels outside graphs"] += round(sum(kernel.calls for kernel in operator.kernels))
        calls |= own
    return Counter({name: round(count * scale) for name, count in calls.items()})


def _moved(
    pattern: str, old: Mapping[str, int], new: Mapping[str, int], sign: int
) -> tuple[str, Times] | None:
    """Return the name that moved most, and the calls of all that match, if they moved this way."""
    names = sorted(name for name in {*old, *new} if re.search(pattern, name))
    calls = Times(sum(old[name] for name in names), sum(new[name] for name in names))
    if not names or sign * calls.delta < max(_LEAST_CHANGE * calls.base, 1):
        return None
    name = max(names, key=lambda name: (sign * (new[name] - old[name]), " in " in name))
    return name, Times(old[name], new[name])


def _idling(one: Findings, wall: Times) -> Iterator[Cause]:
    idle = one.time.get(IDLE)
    if idle and idle.delta >= max(wall.delta / 2, _LEAST_CHANGE * wall.base) and wall.delta > 0:
        detail = f"{labels.number(idle.base)} ms → {labels.number(idle.head)} ms"
        yield Cause(
            Kind.IDLE, "the GPU is idle for longer", None, "Look at what the host does in the gaps.", detail
        )


def _inputs(base: Trace, head: Trace) -> list[Cause]:
    """Name the inputs that changed of the operator that takes longest."""
    on_gpu = any(one.on_gpu for one in head.operators)
    before = {one.name: one.inputs for one in base.operators if one.inputs}
    operators = sorted((one for one in head.operators if one.on_gpu == on_gpu), key=lambda one: -one.own_ms)
    least = _LEAST_SHARE * sum(one.own_ms for one in operators)
    large = [one for one in operators if one.own_ms >= least and one.name in before]
    return next(filter(None, (changed_input(one.name, before[one.name], one.inputs) for one in large)), [])
