"""Each failed series of a commit, with where it failed and what its log gives as the cause."""

from typing import Any

import pandas as pd

from benchlens.logs import Failure
from benchlens.standing import State, state_of
from benchlens.table import FAILED, SERIES, STAGES
from benchlens.workspace.findings import RunLog, logs_of, series_of
from benchlens.workspace.points import Point
from benchlens.workspace.project import Project
from benchlens.workspace.snapshot import Snapshot

CAUSE_COLUMNS = ["cause", "owner", "advice", "signature", "text", "command", "log", "line"]
_READ = ["series_id", *SERIES, "run_id", "attempt", "metric", "stage", "detail", "source", "standing"]


def failures_at(snapshot: Snapshot, project: Project, point: Point) -> pd.DataFrame:
    """Return `stage`, `detail`, `source` and CAUSE_COLUMNS, indexed by series id. `log` is a digest."""
    return snapshot.remember(("failures", project.name, point.key), lambda: _find(snapshot, project, point))


def _find(snapshot: Snapshot, project: Project, point: Point) -> pd.DataFrame:
    failing = [run for run in point.runs if any(failed for _, failed in run.configs.values())]
    rows: pd.DataFrame = snapshot.rows(failing, {"status": [FAILED]}, _READ).to_pandas()
    age = pd.MultiIndex.from_tuples([(run.run_id, run.attempt) for run in point.runs])
    rows["age"] = age.get_indexer(pd.MultiIndex.from_frame(rows[["run_id", "attempt"]]))
    rows = rows[rows["age"] == rows.groupby("series_id")["age"].transform("max")]
    # The row that tells most: the accuracy word for an accuracy failure, else the first with a detail.
    tells = (rows["detail"] != "") * 2 + ((rows["metric"] == "accuracy") == (rows["stage"] != "performance"))
    telling = rows.assign(tells=tells).sort_values("tells", ascending=False, kind="stable")
    own = telling.drop_duplicates("series_id").set_index("series_id")
    found = own[["stage", "detail", "source"]].join(_causes(snapshot, point, rows))
    pools = pd.Series(project.ids[project.pool_rows], project.pool_ids, name="covered")
    whole_job = state_of(own["standing"].to_numpy()) == State.JOB_FAILED
    covered = found[whole_job].join(pools, how="inner")
    covered = covered.iloc[pd.Index(STAGES).get_indexer(covered["stage"]).argsort()].set_index("covered")
    both = pd.concat([found, covered])
    return both[~both.index.duplicated()]


def _causes(snapshot: Snapshot, point: Point, rows: pd.DataFrame) -> pd.DataFrame:
    candidates = rows.drop_duplicates(["series_id", "source"])
    best: dict[int, tuple[bool, dict[str, Any]]] = {}
    for log in logs_of(snapshot, point.runs if len(rows) else []):
        for failure in log.analysis.failures:
            if failure.section is None or failure.model is None:
                continue
            tied = series_of(failure.section, candidates)
            for series, stage in zip(tied["series_id"], tied["stage"], strict=True):
                # A model may fail in both runs; the log of the stage that is shown explains it best.
                fits = failure.stage == stage
                if series not in best or fits > best[series][0]:
                    best[series] = fits, _described(log, failure)
    causes = pd.DataFrame([cause for _, cause in best.values()], pd.Index(list(best), "int64"), CAUSE_COLUMNS)
    return causes.astype(dict.fromkeys(CAUSE_COLUMNS, "str") | {"line": "Int64"})


def _described(log: RunLog, failure: Failure) -> dict[str, Any]:
    said = {
        name: getattr(failure, name) for name in ("cause", "owner", "advice", "signature", "text", "line")
    }
    return said | {"command": failure.section.command if failure.section else "", "log": log.stored.digest}
