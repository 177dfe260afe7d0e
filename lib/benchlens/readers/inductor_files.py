"""The Inductor harness's files: its CSVs in every layout since August 2022, and their JSON twins."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from benchlens.readers import inductor
from benchlens.readers.inductor import ACCURACY, DEFAULT_BACKEND, KEYS, PERFORMANCE, HarnessLines
from benchlens.readers.limits import ROW_BYTES, Allowance
from benchlens.readers.parsed import BadFileError, BadLine, NotResultsError, Parsed
from benchlens.readers.records import result_values, text
from benchlens.readers.sheets import Header, Lines, find_header, mismatch, tables_below, unended_line
from benchlens.readers.typed_values import plain_name
from benchlens.readers.v3 import V3Record
from benchlens.status_codes import NOT_FAILURES
from benchlens.table import PLATFORMS

PRODUCER = "TorchInductor"

_SEVEN_COLUMNS = (*KEYS, "speedup", "abs_latency", "compilation_latency", "compression_ratio")
_FIRST_DATA_LINE = re.compile(
    rf'[\s,;]*"?(?:{"|".join(PLATFORMS)})(?::\d+)?"? *([,;\t])[^,;\t\n]+\1 *"?\d+"? *\1', re.IGNORECASE
)
_SUMMARY_NAME = re.compile(r"(summary|merged|combined|concat\w*|(?<![a-z])all(?![a-z]))[^/]*$", re.IGNORECASE)
_DERIVED_TABLE = re.compile(r"(^|/)(sorted|tolerance)_[^/]*$|_(coverage|profile_compiler)_[^/]*$")


@dataclass
class Sheet:
    """A file of the harness, whose meaning may still depend on its siblings."""

    name: str
    header: Header  # with no names when the file has none
    tables: Sequence[tuple[tuple[str, ...], Lines]]  # each header's names, and its lines
    target: str
    named: dict[str, str]
    unended_line: int | None
    parsed: Parsed

    @property
    def lines(self) -> Lines:
        return [line for _, lines in self.tables for line in lines]


def is_header(names: Sequence[str]) -> bool:
    # The lists of expected accuracy have `name` and `accuracy` too, but no `dev`.
    return "name" in names and ("speedup" in names or (ACCURACY in names and "dev" in names))


def load_sheet(text: str, header: Header | None, name: str, allowance: Allowance) -> Sheet | None:
    """Return the sheet, or None when the file is not the harness's."""
    if header is None and (start := _FIRST_DATA_LINE.match(text)):
        header = Header((), start[1], 0, 0)
    if header is None:
        lacks_device = find_header(text, lambda names: "name" in names and ACCURACY in names)
        if lacks_device or "expected_accuracy" in name:
            raise NotResultsError("a baseline of expected accuracy, which no run measured")
        if inductor.is_named_in_full(name):
            raise BadFileError("expected a header with dev, name, and speedup or accuracy", 1)
        return None
    if _DERIVED_TABLE.search(name):
        raise NotResultsError("a table that the harness derives from its results")
    # Each number becomes a row, which repeats the config in the file's name.
    row_count = max(text.count("\n"), text.count("\r")) * max(len(header.names or _SEVEN_COLUMNS) - 2, 1)
    allowance.spend(len(text) + row_count * (ROW_BYTES + 2 * len(name)))
    parsed = Parsed("")
    tables = [(names, list(lines)) for names, lines in tables_below(text, header, is_header, parsed)]
    target = _target(header.names, name, tables[0][1] if tables else [])
    parsed.format = f"Inductor {target} CSV"
    return Sheet(name, header, tables, target, inductor.config_from_name(name), unended_line(text), parsed)


def _target(columns: Sequence[str], name: str, lines: Lines) -> str:
    if columns:
        return PERFORMANCE if "speedup" in columns else ACCURACY
    words = {cells[3].lower() for _, cells in lines if len(cells) > 3 and inductor.is_word(cells[3])}
    return inductor.target_from_name(name) or (ACCURACY if words - {"infra_error"} else PERFORMANCE)


def joined_copies(sheets: Sequence[Sheet]) -> list[str]:
    """Return the files that only repeat the lines of others, as a job's summary of all its configs does."""
    unnamed = [sheet for sheet in sheets if "device" not in sheet.named and sheet.lines]
    summaries = [sheet for sheet in unnamed if _SUMMARY_NAME.search(sheet.name) or len(sheet.tables) > 1]
    named = (sheet for sheet in sheets if summaries and "device" in sheet.named)
    originals = {tuple(cells[:4]) for sheet in named for _, cells in sheet.lines}
    return [one.name for one in summaries if all(tuple(cells[:4]) in originals for _, cells in one.lines)]


def parse_sheets(sheets: Sequence[Sheet], overrides: Mapping[str, str], harness: HarnessLines) -> None:
    """Add the lines of the sheets of one directory or zip to `harness`."""
    _tell_apart(sheets)
    tables = [
        (sheet, names or _missing_header(sheet, lines, sheets), lines)
        for sheet in sheets
        for names, lines in sheet.tables
        if lines
    ]
    timed = [sheet.named for sheet, columns, _ in tables if "speedup" in columns]
    for sheet, columns, lines in tables:
        # Intel's CI adds a last column that is headed by the file's name, and then joins the files.
        in_header = inductor.config_from_name(columns[-1]) if columns[-1].endswith(".csv") else {}
        named = sheet.named if "device" in sheet.named else in_header or sheet.named
        shared, parsed = {**named, **overrides, "file": sheet.name}, sheet.parsed
        if "backend" not in shared:
            advice = f"the name gives no backend, so it is {DEFAULT_BACKEND!r}. Use --set backend=NAME."
            parsed.assumptions.append(advice)
        if fitted := _fitted(sheet, columns, lines):
            harness.add(parsed, columns, fitted, shared, sheet.named in timed, sheet.header.delimiter)
            if fitted[-1][0] == sheet.unended_line:
                parsed.unended_model = plain_name(fitted[-1][1][columns.index("name")])


def _fitted(sheet: Sheet, columns: Sequence[str], lines: Lines) -> Lines:
    """Return the lines at the header's width, and note those that cannot be brought to it."""
    width, outcome = len(columns), "speedup" if "speedup" in columns else ACCURACY
    named_width = max(index for index, column in enumerate(columns) if column) + 1
    known = max(map(columns.index, ("name", outcome))) + 1
    bad_lines, fitted = sheet.parsed.bad_lines, []
    if lines[-1][0] == sheet.unended_line and (fault := _sign_of_a_cut(lines[-1][1], named_width, columns)):
        bad_lines.append(BadLine(sheet.unended_line, f"{fault}; the file seems to be cut short"))
        lines = lines[:-1]
    for number, cells in lines:
        if len(cells) == width:
            fitted.append((number, cells))
        elif len(cells) < known or (sheet.header.names and any(cells[width:])):
            bad_lines.append(BadLine(number, mismatch(cells, named_width)))
        elif len(cells) >= named_width:
            fitted.append((number, (cells + [""] * width)[:width]))
        else:
            # Placeholders are short. Any other short line is in an unknown layout past its outcome.
            if any(cells[known:]):
                reason = f"{mismatch(cells, named_width)}, so only its {outcome} is read"
                bad_lines.append(BadLine(number, reason))
            filler = "0" if cells[known - 1] == "0.0000" else ""
            fitted.append((number, cells[:known] + [filler] * (width - known)))
    return fitted


def _sign_of_a_cut(cells: list[str], width: int, columns: Sequence[str]) -> str:
    if len(cells) < width and cells[-1] != "0.0000":
        return mismatch(cells, width)
    word = cells[-1].lower() if len(cells) <= len(columns) and columns[len(cells) - 1] == ACCURACY else "pass"
    if word not in NOT_FAILURES and any(whole.startswith(word) for whole in NOT_FAILURES):
        return f"the accuracy {word!r} is only the start of a word"
    return ""


def _missing_header(sheet: Sheet, lines: Lines, siblings: Sequence[Sheet]) -> tuple[str, ...]:
    """Return the header that the harness left out because its first model failed."""
    width = max(max(index for index, cell in enumerate(cells) if cell) for _, cells in lines) + 1
    if sheet.target == PERFORMANCE and width == len(_SEVEN_COLUMNS):
        return _SEVEN_COLUMNS
    layouts = {other.header.names for other in siblings if other.target == sheet.target}
    if len(layouts := {names for names in layouts if len(names) == width}) == 1:
        return layouts.pop()
    outcome = "speedup" if sheet.target == PERFORMANCE else ACCURACY
    if width > len(KEYS) + 1:
        sheet.parsed.assumptions.append(
            f"it has no header, and no file beside it names its {width} columns, so only {outcome} is read."
        )
    return (*KEYS, outcome)


def _tell_apart(sheets: Sequence[Sheet]) -> None:
    """Make freely named files backends of their own where they would overwrite each other's models."""
    groups = defaultdict(list)
    for sheet in sheets:
        if not sheet.named:
            groups[sheet.name.rpartition("/")[0]].append(sheet)
    for group in groups.values():
        models = [model for sheet in group for model in _models(sheet)]
        labels = [inductor.label_from_name(sheet.name) for sheet in group]
        if len(set(models)) < len(models) and len(set(labels)) > 1:
            for sheet, label in zip(group, labels, strict=True):
                sheet.named = {"backend": label or DEFAULT_BACKEND}


def _models(sheet: Sheet) -> set[tuple[str, str]]:
    place = (sheet.header.names or KEYS).index("name")
    return {(sheet.target, cells[place]) for _, cells in sheet.lines if len(cells) > place}


class _Line(NamedTuple):
    number: int | None  # where its first record is
    first: V3Record
    cells: dict[str, str]


class InductorRecords:
    """Puts the v3 records of one file, a record for each CSV cell, back together into lines."""

    def __init__(self, file_name: str, overrides: Mapping[str, str]) -> None:
        self._from_file, self._overrides = inductor.config_from_name(file_name), overrides
        self._lines: dict[tuple[object, tuple[tuple[str, str], ...]], list[_Line]] = defaultdict(list)
        self._open: dict[object, _Line] = {}

    def add(self, record: V3Record, line_number: int | None) -> None:
        column, run, extra = record.metric_name, record.run, record.extra
        named = {"device": text(extra.get("device")).lower(), **self._named(record), **self._overrides}
        group = (run.commit, run.run_id, run.attempt), tuple(named.items())
        key = (group, record.model_name, text(extra.get("output")), text(extra.get(ACCURACY)).lower())
        line = self._open.get(key)
        # The harness writes a line's cells in a row. A database returns them in any order, some twice.
        if line is None or (column in line.cells and (not run.commit or extra != line.first.extra)):
            cells = {"name": record.model_name, "batch_size": text(extra.get("batch_size"))}
            line = self._open[key] = _Line(line_number, record, cells)
            self._lines[group].append(line)
        if record.word:
            line.cells[column] = record.word
        elif values := result_values(record.metric.get("benchmark_values")):
            line.cells[column] = repr(values[-1])

    def finish(self, parsed: Parsed) -> None:
        """Add the lines to `parsed`."""
        harness = HarnessLines()
        for (_, named), lines in self._lines.items():
            timed = any("speedup" in line.cells for line in lines)
            run = min((line.first.run for line in lines), key=lambda run: (not run.run_time, run.run_time))
            for outcome in (ACCURACY, "speedup"):
                if own := [line for line in lines if outcome in line.cells]:
                    columns = list(dict.fromkeys(column for line in own for column in line.cells))
                    if outcome == ACCURACY and "speedup" in columns:  # a database mixes the two kinds
                        columns.remove("speedup")
                    rows = [(line.number, [line.cells.get(name, "") for name in columns]) for line in own]
                    settings = [line.first.settings for line in own]
                    harness.add(parsed, columns, rows, dict(named) | run._asdict(), timed, settings=settings)
        parsed.tables = harness.tables()

    def _named(self, record: V3Record) -> dict[str, str]:
        """Return what the CSV's name would give: the record's own backend is `inductor` for most variants."""
        if "device" in self._from_file:
            return self._from_file
        if output := text(record.extra.get("output")):
            return inductor.config_from_name(output)
        return {
            "suite": record.suite,
            "backend": text(record.model.get("backend")) or DEFAULT_BACKEND,
            "dtype": text(record.benchmark.get("dtype")),
            "mode": text(record.benchmark.get("mode")),
        }
