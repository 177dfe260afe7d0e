"""A log as numbered, cleaned lines. Work on every line runs in Arrow, which matches with RE2."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens.errors import BenchlensError
from benchlens.logs.content import as_utf8
from benchlens.logs.prefixes import learn_prefix
from benchlens.masking import masked_bytes

MAX_LOG_BYTES = 512 * 2**20
MAX_LOG_LINES = 20_000_000
MAX_LINE_CHARS = 4000
MAX_QUERY_CHARS = 2000

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]

_BATCH_BYTES = 2 * 2**20
_BATCH_LINES = 100_000
_TAKEN_BYTES = 16 * 2**20
_SAMPLE_LINES = 400
_SAMPLED_AROUND = (b"Traceback (most recent", b"loading model: ")
_THREADS = 2  # Arrow releases the GIL
_TIMESTAMP = r"^(?:\[?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)\]? ?)?"
# GitHub's timestamp, as in "2026-01-05T03:00:17.1234567Z ", by its punctuation.
_STAMP_MARKS, _STAMP_WIDTH = {4: "-", 10: "T", 19: ".", 27: "Z", 28: " "}, 29
_COLOUR = r"\x1b\[[0-9;?]*[A-Za-z]|\x{FEFF}"  # and the byte order mark
_BAR = (
    r"(?:\r?(?:loading model|running benchmark): |(?:^|\r)(?:[^\s:]+ ){0,3}[^\s:]+: |^|\r) *"
    r"(?:\d+%(?:\|[^|\r]*\|)? *[\w.]+/[\w.]+|[\d.]+[kMG]?(?:it|B)) \[[\d:]+(?:<[\d:?]+)?, [^\[\]\r]*\] *"
)
_DECORATED = r"[\x1b\r\x{FEFF}]|\[[\d:]+[<,]|^\[?\d{4}-\d\d-\d\dT"


@dataclass(frozen=True)
class Line:
    number: int
    text: str


class Log:
    """Lines are counted from 1. `data` is the file in UTF-8, without its secrets."""

    def __init__(self, data: bytes) -> None:
        if len(data) > MAX_LOG_BYTES:
            raise BenchlensError(
                f"The log is over {MAX_LOG_BYTES // 2**20} MB. Split it, for example by job."
            )
        self.data = self.utf8 = masked_bytes(as_utf8(data))
        self._offsets = _line_offsets(self.utf8)
        self.line_count = len(self._offsets) - 1

    @property
    def nbytes(self) -> int:
        """The memory that the log holds once it has been searched."""
        return 2 * len(self.utf8) + self._offsets.nbytes

    def window(self, first: int, last: int) -> list[Line]:
        """Return those of lines `first` to `last` that exist. Only they are cleaned, so paging is quick."""
        first, last = max(first, 1), min(last, self.line_count)
        if first > last:
            return []
        texts = shorten(self._clean(first - 1, last))
        return [Line(number, text) for number, text in enumerate(texts, first)]

    def lines(self, numbers: Numbers) -> list[Line]:
        return list(map(Line, numbers.tolist(), shorten(self.take(numbers))))

    def search(self, query: str, regex: bool = False) -> Sequence[int]:
        """Return the numbers of the lines that match, ignoring case."""
        found: list[int] = self.matching(_query_pattern(query, regex)).tolist() if query else []
        return found

    @cached_property
    def texts(self) -> pa.ChunkedArray:
        """Every line, cleaned but not cut. Batches keep the copies that cleaning makes small."""
        starts = np.searchsorted(self._offsets, np.arange(0, len(self.utf8), _BATCH_BYTES))
        edges = np.unique([*starts, self.line_count])
        with ThreadPoolExecutor(_THREADS) as pool:
            return pa.chunked_array(list(pool.map(self._clean, edges[:-1], edges[1:])), pa.large_string())

    def matching(self, pattern: str) -> Numbers:
        return np.flatnonzero(matches(self.texts, pattern)) + 1

    def matching_raw(self, pattern: str) -> Numbers:
        """Like `matching`, before cleaning: colours and progress bars also say where a line belongs."""
        return np.flatnonzero(matches(_split(self.utf8, self._offsets), pattern)) + 1

    def take(self, numbers: Numbers) -> pa.Array:
        """Return the cleaned lines with these ascending numbers, without joining the batches first."""
        wanted = np.zeros(self.line_count, bool)
        wanted[numbers - 1] = True
        return self.texts.filter(wanted).combine_chunks()

    def batches(self, numbers: Numbers) -> list[tuple[int, int]]:
        """Return the start and stop of each slice of `numbers` whose lines are small enough to copy."""
        sizes = np.cumsum(np.diff(self._offsets)[numbers - 1])
        starts = np.flatnonzero(np.diff(sizes // _TAKEN_BYTES, prepend=-1))
        return list(pairwise([*starts.tolist(), len(numbers)]))

    @cached_property
    def _prefix(self) -> str:
        """Learnt from both ends of the log and from around the first lines that are sure to show it."""
        places = [0, len(self.utf8), *map(self.utf8.find, _SAMPLED_AROUND)]
        sampled = np.zeros(self.line_count + 2, bool)
        for line in np.searchsorted(self._offsets, places):
            sampled[max(line - _SAMPLE_LINES, 0) + 1 : min(line + _SAMPLE_LINES, self.line_count) + 1] = True
        edges = np.flatnonzero(np.diff(sampled)).reshape(-1, 2)
        sample = pa.concat_arrays([self._unstamped(start, stop) for start, stop in edges])
        return learn_prefix(_without_colours(pc.utf8_slice_codeunits(sample, 0, MAX_LINE_CHARS)))

    def _clean(self, start: int, stop: int) -> pa.Array:
        lines = self._unstamped(start, stop)
        if self._prefix:
            lines = _remove(_without_colours(lines), self._prefix)
        decorated = pc.match_substring_regex(lines, _DECORATED)
        return pc.replace_with_mask(lines, decorated, _undecorate(lines.filter(decorated)))

    def _unstamped(self, start: int, stop: int) -> pa.Array:
        """Return lines as text, without their ends or GitHub's timestamp."""
        utf8, offsets = self.utf8, self._offsets[start : stop + 1]
        try:
            lines = _split(utf8, offsets).cast(pa.large_string())
        except pa.ArrowInvalid:
            utf8 = utf8[offsets[0] : offsets[-1]].decode(errors="replace").encode()
            offsets = _line_offsets(utf8)
            lines = _split(utf8, offsets).cast(pa.large_string())
        # Nearly every line needs no more than a slice, which is many times quicker than a regular expression.
        octets, stamped = np.frombuffer(utf8, np.uint8), np.diff(offsets) >= _STAMP_WIDTH
        for place, char in _STAMP_MARKS.items():
            stamped &= octets.take(offsets[:-1] + place, mode="clip") == ord(char)
        if stamped.any():
            rest = pc.binary_replace_slice(lines, 0, _STAMP_WIDTH, "")
            lines = rest if stamped.all() else pc.if_else(stamped, rest, lines)
        return pc.ascii_rtrim(lines, "\r\n")


def spans(text: str, query: str, regex: bool = False) -> list[tuple[int, int]]:
    """Return the start and end, in characters, of each match that `Log.search` would find in a line."""
    if not query:
        return []
    # Arrow reports only a first match, so fence every match with a character that no line holds.
    line = pa.array([text[:MAX_LINE_CHARS].replace("\n", " ")])
    fenced = pc.replace_substring_regex(line, _query_pattern(query, regex), "\n\\0\n")
    pieces = fenced.cast(pa.binary())[0].as_py().decode(errors="ignore").split("\n")
    edges = list(accumulate(map(len, pieces)))
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=False) if start < end]


def matches(texts: pa.Array | pa.ChunkedArray, pattern: str) -> Mask:
    def scan(start: int) -> Mask:
        return np.asarray(pc.match_substring_regex(texts.slice(start, _BATCH_LINES), pattern), dtype=bool)

    if len(texts) <= _BATCH_LINES:
        return scan(0)
    with ThreadPoolExecutor(_THREADS) as pool:
        return np.concatenate(list(pool.map(scan, range(0, len(texts), _BATCH_LINES))))


def shorten(texts: pa.Array) -> list[str]:
    cut = pc.utf8_slice_codeunits(texts, 0, MAX_LINE_CHARS + 1).to_pylist()
    return [text if len(text) <= MAX_LINE_CHARS else text[: MAX_LINE_CHARS - 1] + "…" for text in cut]


def _line_offsets(data: bytes) -> Numbers:
    """Return where each line starts, and where the last one ends."""
    octets = np.frombuffer(data, np.uint8)
    offsets = [np.zeros(1, np.int64)]
    for start in range(0, len(data), _BATCH_BYTES):
        offsets.append(np.flatnonzero(octets[start : start + _BATCH_BYTES] == ord("\n")) + start + 1)
        if sum(map(len, offsets)) - 1 > MAX_LOG_LINES:
            raise BenchlensError(f"The log has over {MAX_LOG_LINES:,} lines. Split it, for example by job.")
    if data and not data.endswith(b"\n"):
        offsets.append(np.array([len(data)]))
    return np.concatenate(offsets)


def _split(data: bytes, offsets: Numbers) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def _undecorate(lines: pa.Array) -> pa.Array:
    """Drop colours and redraws. Of a progress bar, keep a message glued to it, or else its last state."""
    lines = _remove(_without_colours(lines), _TIMESTAMP)
    messages = _remove(lines, _BAR)
    bar_only = pc.match_substring_regex(messages, r"^\s*$")
    lines = pc.ascii_rtrim(pc.if_else(bar_only, lines, messages), "\r")
    return _remove(lines, r"^.*\r")


def _without_colours(lines: pa.Array) -> pa.Array:
    coloured = pc.match_substring_regex(lines, _COLOUR)
    return pc.replace_with_mask(lines, coloured, _remove(lines.filter(coloured), _COLOUR))


def _remove(lines: pa.Array, pattern: str) -> pa.Array:
    return pc.replace_substring_regex(lines, pattern, "")


def _query_pattern(query: str, regex: bool) -> str:
    """Return the RE2 pattern for what a user typed, or say what is wrong with it."""
    if len(query) > MAX_QUERY_CHARS:
        raise BenchlensError(f"The search is over {MAX_QUERY_CHARS:,} characters. Shorten it.")
    pattern = query if regex else "".join(rf"\x{{{ord(char):x}}}" for char in query)
    check_regex(pattern)
    return f"(?i){pattern}"


def check_regex(pattern: str) -> None:
    try:
        matches(pa.array([""]), pattern)
    except pa.ArrowInvalid as error:
        reason = str(error).removeprefix("Invalid regular expression: ")
        raise BenchlensError(f"This is not a valid regular expression (RE2): {reason}") from None
