"""The Inductor harness's performance and accuracy CSVs, in every layout since August 2022."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from benchlens.readers.inductor.harness_lines import (
    DEFAULT_BACKEND,
    KEYS,
    OUTCOME_COLUMN,
    HarnessTable,
    add_lines,
    is_word,
)
from benchlens.readers.inductor.names import (
    ACCURACY,
    PERFORMANCE,
    config_from_name,
    label_from_name,
    target_from_name,
)
from benchlens.readers.parsed import BadFileError, BadLine, Format, NotResultsError, Parsed
from benchlens.readers.platforms import PLATFORMS
from benchlens.readers.sheets import Header, Lines, PlainLines, find_header, tables_below, unended_line
from benchlens.readers.typed_values import plain_name
from benchlens.status_codes import NOT_FAILURES

_SEVEN_COLUMNS = (*KEYS, "speedup", "abs_latency", "compilation_latency", "compression_ratio")
_FIRST_DATA_LINE = re.compile(
    rf'[\s,;]*"?(?:{"|".join(PLATFORMS)})(?::\d+)?"? *([,;\t])[^,;\t\n]+\1 *"?\d+"? *\1', re.IGNORECASE
)
_SUMMARY_NAME = re.compile(r"(summary|merged|combined|concat\w*|(?<![a-z])all(?![a-z]))[^/]*$", re.IGNORECASE)
_DERIVED_TABLE = re.compile(r"(^|/)(sorted|tolerance)_[^/]*$|_(coverage|profile_compiler)_[^/]*$")


@dataclass
class ResultSheet:
    """A file of the harness, whose meaning may still depend on its siblings."""

    name: str
    header: Header  # with no names when the file has none
    tables: Sequence[tuple[tuple[str, ...], Lines | PlainLines]]  # each header's names, and its lines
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


def load_sheet(
    text: str, header: Header | None, name: str, reserve: Callable[[], None]
) -> ResultSheet | None:
    """Return the sheet, or None when the file is not the harness's. `reserve` may refuse it for its size."""
    if header is None and (start := _FIRST_DATA_LINE.match(text)):
        header = Header((), start[1], 0, 0)
    if header is None:
        if (
            find_header(text, lambda names: "name" in names and ACCURACY in names)
            or "expected_accuracy" in name
        ):
            raise NotResultsError("a baseline of expected accuracy, which no run measured")
        if target_from_name(name) and "device" in config_from_name(name):
            raise BadFileError("expected a header with dev, name, and speedup or accuracy", 1)
        return None
    if _DERIVED_TABLE.search(name):
        raise NotResultsError("a table that the harness derives from its results")
    reserve()
    parsed = Parsed(Format.INDUCTOR_PERFORMANCE)
    tables = [
        (names, lines if isinstance(lines, PlainLines) else list(lines))
        for names, lines in tables_below(text, header, is_header, parsed)
    ]
    tables = [(names, lines) for names, lines in tables if any(lines)]
    target = _target(header.names, name, tables[0][1] if tables else [])
    parsed.format = Format.INDUCTOR_ACCURACY if target == ACCURACY else Format.INDUCTOR_PERFORMANCE
    return ResultSheet(name, header, tables, target, config_from_name(name), unended_line(text), parsed)


def joined_copies(sheets: Sequence[ResultSheet]) -> list[str]:
    """Return the files that only repeat the lines of others, as a job's summary of all its configs does."""
    summaries = [
        sheet
        for sheet in sheets
        if "device" not in sheet.named and (_SUMMARY_NAME.search(sheet.name) or len(sheet.tables) > 1)
    ]
    if not summaries:
        return []
    originals = {tuple(cells[:4]) for sheet in sheets if "device" in sheet.named for _, cells in sheet.lines}
    return [
        sheet.name
        for sheet in summaries
        if sheet.tables and all(tuple(cells[:4]) in originals for _, cells in sheet.lines)
    ]


def parse_sheets(sheets: Sequence[ResultSheet], overrides: Mapping[str, str]) -> Iterator[Parsed]:
    """Yield the results of each of the sheets of one directory or zip."""
    _tell_apart(sheets)
    timed = [sheet.named for sheet in sheets if any(_is_timed(sheet, names) for names, _ in sheet.tables)]
    for sheet in sheets:
        for names, below in sheet.tables:
            lines = list(below)
            columns = names or _missing_header(sheet, lines, sheets)
            # Intel's CI adds a last column that is headed by the file's name, and then joins the files.
            in_header = config_from_name(columns[-1]) if columns[-1].endswith(".csv") else {}
            named = {**(sheet.named if "device" in sheet.named else in_header or sheet.named), **overrides}
            if "backend" not in named:
                advice = f"the name gives no backend, so it is {DEFAULT_BACKEND!r}. Use --set backend=NAME."
                sheet.parsed.assumptions.append(advice)
            if fitted := _fitted(sheet, columns, lines):
                target, delimiter = _target(columns, "", []), sheet.header.delimiter
                table = HarnessTable(target, columns, fitted, named, sheet.named in timed, delimiter)
                add_lines(table, sheet.parsed)
                if fitted[-1][0] == sheet.unended_line:
                    sheet.parsed.unended_model = plain_name(fitted[-1][1][columns.index("name")])
        yield sheet.parsed


def _is_timed(sheet: ResultSheet, names: Sequence[str]) -> bool:
    return "speedup" in names if names else sheet.target == PERFORMANCE


def _fitted(sheet: ResultSheet, columns: Sequence[str], lines: Lines) -> Lines:
    """Return the lines at the header's width, and note those that cannot be brought to it."""
    width, outcome = len(columns), OUTCOME_COLUMN[_target(columns, "", [])]
    named_width = max(index for index, column in enumerate(columns) if column) + 1
    known = max(map(columns.index, ("name", outcome))) + 1
    bad_lines, fitted = sheet.parsed.bad_lines, []
    if lines[-1][0] == sheet.unended_line and (fault := _sign_of_a_cut(lines[-1][1], named_width, columns)):
        bad_lines.append(BadLine(sheet.unended_line, f"{fault}; the file seems to be cut short"))
        lines = lines[:-1]
    for line in lines:
        if len(line[1]) == width:
            fitted.append(line)
            continue
        number, cells = line
        mismatch = f"the line has {len(cells)} fields where {named_width} are expected"
        if len(cells) < known or (sheet.header.names and any(cells[width:])):
            bad_lines.append(BadLine(number, mismatch))
        elif len(cells) >= named_width:
            fitted.append((number, (cells + [""] * width)[:width]))
        else:
            # Placeholders are short. Any other short line is in an unknown layout past its outcome.
            if any(cells[known:]):
                bad_lines.append(BadLine(number, f"{mismatch}, so only its {outcome} is read"))
            filler = "0" if cells[known - 1] == "0.0000" else ""
            fitted.append((number, cells[:known] + [filler] * (width - known)))
    return fitted


def _sign_of_a_cut(cells: list[str], width: int, columns: Sequence[str]) -> str:
    if len(cells) < width and cells[-1] != "0.0000":
        return f"the line has {len(cells)} fields where {width} are expected"
    word = cells[-1].lower() if len(cells) <= len(columns) and columns[len(cells) - 1] == ACCURACY else "pass"
    if word not in NOT_FAILURES and any(whole.startswith(word) for whole in NOT_FAILURES):
        return f"the accuracy {word!r} is only the start of a word"
    return ""


def _target(columns: Sequence[str], name: str, lines: Lines | PlainLines) -> str:
    if columns:
        return PERFORMANCE if "speedup" in columns else ACCURACY
    words = {cells[3].lower() for _, cells in lines if len(cells) > 3 and is_word(cells[3])}
    return target_from_name(name) or (ACCURACY if words - {"infra_error"} else PERFORMANCE)


def _missing_header(sheet: ResultSheet, lines: Lines, siblings: Sequence[ResultSheet]) -> tuple[str, ...]:
    """Return the header that the harness left out because its first model failed."""
    width = max(max(index for index, cell in enumerate(cells) if cell) for _, cells in lines) + 1
    if sheet.target == PERFORMANCE and width == len(_SEVEN_COLUMNS):
        return _SEVEN_COLUMNS
    layouts = {other.header.names for other in siblings if other.target == sheet.target}
    layouts = {names for names in layouts if len(names) == width}
    if len(layouts) == 1:
        return layouts.pop()
    outcome = OUTCOME_COLUMN[sheet.target]
    if width > len(KEYS) + 1:
        sheet.parsed.assumptions.append(
            f"it has no header, and no file beside it names its {width} columns, so only {outcome} is read."
        )
    return (*KEYS, outcome)


def _tell_apart(sheets: Sequence[ResultSheet]) -> None:
    """Make freely named files backends of their own where they would overwrite each other's models."""
    groups = defaultdict(list)
    for sheet in sheets:
        if not sheet.named:
            groups[sheet.name.rpartition("/")[0]].append(sheet)
    for group in groups.values():
        models = [model for sheet in group for model in _models(sheet)]
        if len(set(models)) < len(models) and len({label_from_name(sheet.name) for sheet in group}) > 1:
            for sheet in group:
                sheet.named = {"backend": label_from_name(sheet.name) or DEFAULT_BACKEND}


def _models(sheet: ResultSheet) -> set[tuple[str, str]]:
    place = (sheet.header.names or KEYS).index("name")
    return {(sheet.target, cells[place]) for _, cells in sheet.lines if len(cells) > place}
