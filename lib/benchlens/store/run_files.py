"""One run as a Parquet file, with its record in the footer so that the catalogue can be rebuilt.

A large run also keeps its totals there, so that a summary need not read its rows.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchlens.store.base import STORED_SCHEMA, Provenance, Run, WholeRun
from benchlens.table import is_constant

UNREADABLE = (OSError, ValueError, KeyError, pa.ArrowException)
_TEXT = [field.name for field in STORED_SCHEMA if field.type == pa.string()]


def encode(whole: WholeRun, totals: pa.Table | None) -> bytes:
    run, rows, provenance = whole
    footer = {"run": run.model_dump_json(), "provenance": provenance.model_dump_json()}
    if totals:
        footer["totals"] = _as_text(totals)
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        STORED_SCHEMA,
        compression={column: "none" if is_constant(rows[column]) else "zstd" for column in rows.column_names},
        use_dictionary=[column for column in rows.column_names if column != "value"],
        write_batch_size=16_384,  # the default of 1,024 rows takes a quarter longer
        write_statistics=False,
        write_page_checksum=True,
        store_schema=False,
    ) as writer:
        writer.write_table(rows)
        writer.add_key_value_metadata(footer)
    return bytes(sink.getvalue())


def decode(data: bytes) -> WholeRun:
    file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
    records = file.metadata.metadata or {}
    return WholeRun(
        Run.model_validate_json(records[b"run"]),
        file.read().cast(STORED_SCHEMA),
        Provenance.model_validate_json(records[b"provenance"]),
    )


def salvage(path: Path) -> Run:
    """Return the record of a damaged file, or if that is lost too, a stand-in that has no project."""
    try:
        run = Run.model_validate_json((pq.read_metadata(path).metadata or {})[b"run"])
    except UNREADABLE:
        written = datetime.fromtimestamp(path.lstat().st_mtime, UTC)
        run = Run(project="", commit="unknown", run_id=path.stem, attempt=1, run_time=written)
    return run.model_copy(update={"revision": path.stem})


def read(path: Path, columns: Sequence[str]) -> pa.Table:
    with pq.ParquetFile(path, read_dictionary=_TEXT, page_checksum_verification=True) as file:
        return file.read(columns, use_threads=False)


def read_totals(path: Path) -> pa.Table | None:
    text = pq.read_metadata(path).metadata.get(b"totals")
    options = pa.ipc.IpcReadOptions(use_threads=False)
    return pa.ipc.open_stream(b64decode(text), options=options).read_all() if text else None


def _as_text(table: pa.Table) -> str:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table.combine_chunks())
    return b64encode(sink.getvalue()).decode()


def size_of(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None


def is_intact(path: Path, checksum: int | None) -> bool:
    try:
        return checksum in (zlib.crc32(path.read_bytes()), None)
    except OSError:
        return False
