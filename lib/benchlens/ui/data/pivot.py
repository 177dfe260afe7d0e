"""One metric by any two columns, as a chart and a table."""

from typing import Any

import pandas as pd
import streamlit as st

from benchlens import labels, overview
from benchlens.render import charts
from benchlens.table import DIMENSIONS
from benchlens.ui.data import pivot_charts
from benchlens.ui.data.table import filtered_rows
from benchlens.ui.shared import View, draw, url, value_name

_AXES = [*DIMENSIONS, "commit", "branch", "run_id"]
_LINES_DRAWN, _GROUPS_DRAWN = 10, 25


def show_pivot(view: View) -> None:
    measured = overview.metrics_of(view.snapshot, view.project, view.selection)
    if not measured:
        draw.stop("These runs hold no measurement.")
    words = {column: labels.COLUMNS[column] for column in _AXES}
    with st.container(horizontal=True):
        metric = url.select("Values", "values", {name: view.settings.metric(name).label for name in measured})
        statistic = url.select("Combined by", "statistic", overview.STATISTICS)
        down = url.select("Rows", "rows", words, "commit")
        others = {column: name for column, name in words.items() if column != down}
        across = url.select("Columns", "columns", others, "backend" if down != "backend" else "model")
    table = overview.pivot(filtered_rows(view, metric), metric, down, across, statistic)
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
    draw.grid(frame.assign(name=list(_names(view, table.index).values())), columns, name="pivot")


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
    on_main = set(view.project.main)
    return {point.commit: point.branch for point in view.project.points if point not in on_main}


def _over_time(view: View, table: pd.DataFrame, title: str) -> None:
    data = _drawn(view, table, len(table))
    off_main = data["key"].isin(_branches(view))
    spec = pivot_charts.over_time_spec(title, _legend(view, table), list(_names(view, table.index).values()))
    draw.chart(data.assign(apart=off_main), spec, 340, title)
    if off_main.any():
        draw.line("◆ A commit of another branch, which is no part of the main branch's line")
    _say_what_is_left_out(table, len(table))


def _bars(view: View, table: pd.DataFrame, title: str) -> None:
    data = _drawn(view, table, _GROUPS_DRAWN)
    group_height = max(22, 7 * data["column"].nunique() + 6)
    spec = pivot_charts.bars_spec(title, _legend(view, table))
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
