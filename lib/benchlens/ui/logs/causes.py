"""The answer, the causes of the failures, and every failed series with its log or with "no log"."""

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.logs import log_text, short_names
from benchlens.render.markdown import escape
from benchlens.table import DIMENSIONS, UNKNOWN_MODEL
from benchlens.ui.logs.source import LogSource, go_to, link_to
from benchlens.ui.shared import Column, Row, View, draw, listing, url
from benchlens.verdict_types import Tone

_MOST_SHOWN = 30
_HOW_TO_ADD = "Logs that lie beside the results are stored with them at ingest. You can also open one above."


def show_headline(view: View, source: LogSource) -> None:
    review = source.review
    without_log = review.without_log["model"].tolist()
    details: list[draw.Part] = [
        (f"NaN or infinity in {short_names(review.logs)[log.key]}", link_to(log.key, tab="tensors"))
        for log in review.with_bad_tensors
    ]
    if len(review.failures):
        sentence = log_text.headline(review.failures, source.base.commit if source.base else None)
        tone = Tone.BAD if review.failures["new"].fillna(True).any() else Tone.WARN
        draw.banner(sentence, tone, log_text.no_log(without_log) if without_log else None, *details)
    elif without_log:
        draw.banner(log_text.no_log(without_log), Tone.BAD, None if review.logs else _HOW_TO_ADD, *details)
    elif details:
        draw.banner("No model failed, but tensor statistics go bad.", Tone.WARN, *details)
    elif review.logs:
        named = [(log.name, log.analysis) for log in review.logs]
        ran = not view.selection.where(DIMENSIONS) or any(log.analysis.sections for log in review.logs)
        sentence, is_clear = log_text.nothing_failed(named, view.selection.get("model") or [], without_log)
        caveat = log_text.no_run_recognised(named)
        draw.banner(
            sentence,
            Tone.GOOD if ran and is_clear and not caveat else Tone.WARN,
            caveat,
        )
    elif source.point and not any(run.logs for run in source.point.runs):
        draw.banner(f"Commit {labels.short_commit(source.point.commit)} has no logs.", Tone.WARN, _HOW_TO_ADD)
    else:
        draw.banner("No log is within these filters.", Tone.WARN)


def show_causes(source: LogSource) -> pd.DataFrame:
    """Draw the list, and return the failures within its own two filters."""
    failures = source.review.failures
    if failures.empty:
        return failures
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        failures = _narrowed(failures, "Model", "only", "model")
        failures = _narrowed(failures, "Cause", "cause", "cause")
    here = (failures["file"] == url.get("log")) & (failures["line"] == url.number("line"))
    current = (
        failures["signature"][here] if url.get("log") or url.get("find") else failures["signature"].head(1)
    )
    with st.container(gap="xsmall", key="causes"):
        for signature, same in list(failures.groupby("signature", sort=False))[:_MOST_SHOWN]:
            _cause_button(same, chosen=signature in set(current))
    if (more := failures["signature"].nunique() - _MOST_SHOWN) > 0:
        draw.line(f"{labels.counted(more, 'more cause')}; choose a model or a cause above to see them.")
    return failures


def _narrowed(failures: pd.DataFrame, label: str, name: str, column: str) -> pd.DataFrame:
    options = {"": f"Any {label.lower()}"} | {
        value: value for value in sorted(failures[column].dropna().unique())
    }
    chosen = url.select(label, name, options, resets=["log", "line", "top"], label_visibility="collapsed")
    return failures[failures[column] == chosen] if chosen else failures


def _cause_button(failures: pd.DataFrame, *, chosen: bool) -> None:
    first = failures.iloc[0]
    facts = f"{log_text.age(failures)} · owner: {first['owner']}"
    models = labels.listed(failures["model"].fillna("the whole job"), 2)
    st.button(
        f"**{escape(first['cause'])}**  \n:small[{facts}]  \n:small[{escape(models)}]",
        key=f"cause:{first['signature']}",
        type="primary" if chosen else "secondary",
        width="stretch",
        wrap=True,
        on_click=go_to,
        args=(first["file"], first["line"]),
    )


def show_failed_series(view: View, source: LogSource) -> None:
    failed = source.review.failed_series
    if failed.empty:
        return
    draw.heading(
        labels.counted(len(failed), "failed series", "failed series"),
        "A series is one model in one config. A log shows a failure for each run of it that failed.",
    )
    rows = failed.assign(
        config=labels.config_names(failed, view.model_columns()),
        reason=[labels.failure_reason(row) for row in labels.records(failed)],
    )
    columns = [
        Column("model", "Model", lambda row: row["model"] or UNKNOWN_MODEL, view.model_link),
        Column("config", "Config"),
        Column("reason", "Failure"),
        Column("log", "Log", lambda row: "Open log" if pd.notna(row["log"]) else "no log", _log_link),
    ]
    listing("failed", rows, columns, first_rows=30)


def _log_link(row: Row) -> str | None:
    return link_to(row["log"], row["line"]) if pd.notna(row["log"]) else None
