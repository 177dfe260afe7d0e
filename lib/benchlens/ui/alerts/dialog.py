"""One alert, opened over its list: is it real, why, since when, and who has it. Nothing is run from here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import altair as alt
import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.alerts import Alert, AlertKind, Watchlist
from benchlens.alerts.messages import aggregates_table, full_title, members_table, run_link
from benchlens.errors import BenchlensError
from benchlens.project_view import Selection
from benchlens.render import charts
from benchlens.render.links import commit_link, range_link
from benchlens.runner import Bisection, Candidate, Suspect, words
from benchlens.settings import Settings
from benchlens.table import CONFIG
from benchlens.ui.alerts import notes
from benchlens.ui.models import show_course, show_history
from benchlens.ui.shared import View, draw, url
from benchlens.ui.why import show_alert_why
from benchlens.verdict_types import Tone

_MOST_RELATED = 4
_ROWS_SHOWN, _MOST_ROWS = 6, 300
_RUNS_BEFORE, _RUNS_AFTER = 20, 60
_LEAD_IN = pd.Timedelta(days=21)
_MARGIN, _BAND = (
    0.75,
    0.06,
)  # of the step: the room beyond its two levels, and the width that they are drawn in
_SUSPECTS_SHOWN, _CANDIDATES_LINKED = 5, 4
_SIDES = {"Before": charts.MAIN, "After": charts.BAD, "Run": charts.QUIET}
_SHAPES = ["circle", "triangle-down", "square"]


def show_linked(view: View, watched: Watchlist) -> None:
    if not (wanted := url.get("alert")):
        return
    try:
        alert, *siblings = watched.look_up(wanted)
    except BenchlensError as error:
        draw.banner(str(error), Tone.WARN)
        return
    # What was closed out of an alert shares its id, and is opened from the list of its state.
    alert = next((part for part in alert.closed_parts if part.state == url.get("list")), alert)
    own = replace(view, project=alert.project)
    related = {one.id: one for one in [*siblings, *watched.related(alert)]}
    url.dialog(full_title(alert), lambda: _alert(own, alert, list(related.values())))


def _alert(view: View, alert: Alert, related: Sequence[Alert]) -> None:
    _facts(view, alert, related)
    shown, people = st.columns([2.4, 1], gap="medium")
    with shown:
        _chart(view, alert)
        show_alert_why(view, alert)
        _log(view, alert)
        _bisection(view, alert)
        _suspects(view, alert)
        with st.container(key="alert-series"):
            _series(view, alert)
    with people:
        notes.show(view, alert)
        _texts_to_copy(view, alert)


def _facts(view: View, alert: Alert, related: Sequence[Alert]) -> None:
    def commit(words: str, name: str) -> draw.Part:
        return f"{words} {labels.short_commit(name)}", commit_link(view.repository, name)

    good, where = alert.last_good, alert.location
    between = good and range_link(view.repository, good, alert.first_bad)
    since = f"Since {labels.day(alert.since)}, in {labels.counted(alert.bad_runs, 'run')}: {alert.status}."
    with st.container(gap="xsmall"):
        draw.banner(
            f"{where[0].upper()}{where[1:]}. {since}" if where else since,
            alert.tone,
            f"{alert.priority.title()} priority",
            commit("Last good", good) if good else "No good run is in the store",
            commit("Past the gate's size at" if alert.gradual else "First bad", alert.first_bad),
            good and ("Compare them", view.link("commits", base=good, head=alert.first_bad)),
            between and ("The commits between", between),
            alert.run_id and (f"CI run {alert.run_id}", run_link(view.repository, alert.run_id)),
            f"Alert {alert.id}",
        )
        if closed := list(dict.fromkeys(model for part in alert.closed_parts for model in part.models)):
            there = view.link("alerts", list=alert.closed_parts[0].state, alert=alert.id)
            draw.line("Left out, because they were closed", (f"Series of {labels.listed(closed, 5)}", there))
        if related:
            links = [(one.title, view.link("alerts", alert=one.id)) for one in related[:_MOST_RELATED]]
            draw.line("Also from this commit", *links)


def _texts_to_copy(view: View, alert: Alert) -> None:
    with st.popover("Issue text", icon=":material/content_copy:", width="stretch"):
        st.code(view.bench.issue_text(alert), "markdown", height=380)
    if alert.disable_entry:
        with st.popover("Disable it", icon=":material/block:", width="stretch"):
            draw.line("Paste this into benchlens.toml.")
            st.code(alert.disable_entry, "toml")


def _chart(view: View, alert: Alert) -> None:
    span = Selection(until=view.selection.until)
    [worst] = labels.records((alert.aggregates if alert.is_about_means else alert.members).head(1))
    if alert.is_about_means:
        _mean_chart(view, alert, worst, span)
        return
    if alert.kind != AlertKind.REGRESSION:
        span = Selection(
            since=view.selection.since and min(view.selection.since, alert.since - _LEAD_IN), until=span.until
        )
    history = view.within(span).model_history(worst["model"])
    row = history.closest(worst, "model")
    if row is None or not history.units:
        return
    columns = view.model_columns()
    config = [labels.config_name(worst, columns)] if any(worst[column] for column in columns) else []
    draw.line(" · ".join([worst["model"], *config]), style="name")
    if alert.kind == AlertKind.REGRESSION:
        points = history.results(row, worst["metric"])
        _step_chart(view, worst, points, worst["last_good"], worst["first_bad"])
    else:
        metric = view.settings.metric(next(iter(history.units)))
        show_history(view, history, row, metric, {alert.last_good or "": "last good"})


def _log(view: View, alert: Alert) -> None:
    with st.container(gap="xsmall"):
        if lines := view.log_excerpt(alert):
            whole = ("Open log", view.log_link(alert.log_commit, alert.log, alert.line))
            draw.line(whole, f"Owner: {alert.owner}", f"Try next: {alert.advice}", style="small")
            draw.html("excerpt", lines, alert.line)
        if alert.command:
            draw.command(alert.command, reconstructed=alert.command_reconstructed)


def _series(view: View, alert: Alert) -> None:
    if alert.is_about_means:
        _means(view, alert)
    members = members_table(alert, view.settings)
    # Each model opens between its own last good and first bad commit.
    series = labels.records(alert.members[:_MOST_ROWS].fillna({"last_good": "", "metric": ""}))
    links = [
        view.model_link(one, base=one["last_good"], head=one["first_bad"], metric=one["metric"])
        for one in series
    ]
    cells = [[(row[0], link), *row[1:]] for row, link in zip(members.to_numpy(), links, strict=False)]
    if cells:
        draw.html("table", list(members.columns), cells[:_ROWS_SHOWN])
    if rest := cells[_ROWS_SHOWN:]:
        with st.expander(f"{len(rest):,} more"):
            draw.html("table", list(members.columns), rest)
            if len(members) > _MOST_ROWS:
                draw.line(f"These are the first {_MOST_ROWS} of {len(members):,} rows. The CSV has them all.")
            draw.csv_button("alert.csv", lambda: view.dated(alert.members))
    if not alert.is_about_means:
        _means(view, alert)


def _means(view: View, alert: Alert) -> None:
    if len(means := aggregates_table(alert, view.settings)):
        with st.expander(f"{labels.counted(len(means), 'mean')} moved", expanded=alert.is_about_means):
            draw.html("table", list(means.columns), means.astype(str).to_numpy().tolist())


def _mean_chart(view: View, alert: Alert, worst: dict[str, Any], span: Selection) -> None:
    """The line has other models than the alert's two commits have, so the levels are scaled to it."""
    board = view.within(span.narrowed({column: worst[column] for column in CONFIG})).board()
    points = board.trend_lines(view.settings.metric(worst["metric"]), fixed_models=True, complete_only=False)
    good, bad = alert.episodes["last_good"][0], alert.episodes["first_bad"][0]
    if len(level := points.loc[points["commit"] == good, "value"].dropna()):
        draw.line(f"Mean of {labels.config_name(worst | {'model': ''})}", style="name")
        scaled = {"before": level.iloc[0], "after": level.iloc[0] * worst["after"] / worst["before"]}
        _step_chart(view, worst | scaled, points, good, bad)


def _step_chart(view: View, worst: dict[str, Any], points: pd.DataFrame, good: str, bad: str) -> None:
    """The scale is that of this step, so that a far larger one beside it cannot flatten it."""
    points, metric = points.reset_index(drop=True), view.settings.metric(worst["metric"])
    points = points.assign(note=points["commit"].map({good: "last good", bad: "first bad"}))
    sides = points.dropna(subset="note")
    points = points.loc[sides.index.min() - _RUNS_BEFORE : sides.index.max() + _RUNS_AFTER]
    low, high = sorted([worst["before"], worst["after"]])
    drawn = points["value"].clip(low - _MARGIN * (high - low), high + _MARGIN * (high - low))
    real = [labels.quantity(value, metric, worst["unit"]) for value in points["value"]]
    off_scale = points.assign(value=drawn, note=real)[(drawn - points["value"]).abs() > 0]
    level = pd.Series(worst["before"], points.index).where(points.index < sides.index.max(), worst["after"])
    reach = _BAND * (high - low)
    points = points.assign(value=drawn, low=level - reach, high=level + reach, segment=0)
    marks = {charts.Mark.SIDE: sides, charts.Mark.OFF_SCALE: off_scale}
    show_course(view, worst, metric, points, marks, "Shaded: the level before and after")


def _bisection(view: View, alert: Alert) -> None:
    """Draw the newest bisection. Earlier ones are in the notes."""
    if bisection := view.bisection(alert):
        answer, *support = words.finding(bisection, view.settings)
        candidates = bisection.candidates
        links = [part for one in candidates for part in _links(view, one) if part[1]]
        few = len(candidates) <= _CANDIDATES_LINKED
        draw.banner(f"Bisected: {answer}", words.TONES[bisection.result], *support, *(links if few else []))
        if len(points := _bisection_points(bisection, view.settings)):
            draw.chart(
                points, _bisection_spec(bisection, view.settings), 170, "The bisection's runs by commit"
            )


def _suspects(view: View, alert: Alert) -> None:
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
        _suspects_table(view, suspects[:shown])
    if rest := suspects[shown:]:
        draw.folded(labels.counted(len(rest), "more commit"), "suspects", lambda: _suspects_table(view, rest))
    if len(suspects) > 1 and not bisected and not alert.is_gap:
        draw.line(f"To find the one, start with: benchlens bisect {alert.id}")


def _suspects_table(view: View, suspects: Sequence[Suspect]) -> None:
    draw.html("bisect.suspects", [(one, _links(view, one), words.reasons(one)) for one in suspects])


def _links(view: View, one: Suspect | Candidate) -> list[tuple[str, str | None]]:
    commit = (labels.short_commit(one.commit), commit_link(view.repository, one.commit))
    pull = one.pull_request
    return [commit, (words.pull_request_name(pull), pull)] if pull else [commit]


def _bisection_points(bisection: Bisection, settings: Settings) -> pd.DataFrame:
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


def _bisection_spec(bisection: Bisection, settings: Settings) -> charts.Spec:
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
    shape = alt.Shape("side:N", scale=alt.Scale(domain=[*_SIDES], range=_SHAPES), legend=None)
    tooltip = [alt.Tooltip("commit:N", title="Commit"), alt.Tooltip("words:N", title="Result")]
    runs = alt.Chart().mark_point(filled=True, size=55, opacity=0.7)
    runs = runs.encode(x, y, charts.colour_by("side", _SIDES), shape, tooltip=tooltip)
    bands = [
        alt.Chart()
        .transform_aggregate(runs="count()")  # one row, so that the band is drawn once
        .mark_rect(color=charts.WARNING, opacity=0.25)
        .encode(x=alt.datum(place[step.good] + 0.5), x2=alt.datum(place[step.bad] + 0.5))
        for step in bisection.steps or []
    ]
    return charts.plain_spec(alt.layer(*bands, runs))
