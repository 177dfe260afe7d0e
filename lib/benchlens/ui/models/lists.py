"""What the lists of models share: their search, the links that open a model, and its first sentence.

That sentence answers the question of the list that the model was chosen from.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.compare import Comparison
from benchlens.metrics import Metric
from benchlens.project_view import Point
from benchlens.render.charts import Spec
from benchlens.render.links import commit_link, series_query
from benchlens.render.page_charts import PICK
from benchlens.table import DIMENSIONS, SERIES
from benchlens.ui.comparison import basis, log_link_of
from benchlens.ui.shared import Column, Row, View, draw, url
from benchlens.verdict_types import MOVED, Outcome, Tone, Verdict

VERDICT_TONES: dict[str, Tone] = {
    Verdict.REGRESSED: Tone.BAD,
    Verdict.IMPROVED: Tone.GOOD,
    Verdict.CHANGED: Tone.WARN,
}
_OUTCOME_TONES: dict[str, Tone] = {
    Outcome.NEW_FAILURE: Tone.BAD,
    Outcome.FAILING: Tone.BAD,
    Outcome.FIXED: Tone.GOOD,
    Outcome.MISSING: Tone.WARN,
}

Series = dict[str, str]
OPEN_METRIC = f"{url.OPEN_MODEL}metric"  # apart from the list's own, which the dialog must leave as it is
_OPEN = {column: f"{url.OPEN_MODEL}{column}" for column in DIMENSIONS}


class Answer(NamedTuple):
    sentence: str
    tone: Tone
    evidence: Sequence[draw.Part] = ()
    moved_between: tuple[str, str] | None = None  # the two commits whose difference needs explaining


@dataclass(frozen=True)
class Question:
    """What a list asks of each model."""

    answer: Callable[[Series, Metric], Answer]
    metric: str = ""  # the one that the list shows
    commits: tuple[Point, Point] | None = None  # base and head, when two commits are compared
    configs: tuple[Series, Series] | None = None  # what sets base and head apart, when two configs are


def between_commits(view: View, base: Point, head: Point, series: Series, metric: Metric) -> Answer:
    commits: list[draw.Part] = [
        (f"{name} {labels.short_commit(point.commit)}", commit_link(view.repository, point.commit))
        for name, point in [("Base", base), ("Head", head)]
    ]
    row = _row_for(view.judged_rows(base, head), series, metric)
    if row is None:
        return Answer(f"Neither commit has its {metric.label.lower()}.", Tone.PLAIN, commits)
    compared = row["outcome"] == Outcome.COMPARED
    files = labels.listed(view.source_files(head, series, metric.name if compared else ""), 2)
    if not compared:
        log = view.log_link(head.commit, row["log"], row["line"])
        sentence = f"{labels.OUTCOMES[row['outcome']]}. {row['reason']}."
        tone = _OUTCOME_TONES.get(row["outcome"], Tone.PLAIN)
        return Answer(sentence, tone, [("Open log", log) if log else None, *commits, files])
    before, after = (labels.quantity(row[side], metric, row["unit"]) for side in ("base", "head"))
    move = f"{metric.label.lower()} {before} → {after} ({labels.change_of(row)})"
    sentence = f"{labels.VERDICTS[row['verdict']]}: {move}. {row['reason']}."
    sentence += " Run it again to settle it." if row["in_doubt"] else ""
    tone, moved = VERDICT_TONES.get(row["verdict"], Tone.PLAIN), row["verdict"] in MOVED
    return Answer(
        sentence, tone, [_threshold(row), *commits, files], (base.commit, head.commit) if moved else None
    )


def between_configs(
    view: View, comparison: Comparison, sides: tuple[Series, Series], series: Series, metric: Metric
) -> Answer:
    base, head = comparison.base, comparison.head
    # A pair is listed once, under the config of either side.
    is_a_side = any(side.items() <= series.items() for side in sides)
    listed_as = [series, *(series | side for side in sides if is_a_side)]
    row = next(filter(None, (_row_for(comparison.rows, one, metric) for one in listed_as)), None)
    if row is None:
        return Answer(f"This config has no part in {head.label} against {base.label}.", Tone.PLAIN)
    at = (f"At {labels.short_commit(head.commit)}", commit_link(view.repository, head.commit))
    if row["outcome"] != Outcome.COMPARED:
        log = log_link_of(view, comparison, row)
        sentence = f"{comparison.outcome_names[row['outcome']]}. {row['reason']}."
        tone = Tone.BAD if row["failed_side"] else Tone.PLAIN
        return Answer(sentence, tone, [("Open log", log) if log else None, at])
    before, after = (labels.quantity(row[side], metric, row["unit"]) for side in ("base", "head"))
    sentence = (
        f"{comparison.verdict_names[row['verdict']]}: {metric.label.lower()} {after} with {head.label}, "
        f"against {before} with {base.label} ({labels.change_of(row)})."
    )
    return Answer(
        sentence, VERDICT_TONES.get(row["verdict"], Tone.PLAIN), [row["reason"], _threshold(row), at]
    )


def _row_for(rows: pd.DataFrame, series: Series, metric: Metric) -> Row | None:
    for column in reversed(SERIES):  # the model first, which leaves few rows
        rows = rows[rows[column] == series[column]]
    own = labels.records(rows)
    return next(
        (row for row in own if row["outcome"] != Outcome.COMPARED or row["metric"] == metric.name), None
    )


def _threshold(row: Row) -> str | None:
    known = pd.notna(row["threshold"])
    return (
        ", ".join(filter(None, [f"Threshold {labels.share(row['threshold'])}", basis(row)]))
        if known
        else None
    )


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
