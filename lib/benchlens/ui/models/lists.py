"""What the lists of models share: their search and download, and the first sentence of a model.

That sentence answers the question of the list that the model was chosen from.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st

from benchlens.metrics import Metric
from benchlens.project_view import Point
from benchlens.render.links import series_query
from benchlens.table import DIMENSIONS
from benchlens.ui.shared import View, draw, ordered, url
from benchlens.verdict_types import Tone

Series = dict[str, str]


class Answer(NamedTuple):
    sentence: str
    tone: Tone = Tone.PLAIN
    evidence: Sequence[draw.Part] = ()
    moved_between: tuple[str, ...] = ()  # the two commits whose difference needs explaining


@dataclass(frozen=True)
class Question:
    """What a list asks of each model."""

    answer: Callable[[Series, Metric], Answer]
    metric: str = ""  # the one that the list shows
    commits: tuple[Point, ...] = ()  # base and head, when two commits are compared
    configs: tuple[Series, ...] = ()  # what sets base and head apart, when two configs are


def open_model(series: Mapping[Any, Any]) -> None:
    url.put(**{f"{url.OPEN}{column}": None for column in DIMENSIONS} | series_query(series))


def search_and_download(view: View, name: str, rows: pd.DataFrame, among: Sequence[str] = ()) -> pd.DataFrame:
    """Return the rows of the listing `name` as the reader has searched and sorted them, and offer those."""
    look = {"placeholder": "Search models", "icon": ":material/search:", "label_visibility": "collapsed"}
    url.text("Search", "q", resets=[], width=190, **look)
    found = ordered(name, view.searched(rows, among))
    if url.get("q"):
        draw.line(f"{len(found):,} of {len(rows):,} match")
    st.space("stretch")
    draw.csv_button(f"{name}.csv", lambda: view.dated(found))
    return found
