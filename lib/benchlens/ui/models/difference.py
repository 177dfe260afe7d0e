"""Each model's difference between two commits, backends, dtypes, modes, devices or platforms."""

from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.compare import Comparison
from benchlens.metrics import Metric, in_order_of_interest
from benchlens.overview import metric_of_worst_loss
from benchlens.project_view import Point
from benchlens.render import page_charts
from benchlens.render.charts import axis_title
from benchlens.ui import comparison as parts
from benchlens.ui.models import answers, links
from benchlens.ui.models.answers import Question
from benchlens.ui.models.config_picker import config_picker
from benchlens.ui.shared import Column, Row, View, commit_picker, draw, listing, url
from benchlens.verdict_types import MOVED, Verdict

_CHART_HEIGHT = 235


def show_difference(view: View, dimension: str) -> Question:
    if dimension == "commit":
        base, head = commit_picker(view)
        comparison = view.compare(base, head)
        question = Question(partial(answers.between_commits, view, base, head), commits=(base, head))
    else:
        free = view.within(view.selection.without(dimension))
        base_side, head_side, at = config_picker(free, dimension)
        comparison, sides = free.diff(base_side, head_side, at), (base_side, head_side)
        head = next(point for point in view.points if point.commit == comparison.head.commit)
        question = Question(partial(answers.between_configs, view, comparison, sides), configs=sides)
    parts.headline(view, comparison)
    metric = _ranking(view, comparison, head)
    parts.failures(view, comparison)
    if metric:
        parts.aggregates(view, comparison, metric.name)
    parts.the_rest(view, comparison)
    return replace(question, metric=metric.name if metric else "")


def _ranking(view: View, comparison: Comparison, head: Point) -> Metric | None:
    # A mask, since a copy of all judged rows would take longer than the rest of the ranking.
    every_row, is_judged = comparison.rows, comparison.rows["delta"].notna()
    if not is_judged.any():
        return None
    losses = every_row[is_judged & (every_row["verdict"] == Verdict.REGRESSED)]
    with st.container(horizontal=True, vertical_alignment="center"):
        draw.heading("Models, worst first")
        default = metric_of_worst_loss(losses) if comparison.of_commits else None
        units = every_row[["metric", "unit"]][is_judged].groupby("metric")["unit"].first()
        metric = links.metric_switch(
            view, {name: units[name] for name in in_order_of_interest(units.index)}, default
        )
        rows = every_row[is_judged & (every_row["metric"] == metric.name)]
        rows = links.search(view, rows, comparison.telling_columns)
        if url.toggle("Only significant", "significant"):
            rows = rows[rows["verdict"].isin(MOVED)]
        st.space("stretch")
        draw.csv_button("models.csv", lambda: rows)
    _other_losses(view, losses[losses["metric"] != metric.name])
    if rows.empty:
        draw.line("No model is left. Clear the search, or switch off “Only significant”.")
        return metric
    _charts(comparison, rows, metric)
    *changes, threshold = parts.change_columns(view, comparison)
    columns = [
        replace(parts.model_column(view, comparison), link=links.model_link),
        *changes,
        replace(threshold, detail=_basis),
        Column("spark", "Recent runs", sparkline=True),
    ]
    listing(
        "models",
        rows,
        columns,
        complete=partial(view.with_sparks, head, metric.name),
    )
    if metric.definition:
        draw.line(f"{metric.label}: {metric.definition}")
    return metric


def _other_losses(view: View, losses: pd.DataFrame) -> None:
    """The ranking is of one metric, so it says where the others have losses."""
    worse = losses.groupby("metric", sort=False)["model"].nunique()
    others = [
        (
            f"{view.settings.metric(str(name)).label} ({labels.counted(count, 'model')})",
            url.here(metric=str(name)),
        )
        for name, count in worse.items()
    ]
    if others:
        draw.line("Worse in other metrics", *others)


def _basis(row: Row) -> str:
    noise: str = "" if pd.isna(row["noise"]) else f"noise {labels.share(row['noise'])}"
    runs = labels.counted(row["runs"], "run") if pd.notna(row["runs"]) and row["runs"] else ""
    return ", ".join(filter(None, [noise, runs]))


def _charts(comparison: Comparison, rows: pd.DataFrame, metric: Metric) -> None:
    data = page_charts.change_data(rows, metric.sign)
    if data.empty:
        return
    title = axis_title(metric, rows["unit"].iloc[0])
    sides = [
        f"{title} at {side.label}" if comparison.of_commits else side.label
        for side in (comparison.base, comparison.head)
    ]
    logarithmic = bool((data[["base", "head"]] > 0).all(axis=None))
    charts = [
        (
            "The first models of the ranking",
            page_charts.leaders(rows),
            page_charts.change_bars_spec(named=True),
        )
    ]
    if len(data) > page_charts.NAMED_BARS:
        charts.append(("Every change, worst to best", data, page_charts.change_bars_spec(named=False)))
    charts.append(("Base against head", data, page_charts.scatter_spec(*sides, logarithmic=logarithmic)))
    with st.container(gap=None):
        for column, (description, drawn, spec) in zip(
            st.columns([3, 2, 2][: len(charts)]), charts, strict=True
        ):
            with column:
                links.model_chart(drawn, spec, rows, _CHART_HEIGHT, description)
        draw.html("legend", page_charts.KIND_COLOURS, {}, False)
