"""A Chrome trace of `torch.profiler`, summed into the time of each operator and into parts of the wall time.

A span has `ts` and `dur` in microseconds, and those of one thread nest. Work on the GPU shares its
`correlation` with the call that launched it, and belongs to the innermost operator around that call.
"""

import gzip
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from itertools import chain, product
from operator import attrgetter
from typing import Any, ClassVar, Literal, TypeVar

import msgspec

from benchlens.evidence import Evidence
from benchlens.readers.entries import DAMAGE, Entry
from benchlens.readers.limits import MB, OverLimitError
from benchlens.readers.parsed import BadFileError, Parsed, RowOrigin
from benchlens.readers.records import text
from benchlens.text import decode

MAX_TRACE_BYTES = 512 * MB  # after gunzipping
OUTSIDE_OPERATORS = "(outside operators)"  # stands for the time that no operator covers, such as Python's
IDLE = "idle"

_TRACE_NAME = re.compile(r"([._]trace|_rank_\d+)\.json$")
_TRACE_KEY = re.compile(rb'"(traceEvents|deviceProperties)"\s*:')
_LIST_OF_EVENTS = re.compile(rb'\W*\[\s*\{.{0,500}?"ph"\s*:', re.DOTALL)
_LONGEST_PREAMBLE = MB // 2  # a tool that rewrites a trace may put keys of its own first

_EAGER_RUN, _MARKS = "expected", ("actual", r"ProfilerStep#\d+", "step")
# Kineto's categories in lower case. It wrote "Kernel", "Memcpy", "Memset" and "Runtime" until 2022.
_COPIES = {"gpu_memcpy", "memcpy"}
_GPU_WORK = {"kernel", "gpu_memset", "memset", *_COPIES}
_RUNTIME = {"cuda_runtime", "cuda_driver", "xpu_runtime", "runtime"}
# These repeat time that other events hold. Python frames are there only with `with_stack`, and would
# take own time away from the operators of just one side.
_NOT_WORK = {"trace", "gpu_user_annotation", "python_function", "overhead", "cuda_sync"}
_COMMUNICATION = re.compile(r"[nr]ccl|cross_device_reduce|deep_ep|nvshmem", re.IGNORECASE)
_NO_OPERATORS = ("Torch-Compiled Region", "CompiledF", OUTSIDE_OPERATORS)  # each holds a whole graph
_MOST_INPUTS = 50

# Parts of a name that change with every compilation, each with what takes its place.
_GENERATED = {
    f"^({'|'.join(_MARKS)})$": OUTSIDE_OPERATORS,
    r"^## Call CompiledFxGraph .*": "CompiledFxGraph",
    r"^(Torch-Compiled Region): .*": r"\1",
    r"^(?:graph_\d+_)?((?:triton|cpp|cutlass|halide)_.*?)(?:_\d+)?(?:_(?:\d+[dec]+)+\d*)?$": r"\1",
}

Interval = tuple[float, float]
T = TypeVar("T")
_START = attrgetter("ts")


class _Arguments(msgspec.Struct, gc=False, rename={"dtypes": "Input type", "shapes": "Input Dims"}):
    correlation: int | str | None = None
    dtypes: msgspec.Raw = msgspec.Raw()
    shapes: msgspec.Raw = msgspec.Raw()


class Event(msgspec.Struct, gc=False, eq=False):
    """Only these fields are decoded, which is what keeps a large trace quick and small."""

    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str | None = 0
    tid: int | str | None = 0
    ts: float = 0.0
    dur: float = -1.0  # only spans have one
    args: _Arguments | None = None

    @property
    def span(self) -> Interval:
        return self.ts, self.ts + self.dur


class OperatorTotal(msgspec.Struct, frozen=True, array_like=True):
    name: str
    on_gpu: bool
    calls: float
    own_ms: float  # without the operators that it called
    kernels: Sequence["OperatorTotal"] = ()  # a kernel that no operator launched has none, and stands for one
    inputs: Sequence[tuple[str, str]] = ()  # the dtypes and shapes that it was called with, the usual first


class Trace(Evidence, frozen=True):
    stored_as: ClassVar[str] = "traces"

    iterations: int  # how many runs of the model the totals cover; 0 when the trace does not mark them
    environment: dict[str, str]
    digest: str
    # In the store they are an attachment: a night can hold thousands of traces, and an answer needs few.
    operators: Sequence[OperatorTotal] = ()
    # The parts of the wall time, in ms. A stored summary without them is made anew from its trace.
    time: dict[str, float] = msgspec.field(default_factory=dict)
    calls: dict[str, int] = msgspec.field(default_factory=dict)  # of the GPU's runtime

    def file(self, of: Literal["trace", "operators"]) -> str:
        return f"{self.digest}.{of}.json.gz"


class _Document(msgspec.Struct, rename={"events": "traceEvents", "devices": "deviceProperties"}):
    events: list[Event]
    devices: list[dict[str, Any]] = []
    cuda_driver_version: Any = None
    cuda_runtime_version: Any = None
    hip_driver_version: Any = None
    hip_runtime_version: Any = None

    def environment(self) -> dict[str, str]:
        facts = {"GPU": ", ".join(sorted({text(device.get("name")) for device in self.devices}))}
        for maker, part in product(("cuda", "hip"), ("driver", "runtime")):
            facts[f"{maker.upper()} {part}"] = text(getattr(self, f"{maker}_{part}_version"))
        return {name: value for name, value in facts.items() if value}


def is_trace(entry: Entry) -> bool:
    if entry.suffix not in (".json", ".trace", ""):
        return False
    if entry.suffix and entry.folder.endswith("profiler_traces"):
        return True
    start = b""
    with suppress(*DAMAGE), entry.decompressed() as file:
        start = file.read(_LONGEST_PREAMBLE)
    # Only an empty or damaged file goes by its name, as results of a distributed run may have such a name.
    if not (start := start.replace(b"\0", b"")):  # UTF-16 has a zero beside each letter
        return bool(_TRACE_NAME.search(entry.base_name))
    return bool(_TRACE_KEY.search(start) or _LIST_OF_EVENTS.match(start))


def parse(entry: Entry) -> Parsed:
    """Return the summary, with its operators and the trace itself attached."""
    data = content_of(entry)
    whole = summarise(data, entry.name)
    trace = msgspec.structs.replace(whole, digest=sha256(data).hexdigest()[:24], operators=())
    trace.attachments[trace.file("trace")] = gzip.compress(data, compresslevel=1, mtime=0)
    trace.attachments[trace.file("operators")] = gzip.compress(msgspec.json.encode(whole.operators), mtime=0)
    return Parsed("profiler trace", evidence=[(RowOrigin(entry.name, ""), trace)])


def summarise(data: bytes, source: str) -> Trace:
    content = data if data.isascii() else decode(data)  # which spares most traces a copy
    try:
        found = msgspec.json.decode(content, type=_Document | list[Event], strict=False)
    except msgspec.DecodeError as error:
        raise BadFileError(f"the profiler trace is damaged or cut short: {error}") from None
    document = found if isinstance(found, _Document) else _Document(found)
    iterations, operators, time, calls = totals_of(document.events)
    return Trace(iterations, document.environment(), "", operators, time, calls, source=source, config={})


def content_of(entry: Entry) -> bytes:
    try:
        return entry.content(MAX_TRACE_BYTES)
    except OverLimitError:
        limit = f"{MAX_TRACE_BYTES // MB} MB"
        raise OverLimitError(f"the trace is over the limit of {limit}; profile fewer iterations") from None


def totals_of(events: Iterable[Event]) -> tuple[int, list[OperatorTotal], dict[str, float], dict[str, int]]:
    """Sum the harness's compiled runs, or else the profiler's steps, or else the whole trace: see `Trace`."""
    host: list[Event] = []
    gpu: list[Event] = []
    for event in events:
        event.cat = category = event.cat.lower()
        if event.ph == "X" and event.dur >= 0 and category not in _NOT_WORK:
            (gpu if category in _GPU_WORK else host).append(event)
    host.sort(key=attrgetter("dur"), reverse=True)  # of two that start together, the outer is first
    host.sort(key=_START)
    marks = _marks(host)
    for event in chain(host, gpu):
        event.name = _stable_name(event.name)
    launched = _with_launches(gpu, host)
    # A profiler that is stopped early leaves a last step in which nothing ran.
    runs = [
        (mark, _during(mark, host), _during(mark, launched, key=lambda pair: pair[1].ts)) for mark in marks
    ]
    if runs := [run for run in runs if run[2] or any(map(_is_work, run[1]))]:
        host, launched = [one for run in runs for one in run[1]], [one for run in runs for one in run[2]]
        # A run lasts until its last kernel ends, unless that is only late because earlier work held the GPU.
        others = sorted({*gpu} - {kernel for kernel, _ in launched}, key=_START)
        earlier = _covered(one.span for run in runs for one in _during(run[0], others))
        spans = [run[0].span for run in runs]
        with_kernels = ((run.ts, max(one.ts + one.dur for one, _ in own)) for run, _, own in runs if own)
        wall = max(_covered(spans), _covered(chain(spans, with_kernels)) - earlier)
    elif every := [*host, *(kernel for kernel, _ in launched)]:
        wall = max(one.ts + one.dur for one in every) - min(map(_START, every))
    else:
        raise BadFileError("the profiler trace holds no operator or kernel")
    operators, calls = _operators(host, launched)
    return len(runs), operators, _time(wall, host, [kernel for kernel, _ in launched]), calls


def _marks(host: list[Event]) -> list[Event]:
    """Return the spans that each hold one run of the model."""
    names = {event.name for event in host}
    if _EAGER_RUN in names and _MARKS[0] not in names:
        raise BadFileError("the profiler trace holds the eager run, but no compiled one")
    own = next(filter(None, ({name for name in names if re.fullmatch(mark, name)} for mark in _MARKS)), set())
    marks: list[Event] = []
    for event in (one for one in host if one.name in own):
        if not marks or event.ts + event.dur / 2 >= marks[-1].span[1]:  # another thread may repeat it
            marks.append(event)
    return marks


def _during(mark: Event, by_start: list[T], key: Callable[[Any], float] = _START) -> list[T]:
    start, end = (bisect_left(by_start, time, key=key) for time in mark.span)
    return by_start[start:end]


def _with_launches(gpu: list[Event], host: list[Event]) -> list[tuple[Event, Event]]:
    """Pair work with its launch, or with itself. What was launched before the trace began is left out."""
    launches = {one.args.correlation: one for one in host if one.args and one.args.correlation}
    first = min((one for one in launches if isinstance(one, int)), default=0)
    numbered = ((kernel, (kernel.args and kernel.args.correlation) or 0) for kernel in gpu)
    own = (pair for pair in numbered if not (isinstance(pair[1], int) and 0 < pair[1] < first))
    return sorted(((one, launches.get(number, one)) for one, number in own), key=lambda pair: pair[1].ts)


def _is_work(event: Event) -> bool:
    return event.cat not in _RUNTIME and event.name != OUTSIDE_OPERATORS


def _operators(
    host: list[Event], launched: list[tuple[Event, Event]]
) -> tuple[list[OperatorTotal], dict[str, int]]:
    """Return the operators on the host and on the GPU, and the calls of the GPU's runtime."""
    own: defaultdict[str, float] = defaultdict(float)
    inputs: defaultdict[str, Counter[tuple[bytes, bytes]]] = defaultdict(Counter)
    calls, launchers = [], {}
    # For each thread, the events that are open, each with its end and the innermost operator.
    threads: defaultdict[object, list[tuple[float, str, Event | None]]] = defaultdict(list)
    for event in host:
        name, length, around = event.name, event.dur, threads[event.pid, event.tid]
        # The middle decides, because rounded times let neighbours overlap a little.
        while around and around[-1][0] <= event.ts + length / 2:
            around.pop()
        _, parent, operator = around[-1] if around else (0.0, "", None)
        if event.cat in _RUNTIME:
            launchers[event] = None if "GraphLaunch" in name else operator
            # A wait is no work. Other calls stay in their caller's time, so that CUDA and ROCm are alike.
            if "Synchronize" in name or "Memcpy" in name:
                own[parent] -= length
                name += f" in {operator.name}" if operator else ""
            calls.append(name)
            continue
        own[name] += length
        own[parent] -= length
        is_operator = event.cat != "user_annotation" and not name.startswith(_NO_OPERATORS)
        around.append((event.ts + length, name, event if is_operator else operator))
        if event.args and event.args.shapes:
            inputs[name][bytes(event.args.dtypes), bytes(event.args.shapes)] += 1

    counts = Counter(event.name for event in host if event.cat not in _RUNTIME)
    shapes = {name: _inputs(inputs[name]) for name in counts}
    operators = [
        OperatorTotal(name, False, counts[name], _ms(own[name]), (), shapes[name]) for name in sorted(counts)
    ]
    kernels: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    callers = set()
    for kernel, launch in launched:
        callers.add(caller := launchers.get(launch) or kernel)
        kernels[caller.name]["" if caller is kernel else kernel.name].append(kernel.dur)
    for name, count in sorted(Counter(caller.name for caller in callers).items()):
        beneath = [
            OperatorTotal(one, True, len(times), _ms(sum(times)))
            for one, times in sorted(kernels[name].items())
        ]
        ms = round(sum(one.own_ms for one in beneath), 6)
        beneath = [one for one in beneath if one.name]
        operators.append(OperatorTotal(name, True, count, ms, beneath, shapes.get(name, ())))
    return operators, dict(Counter(calls))


def _ms(microseconds: float) -> float:
    return round(max(microseconds, 0.0) / 1000, 6)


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
        kinds["copy" if one.cat in _COPIES else _kind_of_kernel(one.name)].append(one.span)
    if not gpu:
        kinds = {"operators": [one.span for one in host if _is_work(one)]}
    parts: dict[str, float] = {}
    so_far: list[Interval] = []
    for name, intervals in kinds.items():
        so_far += intervals
        parts[name] = _covered(so_far) - sum(parts.values()) if intervals else 0.0
    parts[IDLE if gpu else "outside operators"] = wall - sum(parts.values())
    return {name: _ms(time) for name, time in parts.items()}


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


@lru_cache(maxsize=2**14)
def _stable_name(name: str) -> str:
    """Return the name without what the compiler numbers: `triton_poi_fused_add` for `..._add_12`."""
    for pattern, replacement in _GENERATED.items():
        name = re.sub(pattern, replacement, name)
    return name
