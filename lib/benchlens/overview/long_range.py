"""Over a whole range: lasting steps, what ended worse than it began, and which series are steady."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchlens.compare import fixed_thresholds
from benchlens.metrics import Metric
from benchlens.stats import robust
from benchlens.stats.cadence import flakiness
from benchlens.stats.change import relative_change, verdict_of_move
from benchlens.stats.history import Flags, History, Ints
from benchlens.stats.levels import HOLDS, SeriesRuns, levels_of
from benchlens.stats.noise import estimate_noise, is_noisy
from benchlens.stats.steps import FAR, MIN_EFFECT, find_steps, since_when, step_of_each_move, trend_of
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


def since_start(history: History, metric: Metric, around: History | None = None) -> pd.DataFrame:
    """Return each series that ends beyond noise from where it began, worst first, and since when.

    `around` has the same series over a longer time, which tells a step near an end of the range from an
    excursion. `commit` is that of the largest step that lasted, or the first of a `drift`.
    """
    around = around or history
    values = around.values(metric.name)
    runs, inside = SeriesRuns(values), around.commits["commit"].isin(history.commits["commit"]).to_numpy()
    first = robust.count(values[:, : inside.argmax()])
    length = robust.count(values[:, inside])
    rows = np.flatnonzero((length > 1) & ~_setup_changed(history, metric))
    ends = np.column_stack([first, first + length - 1])[rows]

    scaled = robust.relative(runs.values[rows])
    noise, levels = robust.deviation(scaled), levels_of(scaled)
    trend = np.take_along_axis(trend_of(scaled, levels, noise), ends, axis=1)
    moved = trend[:, 1] - trend[:, 0]
    large = np.flatnonzero(np.abs(moved) > np.log1p(metric.min_effect) + robust.ROUNDING)
    found = []
    for at, step in zip(
        large, step_of_each_move(scaled[large], levels[large], metric.min_effect), strict=True
    ):
        own, sign = slice(ends[at, 0], ends[at, 1] + 1), np.sign(moved[at])
        run, drift = since_when(sign * levels[at, own], step[own] - own.start)
        # The ends are medians of a few runs each, so they differ by about one deviation.
        if (abs(moved[at]) > FAR * noise[at] and length[rows[at]] >= HOLDS) or (
            not drift and runs.length[rows[at]] >= HOLDS
        ):
            nearest = np.nanargmin(np.abs(scaled[at] - trend[at, :, None]), axis=1)
            found.append((rows[at], own.start + run, drift, *runs.values[rows[at], nearest]))
    facts = pd.DataFrame(found, columns=["row", "run", "drift", "start", "end"], dtype=float)
    row, run = facts[["row", "run"]].to_numpy(int).T
    start, end = facts["start"].to_numpy(), facts["end"].to_numpy()
    frame = history.series.take(row).assign(
        start=start,
        end=end,
        change=relative_change(start, end),
        verdict=verdict_of_move(start, end, metric),
        drift=facts["drift"].to_numpy(bool),
        **_commits(around, runs.column(row, run - 1), runs.column(row, run)),
    )
    return frame.sort_values("change", ascending=metric.sign >= 0, kind="stable")


def too_few_runs(history: History, metric: Metric) -> Flags:
    """Mark the series that have this metric, but too seldom in the range to tell a drift from noise."""
    runs = robust.count(history.values(metric.name))
    return (runs > 0) & (runs < HOLDS)


def stability(history: History, metric: Metric) -> pd.DataFrame:
    """Return each series' `variation`, `runs` and pass-fail `flips`, the least steady first."""
    values = history.values(metric.name)
    noise, flips = estimate_noise(values), flakiness(history.ok, history.failed)
    frame = history.series.assign(
        variation=noise, runs=robust.count(values), flips=flips.flips, flaky=flips.flaky
    )
    frame["noisy"] = is_noisy(noise, fixed_thresholds(history.series, metric))
    return frame[frame["variation"].notna() | frame["flaky"]].sort_values("variation", ascending=False)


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
        **_commits(history, found.previous, found.at),
        before=found.before,
        after=found.after,
        change=relative_change(found.before, found.after),
        verdict=np.where((before != after) & (before != 0) & (after != 0), Verdict.NOT_COMPARABLE, verdict),
    )


def _commits(history: History, previous: Ints, at: Ints) -> dict[str, Any]:
    names, times = history.commits["commit"].array, history.commits["time"].array
    return {"previous_commit": names[previous], "commit": names[at], "time": times[at]}


def _setup_changed(history: History, metric: Metric) -> np.ndarray:
    setup = history.setup(metric.name)
    rows, known = np.arange(len(setup)), setup != 0
    return np.asarray(setup[rows, known.argmax(axis=1)] != setup[rows, -1 - known[:, ::-1].argmax(axis=1)])
