"""The causes in two profiles: the rules of profiles.toml, a changed dtype or shape, and an idle GPU."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files

import msgspec

from benchlens.explain.causes import changed_input
from benchlens.explain.findings import Cause, Findings, Kind, Move, Times, who_lacks
from benchlens.explain.kernels import short_labels
from benchlens.explain.operators import Operator, with_operators
from benchlens.metrics import Metric
from benchlens.readers.evidence import Trace
from benchlens.table import EXECUTORCH, INDUCTOR

_TRACED_TIME = Metric("traced_time", "Traced time", "ms", "lower")
_LEAST_CHANGE = 0.1  # of a count of calls
_LEAST_SHARE = 0.05  # of the operators' time, for the inputs of one to matter
_HOW_TO_GET = {
    INDUCTOR: "a trace; run the harness with --export-profiler-trace and an absolute --profiler-trace-name",
    EXECUTORCH: "an ETDump; run with --etdump_path, and keep it with the results under the model's name",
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
    if not one.points:  # two traces alone have no results
        one = replace(one, run_move=Move(_TRACED_TIME, *one.wall_time))
    one = one.caused_by(_by_rules(base, head), only_harm=True)
    one = one.caused_by(_inputs(base, head))
    # One sample of their total is no move unless something stands out.
    return one if one.points or one.run_parts or one.causes else replace(one, run_move=None)


@cache
def _rules() -> list[_Rule]:
    table = tomllib.loads(files(__package__).joinpath("profiles.toml").read_text("utf-8"))
    return msgspec.convert(table["cause"], list[_Rule])


def _by_rules(base: Trace, head: Trace) -> Iterator[Cause]:
    is_marked = base.iterations and head.iterations
    old, new = (_calls(trace, trace.iterations if is_marked else 1) for trace in (base, head))
    ratios = [new[name] / old[name] for name in old.keys() & new.keys()]
    if not is_marked and len(ratios) > 2 and len(set(ratios)) == 1:  # the traces only differ in their length
        new = _calls(head, ratios[0])
    for rule in _rules():
        moves = [
            _moved(pattern, old, new, sign) for pattern, sign in ((rule.fewer, -1), (rule.more, 1)) if pattern
        ]
        found = [move for move in moves if move]
        if len(found) == len(moves) and (found[-1][1].base or not rule.at_base):
            names = short_labels(name for name, _ in found)
            detail = ", ".join(
                f"calls such as {names[name]} {calls.base:,g} → {calls.head:,g}" for name, calls in found
            )
            yield Cause(rule.kind, rule.what, names[found[0][0]].rpartition(" in ")[2], rule.advice, detail)


def _calls(trace: Trace, iterations: float) -> dict[str, float]:
    """Count by name. A generated kernel has the name of its launch on the host, and is counted once."""
    on_host = {one.name: one.calls for one in trace.operators if not one.on_gpu}
    kernels: dict[str, float] = defaultdict(float)
    for operator in (one for one in trace.operators if one.on_gpu):
        for kernel in operator.kernels or [operator]:
            kernels[kernel.name] += kernel.calls
    return {name: count / iterations for name, count in (trace.calls | on_host | kernels).items() if count}


def _moved(
    pattern: str, old: Mapping[str, float], new: Mapping[str, float], sign: int
) -> tuple[str, Times] | None:
    """Return the name that moved most, and the calls of all that match, if they moved this way."""
    each = {
        name: Times(old.get(name, 0), new.get(name, 0))
        for name in sorted({*old, *new})
        if re.search(pattern, name)
    }
    calls = Times(sum(one.base for one in each.values()), sum(one.head for one in each.values()))
    if round(sign * calls.delta, 6) < max(_LEAST_CHANGE * calls.base, 1):
        return None
    return max(each, key=lambda name: (sign * each[name].delta, " in " in name)), calls


def _inputs(base: Trace, head: Trace) -> list[Cause]:
    """Name the inputs that changed of the operator that takes longest."""
    on_gpu = any(one.on_gpu for one in head.operators)
    before = {one.name: one.inputs for one in base.operators if one.inputs}
    operators = sorted((one for one in head.operators if one.on_gpu == on_gpu), key=lambda one: -one.own_ms)
    least = _LEAST_SHARE * sum(one.own_ms for one in operators)
    large = [one for one in operators if one.own_ms >= least and one.name in before]
    return next(filter(None, (changed_input(one.name, before[one.name], one.inputs) for one in large)), [])
