"""The two parts of an alert's dialog that are about its commits."""

from collections.abc import Sequence

import streamlit as st

from benchlens import labels
from benchlens.alerts import Alert
from benchlens.render.links import commit_link
from benchlens.runner import Candidate, Suspect, newest_bisection, suspects_of, words
from benchlens.ui.bisect.chart import bisection_points, bisection_spec
from benchlens.ui.shared import View, draw

_SUSPECTS_SHOWN, _CANDIDATES_LINKED = 5, 4


def show_bisection(view: View, alert: Alert) -> None:
    """Draw the newest bisection. Earlier ones are in the notes."""
    if bisection := newest_bisection(view.snapshot, alert):
        answer, *support = words.finding(bisection, view.settings)
        candidates = bisection.candidates
        links = [part for one in candidates for part in _links(view, one) if part[1]]
        few = len(candidates) <= _CANDIDATES_LINKED
        draw.banner(f"Bisected: {answer}", words.TONES[bisection.result], *support, *(links if few else []))
        if len(points := bisection_points(bisection, view.settings)):
            draw.chart(
                points, bisection_spec(bisection, view.settings), 170, "The bisection's runs by commit"
            )


def show_suspects(view: View, alert: Alert) -> None:
    suspects, problem = suspects_of(view.snapshot, alert)
    if problem:
        draw.line(f"Suspects cannot be listed. {problem}")
    if not suspects:
        return
    bisected = sum(suspect.is_bisected for suspect in suspects)
    shown = min(bisected or _SUSPECTS_SHOWN, _SUSPECTS_SHOWN)  # those that a bisection cleared are folded
    with st.container(gap="xsmall"):
        draw.line("Suspects", style="name")
        draw.line(words.suspects_headline(suspects))
        _table(view, suspects[:shown])
    if rest := suspects[shown:]:
        with draw.folded(labels.counted(len(rest), "more commit"), "suspects") as is_open:
            if is_open:
                _table(view, rest)
    if len(suspects) > 1 and not bisected and not alert.is_gap:
        draw.line(f"To find the one, start with: benchlens bisect {alert.id}")


def _table(view: View, suspects: Sequence[Suspect]) -> None:
    draw.html("bisect.suspects", [(one, _links(view, one), words.reasons(one)) for one in suspects])


def _links(view: View, one: Suspect | Candidate) -> list[tuple[str, str | None]]:
    commit = (labels.short_commit(one.commit), commit_link(view.repository, one.commit))
    pull = one.pull_request
    return [commit, (words.pull_request_name(pull), pull)] if pull else [commit]
