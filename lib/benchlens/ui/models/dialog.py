"""One model, opened over the list that it was chosen from."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from benchlens import labels, overview
from benchlens.history import matches
from benchlens.metrics import Metric
from benchlens.render.markdown import escape
from benchlens.stats.history import History
from benchlens.table import CONFIG, DIMENSIONS
from benchlens.ui.models import course, links
from benchlens.ui.models.answers import Question, Series
from benchlens.ui.shared import View, draw, url, value_name
from benchlens.ui.why import show_why
from benchlens.verdict_types import Tone


def show_open_model(view: View, question: Question) -> None:
    if wanted := links.opened_model():
        st.dialog(escape(wanted["model"]), width="large", on_dismiss=links.close_model)(_model)(
            view, question
        )


def _model(view: View, question: Question) -> None:
    wanted, commits = links.opened_model(), question.commits or ()
    history = overview.model_history(
        view.snapshot, view.project, wanted.get("model", ""), view.selection, *commits
    )
    if not history.reported.any():
        draw.banner("This model has no results in the time range.", Tone.WARN)
        return
    row = overview.find_series(view.project, history.series, wanted)
    if row is None:
        _offer_its_configs(view, history, wanted)
        return
    [series] = labels.records(history.series[row : row + 1])
    metric = _switches(view, history, series, question.metric)
    answer = question.answer(series, metric)
    draw.banner(answer.sentence, answer.tone, *answer.evidence)
    if question.configs:
        _both_sides(view, history, series, metric, question.configs)
        draw.line(f"{metric.label} of {labels.config_name(series, view.model_columns())}", style="name")
    sides = dict(zip((point.commit for point in commits), ("base", "head"), strict=False))
    branch_points = overview.off_the_line(view.snapshot, view.project, history, row, metric.name, commits)
    steps = course.show_course(view, history, row, metric, sides, 280, branch_points)
    course.show_steps(view, steps, metric)
    if not question.configs:
        _why(view, series, answer.moved_between or _last_step(steps) or tuple(sides))
    _beside(view, history, row, metric)


def _last_step(steps: pd.DataFrame) -> tuple[str, ...]:
    return tuple(steps[["previous_commit", "commit"]].iloc[-1]) if len(steps) else ()


def _why(view: View, series: Series, commits: tuple[str, ...]) -> None:
    points = {point.commit: point for point in view.project.points}
    if len(commits) == 2:
        show_why(view, points[commits[0]], points[commits[1]], series)


def _offer_its_configs(view: View, history: History, wanted: Series) -> None:
    config = labels.config_name(wanted)
    draw.banner(f"{wanted['model']} has no results with {config}.", Tone.WARN, "It ran in these configs:")
    for series in labels.records(history.take(np.flatnonzero(history.reported.any(axis=1))).series):
        draw.line((labels.config_name(series, view.model_columns()), links.model_link(series)), style="")


def _switches(view: View, history: History, series: Series, listed_metric: str) -> Metric:
    def swap(column: str, value: str) -> None:
        row = overview.closest_series(history.series, series | {column: value}, column)
        links.open_model(history.series.iloc[row].to_dict())

    words = {name: view.settings.metric(name).label for name in history.units} or {"speedup": "Speedup"}
    with st.container(horizontal=True, gap="xsmall"):
        name = url.select(
            "Metric", links.OPEN_METRIC, words, listed_metric if listed_metric in words else None
        )
        for column in labels.telling_columns(history.series, DIMENSIONS):
            bound = url.controlled(f"open-{column}", series[column], partial(swap, column))
            values = sorted(history.series[column].unique())
            st.selectbox(labels.COLUMNS[column], values, format_func=partial(value_name, column), **bound)
    return view.settings.metric(name, history.units.get(name, ""))


def _both_sides(
    view: View, history: History, series: Series, metric: Metric, configs: tuple[Series, Series]
) -> None:
    rows = {}
    for side in configs:
        row = overview.closest_series(history.series, series | side, next(iter(side)))
        if matches(history.series, {column: [value] for column, value in side.items()})[row]:
            rows[labels.config_name(side, list(side))] = row
    course.show_overlaid(view, f"{metric.label} of both sides", history, rows, metric)


def _beside(view: View, history: History, row: int, metric: Metric) -> None:
    series: pd.DataFrame = history.series
    same = {column: [series[column].iloc[row]] for column in CONFIG if column != "backend"}
    backends = {series["backend"].iloc[other]: int(other) for other in np.flatnonzero(matches(series, same))}
    has_eager = "eager_latency" in history.units
    left, right = st.columns(2)
    with left:
        course.show_eager_and_compiled(view, history, row)
    with right if has_eager else left:
        course.show_overlaid(view, f"{metric.label} on every backend", history, backends, metric)
    with st.container() if has_eager else right:
        course.show_other_metrics(view, history, row)
