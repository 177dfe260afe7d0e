"""A Chrome trace of `torch.profiler`: how it is recognised, and the summary that is kept of it."""

import gzip
import re
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import product
from typing import Any, ClassVar, Literal

import msgspec

from benchlens.evidence import Evidence
from benchlens.readers.entries import DAMAGE, Entry
from benchlens.readers.evidence.timeline import Event, OperatorTotal, totals_of
from benchlens.readers.limits import MB, OverLimitError
from benchlens.readers.parsed import BadFileError, Parsed, RowOrigin
from benchlens.readers.records import text
from benchlens.text import decode

MAX_TRACE_BYTES = 512 * MB  # after gunzipping

_TRACE_NAME = re.compile(r"([._]trace|_rank_\d+)\.json$")
_TRACE_KEY = re.compile(rb'"(traceEvents|deviceProperties)"\s*:')
_LIST_OF_EVENTS = re.compile(rb'\W*\[\s*\{.{0,500}?"ph"\s*:', re.DOTALL)
_LONGEST_PREAMBLE = MB // 2  # a tool that rewrites a trace may put keys of its own first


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
