"""Tell each file's format, by its name or else by how it starts, and note what its parser made of it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Literal

import numpy as np
import pyarrow as pa

from benchlens.errors import BenchlensError
from benchlens.groups import codes, equals, with_cells, with_column
from benchlens.masking import masked
from benchlens.readers import device_logs, evidence, executorch, inductor_files, json_files, limits, tools
from benchlens.readers.entries import DAMAGE, Entry, cause_of
from benchlens.readers.facts import RUN_JSON, Options
from benchlens.readers.inductor import HarnessLines, is_named_in_full
from benchlens.readers.parsed import ROWS, BadFileError, BadLine, NotResultsError, Parsed, constant, table_of
from benchlens.readers.paths import is_archive
from benchlens.readers.records import mapping
from benchlens.readers.scanning import Location, Part
from benchlens.readers.sheets import find_header
from benchlens.readers.table_files import Tables
from benchlens.table import FileNote
from benchlens.text import decode

_CSV, _JSON, _PARQUET, _LOG, _OTHER_TEXT = "csv", "json", "parquet", "log", "text"
_BY_SUFFIX = {
    **dict.fromkeys([".csv", ".tsv"], _CSV),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], _JSON),
    **dict.fromkeys([".parquet", ".pq"], _PARQUET),
}
_LOG_SUFFIXES = (".log", ".txt", ".syslog", ".out", ".err")
# These quote errors that never happened.
_SOURCE_OR_DOCUMENT = re.compile(
    r"\.(py|ipynb|sh|c|cc|cpp|cu|h|js|css|html?|svg|md|rst|ya?ml|toml|diff|patch)"
)
_UNPACK = "an archive that is not read; unpack it, or make it a .zip or a .tar.gz"
_ADVICE = {
    **dict.fromkeys([".xlsx", ".xls", ".ods"], "workbooks are not read; save the sheet as CSV"),
    **dict.fromkeys(
        [".zip", ".zipx", ".z01", ".001", ".7z", ".rar", ".cab", ".lz4", ".lz", ".lzma"], _UNPACK
    ),
}
_MAY_HOLD_RESULTS = {"", *_BY_SUFFIX, *_ADVICE}
_A_SUMMARY = "a summary that joins other result files"
_NEIGHBOUR = re.compile(r"_graph_break\w*_deduped\.(csv|json)$")
_JOB_ID = re.compile(r"(.*[_-])?\d{4,}")
_JSON_START = re.compile(r'[\s\[]*\{\s*"')
_GITHUB_LOG = re.compile(r"\d+_(.+)\.txt")
_TITLE_LINES = 5
_RESULT_BYTES = 3 * limits.ROW_BYTES  # they are Python objects
_BAD_LINES_NAMED = 20  # for each file; the rest are counted

_Fault = Literal["skipped", "unreadable"]


class ParsedFiles:
    """What the files of a location hold. Its unchanged files are not read, but may describe the others."""

    def __init__(self, place: Location, options: Options) -> None:
        self.parsed: dict[str, Parsed] = {}
        self.notes: list[FileNote] = []
        self.logs: dict[str, tuple[Callable[[], bytes], bool]] = {}  # how to load it; is it surely a log?
        self._overrides, self._allowance = options.series, limits.Allowance()
        self._tables, self._harness = Tables(options.columns, self._allowance), HarnessLines()
        near = {entry.name: entry for part in (*place.unchanged, *place.parts) for entry in part.entries}
        self._object_at = cache(lambda name: mapping(decode(_content(near[name]))) if name in near else None)
        self._repeated = _repeated_by_neighbours(place.entries)
        self._of_tools: dict[str, Parsed] = {}
        # Inductor CSVs depend on their siblings, and a JSON file may be the twin of one: both wait.
        self._sheets: list[list[inductor_files.Sheet]] = []
        self._json_files: list[Entry] = []
        for part in place.parts:
            with self._noting(part.archive):
                self._read_part(part)
        twins = self._read_sheets()
        for entry in self._json_files:
            with self._noting(entry.name):
                self._read_json(entry, twins)
        numbered = {entry.name for part in place.parts if part.repeat for entry in part.entries}
        if not options.each_folder:
            tools.name_runs({name: own for name, own in self._of_tools.items() if name not in numbered})
        executorch.name_phones(list(self.parsed.values()), device_given="device" in options.series)

    def rows(self) -> pa.Table:
        """Hand over the rows of all files. None are kept here, or they would be in memory twice."""
        tables, self._harness = self._harness.tables(), HarnessLines()
        for name, one in self.parsed.items():
            own = [*one.tables, table_of(one.results, one.assumptions)] if one.results else one.tables
            tables += [with_column(rows, "file", constant("file", name, len(rows))) for rows in own]
            one.tables, one.results = [], []
        rows = pa.concat_tables(tables or [ROWS.empty_table()]).combine_chunks()
        table_of_row = np.repeat(np.arange(len(tables)), list(map(len, tables)))
        rows = with_column(rows, "line", pa.array(codes([table_of_row, rows["line"]])))
        return with_cells(rows, equals(rows["source"], ""), source=rows["file"].cast(pa.string()))

    def _read_part(self, part: Part) -> None:
        if part.archive:  # its directory does not show what the compressed files in it unpack to
            limits.check_archive(len(part.entries), sum(entry.stated_size() for entry in part.entries))
        self._sheets.append([])
        for entry in part.entries:
            is_of_harness = entry.suffix == ".csv" and is_named_in_full(entry.name)  # needs no look inside
            of_evidence = None if is_of_harness else evidence.reader_of(entry)
            may_be_results = entry.suffix in _MAY_HOLD_RESULTS or is_archive(entry.name)
            with self._noting(entry.name, "skipped" if may_be_results and not of_evidence else "unreadable"):
                if entry.name in self._repeated:
                    raise NotResultsError(self._repeated[entry.name])
                if of_evidence:
                    self._keep_evidence(entry, of_evidence(entry))
                elif (kind := _kind_of(entry, self._tables)) == _JSON:
                    self._json_files.append(entry)
                elif kind == _CSV:
                    with self._noting(entry.name):
                        self._read_csv(entry)
                elif kind == _PARQUET:
                    self._keep(entry.name, self._tables.parse_parquet(_content(entry)))
                else:
                    with self._noting(entry.name, "unreadable"):
                        self._read_log(entry, is_named=kind == _LOG)

    def _keep_evidence(self, entry: Entry, parsed: Parsed) -> None:
        size = sum(len(data) for _, piece in parsed.evidence for data in piece.attachments.values())
        self._allowance.spend(size // 4)  # unlike rows, they are not copied
        self._keep(entry.name, parsed, "unreadable")

    def _read_as_a_tool(self, entry: Entry, text: str) -> bool:
        if parsed := tools.parse(tools.ToolFile(entry.name, text, self._object_at, self._allowance)):
            self._of_tools[entry.name] = parsed
            self._keep(entry.name, parsed)
        return parsed is not None

    def _read_csv(self, entry: Entry) -> None:
        if self._read_as_a_tool(entry, text := decode(_content(entry))):
            return
        is_long = self._tables.is_long
        header = find_header(text, lambda names: inductor_files.is_header(names) or is_long(names))
        if not (header and is_long(header.names)):
            if sheet := inductor_files.load_sheet(text, header, entry.name, self._allowance):
                self._sheets[-1].append(sheet)
                return
            header = self._tables.any_header(text)
        lines = max(text.count("\n"), text.count("\r"))
        self._allowance.spend(len(text) + lines * (limits.ROW_BYTES + len(entry.name)))
        self._keep(entry.name, self._tables.parse_csv(text, header))

    def _read_sheets(self) -> set[str]:
        """Parse the sheets of each folder or zip, and return the twin keys of those that gave rows."""
        joined = inductor_files.joined_copies([sheet for sheets in self._sheets for sheet in sheets])
        self.notes += [FileNote(name, "not_results", _A_SUMMARY) for name in joined]
        while self._sheets:
            own = [sheet for sheet in self._sheets.pop(0) if sheet.name not in joined]
            inductor_files.parse_sheets(own, self._overrides, self._harness)
            for sheet in own:
                self._keep(sheet.name, sheet.parsed)
        return {_twin_key(name) for name, one in self.parsed.items() if one.has_lines and self._json_files}

    def _read_json(self, entry: Entry, twins: set[str]) -> None:
        if _twin_key(entry.name) in twins and b"TorchInductor" in entry.head():
            self.parsed[entry.name] = evidence.parse_twin(entry)
            raise NotResultsError("the JSON twin of a CSV file that was read")
        if not self._read_as_a_tool(entry, text := decode(_content(entry))):
            parsed = json_files.parse(text, entry.name, self._tables, self._overrides)
            size = sum(rows.nbytes + len(entry.name) * len(rows) for rows in parsed.tables)
            self._allowance.spend(size + len(parsed.results) * (_RESULT_BYTES + len(entry.name)))
            self._keep(entry.name, parsed)

    def _read_log(self, entry: Entry, *, is_named: bool) -> None:
        load = partial(entry.content, limits.MAX_LOG_BYTES)
        if not (data := load()) or data.isspace():
            raise NotResultsError("an empty log")
        text = decode(data).encode() if b"\0" in data[:4] else data  # PowerShell redirects as UTF-16
        parsed = device_logs.parse_device_log(text, entry.base_name)
        parsed.evidence += evidence.delegation.in_log(text, entry.name)
        self.logs[entry.name] = load, is_named or bool(parsed.results)
        self._keep(entry.name, parsed)

    def _keep(self, name: str, parsed: Parsed, fault: _Fault = "skipped") -> None:
        if parsed.results or parsed.tables or parsed.has_lines or parsed.evidence or name in self.logs:
            self.parsed[name] = parsed
            if model := parsed.unended_model and self._overrides.get("model", parsed.unended_model):
                remark = f"its last line, of {model}, has no line end, so it may be cut short."
                parsed.assumptions.append(remark)
            self.notes.append(FileNote(name, "read", parsed.format, unended_model=model))
        elif not parsed.bad_lines:
            self.notes.append(FileNote(name, fault, f"{parsed.format} with no results"))
        bad_lines = sorted(parsed.bad_lines, key=lambda bad: bad.line or 0)
        named, others = bad_lines[:_BAD_LINES_NAMED], bad_lines[_BAD_LINES_NAMED:]
        first_line = {bad.commit: bad.line for bad in reversed(others)}
        for commit, count in Counter(bad.commit for bad in others).items():
            named.append(BadLine(first_line[commit], f"{count:,} more bad lines", commit))
        self.notes += [FileNote(name, fault, masked(why), line, commit=commit) for line, why, commit in named]

    @contextmanager
    def _noting(self, name: str, fault: _Fault = "skipped") -> Iterator[None]:
        try:
            yield
        except NotResultsError as error:
            self.notes.append(FileNote(name, "not_results", str(error)))
        except BenchlensError as error:
            self.notes.append(FileNote(name, fault, masked(str(error)), getattr(error, "line", None)))
        except (*DAMAGE, OverflowError, csv.Error, pa.ArrowException) as error:
            self.notes.append(FileNote(name, fault, f"the file cannot be read: {cause_of(error)}"))


def _kind_of(entry: Entry, tables: Tables) -> str:
    """Return the kind of a file that is not evidence, or raise the reason why it is not read."""
    name, suffix = entry.base_name, entry.suffix
    if name.startswith("."):
        raise NotResultsError("a hidden file")
    if reason := entry.problem or _ADVICE.get(suffix):
        raise BadFileError(reason)
    if name.lower() == RUN_JSON:
        raise NotResultsError("the run's facts")
    if _NEIGHBOUR.search(name):
        raise NotResultsError("compiler diagnostics that the harness writes beside its results")
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    head = entry.head()
    start = decode(head)
    if tools.reader_of(tools.ToolFile(entry.name, start)):
        return _CSV  # which is offered to the tools first
    if _SOURCE_OR_DOCUMENT.fullmatch(suffix):
        raise NotResultsError("not a result file or a log")
    # Excel's "Unicode text" has tabs, and may have a title. Any other table below the first line is a log's.
    top = "" if _JSON_START.match(start) else "\n".join(start.splitlines()[:_TITLE_LINES])
    header = find_header(top, lambda names: inductor_files.is_header(names) or tables.is_header(names))
    if header and header.delimiter != "|" and (header.line == 1 or header.delimiter == "\t"):
        return _CSV
    if suffix in _LOG_SUFFIXES:
        return _LOG
    if head.startswith(b"PAR1"):
        return _PARQUET
    if not suffix and (head.startswith(b"PK\3\4") or head[257:262] == b"ustar"):
        raise BadFileError("an archive whose name does not say so; add .zip or .tar to it")
    if not suffix and _JSON_START.match(start):
        return _JSON
    if "\0" in start:
        raise NotResultsError("not a result file or a log")
    return _LOG if not suffix and _JOB_ID.fullmatch(name) else _OTHER_TEXT


def _content(entry: Entry) -> bytes:
    data = entry.content(limits.scaled(limits.MAX_FILE_BYTES))
    if not data or data.isspace():
        raise BadFileError("the file is empty")
    return data


def _repeated_by_neighbours(entries: Sequence[Entry]) -> dict[str, str]:
    """Return the files whose content is also in another of these, each with the reason to pass over it."""
    repeated = {}
    # GitHub's archive has each job's log whole, as `0_build.txt`, and step by step in the folder `build`.
    jobs = {
        f"{entry.folder}/{match[1]}".lstrip("/"): entry.base_name
        for entry in entries
        if (match := _GITHUB_LOG.fullmatch(entry.base_name))
    }
    cuda_folders = {entry.folder for entry in entries if entry.base_name == "benchmark_results_v3.json"}
    for entry in entries if jobs or cuda_folders else ():
        if entry.folder in jobs and re.fullmatch(r"(system|\d+_.+)\.txt", entry.base_name):
            repeated[entry.name] = f"a step's part of {jobs[entry.folder]}"
        elif entry.folder in cuda_folders and entry.base_name == "benchmark_results.json":
            repeated[entry.name] = "the CUDA summary, whose numbers are in benchmark_results_v3.json"
    return repeated


def _twin_key(name: str) -> str:
    """Return what a CSV's path has in common with its JSON twin's. CI zips the two kinds apart."""
    name = re.sub(r"(^|/)test-(?:reports|jsons)-([^/]*)/(.*/)?(?=[^/]+$)", r"\1\2/", name)
    return name.removesuffix(".gz").rpartition(".")[0]
