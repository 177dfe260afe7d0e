"""The rule for two profiles: the operators that account for the difference, and the causes they show."""

import math
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import zip_longest
from typing import NamedTuple

import msgspec

from benchlens.evidence import FactGroup
from benchlens.explain.causes import changed_input
from benchlens.explain.findings import Area, Cause, Control, Findings, Part, Times, in_order, who_lacks
from benchlens.history import differences
from benchlens.readers.evidence import DELEGATE_CALL, IDLE, OUTSIDE_OPERATORS, OperatorTotal, Trace
from benchlens.table import EXECUTORCH, INDUCTOR


class _Limits(NamedTuple):
    """What a time must move by when the calls stayed the same."""

    ratio: float
    ratio_alone: float  # when the other operators take too little time to speak for the machine
    share: float  # of the time of all operators
    ms: float


_ON_HOST = _Limits(ratio=1.4, ratio_alone=1.6, share=0.05, ms=0.2)
# A kernel's time hardly depends on what else the machine is doing.
_ON_GPU = _Limits(ratio=1.05, ratio_alone=1.05, share=0.02, ms=0.005)
_LEAST_SHARE_OF_CALLS = 0.01  # a count has no noise, so it only has to matter
_SAME_TIME = math.log(1.1)
_LONGEST = 60  # characters of a label. A kernel's name can run to thousands
_NOISE, _ARGUMENTS = re.compile(r"^void |\(anonymous namespace\)::"), re.compile(r"(?<=\w)[<(].*")
_IDLE_TIME = "the GPU's idle time"
_LABELS = {
    OUTSIDE_OPERATORS: "the time outside any operator",
    "CompiledFxGraph": "the time in generated code (CompiledFxGraph)",
    DELEGATE_CALL: "the delegate",
}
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
    _add_operators(one, base, head)
    one.add(_by_rules(base, head))
    before = {op.name: op.inputs for op in base.operators}
    operators = [op for op in head.operators if op.on_gpu == bool(one.idle)]
    least = _LEAST_SHARE * sum(op.own_ms for op in operators)
    for op in sorted(operators, key=lambda op: -op.own_ms):
        if op.own_ms >= least and before.get(op.name):
            one.add(changed_input(op.name, before[op.name], op.inputs))


def _add_operators(one: Findings, base: Trace, head: Trace) -> None:
    """Add the parts of the wall time, the operators that moved, and the GPU and driver that ran them.

    Head is scaled to base's number of iterations.
    """
    scale = base.iterations / head.iterations if base.iterations and head.iterations else 1.0
    names = base.time | head.time
    one.time = {name: Times(base.time.get(name, 0.0), head.time.get(name, 0.0) * scale) for name in names}
    one.totals[Area.RUN] = wall = Times.sum(one.time.values())
    machine = differences({FactGroup.RUNNER: base.environment}, {FactGroup.RUNNER: head.environment})
    one.environment = list(dict.fromkeys([*one.environment, *machine]))
    one.sources.append(head.source)

    # A replayed graph's kernels have no operator, so they stand alone on the other side too.
    alone = {op.name for trace in (base, head) for op in trace.operators if op.on_gpu and not op.kernels}
    every = _paired(_set_apart(base.operators, alone), _set_apart(head.operators, alone), scale)
    host, gpu = ([part for part in every if part.on_gpu == place] for place in (False, True))
    moved = _moved(host, _ON_HOST)
    if idle := one.time.get(IDLE):  # the host's work delays a GPU only by leaving it idle
        one.idle, least = Part(_IDLE_TIME, idle, _IDLE_TIME), _ON_HOST.share * max(wall)
        moved = [op for op in moved if idle.delta / op.times.delta >= 0.5 and abs(op.times.delta) >= least]
    by_name = {op.name: op for op in [*moved, *_moved(_without_renamings(gpu), _ON_GPU)]}
    short = _short_labels(it.name for op in by_name.values() for it in (op, *op.kernels)) | _LABELS
    one.operators = in_order((_labelled(op, short) for op in by_name.values()), wall.delta)


def _set_apart(operators: Iterable[OperatorTotal], alone: set[str]) -> list[OperatorTotal]:
    found = []
    for op in operators:
        own = [kernel for kernel in op.kernels if kernel.name not in alone]
        found += [kernel for kernel in op.kernels if kernel.name in alone]
        if len(own) == len(op.kernels):
            found.append(op)
        elif own:
            found.append(OperatorTotal(op.name, op.on_gpu, op.calls, sum(one.own_ms for one in own), own))
    return found


def _paired(base: Sequence[OperatorTotal], head: Sequence[OperatorTotal], scale: float) -> list[Part]:
    sides: dict[tuple[str, bool], tuple[list[OperatorTotal], list[OperatorTotal]]] = {}
    for side, operators in enumerate((base, head)):
        for op in operators:
            sides.setdefault((op.name, op.on_gpu), ([], []))[side].append(op)
    every = []
    for (name, on_gpu), (old, new) in sides.items():
        times = Times(sum(op.own_ms for op in old), sum(op.own_ms for op in new) * scale)
        calls = Times(sum(op.calls for op in old), round(sum(op.calls for op in new) * scale, 2))
        before, after = ([kernel for op in side for kernel in op.kernels] for side in (old, new))
        kernels = _paired(before, after, scale)
        kernels.sort(key=lambda kernel: -abs(kernel.times.delta))
        every.append(Part(name, times, calls=calls, on_gpu=on_gpu, kernels=kernels))
    return every


def _without_renamings(operators: list[Part]) -> list[Part]:
    """Leave out a kernel that went and one that came, if they have the same calls and time."""
    kernels = [op for op in operators if all(kernel.name == op.name for kernel in op.kernels)]
    gone, renamed = [op for op in kernels if not op.calls.head], set()
    for new in (op for op in kernels if not op.calls.base):
        alike = {
            abs(Times(old.times.base, new.times.head).move): old
            for old in gone
            if old.calls.base == new.calls.head
        }
        if alike and min(alike) <= _SAME_TIME:
            gone.remove(old := alike[min(alike)])
            renamed |= {old.name, new.name}
    return [op for op in operators if op.name not in renamed]


def _labelled(op: Part, short: dict[str, str]) -> Part:
    return op._replace(label=short[op.name], kernels=[_labelled(one, short) for one in op.kernels])


def _moved(changes: list[Part], limits: _Limits) -> list[Part]:
    steady = [one for one in changes if not one.calls.delta]
    whole = Times.sum(one.times for one in changes)

    def got_slower_or_faster(one: Part) -> bool:
        if abs(one.times.delta) < max(limits.share * max(whole), limits.ms):
            return False
        control = Control.of((other.times for other in steady if other is not one), whole)
        if one.on_gpu and control.scatter > math.log(limits.ratio):
            control = Control()  # kernels that disagree did change, and are no measure of noise
        return control.stands_out(one.times, limits.ratio if control.is_known else limits.ratio_alone)

    return [one for one in changes if _calls_matter(one, whole) or got_slower_or_faster(one)]


def _calls_matter(one: Part, whole: Times) -> bool:
    """Whether the calls that came or went took a notable time, and the operator's time followed them."""
    more = one.calls.delta
    if more * one.times.delta <= 0:
        return False
    ms_per_call = one.times.head / one.calls.head if more > 0 else one.times.base / one.calls.base
    return min(abs(more) * ms_per_call, abs(one.times.delta)) >= _LEAST_SHARE_OF_CALLS * max(whole)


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
        found = [_most_moved(calls, pattern, sign, at_base=rule.at_base) for pattern, sign in patterns]
        if all(found):
            short = _short_labels(found)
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


def _most_moved(calls: Mapping[str, Times], pattern: str, sign: int, *, at_base: bool) -> str:
    """Return the name that moved most, if all that match moved this way together."""
    each = {name: one for name, one in calls.items() if re.search(pattern, name)}
    total = Times.sum(each.values())
    if round(sign * total.delta, 6) < max(_LEAST_CHANGE * total.base, 1) or (at_base and not total.base):
        return ""
    return max(each, key=lambda name: (sign * each[name].delta, " in " in name))


def _short_labels(names: Iterable[str]) -> dict[str, str]:
    """Drop the arguments, and add to labels that would be alike the first words that tell them apart."""
    alike = defaultdict(list)
    for name in dict.fromkeys(names):
        stem = name if len(name) <= _LONGEST else _ARGUMENTS.sub("", _NOISE.sub("", name))
        alike[stem if len(stem) <= _LONGEST else f"{stem[:_LONGEST]}…"].append(name)
    return {
        name: f"{stem} [{' '.join(words)}]" if words else stem
        for stem, own in alike.items()
        for name, words in _telling_words(own).items()
    }


def _telling_words(names: list[str]) -> dict[str, list[str]]:
    if len(names) == 1:
        return {names[0]: []}
    # A library's name is one long word, of which the parts between underscores differ.
    words = (re.findall(r"\w+" if "<" in name else r"[^\W_]+", name) for name in names)
    differing = next((column for column in zip_longest(*words, fillvalue="") if len(set(column)) > 1), None)
    groups = defaultdict(list)
    for name, word in zip(names, differing or map(str, range(1, len(names) + 1)), strict=True):
        groups[word].append(name)
    return {
        name: [word[:_LONGEST], *more] if word else more
        for word, own in groups.items()
        for name, more in _telling_words(own).items()
    }
