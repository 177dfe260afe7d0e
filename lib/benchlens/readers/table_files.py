"""A table's three containers: CSV, Parquet and JSON records."""

import json
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from benchlens.export import CSV_HEADER, unguarded
from benchlens.readers import limits, long_table, sheets, wide_table
from benchlens.readers.long_table import Columns
from benchlens.readers.parsed import BadFileError, BadLine, Parsed
from benchlens.readers.records import Record
from benchlens.readers.sheets import Header, NumberedCells, column_name, find_header
from benchlens.readers.typed_values import plain_name
from benchlens.readers.wide_table import ColumnMap, standard_names, why_not_results
from benchlens.table import SCHEMA

_LONGEST_FIRST_LINE = 100_000
_LINES_IN_A_BATCH = 20_000  # Python objects take ten times the memory of Arrow columns


class Tables:
    """Reads the tables of one run folder, with the columns that the user mapped."""

    def __init__(self, mapped: ColumnMap, allowance: limits.Allowance) -> None:
        self._mapped, self._allowance = mapped, allowance

    def is_long(self, names: Iterable[str]) -> bool:
        return wide_table.is_long(standard_names(names, self._mapped))

    def has_model(self, names: Iterable[str]) -> bool:
        return "model" in standard_names(names, self._mapped)

    def is_header(self, names: Sequence[str]) -> bool:
        """Whether the names alone show a table of results."""
        has_metric = any(map(wide_table.names_a_metric, standard_names(names, self._mapped)))
        return self.is_long(names) or (self.has_model(names) and has_metric)

    def any_header(self, text: str) -> Header:
        """Return the likeliest header of a CSV that is not a long table, or raise why it has none."""
        if text.lstrip('"').startswith("{"):
            raise BadFileError("a table of the HUD's API, which is not read; use the v3 records behind it")
        if header := find_header(text, self.is_header) or find_header(text, self.has_model):
            return header
        header = find_header(text, lambda names: len(set(names) - {""}) == sum(map(bool, names)) > 1)
        raise why_not_results(header.names if header else (), self._mapped)

    def parse_csv(self, text: str, header: Header) -> Parsed:
        # Our own export quotes all text, so the spaces in it are meant. Anywhere else they are padding.
        verbatim = text.startswith(CSV_HEADER + '"')
        notes, numbers, batches = Parsed(long_table.FORMAT), array("q"), []
        accepts = self.is_long if self.is_long(header.names) else self.is_header
        for names, below in sheets.tables_below(text, header, accepts, notes, trim=not verbatim):
            rows_of_text = _fitting_lines(below, names, numbers, notes.bad_lines)
            unique_names = [name or f"column_{index}" for index, name in enumerate(names, 1)]
            while cells := list(chain.from_iterable(islice(rows_of_text, _LINES_IN_A_BATCH))):
                columns = (pa.array(cells[index :: len(names)], pa.string()) for index in range(len(names)))
                batches.append(pa.table(list(map(unguarded, columns)), unique_names))
        if not batches:
            if not self.is_header(header.names):
                raise why_not_results(header.names, self._mapped)
            return notes
        rows = pa.concat_tables(batches, promote_options="default").combine_chunks()
        batches.clear()
        parsed = self._parse(rows, lambda row, reason: BadLine(numbers[row], reason), header.delimiter)
        if sheets.unended_line(text) in {numbers[-1]} - {bad.line for bad in parsed.bad_lines}:
            models = rows.column(standard_names(rows.column_names, self._mapped).index("model"))
            parsed.unended_model = plain_name(models[-1].as_py() or "")
        parsed.bad_lines += notes.bad_lines
        parsed.assumptions += notes.assumptions
        return parsed

    def parse_parquet(self, data: bytes) -> Parsed:
        file = pq.ParquetFile(pa.BufferReader(data))
        if not self.is_header(names := file.schema_arrow.names):
            raise why_not_results(names, self._mapped)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        stored_bytes, count = sum(group.total_byte_size for group in groups), file.metadata.num_rows
        self._allowance.check(max(stored_bytes, count * limits.ROW_BYTES))
        # A file keeps repeated text once, so only its rows show how much they hold.
        sample = next(file.iter_batches(1_000, use_threads=False), None)
        row_bytes = sample.nbytes // len(sample) if sample else 0
        self._allowance.spend(max(stored_bytes, count * (row_bytes + limits.ROW_BYTES - 4 * len(names))))
        rows = file.read(use_threads=False)
        rows.validate(full=True)
        return self._parse(rows, lambda row, reason: BadLine(None, f"row {row + 1}: {reason}"))

    def parse_regular_lines(self, text: str) -> Parsed | None:
        """Read JSON lines by columns if each is a row like the first, which is many times faster."""
        first_line = text[: text.find("\n", 0, _LONGEST_FIRST_LINE) + 1]
        try:
            first = json.loads(first_line) if first_line.startswith("{") else {}
            names = standard_names(first, self._mapped)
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

    def parse_records(self, records: Sequence[Record], lines: Sequence[int | None]) -> Parsed:
        keys_of_column: dict[str, list[str]] = {}
        for key in dict.fromkeys(chain.from_iterable(records)):
            keys_of_column.setdefault(column_name(key).encode(errors="replace").decode(), []).append(key)
        rows = pa.table({name: _json_column(records, keys) for name, keys in keys_of_column.items()})
        own_lines = len(set(lines) - {None}) == len(lines)
        return self._parse(
            rows, lambda row, why: BadLine(lines[row], why if own_lines else f"record {row + 1}: {why}")
        )

    def _parse(self, rows: pa.Table, locate: Callable[[int, str], BadLine], delimiter: str = ",") -> Parsed:
        names = standard_names(rows.column_names, self._mapped)
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise BadFileError(f"the column {repeated!r} appears twice; remove or rename one")
        columns = Columns(rows.rename_columns(names), delimiter)
        if wide_table.is_long(names):
            return long_table.parse(columns, locate)
        cells = {name: columns.text(name) for name in names}
        own = wide_table.metric_columns(cells, self._mapped)
        if not own or "model" not in names or "metric" in names:
            raise why_not_results(rows.column_names, self._mapped)
        self._allowance.spend((len(own) - 1) * len(rows) * limits.ROW_BYTES)
        long, lines = wide_table.unpivoted(cells, own)
        return long_table.parse(Columns(long, delimiter, lines), locate)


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
            bad_lines.append(BadLine(number, f"the line has {len(cells)} fields where {width} are expected"))
        elif cells[0].lower() != names[0] or tuple(map(column_name, cells)) != names:  # not the header again
            numbers.append(number)
            yield cells if len(cells) == width else (cells + [""] * width)[:width]


def _json_type(column: str, first: Any) -> pa.DataType:
    if isinstance(first, str):
        return pa.string()
    if column in ("value", "samples", "batch_size"):
        return SCHEMA.field(column).type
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
