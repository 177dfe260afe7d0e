"""A Chrome trace of `torch.profiler`, summed into calls and own time per operator and GPU kernel.

Kineto writes an event of phase "X" for each span of time, with `ts` and `dur` in microseconds. Spans of one
thread nest. A GPU event shares its `correlation` with the call that launched it.
"""

import gzip
import io
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from operator import attrgetter
from pathlib import Path
from typing import Any, ClassVar, Literal

import msgspec

from benchlens.errors import BenchlensError
from benchlens.evidence import Evidence
from benchlens.readers.entries import DAMAGE, Entry, cause_of
from benchlens.readers.limits import MB, OverLimitError
from benchlens.readers.parsed import BadFileError, Parsed, RowOrigin
from benchlens.readers.records import text
from benchlens.text import decode

MAX_TRACE_BYTES = 512 * MB  # after gunzipping
OUTSIDE_OPERATORS = "(outside operators)"  # stands for the time that no operator covers, such as Python's

_TRACE_NAME = re.compile(r"([._]trace|_rank_\d+)\.json$")
_TRACE_START = re.compile(rb'"(traceEvents|deviceProperties)"\s*:|^\W*\[\s*\{.{0,500}?"ph"\s*:', re.DOTALL)
_EAGER_RUN, _COMPILED_RUN, _STEP = "expected", "actual", "ProfilerStep#"

# Kineto's categories in lower case. It wrote "Kernel", "Memcpy" and "Memset" until 2022.
_GPU_WORK = {"kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset"}
# These repeat time that other events hold. Python frames are there only with `with_stack`, and would
# take own time away from the operators of just one side.
_NOT_WORK = {"trace", "gpu_user_annotation", "python_function", "overhead", "cuda_sync"}

# Parts of a name that change with every compilation, each with what takes its place.
_GENERATED = {
    r"^## Call CompiledFxGraph .*": "CompiledFxGraph",
    r"^(Torch-Compiled Region): .*": r"\1",
    r"^(?:graph_\d+_)?((?:triton|cpp|cutlass|halide)_.*?)(?:_\d+)?(?:_(?:\d+[dec]+)+\d*)?$": r"\1",
}


class OperatorTotal(msgspec.Struct, frozen=True, array_like=True):
    name: str
    on_gpu: bool
    calls: int
    own_ms: float  # without the operators that it called


class Trace(Evidence, frozen=True):
    stored_as: ClassVar[str] = "traces"

    iterations: int  # how many runs of the model the totals cover; 0 when the trace does not mark them
    environment: dict[str, str]
    digest: str
    # In the store they are an attachment: a night can hold thousands of traces, and an answer needs few.
    operators: Sequence[OperatorTotal] = ()

    def file(self, of: Literal["trace", "operators"]) -> str:
        return f"{self.digest}.{of}.json.gz"


class _Arguments(msgspec.Struct, gc=False):
    correlation: int | str | None = None


class _Event(msgspec.Struct, gc=False):
    """Only these fields are decoded, which is what keeps a large trace quick and small."""

    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str | None = 0
    tid: int | str | None = 0
    ts: float = 0.0
    dur: float | None = None
    args: _Arguments | None = None


class _Document(msgspec.Struct, rename={"events": "traceEvents", "devices": "deviceProperties"}):
    events: list[_Event]
    devices: list[dict[str, Any]] = []
    cuda_driver_version: Any = None
    cuda_runtime_version: Any = None
    hip_driver_version: Any = None
    hip_runtime_version: Any = None

    def environment(self) -> dict[str, str]:
        facts = {
            "GPU": ", ".join(sorted({text(device.get("name")) for device in self.devices})),
            "CUDA driver": text(self.cuda_driver_version),
            "CUDA runtime": text(self.cuda_runtime_version),
            "HIP driver": text(self.hip_driver_version),
            "HIP runtime": text(self.hip_runtime_version),
        }
        return {name: value for name, value in facts.items() if value}


def is_trace(entry: Entry) -> bool:
    if entry.suffix not in (".json", ".trace", ""):
        return False
    if entry.suffix and entry.folder.endswith("profiler_traces"):
        return True
    start = b""
    with suppress(*DAMAGE):
        start = entry.head().replace(b"\0", b"")  # UTF-16 has a zero beside each letter
    # Only an empty or damaged file goes by its name, as results of a distributed run may have such a name.
    return bool(_TRACE_START.search(start) if start else _TRACE_NAME.search(entry.base_name))


def parse(entry: Entry) -> Parsed:
    """Return the summary, with its operators and the trace itself attached."""
    data = _content(entry)
    packed, digest = gzip.compress(data, compresslevel=1, mtime=0), sha256(data).hexdigest()[:24]
    document = _document(data)
    del data
    operators, iterations = _operator_totals(document.events)
    trace = Trace(iterations, document.environment(), digest, source=entry.name, config={})
    trace.attachments[trace.file("trace")] = packed
    trace.attachments[trace.file("operators")] = gzip.compress(msgspec.json.encode(operators), mtime=0)
    return Parsed("profiler trace", evidence=[(RowOrigin(entry.name, ""), trace)])


def is_trace_file(path: Path) -> bool:
    try:
        return path.is_file() and is_trace(_entry_at(path))
    except DAMAGE:
        return False


def read_file(path: Path) -> Trace:
    """Return the summary of a trace that is not to be stored."""
    if not is_trace_file(path):
        raise BenchlensError(f"{path} is not a profiler trace. Name two traces, or two sets of results.")
    try:
        document = _document(_content(_entry_at(path)))
        operators, iterations = _operator_totals(document.events)
    except (BenchlensError, *DAMAGE) as error:
        raise BenchlensError(f"Cannot read {path}: {cause_of(error)}.") from None
    return Trace(iterations, document.environment(), "", operators, source=path.as_posix(), config={})


def _entry_at(path: Path) -> Entry:
    return Entry(path.as_posix(), path.stat().st_size, open=lambda: io.BufferedReader(io.FileIO(path)))


def _content(entry: Entry) -> bytes:
    try:
        return entry.content(MAX_TRACE_BYTES)
    except OverLimitError:
        limit = f"{MAX_TRACE_BYTES // MB} MB"
        raise OverLimitError(f"the trace is over the limit of {limit}; profile fewer iterations") from None


def _document(data: bytes) -> _Document:
    content = data if data.isascii() else decode(data)  # which spares most traces a copy
    try:
        found = msgspec.json.decode(content, type=_Document | list[_Event], strict=False)
    except msgspec.DecodeError as error:
        raise BadFileError(f"the profiler trace is damaged or cut short: {error}") from None
    return found if isinstance(found, _Document) else _Document(found)


def _operator_totals(events: Iterable[_Event]) -> tuple[list[OperatorTotal], int]:
    """Return the totals of the compiled run, or of the whole trace if it marks none, and its iterations."""
    host: list[_Event] = []
    gpu: list[_Event] = []
    for event in events:
        if event.ph == "X" and event.dur is not None and (category := event.cat.lower()) not in _NOT_WORK:
            (gpu if category in _GPU_WORK else host).append(event)
    if compiled_runs := [event for event in host if event.name == _COMPILED_RUN]:
        host, gpu = _during(compiled_runs, host, gpu)
    elif any(event.name == _EAGER_RUN for event in host):
        raise BadFileError("the profiler trace holds the eager run, but no compiled one")
    if not host and not gpu:
        raise BadFileError("the profiler trace holds no operator or kernel")
    iterations = len(compiled_runs) or sum(event.name.startswith(_STEP) for event in host)
    kernels = ((event, event.dur or 0.0) for event in gpu)
    return [*_totals(_own_times(host), on_gpu=False), *_totals(kernels, on_gpu=True)], iterations


def _during(runs: list[_Event], host: list[_Event], gpu: list[_Event]) -> tuple[list[_Event], list[_Event]]:
    """Return the events of these runs. A kernel belongs where it was launched, as it may run much later."""
    runs = sorted(runs, key=lambda run: run.ts)
    starts, ends = [run.ts for run in runs], [run.ts + (run.dur or 0.0) for run in runs]

    def is_inside(time: float) -> bool:
        place = bisect_right(starts, time) - 1
        return place >= 0 and time < ends[place]

    launches = {event.args.correlation: event.ts for event in host if event.args and event.args.correlation}

    def launch_time(kernel: _Event) -> float:
        return launches.get(kernel.args.correlation or 0, kernel.ts) if kernel.args else kernel.ts

    return (
        [event for event in host if is_inside(event.ts)],
        [kernel for kernel in gpu if is_inside(launch_time(kernel))],
    )


def _own_times(events: Iterable[_Event]) -> Iterator[tuple[_Event, float]]:
    """Yield each event with its duration less those of the events directly inside it."""
    threads: defaultdict[object, list[_Event]] = defaultdict(list)
    for event in events:
        threads[event.pid, event.tid].append(event)
    for thread in threads.values():
        thread.sort(key=attrgetter("dur"), reverse=True)  # of two that start together, the outer is first
        thread.sort(key=attrgetter("ts"))
        own = [event.dur or 0.0 for event in thread]
        enclosing: list[tuple[int, float]] = []  # each with its end
        for place, event in enumerate(thread):
            length = own[place]
            # The middle decides, because rounded times let neighbours overlap a little.
            while enclosing and enclosing[-1][1] <= event.ts + length / 2:
                enclosing.pop()
            if enclosing:
                own[enclosing[-1][0]] -= length
            enclosing.append((place, event.ts + length))
        yield from zip(thread, own, strict=True)


def _totals(microseconds: Iterable[tuple[_Event, float]], *, on_gpu: bool) -> list[OperatorTotal]:
    calls: Counter[str] = Counter()
    time: defaultdict[str, float] = defaultdict(float)
    for event, own in microseconds:
        name = _stable_name(event.name)
        calls[name] += 1
        time[name] += max(own, 0.0)
    return [OperatorTotal(name, on_gpu, calls[name], round(time[name] / 1000, 6)) for name in sorted(calls)]


@lru_cache(maxsize=2**14)
def _stable_name(name: str) -> str:
    """Return the name without what the compiler numbers: `triton_poi_fused_add` for `..._add_12`."""
    if name == _COMPILED_RUN or name.startswith(_STEP):
        return OUTSIDE_OPERATORS
    for pattern, replacement in _GENERATED.items():
        name = re.sub(pattern, replacement, name)
    return name
