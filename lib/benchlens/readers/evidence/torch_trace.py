"""The structured log that PyTorch writes under `TORCH_TRACE`: what the compiler did, and why.

A record is a line with a JSON object, whose first key is its kind. The lines below it that begin with a tab
are its payload. A log can be large, so it is read a block at a time, and only a few kinds are decoded.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa
from msgspec.structs import replace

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

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


class CompileLog(Evidence, frozen=True):
    stored_as: ClassVar[str] = "compiles"

    digest: str
    began: float  # of several logs of one model, the last counts
    breaks: list[Finding]
    recompiles: dict[str, list[Finding]]  # by function
    cuda_graph_skips: list[str]
    inputs: dict[str, tuple[str, str]]  # the dtype and shape of each tensor that the first frame was given
    setup: dict[str, str]  # versions, and each part's settings as JSON, which is decoded only if it differs
    options: dict[str, str]  # the settings that were not the default while a graph was compiled
    phases: dict[str, float]  # seconds by stack, as in "outer;inner", each including the phases inside it

    def content(self, attachment: Callable[[str], bytes]) -> bytes:
        return bytes(pa.input_stream(pa.py_buffer(attachment(f"{self.digest}.zst")), "zstd").read())


def is_torch_trace(entry: Entry) -> bool:
    return FILE_NAME in entry.base_name or (entry.suffix == ".log" and bool(_RECORD.match(entry.head())))


def parse(entry: Entry) -> Parsed:
    """Return the summary, with the log itself attached. One that is cut short would lack breaks it had."""
    log, packed = CompileLog("", 0, [], {}, [], {}, {}, {}, {}, source=entry.name, config={}), []
    reader = _Reader(log)
    for block in map(masked_bytes, _blocks(entry)):
        packed.append(pa.compress(block, "zstd", asbytes=True))
        try:
            for record in _NEXT_RECORD.split(block):
                reader.add(record)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise BadFileError("the TORCH_TRACE log is damaged or cut short") from None
    if not (reader.began or log.setup):
        raise NotResultsError("a TORCH_TRACE log of a process that compiled nothing")
    if any(reader.open_phases.values()):
        raise BadFileError("the TORCH_TRACE log ends in the middle of a compilation")
    digest = sha256(content := b"".join(packed)).hexdigest()[:24]
    pieces: list[Evidence] = [
        replace(log, digest=digest, began=reader.began, attachments={f"{digest}.zst": content})
    ]
    if graphs := list(reader.came_from_cache.values()) or [False] * bool(log.options):
        pieces.append(CacheUse(sum(graphs) / len(graphs), source=entry.name, config={}))
    return Parsed("TORCH_TRACE log", evidence=[(RowOrigin(entry.name, ""), piece) for piece in pieces])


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


class _Reader:
    """Fills in a summary, record by record."""

    def __init__(self, log: CompileLog) -> None:
        self.log, self.began = log, 0.0
        self.open_phases: dict[object, list[tuple[str, float]]] = defaultdict(list)
        self.came_from_cache: dict[bytes, bool] = {}
        self._tensor: dict[str, Any] = {}
        self._function_of_frame: dict[str, str] = {}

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
            for part, name, value in _OPTION.findall(payload[:20_000].decode(errors="replace")):
                self.log.options.setdefault(f"{part}.{name}", value.strip("'\r"))
        elif kind in ("describe_tensor", "describe_source") and not self.log.setup:
            own = json.loads(line[match.end() :])[kind]
            if kind == "describe_tensor":
                self._tensor = own
            elif self._tensor.get("id") == own["id"] and not self._tensor.get("is_parameter"):
                dtype, name = self._tensor["dtype"], re.sub(r"^L\['(\w+)'\]", r"\1", own["source"])
                self.log.inputs[name] = dtype.removeprefix("torch."), str(self._tensor["size"])

    def _add_event(self, event: dict[str, Any]) -> None:
        stack, time = self.open_phases[event.get("pid"), event.get("tid")], event["ts"] / 1e6
        self.began = self.began or time
        if event["ph"] == "B":
            name = event.get("args", {}).get("fn_name") or event["name"]
            stack.append((f"{stack[-1][0]};{name}" if stack else name, time))
            self.log.phases.setdefault(stack[-1][0], 0.0)  # they are kept in the order in which they began
        elif event["ph"] == "E" and stack:
            path, start = stack.pop()
            self.log.phases[path] += time - start

    def _add_break(self, text: str) -> None:
        if place := _BREAK.search(text):
            frames = [frame for frame in _FRAME.findall(text) if frame[:2] == place.groups()]
            *_, function, code = frames[-1] if frames else ("", "")
            reason = next((match[1] for pattern in _REASONS if (match := pattern.search(text))), "no reason")
            found = _finding(place[1], place[2], function, reason, text)._replace(code=code.strip())
            if all(one.place != found.place for one in self.log.breaks):
                self.log.breaks.append(found)

    def _add_metrics(self, metrics: dict[str, Any]) -> None:
        log = self.log
        if skip := metrics.get("cudagraph_skip_reason"):
            log.cuda_graph_skips.append(
                _first_line(re.sub(r"^skipping cudagraphs (due to )?|Found from.*", "", skip))
            )
        for name, value in metrics.items():
            if name.endswith(("_version", "_config")) and value and isinstance(value, str):
                log.setup.setdefault(name, value)
        # The record of a recompile past the limit has the frame's number, but not its name.
        number = str(metrics.get("compile_id")).partition("/")[0]
        function = self._function_of_frame.setdefault(number, metrics.get("co_name") or "")
        frame = metrics.get("co_filename") or "", metrics.get("co_firstlineno") or 0
        over_limit = bool(_LIMIT.search(failure := metrics.get("fail_reason") or ""))
        if text := metrics.get("recompile_reason") or (failure if over_limit else ""):
            file, line = place.groups() if (place := _GUARD_PLACE.search(text)) else frame
            found = _finding(file, line, function, re.sub(r"^\d+/\d+: |\s+# .*", "", text), text)
            log.recompiles.setdefault(found.function, []).append(found._replace(gave_up=over_limit))
        if failure and not over_limit:
            at = metrics.get("fail_user_frame_filename"), metrics.get("fail_user_frame_lineno")
            found = _finding(at[0] or frame[0], at[1] or frame[1], function, failure, failure)
            found = next((one for one in log.breaks if one.place == found.place), found)
            log.breaks[:] = [*(one for one in log.breaks if one is not found), found._replace(gave_up=True)]


def _finding(path: str, line: str | int, function: str, reason: str, whole_text: str) -> Finding:
    """Drop what differs from one checkout to the next. A frame that resumes has a line in its name."""
    file = re.sub(r".*-packages/|.*/", "", path.replace("\\", "/"), count=1)
    function = re.sub(r"^(?:torch_dynamo_resume_in_)+(.+?)(?:_at_\d+)+$", r"\1", function)
    hint = _HINT.search(whole_text)
    return Finding(file, int(line), function, _first_line(reason), hint[1][:400] if hint else "")


def _first_line(text: str) -> str:
    line = text.strip().partition("\n")[0].strip().rstrip(".")
    return line if len(line) <= _LONGEST_TEXT else f"{line[:_LONGEST_TEXT]}…"
