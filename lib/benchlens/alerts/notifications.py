"""Announce each confirmed and each recovered alert once: high ones singly, low ones in one digest."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from benchlens.alerts.alert import Alert
from benchlens.alerts.decisions import Decisions, Priority, scope_by_id
from benchlens.alerts.summary import Stopped, ranked
from benchlens.alerts.triage import decisions_of, notes_of, watchlist
from benchlens.errors import BenchlensError
from benchlens.history import Context, Selection
from benchlens.store.notes import Announcement


class Event(StrEnum):
    CONFIRMED = "confirmed"
    RECOVERED = "recovered"
    STOPPED = "stopped"


@dataclass(frozen=True)
class News:
    alert: Alert
    event: Event
    priority: Priority  # a recovery has that of its announcement
    again: bool = False  # it had been announced as recovered
    leftover: Alert | None = None  # what a recovery left behind


def notify(
    context: Context,
    selection: Selection,
    send: Callable[[Sequence[News]], None],
    send_stopped: Callable[[Stopped], None] | None = None,
) -> list[News]:
    """Send what has not been announced yet, and return it. What `send` raises on is left for next time."""
    if context.read_only:
        raise BenchlensError("The store is read-only here, so it cannot record what was announced.")
    store = notes_of(context.snapshot())
    with store.announcing():
        # Read under the lock: a notifier that waited must not announce from an older store.
        snapshot = context.snapshot()
        watched, stored = watchlist(snapshot, selection), store.announcements()
        told: dict[str, Announcement] = {}
        for decisions in decisions_of(snapshot, selection, store.all()):
            told |= _heard(decisions, stored)
        told |= stored
        leftovers = {alert.parent: alert for alert in watched.open}
        news = [
            one for alert in ranked(watched.alerts) if (one := _news(alert, told.get(alert.id), leftovers))
        ]
        digest = [one for one in news if one.priority == Priority.LOW]
        for batch in filter(None, [*([one] for one in news if one.priority == Priority.HIGH), digest]):
            send(batch)
            store.record(dict(_announcements(batch)))
        for stop in watched.stopped:
            if send_stopped and (key := f"{stop.project} stopped after {stop.commit}") not in told:
                send_stopped(stop)
                store.record({key: Announcement(Event.STOPPED, stop.last_run, ())})
    return news


def _news(alert: Alert, last: Announcement | None, leftovers: Mapping[str, Alert]) -> News | None:
    if last and last.as_of > alert.as_of:
        return None  # a replay of an earlier night takes back nothing that was said of a later one
    if alert.recovered_at and last and last.event == Event.CONFIRMED:
        priority = Priority(last.priority or alert.priority)
        return News(alert, Event.RECOVERED, priority, leftover=leftovers.get(alert.id))
    if not (alert.is_open and alert.confirmed):
        return None
    if last is None or last.event == Event.RECOVERED:
        return News(alert, Event.CONFIRMED, alert.priority, again=last is not None)
    grew = last.priority == Priority.LOW and alert.priority == Priority.HIGH
    # Series that join a closed alert open it again, and nobody has heard of those.
    heard = {seen.series for seen in last.scope or ()}
    joined = alert.closed_parts and heard.isdisjoint(alert.episodes["id"].tolist())
    return News(alert, Event.CONFIRMED, alert.priority) if grew or joined else None


def _heard(decisions: Decisions, told: Mapping[str, Announcement]) -> dict[str, Announcement]:
    """Return the last word on each of today's alerts, under whatever id their series were announced."""
    heard, scan = dict[str, Announcement](), decisions.scan
    for id, last in sorted(told.items(), key=lambda entry: entry[1].as_of):
        covered = scan.covered_by(scope_by_id(scan, id, last.as_of) if last.scope is None else last.scope)
        heard |= dict.fromkeys(decisions.columns["alert"][list(covered)], last)
    return heard


def _announcements(news: Sequence[News]) -> Iterator[tuple[str, Announcement]]:
    for one in news:
        yield one.alert.id, Announcement(one.event, one.alert.as_of, one.alert.scope, one.priority)
        if left := one.leftover:  # the message names it
            yield left.id, Announcement(Event.CONFIRMED, left.as_of, left.scope, left.priority)
