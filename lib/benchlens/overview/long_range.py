"""Over a whole range: lasting steps, what ended worse than it began, and which series are steady."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchlens.compare import fixed_thresholds
from benchlens.metrics import Metric
from benchlens.stats import robust
from benchlens.stats.change import relative_change, verdict_of_move
from benchlens.stats.history import Flags, Floats, History
from benchlens.stats.noise import estimate_noise, is_noisy
from benchlens.stats.stability import flakiness
from benchlens.stats.steps import MIN_EFFECT, MIN_RUNS, NetChange, find_steps, net_change
from benchlens.table import SERIES
from benchlens.verdict_types import Verdict

STEP_COLUMNS = [
    *(*SERIES, "metric", "unit", "previous_commit", "commit", "time"),
    *("before", "after", "change", "verdict"),
]
_ABRUPT = 0.75  # of a series' whole change; noise alone can make one move of a drift a smaller share


def steps_table(history: History, metrics: Sequence[Metric]) -> pd.DataFrame:
    """Return a row per step, indexed by series position. It came after `previous_commit`, up to `commit`."""
    frames = [_steps(history, metric) for metric in metrics]
    return pd.concat(frames)[STEP_COLUMNS] if frames else pd.DataFrame(columns=STEP_COLUMNS)


def since_start(history: History, metric: Metric, around: History | None = None) -> pd.DataFrame:
    """Return each series that ends beyond noise from where it began, worst first, with its largest step.

    `around` has the same series over a longer time. A step near an end of the range shows only in it.
    `drift` is true when neither steps nor any single move explain most of the change.
    """
    values, commits = history.values(metric.name), history.commits
    net = net_change(values, min_effect=metric.min_effect)
    steps = _steps(around or history, metric)
    steps = steps[steps["commit"].isin(commits["commit"]) & steps["previous_commit"].isin(commits["commit"])]
    start, end = _levels_at_ends(history, metric, steps, net)
    change = relative_change(start, end)
    frame = history.series.assign(
        start=start, end=end, change=change, verdict=verdict_of_move(start, end, metric)
    )
    stepped = frame.index.isin(steps.index) & (np.abs(change) > metric.min_effect)
    frame = frame[(net.beyond_noise | stepped) & ~_setup_changed(history, metric)]

    # A step needs three runs at its new level, so the newest ones are known only as a large single move.
    moves = pd.concat([steps[steps.index.isin(frame.index)], _largest_moves(history, values, frame)])
    moves["share"] = (
        (moves["after"] - moves["before"]) / (frame["end"] - frame["start"]).reindex(moves.index)
    ).to_numpy()
    is_step = moves["metric"].notna()
    by_steps = moves.loc[is_step, "share"].groupby(level=0).sum().reindex(frame.index, fill_value=0) >= 0.5
    causes = pd.concat(
        [
            moves[~is_step & (moves["share"] >= _ABRUPT)],
            moves[is_step & (moves["share"] > 0)].sort_values("share"),
        ]
    )
    frame["drift"] = ~by_steps & ~frame.index.isin(causes.index[causes["metric"].isna()])
    frame = frame.join(causes.groupby(level=0).tail(1)[["previous_commit", "commit", "time"]])
    worst_first: pd.DataFrame = frame.sort_values("change", ascending=metric.sign >= 0, kind="stable")
    return worst_first


def too_few_runs(history: History, metric: Metric) -> Flags:
    """Mark the series that have this metric, but too seldom in the range to tell a drift from noise."""
    runs = robust.count(history.values(metric.name))
    return (runs > 0) & (runs < 2 * MIN_RUNS - 1)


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
    commits, setup = history.commits, history.setup(metric.name)
    before, after = setup[found.row, found.previous], setup[found.row, found.at]
    verdict = verdict_of_move(found.before, found.after, metric)
    return history.series.take(found.row).assign(
        metric=metric.name,
        unit=history.units[metric.name],
        previous_commit=commits["commit"].array[found.previous],
        commit=commits["commit"].array[found.at],
        time=commits["time"].array[found.at],
        before=found.before,
        after=found.after,
        change=relative_change(found.before, found.after),
        verdict=np.where((before != after) & (before != 0) & (after != 0), Verdict.NOT_COMPARABLE, verdict),
    )


def _levels_at_ends(
    history: History, metric: Metric, steps: pd.DataFrame, net: NetChange
) -> tuple[Floats, Floats]:
    """An end's level is a median of several runs. Where a step lies among them, its own level is used."""
    runs_so_far = np.cumsum(~np.isnan(history.values(metric.name)), axis=1)
    rows, at = steps.index.to_numpy(int), pd.Index(history.commits["commit"]).get_indexer(steps["commit"])
    before, after = runs_so_far[rows, at] - 1, runs_so_far[rows, -1] - runs_so_far[rows, at] + 1
    start, end = net.start.copy(), net.end.copy()
    early, late = (
        steps[before < net.runs[rows]].groupby(level=0).first(),
        steps[after < net.runs[rows]].groupby(level=0).last(),
    )
    start[early.index.to_numpy(int)], end[late.index.to_numpy(int)] = early["before"], late["after"]
    return start, end


def _largest_moves(history: History, values: Floats, chosen: pd.DataFrame) -> pd.DataFrame:
    """Return each chosen series' largest move from one run to the next, in the direction that it went."""
    moves = []
    for row, direction in np.sign(chosen["end"] - chosen["start"]).items():
        ran = np.flatnonzero(~np.isnan(values[row]))
        at = np.argmax(np.diff(values[row, ran]) * direction)
        moves.append((ran[at], ran[at + 1], *values[row, ran[at : at + 2]]))
    found = pd.DataFrame(moves, chosen.index, ["previous", "at", "before", "after"]).astype(
        {"previous": int, "at": int}
    )
    commits = history.commits
    return found.assign(
        previous_commit=commits["commit"].array[found["previous"].to_numpy()],
        commit=commits["commit"].array[found["at"].to_numpy()],
        time=commits["time"].array[found["at"].to_numpy()],
    )


def _setup_changed(history: History, metric: Metric) -> np.ndarray:
    setup = history.setup(metric.name)
    rows, known = np.arange(len(setup)), setup != 0
    return np.asarray(setup[rows, known.argmax(axis=1)] != setup[rows, -1 - known[:, ::-1].argmax(axis=1)])
