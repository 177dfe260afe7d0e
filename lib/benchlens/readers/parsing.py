"""Send each file to the parser of its format, and keep what came of it."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Literal

import pyarrow as pa

from benchlens.errors import BenchlensError
from benchlens.readers import evidence, executorch, inductor, json_files, limits, tables
from benchlens.readers.entries import DAMAGE, Entry, cause_of
from benchlens.readers.facts import Options
from benchlens.readers.kinds import Kind, kind_of, repeated_by_neighbours
from benchlens.readers.parsed import BadFileError, NotResultsError, Parsed
from benchlens.readers.scanning import Part
from benchlens.readers.sheets import find_header
from benchlens.text import decode

_BAD_LINES_NAMED = 20  # for each file; the rest are counted


@dataclass(frozen=True)
class FileNote:
    """What became of a file. One that was read has a further "skipped" note for each bad line."""

    name: str
    outcome: Literal["read", "not_results", "skipped"]
    reason: str = ""
    line: int | None = None
    unended_model: str = ""  # the model on a last line that has no line end, and so may be cut short


class ParsedFiles:
    def __init__(self, parts: Sequence[Part], options: Options, allowance: limits.Allowance) -> None:
        self._options, self._allowance = options, allowance
        self.parsed: list[tuple[str, Parsed]] = []
        self.evidence: list[Parsed] = []
        self.remarks: list[str] = []
        self.notes: list[FileNote] = []
        self.logs: list[tuple[str, Callable[[], bytes]]] = []
        self._read([part for part in parts if self._is_within_limit(part)])

    def _read(self, parts: Sequence[Part]) -> None:
        # Inductor CSVs depend on their siblings, and a JSON file may be the twin of one.
        sheets: list[list[inductor.ResultSheet]] = []
        json_entries = []
        repeated = repeated_by_neighbours([entry for part in parts for entry in part.entries])
        for part in parts:
            sheets.append([])
            for entry in part.entries:
                with self._noting(entry.name):
                    if entry.name in repeated:
                        raise NotResultsError(repeated[entry.name])
                    match kind_of(entry):
                        case Kind.EVIDENCE:
                            self._evidence(entry)
                        case Kind.CSV:
                            sheets[-1] += self._csv(entry)
                        case Kind.JSON:
                            json_entries.append(entry)
                        case Kind.PARQUET:
                            parsed = tables.parse_parquet(self._content(entry), entry.name, self._allowance)
                            self._keep(entry.name, parsed)
                        case Kind.LOG:
                            self._log(entry)
        twins = self._inductor(sheets)
        for entry in json_entries:
            with self._noting(entry.name):
                if _twin_key(entry.name) in twins and b"TorchInductor" in entry.head():
                    self._check_read_ahead(entry)
                    self.evidence.append(evidence.parse_twin(entry))
                    raise NotResultsError("the JSON twin of a CSV file that was read")
                self._json(entry)
        device_given = "device" in self._options.series
        executorch.name_phones([parsed for _, parsed in self.parsed], device_given=device_given)

    def _is_within_limit(self, part: Part) -> bool:
        """An archive's directory does not show what the compressed files in it unpack to."""
        with self._noting(part.archive):
            if part.archive:
                limits.check_archive(len(part.entries), sum(entry.stated_size() for entry in part.entries))
            return True
        return False

    def _check_read_ahead(self, entry: Entry) -> None:
        if self._allowance.is_read_ahead and entry.stated_size() > limits.SMALL_BYTES:
            raise limits.TooLargeToReadAheadError

    def _bytes(self, entry: Entry, limit: int) -> bytes:
        if not self._allowance.is_read_ahead:
            return entry.content(limit)
        try:
            return entry.content(min(limit, limits.SMALL_BYTES))
        except limits.OverLimitError:
            raise limits.TooLargeToReadAheadError from None

    def _content(self, entry: Entry) -> bytes:
        data = self._bytes(entry, limits.scaled(limits.MAX_FILE_BYTES))
        if not data or data.isspace():
            raise BadFileError("the file is empty")
        return data

    def _evidence(self, entry: Entry) -> None:
        self._check_read_ahead(entry)
        parsed = evidence.parse_evidence(entry)
        size = sum(len(data) for _, piece in parsed.evidence for data in piece.attachments.values())
        self._allowance.spend(size // 4)  # unlike rows, they are not copied
        self._keep(entry.name, parsed)

    def _csv(self, entry: Entry) -> list[inductor.ResultSheet]:
        text = decode(self._content(entry))
        header = find_header(text, lambda names: inductor.is_header(names) or tables.is_header(names))
        lines, row_bytes = max(text.count("\n"), text.count("\r")), limits.ROW_BYTES + len(entry.name)
        if header and tables.is_header(header.names):
            self._allowance.spend(len(text) + lines * row_bytes)
            self._keep(entry.name, tables.parse_csv(text, header, entry.name))
            return []
        # Each number of the harness becomes a row, which repeats the config in the file's name.
        size = len(text) + lines * max(len(header.names) - 2 if header else 5, 1) * (
            row_bytes + len(entry.name)
        )
        if sheet := inductor.load_sheet(text, header, entry.name, partial(self._allowance.spend, size)):
            return [sheet]
        raise tables.why_not_a_table(text)

    def _json(self, entry: Entry) -> None:
        text = decode(self._content(entry))
        parsed = json_files.parse(text, entry.name, self._options, self._allowance)
        rows = len(parsed.results) + sum(lines.numbers.size for lines in parsed.lines)
        size = rows * (3 * limits.ROW_BYTES + len(entry.name))  # each is a Python object for a while
        if parsed.block:
            size += parsed.block.body.nbytes + limits.ROW_BYTES * len(parsed.block.body)
        self._allowance.spend(size)
        self._keep(entry.name, parsed)

    def _inductor(self, folders: list[list[inductor.ResultSheet]]) -> set[str]:
        """Parse the sheets of each folder or zip, and return the twin keys of those that gave rows."""
        joined = inductor.joined_copies([sheet for sheets in folders for sheet in sheets])
        for name in joined:
            reason = "a summary that joins other result files"
            self.notes.append(FileNote(name, "not_results", reason))
            self.remarks.append(f"{name} is not a result, but {reason}.")
        twins = set()
        for sheets in folders:
            own = [sheet for sheet in sheets if sheet.name not in joined]
            for sheet, parsed in zip(own, inductor.parse_sheets(own, self._options.series), strict=True):
                with self._noting(sheet.name):
                    self._keep(sheet.name, parsed)
                    if parsed.has_rows:
                        twins.add(_twin_key(sheet.name))
        return twins

    def _log(self, entry: Entry) -> None:
        data = self._bytes(entry, limits.MAX_LOG_BYTES)
        if not data or data.isspace():
            raise NotResultsError("an empty log")
        text = decode(data).encode() if b"\0" in data[:4] else data  # PowerShell redirects as UTF-16
        self._keep(entry.name, executorch.parse_device_log(text, entry.base_name), is_log=True)
        self._allowance.log_bytes += len(data)
        # Beyond a few, logs are not kept but read again when they are needed.
        again = partial(entry.content, limits.MAX_LOG_BYTES)
        is_kept = self._allowance.log_bytes <= limits.SMALL_BYTES
        self.logs.append((entry.name, (lambda: data) if is_kept else again))

    def _keep(self, name: str, parsed: Parsed, *, is_log: bool = False) -> None:
        if parsed.evidence:
            self.evidence.append(parsed)
        if parsed.has_rows or parsed.evidence or is_log:
            self.parsed.append((name, parsed))
            model = parsed.unended_model and self._options.series.get("model", parsed.unended_model)
            self.notes.append(FileNote(name, "read", parsed.format, unended_model=model))
            if model:
                parsed.assumptions.append(
                    f"its last line, of {model}, has no line end, so it may be cut short."
                )
        elif not parsed.bad_lines:
            self.notes.append(FileNote(name, "skipped", f"{parsed.format} with no results"))
        bad_lines = sorted(parsed.bad_lines, key=lambda bad: bad.line or 0)
        named, others = bad_lines[:_BAD_LINES_NAMED], bad_lines[_BAD_LINES_NAMED:]
        self.notes += [FileNote(name, "skipped", reason, line) for line, reason in named]
        if others:
            self.notes.append(FileNote(name, "skipped", f"{len(others):,} more bad lines", others[0].line))

    @contextmanager
    def _noting(self, name: str) -> Iterator[None]:
        try:
            yield
        except NotResultsError as error:
            self.notes.append(FileNote(name, "not_results", str(error)))
        except BenchlensError as error:
            self.notes.append(FileNote(name, "skipped", str(error), getattr(error, "line", None)))
        except (*DAMAGE, OverflowError, csv.Error, pa.ArrowException) as error:
            self.notes.append(FileNote(name, "skipped", f"the file cannot be read: {cause_of(error)}"))


def _twin_key(name: str) -> str:
    """Return what a CSV's path has in common with its JSON twin's. CI zips the two kinds apart."""
    name = re.sub(r"(^|/)test-(?:reports|jsons)-([^/]*)/(.*/)?(?=[^/]+$)", r"\1\2/", name)
    return name.removesuffix(".gz").rpartition(".")[0]
