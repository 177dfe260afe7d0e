"""One series through time: its points, the band that its noise allows, its steps and its failures."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchlens.metrics import Metric
from benchlens.overview.long_range import steps_table
from benchlens.stats import robust
from benchlens.stats.history import History, JobStatus
from benchlens.stats.levels import levels_of
from benchlens.stats.lines import at_cells, lines
from benchlens.stats.noise import estimate_noise
from benchlens.stats.steps import trend_of

_BAND_DEVIATIONS = 2


@dataclass(frozen=True, eq=False)
class SeriesHistory:
    points: pd.DataFrame  # commit, time, value, segment, alone, low, high
    steps: pd.DataFrame  # as `steps_table`
    absences: pd.DataFrame  # commit, time, and `failed` (else its job ran without it)
    noise: float  # NaN when there are too few runs


def series_history(history: History, row: int, metric: Metric) -> SeriesHistory:
    own = history.take(np.array([row]))
    points = series_lines(own, metric.name)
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


def current_state(history: History) -> pd.DataFrame:
    """Return, per series, when it `last_passed`, and `failing_since` when its newest result is a failure.

    `is_current` tells whether it passed in the newest run of its config.
    """
    times, columns = history.commits["time"].array, np.arange(len(history.commits))
    last_passed = np.where(history.ok, columns, -1).max(axis=1, initial=-1)
    later_failures = history.failed & (columns > last_passed[:, None])
    failing_since = np.where(later_failures, columns, len(columns)).min(axis=1, initial=len(columns))
    last_run = np.where(history.per_config(history.reported) > 0, columns, -1).max(axis=1, initial=-1)
    return pd.DataFrame(
        {
            "last_passed": times.take(last_passed, allow_fill=True),
            "failing_since": times.take(
                np.where(later_failures.any(axis=1), failing_since, -1), allow_fill=True
            ),
            "is_current": last_passed == last_run[history.config_of],
        }
    )


def series_lines(history: History, metric: str) -> pd.DataFrame:
    """Return every point of every series, with the series' columns, `commit` and `time`."""
    points = lines(history.values(metric), breaks=history.failed, thin=False)
    return points.join(at_cells(history.series, history.commits, *points[["row", "column"]].to_numpy().T))
