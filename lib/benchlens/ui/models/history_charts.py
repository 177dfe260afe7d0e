"""The charts of one model through time."""

import math
from collections.abc import Mapping

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.metrics import Metric
from benchlens.overview import ModelHistory
from benchlens.render import charts
from benchlens.render.links import range_link
from benchlens.ui.shared import View, draw

_STEPS_LISTED, _ENVIRONMENTS_LISTED = 5, 3


def show_history(
    view: View, history: ModelHistory, row: int, metric: Metric, sides: dict[str, str], height: int
) -> pd.DataFrame:
    """Draw one series' history with the commits in `sides` pointed out, and return its steps."""
    found, changes = history.through_time(row, metric), history.environment_changes(row)
    named = history.commits.assign(note=history.commits["commit"].map(sides))
    marks = {
        charts.Mark.STEP: found.steps.assign(note=found.steps["change"].map(labels.percent)),
        charts.Mark.FAILED: found.absences[found.absences["failed"]].assign(note="Failed"),
        charts.Mark.MISSING: found.absences[~found.absences["failed"]].assign(note="No result"),
        charts.Mark.SIDE: named.dropna(subset="note"),
        charts.Mark.ENVIRONMENT: changes,
        charts.Mark.BRANCH: history.off_the_line(row, metric.name),
    }
    colour = view.colours.get(history.columns(row)["backend"], charts.MAIN)
    spec = charts.course_spec(metric, history.units.get(metric.name, ""), colour)
    _chart(charts.course_data(found.points, marks), spec, height, f"{metric.label} over time")
    band = f"Band: twice the noise of {labels.share(found.noise)}"
    with st.container(gap=None):
        draw.line(
            "Too few runs to know the noise" if math.isnan(found.noise) else band,
            *(key for mark, key in charts.MARK_KEYS.items() if len(marks[mark])),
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


def show_eager_and_compiled(view: View, history: ModelHistory, row: int) -> None:
    times = {"abs_latency": "Compiled", "eager_latency": "Eager"}
    points = pd.concat(history.line(row, name).assign(line=words) for name, words in times.items())
    if points["line"].nunique() == len(times):
        colours = {"Compiled": view.colours[history.columns(row)["backend"]], "Eager": charts.QUIET}
        metric = view.settings.metric("abs_latency")
        _lines("Eager and compiled time", points, metric, history.units["abs_latency"], colours)


def show_overlaid(
    view: View, title: str, history: ModelHistory, rows: Mapping[str, int], metric: Metric
) -> None:
    """Draw several series of one model in one chart. `rows` has each one's name and position."""
    own = {name: history.line(row, metric.name) for name, row in rows.items()}
    drawn = [points.assign(line=name) for name, points in own.items() if len(points)]
    if drawn:
        points = pd.concat(drawn)
        colours = view.colours if set(rows) <= set(view.colours) else charts.colours(rows)
        _lines(title, points, metric, history.units[metric.name], charts.used(colours, points["line"]))


def show_other_metrics(view: View, history: ModelHistory, row: int) -> None:
    metrics = [
        (view.settings.metric(name, history.units[name]), history.units[name], values)
        for name, values in history.recent_values(row).items()
    ]
    if metrics:
        last_passed = history.last_passed(row)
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
