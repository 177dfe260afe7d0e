"""Episodes in which a gated metric is worse than it was: of one series, or of a config's mean."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchlens.alerts.episodes import AlertKind, Family, episodes_frame, timeline
from benchlens.alerts.onsets import MOST, YOUNG, Course, Onsets, find_onsets, follow, from_level, proved_noise
from benchlens.compare import fixed_thresholds, moved_by_eager
from benchlens.metrics import METRICS, Metric, unit_factor
from benchlens.stats import robust
from benchlens.stats.change import FEWEST_IN_MEAN, MEAN_EFFECT_SHARE, worsening
from benchlens.stats.history import Flags, Floats, History, Ints
from benchlens.stats.levels import HOLDS, NEVER, SeriesRuns, stretches
from benchlens.stats.noise import LEVEL_RUNS, WINDOW
from benchlens.stats.steps import MIN_RUNS, OBVIOUS, set_out, step_of_each_move
from benchlens.stats.summary import ratio

_CHUNK_CELLS = 600_000  # bounds memory


@dataclass(frozen=True, eq=False)
class _Measured:
    metric: Metric
    values: Floats
    worse: Floats  # `values` as `onsets` wants them
    unit: Floats  # what a step of 1 in `worse` is, for the rows that have no logarithm; else NaN
    latency: Floats | None  # beside a speedup: the compiled model's own time
    eager: Floats | None  # beside a latency: the time without the compiler

    def value_at(self, level: Floats, row: Ints, column: Ints) -> Floats:
        """Return levels of `worse` in the metric's unit, at the batch size of these results."""
        value, by = self.values[row, column], -self.metric.sign * (level - self.worse[row, column])
        linear = ~np.isnan(self.unit[row])
        return np.where(linear, np.round(value + by * self.unit[row], 9), value * np.exp(by * ~linear))


def regressions(history: History, metrics: Sequence[Metric], confirm_after: int) -> pd.DataFrame:
    watched, frames = [metric for metric in metrics if metric.gated and metric.sign], []
    for metric in watched:
        measured, family = _measure(history, metric), _family_of(metric, history.units[metric.name])
        own = [*_of_series(history, measured, confirm_after), _of_means(history, measured, confirm_after)]
        frames += [one.assign(kind=AlertKind.REGRESSION, metric=metric.name, family=family) for one in own]
    found = pd.concat(frames or [episodes_frame(row=np.empty(0, int))], ignore_index=True)
    return found.assign(gives_back=found.index.isin(_undone_side_effects(history, found, watched)))


def _family_of(metric: Metric, unit: str) -> Family:
    if metric.kind == "count":
        return Family.OTHER
    if "compil" in metric.name and metric.sign < 0:
        return Family.COMPILE
    if metric.name == "compression_ratio" or (unit and unit_factor(unit, "MB")):
        return Family.MEMORY
    timed = unit.endswith("/s") or (unit and unit_factor(unit, "s"))
    return Family.SPEED if timed or metric.name in METRICS else Family.OTHER


def _of_series(history: History, measured: _Measured, confirm_after: int) -> Iterator[pd.DataFrame]:
    metric, worse = measured.metric, measured.worse
    fallback, error = fixed_thresholds(history.series, metric), history.error(metric.name)
    # Most series of memory never move at all.
    span = np.fmax.reduce(worse, axis=1) - np.fmin.reduce(worse, axis=1)
    rows = np.flatnonzero(span > np.log1p(min(metric.min_effect, metric.gate)) / 2)
    size = max(_CHUNK_CELLS // len(history.commits), 1)
    for chunk in (rows[start : start + size] for start in range(0, len(rows), size)):
        runs = SeriesRuns(worse[chunk])
        found = find_onsets(runs, metric.min_effect, fallback[chunk], None if error is None else error[chunk])
        found, returned = from_level(runs, found)
        course = follow(runs.window(found.row, found.run, runs.width) - found.baseline[:, None], found)
        row, first = chunk[found.row], runs.column(found.row, found.run)
        before, after = (measured.value_at(found.baseline + by, row, first) for by in (0, course.size))
        withdrawn = proved_noise(runs, found, course, _noise_of_device(history, worse, row, first))
        facts = {"row": row, "before": before, "after": after, "returned": returned, "withdrawn": withdrawn}
        sudden = _frame(metric, runs, found, course, confirm_after, **facts)
        for frame in sudden, _drifts(measured, chunk, runs):
            cells = frame["row"].to_numpy()[:, None], frame[["good", "first"]].to_numpy()
            if measured.eager is not None:
                eager = np.diff(robust.relative(measured.eager[cells]))
                frame["in_eager"] = (eager >= np.diff(worse[cells]) / 2)[:, 0]
            yield (
                frame
                if measured.latency is None
                else frame[~_by_eager(worse[cells], measured.latency[cells])]
            )


def _noise_of_device(history: History, worse: Floats, row: Ints, first: Ints) -> Floats:
    """Return how much the series on each onset's device have scattered of late, from run to run.

    The onset's own commit is left out, and so is a move that all share: either may be a regression.
    """
    device = history.configs.groupby(["device", "os"]).ngroup().to_numpy()[history.config_of]
    noise, recent = np.zeros(len(row)), np.arange(worse.shape[1])[-YOUNG:]
    for number in np.unique(device[row]):
        peers, own = worse[device == number, -YOUNG:].T, device[row] == number
        ran = robust.count(peers) >= FEWEST_IN_MEAN
        moves = np.diff(peers[ran], axis=0)
        scatter = robust.median(np.abs(moves - robust.median(moves)[:, None])) / robust.MEDIAN_MOVE
        noise[own] = robust.median(np.where(recent[ran][1:] == first[own, None], np.nan, scatter))
    return noise


def _drifts(measured: _Measured, chunk: Ints, runs: SeriesRuns) -> pd.DataFrame:
    """Find the levels that crept past the gate's size from their best so far, leaving out their steps."""
    metric, lag = measured.metric, HOLDS - 1
    settled = np.where(np.arange(runs.width) < runs.length[:, None] - lag, runs.levels, np.nan)
    # The best level of a long history is itself a lucky one, so a drift must be far beyond the noise.
    needed = np.fmax(np.log1p(metric.gate), OBVIOUS * robust.deviation(runs.values))[:, None]
    rows = np.flatnonzero((_above_best(settled) > needed).any(axis=1))
    level, needed = settled[rows], needed[rows]
    is_step = step_of_each_move(runs.values[rows], runs.levels[rows], metric.min_effect) >= 0
    crept = np.cumsum(np.diff(level, axis=1, prepend=level[:, :1]) * ~is_step, axis=1)
    # A step back counts, though: it is how a drift gets fixed.
    rise, found = np.minimum(_above_best(crept), _above_best(level)), []
    for place, start, stop in zip(*stretches(rise > (1 - MOST) * needed), strict=True):
        if (passed := np.flatnonzero(rise[place, start:stop] > needed[place])).size:
            crossed, own = start + passed[0], rise[place, :stop]
            good = set_out(own[: crossed + 1], own[crossed])
            found.append((rows[place], good, crossed, stop, own[-1], own[start:].max()))
    *positions, size, peak = np.array(found).reshape(-1, 6).T
    row, good, crossed, stop = np.array(positions, int)
    commits = timeline(runs, row, crossed, stop + lag, HOLDS)
    commits |= {"good": runs.column(row, good), "bad_runs": commits["bad_runs"] + crossed - good - 1}
    now, cell = settled[row, stop - 1], (chunk[row], commits["last"])
    before, after = measured.value_at(now - size, *cell), measured.value_at(now, *cell)
    facts = {"gradual": True, "threshold": metric.gate, "peak": peak, "size": size, "eased": commits["end"]}
    return episodes_frame(row=chunk[row], before=before, after=after, **facts, **commits)


def _above_best(level: Floats) -> Floats:
    return np.asarray(level - np.fmin.accumulate(level, axis=1))


def _of_means(history: History, measured: _Measured, confirm_after: int) -> pd.DataFrame:
    """Watch each config's geometric mean, like with like: no model moves it by coming or going."""
    metric, worse, latency = measured.metric, measured.worse, measured.latency
    configs = np.split(np.arange(len(worse)), history.config_starts[1:])
    members = [rows[np.isnan(measured.unit[rows])] for rows in configs]
    runs = SeriesRuns(np.stack([_chained_mean(worse[rows]) for rows in members]))
    found = find_onsets(
        runs, metric.min_effect * MEAN_EFFECT_SHARE, fixed_thresholds(history.configs, metric)
    )
    found, returned = from_level(runs, found)
    excess = np.full((len(found.row), runs.width), np.nan)
    before, count = np.full(len(excess), np.nan), np.zeros(len(excess), int)
    for place, (config, run) in enumerate(zip(found.row, found.run, strict=True)):
        columns, rows = runs.column(config, np.arange(runs.length[config])), members[config]
        rows = rows[~np.isnan(worse[rows[:, None], columns[run - 1 : run + 1]]).any(axis=1)]
        step = rows[:, None], columns[run - 1 : run + 1]
        if len(rows) < FEWEST_IN_MEAN or (
            latency is not None and _by_eager(worse[step], latency[step], _mean)
        ):
            continue
        # From here on each model is held against its own earlier level, so that no error adds up.
        levels = robust.median(worse[rows[:, None], columns[max(run - LEVEL_RUNS, 0) : run]])
        since = _mean(worse[rows[:, None], columns[run:]] - levels[:, None])
        since += runs.values[config, run] - found.baseline[place] - since[0]
        excess[place, : len(since)] = pd.Series(since).ffill()
        at_onset = np.log(measured.values[rows, columns[run]]).mean()
        before[place], count[place] = np.exp(at_onset + metric.sign * since[0]), len(rows)
    real = count > 0
    found, before, facts = found.where(real), before[real], {"count": count[real], "returned": returned[real]}
    course, row = follow(excess[real], found), history.config_starts[found.row]
    after = before * np.exp(-metric.sign * course.size)
    of_one = _noise_of_device(history, worse, row, runs.column(found.row, found.run))
    facts["withdrawn"] = proved_noise(runs, found, course, of_one / np.sqrt(count[real]))
    return _frame(metric, runs, found, course, confirm_after, row=row, before=before, after=after, **facts)


def _frame(
    metric: Metric, runs: SeriesRuns, found: Onsets, course: Course, confirm_after: int, **columns: Any
) -> pd.DataFrame:
    stop, needed = found.run + course.bad_runs, np.maximum(found.needed, confirm_after)
    frame = episodes_frame(
        eased=runs.column(found.row, found.run + course.eased_after),
        threshold=np.abs(np.expm1(-metric.sign * found.threshold)),
        peak=course.peak,
        size=course.size,
        **timeline(runs, found.row, found.run, stop, needed),
        **columns,
    )
    return frame[frame["bad_runs"] >= found.needed]


def _undone_side_effects(history: History, found: pd.DataFrame, metrics: Sequence[Metric]) -> list[int]:
    """A fix also takes back what the break had improved, such as memory use.

    Return the onsets that only undo such a gain, as their series or their backend's mean eased.
    """
    steps = found[~found["gradual"] & ~found["withdrawn"]].reset_index(names="place")
    steps = steps.assign(
        backend=history.series["backend"].array[steps["row"].to_numpy()], is_mean=steps["count"] > 0
    )
    lasting = steps[steps["confirmed"] < NEVER]
    fixes = lasting.assign(first=lasting["eased"], fixed=lasting["metric"], origin=lasting["good"])
    pairs = pd.concat(
        steps.merge(
            fixes.loc[fixes["is_mean"] == of_mean, [key, "first", "fixed", "origin"]].drop_duplicates()
        )
        for key, of_mean in [("row", False), ("backend", True)]
    )
    pairs = pairs[pairs["metric"] != pairs["fixed"]].reset_index(drop=True)
    net = np.full(len(pairs), np.nan)  # how much worse it is than before the break
    for metric in metrics:
        if len(own := pairs.loc[pairs["metric"] == metric.name, ["row", "is_mean", "origin", "first"]]):
            worse = -metric.sign * robust.relative(history.values(metric.name))
            for at, row, is_mean, origin, first in own.itertuples():
                rows = history.config_of == history.config_of[row] if is_mean else [row]
                net[at] = _mean(worse[rows, first] - worse[rows, origin])
    pairs, same = pairs[net < (1 - MOST) * pairs["peak"]], ["row", "is_mean", "metric"]
    undone = set(pairs["place"])
    # A level that was itself a regression is no excuse, unless that one was such a side effect too.
    earlier = pairs.merge(lasting[[*same, "place", "first", "eased"]], on=same, suffixes=("", "_old"))
    earlier = earlier[earlier["origin"].between(earlier["first_old"], earlier["eased_old"], "left")]
    for place, old in earlier.sort_values("first")[["place", "place_old"]].to_numpy():
        if old not in undone:
            undone.discard(place)
    return list(undone)


def _measure(history: History, metric: Metric) -> _Measured:
    values = np.ascontiguousarray(_with_spot_checks(history, metric))
    scaled, linear = robust.relative(values), ~robust.is_positive(values)
    unit = np.full(len(values), np.nan)
    unit[linear] = ratio(*(np.fmax.reduce(np.abs(one[linear]), axis=1) for one in (values, scaled)))
    unit[linear & np.isnan(unit)] = 1
    _bridge_setups(scaled, history.setup(metric.name))
    scaled *= -metric.sign
    has_latency = metric.name == "speedup" and "abs_latency" in history.units
    latency = _with_spot_checks(history, METRICS["abs_latency"]) if has_latency else None
    has_eager = metric.name == "abs_latency" and "eager_latency" in history.units
    return _Measured(
        metric, values, scaled, unit, latency, history.values("eager_latency") if has_eager else None
    )


def _with_spot_checks(history: History, metric: Metric) -> Floats:
    """Return a metric's values. One that ran on demand inside a step is moved to the nearer level.

    Taken as it is, a noisy result between them would split one step into two.
    """
    values, on_demand = history.values(metric.name), history.commits["on_demand"].to_numpy()
    regular = np.flatnonzero(~on_demand)
    for column in np.flatnonzero(on_demand):
        rows = np.flatnonzero(~np.isnan(values[:, column]))
        earlier = values[rows[:, None], regular[regular < column][-WINDOW:]]
        later = values[rows[:, None], regular[regular > column][:WINDOW]]
        good, bad = robust.median(robust.latest(earlier, MIN_RUNS)), robust.earliest(later, 1)[:, 0]
        low, own, high = robust.relative(np.column_stack([good, values[rows, column], bad])).T
        to_good, to_bad = np.abs(own - low), np.abs(own - high)
        inside = np.minimum(to_good, to_bad) < np.abs(high - low)
        inside &= worsening(good, bad, metric) > metric.min_effect
        values[rows[inside], column] = np.where(to_good <= to_bad, good, bad)[inside]
    return values


def _bridge_setups(scaled: Floats, setup: Ints) -> None:
    """Take out, in place, each jump that came with another batch size or unit."""
    largest = setup.max(axis=1, keepdims=True)
    for row in np.flatnonzero(((setup != largest) & (setup != 0)).any(axis=1)):
        real = np.flatnonzero(~np.isnan(scaled[row]))
        known = np.flatnonzero(setup[row, real])
        for run in known[1:][np.diff(setup[row, real[known]]) != 0]:
            scaled[row, real[run:]] -= scaled[row, real[run]] - scaled[row, real[run - 1]]


def _chained_mean(worse: Floats) -> Floats:
    """Add up the mean move from each run of a config to the next, over the models that are in both."""
    level = np.full(worse.shape[1], np.nan)
    if len(ran := np.flatnonzero(robust.count(worse.T) >= FEWEST_IN_MEAN)):
        level[ran] = np.append(0, np.nancumsum(_mean(np.diff(worse[:, ran], axis=1))))
    return level


def _mean(cells: Floats) -> Floats:
    real = ~np.isnan(cells)
    return ratio(cells.sum(axis=0, where=real), real.sum(axis=0))


def _by_eager(worse: Floats, latency: Floats, summed: Any = np.asarray) -> Flags:
    """Both have the last good run and a bad one as their columns."""
    return moved_by_eager(*np.exp(-summed(worse)).T, *np.exp(summed(robust.relative(latency))).T)
