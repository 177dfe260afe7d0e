"""The on-call's list: alerts with everyone's notes, and finding one by any id that it has had."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from benchlens.alerts.alert import Alert
from benchlens.alerts.detection import FLAKY_COLUMNS, Detection, detect
from benchlens.alerts.stopped import stopped
from benchlens.alerts.summary import Watchlist, ranked
from benchlens.errors import BenchlensError
from benchlens.history import EVERYTHING, Point, Selection, Snapshot
from benchlens.logs import Line, open_log
from benchlens.store.disk import DamagedDatabaseError
from benchlens.store.notes import AlertNote, NoteStore

RECOVERED_KEPT = pd.Timedelta(days=30)
_FOREVER = pd.Timedelta.max
_SHORTEST_ID = 4
_LINES_BEFORE, _LINES_AFTER = 12, 4


def watchlist(
    snapshot: Snapshot, selection: Selection = EVERYTHING, kept: pd.Timedelta = RECOVERED_KEPT
) -> Watchlist:
    """Return the main branch's alerts as of the selection's end. Its start only hides recovered ones."""
    try:
        notes, warning = notes_of(snapshot).all(), ""
    except DamagedDatabaseError as error:
        notes, warning = [], f"Alerts are shown without their notes and states. {error}"
    found = detections(snapshot, selection, notes, kept)
    alerts = [
        alert
        for part in found
        for alert in part.alerts
        if alert.recovered_at is None or selection.covers(alert.recovered_at)
    ]
    watched = _main_points(snapshot, selection) if snapshot.settings.alerts.expect_runs else {}
    clock = pd.Timestamp.now("UTC")
    stops = [stopped(name, points, min(selection.until or clock, clock)) for name, points in watched.items()]
    everywhere = _main_points(snapshot, Selection(until=selection.until)).values()
    newest = max((points[-1].time for points in everywhere), default=clock)
    return Watchlist(
        alerts,
        pd.concat([part.flaky for part in found] or [pd.DataFrame(columns=FLAKY_COLUMNS)], ignore_index=True),
        [entry for part in found for entry in part.disabled],
        any(part.has_results for part in found),
        [one for one in stops if one],
        {name for name, points in watched.items() if stopped(name, points, newest)},
        warning,
        partial(_look_up, snapshot, selection, notes),
    )


def detections(
    snapshot: Snapshot, selection: Selection, notes: Sequence[AlertNote], kept: pd.Timedelta = RECOVERED_KEPT
) -> list[Detection]:
    return [
        detect(snapshot, snapshot.project(name), points, selection, notes, kept)
        for name, points in _main_points(snapshot, selection).items()
    ]


def log_excerpt(snapshot: Snapshot, alert: Alert) -> list[Line]:
    """Return the lines around the alert's error; none when it has no log."""
    runs = (run for run in snapshot.runs if any(log.digest == alert.log for log in run.logs))
    if alert.line is None or (run := next(runs, None)) is None:
        return []
    return open_log(snapshot, run, alert.log).window(alert.line - _LINES_BEFORE, alert.line + _LINES_AFTER)


def notes_of(snapshot: Snapshot) -> NoteStore:
    return NoteStore(snapshot.context.storage.folder / "notes.sqlite")


def _main_points(snapshot: Snapshot, selection: Selection) -> dict[str, list[Point]]:
    so_far = Selection(until=selection.until)
    main = {
        one.name: [point for point in one.main if so_far.covers(point.time)]
        for one in snapshot.projects(selection)
    }
    return {name: points for name, points in main.items() if points}


def _look_up(snapshot: Snapshot, selection: Selection, notes: Sequence[AlertNote], name: str) -> list[Alert]:
    """Search within the filters, then without them, then among the alerts that recovered long ago."""
    name = name.strip()
    searches = [(selection, RECOVERED_KEPT), (EVERYTHING, RECOVERED_KEPT), (EVERYTHING, _FOREVER)]
    for within, kept in searches if len(name) >= _SHORTEST_ID else []:
        found = detections(snapshot, within, notes, kept)
        alerts = {alert.id: alert for part in found for alert in part.alerts}
        leads = [frozenset([id]) for id in alerts if id.startswith(name)] or [
            frozenset(ids)
            for part in found
            for id, ids in part.successors.by_id.items()
            if id.startswith(name)
        ]
        if len(set(leads)) > 1:
            raise BenchlensError(
                f"Several alerts' ids start with {name!r}. `benchlens alerts --all` lists them."
            )
        if successors := [alerts[id] for ids in leads[:1] for id in ids if id in alerts]:
            return ranked(successors)
    said = "".join(
        f" {note.author} wrote on it: {note.text or note.action} {note.issue}".rstrip()
        for note in notes
        if note.alert == name
    )
    raise BenchlensError(
        f"No alert has the id {name!r}. Its runs may have been pruned. "
        f"`benchlens alerts --all` lists the others.{said}"
    )


def commits_in_use(snapshot: Snapshot) -> set[tuple[str, str]]:
    """Return each project and commit that an alert rests on, until it recovers. Pruning must keep these."""
    used = set()
    for alert in watchlist(snapshot).alerts:
        if not alert.recovered_at:
            project = snapshot.project(alert.project)
            reported = snapshot.history(project, project.main).reported
            for row, first in zip(alert.episodes["row"], alert.episodes["first"], strict=True):
                ran = reported[row].nonzero()[0]
                around = [*ran[ran < first][-31:], first, *ran[ran > first][:8]]
                used |= {(project.name, project.main[column].commit) for column in around}
    return used
