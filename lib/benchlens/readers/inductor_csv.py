"""The Inductor harness's performance and accuracy CSVs, in every layout since August 2022."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import compress

from benchlens.errors import BenchlensError
from benchlens.readers import inductor
from benchlens.readers.inductor_names import (
    ACCURACY,
    PERFORMANCE,
    PLATFORMS,
    config_from_name,
    label_from_name,
    target_from_name,
)
from benchlens.readers.parsed import BadFileError, BadLine, NotResultsError, Parsed, Result
from benchlens.readers.sheets import Header, column_name, lines_below
from benchlens.readers.spelling import NO_VALUE, Numbers, whole_number

_KEYS = ("dev", "name", "batch_size")
_SEVEN_COLUMNS = (*_KEYS, "speedup", "abs_latency", "compilation_latency", "compression_ratio")
_FIRST_DATA_LINE = re.compile(
    rf'[\s,;]*"?(?:{"|".join(PLATFORMS)})(?::\d+)?"? *([,;\t])[^,;\t\n]+\1 *"?\d+"? *\1', re.IGNORECASE
)
_DERIVED_TABLE = re.compile(r"(^|/)(sorted|tolerance)_[^/]*$|_(coverage|profile_compiler)_[^/]*$")
_WORD = re.compile(r"[A-Za-z_]\w*")


@dataclass
class ResultSheet:
    """A file that is split into cells, but whose meaning may still depend on its siblings."""

    name: str
    target: str
    columns: tuple[str, ...]  # empty when the file has no header
    lines: list[tuple[int, list[str]]]
    numbers: Numbers | None  # None when `float` reads every number of the file
    unterminated: bool  # whether the last line lacks its line end
    named: dict[str, str]


def is_header(names: Sequence[str]) -> bool:
    # The lists of expected accuracy have `name` and `accuracy` too, but no `dev`.
    return "name" in names and ("speedup" in names or (ACCURACY in names and "dev" in names))


def load(text: str, header: Header | None, name: str) -> ResultSheet | None:
    """Split a file into cells, or return None when it is not the harness's."""
    if header is None and (start := _FIRST_DATA_LINE.match(text)):
        header = Header((), start[1], 0, 0)
    if header is None:
        if target_from_name(name) and "device" in config_from_name(name):
            raise BadFileError("expected a header with dev, name, and speedup or accuracy", 1)
        return None
    if _DERIVED_TABLE.search(name):
        raise NotResultsError("a table that the harness derives from its results")
    lines = list(lines_below(text, header))
    numbers = None
    if header.delimiter != "," or '"' in text:
        numbers = Numbers.settled_by({cell for _, cells in lines for cell in cells}, header.delimiter)
    target = _target(header.names, name, lines)
    unterminated = not text.endswith(("\n", "\r"))
    return ResultSheet(name, target, header.names, lines, numbers, unterminated, config_from_name(name))


def parse(sheets: Sequence[ResultSheet], overrides: Mapping[str, str]) -> Iterator[Parsed]:
    """Yield the results of each of the sheets of one directory or zip."""
    _tell_apart(sheets)
    timed = [sheet.named for sheet in sheets if sheet.target == PERFORMANCE and sheet.lines]
    for sheet in sheets:
        parsed = Parsed(f"Inductor {sheet.target} CSV")
        named = {**sheet.named, **overrides}
        if "backend" not in named:
            parsed.assumptions.append(
                f"the name gives no backend, so it is {inductor.DEFAULT_BACKEND!r}. Use --set backend=NAME."
            )
        columns = sheet.columns or _missing_header(sheet, sheets, parsed)
        wanted = inductor.MEASUREMENTS
        if sheet.target == ACCURACY:
            wanted = frozenset() if sheet.named in timed else inductor.COUNTERS
        _LineReader(sheet, named, wanted, parsed).read(columns)
        yield parsed


class _LineReader:
    def __init__(
        self, sheet: ResultSheet, named: Mapping[str, str], wanted: frozenset[str], parsed: Parsed
    ) -> None:
        self._sheet, self._wanted, self._parsed = sheet, wanted, parsed
        self._numbers = sheet.numbers or Numbers()
        self._config = cache(lambda dev, tag: inductor.config_of(named, dev.lower(), tag))

    def read(self, columns: tuple[str, ...]) -> None:
        self._use(columns)
        latest: dict[object, Result] = {}
        for number, cells in self._sheet.lines:
            try:
                if result := self._result(number, cells):
                    latest[result.config, result.model] = result
            except BenchlensError as error:
                self._parsed.bad_lines.append(BadLine(number, str(error)))
        self._parsed.results = list(latest.values())

    def _use(self, columns: tuple[str, ...]) -> None:
        self._columns = columns
        self._is_wanted = [column in self._wanted for column in columns]
        self._metrics = list(compress(columns, self._is_wanted))
        self._width = max(index for index, column in enumerate(columns) if column) + 1
        self._outcome = "speedup" if self._sheet.target == PERFORMANCE else ACCURACY
        # A column that the file lacks points at the empty cell that is appended to each line.
        self._places = [
            columns.index(column) if column in columns else -1 for column in (*_KEYS, "tag", self._outcome)
        ]

    def _result(self, number: int, cells: list[str]) -> Result | None:
        if len(cells) != self._width and self._starts_anew(cells):
            return None
        fitted = cells if len(cells) == self._width else self._fit(number, cells)
        fitted = [*fitted, ""]
        dev, model, batch, tag, outcome = (fitted[place] for place in self._places)
        if not batch.isdigit() and self._starts_anew(cells):
            return None
        if not model or (not dev and "dev" in self._columns):
            raise BenchlensError("the line names no model" if dev else "the line names no device")
        config, batch_size = self._config(dev, tag), self._batch_size(batch)
        if self._sheet.target == ACCURACY:
            counters = self._measurements(fitted) if self._metrics else {}
            return inductor.accuracy_result(config, model, batch_size, outcome, counters)
        word = outcome if _WORD.fullmatch(outcome) else ""
        if word:
            fitted[self._places[-1]] = ""
        return inductor.performance_result(config, model, batch_size, word, self._measurements(fitted))

    def _starts_anew(self, cells: list[str]) -> bool:
        """Take up a header in the middle of a file, as `cat` leaves it when it joins shards."""
        names = tuple(map(column_name, cells)) if "name" in map(str.lower, cells) else ()
        if not is_header(names):
            return False
        self._sheet.target = _target(names, "", [])
        self._wanted = inductor.MEASUREMENTS if self._sheet.target == PERFORMANCE else frozenset()
        self._use(names)
        return True

    def _fit(self, number: int, cells: list[str]) -> list[str]:
        """Return a line at the header's width."""
        mismatch = f"the line has {len(cells)} fields where {self._width} are expected"
        if len(cells) > self._width:
            if self._sheet.columns and any(cells[len(self._columns) :]):
                raise BenchlensError(mismatch)
            return cells[: self._width]
        if self._sheet.unterminated and number == self._sheet.lines[-1][0] and cells[-1] != "0.0000":
            raise BenchlensError(f"{mismatch}; the file seems to be cut short")
        # Placeholders are short. Any other short line is in an unknown layout past its outcome.
        known = self._places[-1] + 1
        if len(cells) < known:
            raise BenchlensError(mismatch)
        if any(cells[known:]):
            self._parsed.bad_lines.append(BadLine(number, f"{mismatch}, so only its {self._outcome} is read"))
        return cells[:known] + [""] * (self._width - known)

    def _measurements(self, cells: list[str]) -> dict[str, float]:
        wanted = list(compress(cells, self._is_wanted))
        if self._sheet.numbers is None:
            try:
                numbers = dict(zip(self._metrics, map(float, wanted), strict=True))
                if math.isfinite(sum(numbers.values())):
                    return numbers
            except ValueError:
                pass  # an empty cell, or one that needs the closer look below
        found = zip(self._metrics, map(self._measurement, self._metrics, wanted), strict=True)
        return {metric: number for metric, number in found if number is not None}

    def _measurement(self, metric: str, cell: str) -> float | None:
        try:
            return None if not cell or cell.lstrip("-").lower() == "inf" else self._numbers.parse(cell)
        except BenchlensError as error:
            raise BenchlensError(f"{metric}: {error}") from None

    def _batch_size(self, cell: str) -> int | None:
        if cell.isdecimal() and len(cell) < 10:
            return int(cell) or None
        with suppress(BenchlensError):  # it can be a list of shapes
            return whole_number(self._numbers.parse(cell))
        return None


def _target(columns: Sequence[str], name: str, lines: list[tuple[int, list[str]]]) -> str:
    if columns:
        return PERFORMANCE if "speedup" in columns else ACCURACY
    words = {cells[3].lower() for _, cells in lines if len(cells) > 3 and _WORD.fullmatch(cells[3])}
    return target_from_name(name) or (ACCURACY if words - {"infra_error", *NO_VALUE} else PERFORMANCE)


def _missing_header(sheet: ResultSheet, siblings: Sequence[ResultSheet], parsed: Parsed) -> tuple[str, ...]:
    """Return the header that the harness left out because its first model failed."""
    width = max(max(index for index, cell in enumerate(cells) if cell) for _, cells in sheet.lines) + 1
    if sheet.target == PERFORMANCE and width == len(_SEVEN_COLUMNS):
        return _SEVEN_COLUMNS
    layouts = {
        other.columns for other in siblings if other.target == sheet.target and len(other.columns) == width
    }
    if len(layouts) == 1:
        return layouts.pop()
    outcome = "speedup" if sheet.target == PERFORMANCE else ACCURACY
    if width > len(_KEYS) + 1:
        parsed.assumptions.append(
            f"it has no header, and no file beside it names its {width} columns, so only {outcome} is read."
        )
    return (*_KEYS, outcome)


def _tell_apart(sheets: Sequence[ResultSheet]) -> None:
    """Make freely named files backends of their own where they would overwrite each other's models."""
    groups = defaultdict(list)
    for sheet in sheets:
        if not sheet.named:
            groups[sheet.name.rpartition("/")[0]].append(sheet)
    for group in groups.values():
        models = [model for sheet in group for model in _models(sheet)]
        if len(set(models)) < len(models):
            for sheet in group:
                sheet.named = {"backend": label_from_name(sheet.name) or inductor.DEFAULT_BACKEND}


def _models(sheet: ResultSheet) -> set[tuple[str, str]]:
    place = (sheet.columns or _KEYS).index("name")
    return {(sheet.target, cells[place]) for _, cells in sheet.lines if len(cells) > place}
