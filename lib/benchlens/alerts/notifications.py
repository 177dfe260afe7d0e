"""Announce each confirmed and each recovered alert once: high ones singly, low ones in one digest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from benchlens.alerts.alert import Alert
from benchlens.alerts.detection import Detection
from benchlens.alerts.kinds import Priority
from benchlens.alerts.lineage import scope_of
from benchlens.alerts.stopped import Stopped
from benchlens.alerts.summary import ranked
from benchlens.alerts.triage import detections, notes_of, watchlist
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
        for found in detections(snapshot, Selection(until=selection.until), store.all()):
            store.record(_inherited(found, store.announcements()))
        watched, told = watchlist(snapshot, selection), store.announcements()
        leftovers = {alert.parent: alert for alert in watched.open}
        news = [
            one for alert in ranked(watched.alerts) if (one := _news(alert, told.get(alert.id), leftovers))
        ]
        digest = [one for one in news if one.priority == Priority.LOW]
        for batch in filter(None, [*([one] for one in news if one.priority == Priority.HIGH), digest]):
            send(batch)
            store.record({one.alert.id: _announcement(one.alert, one.event, one.priority) for one in batch})
        for stop in watched.stopped:
            if send_stopped and (key := f"{stop.project} stopped after {stop.commit}") not in told:
                send_stopped(stop)
                store.record({key: Announcement(Event.STOPPED, stop.last_run, ())})
    return news


def _news(alert: Alert, last: Announcement | None, leftovers: Mapping[str, Alert]) -> News | None:
    if last and last.as_of > alert.as_of:
        return None  # a replay of an earlier night takes back nothing that was said of a later one
    if alert.recovered_at and last and last.event == Event.CONFIRMED:
        return News(
            alert,
            Event.RECOVERED,
            Priority(last.priority or alert.priority),
            leftover=leftovers.get(alert.id),
        )
    if not (alert.is_open and alert.confirmed):
        return None
    if last is None or last.event == Event.RECOVERED:
        return News(alert, Event.CONFIRMED, alert.priority, again=last is not None)
    grew = last.priority == Priority.LOW and alert.priority == Priority.HIGH
    # Series that join a closed alert open it again, and nobody has heard of those.
    heard = {seen.series for seen in last.scope or ()}
    joined = alert.closed_episodes is not None and heard.isdisjoint(alert.episodes["id"].tolist())
    return News(alert, Event.CONFIRMED, alert.priority) if grew or joined else None


def _inherited(found: Detection, told: Mapping[str, Announcement]) -> dict[str, Announcement]:
    """Return, under today's ids, what was announced under other ids or by a release that kept no scope."""
    alerts, inherited = {alert.id: alert for alert in found.alerts}, {}
    for id, last in sorted(told.items(), key=lambda entry: entry[1].as_of):
        unscoped = last.scope is None
        ids = (
            found.successors.of_unscoped(id) if last.scope is None else found.successors.of_scope(last.scope)
        )
        heirs = [alerts[one] for one in ids]
        for alert in heirs:
            if alert.id in told and not (unscoped and alert.id == id):
                continue
            event = Event(last.event)
            if alert.is_open and (alert.parent or last.as_of >= alert.as_of):
                event = Event.CONFIRMED
            elif (
                alert.recovered_at
                and (alert.withdrawn or not all(one.recovered_at for one in heirs))
                and unscoped
            ):
                event = Event.RECOVERED  # it was only a part of what was announced, and ended before the rest
            priority = (
                alert.priority if unscoped or alert.parent else Priority(last.priority or alert.priority)
            )
            inherited[alert.id] = _announcement(alert, event, priority)._replace(as_of=last.as_of)
    return inherited


def _announcement(alert: Alert, event: Event, priority: Priority) -> Announcement:
    return Announcement(event, alert.as_of, scope_of(alert.episodes), priority)
