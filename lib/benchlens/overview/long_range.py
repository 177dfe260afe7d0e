"""Over a whole range: lasting steps, what ended worse than it began, and which series are steady."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from benchlens.compare import fixed_thresholds, judge_ends
from benchlens.metrics import Metric
from benchlens.stats import robust
from benchlens.stats.cadence import flakiness
from benchlens.stats.change import relative_change, verdict_of_move
from benchlens.stats.history import Flags, History, Ints
from benchlens.stats.levels import HOLDS, SeriesRuns, levels_of
from benchlens.stats.noise import WINDOW, estimate_noise, is_noisy
from benchlens.stats.steps import MIN_EFFECT, find_steps, since_when, step_of_each_move
from benchlens.table import SERIES
from benchlens.verdict_types import Verdict

_END = 7  # runs at each end of a range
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

    It is judged as two ranges: a series' runs around the start, and its last ones. `around` has the same
    series over a longer time. `commit` is that of the largest step that lasted, or the first of a `drift`.
    """
    around = around or history
    values = around.values(metric.name)
    runs, inside = SeriesRuns(values), around.commits["commit"].isin(history.commits["commit"]).to_numpy()
    first = robust.count(values[:, : inside.argmax()])
    length = robust.count(values[:, inside])
    last, middle, place = first + length - 1, first + (length + 1) // 2, np.arange(runs.values.shape[1])
    early = first - _END // 2
    cuts = [
        early - WINDOW,
        early,
        np.minimum(early + _END, middle),
        np.maximum(last + 1 - _END, middle),
        last + 1,
    ]
    spans = [
        robust.latest(np.where((place >= low[:, None]) & (place < high[:, None]), runs.values, np.nan), width)
        for (low, high), width in zip(pairwise(cuts), [WINDOW, _END, WINDOW, _END], strict=True)
    ]
    found = judge_ends(history, metric, spans)
    differs = np.abs(relative_change(found["start"].to_numpy(), found["end"].to_numpy())) > metric.min_effect
    found = found[(found["moved"] | found["unconfirmed"] | differs) & ~_setup_changed(history, metric)]

    rows, start, end = found.index.to_numpy(), found["start"].to_numpy(), found["end"].to_numpy()
    sizes = robust.relative(np.column_stack([start, end])) @ [-1, 1]
    scaled = robust.relative(runs.values[rows])
    levels = levels_of(scaled)
    steps = step_of_each_move(scaled, levels, metric.min_effect)
    run, drift, stepped = last[rows], np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    for at, row in enumerate(rows):
        own = slice(first[row], last[row] + 1)
        rise = np.sign(sizes[at]) * (np.stack([levels[at, own], scaled[at, own]]) - levels[at, own.start])
        level, back = rise[0], np.flatnonzero(rise[1] < abs(sizes[at]) / 2)
        if level[-1] <= abs(sizes[at]) / 2 and len(back):  # most of it is too young to be a level
            run[at] = min(own.start + back[-1] + 1, last[row])
        elif level[-1] > 0:
            run[at], drift[at] = since_when(level, steps[at, own] - own.start)
            # The whole history can show a step that the few runs at its ends cannot.
            run[at], stepped[at] = run[at] + own.start, not drift[at] and runs.length[row] >= HOLDS
    frame = history.series.join(found, how="right").assign(
        change=relative_change(start, end),
        verdict=verdict_of_move(start, end, metric),
        drift=drift,
        **_commits(around, runs.column(rows, run - 1), runs.column(rows, run)),
    )
    frame = frame[frame.pop("moved") | frame["unconfirmed"] | stepped]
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
