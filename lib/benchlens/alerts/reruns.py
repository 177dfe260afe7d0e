"""A second bad run of the same commit confirms a series, as a bad run of the next commit would."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchlens.alerts.kinds import AlertKind
from benchlens.history import Point, Snapshot
from benchlens.metrics import unit_factor
from benchlens.stats.history import History
from benchlens.table import FAILED, OK

_COMMITS = 10  # older episodes have had later commits to confirm them
_READ = ["series_id", "metric", "unit", "value", "status"]


def with_reruns(
    snapshot: Snapshot, points: Sequence[Point], history: History, found: pd.DataFrame
) -> pd.DataFrame:
    """Count the re-runs of each recent episode's first bad commit among its bad runs."""
    needed, ids = snapshot.settings.alerts.confirm_after, history.series["id"].to_numpy()
    recent = found[(found["first"] >= len(points) - _COMMITS) & (found["mean_of"] == 0) & ~found["gradual"]]
    recent = recent[recent["kind"].isin([AlertKind.REGRESSION, AlertKind.FAILURE])]
    found = found.copy()
    for first in recent["first"].unique():
        point, own = points[first], recent[recent["first"] == first]
        if sum(len(run.configs) for run in point.runs) <= len(point.configs):
            continue
        own = own.assign(series_id=ids[own["row"]], place=own.index)
        bad = pd.concat(
            _bad_results(snapshot, point, number, own, history) for number in range(len(point.runs))
        )
        # A later attempt carries over the results of the jobs that it did not run again.
        runs = bad.drop_duplicates(["place", "run_id", "value", "failed_in"]).groupby("place").size()
        again = runs[runs > 1]
        found.loc[again.index, "bad_runs"] += again - 1
        enough = again.index[found.loc[again.index, "bad_runs"] >= needed]
        at = np.where(again[enough] >= needed, first, found.loc[enough, "last"])
        found.loc[enough, "confirmed"] = np.minimum(found.loc[enough, "confirmed"], at)
    return found


def _bad_results(
    snapshot: Snapshot, point: Point, number: int, own: pd.DataFrame, history: History
) -> pd.DataFrame:
    """Return the episodes that one run shows as bad: failed, or nearer to the new level than to the old."""
    run = point.runs[number]
    rows = snapshot.rows([run], {"series_id": own["series_id"].unique().tolist()}, _READ).to_pandas()
    rows = rows.astype({"metric": "str", "unit": "str", "status": "str"})
    failed = own[
        (own["kind"] == AlertKind.FAILURE)
        & own["series_id"].isin(rows.loc[rows["status"] == FAILED, "series_id"])
    ]
    measured = own.merge(rows[rows["status"] == OK], on=["series_id", "metric"]).drop_duplicates("place")
    factors = [
        unit_factor(unit, history.units.get(name, ""))
        for name, unit in zip(measured["metric"], measured["unit"], strict=True)
    ]
    value = measured["value"] * np.array(factors, float)
    worse = measured[(value - measured["after"]).abs() < (value - measured["before"]).abs()]
    bad = pd.concat(
        [
            failed[["place"]].assign(failed_in=number, value=0.0),
            worse[["place", "value"]].assign(failed_in=-1),
        ]
    )
    return bad.assign(run_id=run.run_id)
