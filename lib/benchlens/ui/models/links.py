"""What the models page's lists share: links and charts that open a model, and the search."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.render.charts import Spec
from benchlens.render.links import series_query
from benchlens.render.page_charts import PICK
from benchlens.table import DIMENSIONS
from benchlens.ui.shared import Column, View, url

OPEN_METRIC = f"{url.OPEN_MODEL}metric"  # apart from the list's own, which the dialog must leave as it is
_OPEN = {column: f"{url.OPEN_MODEL}{column}" for column in DIMENSIONS}


def model_link(series: Mapping[Any, Any]) -> str:
    return url.here(**series_query(series))


def open_model(series: Mapping[Any, Any]) -> None:
    url.put(**{**dict.fromkeys(_OPEN.values()), **series_query(series)})


def close_model() -> None:
    url.put(**dict.fromkeys([*_OPEN.values(), OPEN_METRIC]))


def opened_model() -> dict[str, str]:
    return {column: url.get(name) for column, name in _OPEN.items()} if url.get(_OPEN["model"]) else {}


def model_column() -> Column:
    """For rows that `search` has named."""
    return Column("model", "Model", link=model_link, detail=lambda row: row["config"])


def model_chart(data: pd.DataFrame, spec: Spec, rows: pd.DataFrame, height: int, description: str) -> None:
    # Only a new key clears a chart's selection, so that the same mark can be clicked again.
    clicks = f"clicks on {description}"
    key = f"{description}-{st.session_state.get(clicks, 0)}"
    series = rows[DIMENSIONS]  # the callback keeps this in memory, so it gets only what it needs

    def clicked() -> None:
        for mark in st.session_state[key].selection[PICK] or []:
            if "rank" in mark:
                open_model(series.iloc[int(mark["rank"])].to_dict())
        st.session_state[clicks] = st.session_state.get(clicks, 0) + 1

    st.vega_lite_chart(
        data, spec, width="stretch", height=height, key=key, on_select=clicked, alt=description
    )


def search(view: View, rows: pd.DataFrame, among: Sequence[str] = ()) -> pd.DataFrame:
    """Draw a search box, and return what `searched` does."""
    look = {"placeholder": "Search models", "icon": ":material/search:", "label_visibility": "collapsed"}
    url.text("Search", "q", resets=[], width=190, **look)
    return searched(view, rows, among)


def searched(view: View, rows: pd.DataFrame, among: Sequence[str] = ()) -> pd.DataFrame:
    """Return the rows whose model or config has every word of the search, with their `config` named."""
    rows = rows.assign(config=labels.config_names(rows, view.model_columns(among)))
    for word in url.get("q").split():
        rows = rows[(rows["model"] + " " + rows["config"]).str.contains(word, case=False, regex=False)]
    return rows
