"""What people have said about an alert, and the forms that add to it.

Without a proxy that signs people in, the author's name is typed once and kept in a cookie.
"""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

import streamlit as st

from benchlens import labels
from benchlens.alerts import Action, Alert, AlertState, Priority, what_was_done
from benchlens.alerts.messages import others_held
from benchlens.errors import BenchlensError
from benchlens.hosting import current_host
from benchlens.ui.shared import View, draw
from benchlens.verdict_types import Tone

_BUTTONS = {
    Action.ACKNOWLEDGE: "Acknowledge",
    Action.ACCEPT: "Accept as the new normal",
    Action.DISMISS: "Not real",
    Action.REOPEN: "Reopen",
    Action.NOTE: "Add note",
    Action.PRIORITIZE: "Make it high priority",
    Action.DEPRIORITIZE: "Make it low priority",
}
_ACTIONS_WHEN = {
    AlertState.OPEN: [Action.ACKNOWLEDGE, Action.NOTE],
    AlertState.ACKNOWLEDGED: [Action.NOTE, Action.REOPEN],
    AlertState.ACCEPTED: [Action.NOTE, Action.REOPEN],
    AlertState.DISMISSED: [Action.NOTE, Action.REOPEN],
    AlertState.RECOVERED: [Action.NOTE],
}
_ACTED = "alert acted"
_COOKIE, _KEY = "benchlens_author", "author"
_YEAR_SECONDS = 365 * 24 * 3600
_LONGEST = 200


def show(view: View, alert: Alert) -> None:
    if st.session_state.pop(_ACTED, False):
        st.rerun()  # the whole page, so that the list and this alert are read again
    if alert.notes:
        draw.html("alerts.notes", [(note, what_was_done(note)) for note in alert.notes])
    if current_host().read_only:
        draw.line("This server is read-only, so alerts cannot be changed here.")
        return
    show_refusal("alert")
    with st.container(gap="xsmall"):
        st.text_area(
            "Note",
            height=68,
            placeholder="What you know or will do",
            key=f"note:{alert.id}",
            persist_state="session",
        )
        st.text_input("Issue link", placeholder="https://", key=f"issue:{alert.id}", persist_state="session")
        _ask_author(view, "alert")
        for place, action in enumerate(_ACTIONS_WHEN[alert.state]):
            _button(view, alert, action, type="secondary" if place else "primary")
        if alert.is_open:
            _closing(view, alert)
            other = Action.DEPRIORITIZE if alert.priority == Priority.HIGH else Action.PRIORITIZE
            _button(view, alert, other, type="tertiary")
    if current_host().temporary:
        draw.line("Notes last until this server stops. Serve with --store to keep them.")


def _closing(view: View, alert: Alert) -> None:
    """Ask which series to close, when the filters hide some or there are several."""
    target, answered = alert, True
    if others := others_held(alert):
        draw.line(f"Outside these filters it also holds {others}.", style="warn small")
        whole = st.radio(
            "Close",
            [False, True],
            None,
            lambda whole: "All of the alert" if whole else "Only what is shown",
            key=f"whole:{alert.id}",
        )
        answered = whole is not None
        if whole:
            target = view.bench.watchlist(until=view.selection.until).find(alert.id)
    ids = alert.episodes["id"][alert.episodes["count"] == 0].tolist()
    columns = view.model_columns()
    names = {
        id: f"{row['model']} · {labels.config_name(row, columns)}".removesuffix(" · ")
        for id, row in zip(ids, labels.records(alert.members), strict=True)
    }
    chosen = []
    if len(names) > 1 and target is alert:
        chosen = st.multiselect(
            "Series to close",
            list(names),
            format_func=names.__getitem__,
            placeholder="All",
            key=f"some:{alert.id}",
        )
    for action in (Action.ACCEPT, Action.DISMISS):
        _button(view, target, action, series=chosen or None, disabled=not answered)


def _button(
    view: View, alert: Alert, action: Action, series: Collection[int] | None = None, **look: Any
) -> None:
    """A callback keeps the alert as it was drawn, so the action is about what the reader saw."""
    save = partial(_act, view, [alert], action, "alert", [f"note:{alert.id}", f"issue:{alert.id}"], series)
    st.button(_BUTTONS[action], key=f"do {action}:{alert.id}", width="stretch", on_click=save, **look)


def accept_many(view: View, alerts: Sequence[Alert]) -> None:
    choices = {
        "of low priority": [alert for alert in alerts if alert.priority == Priority.LOW],
        "older than a week": [alert for alert in alerts if alert.lasted.days >= 7],
        "that are open": alerts,
    }
    with st.popover("Accept many", icon=":material/done_all:", type="tertiary"):
        draw.line(
            "For a start on an old history. It covers the series within the filters, at today's levels."
        )
        st.text_input("Why", key="note:many")
        _ask_author(view, "many")
        for words, chosen in choices.items():
            if chosen:
                accept = partial(_act, view, chosen, Action.ACCEPT, "many", ["note:many"])
                st.button(f"Accept the {len(chosen):,} {words}", on_click=accept, width="stretch")


def _act(
    view: View,
    alerts: Sequence[Alert],
    action: Action,
    form: str,
    drafts: list[str],
    series: Collection[int] | None = None,
) -> None:
    """Save an action with the text of the fields `drafts`, and empty those."""
    said, st.session_state[_ACTED] = [st.session_state[key] for key in drafts], form == "alert"
    try:
        view.bench.act_on(alerts, action, _author(view), *said, series=series)
    except BenchlensError as error:
        st.session_state[f"refusal:{form}"] = str(error)
    else:
        st.session_state.update(dict.fromkeys(drafts, ""))
        st.session_state.pop(f"some:{alerts[0].id}", None)


def show_refusal(form: str) -> None:
    if refusal := st.session_state.pop(f"refusal:{form}", ""):
        draw.line(refusal, style=Tone.BAD)


def _author(view: View) -> str:
    if header := view.settings.server.user_header:
        return st.context.headers.get(header, "")
    return str(st.session_state.get(_KEY, unquote(st.context.cookies.get(_COOKIE, ""))))


def _ask_author(view: View, place: str) -> None:
    """`place` tells apart the forms of one page."""
    if view.settings.server.user_header:
        return
    key = f"{_KEY}:{place}"
    st.session_state[key] = _author(view)
    st.text_input(
        "Your name",
        key=key,
        max_chars=_LONGEST,
        on_change=lambda: st.session_state.update({_KEY: st.session_state[key]}),
    )
    if _KEY in st.session_state:
        # Percent-encoding leaves nothing of the name that a script or a cookie could take for its own.
        cookie = f"{_COOKIE}={quote(_author(view), safe='')}; max-age={_YEAR_SECONDS}; path=/; samesite=lax"
        st.html(f'<script>document.cookie = "{cookie}"</script>', unsafe_allow_javascript=True)
