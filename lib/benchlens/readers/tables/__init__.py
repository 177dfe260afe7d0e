"""The long table as CSV, Parquet or JSON: reading it and writing it."""

from benchlens.readers.tables.containers import (
    is_header,
    is_record,
    parse_csv,
    parse_parquet,
    parse_records,
    parse_regular_lines,
    why_not_a_table,
)
