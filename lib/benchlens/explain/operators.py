"""Find the operators and GPU kernels that account for the difference between two traces."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from benchlens.evidence import OperatorTotal, TraceSummary
from benchlens.explain.standing_out import Control, Times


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


@dataclass(frozen=True)
class OperatorChange:
    name: str
    on_gpu: bool
    base_calls: float
    head_calls: float
    base_ms: float
    head_ms: float

    @property
    def delta_ms(self) -> float:
        return self.head_ms - self.base_ms


def operator_changes(base: TraceSummary, head: TraceSummary) -> list[OperatorChange]:
    """Return what moved beyond noise, the largest first. Head is scaled to base's number of iterations."""
    scale = base.iterations / head.iterations if base.iterations and head.iterations else 1.0
    sides = [_by_name(base), _by_name(head)]
    absent = OperatorTotal("", False, 0, 0.0)
    every = []
    for name, on_gpu in sides[0] | sides[1]:
        old, new = (side.get((name, on_gpu), absent) for side in sides)
        calls = new.calls if scale == 1 else round(new.calls * scale, 2)
        every.append(OperatorChange(name, on_gpu, old.calls, calls, old.own_ms, new.own_ms * scale))
    host, gpu = ([one for one in every if one.on_gpu == place] for place in (False, True))
    # The host and the GPU work at the same time, so the longer of the two is the length of the run.
    whole = Times(*map(max, _total(host), _total(gpu)))
    kernels = _moved(gpu, whole, _ON_GPU)
    # Inductor gives a kernel's launch on the host the kernel's own name.
    launches = {kernel.name for kernel in kernels}
    found = [*kernels, *(one for one in _moved(host, whole, _ON_HOST) if one.name not in launches)]
    direction = math.copysign(1, whole.delta)
    return sorted(found, key=lambda change: (change.delta_ms * direction < 0, -abs(change.delta_ms)))


def busy_time(trace: TraceSummary) -> float:
    """Return the milliseconds of one iteration on the host or the GPU, whichever is more."""
    totals = _by_name(trace).values()
    longer = max(sum(one.own_ms for one in totals if one.on_gpu == place) for place in (False, True))
    return longer / (trace.iterations or 1)


def _by_name(trace: TraceSummary) -> dict[tuple[str, bool], OperatorTotal]:
    has_kernels = any(one.on_gpu for one in trace.operators)
    return {
        (one.name, one.on_gpu): one
        for one in trace.operators
        if not (has_kernels and not one.on_gpu and _WAITS_FOR_THE_GPU in one.name)
    }


def _times(change: OperatorChange) -> Times:
    return Times(change.base_ms, change.head_ms)


def _total(changes: list[OperatorChange]) -> Times:
    return Times(sum(one.base_ms for one in changes), sum(one.head_ms for one in changes))


def _moved(changes: list[OperatorChange], whole: Times, limits: _Limits) -> list[OperatorChange]:
    steady = [one for one in changes if one.base_calls == one.head_calls]

    def got_slower_or_faster(one: OperatorChange) -> bool:
        if abs(one.delta_ms) < max(limits.share * max(whole), limits.ms):
            return False
        control = Control.of((_times(other) for other in steady if other is not one), _total(changes))
        return control.stands_out(_times(one), limits.ratio if control.is_known else limits.ratio_alone)

    return [one for one in changes if _calls_matter(one, whole) or got_slower_or_faster(one)]


def _calls_matter(one: OperatorChange, whole: Times) -> bool:
    """Whether the calls that came or went took a notable time, and the operator's time followed them."""
    more = one.head_calls - one.base_calls
    if more * one.delta_ms <= 0:
        return False
    ms_per_call = one.head_ms / one.head_calls if more > 0 else one.base_ms / one.base_calls
    return min(abs(more) * ms_per_call, abs(one.delta_ms)) >= _LEAST_SHARE_OF_CALLS * max(whole)
