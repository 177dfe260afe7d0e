"""One alert, opened over its list: is it real, why, since when, and who has it."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from benchlens import labels
from benchlens.alerts import Alert, Watchlist, models_of
from benchlens.alerts.messages import full_title, run_link
from benchlens.errors import BenchlensError
from benchlens.render.links import commit_link, range_link
from benchlens.render.markdown import escape
from benchlens.ui.alerts import evidence, notes
from benchlens.ui.alerts.suspects import show_bisection, show_suspects
from benchlens.ui.shared import View, draw, url
from benchlens.ui.why import show_alert_why
from benchlens.verdict_types import Tone

_MOST_RELATED = 4


def show_linked(view: View, watched: Watchlist) -> None:
    if not (wanted := url.get("alert")):
        return
    try:
        alert, *siblings = watched.look_up(wanted)
    except BenchlensError as error:
        draw.banner(str(error), Tone.WARN)
        return
    own = replace(view, project=alert.project)
    related = {one.id: one for one in [*siblings, *watched.related(alert)]}
    dialog = st.dialog(escape(full_title(alert)), width="large", on_dismiss=lambda: url.put(alert=None))
    dialog(_alert)(own, alert, list(related.values()))


def _alert(view: View, alert: Alert, related: Sequence[Alert]) -> None:
    _facts(view, alert, related)
    shown, people = st.columns([2.4, 1], gap="medium")
    with shown:
        evidence.show_chart(view, alert)
        show_alert_why(view, alert)
        evidence.show_log(view, alert)
        show_bisection(view, alert)
        show_suspects(view, alert)
        with st.container(key="alert-series"):
            evidence.show_series(view, alert)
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
        if alert.closed_episodes and (closed := models_of(alert.closed_episodes)):
            draw.line(f"Left out, because they were closed: series of {labels.listed(closed, 5)}")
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
