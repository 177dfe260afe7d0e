"""Whose logs the page shows, a commit's or the reader's own, and what failed in them."""

from functools import partial

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.logs import Review, review_files
from benchlens.project_view import EVERYTHING, Point
from benchlens.render.markdown import escape
from benchlens.table import UNKNOWN_MODEL
from benchlens.ui import data
from benchlens.ui.shared import Column, Row, View, commit_words, draw, listing, named_commit, url

_UPLOADS = "uploads"  # stands in the address in place of a commit
_PLACE = ["log", "line", "top", "cause", "only", "other"]
_MOST_SHOWN = 30
_HOW_TO_ADD = "Logs that lie beside the results are stored with them at ingest. You can also open one above."


def choose_logs(view: View) -> Review:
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
            layout = {"label_visibility": "collapsed", "icon": ":material/commit:"}
            url.select("Commit", "commit", words, point.commit if point else None, _PLACE, **layout)
    if point:
        url.put(commit=url.get("commit") or point.commit)
        base = view.commit(url.get("base")) if url.get("head") == point.commit else None
        return view.review_logs(point, base or view.within(EVERYTHING).default_base(point))
    if not wants_uploads:
        draw.stop("No commit lies in this time range.", "Widen the range, or open a log of your own above.")
    if not uploaded:
        draw.stop("None of your own logs is open.", "Add some above, or choose a commit.")
    return review_files(uploaded, view.selection)


def link_to(log: str, line: int | None = None, tab: str | None = None) -> str:
    """Return a link to a line of one of the logs on the page."""
    return url.here(log=log, line=line and int(line), top=None, tab=tab)


def go_to(log: str, line: int) -> None:
    """Show a line. Of the other tabs, only the one with base beside it shows lines too."""
    url.put(log=log, line=int(line), top=None, tab="base" if url.get("tab") == "base" else None)


def _chosen_commit(view: View, in_range: list[Point]) -> Point | None:
    """Unless the address names one, take the newest with logs, on the main branch if there is one."""

    def preference(point: Point) -> tuple[bool, bool]:
        return any(run.logs for run in point.runs), point in view.main

    named = named_commit(view, "commit") or named_commit(view, "head")
    return named or max(reversed(in_range), key=preference, default=None)


def show_headline(review: Review) -> None:
    tone, (sentence, *remarks) = review.answer
    links = [
        (f"NaN or infinity in {review.names[log.key]}", link_to(log.key, origin.line, "tensors"))
        for log, origin in review.bad_tensors
    ]
    draw.banner(sentence, tone, *remarks, *links, None if review.every_log else _HOW_TO_ADD)
    if review.hidden:
        draw.hidden(f"{review.hidden}.")


def show_causes(review: Review) -> pd.DataFrame:
    """Draw the list, and return the failures within its own two filters."""
    failures = review.failures
    if failures.empty:
        return failures
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        failures = _narrowed(failures, "Model", "only", "model")
        failures = _narrowed(failures, "Cause", "cause", "cause")
    here = (failures["log"] == url.get("log")) & (failures["line"] == url.number("line"))
    current = set(
        failures["signature"][here] if url.get("log") or url.get("find") else failures["signature"][:1]
    )
    causes = list(failures.groupby("signature", sort=False))
    with st.container(gap="xsmall", key="causes"):
        for signature, same in causes[:_MOST_SHOWN]:
            _cause_button(same, chosen=signature in current)
    if (listed := sum(len(same) for _, same in causes[:_MOST_SHOWN])) < len(review.failures):
        draw.line(f"{listed:,} of {len(review.failures):,} failures; choose another model or cause above.")
    return failures


def _narrowed(failures: pd.DataFrame, label: str, name: str, column: str) -> pd.DataFrame:
    options = {"": f"Any {label.lower()}"} | {one: one for one in sorted(failures[column].dropna().unique())}
    chosen = url.select(label, name, options, resets=["log", "line", "top"], label_visibility="collapsed")
    return failures[failures[column] == chosen] if chosen else failures


def _cause_button(failures: pd.DataFrame, *, chosen: bool) -> None:
    first, new = failures.iloc[0], int(failures["new"].sum())
    count = labels.counted(len(failures), "new failure" if new == len(failures) else "failure")
    if new < len(failures) and failures["new"].notna().any():
        count += f", {new or 'none'} new"
    models = labels.listed(failures["model"].fillna("the whole job"), 2)
    facts = f"{count} · owner: {first['owner']}"
    st.button(
        f"**{escape(first['cause'])}**  \n:small[{facts}]  \n:small[{escape(models)}]",
        key=f"cause:{first['signature']}",
        type="primary" if chosen else "secondary",
        width="stretch",
        wrap=True,
        on_click=go_to,
        args=(first["log"], first["line"]),
    )


def show_failed_series(view: View, review: Review) -> None:
    failed = review.failed_series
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
    model_link = partial(view.model_link, head=review.point and review.point.commit)
    columns = [
        Column("model", "Model", lambda row: row["model"] or UNKNOWN_MODEL, model_link),
        Column("config", "Config"),
        Column("reason", "Failure"),
        Column("log", "Log", lambda row: "Open log" if pd.notna(row["log"]) else "no log", _log_link),
    ]
    listing("failed", rows, columns, first_rows=30)


def _log_link(row: Row) -> str | None:
    return link_to(row["log"], row["line"]) if pd.notna(row["log"]) else None
