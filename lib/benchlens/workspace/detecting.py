"""Find one project's alerts on the main branch, with what its logs say about them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from benchlens.analysis.alerts.alert import Alert
from benchlens.analysis.alerts.assembly import EVIDENCE, assemble, describe
from benchlens.analysis.alerts.episodes import FAILURE, STALE
from benchlens.analysis.alerts.grouping import find_episodes, group
from benchlens.analysis.alerts.runs import NEVER
from benchlens.analysis.alerts.watchlist import DisabledEntry, disabled_entry, flaky_series
from benchlens.analysis.history import History
from benchlens.analysis.rows import failure_reason
from benchlens.labels import records
from benchlens.logs import UNCLASSIFIED, reconstruct_command
from benchlens.table import DIMENSIONS, SERIES
from benchlens.workspace.failures import failures_at
from benchlens.workspace.points import Point
from benchlens.workspace.project import Project
from benchlens.workspace.selection import Selection
from benchlens.workspace.snapshot import Snapshot

_TEXTS = ["stage", "detail", "signature", *EVIDENCE]


@dataclass(frozen=True, eq=False)
class Detection:
    """What the data alone says: no note is applied yet."""

    alerts: list[Alert]
    flaky: pd.DataFrame
    disabled: list[DisabledEntry]
    has_results: bool
    homes: dict[str, str]  # `anchors` of the whole project


def detect(snapshot: Snapshot, project: Project, points: Sequence[Point], selection: Selection) -> Detection:
    """Judge the whole project at these commits, then narrow the result to the filters."""
    key = (project.name, len(points))
    filters = Selection.of(**selection.where([*DIMENSIONS, "metric"]))

    def everything() -> pd.DataFrame:
        history = snapshot.history(project, points)
        found = _with_causes(snapshot, project, points, history, find_episodes(history, snapshot.settings))
        return describe(history, group(history, found), snapshot.settings)

    def narrowed() -> Detection:
        history, rows = snapshot.history(project, points), project.choose(filters).rows
        whole = snapshot.remember(("episodes", key), everything)
        shown = _within(whole, history, rows, filters)
        flaky = flaky_series(history)
        disabled = [
            disabled_entry(history, entry)
            for entry in snapshot.settings.disabled
            if project.could_run(entry.where)
            and all(value in (filters.get(column) or [value]) for column, value in entry.where.items())
        ]
        alerts = [_with_command(alert) for alert in assemble(history, shown, snapshot.settings)]
        has_results = bool(history.reported[rows].any())
        return Detection(alerts, flaky[flaky.index.isin(rows)], disabled, has_results, anchors(whole))

    return snapshot.remember(("alerts", key, filters), narrowed)


def anchors(episodes: pd.DataFrame) -> dict[str, str]:
    """Return the alert of each failure, by a name that holds when a late log or a new pattern regroups it."""
    failures = episodes.loc[episodes["kind"] == FAILURE, ["id", "first_bad", "alert"]]
    return {f"{series}@{commit}": alert for series, commit, alert in failures.to_numpy()}


def _within(shown: pd.DataFrame, history: History, rows: np.ndarray, filters: Selection) -> pd.DataFrame:
    """A config's mean is shown when all of its models are."""
    chosen = np.isin(np.arange(len(history.series)), rows)
    whole = history.per_config(~chosen) == 0
    keep = np.where(shown["count"] > 0, whole[shown["config"]], chosen[shown["row"]])
    if (metrics := filters.get("metric")) is not None:
        keep &= shown["metric"].isin(["", *metrics])
    return shown[keep]


def _with_causes(
    snapshot: Snapshot, project: Project, points: Sequence[Point], history: History, found: pd.DataFrame
) -> pd.DataFrame:
    """Add why each failure began. Where that commit has no log, the newest failure's log stands in."""
    failures = found[found["kind"] == FAILURE]

    def said_at(columns: "pd.Series[int]") -> pd.DataFrame:
        ids = history.series["id"].to_numpy()
        parts = [
            failures_at(snapshot, project, points[column])
            .reindex(ids[rows])
            .set_axis(rows.index)
            .assign(log_commit=points[column].commit)
            for column in columns.unique()
            for rows in [failures.loc[columns.index[columns == column], "row"]]
        ]
        said = pd.concat(parts) if parts else pd.DataFrame()
        return said.reindex(columns=[*_TEXTS, "line"]).astype(
            dict.fromkeys(_TEXTS, "str") | {"line": "Int64"}
        )

    said = said_at(failures["first"]).reindex(failures.index)
    known = said["cause"].notna() & (said["cause"] != UNCLASSIFIED)
    reasons = pd.Series(list(map(failure_reason, records(said))), said.index, "str")
    said["signature"] = said["signature"].where(said["log"].notna(), reasons)
    said["cause"] = said["cause"].where(known, reasons.str.extract(": (.*)", expand=False))
    logged = np.array([any(run.logs for run in point.runs) for point in points])
    later = failures[said["log"].isna() & (failures["end"] == NEVER) & logged[failures["last"]]]
    said.update(said_at(later["last"]).dropna(subset="log")[[*EVIDENCE, "line"]])
    return found.join(said).fillna(dict.fromkeys(_TEXTS, ""))


def _with_command(alert: Alert) -> Alert:
    if alert.command or alert.kind == STALE or not alert.models:
        return alert
    worst = alert.episodes.iloc[(alert.episodes["count"].to_numpy() == 0).argmax()]
    target = "accuracy" if worst["stage"] in ("accuracy", "eager") else "performance"
    command = reconstruct_command({column: worst[column] for column in SERIES}, target)
    return replace(alert, command=command, command_reconstructed=bool(command))
