"""Acting on alerts. Each action is stored as a note, with the series and levels that were shown."""

import re
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from benchlens import labels
from benchlens.alerts.alert import Alert, what_was_done
from benchlens.alerts.decisions import CLOSED, Action, AlertState
from benchlens.alerts.triage import notes_of, watchlist
from benchlens.errors import BenchlensError
from benchlens.history import EVERYTHING, Selection, Snapshot
from benchlens.settings import WEB_ADDRESS
from benchlens.store.notes import AlertNote

_LONGEST = {"name": 200, "note": 10_000, "issue link": 2000}
_SURROGATE = re.compile(r"[\ud800-\udfff]")  # what a shell's undecodable bytes become
_ON_SERIES = (Action.ACCEPT, Action.DISMISS, Action.REOPEN)  # the others are about the alert as a whole
_ON_STATE = (*_ON_SERIES, Action.ACKNOWLEDGE)


def act(
    snapshot: Snapshot,
    id: str,
    action: str,
    author: str,
    text: str = "",
    issue: str = "",
    *,
    selection: Selection = EVERYTHING,
) -> Alert:
    """Act on an alert's series within the filters, or on its successors. Return it as it is then."""
    _check(snapshot, action, author, text, issue)
    watched = watchlist(snapshot, selection)
    found = watched.look_up(id)
    if selection.filters and found[0].id not in {alert.id for alert in watched.alerts}:
        raise BenchlensError(f"Alert {found[0].id} has no series within these filters.")
    chosen = [alert for alert in found if not alert.recovered_at] or found
    act_on(snapshot, chosen, action, author, text, issue)
    return watchlist(snapshot, selection).find(chosen[0].id)


def act_on(
    snapshot: Snapshot,
    shown: Sequence[Alert],
    action: str,
    author: str,
    text: str = "",
    issue: str = "",
    *,
    series: Collection[int] | None = None,
) -> None:
    """Act on alerts as they were shown, or only on the `series` with these ids.

    Nothing is saved if someone has changed the state of one of them since.
    """
    _check(snapshot, action, author, text, issue)
    now, notes = watchlist(snapshot), []
    current = {alert.id: alert for alert in now.alerts}
    for alert in shown:
        scope = whole = alert.scope
        if series is not None and action in _ON_SERIES:
            scope = tuple(one for one in whole if one.series in series)
        if not scope:
            raise BenchlensError("Choose at least one series.")
        # A closed part of an alert has the id of the rest, which must keep its state.
        rest = alert.outside_filters or (
            alert.state in CLOSED and alert.id in current and current[alert.id].is_open
        )
        partial = action in _ON_SERIES and (len(scope) < len(whole) or bool(rest))
        if action == Action.REOPEN and series is None:
            scope += tuple(one for part in alert.closed_parts for one in part.scope)
        said = author.strip() or "someone", datetime.now(UTC), action, text.strip(), issue.strip()
        note, latest = (
            AlertNote(alert.id, "", *said, scope, partial),
            current.get(alert.id) or now.find(alert.id),
        )
        unseen = [one._replace(time=note.time) for one in latest.notes if one not in alert.notes]
        if note not in unseen[-1:]:  # else it was asked for twice before the first answer was shown
            _check_state(alert, latest, Action(action))
            notes.append(note)
    notes_of(snapshot).add(notes)


def _check(snapshot: Snapshot, action: str, author: str, text: str, issue: str) -> None:
    author, text, issue = author.strip(), text.strip(), issue.strip()
    if snapshot.context.read_only:
        raise BenchlensError("The store is read-only here, so alerts cannot be changed.")
    if action not in list(Action):
        raise BenchlensError(f"Cannot {action!r} an alert. Choose one of: {', '.join(Action)}.")
    if action == Action.NOTE and not (text or issue):
        raise BenchlensError("A note needs a text or an issue link.")
    if issue and not re.fullmatch(WEB_ADDRESS, issue):
        raise BenchlensError("The issue link must be a web address, starting with https://.")
    for (what, most), given in zip(_LONGEST.items(), (author, text, issue), strict=True):
        if len(given) > most:
            raise BenchlensError(f"The {what} is too long: it may have {most:,} characters.")
        if _SURROGATE.search(given):
            raise BenchlensError(f"The {what} is not valid UTF-8 text.")


def _check_state(shown: Alert, current: Alert, action: Action) -> None:
    if action != Action.NOTE and shown.state == AlertState.RECOVERED:
        raise BenchlensError(f"Alert {shown.id} has recovered, so there is nothing to {action}.")
    if action not in _ON_STATE:
        return
    changes = [note for note in current.notes if note.action in _ON_STATE]
    if unseen := [note for note in changes if note not in shown.notes]:
        raise BenchlensError(f"Nothing was saved, because this alert changed meanwhile: {_told(unseen[-1])}")
    if action == Action.ACKNOWLEDGE and not shown.is_open:
        raise BenchlensError(f"Alert {shown.id} is closed: {_told(changes[-1])} Reopen it first.")


def _told(note: AlertNote) -> str:
    said = f" ({note.text})" if note.text else ""
    return f"{note.author} {what_was_done(note)} on {labels.day(note.time)}{said}."
