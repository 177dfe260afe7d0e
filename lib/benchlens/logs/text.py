"""A log as numbered, cleaned lines. Work on every line runs in Arrow, which matches with RE2."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens.errors import BenchlensError
from benchlens.masking import masked_bytes
from benchlens.text import decode

MAX_LOG_LINES = 20_000_000
MAX_LINE_CHARS = 4000
MAX_QUERY_CHARS = 2000

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]

_BATCH_BYTES = 2 * 2**20
_SAMPLE_BYTES, _SAMPLE_LINES = 8192, 400
_SAMPLED_AROUND = (b"Traceback (most recent", b"loading model: ")
_BLANK = re.compile(rb"(?:\xef\xbb\xbf)?\s*")
_CONTROL = re.compile(rb"[\x00-\x07\x0e-\x1a]")
_MOST_CONTROL = 0.04  # half of their share in random bytes
_TIMESTAMP = r"^(?:\[?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)\]? ?)?"
_COLOUR = r"\x1b\[[0-9;?]*[A-Za-z]|\x{FEFF}"  # and the byte order mark, which joined files keep
_BAR = (
    r"(?:\r?(?:loading model|running benchmark): |(?:^|\r)(?:[^\s:]+ ){0,3}[^\s:]+: |^|\r) *"
    r"(?:\d+%(?:\|[^|\r]*\|)? *[\w.]+/[\w.]+|[\d.]+[kMG]?(?:it|B)) \[[\d:]+(?:<[\d:?]+)?, [^\[\]\r]*\] *"
)
_DECORATED = r"[\x1b\r\x{FEFF}]|\[[\d:]+[<,]|^\[?\d{4}-\d\d-\d\dT"

_KNOWN_START = "|".join(
    [
        r'Traceback \(most recent call last\)|  File ".*", line \d|[\w.]*[a-z](?:Error|Exception): ',
        r"loading model: |(?:cuda|cpu|xpu|mps) +(?:train|eval) |Run failed with return code",
        r"\S+ +(?:FAIL|IMPROVED): +\w+=|##\[\w+\]|\++ (?:python|bash) ",
        r"\[  (?:before|after)_launch|inductor: (?:before|after)_launch",
        r"Exporting \S+ model: |The benchmark config is |\[DEVICEFARM\]|INSTRUMENTATION_|Test Case '",
        # A logger's own prefix belongs to the line, since it holds the level.
        r"[DIWEFV]\d{4} \d\d:|\[\d{4}-[\d :,-]+\] (?:\[[\d/_]+\] )?[\w.]+: \[|(?:ERROR|WARNING|INFO):[\w.]+:",
        r"[DIEF] [\d:.]+ executorch:|\[\w+\.cpp:\d+\] |(?:\d{4}-)?\d\d-\d\d [\d:.]+ +\d+[ -]+\d+ ",
        r"[VDIWEFA]/[\w.]+ *\( *\d+\): |[A-Z]{4,8} \d\d-\d\d [\d:.]+ \[",
    ]
)
_END_OF_PREFIX = rf"(?:^|[\s\]|>:])(?:{_KNOWN_START})"
_LONGEST_PREFIX = 200
# Plain words before a known start are a sentence, and a warning's lines must stay marked as such.
_PREFIX_LIKE = re.compile(r"(?!.*WARN)(?:\s+$|.*(?:[\d\t|>\])]|: $))")
_PART = re.compile(r"[^\t]*\t|(?P<word>[\w.+/-]+)| +|.")
_NEIGHBOURS = 5  # lines on each side
_AGREEING = 0.8
_MOST_SHAPES = 20


class Line(NamedTuple):
    number: int
    text: str


class Log:
    """Lines count from 1. `data` is the file in UTF-8 without its secrets, and `raw` has its lines."""

    def __init__(self, data: bytes) -> None:
        try:  # most logs are UTF-8 already, and decoding would take three times their size in memory
            _split(data, np.array([0, len(data)])).validate(full=True)
        except pa.ArrowInvalid:
            data = decode(data).encode()
        # Among line feeds a carriage return redraws a progress bar. Without them it ends the line.
        if data.find(b"\n", 0, -1) < 0 and data.count(b"\r") > 2:
            data = data.rstrip(b"\n").replace(b"\r", b"\n")
        self.data = masked_bytes(data)
        self._offsets = _line_offsets(self.data)
        self.line_count = len(self._offsets) - 1
        self.numbers = range(1, self.line_count + 1)
        self.raw = _split(self.data, self._offsets)

    @property
    def nbytes(self) -> int:
        """The memory that the log holds once it has been searched."""
        return 2 * (len(self.data) + self._offsets.nbytes)

    def why_not_a_log(self) -> str:
        """Return the reason, or "" for text."""
        if _BLANK.fullmatch(self.data):
            return "not a log: the file is empty"
        head = self.data[:_SAMPLE_BYTES]
        is_binary = len(_CONTROL.findall(head)) > _MOST_CONTROL * len(head)
        return "not a log: the file is binary" if is_binary else ""

    def window(self, first: int, last: int) -> list[Line]:
        """Return those of lines `first` to `last` that exist. Only they are cleaned, so paging is quick."""
        first = max(first, 1)
        texts = shorten(self._clean(self.raw[first - 1 : max(last, 0)]))
        return [Line(number, text) for number, text in enumerate(texts, first)]

    def lines(self, numbers: Numbers) -> list[Line]:
        return list(map(Line, numbers.tolist(), shorten(self.texts.take(numbers - 1))))

    def search(self, query: str, regex: bool = False, match_case: bool = False) -> Numbers:
        return self.matching(_query_pattern(query, regex, match_case))

    def matching(self, pattern: str, lines: range | None = None) -> Numbers:
        """Return the numbers of the lines that match, among these or in the whole log."""
        lines = self.numbers if lines is None else lines
        return np.flatnonzero(matches(self.texts[lines.start - 1 : lines.stop - 1], pattern)) + lines.start

    @cached_property
    def texts(self) -> pa.Array:
        """Every line, cleaned but not cut. Batches keep the copies that cleaning makes small."""
        starts = np.searchsorted(self._offsets, np.arange(0, len(self.data) + 1, _BATCH_BYTES))
        batches = (self.raw[start:stop] for start, stop in pairwise([*starts.tolist(), self.line_count]))
        with ThreadPoolExecutor(2) as pool:  # Arrow releases the GIL
            return pa.concat_arrays(list(pool.map(self._clean, batches)))

    @cached_property
    def _prefix(self) -> str:
        """Learnt from both ends of the log and from around the first lines that are sure to show it."""
        places = [0, len(self.data), *map(self.data.find, _SAMPLED_AROUND)]
        sampled = np.zeros(self.line_count, bool)
        for line in np.searchsorted(self._offsets, places):
            sampled[max(line - _SAMPLE_LINES, 0) : line + _SAMPLE_LINES] = True
        sample = pc.utf8_slice_codeunits(_unstamped(self.raw.filter(sampled)), 0, MAX_LINE_CHARS)
        return _learn_prefix(remove(sample, _COLOUR))

    def _clean(self, lines: pa.Array) -> pa.Array:
        lines = _unstamped(lines)
        if self._prefix:
            lines = remove(remove(lines, _COLOUR), self._prefix)
        return change_matching(lines, _DECORATED, _undecorated)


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


def matches(texts: pa.Array, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(texts, pattern), dtype=bool)


def remove(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.replace_substring_regex(texts, pattern, "")


def change_matching(texts: pa.Array, pattern: str, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Change only the lines that match, since matching is many times quicker than replacing."""
    found = matches(texts, pattern)
    return pc.replace_with_mask(texts, found, change(texts.filter(found))) if found.any() else texts


def shorten(texts: pa.Array) -> list[str]:
    cut = pc.utf8_slice_codeunits(texts, 0, MAX_LINE_CHARS + 1).to_pylist()
    return [text if len(text) <= MAX_LINE_CHARS else text[: MAX_LINE_CHARS - 1] + "…" for text in cut]


def _query_pattern(query: str, regex: bool, match_case: bool = False) -> str:
    """Return the RE2 pattern for what a user typed, or say what is wrong with it."""
    if len(query) > MAX_QUERY_CHARS:
        raise BenchlensError(f"The search is over {MAX_QUERY_CHARS:,} characters. Shorten it.")
    pattern = query if regex else "".join(rf"\x{{{ord(char):x}}}" for char in query)
    try:
        matches(pa.array([""]), pattern)
    except pa.ArrowInvalid as error:
        reason = str(error).removeprefix("Invalid regular expression: ")
        raise BenchlensError(f"This is not a valid regular expression (RE2): {reason}") from None
    return pattern if match_case else f"(?i){pattern}"


def _line_offsets(data: bytes) -> Numbers:
    """Return where each line starts, and where the last one ends."""
    octets, starts = np.frombuffer(data, np.uint8)[:-1], [np.zeros(1 if data else 0, np.int64)]
    for at in range(0, len(data), _BATCH_BYTES):
        starts.append(np.flatnonzero(octets[at : at + _BATCH_BYTES] == ord("\n")) + at + 1)
        if sum(map(len, starts)) > MAX_LOG_LINES:
            raise BenchlensError(f"The log has over {MAX_LOG_LINES:,} lines. Split it, for example by job.")
    return np.concatenate([*starts, [len(data)]])


def _split(data: bytes, offsets: Numbers) -> pa.Array:
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def _unstamped(lines: pa.Array) -> pa.Array:
    """Drop line ends and GitHub's "2026-01-05T03:00:17.1234567Z ", which is on nearly every line.

    Its punctuation has fixed places, and looking there is five times quicker than a regular expression.
    """
    octets, rest = lines.view(pa.large_binary()), pc.binary_replace_slice(lines, 0, 29, "")
    marks, end = pc.binary_slice(octets, 4, 20, step=3), pc.binary_slice(octets, 27, 29)
    stamped = pc.and_(pc.equal(marks, b"--T::."), pc.equal(end, b"Z "))
    return pc.ascii_rtrim(rest if pc.all(stamped).as_py() else pc.if_else(stamped, rest, lines), "\r\n")


def _undecorated(lines: pa.Array) -> pa.Array:
    """Drop colours and redraws. Of a progress bar, keep a message glued to it, or else its last state."""
    lines = remove(remove(lines, _COLOUR), _TIMESTAMP)
    messages = remove(lines, _BAR)
    lines = pc.if_else(matches(messages, r"^\s*$"), lines, messages)
    return remove(pc.ascii_rtrim(lines, "\r"), r"^.*\r")


def _learn_prefix(lines: pa.Array) -> str:
    """Return a regular expression for the prefixes of these lines; "" when they have none.

    There is no list of prefixes. Some lines are known to begin a certain way, such as a traceback's header.
    Whatever stands before such a beginning is a prefix if the lines around it start with the same shape.
    """
    lines = lines.filter(matches(lines, r"\S"))
    ends = np.asarray(pc.find_substring_regex(lines, _END_OF_PREFIX))  # in bytes
    seen_at: dict[str, list[int]] = {}
    # The longest goes first, as with a time and a rank where other lines have only the time.
    for place in sorted(np.flatnonzero((ends > 0) & (ends < _LONGEST_PREFIX)), key=lambda at: -ends[at]):
        prefix = lines[place].as_py().encode()[: ends[place] + 1].decode()
        if _PREFIX_LIKE.match(prefix):
            seen_at.setdefault(_shape(prefix), []).append(int(place))
    if indent := pc.min(pc.find_substring_regex(lines, "[^ ]")).as_py():
        seen_at.setdefault(" " * indent, [])
    commonest = sorted(seen_at, key=lambda shape: -len(seen_at[shape]))[:_MOST_SHAPES]
    shapes = [shape for shape in seen_at if shape in commonest and _is_shared(shape, seen_at[shape], lines)]
    return f"^(?:{'|'.join(shapes)})" if shapes else ""


def _shape(prefix: str) -> str:
    """Let numbers, names, padding and tab-separated fields vary. The indentation after them does not."""

    def generalise(part: re.Match[str]) -> str:
        if part[0].endswith("\t"):
            return r"[^\t]*\t"
        if part["word"]:
            return r" *[\d.+-]+" if re.fullmatch(r"[\d.+-]+", part[0]) else r"[\w.+/-]+"
        return " +" if part[0].isspace() else rf"\x{{{ord(part[0]):x}}}"

    if prefix.isspace():
        return prefix
    body = prefix.rstrip(" ")
    gap = prefix[len(body) :]
    return " *" + _PART.sub(generalise, body.lstrip(" ")) + (f"(?:{gap}|$)" if gap else "")


def _is_shared(shape: str, places: list[int], lines: pa.Array) -> bool:
    starts_so = matches(lines, f"^{shape}")
    if shape.isspace():  # output indents parts of itself, so only an indentation of the whole is a prefix
        return bool(starts_so[1:].all())
    around = (starts_so[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1] for place in places)
    return any(near.sum() > 1 and near.mean() >= _AGREEING for near in around)
