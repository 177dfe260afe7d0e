"""The long table itself: filter by anything, and download."""

import pandas as pd
import pyarrow as pa
import streamlit as st

from benchlens import labels, overview
from benchlens.export import write_table
from benchlens.table import COLUMNS, DIMENSIONS
from benchlens.ui.shared import View, draw, url

_OF_RUNS = ["commit", "branch"]
_RARE = ["run_id", "attempt", "trigger", "stage", "detail", "unit", "batch_size", "source"]
_LEADING = ["commit", "model", "metric", "value", "unit", "status", "stage", "backend", "detail"]
_PARQUET = "application/vnd.apache.parquet"
_ROWS_SHOWN = 5000


def show_table(view: View) -> None:
    rows = filtered_rows(view)
    shown = overview.newest_first(rows, _ROWS_SHOWN)
    shown["commit"] = shown["commit"].map(labels.short_commit)
    columns = {
        column: labels.COLUMNS[column]
        for column in [*_LEADING, *DIMENSIONS, *COLUMNS]
        if _has_values(shown[column])
    }
    draw.grid(shown, columns, 15, name="table")
    with st.container(horizontal=True, vertical_alignment="center"):
        draw.download("CSV", "results.csv", lambda: write_table(rows, "csv"), "text/csv")
        draw.download("Parquet", "results.parquet", lambda: write_table(rows, "parquet"), _PARQUET)
        more = (
            f"; the newest {len(shown):,} are shown, and a download has all" if len(rows) > len(shown) else ""
        )
        draw.line(f"{labels.counted(len(rows), 'row')}{more}.")


def filtered_rows(view: View, metric: str | None = None) -> pa.Table:
    """Draw a filter for each column that the sidebar lacks, and return the rows that all filters leave.

    With a `metric` the rows are for a pivot, which takes that metric's passing rows alone.
    """
    options = overview.filter_options(view.snapshot, view.project, view.selection)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        common = _OF_RUNS if metric else ["metric", "status", *_OF_RUNS]
        chosen = {column: _filter(column, options[column]) for column in common}
        hidden = sum(bool(url.get(f"with_{column}")) for column in _RARE)
        with st.popover(
            f"More filters ({hidden} on)" if hidden else "More filters",
            key="more-filters",
            icon=":material/filter_list:",
        ):
            chosen |= {column: _filter(column, options[column]) for column in _RARE}
    rows, older = overview.newest_rows(
        view.snapshot, view.project, view.selection.narrowed({"metric": metric} | chosen)
    )
    if older:
        draw.warning(
            f"To stay quick, this leaves out the {labels.counted(older, 'oldest commit')}. "
            "Narrow the filters, or use “benchlens export”."
        )
    if not len(rows):
        draw.stop("No rows match these filters.")
    return rows


def _filter(column: str, options: list[str]) -> list[str] | None:
    words = {commit: labels.short_commit(commit) for commit in options} if column == "commit" else {}
    layout = {"select_all": False, "accept_new_options": column in _RARE}
    return url.multiselect(labels.COLUMNS[column], f"with_{column}", options, words, **layout) or None


def _has_values(column: pd.Series) -> bool:
    return bool(column.notna().any() and (column.dtype != "str" or (column != "").any()))
