"""The long table's three containers: CSV, Parquet and JSON records."""

import json
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from benchlens.export import CSV_HEADER, unguarded
from benchlens.readers import limits, long_table, sheets
from benchlens.readers.long_table import Columns
from benchlens.readers.parsed import BadFileError, BadLine, NotResultsError, Parsed
from benchlens.readers.records import Record
from benchlens.readers.sheets import Header, NumberedCells, column_name
from benchlens.readers.typed_values import plain_name
from benchlens.table import SCHEMA

_NEEDED = ("model", "metric", "value")
_LONGEST_FIRST_LINE = 100_000
_LINES_IN_A_BATCH = 20_000  # Python objects take ten times the memory of Arrow columns


def is_header(names: Collection[str]) -> bool:
    return all(name in names for name in _NEEDED)


def is_record(record: Record) -> bool:
    cells = {column_name(key): value for key, value in record.items()}
    return is_header(cells) and not isinstance(cells["metric"], dict | list)


def why_not_a_table(text: str) -> Exception:
    """Return what to say of a CSV file whose header is no reader's."""
    if text.lstrip('"').startswith("{"):
        return BadFileError(
            "a table saved from the HUD's API, which is not read; use the v3 records behind it"
        )
    if text.startswith("Benchmarking Framework"):
        return NotResultsError(
            "the operator benchmark's CSV, which names no device or dtype; its JSON is read"
        )
    if header := sheets.find_header(text, _is_nearly_a_header):
        return BadFileError(_lacks(header.names), header.line)
    return NotResultsError("a table with no result columns, such as a summary or an index")


def parse_csv(text: str, header: Header) -> Parsed:
    # Our own export quotes all text, so the spaces in it are meant. Anywhere else they are padding.
    verbatim = text.startswith(CSV_HEADER + '"')
    notes, numbers, batches = Parsed(long_table.FORMAT), array("q"), []
    for names, below in sheets.tables_below(text, header, is_header, notes, trim=not verbatim):
        rows_of_text = _fitting_lines(below, names, numbers, notes.bad_lines)
        unique_names = [name or f"column_{index}" for index, name in enumerate(names, 1)]
        while cells := list(chain.from_iterable(islice(rows_of_text, _LINES_IN_A_BATCH))):
            columns = (pa.array(cells[index :: len(names)], pa.string()) for index in range(len(names)))
            batches.append(pa.table(list(map(unguarded, columns)), unique_names))
    if not batches:
        return notes
    rows = Columns(pa.concat_tables(batches, promote_options="default"), header.delimiter)
    batches.clear()
    parsed = long_table.parse(rows, lambda row, reason: BadLine(numbers[row], reason))
    parsed.bad_lines += notes.bad_lines
    parsed.assumptions += notes.assumptions
    if numbers[-1] == sheets.unended_line(text) and len(numbers) - 1 not in rows.problems:
        parsed.unended_model = plain_name(rows.text("model")[-1].as_py())
    return parsed


def parse_parquet(data: bytes, allowance: limits.Allowance) -> Parsed:
    file = pq.ParquetFile(pa.BufferReader(data))
    names = [column_name(column) for column in file.schema_arrow.names]
    if not is_header(names):
        raise BadFileError(_lacks(names)) if _is_nearly_a_header(names) else NotResultsError(_lacks(names))
    if len(set(names)) < len(names):
        raise BadFileError("two columns have the same name; remove or rename one")
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    stored_bytes, count = sum(group.total_byte_size for group in groups), file.metadata.num_rows
    allowance.check(max(stored_bytes, count * limits.ROW_BYTES))
    # A file keeps repeated text once, so only its rows show how much they hold.
    sample = next(file.iter_batches(1_000, use_threads=False), None)
    row_bytes = sample.nbytes // len(sample) if sample else 0
    allowance.spend(max(stored_bytes, count * (row_bytes + limits.ROW_BYTES - 4 * len(names))))
    rows = file.read(use_threads=False)
    rows.validate(full=True)
    columns = Columns(rows.rename_columns(names))
    return long_table.parse(columns, lambda row, reason: BadLine(None, f"row {row + 1}: {reason}"))


def parse_regular_lines(text: str) -> Parsed | None:
    """Read JSON lines by columns if each is a row like the first, which is many times faster."""
    first_line = text[: text.find("\n", 0, _LONGEST_FIRST_LINE) + 1]
    try:
        first = json.loads(first_line) if first_line.startswith("{") else {}
        names = [column_name(key) for key in first]
        if not is_record(first) or len(set(names)) < len(names):
            return None
        # Left to itself, Arrow would take a commit called 2023-04-13 for a time.
        schema = pa.schema((key, _json_type(column_name(key), cell)) for key, cell in first.items())
        rows = pyarrow.json.read_json(
            pa.BufferReader(text.encode()),
            parse_options=pyarrow.json.ParseOptions(
                explicit_schema=schema, unexpected_field_behavior="error"
            ),
        )
        rows.validate(full=True)
    except ValueError:
        return None
    if len(rows) != text.rstrip().count("\n") + 1:  # a row's position would not tell its line
        return None
    columns = Columns(rows.rename_columns(names))
    return long_table.parse(columns, lambda row, reason: BadLine(row + 1, reason))


def parse_records(records: Sequence[Record], lines: Sequence[int | None]) -> Parsed:
    keys_of_column: dict[str, list[str]] = {}
    for key in dict.fromkeys(chain.from_iterable(records)):
        keys_of_column.setdefault(column_name(key).encode(errors="replace").decode(), []).append(key)
    columns = Columns(pa.table({name: _json_column(records, keys) for name, keys in keys_of_column.items()}))
    own_lines = len(set(lines) - {None}) == len(lines)
    return long_table.parse(
        columns, lambda row, why: BadLine(lines[row], why if own_lines else f"record {row + 1}: {why}")
    )


def _is_nearly_a_header(names: Collection[str]) -> bool:
    return sum(name in names for name in ("commit", *_NEEDED)) >= 2


def _lacks(names: Collection[str]) -> str:
    missing = " or ".join(name for name in _NEEDED if name not in names)
    return f"there is no {missing} column; a long table has commit, model, metric and value"


def _fitting_lines(
    lines: Iterable[NumberedCells], names: tuple[str, ...], numbers: "array[int]", bad_lines: list[BadLine]
) -> Iterator[list[str]]:
    """Yield the cells of each line that fits the header, and add its number to `numbers`."""
    width, header = len(names), list(names)
    named_width = max(index for index, name in enumerate(names) if name) + 1
    for number, cells in lines:
        if len(cells) != width and (len(cells) < named_width or any(cells[width:])):
            bad_lines.append(BadLine(number, f"the line has {len(cells)} fields where {width} are expected"))
        elif cells != header:  # as between two exports that were joined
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
