"""The charts of one model through time."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.history import environment_marks
from benchlens.metrics import Metric
from benchlens.overview import series_history, series_lines
from benchlens.render import charts
from benchlens.render.links import range_link
from benchlens.stats.history import History
from benchlens.stats.lines import sparks
from benchlens.ui.shared import View, draw

_STEPS_LISTED, _ENVIRONMENTS_LISTED = 5, 3


def show_course(
    view: View,
    history: History,
    row: int,
    metric: Metric,
    sides: dict[str, str],
    height: int,
    branch_points: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Draw one series' history with the commits in `sides` pointed out, and return its steps.

    `branch_points` has `commit`, `time`, `value` and `note` for results that are no part of the line.
    """
    found = series_history(history, row, metric)
    marks = {
        charts.Mark.STEP: found.steps.assign(note=found.steps["change"].map(labels.percent)),
        charts.Mark.FAILED: found.absences[found.absences["failed"]].assign(note="Failed"),
        charts.Mark.MISSING: found.absences[~found.absences["failed"]].assign(note="No result"),
        charts.Mark.SIDE: history.commits.assign(note=history.commits["commit"].map(sides)).dropna(
            subset="note"
        ),
    }
    [series] = labels.records(history.series[row : row + 1])
    changes = marks[charts.Mark.ENVIRONMENT] = environment_marks(
        view.snapshot, view.project, history.commits, series
    )
    if branch_points is not None:
        marks[charts.Mark.BRANCH] = branch_points
    colour = view.colours.get(series["backend"], charts.MAIN)
    spec = charts.course_spec(metric, history.units.get(metric.name, ""), colour)
    _chart(charts.course_data(found.points, marks), spec, height, f"{metric.label} over time")
    band = f"Band: twice the noise of {labels.share(found.noise)}"
    with st.container(gap=None):
        draw.line(
            "Too few runs to know the noise" if math.isnan(found.noise) else band,
            *(key for mark, key in charts.MARK_KEYS.items() if len(marks.get(mark, ()))),
        )
        for change in labels.records(changes.tail(_ENVIRONMENTS_LISTED)):
            draw.line(f"▽ {labels.day(change['time'])}: {change['note']}")
    return found.steps


def show_steps(view: View, steps: pd.DataFrame, metric: Metric) -> None:
    for step in labels.records(steps.tail(_STEPS_LISTED)):
        before, after = (labels.quantity(step[level], metric, step["unit"]) for level in ("before", "after"))
        move = f"{before} → {after} ({labels.percent(step['change'])})"
        inside = view.link("commits", base=step["previous_commit"], head=step["commit"])
        outside = range_link(view.repository, step["previous_commit"], step["commit"])
        draw.line(
            f"{labels.VERDICTS[step['verdict']]} on {labels.day(step['time'])}: {move}",
            (labels.commit_range(step), inside),
            ("In the repository", outside) if outside else None,
            style="small",
        )


def show_eager_and_compiled(view: View, history: History, row: int) -> None:
    own = history.take(np.array([row]))
    times = {"abs_latency": "Compiled", "eager_latency": "Eager"}
    points = pd.concat(series_lines(own, name).assign(line=words) for name, words in times.items())
    if points["line"].nunique() == len(times):
        colours = {"Compiled": view.colours[own.series["backend"].iloc[0]], "Eager": charts.QUIET}
        metric = view.settings.metric("abs_latency")
        _lines("Eager and compiled time", points, metric, own.units["abs_latency"], colours)


def show_overlaid(view: View, title: str, history: History, rows: Mapping[str, int], metric: Metric) -> None:
    """Draw several series of one model in one chart. `rows` has each one's name and position."""
    own = {name: series_lines(history.take(np.array([row])), metric.name) for name, row in rows.items()}
    drawn = [points.assign(line=name) for name, points in own.items() if len(points)]
    if drawn:
        points = pd.concat(drawn)
        colours = view.colours if set(rows) <= set(view.colours) else charts.colours(rows)
        _lines(title, points, metric, history.units[metric.name], charts.used(colours, points["line"]))


def show_other_metrics(view: View, history: History, row: int) -> None:
    recent = {name: sparks(history.values(name)[[row]])[0] for name in history.units}
    metrics = [
        (view.settings.metric(name, history.units[name]), history.units[name], values)
        for name, values in recent.items()
        if values
    ]
    if metrics:
        last_passed = history.commits["time"][history.ok[row]].iloc[-1]
        draw.line(
            f"All its metrics as of {labels.day(last_passed)}, its last passing run in this chart",
            style="name",
        )
        draw.html("metric_list", metrics)


def _lines(title: str, points: pd.DataFrame, metric: Metric, unit: str, colours: dict[str, str]) -> None:
    draw.line(title, style="name")
    draw.html("legend", colours, {}, False)
    points = points.reset_index(drop=True).assign(style="", incomplete=False, note=points["model"].iloc[0])
    data = charts.drawable(points, ["value", "line", "style", "segment", "alone", "incomplete", "note"])
    _chart(data, charts.lines_spec(metric, unit, colours, charts.dashes([""])), 220, title)


def _chart(data: pd.DataFrame, spec: charts.Spec, height: int, description: str) -> None:
    draw.chart(data, charts.on_log_scale(spec) if charts.spans_decades(data) else spec, height, description)
