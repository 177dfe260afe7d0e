"""The rule for profiler traces: find the operators and GPU kernels that account for a difference."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from benchlens.evidence import FactGroup
from benchlens.explain.findings import Control, Findings, Move, Part, Times, in_order, who_lacks
from benchlens.history import differences
from benchlens.metrics import Metric
from benchlens.readers.evidence import traces
from benchlens.table import EXECUTORCH, INDUCTOR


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
_ABSENT = traces.OperatorTotal("", False, 0, 0.0)
_FROM_THE_HARNESS = "run the harness with --export-profiler-trace"
_FROM_THE_PROFILER = "add a torch.profiler export that is named after the model"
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
        if one.columns["project"] == EXECUTORCH:
            return one.lacking(Operator, "ExecuTorch's benchmarks write no trace to say where")
        how = _FROM_THE_HARNESS if one.columns["project"] == INDUCTOR else _FROM_THE_PROFILER
        return one.lacking(Operator, f"{who_lacks(base, head)} a trace; {how}")
    every = _paired(base, head)
    host, gpu = ([part for part in every if part.on_gpu == place] for place in (False, True))
    # The host and the GPU work at the same time, so the longer of the two is the length of the run.
    whole = Times(*map(max, _total(host), _total(gpu)))
    # Inductor gives a kernel's launch on the host the kernel's own name, and then the kernel counts.
    moved = {part.name: part for part in [*_moved(host, whole, _ON_HOST), *_moved(gpu, whole, _ON_GPU)]}
    machine = differences({FactGroup.RUNNER: base.environment}, {FactGroup.RUNNER: head.environment})
    return replace(
        one,
        # Two traces alone have no results. One sample of their total is no move unless a part stands out.
        run_move=Move(_TRACED_TIME, *whole) if moved and not one.points else one.run_move,
        operators=in_order(moved.values(), whole.delta),
        environment=list(dict.fromkeys([*one.environment, *machine])),
        sources=[*one.sources, head.source],
    )


def _paired(base: traces.Trace, head: traces.Trace) -> list[Operator]:
    """Return the operators of both sides. Head is scaled to base's number of iterations."""
    scale = base.iterations / head.iterations if base.iterations and head.iterations else 1.0
    sides = [{(one.name, one.on_gpu): one for one in trace.operators} for trace in (base, head)]
    has_kernels = any(on_gpu for side in sides for _, on_gpu in side)
    every = []
    for name, on_gpu in sides[0] | sides[1]:
        if on_gpu or not has_kernels or _WAITS_FOR_THE_GPU not in name:
            old, new = (side.get((name, on_gpu), _ABSENT) for side in sides)
            calls = Times(old.calls, new.calls if scale == 1 else round(new.calls * scale, 2))
            every.append(Operator(name, Times(old.own_ms, new.own_ms * scale), on_gpu, calls=calls))
    return every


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
