"""SQL that DuckDB and ClickHouse both understand. Values never go into the text of a query."""

from collections.abc import Iterable

from benchlens.store.base import STORED_SCHEMA

TOTALS_KEY = ["config_id", "metric", "unit", "standing"]
TOTALS = """
    CAST(sum(CASE WHEN "lead" THEN 1 ELSE 0 END) AS BIGINT) AS series_count,
    CAST(count("value") AS BIGINT) AS value_count,
    coalesce(sum("value"), 0) AS value_sum,
    CAST(sum(CASE WHEN "value" > 0 THEN 1 ELSE 0 END) AS BIGINT) AS positive_count,
    sum(CASE WHEN "value" > 0 THEN "value" ELSE 0 END) AS positive_sum,
    sum(ln(CASE WHEN "value" > 0 THEN "value" ELSE 1 END)) AS log_sum,
    sum(ln(CASE WHEN "value" > 1 THEN "value" ELSE 1 END)) AS clipped_log_sum
"""


def quoted(column: str) -> str:
    if column not in STORED_SCHEMA.names:
        raise KeyError(column)
    return f'"{column}"'


def column_list(columns: Iterable[str]) -> str:
    return ", ".join(map(quoted, columns))
