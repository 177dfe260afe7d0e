"""One model, opened over the list that it was chosen from: its answer, and its charts through time."""

import math
from collections.abc import Mapping
from functools import partial

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.metrics import Metric
from benchlens.overview import ModelHistory
from benchlens.render import charts
from benchlens.render.links import range_link
from benchlens.table import DIMENSIONS
from benchlens.ui.models.lists import Question, Series, open_model
from benchlens.ui.shared import Row, View, draw, metric_picker, url, value_name
from benchlens.ui.why import show_why
from benchlens.verdict_types import Tone

_STEPS_LISTED, _ENVIRONMENTS_LISTED = 5, 3


def show_open_model(view: View, question: Question) -> None:
    if model := url.get(f"{url.OPEN}model"):
        url.dialog(model, lambda: _model(view, question))


def _model(view: View, question: Question) -> None:
    wanted, commits = {column: url.get(url.OPEN + column) for column in DIMENSIONS}, question.commits
    history = view.model_history(wanted["model"], *commits)
    if not history.with_results:
        draw.banner("This model has no results in the time range.", Tone.WARN)
        return
    if (row := history.find(wanted)) is None:
        lacking = f"{wanted['model']} has no results with {labels.config_name(wanted)}."
        draw.banner(lacking, Tone.WARN, "It ran in these configs:")
        for series in history.with_results:
            draw.line((labels.config_name(series, view.model_columns()), view.model_link(series)), style="")
        return
    series = history.columns(row)
    metric = _switches(view, history, series, question.metric)
    answer = question.answer(series, metric)
    draw.banner(answer.sentence, answer.tone, *answer.evidence)
    if question.configs:
        rows = {
            labels.config_name(one, list(one)): history.closest(series | one, *one)
            for one in question.configs
        }
        lines = {name: history.line(one, metric.name) for name, one in rows.items() if one is not None}
        _lines(f"{metric.label} of both sides", lines, metric, history, view.colours)
        draw.line(f"{metric.label} of {labels.config_name(series, view.model_columns())}", style="name")
    ends = zip(commits, ("base", "head"), strict=False)
    sides = {point.each_commit[end].commit: name for point, name in ends for end in (0, -1)}
    steps = show_history(view, history, row, metric, sides)
    _steps(view, steps, metric)
    last_step = tuple(steps[["previous_commit", "commit"]].iloc[-1]) if len(steps) else ()
    points = [point for name in answer.moved_between or last_step if (point := view.commit(name))] or commits
    if len(points) == 2 and not question.configs:
        show_why(view, points[0], points[1], series)
    _beside(view, history, row, metric)


def _switches(view: View, history: ModelHistory, series: Series, listed_metric: str) -> Metric:
    def swap(column: str, value: str) -> None:
        if (row := history.closest(series | {column: value}, column)) is not None:
            open_model(history.columns(row))

    with st.container(horizontal=True, gap="xsmall"):
        name = metric_picker(view, history.units or ["speedup"], listed_metric, f"{url.OPEN}metric", "Metric")
        for column in labels.telling_columns(history.series, DIMENSIONS):
            if any(values := sorted(history.series[column].unique())):
                bound = url.controlled(f"open-{column}", series[column], partial(swap, column))
                st.selectbox(labels.COLUMNS[column], values, format_func=partial(value_name, column), **bound)
    return view.settings.metric(name, history.units.get(name, ""))


def _beside(view: View, history: ModelHistory, row: int, metric: Metric) -> None:
    has_eager = {"abs_latency", "eager_latency"} <= history.units.keys()
    left, right = st.columns(2)
    if has_eager:
        colours = {"Compiled": view.colours[history.columns(row)["backend"]], "Eager": charts.QUIET}
        times = {"Compiled": history.line(row, "abs_latency"), "Eager": history.line(row, "eager_latency")}
        with left:
            _lines("Eager and compiled time", times, view.settings.metric("abs_latency"), history, colours)
    with right if has_eager else left:
        backends = {
            name: history.line(one, metric.name) for name, one in history.on_each_backend(row).items()
        }
        _lines(f"{metric.label} on every backend", backends, metric, history, view.colours)
    with st.container() if has_eager else right:
        _other_metrics(view, history, row)


def show_history(
    view: View, history: ModelHistory, row: int, metric: Metric, sides: dict[str, str]
) -> pd.DataFrame:
    """Draw one series' history with the commits in `sides` pointed out, and return its steps."""
    found, changes = history.through_time(row, metric), history.environment_changes(row)
    marks = {
        charts.Mark.STEP: found.steps.assign(note=found.steps["change"].map(labels.percent)),
        charts.Mark.FAILED: found.absences[found.absences["failed"]].assign(note="Failed"),
        charts.Mark.MISSING: found.absences[~found.absences["failed"]].assign(note="No result"),
        charts.Mark.SIDE: history.commits.assign(note=history.commits["commit"].map(sides)).dropna(
            subset="note"
        ),
        charts.Mark.ENVIRONMENT: changes,
        charts.Mark.BRANCH: history.off_the_line(row, metric.name),
    }
    band = f"Band: twice the noise of {labels.share(found.noise)}"
    band = "Too few runs to know the noise" if math.isnan(found.noise) else band
    series = history.columns(row) | {"unit": history.units.get(metric.name, "")}
    show_course(view, series, metric, found.points, marks, band)
    for change in labels.records(changes.tail(_ENVIRONMENTS_LISTED)):
        draw.line(f"▽ {labels.day(change['time'])}: {change['note']}")
    return found.steps


def show_course(
    view: View,
    series: Row,
    metric: Metric,
    points: pd.DataFrame,
    marks: dict[charts.Mark, pd.DataFrame],
    band: str,
) -> None:
    """Draw points through time with their marks, and a key that starts with what the `band` means."""
    spec = charts.course_spec(metric, series["unit"], view.colours.get(series["backend"], charts.MAIN))
    _chart(charts.course_data(points, marks), spec, 260, f"{metric.label} over time")
    draw.line(band, *(key for mark, key in charts.MARK_KEYS.items() if len(marks.get(mark, ()))))


def _steps(view: View, steps: pd.DataFrame, metric: Metric) -> None:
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


def _other_metrics(view: View, history: ModelHistory, row: int) -> None:
    metrics = [
        (view.settings.metric(name, history.units[name]), history.units[name], values)
        for name, values in history.recent_values(row).items()
    ]
    if metrics:
        day = labels.day(history.last_passed(row))
        draw.line(f"All its metrics as of {day}, its last passing run in this chart", style="name")
        draw.html("metric_list", metrics)


def _lines(
    title: str,
    lines: Mapping[str, pd.DataFrame],
    metric: Metric,
    history: ModelHistory,
    colours: dict[str, str],
) -> None:
    """Draw several named lines of one model in one chart, in these colours if they cover the names."""
    if drawn := [points.assign(line=name) for name, points in lines.items() if len(points)]:
        points = pd.concat(drawn, ignore_index=True)
        colours = charts.used(
            colours if lines.keys() <= colours.keys() else charts.colours(lines), points["line"]
        )
        draw.line(title, style="name")
        draw.html("legend", colours, {}, False)
        points = points.assign(style="", incomplete=False, note=points["model"])
        data = charts.drawable(points, ["value", "line", "style", "segment", "alone", "incomplete", "note"])
        _chart(
            data,
            charts.lines_spec(metric, history.units[metric.name], colours, charts.dashes([""])),
            220,
            title,
        )


def _chart(data: pd.DataFrame, spec: charts.Spec, height: int, description: str) -> None:
    draw.chart(data, charts.on_log_scale(spec) if charts.spans_decades(data) else spec, height, description)
