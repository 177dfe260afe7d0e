"""A Chrome trace of `torch.profiler`: recognise it, decode it and summarise it."""

import gzip
import io
import re
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from benchlens.errors import BenchlensError
from benchlens.evidence import TraceSummary
from benchlens.readers.entries import DAMAGE, Entry, cause_of
from benchlens.readers.evidence.trace_events import Event, operator_totals
from benchlens.readers.limits import MB, OverLimitError
from benchlens.readers.parsed import BadFileError
from benchlens.readers.records import text
from benchlens.text import decode

MAX_TRACE_BYTES = 512 * MB  # after gunzipping

_TRACE_NAME = re.compile(r"([._]trace|_rank_\d+)\.json$")
_TRACE_START = re.compile(rb'"(traceEvents|deviceProperties)"\s*:|^\W*\[\s*\{.{0,500}?"ph"\s*:', re.DOTALL)


class _Trace(msgspec.Struct, rename={"events": "traceEvents", "devices": "deviceProperties"}):
    events: list[Event]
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
    start = entry.head().replace(b"\0", b"")  # UTF-16 has a zero beside each letter
    # An empty file has only its name to go by. Results of a distributed run may have such a name too.
    return bool(_TRACE_START.search(start) if start else _TRACE_NAME.search(entry.base_name))


def read_trace(entry: Entry) -> tuple[TraceSummary, bytes]:
    """Return the trace's summary, and the trace gzipped."""
    try:
        data = entry.content(MAX_TRACE_BYTES)
    except OverLimitError:
        limit = f"{MAX_TRACE_BYTES // MB} MB"
        raise OverLimitError(f"the trace is over the limit of {limit}; profile fewer iterations") from None
    packed, digest = gzip.compress(data, compresslevel=1, mtime=0), sha256(data).hexdigest()[:24]
    try:
        trace = msgspec.json.decode(
            data if data.isascii() else decode(data), type=_Trace | list[Event], strict=False
        )
    except msgspec.DecodeError as error:
        raise BadFileError(f"the profiler trace is damaged or cut short: {error}") from None
    del data
    if isinstance(trace, list):
        trace = _Trace(trace)
    operators, iterations = operator_totals(trace.events)
    return TraceSummary(entry.name, {}, operators, iterations, trace.environment(), digest), packed


def is_trace_file(path: Path) -> bool:
    try:
        return path.is_file() and is_trace(_entry_at(path))
    except DAMAGE:
        return False


def read_trace_file(path: Path) -> TraceSummary:
    try:
        return read_trace(_entry_at(path))[0]
    except (BenchlensError, *DAMAGE) as error:
        raise BenchlensError(f"Cannot read {path}: {cause_of(error)}.") from None


def _entry_at(path: Path) -> Entry:
    return Entry(path.as_posix(), path.stat().st_size, open=lambda: io.BufferedReader(io.FileIO(path)))
