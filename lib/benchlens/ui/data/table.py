"""The long table: filter it by anything, download it, or pivot one metric by any two columns."""

import pandas as pd
import pyarrow as pa
import streamlit as st

from benchlens import labels, overview
from benchlens.export import write_table
from benchlens.render import charts, page_charts
from benchlens.table import COLUMNS, DIMENSIONS
from benchlens.ui.shared import View, draw, grid, metric_picker, ordered, show_hidden_alerts, url, value_name

_OF_RUNS = ["commit", "branch"]
_RARE = ["run_id", "attempt", "trigger", "stage", "detail", "unit", "batch_size", "source"]
_LEADING = ["commit", "model", "metric", "value", "unit", "status", "stage", "backend", "detail"]
_PARQUET = "application/vnd.apache.parquet"
_ROWS_SHOWN = 5000
_AXES = [*DIMENSIONS, "commit", "branch", "run_id"]
_LINES_DRAWN, _GROUPS_DRAWN = 10, 25


def show_table(view: View) -> None:
    rows = _filtered_rows(view)
    by = url.get("sort_table").removeprefix("-")
    key = rows.select([by if by in COLUMNS else "value"])  # sorting whole rows takes several times as long
    order = ordered("table", key.to_pandas().take(overview.newest_first(rows))).index.to_numpy()
    shown = rows.take(order[:_ROWS_SHOWN]).to_pandas()
    shown["commit"] = shown["commit"].map(labels.short_commit)
    columns = {
        column: labels.COLUMNS[column]
        for column in [*_LEADING, *DIMENSIONS, *COLUMNS]
        if _has_values(shown[column])
    }
    grid(shown, columns, 15, name="table")
    with st.container(horizontal=True, vertical_alignment="center"):
        draw.download("CSV", "results.csv", lambda: write_table(rows.take(order), "csv"), "text/csv")
        draw.download(
            "Parquet", "results.parquet", lambda: write_table(rows.take(order), "parquet"), _PARQUET
        )
        more = f"; the first {len(shown):,} are shown, and a download has all" * (len(rows) > len(shown))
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
        label = f"More filters ({hidden} on)" if hidden else "More filters"
        with st.popover(label, key="more-filters", icon=":material/filter_list:"):
            chosen |= {column: _filter(column, options[column]) for column in _RARE}
    show_hidden_alerts(view)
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
    words = {value: value_name(column, value) for value in options}
    layout = {"select_all": False, "accept_new_options": column in [*_RARE, "commit"]}
    return url.multiselect(labels.COLUMNS[column], f"with_{column}", options, words, **layout) or None


def _has_values(column: pd.Series) -> bool:
    return bool(column.notna().any() and (column.dtype != "str" or (column != "").any()))


def show_pivot(view: View) -> None:
    words = {column: labels.COLUMNS[column] for column in _AXES}
    with st.container(horizontal=True):
        metric = metric_picker(view, view.metrics(), parameter="values", label="Values")
        statistic = url.select("Combined by", "statistic", overview.STATISTICS)
        down = url.select("Rows", "rows", words, "commit")
        others = {column: name for column, name in words.items() if column != down}
        across = url.select("Columns", "columns", others, "backend" if down != "backend" else "model")
    table = overview.pivot(_filtered_rows(view, metric), metric, down, across, statistic)
    if table.empty:
        draw.stop(f"No passing row has {view.settings.metric(metric).label.lower()} within these filters.")
    title = f"{statistic.capitalize()} of {view.settings.metric(metric).label.lower()}"
    _chart(view, table, title)
    _grid(view, table)
    draw.line("A pivot takes every passing row, re-runs too, and does not match models across its cells.")


def _grid(view: View, table: pd.DataFrame) -> None:
    """Commits go newest first, each with its branch and date."""
    down, across = (slice(None, None, -1 if axis.name == "commit" else 1) for axis in table.axes)
    table = table.iloc[down, across]
    rows, columns = (view.dated(axis.to_frame(index=False)) for axis in table.axes)
    # The fields are numbered, since a column may have any name, even that of the first.
    frame = rows.join(pd.DataFrame(table.to_numpy()).rename(columns=str))
    titles = {field: labels.COLUMNS.get(field, "Date") for field in rows.columns}
    for number, (name, *facts) in enumerate(columns.to_numpy()):
        titles[str(number)] = " · ".join([value_name(columns.columns[0], name), *facts])
    frame, first = ordered("pivot", frame), rows.columns[0]
    named = frame.assign(**{first: [value_name(first, name) for name in frame[first]]})
    grid(named, titles | {first: st.column_config.TextColumn(titles[first], pinned=True)}, name="pivot")
    draw.csv_button("pivot.csv", lambda: frame.rename(columns=titles))


def _chart(view: View, table: pd.DataFrame, title: str) -> None:
    """Commits are drawn as lines through time, and anything else as bars."""
    table = table.T if table.columns.name == "commit" else table
    over_time = table.index.name == "commit"
    cells = table.iloc[: None if over_time else _GROUPS_DRAWN, :_LINES_DRAWN]
    apart = {point.commit: f" ({point.branch})" for point in set(view.points) - set(view.main) if over_time}
    rows = {value: value_name(str(cells.index.name), value) + apart.get(value, "") for value in cells.index}
    lines = {value: value_name(str(cells.columns.name), value) for value in cells.columns}
    palette = view.colours if cells.columns.name == "backend" else charts.colours(lines)
    colours = {name: palette.get(value, charts.QUIET) for value, name in lines.items()}
    draw.html("legend", colours, {}, False)  # Vega's own would cut long names short
    data = cells.rename(columns=lines).rename_axis(index="key", columns="column").melt(ignore_index=False)
    data = data.assign(row=data.index.map(rows), apart=data.index.isin(apart))
    spec = page_charts.pivot_spec(title, colours, list(rows.values()), over_time=over_time)
    height = 340 if over_time else len(rows) * max(22, 7 * len(lines) + 6) + 50
    draw.chart(data.reset_index(), spec, height, title)
    if data["apart"].any():
        draw.line("◆ A commit of another branch, which is no part of the main branch's line")
    for drawn, values in zip(cells.shape, table.axes, strict=True):
        if drawn < len(values):
            column = labels.COLUMNS[str(values.name)]
            draw.line(
                f"The chart has the first {drawn} of {len(values):,} values of {column}; the table has all."
            )
