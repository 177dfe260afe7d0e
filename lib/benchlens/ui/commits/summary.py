"""A comparison as a whole: its sentence, its counts and its downloads."""

from collections.abc import Callable

import streamlit as st

from benchlens.compare import Comparison, comment, coverage_line
from benchlens.render.links import range_link
from benchlens.ui.commits.outcomes import outcome_tone
from benchlens.ui.shared import View, draw


def headline(view: View, comparison: Comparison) -> None:
    details: list[draw.Part] = [coverage_line(comparison), *comparison.notes]
    between = range_link(view.repository, comparison.base.commit, comparison.head.commit)
    if between and view.stored and comparison.of_commits:
        details.append(("The commits between", between))
    draw.banner(comparison.headline, comparison.tone, *details)


def counts(comparison: Comparison) -> None:
    names = comparison.outcome_names
    entries = [
        (names[outcome][0].lower() + names[outcome][1:], count, outcome_tone(comparison, outcome))
        for outcome, count in comparison.counts.items()
        if count
    ]
    draw.html("counts", [("results (a model in a config):", sum(comparison.counts.values()), None), *entries])


def downloads(view: View, comparison: Comparison, why: Callable[[], str]) -> None:
    def pull_request_comment() -> str:
        return comment(comparison, view.settings, why=why() if comparison.got_worse else "")

    with st.container(horizontal=True):
        draw.csv_button("comparison.csv", lambda: comparison.rows)
        draw.download("Pull request comment", "comment.md", pull_request_comment, "text/markdown")
