"""One model, opened over the list that it was chosen from."""

from functools import partial

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.metrics import Metric
from benchlens.overview import ModelHistory
from benchlens.render.markdown import escape
from benchlens.table import DIMENSIONS
from benchlens.ui.models import history_charts, links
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
    sides = dict(zip((point.commit for point in commits), ("base", "head"), strict=False))
    steps = history_charts.show_history(view, history, row, metric, sides, 280)
    history_charts.show_steps(view, steps, metric)
    if not question.configs:
        _why(view, series, answer.moved_between or _last_step(steps) or tuple(sides))
    _beside(view, history, row, metric)


def _last_step(steps: pd.DataFrame) -> tuple[str, ...]:
    return tuple(steps[["previous_commit", "commit"]].iloc[-1]) if len(steps) else ()


def _why(view: View, series: Series, commits: tuple[str, ...]) -> None:
    points = {point.commit: point for point in view.points}
    if len(commits) == 2:
        show_why(view, points[commits[0]], points[commits[1]], series)


def _offer_its_configs(view: View, history: ModelHistory, wanted: Series) -> None:
    config = labels.config_name(wanted)
    draw.banner(f"{wanted['model']} has no results with {config}.", Tone.WARN, "It ran in these configs:")
    for series in history.with_results:
        draw.line((labels.config_name(series, view.model_columns()), links.model_link(series)), style="")


def _switches(view: View, history: ModelHistory, series: Series, listed_metric: str) -> Metric:
    def swap(column: str, value: str) -> None:
        if (row := history.closest(series | {column: value}, column)) is not None:
            links.open_model(history.columns(row))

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
    view: View, history: ModelHistory, series: Series, metric: Metric, configs: tuple[Series, Series]
) -> None:
    rows = {}
    for side in configs:
        if (row := history.closest(series | side, *side)) is not None:
            rows[labels.config_name(side, list(side))] = row
    history_charts.show_overlaid(view, f"{metric.label} of both sides", history, rows, metric)


def _beside(view: View, history: ModelHistory, row: int, metric: Metric) -> None:
    backends = history.on_each_backend(row)
    has_eager = "eager_latency" in history.units
    left, right = st.columns(2)
    with left:
        history_charts.show_eager_and_compiled(view, history, row)
    with right if has_eager else left:
        history_charts.show_overlaid(view, f"{metric.label} on every backend", history, backends, metric)
    with st.container() if has_eager else right:
        history_charts.show_other_metrics(view, history, row)
