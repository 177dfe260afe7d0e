"""The fastest backend, dtype or device of each model."""

from functools import partial
from operator import itemgetter

import streamlit as st

from benchlens import labels
from benchlens.compare import CHOICES, WINNER_COLUMNS, Best
from benchlens.metrics import Metric
from benchlens.table import SERIES
from benchlens.ui.comparison import model_column
from benchlens.ui.models.lists import Answer, Question, Series, search_and_download
from benchlens.ui.shared import Column, View, draw, listing, pickers, show_hidden_alerts, url
from benchlens.verdict_types import Tone


def show_best(view: View) -> Question:
    url.put(head=url.get("head") or view.week_up_to(pickers.newest_commit(view)))
    at = pickers.named_commit(view, "head") or pickers.newest_commit(view)
    varying = [column for column in CHOICES if view.configs[column].nunique() > 1] or ["backend"]
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        by = url.select("Choose the best", "of", {one: labels.COLUMNS[one] for one in varying}, width=160)
        pickers.at_picker(view, at)
    best = view.best(by, at)
    pickers.require_results_at(
        view, at, sorted({*zip(labels.config_names(best.rows), best.rows["commit"], strict=True)})
    )
    draw.banner(best.headline, Tone.PLAIN, best.scope)
    show_hidden_alerts(view)
    with st.container(horizontal=True, vertical_alignment="center"):
        rows = search_and_download(view, "best", best.winners, best.other_columns)
    cells = [Column(field, title, itemgetter(title)) for title, field in WINNER_COLUMNS.items()]
    listing("best", rows, [model_column(view, best.other_columns), *cells], 25)
    return Question(partial(_answer, best), best.rows["metric"].iloc[0])


def _answer(best: Best, series: Series, _: Metric) -> Answer:
    same = {column: series[column] for column in SERIES if column not in CHOICES[best.by]}
    rows = best.winners
    for row in labels.records(rows[(rows[list(same)] == list(same.values())).all(axis=1)]):
        fastest, *rest = (
            f"{title}: {row[title]}" for title in WINNER_COLUMNS if row[title] != labels.NO_VALUE
        )
        return Answer(f"{fastest}.", Tone.PLAIN, rest)
    return Answer("It has no time at these commits, within the filters.")
