"""The long table: filter it by anything, download it, or pivot one metric by any two columns."""

from typing import Any

import pandas as pd
import pyarrow as pa
import streamlit as st

from benchlens import labels, overview
from benchlens.export import write_table
from benchlens.render import charts, page_charts
from benchlens.table import COLUMNS, DIMENSIONS
from benchlens.ui.shared import View, draw, grid, url, value_name

_OF_RUNS = ["commit", "branch"]
_RARE = ["run_id", "attempt", "trigger", "stage", "detail", "unit", "batch_size", "source"]
_LEADING = ["commit", "model", "metric", "value", "unit", "status", "stage", "backend", "detail"]
_PARQUET = "application/vnd.apache.parquet"
_ROWS_SHOWN = 5000
_AXES = [*DIMENSIONS, "commit", "branch", "run_id"]
_LINES_DRAWN, _GROUPS_DRAWN = 10, 25


def show_table(view: View) -> None:
    rows = _filtered_rows(view)
    shown = overview.newest_first(rows, _ROWS_SHOWN)
    shown["commit"] = shown["commit"].map(labels.short_commit)
    columns = {
        column: labels.COLUMNS[column]
        for column in [*_LEADING, *DIMENSIONS, *COLUMNS]
        if _has_values(shown[column])
    }
    grid(shown, columns, 15, name="table")
    with st.container(horizontal=True, vertical_alignment="center"):
        draw.download("CSV", "results.csv", lambda: write_table(rows, "csv"), "text/csv")
        draw.download("Parquet", "results.parquet", lambda: write_table(rows, "parquet"), _PARQUET)
        more = (
            f"; the newest {len(shown):,} are shown, and a download has all" if len(rows) > len(shown) else ""
        )
        draw.line(f"{labels.counted(len(rows), 'row')}{more}.")


def _filtered_rows(view: View, metric: str | None = None) -> pa.Table:
    """Draw a filter for each column that the sidebar lacks, and return the rows that all filters leave.

    With a `metric` the rows are for a pivot, which takes that metric's passing rows alone.
    """
    options = view.table_choices()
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
    rows, older = view.newest_rows({"metric": metric} | chosen)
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


def show_pivot(view: View) -> None:
    measured = view.metrics()
    if not measured:
        draw.stop("These runs hold no measurement.")
    words = {column: labels.COLUMNS[column] for column in _AXES}
    with st.container(horizontal=True):
        metric = url.select("Values", "values", {name: view.settings.metric(name).label for name in measured})
        statistic = url.select("Combined by", "statistic", overview.STATISTICS)
        down = url.select("Rows", "rows", words, "commit")
        others = {column: name for column, name in words.items() if column != down}
        across = url.select("Columns", "columns", others, "backend" if down != "backend" else "model")
    table = overview.pivot(_filtered_rows(view, metric), metric, down, across, statistic)
    if table.empty:
        draw.stop(f"No passing row has {view.settings.metric(metric).label.lower()} within these filters.")
    title = f"{statistic.capitalize()} of {view.settings.metric(metric).label.lower()}"
    if "commit" in (down, across):
        _over_time(view, table if down == "commit" else table.T, title)
    else:
        _bars(view, table, title)
    _grid(view, table)
    draw.csv_button("pivot.csv", table.reset_index)
    draw.line("A pivot takes every passing row, re-runs too, and does not match models across its cells.")


def _grid(view: View, table: pd.DataFrame) -> None:
    if table.index.name == "commit":  # the newest first
        table = table.iloc[::-1]
    if table.columns.name == "commit":
        table = table.iloc[:, ::-1]
    # The fields are numbered, since a column may have any name, even that of the first.
    frame = pd.DataFrame(table.to_numpy()).rename(columns=str)
    columns: dict[str, Any] = {
        "name": st.column_config.TextColumn(labels.COLUMNS[str(table.index.name)], pinned=True)
    }
    for number, title in enumerate(_names(view, table.columns).values()):
        columns[str(number)] = title
    grid(frame.assign(name=list(_names(view, table.index).values())), columns, name="pivot")


def _names(view: View, values: pd.Index) -> dict[str, str]:
    """Return the names to show. A commit off the main branch has its branch beside it."""
    if values.name != "commit":
        return {value: value_name(str(values.name), value) for value in values}
    branches = _branches(view)
    return {
        commit: labels.short_commit(commit) + (f" ({branches[commit]})" if commit in branches else "")
        for commit in values
    }


def _branches(view: View) -> dict[str, str]:
    on_main = set(view.main)
    return {point.commit: point.branch for point in view.points if point not in on_main}


def _over_time(view: View, table: pd.DataFrame, title: str) -> None:
    data = _drawn(view, table, len(table))
    off_main = data["key"].isin(_branches(view))
    spec = page_charts.pivot_lines_spec(title, _legend(view, table), list(_names(view, table.index).values()))
    draw.chart(data.assign(apart=off_main), spec, 340, title)
    if off_main.any():
        draw.line("◆ A commit of another branch, which is no part of the main branch's line")
    _say_what_is_left_out(table, len(table))


def _bars(view: View, table: pd.DataFrame, title: str) -> None:
    data = _drawn(view, table, _GROUPS_DRAWN)
    group_height = max(22, 7 * data["column"].nunique() + 6)
    spec = page_charts.pivot_bars_spec(title, _legend(view, table))
    draw.chart(data, spec, data["row"].nunique() * group_height + 50, title)
    _say_what_is_left_out(table, _GROUPS_DRAWN)


def _drawn(view: View, table: pd.DataFrame, most_rows: int) -> pd.DataFrame:
    cells = table.iloc[:most_rows, :_LINES_DRAWN].rename(columns=_names(view, table.columns))
    data = cells.rename_axis(index="key", columns="column").melt(ignore_index=False).reset_index()
    return data.assign(row=data["key"].map(_names(view, table.index)))


def _legend(view: View, table: pd.DataFrame) -> dict[str, str]:
    """Draw the legend, where no name is cut short, and return its colours."""
    names = _names(view, table.columns[:_LINES_DRAWN])
    palette = view.colours if table.columns.name == "backend" else charts.colours(names)
    colours = {name: palette.get(value, charts.QUIET) for value, name in names.items()}
    draw.html("legend", colours, {}, False)
    return colours


def _say_what_is_left_out(table: pd.DataFrame, most_rows: int) -> None:
    for values, most in [(table.index, most_rows), (table.columns, _LINES_DRAWN)]:
        if len(values) > most:
            column = labels.COLUMNS[str(values.name)]
            draw.line(
                f"The chart has the first {most} of {len(values):,} values of {column}; the table has all."
            )
