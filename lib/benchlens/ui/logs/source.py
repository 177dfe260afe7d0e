"""Whose logs the page shows: a commit's, or files that the reader uploads."""

from dataclasses import dataclass, field

import streamlit as st

from benchlens.logs import BrowsedLog, Review, review_files
from benchlens.project_view import EVERYTHING, Point
from benchlens.ui import data
from benchlens.ui.shared import View, commit_words, draw, named_commit, url

_UPLOADS = "uploads"  # stands in the address in place of a commit
_PLACE = ["log", "line", "top", "cause", "only", "other"]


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
