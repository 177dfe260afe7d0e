"""Over a whole range: lasting steps, and which series are steady."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchlens.compare import fixed_thresholds
from benchlens.metrics import Metric
from benchlens.overview.board import Board
from benchlens.stats import robust
from benchlens.stats.cadence import flakiness
from benchlens.stats.change import relative_change, verdict_of_move
from benchlens.stats.history import History, Ints
from benchlens.stats.lines import sparks
from benchlens.stats.noise import estimate_noise, is_noisy
from benchlens.stats.steps import MIN_EFFECT, find_steps
from benchlens.table import SERIES
from benchlens.verdict_types import Verdict

STEP_COLUMNS = [
    *(*SERIES, "metric", "unit", "previous_commit", "commit", "time"),
    *("before", "after", "change", "verdict"),
]


def steps_table(history: History, metrics: Sequence[Metric]) -> pd.DataFrame:
    """Return a row per step, indexed by series position. It came after `previous_commit`, up to `commit`."""
    frames = [_steps(history, metric) for metric in metrics]
    return pd.concat(frames)[STEP_COLUMNS] if frames else pd.DataFrame(columns=STEP_COLUMNS)


def stability(board: Board, metric: Metric) -> pd.DataFrame:
    """Return each series' `variation`, `runs`, pass-fail `flips` and `spark`, the least steady first."""

    def compute() -> pd.DataFrame:
        history, values = board.history, board.history.values(metric.name)
        noise, flips = estimate_noise(values), flakiness(history.ok, history.failed)
        frame = history.series.assign(
            variation=noise,
            runs=robust.count(values),
            **flips._asdict(),
            noisy=is_noisy(noise, fixed_thresholds(history.series, metric)),
            spark=pd.Series(sparks(values), dtype=object),
        )
        return frame[~np.isnan(noise) | flips.flaky].sort_values(["flaky", "variation"], ascending=False)

    return board.remember(("stability", metric.name), compute)


def stability_by_device(series: pd.DataFrame) -> pd.DataFrame:
    """Sum up `stability` per device, the least steady first."""
    devices = series.groupby(["device", "os"], as_index=False).agg(
        variation=("variation", "median"),
        series=("model", "size"),
        noisy=("noisy", "sum"),
        flaky=("flaky", "sum"),
    )
    return devices.sort_values("variation", ascending=False)


def _steps(history: History, metric: Metric) -> pd.DataFrame:
    # A level rests on many runs, so a smaller change is news here than between two single runs.
    min_effect = max(MIN_EFFECT, metric.min_effect / 2)
    found = find_steps(history.values(metric.name), min_effect=min_effect)
    setup = history.setup(metric.name)
    before, after = setup[found.row, found.previous], setup[found.row, found.at]
    verdict = verdict_of_move(found.before, found.after, metric)
    return history.series.take(found.row).assign(
        metric=metric.name,
        unit=history.units[metric.name],
        **between(history, found.previous, found.at),
        before=found.before,
        after=found.after,
        change=relative_change(found.before, found.after),
        verdict=np.where((before != after) & (before != 0) & (after != 0), Verdict.NOT_COMPARABLE, verdict),
    )


def between(history: History, previous: Ints, at: Ints) -> dict[str, Any]:
    """Name the commits on both sides of each move."""
    names, times = history.commits["commit"].array, history.commits["time"].array
    return {"previous_commit": names[previous], "commit": names[at], "time": times[at]}
