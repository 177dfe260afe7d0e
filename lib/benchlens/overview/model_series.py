"""One model's results through time, and the series of it that a link means."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from benchlens.history import Point, Project, Selection, Snapshot, matches
from benchlens.stats.history import History
from benchlens.table import DIMENSIONS, SERIES


def model_history(
    snapshot: Snapshot, project: Project, model: str, selection: Selection, *commits: Point | None
) -> History:
    """Return one model's configs on the main branch, over the time range and as far as `commits` lie.

    A model that only a branch has gets the history of that branch.
    """
    own, reached = Selection.of(model=model), [point for point in commits if point]
    times = [pd.Timestamp(point.time) for point in reached]
    since = selection.since and min([selection.since, *times])
    until = selection.until and max([selection.until, *times])
    history = snapshot.history(project, project.timeline(Selection((), since, until)), own)
    if history.reported.any() or not reached:
        return history
    branch = Selection.of(since, until, branch=reached[-1].branch)
    return snapshot.history(project, project.timeline(branch), own)


def off_the_line(
    snapshot: Snapshot, project: Project, history: History, row: int, metric: str, commits: Sequence[Point]
) -> pd.DataFrame:
    """Return `commit`, `time`, `value` and, as `note`, the branch, for the commits that `history` lacks."""
    apart = [point for point in commits if point.commit not in set(history.commits["commit"])]
    own = Selection.of(**{column: history.series[column].iloc[row] for column in SERIES})
    found = snapshot.history(project, apart, own)
    values = found.values(metric)[0] if apart else []
    return found.commits.assign(value=values, note=found.commits["branch"]).dropna(subset="value")


def find_series(project: Project, series: pd.DataFrame, wanted: Mapping[str, str]) -> int | None:
    """Return the row that has every value that `wanted` states; None when the model never ran so."""
    stated = {column: [value] for column, value in wanted.items() if value}
    if wanted.get("suite") in project.groups:
        del stated["suite"]  # a group stands where the suite would
    fitting = np.flatnonzero(matches(series, stated))
    return int(fitting[closest_series(series.take(fitting), wanted, "model")]) if len(fitting) else None


def closest_series(series: pd.DataFrame, wanted: Mapping[str, str], keep: str) -> int:
    """Return the row that has `wanted`'s value in the column `keep`, and agrees with it in most others."""
    agreement = sum((series[column] == wanted.get(column, "")).to_numpy(int) for column in DIMENSIONS)
    return int(np.argmax(agreement + len(DIMENSIONS) * matches(series, {keep: [wanted.get(keep, "")]})))


def source_files(snapshot: Snapshot, point: Point, series: Mapping[str, str], metric: str) -> list[str]:
    """Return the names of the files that gave this metric of a series, or any when it is empty."""
    where = {column: [series[column]] for column in SERIES} | ({"metric": [metric]} if metric else {})
    sources = snapshot.rows(point.runs, where, ["source"])["source"].unique().to_pylist()
    return sorted(source.rpartition("/")[2] for source in sources)
