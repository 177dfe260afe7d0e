"""Which commit is behind an alert: what a bisection found, and the suspects. Nothing is run from a page."""

from collections.abc import Sequence

import altair as alt
import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.alerts import Alert
from benchlens.render import charts
from benchlens.render.links import commit_link
from benchlens.runner import Bisection, Candidate, Suspect, words
from benchlens.settings import Settings
from benchlens.ui.shared import View, draw

_SUSPECTS_SHOWN, _CANDIDATES_LINKED = 5, 4
_SIDES = {"Before": charts.MAIN, "After": charts.BAD, "Run": charts.QUIET}
_SHAPES = ["circle", "triangle-down", "square"]


def show_bisection(view: View, alert: Alert) -> None:
    """Draw the newest bisection. Earlier ones are in the notes."""
    if bisection := view.bisection(alert):
        answer, *support = words.finding(bisection, view.settings)
        candidates = bisection.candidates
        links = [part for one in candidates for part in _links(view, one) if part[1]]
        few = len(candidates) <= _CANDIDATES_LINKED
        draw.banner(f"Bisected: {answer}", words.TONES[bisection.result], *support, *(links if few else []))
        if len(points := _points(bisection, view.settings)):
            draw.chart(points, _spec(bisection, view.settings), 170, "The bisection's runs by commit")


def show_suspects(view: View, alert: Alert) -> None:
    suspects, problem = view.suspects(alert)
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


def _points(bisection: Bisection, settings: Settings) -> pd.DataFrame:
    """Return a row per run that gave a value. `side` is where it lies from the first step."""
    step = bisection.steps[0] if bisection.steps else None

    def side(position: int) -> str:
        if step and position <= bisection.positions[step.good]:
            return "Before"
        return "After" if step and position >= bisection.positions[step.bad] else "Run"

    return pd.DataFrame(
        {
            "position": bisection.positions[run.commit],
            "commit": labels.short_commit(run.commit),
            "value": run.value,
            "words": words.outcome(run, bisection, settings),
            "side": side(bisection.positions[run.commit]),
        }
        for run in bisection.runs
        if run.value is not None
    )


def _spec(bisection: Bisection, settings: Settings) -> charts.Spec:
    subject, place = bisection.subject, bisection.positions
    y = alt.Y("words:N", title=None, scale=alt.Scale(domain=["fails", "passes"]))
    if subject and subject.metric:
        title = charts.axis_title(settings.metric(subject.metric), subject.unit)
        y = alt.Y("value:Q", title=title, scale=alt.Scale(zero=False, padding=8), axis=alt.Axis(tickCount=4))
    x = alt.X(
        "position:Q",
        title="Commits after the last good one",
        scale=alt.Scale(nice=False, padding=10),
        axis=alt.Axis(grid=False, tickMinStep=1, format="d"),
    )
    runs = (
        alt.Chart()
        .mark_point(filled=True, size=55, opacity=0.7)
        .encode(
            x=x,
            y=y,
            color=alt.Color(
                "side:N", scale=alt.Scale(domain=[*_SIDES], range=[*_SIDES.values()]), legend=None
            ),
            shape=alt.Shape("side:N", scale=alt.Scale(domain=[*_SIDES], range=_SHAPES), legend=None),
            tooltip=[alt.Tooltip("commit:N", title="Commit"), alt.Tooltip("words:N", title="Result")],
        )
    )
    bands = [
        alt.Chart()
        .transform_aggregate(runs="count()")  # one row, so that the band is drawn once
        .mark_rect(color=charts.WARNING, opacity=0.25)
        .encode(x=alt.datum(place[step.good] + 0.5), x2=alt.datum(place[step.bad] + 0.5))
        for step in bisection.steps or []
    ]
    return charts.plain_spec(alt.layer(*bands, runs, data=alt.NamedData("rows")))
