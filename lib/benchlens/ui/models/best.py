"""The fastest backend, dtype or device of each model."""

from functools import partial
from operator import itemgetter

import streamlit as st

from benchlens import labels
from benchlens.compare import BEST_COLUMNS, CHOICES, WINNER_COLUMNS, Best
from benchlens.metrics import Metric
from benchlens.table import SERIES
from benchlens.ui.models import lists
from benchlens.ui.models.lists import Answer, Question, Series
from benchlens.ui.shared import Column, View, at_picker, draw, listing, named_commit, newest_commit, url
from benchlens.verdict_types import Tone


def show_best(view: View) -> Question:
    if not url.get("head"):
        url.put(head=view.week_up_to(newest_commit(view)))
    at = named_commit(view, "head") or newest_commit(view)
    varying = [column for column in CHOICES if view.configs[column].nunique() > 1] or ["backend"]
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        by = url.select(
            "Choose the best", "of", {column: labels.COLUMNS[column] for column in varying}, width=160
        )
        at_picker(view, at)
    best = view.best(by, at)
    draw.banner(best.headline, Tone.PLAIN, best.scope)
    with st.container(horizontal=True, vertical_alignment="center"):
        rows = lists.search(view, best.winners, best.other_columns)
        st.space("stretch")
        draw.csv_button("best.csv", lambda: best.rows[BEST_COLUMNS])
    cells = [Column(field, title, itemgetter(title)) for title, field in WINNER_COLUMNS.items()]
    listing("best", rows, [lists.model_column(), *cells], 25)
    return Question(partial(_answer, best), best.rows["metric"].iloc[0])


def _answer(best: Best, series: Series, _: Metric) -> Answer:
    same = {column: series[column] for column in SERIES if column not in CHOICES[best.by]}
    rows = best.winners
    for row in labels.records(rows[(rows[list(same)] == list(same.values())).all(axis=1)]):
        fastest, *rest = (
            f"{title}: {row[title]}" for title in WINNER_COLUMNS if row[title] != labels.NO_VALUE
        )
        return Answer(f"{fastest}.", Tone.PLAIN, rest)
    return Answer("It has no time at these commits, within the filters.", Tone.PLAIN)
