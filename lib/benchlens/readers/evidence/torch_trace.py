"""The structured log that PyTorch writes under `TORCH_TRACE`: what the compiler did, and why.

A record is a line with a JSON object, whose first key is its kind. The lines below it that begin with a tab
are its payload. A log can be large, so it is read a block at a time, and only a few kinds are decoded.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from benchlens.evidence import CacheUse, Evidence
from benchlens.masking import masked_bytes
from benchlens.readers.entries import Entry
from benchlens.readers.limits import MAX_LOG_BYTES, MB, OverLimitError
from benchlens.readers.parsed import BadFileError, NotResultsError, Parsed, RowOrigin

FILE_NAME = "dedicated_log_torch_trace"  # how PyTorch begins the name of each file

_BLOCK_BYTES = 4 * MB
_NEXT_RECORD = re.compile(rb"\n(?=[^\t\r\n])")
_RECORD = re.compile(rb'\W*V\d{4} [\d:.]+ \d+ [^\]\n]*\] (?=\{"(?:artifact": \{"name": ")?([^"]+)")')
_CACHE_KEY = re.compile(rb'"key": "(\w+)"')
_BREAK = re.compile(r"Graph break in user code at (.+):(\d+)")
_REASONS = re.compile(r"(?m)^(?:.*Reason: )?(.+)\n\s*Explanation: "), re.compile(r"Reason: (.*)")
_HINT = re.compile(r"(?:Hint|\(HINT): (.*?)\)?$", re.MULTILINE)
_LIMIT = re.compile(r"recompile.?limit|cache.?size.?limit", re.IGNORECASE)
_FRAME = re.compile(r'^ *File "(.+)", line (\d+), in (\S+)\n(?: {4}(.*))?', re.MULTILINE)
_OPTION = re.compile(r"^\ttorch\._(\w+)\.config\.(\S+) = (.*)", re.MULTILINE)
_GUARD_PLACE = re.compile(r"# (\S+):(\d+) in ")
_LONGEST_TEXT = 200


class Finding(NamedTuple):
    """A graph break or a recompile."""

    file: str
    line: int
    function: str
    reason: str  # of a recompile, the guard that failed
    hint: str  # PyTorch's own
    code: str = ""
    gave_up: bool = False  # whether the frame runs without the compiler from then on


class CompileLog(Evidence, frozen=True):
    stored_as: ClassVar[str] = "compiles"

    digest: str
    began: float
    breaks: list[Finding]
    recompiles: list[Finding]
    cuda_graph_skips: list[str]
    inputs: dict[str, tuple[str, str]]  # the dtype and shape of each tensor that the first frame was given
    versions: dict[str, str]
    options: dict[str, str]  # the settings that were not the default while a graph was compiled
    settings: dict[str, str]  # the JSON of each part of the compiler; large, and decoded only if it differs
    phases: dict[str, float]  # seconds by stack, as in "outer;inner", each including the phases inside it

    @property
    def file(self) -> str:
        return f"{self.digest}.log.zst"


def is_torch_trace(entry: Entry) -> bool:
    return FILE_NAME in entry.base_name or (entry.suffix == ".log" and bool(_RECORD.match(entry.head())))


def parse(entry: Entry) -> Parsed:
    """Return the summary, with the log itself attached. One that is cut short would lack breaks it had."""
    log, packed, digest = _Log(), [], sha256()
    for block in map(masked_bytes, _blocks(entry)):
        packed.append(pa.compress(block, "zstd", asbytes=True))
        digest.update(packed[-1])
        try:
            for record in _NEXT_RECORD.split(block):
                log.add(record)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise BadFileError("the TORCH_TRACE log is damaged or cut short") from None
    if not log.began and not log.versions:
        raise NotResultsError("a TORCH_TRACE log of a process that compiled nothing")
    if any(log.open_phases.values()):
        raise BadFileError("the TORCH_TRACE log ends in the middle of a compilation")
    summary = CompileLog(
        digest.hexdigest()[:24],
        log.began,
        list(log.breaks.values()),
        log.recompiles,
        log.cuda_graph_skips,
        log.inputs,
        log.versions,
        log.options,
        log.settings,
        log.phases,
        source=entry.name,
        config={},
    )
    summary.attachments[summary.file] = b"".join(packed)
    pieces: list[Evidence] = [summary]
    if graphs := list(log.came_from_cache.values()) or log.inductor_ran * [False]:
        pieces.append(CacheUse(sum(graphs) / len(graphs), source=entry.name, config={}))
    return Parsed("TORCH_TRACE log", evidence=[(RowOrigin(entry.name, ""), piece) for piece in pieces])


def unpacked(attachment: bytes) -> bytes:
    return bytes(pa.CompressedInputStream(pa.BufferReader(attachment), "zstd").read())


def _blocks(entry: Entry) -> Iterator[bytes]:
    """Yield the content in pieces that each end with a whole record."""
    rest, size = b"", 0
    with entry.decompressed() as file:
        while more := file.read(_BLOCK_BYTES):
            if max(size := size + len(more), entry.size) > MAX_LOG_BYTES:
                raise OverLimitError(f"the TORCH_TRACE log is over the limit of {MAX_LOG_BYTES // MB} MB")
            rest += more
            if end := rest.rfind(b"\nV", -len(more)) + 1:
                yield rest[:end]
                rest = rest[end:]
    if rest:
        yield rest


class _Log:
    """What the records have said so far."""

    def __init__(self) -> None:
        self.began, self.inductor_ran = 0.0, False
        self.breaks: dict[tuple[str, int], Finding] = {}
        self.recompiles: list[Finding] = []
        self.cuda_graph_skips: list[str] = []
        self.inputs: dict[str, tuple[str, str]] = {}
        self.versions: dict[str, str] = {}
        self.options: dict[str, str] = {}
        self.settings: dict[str, str] = {}
        self.phases: dict[str, float] = defaultdict(float)
        self.open_phases: dict[object, list[tuple[str, float]]] = defaultdict(list)
        self.came_from_cache: dict[bytes, bool] = {}
        self._tensor: dict[str, Any] = {}

    def add(self, record: bytes) -> None:
        if not (match := _RECORD.match(record)):
            raise ValueError
        kind, (line, _, payload) = match[1].decode(), record.partition(b"\n")
        if kind == "chromium_event":
            self._add_event(json.loads(payload))
        elif kind in ("compilation_metrics", "bwd_compilation_metrics"):
            self._add_metrics(json.loads(line[match.end() :])[kind])
        elif kind == "dynamo_graph_break_reason":
            self._add_break(re.sub(r"\r?\n\t", "\n", payload.decode(errors="replace")))
        elif kind.startswith("fx_graph_cache_") and (key := _CACHE_KEY.search(payload)):
            # A graph that this process compiled earlier is no gift of a warm cache.
            self.came_from_cache.setdefault(key[1], kind.endswith("_hit"))
        elif kind == "fx_graph_runnable":  # only here are torch.compile's mode and options
            self.inductor_ran = True
            for part, name, value in _OPTION.findall(payload[:20_000].decode(errors="replace")):
                self.options.setdefault(f"{part}.{name}", value.strip("'\r"))
        elif kind in ("describe_tensor", "describe_source") and not self.versions:
            own = json.loads(line[match.end() :])[kind]
            if kind == "describe_tensor":
                self._tensor = own
            elif self._tensor.get("id") == own["id"] and not self._tensor.get("is_parameter"):
                dtype, name = self._tensor["dtype"], re.sub(r"^L\['(\w+)'\]", r"\1", own["source"])
                self.inputs[name] = dtype.removeprefix("torch."), str(self._tensor["size"])

    def _add_event(self, event: dict[str, Any]) -> None:
        stack, time = self.open_phases[event.get("pid"), event.get("tid")], event["ts"] / 1e6
        self.began = self.began or time
        if event["ph"] == "B":
            stack.append((event.get("args", {}).get("fn_name") or event["name"], time))
            self.phases[";".join(name for name, _ in stack)] += (
                0  # they are kept in the order in which they began
            )
        elif event["ph"] == "E" and stack:
            self.phases[";".join(name for name, _ in stack)] += time - stack.pop()[1]

    def _add_break(self, text: str) -> None:
        if place := _BREAK.search(text):
            frames = [frame for frame in _FRAME.findall(text) if frame[:2] == place.groups()]
            *_, function, code = frames[-1] if frames else ("", "")
            reason = next((match[1] for pattern in _REASONS if (match := pattern.search(text))), "")
            found = _finding(place[1], place[2], function, reason, text)._replace(code=code.strip())
            self.breaks.setdefault(found[:2], found)

    def _add_metrics(self, metrics: dict[str, Any]) -> None:
        if skip := metrics.get("cudagraph_skip_reason"):
            self.cuda_graph_skips.append(_first_line(skip))
        for name, value in metrics.items():
            if name.endswith(("_version", "_config")) and value and isinstance(value, str):
                own = self.versions if name.endswith("_version") else self.settings
                own.setdefault(name.rpartition("_")[0], value)
        function, failure = metrics.get("co_name") or "", metrics.get("fail_reason") or ""
        frame = metrics.get("co_filename") or "", metrics.get("co_firstlineno") or 0
        over_limit = bool(_LIMIT.search(failure))
        if text := metrics.get("recompile_reason") or (failure if over_limit else ""):
            place = _GUARD_PLACE.search(text)
            guard = re.sub(r"^\d+/\d+: |\s+# .*", "", text.partition("\n")[0])
            file, line = place.groups() if place else frame
            found = _finding(file, line, function, guard, text)
            self.recompiles.append(found._replace(gave_up=over_limit))
        if failure and not over_limit:
            at = metrics.get("fail_user_frame_filename"), metrics.get("fail_user_frame_lineno")
            found = _finding(at[0] or frame[0], at[1] or frame[1], function, failure, failure)
            self.breaks[found[:2]] = self.breaks.get(found[:2], found)._replace(gave_up=True)


def _finding(path: str, line: str | int, function: str, reason: str, whole_text: str) -> Finding:
    """Drop what differs from one checkout to the next. A frame that resumes has a line in its name."""
    file = re.sub(r".*-packages/|.*/", "", path.replace("\\", "/"), count=1)
    function = re.sub(r"^(?:torch_dynamo_resume_in_)+(.+?)(?:_at_\d+)+$", r"\1", function)
    hint = _HINT.search(whole_text)
    return Finding(file, int(line), function, _first_line(reason), hint[1][:400] if hint else "")


def _first_line(text: str) -> str:
    line = text.strip().partition("\n")[0].strip().rstrip(".")
    return line if len(line) <= _LONGEST_TEXT else f"{line[:_LONGEST_TEXT]}…"
