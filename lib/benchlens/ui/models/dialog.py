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
from benchlens.render.markdown import escape
from benchlens.table import DIMENSIONS
from benchlens.ui.models import lists
from benchlens.ui.models.lists import Question, Series
from benchlens.ui.shared import View, draw, metric_picker, url, value_name
from benchlens.ui.why import show_why
from benchlens.verdict_types import Tone

_STEPS_LISTED, _ENVIRONMENTS_LISTED = 5, 3


def show_open_model(view: View, question: Question) -> None:
    if wanted := lists.opened_model():
        st.dialog(escape(wanted["model"]), width="large", on_dismiss=lists.close_model)(_model)(
            view, question
        )


def _model(view: View, question: Question) -> None:
    wanted, commits = lists.opened_model(), question.commits or ()
    history = view.model_history(wanted.get("model", ""), *commits)
    if not history.with_results:
        draw.banner("This model has no results in the time range.", Tone.WARN)
        return
    row = history.find(wanted)
    if row is None:
        _offer_its_configs(view, history, wanted)
        return
    series = history.columns(row)
    metric = _switches(view, history, series, question.metric)
    answer = question.answer(series, metric)
    draw.banner(answer.sentence, answer.tone, *answer.evidence)
    if question.configs:
        _both_sides(view, history, series, metric, question.configs)
        draw.line(f"{metric.label} of {labels.config_name(series, view.model_columns())}", style="name")
    ends = zip(commits, ("base", "head"), strict=False)
    sides = {point.each_commit[end].commit: name for point, name in ends for end in (0, -1)}
    steps = show_history(view, history, row, metric, sides, 280)
    _steps(view, steps, metric)
    if not question.configs:
        _why(
            view,
            series,
            answer.moved_between or _last_step(steps) or tuple(point.commit for point in commits),
        )
    _beside(view, history, row, metric)


def _last_step(steps: pd.DataFrame) -> tuple[str, ...]:
    return tuple(steps[["previous_commit", "commit"]].iloc[-1]) if len(steps) else ()


def _why(view: View, series: Series, commits: tuple[str, ...]) -> None:
    if len(points := list(filter(None, map(view.commit, commits)))) == 2:
        show_why(view, points[0], points[1], series)


def _offer_its_configs(view: View, history: ModelHistory, wanted: Series) -> None:
    config = labels.config_name(wanted)
    draw.banner(f"{wanted['model']} has no results with {config}.", Tone.WARN, "It ran in these configs:")
    for series in history.with_results:
        draw.line((labels.config_name(series, view.model_columns()), lists.model_link(series)), style="")


def _switches(view: View, history: ModelHistory, series: Series, listed_metric: str) -> Metric:
    def swap(column: str, value: str) -> None:
        if (row := history.closest(series | {column: value}, column)) is not None:
            lists.open_model(history.columns(row))

    with st.container(horizontal=True, gap="xsmall"):
        name = metric_picker(view, history.units or ["speedup"], listed_metric, lists.OPEN_METRIC, "Metric")
        for column in labels.telling_columns(history.series, DIMENSIONS):
            if any(values := sorted(history.series[column].unique())):
                bound = url.controlled(f"open-{column}", series[column], partial(swap, column))
                st.selectbox(labels.COLUMNS[column], values, format_func=partial(value_name, column), **bound)
    return view.settings.metric(name, history.units.get(name, ""))


def _both_sides(
    view: View, history: ModelHistory, series: Series, metric: Metric, configs: tuple[Series, Series]
) -> None:
    rows = {}
    for side in configs:
        if (row := history.closest(series | side, *side)) is not None:
            rows[labels.config_name(side, list(side))] = row
    _overlaid(view, f"{metric.label} of both sides", history, rows, metric)


def _beside(view: View, history: ModelHistory, row: int, metric: Metric) -> None:
    backends = history.on_each_backend(row)
    has_eager = "eager_latency" in history.units
    left, right = st.columns(2)
    with left:
        _eager_and_compiled(view, history, row)
    with right if has_eager else left:
        _overlaid(view, f"{metric.label} on every backend", history, backends, metric)
    with st.container() if has_eager else right:
        _other_metrics(view, history, row)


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


def _eager_and_compiled(view: View, history: ModelHistory, row: int) -> None:
    times = {"abs_latency": "Compiled", "eager_latency": "Eager"}
    points = pd.concat(history.line(row, name).assign(line=words) for name, words in times.items())
    if points["line"].nunique() == len(times):
        colours = {"Compiled": view.colours[history.columns(row)["backend"]], "Eager": charts.QUIET}
        metric = view.settings.metric("abs_latency")
        _lines("Eager and compiled time", points, metric, history.units["abs_latency"], colours)


def _overlaid(view: View, title: str, history: ModelHistory, rows: Mapping[str, int], metric: Metric) -> None:
    """Draw several series of one model in one chart. `rows` has each one's name and position."""
    own = {name: history.line(row, metric.name) for name, row in rows.items()}
    drawn = [points.assign(line=name) for name, points in own.items() if len(points)]
    if drawn:
        points = pd.concat(drawn)
        colours = view.colours if set(rows) <= set(view.colours) else charts.colours(rows)
        _lines(title, points, metric, history.units[metric.name], charts.used(colours, points["line"]))


def _other_metrics(view: View, history: ModelHistory, row: int) -> None:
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
