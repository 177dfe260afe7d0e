"""Whose logs the page shows, a commit's or the reader's own, and what failed in them."""

from dataclasses import dataclass, field

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.logs import BrowsedLog, Review, log_text, review_files, short_names
from benchlens.project_view import EVERYTHING, Point
from benchlens.render.markdown import escape
from benchlens.table import DIMENSIONS, UNKNOWN_MODEL
from benchlens.ui import data
from benchlens.ui.shared import Column, Row, View, commit_words, draw, listing, named_commit, url
from benchlens.verdict_types import Tone

_UPLOADS = "uploads"  # stands in the address in place of a commit
_PLACE = ["log", "line", "top", "cause", "only", "other"]
_MOST_SHOWN = 30
_HOW_TO_ADD = "Logs that lie beside the results are stored with them at ingest. You can also open one above."


@dataclass(frozen=True, eq=False)
class LogSource:
    review: Review
    point: Point | None = None  # None for uploads
    base: Point | None = None
    base_logs: list[BrowsedLog] = field(default_factory=list)


def choose_source(view: View) -> LogSource:
    with st.container(horizontal=True, vertical_alignment="center"):
        picker = st.container(width=320)
        with st.popover("Open your own logs", icon=":material/upload:"):
            uploaded = data.own_logs(view, dict.fromkeys(_PLACE) | {"commit": _UPLOADS})
    wants_uploads = url.get("commit") == _UPLOADS
    in_range = view.in_range()
    point = None if wants_uploads else _chosen_commit(view, in_range)
    words = {_UPLOADS: "Your own logs"} if uploaded or wants_uploads else {}
    words |= commit_words(view, [*in_range, point] if point else in_range)
    if words:
        with picker:
            shown = point.commit if point else next(iter(words))
            url.select(
                "Commit",
                "commit",
                words,
                shown,
                _PLACE,
                label_visibility="collapsed",
                icon=":material/commit:",
            )
    if point:
        url.put(commit=url.get("commit") or point.commit)
        return _stored(view, point)
    if not wants_uploads:
        draw.stop("No commit lies in this time range.", "Widen the range, or open a log of your own above.")
    if not uploaded:
        draw.stop("None of your own logs is open.", "Add some above, or choose a commit.")
    return LogSource(review_files(uploaded, view.selection))


def link_to(log: str, line: int | None = None, tab: str | None = None) -> str:
    """Return a link to a line of one of the logs on the page."""
    return url.here(log=log, line=line and int(line), top=None, tab=tab)


def go_to(log: str, line: int) -> None:
    url.put(log=log, line=int(line), top=None)


def _chosen_commit(view: View, in_range: list[Point]) -> Point | None:
    """Unless the address names one, take the newest with logs, on the main branch if there is one."""
    if named := named_commit(view, "commit") or named_commit(view, "head"):
        return named

    def preference(point: Point) -> tuple[bool, bool]:
        return any(run.logs for run in point.runs), point in view.main

    return max(reversed(in_range), key=preference, default=None)


def _stored(view: View, point: Point) -> LogSource:
    base = view.commit(url.get("base")) if url.get("head") == point.commit else None
    base = base or view.within(EVERYTHING).default_base(point)
    return LogSource(view.review_logs(point, base), point, base, view.logs_at(base) if base else [])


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
