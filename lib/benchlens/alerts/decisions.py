"""Apply people's notes to a project's episodes. A decision covers the series and levels that were shown."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchlens.alerts.kinds import Action, AlertState, Priority
from benchlens.alerts.lineage import Lineage
from benchlens.history import Point
from benchlens.store.notes import AlertNote, SeenSeries

CLOSED = (AlertState.ACCEPTED, AlertState.DISMISSED)
_CLOSED_BY: dict[str, AlertState] = {Action.ACCEPT: AlertState.ACCEPTED, Action.DISMISS: AlertState.DISMISSED}
_PRIORITY_BY: dict[str, Priority] = {Action.PRIORITIZE: Priority.HIGH, Action.DEPRIORITIZE: Priority.LOW}


@dataclass(frozen=True, eq=False)
class Decisions:
    episodes: pd.DataFrame  # with a `state` each, and `alert` as people know it
    notes: Mapping[str, list[AlertNote]]  # by alert, oldest first
    priorities: Mapping[str, Priority]  # those that someone set
    leads_to: Mapping[str, set[str]]  # from each id that has notes, to today's alerts


def decide(
    episodes: pd.DataFrame, lineage: Lineage, points: Sequence[Point], notes: Sequence[AlertNote]
) -> Decisions:
    columns = {name: episodes[name].to_numpy() for name in ("first", "start", "before", "after", "threshold")}
    covered = [_covered(note, lineage, columns, points) for note in notes]
    alerts = _with_noted_ids(episodes, notes, covered)
    places_of = {id: np.asarray(rows) for id, rows in pd.Series(alerts).groupby(alerts).indices.items()}
    state = np.full(len(episodes), AlertState.OPEN, object)
    noted: dict[str, list[AlertNote]] = defaultdict(list)
    leads_to: dict[str, set[str]] = defaultdict(set)
    priorities = {}
    for note, seen in zip(notes, covered, strict=True):
        homes = set(alerts[list(seen)]) or {note.alert} & places_of.keys()
        leads_to[note.alert] |= homes
        for alert in homes:
            noted[alert].append(note)
            if note.action in _PRIORITY_BY:
                priorities[alert] = _PRIORITY_BY[note.action]
            waiting = places_of[alert][~np.isin(state[places_of[alert]], CLOSED)]
            if note.action == Action.ACKNOWLEDGE:
                state[waiting] = AlertState.ACKNOWLEDGED
            elif note.action in (*_CLOSED_BY, Action.REOPEN) and not note.partial:
                state[waiting] = AlertState.OPEN
        if note.action in _CLOSED_BY:
            state[[place for place, one in seen.items() if not _worse_since(one, columns, place)]] = (
                _CLOSED_BY[note.action]
            )
        elif note.action == Action.REOPEN:
            state[list(seen)] = AlertState.OPEN
        elif note.action == Action.ACKNOWLEDGE and note.scope is None:
            state[list(seen)] = AlertState.ACKNOWLEDGED  # earlier releases let it take back an acceptance
    decided = episodes.assign(alert=alerts, state=state)
    return Decisions(_close_means(decided) if notes else decided, noted, priorities, leads_to)


def _covered(
    note: AlertNote, lineage: Lineage, columns: Mapping[str, np.ndarray], points: Sequence[Point]
) -> Mapping[int, SeenSeries | None]:
    """A note without a scope covers what its alert held by the time it was written."""
    if note.scope is not None:
        return lineage.of_scope(note.scope)
    first, start = columns["first"], columns["start"]
    places = lineage.of_anchor(note.anchor) or lineage.of_id.get(note.alert, [])
    return {
        place: None
        for place in places
        if first[place] == start[place] or points[first[place]].time <= note.time
    }


def _with_noted_ids(
    episodes: pd.DataFrame,
    notes: Sequence[AlertNote],
    covered: Sequence[Mapping[int, SeenSeries | None]],
) -> np.ndarray:
    """An alert keeps the id that its first note was written under, unless it is one of several successors."""
    alerts, parents = episodes["alert"].to_numpy(), episodes["parent"].to_numpy()
    taken, kept = set(alerts), dict[str, str]()
    for note, seen in zip(notes, covered, strict=True):
        homes = {alerts[place] for place in seen}
        if note.alert in taken:
            kept.setdefault(note.alert, note.alert)
        elif len(homes) == 1 and not any(parents[place] for place in seen) and kept.keys().isdisjoint(homes):
            kept[homes.pop()] = note.alert
            taken.add(note.alert)
    return np.array([kept.get(alert, alert) for alert in alerts], object)


def _worse_since(seen: SeenSeries | None, columns: Mapping[str, np.ndarray], place: int) -> bool:
    if seen is None or seen.level is None:
        return False
    before, after, threshold = (columns[name][place] for name in ("before", "after", "threshold"))
    return bool((after - seen.level) * np.sign(after - before) > threshold * abs(seen.level))


def _close_means(episodes: pd.DataFrame) -> pd.DataFrame:
    """A config's mean is closed along with the series that made most of its move."""
    closed = episodes["state"].isin(CLOSED) & (episodes["count"] == 0)
    config = [episodes[name] for name in ("alert", "config", "metric")]
    explained = episodes["weight"].where(closed).groupby(config).transform("sum") > episodes["weight"] / 2
    follows = (episodes["count"] > 0) & explained & ~episodes["state"].isin(CLOSED)
    with_series = episodes["state"].where(closed).groupby(config).transform("first")
    return episodes.assign(state=episodes["state"].mask(follows, with_series))
