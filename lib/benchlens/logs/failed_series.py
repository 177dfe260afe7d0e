"""Each failed series of a commit, with where it failed and what its log gives as the cause."""

from typing import Any

import pandas as pd
import pyarrow as pa

from benchlens.history import Point, Project, Snapshot
from benchlens.logs.log_findings import RunLog, logs_of
from benchlens.logs.log_series import SeriesFinder, name_match
from benchlens.logs.records import Failure
from benchlens.logs.reruns import Rerun, rerun_command
from benchlens.status_codes import State, state_of
from benchlens.store.base import Run
from benchlens.table import SERIES, STAGES, Stage

CAUSE_COLUMNS = ["cause", "owner", "advice", "signature", "text", "command", "log", "line"]
_READ = ["series_id", "status", "metric", "stage", "detail", "source", "standing"]
_COLUMNS = ["stage", "detail", "source", *CAUSE_COLUMNS, "former_signatures"]
_STAGE_ORDER = {stage: place for place, stage in enumerate(STAGES)}

Row = dict[str, Any]


def causes_at(snapshot: Snapshot, project: Project, point: Point) -> pd.DataFrame:
    """Return `stage`, `detail`, `source` and CAUSE_COLUMNS, indexed by series id. `log` is a digest.

    `former_signatures` holds, with spaces between them, those that earlier rules gave to the failure.
    """
    return snapshot.remember(("causes", project.name, point.key), lambda: _find(snapshot, project, point))


def failures_at(snapshot: Snapshot, project: Project, point: Point) -> pd.DataFrame:
    """Return `causes_at` with a command for each series, which may take reading more logs.

    `reproduce` is the log's `command` or, where `reconstructed` says so, one made from the series' names.
    """
    key = "failures", project.name, point.key
    return snapshot.remember(key, lambda: _with_commands(snapshot, project, point))


def _find(snapshot: Snapshot, project: Project, point: Point) -> pd.DataFrame:
    newest: dict[int, list[Row]] = {}
    for run in point.runs:
        newest |= _failed_rows(snapshot, run)
    causes = _causes(snapshot, project, point, newest)
    found = {
        series: max(rows, key=_informativeness) | causes.get(series, {}) for series, rows in newest.items()
    }
    whole_jobs = [
        (found[pool], covered)
        for pool, covered in zip(project.pool_ids.tolist(), project.ids[project.pool_rows], strict=True)
        if pool in found and state_of(found[pool]["standing"]) == State.JOB_FAILED
    ]
    whole_jobs.sort(key=lambda pair: _STAGE_ORDER.get(pair[0]["stage"], len(STAGES)))
    for failure, covered in whole_jobs:
        found.setdefault(covered, failure)
    columns = {
        name: pd.array([row.get(name) for row in found.values()], "Int64" if name == "line" else "str")
        for name in _COLUMNS
    }
    return pd.DataFrame(columns, pd.Index(list(found), dtype="int64"))


def _with_commands(snapshot: Snapshot, project: Project, point: Point) -> pd.DataFrame:
    causes = causes_at(snapshot, project, point)
    places = project.ids.get_indexer(causes.index)
    names = pa.table({column: project.series[column].array.take(places) for column in SERIES}).to_pylist()
    reruns = []
    for place, series, command, stage in zip(
        places, names, causes["command"].fillna(""), causes["stage"], strict=True
    ):
        if place < 0 or command:
            reruns.append(Rerun(command, reconstructed=False))
        else:
            reruns.append(rerun_command(snapshot, project, [point], series, stage))
    return causes.assign(
        reproduce=pd.array([rerun.command or None for rerun in reruns], "str"),
        reconstructed=pd.array([rerun.reconstructed for rerun in reruns], "boolean"),
    )


def _failed_rows(snapshot: Snapshot, run: Run) -> dict[int, list[Row]]:
    by_series: dict[int, list[Row]] = {}
    if any(failed for _, failed in run.configs.values()):
        for row in snapshot.failed_rows(run, _READ).to_pylist():
            by_series.setdefault(row["series_id"], []).append(row)
    return by_series


def _informativeness(row: Row) -> tuple[bool, bool]:
    """Prefer a row with a detail, and then the accuracy row unless the performance run failed."""
    return row["detail"] != "", (row["metric"] == "accuracy") == (row["stage"] != Stage.PERFORMANCE)


def _causes(
    snapshot: Snapshot, project: Project, point: Point, failed: dict[int, list[Row]]
) -> dict[int, Row]:
    if not failed or not any(run.logs for run in point.runs):
        return {}
    rows = pd.DataFrame([row for own in failed.values() for row in own])
    candidates = rows.drop_duplicates(["series_id", "source"]).merge(
        project.catalogue, left_on="series_id", right_on="id"
    )
    finder = SeriesFinder(candidates.to_dict("records"))
    best: dict[int, tuple[tuple[bool, float], Row]] = {}
    for log in logs_of(snapshot, point.runs):
        for failure in log.analysis.failures:
            if failure.section is None or failure.model is None:
                continue
            for row in finder.of(failure.section):
                phone = name_match(row["device"], log.stored.name) if failure.section.plan_id else 0.0
                # A model may fail in both runs; the log of the stage that is shown explains it best.
                series, fits = row["series_id"], (failure.stage == row["stage"], phone)
                if series not in best or fits > best[series][0]:
                    best[series] = fits, _described(log, failure)
    return {series: cause for series, (_, cause) in best.items()}


def _described(log: RunLog, failure: Failure) -> dict[str, Any]:
    said = {name: getattr(failure, name, None) for name in CAUSE_COLUMNS}
    return said | {"log": log.stored.digest, "former_signatures": " ".join(failure.former_signatures)}
