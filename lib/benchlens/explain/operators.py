"""The rule for profiler traces: find the operators and GPU kernels that account for a difference."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from benchlens.explain.findings import Control, Findings, Move, Part, Times, who_lacks
from benchlens.history import differences
from benchlens.metrics import Metric
from benchlens.readers.evidence import FactGroup, traces
from benchlens.table import EXECUTORCH, INDUCTOR, SERIES


class _Limits(NamedTuple):
    """What a time must move by when the calls stayed the same."""

    ratio: float
    ratio_alone: float  # when the other operators take too little time to speak for the machine
    share: float  # of the whole run
    ms: float


_ON_HOST = _Limits(ratio=1.4, ratio_alone=1.6, share=0.05, ms=0.2)
# A kernel's time hardly depends on what else the machine is doing.
_ON_GPU = _Limits(ratio=1.25, ratio_alone=1.25, share=0.02, ms=0.01)
_LEAST_SHARE_OF_CALLS = 0.01  # a count has no noise, so it only has to matter
_WAITS_FOR_THE_GPU = "Synchronize"  # cudaDeviceSynchronize and the like only repeat the kernels' time
_TRACED_TIME = Metric("traced_time", "Traced time", "ms", "lower")
_LABELS = {
    traces.OUTSIDE_OPERATORS: "the time outside any operator",
    "CompiledFxGraph": "the time in generated code (CompiledFxGraph)",
}
_LONGEST_LABEL = 80  # a templated kernel's name runs to thousands of characters


@dataclass(frozen=True)
class Operator(Part):
    kind, unit = "operator", "ms"

    calls: Times = field(kw_only=True)
    on_gpu: bool

    @property
    def label(self) -> str:
        name = _LABELS.get(self.name, self.name)
        return name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…"

    def record(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "base_calls": self.calls.base,
            "head_calls": self.calls.head,
            "base_ms": round(self.times.base, 6),
            "head_ms": round(self.times.head, 6),
            "delta_ms": round(self.times.delta, 6),
            "on_gpu": self.on_gpu,
        }


def with_operators(one: Findings, base: traces.Trace | None, head: traces.Trace | None) -> Findings:
    """Add what two traces show: their operators, and the GPU and driver that they were taken on."""
    if base is None or head is None:
        reasons = {
            EXECUTORCH: "ExecuTorch's benchmarks write no trace to say where",
            INDUCTOR: f"{who_lacks(base, head)} a trace; run the harness with --export-profiler-trace",
        }
        usual = f"{who_lacks(base, head)} a trace; add a torch.profiler export that is named after the model"
        return one.lacking(Operator, reasons.get(one.columns["project"], usual))
    machine = differences({FactGroup.RUNNER: base.environment}, {FactGroup.RUNNER: head.environment})
    return replace(
        one,
        operators=_changes(base, head),
        environment=list(dict.fromkeys([*one.environment, *machine])),
        sources=[*one.sources, head.source],
    )


def between_traces(base: traces.Trace, head: traces.Trace) -> Findings:
    """With no results to judge, one sample of the total is no move unless a part of it stands out."""
    found = with_operators(Findings(dict.fromkeys(SERIES, "")), base, head)
    move = Move(_TRACED_TIME, _busy_time(base), _busy_time(head))
    return replace(found, run_move=move) if found.operators else found


def _changes(base: traces.Trace, head: traces.Trace) -> list[Operator]:
    """Return what moved beyond noise, the largest first. Head is scaled to base's number of iterations."""
    scale = base.iterations / head.iterations if base.iterations and head.iterations else 1.0
    sides = [_by_name(base), _by_name(head)]
    absent = traces.OperatorTotal("", False, 0, 0.0)
    every = []
    for name, on_gpu in sides[0] | sides[1]:
        old, new = (side.get((name, on_gpu), absent) for side in sides)
        calls = new.calls if scale == 1 else round(new.calls * scale, 2)
        every.append(
            Operator(name, Times(old.own_ms, new.own_ms * scale), on_gpu, calls=Times(old.calls, calls))
        )
    host, gpu = ([one for one in every if one.on_gpu == place] for place in (False, True))
    # The host and the GPU work at the same time, so the longer of the two is the length of the run.
    whole = Times(*map(max, _total(host), _total(gpu)))
    kernels = _moved(gpu, whole, _ON_GPU)
    # Inductor gives a kernel's launch on the host the kernel's own name.
    launches = {kernel.name for kernel in kernels}
    found = [*kernels, *(one for one in _moved(host, whole, _ON_HOST) if one.name not in launches)]
    direction = math.copysign(1, whole.delta)
    return sorted(found, key=lambda one: (one.times.delta * direction < 0, -abs(one.times.delta)))


def _busy_time(trace: traces.Trace) -> float:
    """Return the milliseconds of one iteration on the host or the GPU, whichever is more."""
    totals = _by_name(trace).values()
    longer = max(sum(one.own_ms for one in totals if one.on_gpu == place) for place in (False, True))
    return longer / (trace.iterations or 1)


def _by_name(trace: traces.Trace) -> dict[tuple[str, bool], traces.OperatorTotal]:
    has_kernels = any(one.on_gpu for one in trace.operators)
    return {
        (one.name, one.on_gpu): one
        for one in trace.operators
        if not (has_kernels and not one.on_gpu and _WAITS_FOR_THE_GPU in one.name)
    }


def _total(changes: list[Operator]) -> Times:
    return Times(sum(one.times.base for one in changes), sum(one.times.head for one in changes))


def _moved(changes: list[Operator], whole: Times, limits: _Limits) -> list[Operator]:
    steady = [one for one in changes if not one.calls.delta]

    def got_slower_or_faster(one: Operator) -> bool:
        if abs(one.times.delta) < max(limits.share * max(whole), limits.ms):
            return False
        control = Control.of((other.times for other in steady if other is not one), _total(changes))
        return control.stands_out(one.times, limits.ratio if control.is_known else limits.ratio_alone)

    return [one for one in changes if _calls_matter(one, whole) or got_slower_or_faster(one)]


def _calls_matter(one: Operator, whole: Times) -> bool:
    """Whether the calls that came or went took a notable time, and the operator's time followed them."""
    more = one.calls.delta
    if more * one.times.delta <= 0:
        return False
    ms_per_call = one.times.head / one.calls.head if more > 0 else one.times.base / one.calls.base
    return min(abs(more) * ms_per_call, abs(one.times.delta)) >= _LEAST_SHARE_OF_CALLS * max(whole)
