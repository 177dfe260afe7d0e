"""Apply people's notes to a project's episodes. A decision covers the series and levels that were shown."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd

from benchlens.alerts.scan import Scan
from benchlens.history import Cache
from benchlens.store.notes import AlertNote, Scope, SeenSeries


class AlertState(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    ACCEPTED = "accepted"
    DISMISSED = "dismissed"  # someone said that it is not real
    RECOVERED = "recovered"


class Priority(StrEnum):
    HIGH = "high"
    LOW = "low"


class Action(StrEnum):
    ACKNOWLEDGE = "acknowledge"
    ACCEPT = "accept"
    REOPEN = "reopen"
    NOTE = "note"
    DISMISS = "dismiss"
    PRIORITIZE = "prioritize"
    DEPRIORITIZE = "deprioritize"


CLOSED_BY: dict[str, AlertState] = {Action.ACCEPT: AlertState.ACCEPTED, Action.DISMISS: AlertState.DISMISSED}
CLOSED = tuple(CLOSED_BY.values())
_PRIORITY_BY: dict[str, Priority] = {Action.PRIORITIZE: Priority.HIGH, Action.DEPRIORITIZE: Priority.LOW}


class Decisions:
    """A scan with everyone's notes. Its episodes gain a `state`, and their `alert` is as people know it."""

    def __init__(self, scan: Scan, notes: Sequence[AlertNote]) -> None:
        self.scan, self.priorities = scan, dict[str, Priority]()  # those that someone set
        self.notes: dict[str, list[AlertNote]] = defaultdict(list)  # by alert, oldest first
        self._noted: dict[str, set[str]] = defaultdict(set)  # from the ids in notes to today's
        self.columns = {name: scan.episodes[name].to_numpy() for name in scan.episodes.columns}
        covered = [
            scan.covered_by(note.scope or scope_by_id(scan, note.alert, note.time, note.anchor))
            for note in notes
        ]
        self.columns["alert"] = alerts = self._with_noted_ids(notes, covered)
        self.columns["state"] = np.full(len(alerts), AlertState.OPEN, object)
        self.places = {
            str(id): np.asarray(own) for id, own in pd.Series(alerts).groupby(alerts).indices.items()
        }
        for note, seen in zip(notes, covered, strict=True):
            self._apply(note, seen)
        if notes:
            self._close_means()
        self.alerts = Cache(megabytes=5)  # by filters; they refer to this, and so are kept in it
        self.nbytes = 2 * scan.nbytes + self.alerts.nbytes

    @cached_property
    def leads_to(self) -> dict[str, set[str]]:
        """Today's alerts, by every id that they have had. One that is in use leads to its own only."""
        earlier = {id: set(self.columns["alert"][places]) for id, places in self.scan.earlier_ids.items()}
        return earlier | self._noted | {id: {id} for id in self.places}

    def _with_noted_ids(
        self, notes: Sequence[AlertNote], covered: Sequence[Mapping[int, SeenSeries]]
    ) -> np.ndarray:
        """An alert keeps the id of its first note, unless it is one of several that the note covers."""
        alerts, parents = self.columns["alert"], self.columns["parent"]
        taken, kept = set(alerts), dict[str, str]()
        for note, seen in zip(notes, covered, strict=True):
            homes = set(alerts[list(seen)])
            if note.alert in taken:
                kept.setdefault(note.alert, note.alert)
            elif len(homes) == 1 and not any(parents[list(seen)]) and kept.keys().isdisjoint(homes):
                kept[homes.pop()] = note.alert
                taken.add(note.alert)
        return np.array([kept.get(alert, alert) for alert in alerts], object)

    def _apply(self, note: AlertNote, seen: Mapping[int, SeenSeries]) -> None:
        state = self.columns["state"]
        for alert in set(self.columns["alert"][list(seen)]) or {note.alert} & self.places.keys():
            self.notes[alert].append(note)
            self._noted[note.alert].add(alert)
            if note.action in _PRIORITY_BY:
                self.priorities[alert] = _PRIORITY_BY[note.action]
            waiting = self.places[alert][~np.isin(state[self.places[alert]], CLOSED)]
            if note.action == Action.ACKNOWLEDGE:
                state[waiting] = AlertState.ACKNOWLEDGED
            elif note.action in (*CLOSED_BY, Action.REOPEN) and not note.partial:
                state[waiting] = AlertState.OPEN
        if note.action in CLOSED_BY:
            state[[place for place, one in seen.items() if not self._worse_since(one, place)]] = CLOSED_BY[
                note.action
            ]
        elif note.action == Action.REOPEN:
            state[list(seen)] = AlertState.OPEN

    def _worse_since(self, seen: SeenSeries, place: int) -> bool:
        if seen.level is None:
            return False
        before, after, threshold = (self.columns[name][place] for name in ("before", "after", "threshold"))
        return bool((after - seen.level) * np.sign(after - before) > threshold * abs(seen.level))

    def _close_means(self) -> None:
        """A config's mean is closed along with the series that made most of its move."""
        own = pd.DataFrame({name: self.columns[name] for name in ("state", "count", "weight")})
        closed, config = (
            own["state"].isin(CLOSED),
            [self.columns[name] for name in ("alert", "config", "metric")],
        )
        series = own.where(closed & (own["count"] == 0)).groupby(config)
        follows = (own["count"] > 0) & ~closed & (series["weight"].transform("sum") > own["weight"] / 2)
        self.columns["state"][follows] = series["state"].transform("first")[follows]


def scope_by_id(scan: Scan, id: str, time: datetime, anchor: str = "") -> Scope:
    """Return what an alert held at a time, for a note or announcement that was stored without its scope."""
    own, (series, _, commit) = scan.episodes, anchor.partition("@")
    anchored = own["alert"][(own["id"].astype(str) == series) & (own["first_bad"] == commit)]
    named = own["alert"].isin(anchored) if len(anchored) else own.index.isin(scan.earlier_ids.get(id, []))
    known = (own["first"] == own["start"]) | np.array([one <= time for one in scan.times])[own["first"]]
    return tuple(seen._replace(level=None) for seen in scan.scope_of(np.flatnonzero(named & known)))
