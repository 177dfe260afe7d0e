"""The on-call's list: alerts with everyone's notes, and finding one by any id that it has had."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd

from benchlens.alerts.alert import Alert
from benchlens.alerts.decisions import CLOSED, Decisions
from benchlens.alerts.episodes import Episodes
from benchlens.alerts.scan import Scan
from benchlens.alerts.summary import DisabledEntry, Stopped, Watchlist, ranked
from benchlens.errors import BenchlensError
from benchlens.history import EVERYTHING, Selection, Snapshot
from benchlens.logs import Line, open_log
from benchlens.stats.cadence import disabled_issues, has_stopped
from benchlens.stats.levels import NEVER
from benchlens.stats.noise import WINDOW
from benchlens.store.disk import DamagedDatabaseError
from benchlens.store.notes import AlertNote, NoteStore
from benchlens.table import DIMENSIONS, SERIES

RECOVERED_KEPT = pd.Timedelta(days=30)
_SHORTEST_ID = 4
_LINES_BEFORE, _LINES_AFTER = 12, 4


def watchlist(
    snapshot: Snapshot, selection: Selection = EVERYTHING, kept: pd.Timedelta = RECOVERED_KEPT
) -> Watchlist:
    """Return the main branch's alerts as of the selection's end. Its start narrows some lists."""
    try:
        notes, warning = notes_of(snapshot).all(), ""
    except DamagedDatabaseError as error:
        notes, warning = [], f"Alerts are shown without their notes and states. {error}"
    alerts, flaky, disabled, stops, has_results = list[Alert](), [], list[DisabledEntry](), [], False
    now = min(filter(None, [selection.until, pd.Timestamp.now("UTC")]))
    for decisions in decisions_of(snapshot, selection, notes, kept):
        scan, project = decisions.scan, snapshot.project(decisions.scan.project)
        rows = project.choose(selection).rows
        alerts += _alerts(snapshot, decisions, selection)
        flaky.append(scan.flaky[scan.flaky.index.isin(rows)])
        disabled += _disabled(snapshot, scan, selection)
        stops.append(_stopped(scan, now) if snapshot.settings.alerts.expect_runs else None)
        has_results |= bool(scan.reported[rows].any())
    return Watchlist(
        [alert for alert in alerts if alert.recovered_at is None or selection.covers(alert.recovered_at)],
        pd.concat(flaky or [pd.DataFrame(columns=[*SERIES, "flips", "failing"])], ignore_index=True),
        disabled,
        has_results,
        list(filter(None, stops)),
        warning,
        selection.covers,
        partial(_look_up, snapshot, selection, notes),
    )


def decisions_of(
    snapshot: Snapshot, selection: Selection, notes: Sequence[AlertNote], kept: pd.Timedelta = RECOVERED_KEPT
) -> Iterator[Decisions]:
    """Judge each whole project up to the selection's end, without what recovered over `kept` before that."""
    so_far, cache = Selection(until=selection.until), snapshot.context.scans
    for project in snapshot.projects(selection):
        if points := [point for point in project.main if so_far.covers(point.time)]:
            since = sum(points[-1].time - point.time > kept for point in points)
            key = (snapshot.version, snapshot.git_version, project.name, len(points), since)
            scan = cache.get(key, partial(Scan, snapshot, project, points, since))
            # Notes are only ever added, so their number and the last one tell their versions apart.
            noted = len(notes), notes[-1].time if notes else None
            yield snapshot.remember(("decisions", key, noted), partial(Decisions, scan, notes))


def commits_in_use(snapshot: Snapshot) -> set[tuple[str, str]]:
    """Return each project and commit that an open alert rests on. Pruning must keep these."""
    used = set()
    for decisions in decisions_of(snapshot, EVERYTHING, notes_of(snapshot).all()):
        scan, closed = decisions.scan, np.isin(decisions.columns["state"], CLOSED)
        lasting = scan.episodes[scan.episodes["alert_end"] == NEVER]
        # A closed alert that lost its range, while older runs stayed, would come back as a new one.
        lasting = lasting[lasting["first"] >= lasting["first"][~closed[lasting.index]].min() - WINDOW]
        for row, good, first, confirmed, last in lasting[
            ["row", "good", "first", "confirmed", "last"]
        ].to_numpy():
            ran = np.flatnonzero(scan.reported[row])
            around = [*ran[ran <= good][-WINDOW:], *ran[(ran > good) & (ran <= min(confirmed, last))]]
            used |= {(scan.project, scan.points[column].commit) for column in [*around, first]}
    return used


def log_excerpt(snapshot: Snapshot, alert: Alert) -> list[Line]:
    """Return the lines around the alert's error; none when it has no log."""
    runs = (run for run in snapshot.runs if any(log.digest == alert.log for log in run.logs))
    if alert.line is None or (run := next(runs, None)) is None:
        return []
    return open_log(snapshot, run, alert.log).window(alert.line - _LINES_BEFORE, alert.line + _LINES_AFTER)


def notes_of(snapshot: Snapshot) -> NoteStore:
    return NoteStore(snapshot.context.storage.folder / "notes.sqlite")


def _alerts(snapshot: Snapshot, decisions: Decisions, selection: Selection) -> list[Alert]:
    """Return a project's alerts within the filters. What was closed is a part of its own."""
    columns, filters = decisions.columns, Selection.of(**selection.where([*DIMENSIONS, "metric"]))

    def assemble() -> Iterator[Alert]:
        project = snapshot.project(decisions.scan.project)
        chosen = project.series.index.isin(project.choose(filters).rows)
        # A config's mean is shown when all of its models are.
        whole_config = ~np.isin(columns["config_id"], project.series["config_id"][~chosen])
        shown = np.where(columns["count"] > 0, whole_config, chosen[columns["row"]])
        if (metrics := filters.get("metric")) is not None:
            shown &= np.isin(columns["metric"], ["", *metrics])
        closed = [(columns["state"] == state) & (columns["alert_end"] == NEVER) for state in CLOSED]
        part_of = np.select(closed, range(1, len(closed) + 1))
        for places in decisions.places.values():
            parts = [places[part_of[places] == part] for part in np.unique(part_of[places[shown[places]]])]
            if found := [Alert(snapshot, decisions, Episodes(columns, one), shown[one]) for one in parts]:
                found[0].closed_parts = found[1:]
                if found[0].state in CLOSED:
                    found[0].outside_filters = Episodes(columns, places[~shown[places]])
                yield found[0]

    return decisions.alerts.get(filters, lambda: list(assemble()))


def _disabled(snapshot: Snapshot, scan: Scan, selection: Selection) -> Iterator[DisabledEntry]:
    for entry in snapshot.settings.disabled:
        if snapshot.project(scan.project).could_run(entry.where, selection):
            seen = np.flatnonzero(scan.reported[disabled_issues(scan.series, [entry]) != ""].any(axis=0))
            last, newest = scan.times[seen[-1]] if len(seen) else None, scan.times[-1]
            name = " · ".join(value for column, value in entry.where.items() if column != "project")
            yield DisabledEntry(
                name or scan.project, entry.issue, last, newest - (last or scan.times[0]), last == newest
            )


def _stopped(scan: Scan, now: datetime) -> Stopped | None:
    """Runs on demand do not show that the schedule works, unless the project has no others."""
    regular = [point for point in scan.points if not point.on_demand] or scan.points
    last_run = max([regular[-1].time, *(run.run_time for run in regular[-1].runs if not run.time_assumed)])
    stop = Stopped(scan.project, regular[-1].commit, last_run, pd.Timedelta(now - last_run))
    return stop if has_stopped([point.time for point in regular], stop.pause) else None


def _look_up(snapshot: Snapshot, selection: Selection, notes: Sequence[AlertNote], name: str) -> list[Alert]:
    """Search within the filters, then without them, then among the alerts that recovered long ago."""
    name = name.strip()
    searches = [(selection, RECOVERED_KEPT), (EVERYTHING, RECOVERED_KEPT), (EVERYTHING, pd.Timedelta.max)]
    for within, kept in searches if len(name) >= _SHORTEST_ID else []:
        found = list(decisions_of(snapshot, within, notes, kept))
        alerts = {alert.id: alert for one in found for alert in _alerts(snapshot, one, within)}
        leads = {frozenset([id]) for id in alerts if id.startswith(name)} or {
            frozenset(ids) for one in found for id, ids in one.leads_to.items() if id.startswith(name)
        }
        if len(leads) > 1:
            raise BenchlensError(
                f"Several alerts' ids start with {name!r}. `benchlens alerts --all` lists them."
            )
        if successors := [alerts[id] for ids in leads for id in ids if id in alerts]:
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
