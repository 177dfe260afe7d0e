"""Someone's own table, as CSV, Parquet or JSON records: what its columns mean, and its rows made long."""

import json
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from benchlens import metrics, table
from benchlens.export import CSV_HEADER, unguarded
from benchlens.groups import Codes, equals
from benchlens.readers import limits, long_table, sheets
from benchlens.readers.params import looks_measured
from benchlens.readers.parsed import BadFileError, BadLine, NotResultsError, Parsed
from benchlens.readers.records import Record
from benchlens.readers.sheets import Header, NumberedCells, column_name, find_header
from benchlens.readers.typed_values import NO_NUMBER, number_and_unit, plain_name, quoted

_OTHER_NAMES = {
    "model": ("model_name", "benchmark", "benchmark_name", "test", "test_name", "name"),
    "commit": ("commit_hash", "commit_id", "commit_sha", "git_commit", "git_sha", "sha"),
}
_OF_A_PROFILE = {"calls", "#_of_calls", "instances", "percentage_(%)"}  # whose names are operators
_TIME_OR_METRIC = ("time", "run_time")
_SECONDS = re.compile(r"\d{1,8}([.,]\d+)?(e-\d+)?", re.IGNORECASE)  # too few to be a Unix time
_RESULT = re.compile(rf"\[?[-+]?([\d\s.,']|e[-+]?\d)*\]?|{NO_NUMBER.pattern}", re.IGNORECASE)  # not a date
_UNIT_AT_THE_END = re.compile(r".*_([nuµμm]?s|sec|seconds|[kmg]i?b|bytes)")
_LONGEST_FIRST_LINE = 100_000
_LINES_IN_A_BATCH = 20_000  # Python objects take ten times the memory of Arrow columns


class Tables:
    """Reads the tables of one run folder, with the columns that the user mapped."""

    def __init__(self, mapped: Mapping[str, str], allowance: limits.Allowance) -> None:
        """`mapped` has the long table's name, or a metric's, for a file's own name of a column."""
        self.allowance = allowance
        self._mapped = {column_name(own): column_name(name) for own, name in mapped.items()}

    def names(self, own: Iterable[str]) -> list[str]:
        """Return the names as the user mapped them, with the long table's word for a `name` or a `sha`."""
        found = [self._mapped.get(name, name) for name in map(column_name, own)]
        for name, others in _OTHER_NAMES.items() if _OF_A_PROFILE.isdisjoint(found) else ():
            if name not in found and (other := next((one for one in others if one in found), None)):
                found[found.index(other)] = name
        return found

    def is_long(self, own: Iterable[str]) -> bool:
        names = set(self.names(own))
        return names >= {"model", "value"} and not names.isdisjoint(["metric", "unit"])

    def has_model(self, own: Iterable[str]) -> bool:
        return "model" in self.names(own)

    def is_header(self, own: Sequence[str]) -> bool:
        """Whether the names alone show a table of results."""
        return self.has_model(own) and (self.is_long(own) or any(map(_names_a_metric, self.names(own))))

    def why_not_results(self, own: Iterable[str]) -> Exception:
        """Return what to say of a table whose columns cannot be told. One that is close may hide results."""
        names = list(filter(None, map(column_name, own)))
        found = ", ".join(map(quoted, names[:12])) + (", ..." if len(names) > 12 else "")
        reason = (
            f"its columns ({found or 'none'}) are not those of results: a table needs model, and either "
            "metric and value or a column for each metric; map yours, as in --column 'YOURS=model' or "
            "--column 'YOURS=latency(ms)'"
        )
        plain = {"commit", "model", "metric", "value"} & {self._mapped.get(name, name) for name in names}
        return BadFileError(reason) if len(plain) >= 2 else NotResultsError(reason)

    def any_header(self, text: str) -> Header:
        """Return the likeliest header of a CSV that is not a long table, or raise why it has none."""
        if text.lstrip('"').startswith("{"):
            raise BadFileError("a table of the HUD's API, which is not read; use the v3 records behind it")
        if header := find_header(text, self.is_header) or find_header(text, self.has_model):
            return header
        header = find_header(text, lambda names: len(set(names) - {""}) == sum(map(bool, names)) > 1)
        raise self.why_not_results(header.names if header else ())

    def parse_csv(self, text: str, header: Header) -> Parsed:
        # Our own export quotes all text, so the spaces in it are meant. Anywhere else they are padding.
        verbatim = text.startswith(CSV_HEADER + '"')
        parsed, numbers, batches = Parsed(long_table.FORMAT), array("q"), []
        accepts = self.is_long if self.is_long(header.names) else self.is_header
        for names, below in sheets.tables_below(text, header, accepts, parsed, trim=not verbatim):
            rows_of_text = _fitting_lines(below, names, numbers, parsed.bad_lines)
            unique_names = [name or f"column_{index}" for index, name in enumerate(names, 1)]
            while cells := list(chain.from_iterable(islice(rows_of_text, _LINES_IN_A_BATCH))):
                columns = (pa.array(cells[index :: len(names)], pa.string()) for index in range(len(names)))
                batches.append(pa.table(list(map(unguarded, columns)), unique_names))
        if not batches:
            if not self.is_header(header.names):
                raise self.why_not_results(header.names)
            return parsed
        rows = pa.concat_tables(batches, promote_options="default").combine_chunks()
        batches.clear()
        self._parse(rows, lambda row, reason: BadLine(numbers[row], reason), parsed, header.delimiter)
        if sheets.unended_line(text) in {numbers[-1]} - {bad.line for bad in parsed.bad_lines}:
            models = rows[self.names(rows.column_names).index("model")]
            parsed.unended_model = plain_name(models[-1].as_py() or "")
        return parsed

    def parse_parquet(self, data: bytes) -> Parsed:
        file = pq.ParquetFile(pa.BufferReader(data))
        if not self.is_header(names := file.schema_arrow.names):
            raise self.why_not_results(names)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        stored_bytes, count = sum(group.total_byte_size for group in groups), file.metadata.num_rows
        self.allowance.check(max(stored_bytes, count * limits.ROW_BYTES))
        # A file keeps repeated text once, so only its rows show how much they hold.
        sample = next(file.iter_batches(1_000, use_threads=False), None)
        row_bytes = sample.nbytes // len(sample) if sample else 0
        self.allowance.spend(max(stored_bytes, count * (row_bytes + limits.ROW_BYTES - 4 * len(names))))
        rows = file.read(use_threads=False)
        rows.validate(full=True)
        return self._parse(rows, lambda row, reason: BadLine(None, f"row {row + 1}: {reason}"))

    def parse_regular_lines(self, text: str) -> Parsed | None:
        """Read JSON lines by columns if each is a row like the first, which is many times faster."""
        first_line = text[: text.find("\n", 0, _LONGEST_FIRST_LINE) + 1]
        try:
            first = json.loads(first_line) if first_line.startswith("{") else {}
            names = self.names(first)
            if not self.is_long(plain_keys(first)) or len(set(names)) < len(names):
                return None
            # Left to itself, Arrow would take a commit called 2023-04-13 for a time.
            schema = pa.schema(zip(first, map(_json_type, names, first.values()), strict=True))
            options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
            rows = pyarrow.json.read_json(pa.BufferReader(text.encode()), parse_options=options)
            rows.validate(full=True)
        except ValueError:
            return None
        if len(rows) != text.rstrip().count("\n") + 1:  # a row's position would not tell its line
            return None
        return self._parse(rows, lambda row, reason: BadLine(row + 1, reason))

    def parse_records(self, records: Sequence[Record], locate: long_table.Locate) -> Parsed:
        keys_of_column: dict[str, list[str]] = {}
        for key in dict.fromkeys(chain.from_iterable(records)):
            keys_of_column.setdefault(column_name(key).encode(errors="replace").decode(), []).append(key)
        rows = pa.table({name: _json_column(records, keys) for name, keys in keys_of_column.items()})
        return self._parse(rows, locate)

    def _parse(
        self, rows: pa.Table, locate: long_table.Locate, parsed: Parsed | None = None, delimiter: str = ","
    ) -> Parsed:
        parsed = parsed or Parsed(long_table.FORMAT)
        names, lines = self.names(rows.column_names), np.arange(len(rows))
        sheets.check_names(names)
        if self.is_long(rows.column_names):
            rows = rows.rename_columns(names)
        else:
            cells = dict(zip(names, map(long_table.as_text, rows.columns), strict=True))
            own = _metric_columns(cells, set(self._mapped.values()))
            if not own or "model" not in names or "metric" in names:
                raise self.why_not_results(rows.column_names)
            self.allowance.spend((len(own) - 1) * len(rows) * limits.ROW_BYTES)
            rows, lines = _unpivoted(cells, own)
        long_table.parse(rows, lines, delimiter, locate, parsed)
        return parsed


def plain_keys(record: Record) -> list[str]:
    """Return the keys that can be columns. Other formats nest a `model` or a `metric`."""
    return [key for key, cell in record.items() if not isinstance(cell, dict)]


def _fitting_lines(
    lines: Iterable[NumberedCells], names: tuple[str, ...], numbers: "array[int]", bad_lines: list[BadLine]
) -> Iterator[list[str]]:
    """Yield the cells of each line that fits the header, and add its number to `numbers`."""
    width = len(names)
    named_width = max(index for index, name in enumerate(names) if name) + 1
    for number, cells in lines:
        if len(cells) != width and (len(cells) < named_width or any(cells[width:])):
            bad_lines.append(BadLine(number, sheets.mismatch(cells, width)))
        elif cells[0].lower() != names[0] or tuple(map(column_name, cells)) != names:  # not the header again
            numbers.append(number)
            yield cells if len(cells) == width else (cells + [""] * width)[:width]


def _json_type(column: str, first: Any) -> pa.DataType:
    if isinstance(first, str):
        return pa.string()
    if column in ("value", "samples", "batch_size"):
        return table.SCHEMA.field(column).type
    return pa.int64() if isinstance(first, int) else pa.string()


def _json_column(records: Sequence[Record], keys: list[str]) -> pa.Array:
    values = [record.get(keys[0]) for record in records]
    for key in keys[1:]:
        values = [record.get(key, value) for record, value in zip(records, values, strict=True)]
    # Columns of one plain type, which is nearly all of them, need no Python call for each cell.
    if set(map(type, values)) - {type(None)} in ({str}, {int}, {float}):
        with suppress(OverflowError, UnicodeError):
            return pa.array(values)
    return pa.array(map(_json_cell, values), pa.string())


def _json_cell(value: Any) -> bytes:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value)
    return text.encode(errors="replace")


def _names_a_metric(name: str) -> bool:
    metric, unit = metrics.split_unit(_metric_name(name))
    return bool(unit or metric in metrics.METRICS or metrics.inferred_metric(metric).better)


def _metric_columns(cells: Mapping[str, pa.Array], chosen: set[str]) -> list[str]:
    """Return the columns that are metrics by their name or unit, and beside those any that were measured."""
    plain, measured = [], []
    for name in cells:
        if name in table.COLUMNS and name not in ("value", *_TIME_OR_METRIC):
            continue
        distinct = cells[name].slice(0, 10_000).unique().to_pylist()
        numbers, units = zip(*map(number_and_unit, distinct or [""]), strict=True)
        filled = [number for number in numbers if number] or [""]
        is_result = _SECONDS if name in _TIME_OR_METRIC else _RESULT
        is_plain = name in chosen or (_names_a_metric(name) and any(map(is_result.fullmatch, filled)))
        if is_plain or any(metrics.name_for_unit(unit) in ("time", "throughput") for unit in units):
            plain.append(name)
        elif list(numbers) != distinct or any(map(looks_measured, distinct)):
            measured.append(name)
    return plain and plain + measured


def _unpivoted(cells: Mapping[str, pa.Array], names: list[str]) -> tuple[pa.Table, Codes]:
    """Return a row for each filled cell of these columns, and the row that each came from."""
    filled = np.stack([~equals(cells[name], "") for name in names], axis=1)
    filled[:, 0] |= ~filled.any(axis=1)  # a line with no number may still tell of a failure
    row, column = np.nonzero(filled)
    values = pa.concat_arrays([cells[name] for name in names]).take(column * len(filled) + row)
    shared = cells.keys() - {*names, "samples", "unit" if len(names) > 1 else ""}
    long = {"unit": pa.array(map(_unit_at_the_end, names)).take(column)}
    long |= {name: own.take(row) for name, own in cells.items() if name in shared}
    return pa.table(long | {"metric": pa.array(map(_metric_name, names)).take(column), "value": values}), row


def _metric_name(column: str) -> str:
    return re.sub(r"_*[(\[\uff08](.+)[)\]\uff09]$", r"(\1)", column)


def _unit_at_the_end(column: str) -> str:
    """Return the `ms` of `median_ms`, but not the `s` of `tokens_per_s`."""
    match = _UNIT_AT_THE_END.fullmatch(column)
    return match[1] if match and metrics.inferred_metric(column).better == "lower" else ""
