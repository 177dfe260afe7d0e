"""The series of a comparison that have no change to show: they failed, or ran on one side only."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from benchlens.compare import Comparison
from benchlens.render.markdown import escape
from benchlens.ui.commits.moves import change_list, model_column
from benchlens.ui.shared import Column, Row, View, draw, listing
from benchlens.verdict_types import Outcome, Tone, Verdict

_TONES: dict[str, Tone] = {
    Outcome.NEW_FAILURE: Tone.BAD,
    Outcome.MISSING: Tone.WARN,
    Outcome.FIXED: Tone.GOOD,
}
_FOLDED = [Outcome.FAILING, Outcome.FIXED, Outcome.DISABLED, Outcome.NEW, Outcome.NOT_RUN]
_OPEN_WHEN_SHORT = [Outcome.FAILING, Outcome.FIXED, Outcome.DISABLED]
_LISTED = 10


def outcome_tone(comparison: Comparison, outcome: str) -> Tone | None:
    """Between two configs nothing was fixed: a model that passes at head fails with the other one."""
    return Tone.BAD if outcome == Outcome.FIXED and not comparison.of_commits else _TONES.get(outcome)


def failures(view: View, comparison: Comparison) -> None:
    for outcome in _leading(comparison):
        rows = comparison.rows[comparison.rows["outcome"] == outcome]
        if len(rows):
            with st.container(gap="xsmall"):
                draw.heading(f"{comparison.outcome_names[outcome]} ({len(rows):,})")
                _outcome_list(view, comparison, outcome, rows)


def the_rest(view: View, comparison: Comparison) -> None:
    rows = comparison.rows
    with st.container(gap="xsmall"):
        for outcome in _FOLDED:
            chosen = rows[rows["outcome"] == outcome]
            if chosen.empty or outcome in _leading(comparison):
                continue
            label = escape(f"{comparison.outcome_names[outcome]} ({len(chosen):,})")
            expanded = outcome in _OPEN_WHEN_SHORT and len(chosen) <= _LISTED
            with draw.folded(label, outcome, expanded=expanded) as is_open:
                if is_open:
                    _outcome_list(view, comparison, outcome, chosen.sort_values("model", kind="stable"))
        unjudged = rows[rows["verdict"].isin([Verdict.NOT_COMPARABLE, Verdict.NOT_REPORTED])]
        if len(unjudged):
            with draw.folded(
                f"Not comparable, or on one side only ({len(unjudged):,})", "unjudged"
            ) as is_open:
                if is_open:
                    change_list(view, comparison, "unjudged", unjudged)


def log_link_of(view: View, comparison: Comparison, row: Row) -> str | None:
    side = comparison.base if row["failed_side"] == "base" else comparison.head
    return view.log_link(side.commit, row["log"], row["line"]) if view.stored else None


def _leading(comparison: Comparison) -> list[Outcome]:
    """Return the outcomes that are never folded away."""
    return [Outcome.NEW_FAILURE, Outcome.MISSING if comparison.of_commits else Outcome.FIXED]


def _outcome_list(view: View, comparison: Comparison, outcome: Outcome, rows: pd.DataFrame) -> None:
    def remark(row: Row) -> str | None:
        if row["issue"] and outcome != Outcome.DISABLED:
            return "Still on the disabled list"
        return (
            "Known to be flaky"
            if row["flaky"] and outcome in (Outcome.NEW_FAILURE, Outcome.FAILING)
            else None
        )

    tone = outcome_tone(comparison, outcome)
    columns = [
        model_column(view, comparison),
        Column("reason", "What happened", tone=lambda _: tone, detail=remark),
    ]
    if view.stored and rows["log"].fillna("").any():
        columns.append(_link_column("log", "Log", "Open log", lambda row: log_link_of(view, comparison, row)))
    if rows["issue"].fillna("").any():
        columns.append(_link_column("issue", "Issue", "Issue", lambda row: row["issue"]))
    listing(outcome, rows, columns, _LISTED)


def _link_column(field: str, title: str, words: str, link: Callable[[Row], str | None]) -> Column:
    return Column(field, title, lambda row: words if link(row) else "", link)
