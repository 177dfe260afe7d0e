"""Find one project's alerts on the main branch, with their causes and what people have decided."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from benchlens.alerts.alert import Alert
from benchlens.alerts.assembly import Assembler
from benchlens.alerts.causes import with_causes
from benchlens.alerts.decisions import Decisions, decide
from benchlens.alerts.disabled import DisabledEntry, disabled_entry
from benchlens.alerts.finding import find_episodes, still_shown
from benchlens.alerts.grouping import group
from benchlens.alerts.impact import describe
from benchlens.alerts.lineage import Lineage, keep_first_ids
from benchlens.alerts.priority import impact_bars
from benchlens.alerts.reruns import with_reruns
from benchlens.history import Cache, Point, Project, Selection, Snapshot
from benchlens.stats.history import History
from benchlens.stats.stability import flakiness
from benchlens.store.notes import AlertNote, Scope
from benchlens.table import DIMENSIONS, SERIES

FLAKY_COLUMNS = [*SERIES, "flips", "failing"]
_NARROWED_MEGABYTES = 20


@dataclass(frozen=True, eq=False)
class Scan:
    """What the data of a whole project says, before any note or filter."""

    episodes: pd.DataFrame
    flaky: pd.DataFrame
    lineage: Lineage


@dataclass(frozen=True, eq=False)
class Detection:
    alerts: list[Alert]
    flaky: pd.DataFrame
    disabled: list[DisabledEntry]
    has_results: bool
    successors: "Successors"


@dataclass(frozen=True, eq=False)
class _Decided:
    """A scan with everyone's notes. Its alerts under each filter refer to it, so they are kept in it."""

    episodes: pd.DataFrame
    flaky: pd.DataFrame
    successors: "Successors"
    assembler: Assembler
    narrowed: Cache


class Successors:
    """Today's alerts, of the whole project, that something earlier leads to."""

    def __init__(self, lineage: Lineage, decisions: Decisions) -> None:
        self._lineage, self._decisions = lineage, decisions

    def of_scope(self, scope: Scope) -> set[str]:
        return set(self._alerts[list(self._lineage.of_scope(scope))])

    def of_unscoped(self, id: str) -> set[str]:
        """Return the alerts that hold any series which can have been shown under this id."""
        return set(self._alerts[self._lineage.of_id.get(id, [])])

    @cached_property
    def by_id(self) -> dict[str, set[str]]:
        """An id that is in use leads to its own alert only."""
        former = {id: self.of_unscoped(id) for id in self._lineage.of_id}
        noted = {id: alerts for id, alerts in self._decisions.leads_to.items() if alerts}
        return former | noted | {id: {id} for id in self._alerts}

    def leading_to(self, alert: str) -> frozenset[str]:
        return frozenset(id for id, alerts in self.by_id.items() if alert in alerts)

    @cached_property
    def _alerts(self) -> np.ndarray:
        return self._decisions.episodes["alert"].to_numpy()


def detect(
    snapshot: Snapshot,
    project: Project,
    points: Sequence[Point],
    selection: Selection,
    notes: Sequence[AlertNote],
    kept: pd.Timedelta,
) -> Detection:
    """Judge the whole project at these commits, then narrow it to the filters.

    Alerts that recovered longer than `kept` before the last commit are left out.
    """
    since = sum(points[-1].time - point.time > kept for point in points)
    key = (project.name, len(points), since)
    filters = Selection.of(**selection.where([*DIMENSIONS, "metric"]))
    # Notes are only ever added, so their number and the last one's time tell their versions apart.
    noted = len(notes), notes[-1].time if notes else None

    def with_notes() -> _Decided:
        history = snapshot.history(project, points)
        scan = snapshot.context.scans.get(
            (snapshot.version, key), lambda: _scan(snapshot, project, points, since)
        )
        decisions = decide(scan.episodes, scan.lineage, points, notes)
        successors = Successors(scan.lineage, decisions)
        assembler = Assembler(snapshot, history, points, decisions, successors.leading_to)
        return _Decided(decisions.episodes, scan.flaky, successors, assembler, Cache(_NARROWED_MEGABYTES))

    def narrowed() -> Detection:
        history, rows = snapshot.history(project, points), project.choose(filters).rows
        disabled = [
            disabled_entry(history, entry)
            for entry in snapshot.settings.disabled
            if project.could_run(entry.where)
            and all(value in (filters.get(column) or [value]) for column, value in entry.where.items())
        ]
        alerts = list(decided.assembler.alerts(_within(decided.episodes, history, rows, filters)))
        flaky = decided.flaky[decided.flaky.index.isin(rows)]
        return Detection(alerts, flaky, disabled, bool(history.reported[rows].any()), decided.successors)

    decided = snapshot.remember(("alerts", key, noted), with_notes)
    return decided.narrowed.get(filters, narrowed)


def _scan(snapshot: Snapshot, project: Project, points: Sequence[Point], since: int) -> Scan:
    episodes, flaky = _find(snapshot, project, points, since)
    return Scan(episodes, flaky, Lineage(project.name, episodes, points))


def _find(
    snapshot: Snapshot, project: Project, points: Sequence[Point], since: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    history, settings = snapshot.history(project, points), snapshot.settings
    found = find_episodes(history, settings, since)
    bars = impact_bars(history, found, settings)
    found = with_reruns(snapshot, points, history, still_shown(found, since))
    found = with_causes(snapshot, project, points, history, found)
    episodes = describe(history, group(history, found, settings.alerts.confirm_after), settings)
    config_ids = project.series["config_id"].to_numpy()[episodes["row"]]
    episodes = episodes.assign(
        bar=bars[episodes["start"]],
        config_id=config_ids,
        id=np.where(episodes["count"] > 0, config_ids, episodes["id"]),
    )
    return keep_first_ids(project.name, episodes, points), _flaky_series(history)


def _flaky_series(history: History) -> pd.DataFrame:
    """Return FLAKY_COLUMNS, indexed by series position. `failing` is about its newest result."""
    rows = np.flatnonzero(history.failed.any(axis=1))
    failed, reported = history.failed[rows], history.reported[rows]
    found = flakiness(history.ok[rows], failed)
    failing = failed[np.arange(len(rows)), -1 - reported[:, ::-1].argmax(axis=1)]
    frame = history.series[SERIES].take(rows).assign(flips=found.flips, failing=failing)
    return frame[found.flaky].sort_values("flips", ascending=False, kind="stable")


def _within(episodes: pd.DataFrame, history: History, rows: np.ndarray, filters: Selection) -> np.ndarray:
    """A config's mean is shown when all of its models are."""
    chosen = np.isin(np.arange(len(history.series)), rows)
    whole = history.per_config(~chosen) == 0
    keep = np.where(episodes["count"] > 0, whole[episodes["config"]], chosen[episodes["row"]])
    if (metrics := filters.get("metric")) is not None:
        keep &= episodes["metric"].isin(["", *metrics])
    return np.asarray(keep)
