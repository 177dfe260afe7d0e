"""The causes in two profiles: the rules of profiles.toml, and a changed dtype or shape."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files

import msgspec

from benchlens.explain.causes import changed_input
from benchlens.explain.findings import Area, Cause, Findings, Times, who_lacks
from benchlens.explain.operators import add_operators, short_labels
from benchlens.readers.evidence import Trace
from benchlens.table import EXECUTORCH, INDUCTOR

_LEAST_CHANGE = 0.1  # of a count of calls
_LEAST_SHARE = 0.05  # of the operators' time, for the inputs of one to matter
_HOW_TO_GET = {
    INDUCTOR: "a trace; run the harness with --export-profiler-trace and an absolute --profiler-trace-name",
    EXECUTORCH: "an ETDump; run with --etdump_path, and keep it with the results under the model's name",
}
_FROM_THE_PROFILER = "a trace; add a torch.profiler export that is named after the model"


class _Rule(msgspec.Struct, forbid_unknown_fields=True):
    kind: str
    what: str
    advice: str
    fewer: str = ""
    more: str = ""
    at_base: bool = False


def add_profiles(one: Findings, base: Trace | None, head: Trace | None) -> None:
    if base is None or head is None:
        how = _HOW_TO_GET.get(one.columns["project"], _FROM_THE_PROFILER)
        one.missing[Area.RUN] = f"{who_lacks(base, head)} {how}"
        return
    add_operators(one, base, head)
    one.add(_by_rules(base, head))
    before = {op.name: op.inputs for op in base.operators}
    operators = [op for op in head.operators if op.on_gpu == bool(one.idle)]
    least = _LEAST_SHARE * sum(op.own_ms for op in operators)
    for op in sorted(operators, key=lambda op: -op.own_ms):
        if op.own_ms >= least and before.get(op.name):
            one.add(changed_input(op.name, before[op.name], op.inputs))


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
    calls = {name: Times(old.get(name, 0), new.get(name, 0)) for name in sorted({*old, *new})}
    for rule in _rules():
        patterns = [(pattern, sign) for pattern, sign in ((rule.fewer, -1), (rule.more, 1)) if pattern]
        found = [_moved(calls, pattern, sign, at_base=rule.at_base) for pattern, sign in patterns]
        if all(found):
            short = short_labels(found)
            # A call that one rule has accounted for does not count for the next.
            moves = ((short[name], *calls.pop(name)) for name in found)
            detail = ", ".join(f"{name} {before:,g} → {after:,g} calls" for name, before, after in moves)
            yield Cause(rule.kind, rule.what, rule.advice, detail, short[found[0]].rpartition(" in ")[2])


def _calls(trace: Trace, iterations: float) -> dict[str, float]:
    """Count by name. A generated kernel has the name of its launch on the host, and is counted once."""
    on_host = {one.name: one.calls for one in trace.operators if not one.on_gpu}
    kernels: dict[str, float] = defaultdict(float)
    for operator in (one for one in trace.operators if one.on_gpu):
        for kernel in operator.kernels or [operator]:
            kernels[kernel.name] += kernel.calls
    return {name: count / iterations for name, count in (trace.calls | on_host | kernels).items() if count}


def _moved(calls: Mapping[str, Times], pattern: str, sign: int, *, at_base: bool) -> str:
    """Return the name that moved most, if all that match moved this way together."""
    each = {name: one for name, one in calls.items() if re.search(pattern, name)}
    total = Times.sum(each.values())
    if round(sign * total.delta, 6) < max(_LEAST_CHANGE * total.base, 1) or (at_base and not total.base):
        return ""
    return max(each, key=lambda name: (sign * each[name].delta, " in " in name))
