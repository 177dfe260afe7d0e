"""Write the long table so that it reads back exactly, and any table so that a spreadsheet runs none of it."""

import json
import re
from datetime import datetime
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from benchlens import table
from benchlens.errors import BenchlensError

if TYPE_CHECKING:
    import pandas as pd

CSV_HEADER = ",".join(table.COLUMNS) + "\n"

# Text that only looks guarded gets an apostrophe too, so that removing one is always right.
_FORMULA = r"'*[=+\-@\t\r]"


def write_table(rows: pa.Table, format: str) -> bytes:
    if format == "json":
        return b"[" + b",\n".join(write_table(rows, "jsonl").splitlines()) + b"]\n"
    rows = rows.select(table.COLUMNS).cast(table.SCHEMA)
    sink = pa.BufferOutputStream()
    if format == "parquet":
        pq.write_table(rows, sink, compression="zstd")
    elif format == "csv":
        sink.write(CSV_HEADER.encode())
        cells = pa.table([_csv_column(column) for column in rows.columns], table.COLUMNS)
        options = pyarrow.csv.WriteOptions(include_header=False)
        with pyarrow.csv.CSVWriter(sink, cells.schema, write_options=options) as writer:
            # Given an empty batch first, PyArrow 26 writes out its buffer uninitialised.
            for batch in filter(len, cells.to_batches()):
                writer.write_batch(batch)
    elif format == "jsonl":
        encode = json.JSONEncoder(default=datetime.isoformat).encode
        for batch in rows.to_batches(max_chunksize=10_000):
            sink.write("".join(encode(row) + "\n" for row in batch.to_pylist()).encode())
    else:
        raise BenchlensError(f"Cannot write {format!r}. Choose from: csv, parquet, jsonl, json.")
    return bytes(sink.getvalue())


def spreadsheet_csv(frame: "pd.DataFrame") -> str:
    """Return a frame as CSV, without its index."""
    guarded = frame.rename(columns=_cell)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufmM":
            guarded.isetitem(position, frame.iloc[:, position].astype(object).map(_cell).to_numpy())
    # The csv module quotes a carriage return only if the line end has one.
    return guarded.to_csv(index=False, lineterminator="\r\n")


def unguarded(column: pa.Array) -> pa.Array:
    """Undo the guard of `write_table` and `spreadsheet_csv`."""
    if not pc.any(pc.starts_with(column, "'")).as_py():
        return column
    return pc.replace_substring_regex(column, f"^'({_FORMULA})", r"\1", max_replacements=1)


def _csv_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_string(column.type):
        return pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1", max_replacements=1)
    if pa.types.is_list(column.type):
        items = pc.binary_join(column.cast(pa.list_(pa.string())), ", ")
        return pc.binary_join_element_wise("[", items, "]", "")
    return column


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return "'" + value if re.match(_FORMULA, value) else value
    return str(value.tolist()) if getattr(value, "ndim", 0) else value  # samples come as arrays
