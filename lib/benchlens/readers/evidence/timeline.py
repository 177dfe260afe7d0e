"""The spans of a Kineto trace, summed into the time of each operator and into parts of the wall time.

A span has `ts` and `dur` in microseconds, and those of one thread nest. Work on the GPU shares its
`correlation` with the call that launched it, and belongs to the innermost operator around that call.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from benchlens.readers.parsed import BadFileError

OUTSIDE_OPERATORS = "(outside operators)"  # stands for the time that no operator covers, such as Python's
IDLE = "idle"

_EAGER_RUN, _COMPILED_RUN, _STEP = "expected", "actual", re.compile(r"ProfilerStep#\d+|step")
# Kineto's categories in lower case. It wrote "Kernel", "Memcpy", "Memset" and "Runtime" until 2022.
_COPIES = {"gpu_memcpy", "memcpy"}
_GPU_WORK = {"kernel", "gpu_memset", "memset", *_COPIES}
_RUNTIME = {"cuda_runtime", "cuda_driver", "xpu_runtime", "runtime"}
# These repeat time that other events hold. Python frames are there only with `with_stack`, and would
# take own time away from the operators of just one side.
_NOT_WORK = {"trace", "gpu_user_annotation", "python_function", "overhead", "cuda_sync"}
_COMMUNICATION = re.compile(r"[nr]ccl|cross_device_reduce|deep_ep|nvshmem", re.IGNORECASE)
_WRAPPERS = ("Torch-Compiled Region", "CompiledFunction")  # they hold a whole graph, and are no operator
_MOST_INPUTS = 50

# Parts of a name that change with every compilation, each with what takes its place.
_GENERATED = {
    r"^## Call CompiledFxGraph .*": "CompiledFxGraph",
    r"^(Torch-Compiled Region): .*": r"\1",
    r"^(?:graph_\d+_)?((?:triton|cpp|cutlass|halide)_.*?)(?:_\d+)?(?:_(?:\d+[dec]+)+\d*)?$": r"\1",
}

Interval = tuple[float, float]


class _Arguments(msgspec.Struct, gc=False, rename={"dtypes": "Input type", "shapes": "Input Dims"}):
    correlation: int | str | None = None
    dtypes: msgspec.Raw = msgspec.Raw()
    shapes: msgspec.Raw = msgspec.Raw()


class Event(msgspec.Struct, gc=False):
    """Only these fields are decoded, which is what keeps a large trace quick and small."""

    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str | None = 0
    tid: int | str | None = 0
    ts: float = 0.0
    dur: float | None = None
    args: _Arguments | None = None

    @property
    def end(self) -> float:
        return self.ts + (self.dur or 0.0)


class OperatorTotal(msgspec.Struct, frozen=True, array_like=True):
    name: str
    on_gpu: bool
    calls: float
    own_ms: float  # without the operators that it called
    kernels: Sequence["OperatorTotal"] = ()  # a kernel that no operator launched has none, and stands for one
    inputs: Sequence[tuple[str, str]] = ()  # the dtypes and shapes that it was called with, the usual first


class Totals(NamedTuple):
    operators: list[OperatorTotal]
    iterations: int
    time: dict[str, float]
    calls: dict[str, int]


@dataclass
class _Sum:
    calls: set[int] = field(default_factory=set)
    microseconds: float = 0.0
    kernels: defaultdict[str, "_Sum"] = field(default_factory=lambda: defaultdict(_Sum))

    def add(self, call: Event, microseconds: float) -> None:
        self.calls.add(id(call))
        self.microseconds += microseconds

    def total(self, name: str, on_gpu: bool, inputs: Sequence[tuple[str, str]] = ()) -> OperatorTotal:
        kernels = [one.total(kernel, on_gpu) for kernel, one in sorted(self.kernels.items())]
        ms = round(max(self.microseconds, 0.0) / 1000, 6)
        return OperatorTotal(name, on_gpu, len(self.calls), ms, kernels, inputs)


def totals_of(events: Iterable[Event]) -> Totals:
    """Sum the harness's compiled runs, or else the profiler's steps, or else the whole trace."""
    host: list[Event] = []
    gpu: list[Event] = []
    for event in events:
        event.cat = event.cat.lower()
        if event.ph == "X" and event.dur is not None and event.cat not in _NOT_WORK:
            (gpu if event.cat in _GPU_WORK else host).append(event)
    launches = {one.args.correlation: one for one in host if one.args and one.args.correlation}
    launched = _with_launches(gpu, launches)
    runs = _runs(host, [launch.ts for _, launch in launched])
    if runs:
        run_at = _finder(runs)
        host = [event for event in host if run_at(event.ts)]
        launched = [pair for pair in launched if run_at(pair[1].ts)]
        wall = _length_of(runs, launched, gpu)
    elif every := [*host, *(kernel for kernel, _ in launched)]:
        wall = max(one.end for one in every) - min(one.ts for one in every)
    else:
        raise BadFileError("the profiler trace holds no operator or kernel")
    operators, calls = _operators(host, launched)
    return Totals(operators, len(runs), _time(wall, host, [kernel for kernel, _ in launched]), calls)


def _length_of(runs: list[Event], launched: list[tuple[Event, Event]], gpu: list[Event]) -> float:
    """A run lasts until its last kernel ends, unless that is only late because earlier work held the GPU."""
    run_at, ends = _finder(runs), {id(run): run.end for run in runs}
    for kernel, launch in launched:
        run = id(run_at(launch.ts))
        ends[run] = max(ends[run], kernel.end)
    own = {id(kernel) for kernel, _ in launched}
    earlier = _covered((one.ts, one.end) for one in gpu if id(one) not in own and run_at(one.ts))
    with_kernels = _covered((run.ts, ends[id(run)]) for run in runs)
    return max(_covered((run.ts, run.end) for run in runs), with_kernels - earlier)


def _with_launches(gpu: list[Event], launches: dict[Any, Event]) -> list[tuple[Event, Event]]:
    """Pair work with its launch, or with itself. What was launched before the trace began is left out."""
    first = min((one for one in launches if isinstance(one, int)), default=0)
    numbered = ((kernel, kernel.args and kernel.args.correlation) for kernel in gpu)
    return [
        (kernel, launches.get(number, kernel))
        for kernel, number in numbered
        if not (isinstance(number, int) and 0 < number < first)
    ]


def _runs(host: list[Event], launch_times: list[float]) -> list[Event]:
    runs = [event for event in host if event.name == _COMPILED_RUN]
    if not runs and any(event.name == _EAGER_RUN for event in host):
        raise BadFileError("the profiler trace holds the eager run, but no compiled one")
    runs = runs or [event for event in host if _stable_name(event.name) == OUTSIDE_OPERATORS]
    runs = [one for one in runs if one.name != "step"] or runs
    # A profiler that is stopped early leaves a last step in which nothing ran.
    run_at, work = _finder(runs), (one.ts for one in host if _is_work(one))
    busy = {id(run_at(time)) for time in (*work, *launch_times)} if runs else set()
    return [run for run in runs if id(run) in busy]


def _finder(runs: list[Event]) -> Callable[[float], Event | None]:
    runs = sorted(runs, key=attrgetter("ts"))
    starts, ends = [run.ts for run in runs], [run.end for run in runs]

    def run_at(time: float) -> Event | None:
        place = bisect_right(starts, time) - 1
        return runs[place] if place >= 0 and time < ends[place] else None

    return run_at


def _is_work(event: Event) -> bool:
    return event.cat not in _RUNTIME and _stable_name(event.name) != OUTSIDE_OPERATORS


def _operators(
    host: list[Event], launched: list[tuple[Event, Event]]
) -> tuple[list[OperatorTotal], dict[str, int]]:
    """Return the operators on the host and on the GPU, and the calls of the GPU's runtime."""
    on_host, on_gpu = defaultdict[str, _Sum](_Sum), defaultdict[str, _Sum](_Sum)
    inputs: defaultdict[str, Counter[tuple[bytes, bytes]]] = defaultdict(Counter)
    calls: Counter[str] = Counter()
    launchers: dict[int, Event | None] = {id(launch): None for _, launch in launched}
    for event, parent, operator in _nested(host):
        name, length = _stable_name(event.name), event.dur or 0.0
        if event.cat in _RUNTIME:
            is_replay, may_wait = "GraphLaunch" in name, "Synchronize" in name or "Memcpy" in name
            calls[f"{name} in {_stable_name(operator.name)}" if operator and may_wait else name] += 1
            if id(event) in launchers and not is_replay:
                launchers[id(event)] = operator
            if not may_wait:  # which leaves it in its caller's own time, so that CUDA and ROCm are alike
                continue
        else:
            on_host[name].add(event, length)
            if event.args and event.args.shapes:
                inputs[name][bytes(event.args.dtypes), bytes(event.args.shapes)] += 1
        if parent:
            on_host[_stable_name(parent.name)].microseconds -= length
    for kernel, launch in launched:
        operator, length = launchers[id(launch)], kernel.dur or 0.0
        total = on_gpu[_stable_name((operator or kernel).name)]
        total.add(operator or kernel, length)
        if operator:
            total.kernels[_stable_name(kernel.name)].add(kernel, length)
    operators = [
        total.total(name, side is on_gpu, _inputs(inputs[name]))
        for side in (on_host, on_gpu)
        for name, total in sorted(side.items())
    ]
    return operators, dict(calls)


def _nested(events: Iterable[Event]) -> Iterator[tuple[Event, Event | None, Event | None]]:
    """Yield each event with the one directly around it, and with the innermost operator around it."""
    threads: defaultdict[object, list[Event]] = defaultdict(list)
    for event in events:
        threads[event.pid, event.tid].append(event)
    for thread in threads.values():
        thread.sort(key=attrgetter("dur"), reverse=True)  # of two that start together, the outer is first
        thread.sort(key=attrgetter("ts"))
        around: list[tuple[float, Event | None, Event | None]] = [(float("inf"), None, None)]
        for event in thread:
            # The middle decides, because rounded times let neighbours overlap a little.
            start, length = event.ts, event.dur or 0.0
            while len(around) > 1 and around[-1][0] <= start + length / 2:
                around.pop()
            _, parent, operator = around[-1]
            yield event, parent, operator
            if event.cat not in _RUNTIME:
                is_operator = event.cat != "user_annotation" and _is_operator(event.name)
                around.append((start + length, event, event if is_operator else operator))


def _inputs(calls: Counter[tuple[bytes, bytes]]) -> list[tuple[str, str]]:
    """Return each distinct call's tensors, as in ("float, float", "[64, 32], [32]")."""
    found = []
    for (dtypes, shapes), _ in calls.most_common(_MOST_INPUTS):
        kinds, sizes = (msgspec.json.decode(raw or b"[]") for raw in (dtypes, shapes))
        pairs = zip(kinds, sizes, strict=False) if isinstance(kinds, list) and isinstance(sizes, list) else ()
        if tensors := [(str(kind).removeprefix("c10::"), str(size)) for kind, size in pairs if size]:
            names, dimensions = zip(*tensors, strict=True)
            found.append((", ".join(dict.fromkeys(names)), ", ".join(dimensions)))
    return found


def _time(wall: float, host: list[Event], gpu: list[Event]) -> dict[str, float]:
    """Split the wall time. Where kinds of work overlap, the first in this order has the time."""
    kinds: dict[str, list[Interval]] = {"compute": [], "communication": [], "copy": []}
    for one in gpu:
        kinds["copy" if one.cat in _COPIES else _kind_of_kernel(one.name)].append((one.ts, one.end))
    if not gpu:
        kinds = {"operators": [(one.ts, one.end) for one in host if _is_work(one)]}
    parts: dict[str, float] = {}
    so_far: list[Interval] = []
    for name, intervals in kinds.items():
        so_far += intervals
        parts[name] = _covered(so_far) - sum(parts.values()) if intervals else 0.0
    parts[IDLE if gpu else "outside operators"] = wall - sum(parts.values())
    return {name: round(max(time, 0.0) / 1000, 6) for name, time in parts.items()}


def _covered(intervals: Iterable[Interval]) -> float:
    total, reached = 0.0, float("-inf")
    for start, end in sorted(intervals):
        if end > reached:
            total += end - (start if start > reached else reached)
            reached = end
    return total


@lru_cache(maxsize=2**14)
def _kind_of_kernel(name: str) -> str:
    return "communication" if _COMMUNICATION.search(name) else "compute"


def _is_operator(name: str) -> bool:
    return not name.startswith(_WRAPPERS) and _stable_name(name) not in (OUTSIDE_OPERATORS, "CompiledFxGraph")


@lru_cache(maxsize=2**14)
def _stable_name(name: str) -> str:
    """Return the name without what the compiler numbers: `triton_poi_fused_add` for `..._add_12`."""
    if name == _COMPILED_RUN or _STEP.fullmatch(name):
        return OUTSIDE_OPERATORS
    for pattern, replacement in _GENERATED.items():
        name = re.sub(pattern, replacement, name)
    return name
