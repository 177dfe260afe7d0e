"""What an alert rests on: a chart, the log, and its series."""

from typing import Any

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.alerts import Alert, AlertKind
from benchlens.alerts.messages import aggregates_table, members_table
from benchlens.project_view import Selection
from benchlens.render import charts
from benchlens.render.page_charts import step_data, step_spec
from benchlens.table import CONFIG
from benchlens.ui.models import show_history
from benchlens.ui.shared import View, draw

_ROWS_SHOWN, _MOST_ROWS = 6, 300
_RUNS_BEFORE, _RUNS_AFTER = 20, 60
_LEAD_IN = pd.Timedelta(days=21)
_HEIGHT = 230


def show_chart(view: View, alert: Alert) -> None:
    span = Selection(until=view.selection.until)
    [worst] = labels.records((alert.aggregates if alert.is_about_means else alert.members).head(1))
    if alert.is_about_means:
        _mean_chart(view, alert, worst, span)
        return
    if alert.kind != AlertKind.REGRESSION:
        span = Selection(
            since=view.selection.since and min(view.selection.since, alert.since - _LEAD_IN), until=span.until
        )
    history = view.within(span).model_history(worst["model"])
    row = history.closest(worst, "model")
    if row is None or not history.units:
        return
    columns = view.model_columns()
    config = [labels.config_name(worst, columns)] if any(worst[column] for column in columns) else []
    draw.line(" · ".join([worst["model"], *config]), style="name")
    if alert.kind == AlertKind.REGRESSION:
        _step_chart(
            view, worst, history.results(row, worst["metric"]), worst["last_good"], worst["first_bad"]
        )
    else:
        metric = view.settings.metric(next(iter(history.units)))
        show_history(view, history, row, metric, {alert.last_good or "": "last good"}, _HEIGHT)


def show_log(view: View, alert: Alert) -> None:
    with st.container(gap="xsmall"):
        if lines := view.log_excerpt(alert):
            whole = ("Open log", view.log_link(alert.log_commit, alert.log, alert.line))
            draw.line(whole, f"Owner: {alert.owner}", f"Try next: {alert.advice}", style="small")
            draw.html("excerpt", lines, alert.line)
        if alert.command:
            draw.command(alert.command, reconstructed=alert.command_reconstructed)


def show_series(view: View, alert: Alert) -> None:
    if alert.is_about_means:
        _means(view, alert)
    members = members_table(alert, view.settings)

    def table(rows: slice) -> None:
        links = map(view.model_link, labels.records(alert.members[rows]))
        cells = [
            [(row[0], link), *row[1:]] for row, link in zip(members[rows].to_numpy(), links, strict=True)
        ]
        draw.html("table", list(members.columns), cells)

    if len(members):
        table(slice(_ROWS_SHOWN))
    if len(members) > _ROWS_SHOWN:
        with st.expander(f"{min(len(members), _MOST_ROWS) - _ROWS_SHOWN:,} more"):
            table(slice(_ROWS_SHOWN, _MOST_ROWS))
            if len(members) > _MOST_ROWS:
                draw.line(f"These are the first {_MOST_ROWS} of {len(members):,} rows. The CSV has them all.")
            draw.csv_button("alert.csv", lambda: alert.members)
    if not alert.is_about_means:
        _means(view, alert)


def _means(view: View, alert: Alert) -> None:
    if len(means := aggregates_table(alert, view.settings)):
        with st.expander(f"{labels.counted(len(means), 'mean')} moved", expanded=alert.is_about_means):
            draw.html("table", list(means.columns), means.astype(str).to_numpy().tolist())


def _mean_chart(view: View, alert: Alert, worst: dict[str, Any], span: Selection) -> None:
    """The line has other models than the alert's two commits have, so the levels are scaled to it."""
    board = view.within(span.narrowed({column: worst[column] for column in CONFIG})).board()
    points = board.trend_lines(view.settings.metric(worst["metric"]), fixed_models=True, complete_only=False)
    good, bad = alert.episodes["last_good"][0], alert.episodes["first_bad"][0]
    if len(level := points.loc[points["commit"] == good, "value"].dropna()):
        draw.line(f"Mean of {labels.config_name(worst)}", style="name")
        scaled = {"before": level.iloc[0], "after": level.iloc[0] * worst["after"] / worst["before"]}
        _step_chart(view, worst | scaled, points, good, bad)


def _step_chart(view: View, worst: dict[str, Any], points: pd.DataFrame, good: str, bad: str) -> None:
    points, metric = points.reset_index(drop=True), view.settings.metric(worst["metric"])
    marks = {good: "Last good", bad: "First bad"}
    marked = points.index[points["commit"].isin(marks)]
    around = points.loc[marked.min() - _RUNS_BEFORE : marked.max() + _RUNS_AFTER]
    data = step_data(around, worst["before"], worst["after"], marks)
    spec = step_spec(metric, worst["unit"], view.colours.get(worst["backend"], charts.MAIN))
    draw.chart(data, spec, _HEIGHT, f"{metric.label} over time")
    draw.line(
        "Dashed: the level before and after",
        "Upright: last good and first bad",
        "◇ off the scale" if data["off_scale"].any() else None,
    )
