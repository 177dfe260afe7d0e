"""One model's results through time, in each of its configs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.history import Point, Project, Selection, Snapshot, environment_marks, matches
from benchlens.metrics import Metric
from benchlens.overview.long_range import steps_table
from benchlens.stats import robust
from benchlens.stats.history import JobStatus
from benchlens.stats.levels import levels_of
from benchlens.stats.lines import at_cells, lines, sparks
from benchlens.stats.noise import estimate_noise
from benchlens.stats.steps import trend_of
from benchlens.table import CONFIG, DIMENSIONS, SERIES

_BAND_DEVIATIONS = 2


class SeriesHistory(NamedTuple):
    points: pd.DataFrame  # commit, time, value, segment, alone, low, high
    steps: pd.DataFrame  # as `steps_table`
    absences: pd.DataFrame  # commit, time, and `failed` (else its job ran without it)
    noise: float  # NaN when there are too few runs


class ModelHistory:
    """A model on the main branch, over the time range and as far as the `compared` commits lie.

    A model that only a branch has gets the history of that branch. A `row` is a position in `series`.
    """

    def __init__(
        self, snapshot: Snapshot, project: Project, model: str, selection: Selection, *compared: Point
    ) -> None:
        compared = tuple(part for point in compared for part in point.each_commit)
        own, times = Selection.of(model=model), [pd.Timestamp(point.time) for point in compared]
        since = selection.since and min([selection.since, *times])
        until = selection.until and max([selection.until, *times])
        history = snapshot.history(project, project.timeline(Selection((), since, until)), own)
        if compared and not history.reported.any():
            branch = Selection.of(since, until, branch=compared[-1].branch)
            history = snapshot.history(project, project.timeline(branch), own)
        self._snapshot, self._project, self._history, self._compared = snapshot, project, history, compared
        self.series, self.commits, self.units = history.series, history.commits, history.units
        self.with_results = labels.records(self.series.take(np.flatnonzero(history.reported.any(axis=1))))

    def columns(self, row: int) -> dict[str, str]:
        return labels.records(self.series[row : row + 1])[0]

    def find(self, wanted: Mapping[str, str]) -> int | None:
        """Return the row that has every value that `wanted` states; None when the model never ran so."""
        stated = [column for column, value in wanted.items() if value]
        if wanted.get("suite") in self._project.groups:
            stated.remove("suite")  # a group stands where the suite would
        return self.closest(wanted, *stated)

    def closest(self, wanted: Mapping[str, str], *kept: str) -> int | None:
        """Of the rows that agree with `wanted` in `kept`, return the one that agrees in most others."""
        fits = matches(self.series, {column: [wanted[column]] for column in kept})
        agreement = sum((self.series[one] == wanted.get(one, "")).to_numpy(int) for one in DIMENSIONS)
        return int(np.argmax(np.where(fits, agreement, -1))) if fits.any() else None

    def on_each_backend(self, row: int) -> dict[str, int]:
        same = {column: [self.series[column].iloc[row]] for column in CONFIG if column != "backend"}
        return {
            self.series["backend"].iloc[one]: int(one) for one in np.flatnonzero(matches(self.series, same))
        }

    def through_time(self, row: int, metric: Metric) -> SeriesHistory:
        """Return its points, the band that its noise allows, its steps and its failures."""
        own = self._history.take(np.array([row]))
        points = self.line(row, metric.name)
        steps = steps_table(own, [metric] if metric.name in own.units else [])
        noise = float(estimate_noise(own.values(metric.name))[0])
        runs = points[["value"]].to_numpy(float).T
        level = trend_of(runs, levels_of(runs), robust.deviation(runs))[0] if len(points) else np.empty(0)
        width = _BAND_DEVIATIONS * noise * np.abs(level)
        # A series is missed only from its first result on, and only where its job ran or a plan names it.
        expected = (own.job[0] != JobStatus.UNKNOWN) & np.maximum.accumulate(own.reported[0])
        absent = own.failed[0] | (~own.reported[0] & (expected | (own.status_codes[0] != 0)))
        absences = own.commits[["commit", "time"]].assign(failed=own.failed[0])[absent]
        return SeriesHistory(points.assign(low=level - width, high=level + width), steps, absences, noise)

    def line(self, row: int, metric: str) -> pd.DataFrame:
        """Return every point, with the series' columns, `commit` and `time`."""
        own = self._history.take(np.array([row]))
        points = lines(own.values(metric), breaks=own.failed, thin=False)
        return points.join(at_cells(own.series, own.commits, *points[["row", "column"]].to_numpy().T))

    def results(self, row: int, metric: str) -> pd.DataFrame:
        """Return `commit`, `time` and `value` wherever the series reported, if only a failure."""
        results = self.commits.assign(value=self._history.values(metric)[row])
        return results.take(np.flatnonzero(self._history.reported[row]))

    def recent_values(self, row: int) -> dict[str, list[float]]:
        recent = {name: sparks(self._history.values(name)[[row]])[0] for name in self.units}
        return {name: values for name, values in recent.items() if values}

    def last_passed(self, row: int) -> pd.Timestamp:
        time: pd.Timestamp = self.commits["time"][self._history.ok[row]].iloc[-1]
        return time

    def environment_changes(self, row: int) -> pd.DataFrame:
        return environment_marks(self._snapshot, self._project, self.commits, self.columns(row))

    def off_the_line(self, row: int, metric: str) -> pd.DataFrame:
        """Return `commit`, `time`, `value` and `note`, its branch, for each compared commit off it."""
        apart = [point for point in self._compared if point.commit not in set(self.commits["commit"])]
        own = Selection.of(**{column: self.series[column].iloc[row] for column in SERIES})
        found = self._snapshot.history(self._project, apart, own)
        values = found.values(metric)[0] if apart else []
        return found.commits.assign(value=values, note=found.commits["branch"]).dropna(subset="value")
