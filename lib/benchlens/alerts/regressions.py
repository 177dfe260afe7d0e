"""Episodes in which a gated metric is worse than it was: of one series, or of a config's mean."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from benchlens.alerts.drift import Drifts, find_drifts
from benchlens.alerts.episodes import episodes_frame, timeline
from benchlens.alerts.false_alarms import device_noise, proved_noise
from benchlens.alerts.kinds import AlertKind, family_of
from benchlens.alerts.onsets import Course, Onsets, find_onsets, follow
from benchlens.alerts.series_runs import SeriesRuns
from benchlens.alerts.side_effects import undone_side_effects
from benchlens.alerts.spot_checks import values_with_votes
from benchlens.compare import fixed_thresholds, moved_by_eager
from benchlens.metrics import METRICS, Metric
from benchlens.stats import robust
from benchlens.stats.change import FEWEST_IN_MEAN, MEAN_EFFECT_SHARE
from benchlens.stats.history import Flags, Floats, History, Ints
from benchlens.stats.noise import LEVEL_RUNS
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


def regressions(history: History, metrics: Sequence[Metric], confirm_after: int) -> pd.DataFrame:
    watched = [metric for metric in metrics if metric.gated and metric.sign]

    def of_metric(metric: Metric) -> list[pd.DataFrame]:
        measured = _measure(history, metric)
        own = [*_of_series(history, measured, confirm_after), _of_means(history, measured, confirm_after)]
        return [frame.assign(family=family_of(metric, history.units[metric.name])) for frame in own]

    # NumPy releases the GIL, which pays only on large matrices.
    with ThreadPoolExecutor(2 if history.status_codes.size > _CHUNK_CELLS else 1) as pool:
        frames = chain.from_iterable(pool.map(of_metric, watched))
        found = pd.concat([episodes_frame(row=np.empty(0, int)), *frames], ignore_index=True)
    steps = found[~found["gradual"] & ~found["withdrawn"]]
    return found.assign(gives_back=found.index.isin(undone_side_effects(history, steps, watched)))


def _of_series(history: History, measured: _Measured, confirm_after: int) -> Iterator[pd.DataFrame]:
    metric = measured.metric
    fallback, spread = fixed_thresholds(history.series, metric), history.error(metric.name)
    rows = np.flatnonzero(_may_have_moved(measured))
    size = max(_CHUNK_CELLS // len(history.commits), 1)
    device = history.configs.groupby(["device", "os"]).ngroup().to_numpy()[history.config_of].astype(np.int64)
    noise = device_noise(measured.worse, device)
    for chunk in (rows[start : start + size] for start in range(0, len(rows), size)):
        runs = SeriesRuns(measured.worse[chunk])
        found = find_onsets(
            runs, metric.min_effect, fallback[chunk], None if spread is None else spread[chunk]
        )
        if measured.latency is not None:
            cells = (
                chunk[found.row, None],
                runs.column(found.row[:, None], np.column_stack([found.run - 1, found.run])),
            )
            found = found.where(~_by_eager(measured.worse[cells], robust.relative(measured.latency[cells])))
        course = follow(runs.window(found.row, found.run, runs.width) - found.level[:, None], found)
        row, first = chunk[found.row], runs.column(found.row, found.run)
        at_onset, unit = measured.values[row, first], measured.unit[row]
        back = found.level - measured.worse[row, first]
        before, after = (_moved(at_onset, -metric.sign * by, unit) for by in (back, back + course.size))
        yield _frame(
            metric,
            runs,
            found,
            course,
            confirm_after,
            row=row,
            before=before,
            after=after,
            withdrawn=proved_noise(runs, found, course, noise[device[row], first]),
            in_eager=_in_eager(measured, row, runs.column(found.row, found.run - 1), first),
        )
        if len((drifts := find_drifts(runs, metric)).row):
            yield _of_drifts(measured, chunk, runs, drifts)


def _may_have_moved(measured: _Measured) -> Flags:
    """Rule out the series, such as most of memory, whose whole range is too small for a step or a drift."""
    smallest = np.log1p(min(measured.metric.min_effect, measured.metric.gate)) / 2
    return np.asarray(
        np.fmax.reduce(measured.worse, axis=1) - np.fmin.reduce(measured.worse, axis=1) > smallest
    )


def _of_drifts(measured: _Measured, chunk: Ints, runs: SeriesRuns, drifts: Drifts) -> pd.DataFrame:
    metric = measured.metric
    commits = timeline(runs, drifts.row, drifts.crossed, drifts.stop, 1)
    row, good, last = chunk[drifts.row], runs.column(drifts.row, drifts.start), commits["last"]
    level = robust.median(runs.window(drifts.row, drifts.stop - LEVEL_RUNS, LEVEL_RUNS))
    back = level - measured.worse[row, last]
    before, after = (
        _moved(measured.values[row, last], -metric.sign * by, measured.unit[row])
        for by in (back - drifts.rise, back)
    )
    frame = episodes_frame(
        kind=AlertKind.REGRESSION,
        metric=metric.name,
        row=row,
        gradual=True,
        threshold=metric.gate,
        before=before,
        after=after,
        peak=drifts.peak,
        size=drifts.rise,
        in_eager=_in_eager(measured, row, good, commits["first"]),
        **commits | {"good": good, "eased": commits["end"]},
    )
    if measured.latency is None:
        return frame
    cells = row[:, None], np.column_stack([good, commits["first"]])
    return frame[~_by_eager(measured.worse[cells], robust.relative(measured.latency[cells]))]


def _in_eager(measured: _Measured, row: Ints, good: Ints, bad: Ints) -> Flags:
    """Whether eager's latency made at least half of the move that the compiled model's made."""
    if measured.eager is None:
        return np.zeros(len(row), bool)
    cells = row[:, None], np.column_stack([good, bad])
    eager, own = np.diff(robust.relative(measured.eager[cells])), np.diff(measured.worse[cells])
    return np.asarray(eager[:, 0] >= own[:, 0] / 2)


def _of_means(history: History, measured: _Measured, confirm_after: int) -> pd.DataFrame:
    """Watch each config's geometric mean, like with like: no model moves it by coming or going."""
    metric, worse = measured.metric, measured.worse
    members = [
        rows[np.isnan(measured.unit[rows])]
        for rows in np.split(np.arange(len(worse)), history.config_starts[1:])
    ]
    runs = SeriesRuns(np.stack([_chained_mean(worse[rows]) for rows in members]))
    found = find_onsets(
        runs, metric.min_effect * MEAN_EFFECT_SHARE, fixed_thresholds(history.configs, metric)
    )
    if not len(found.row):
        return episodes_frame(row=found.row)
    excess = np.full((len(found.row), runs.width), np.nan)
    before, count = np.full(len(excess), np.nan), np.zeros(len(excess), int)
    for place, (config, run) in enumerate(zip(found.row, found.run, strict=True)):
        columns = runs.column(config, np.arange(runs.length[config]))
        rows = members[config]
        rows = rows[~np.isnan(worse[rows[:, None], columns[run - 1 : run + 1]]).any(axis=1)]
        step = rows[:, None], columns[run - 1 : run + 1]
        if len(rows) < FEWEST_IN_MEAN or (
            measured.latency is not None
            and _by_eager(_mean(worse[step])[None], _mean(robust.relative(measured.latency[step]))[None])
        ):
            continue
        # From here on each model is held against its own earlier level, so that no error adds up.
        levels = robust.median(worse[rows[:, None], columns[max(run - LEVEL_RUNS, 0) : run]])
        since = _mean(worse[rows[:, None], columns[run:]] - levels[:, None])
        since += runs.values[config, run] - found.level[place] - since[0]
        excess[place, : len(since)] = pd.Series(since).ffill()
        at_onset = np.log(measured.values[rows, columns[run]]).mean()
        before[place], count[place] = np.exp(at_onset + metric.sign * since[0]), len(rows)
    real = count > 0
    found, before = found.where(real), before[real]
    course = follow(excess[real], found)
    after = before * np.exp(-metric.sign * course.size)
    row = history.config_starts[found.row]
    withdrawn = proved_noise(runs, found, course, np.zeros(len(row)))
    return _frame(
        metric,
        runs,
        found,
        course,
        confirm_after,
        row=row,
        mean_of=count[real],
        before=before,
        after=after,
        withdrawn=withdrawn,
    )


def _frame(
    metric: Metric,
    runs: SeriesRuns,
    found: Onsets,
    course: Course,
    confirm_after: int,
    **columns: Floats | Ints | Flags,
) -> pd.DataFrame:
    needed = np.maximum(found.seen_after, confirm_after)
    frame = episodes_frame(
        kind=AlertKind.REGRESSION,
        metric=metric.name,
        eased=runs.column(found.row, found.run + course.eased_after),
        threshold=np.abs(np.expm1(-metric.sign * found.threshold)),
        peak=course.peak,
        size=course.size,
        **timeline(runs, found.row, found.run, found.run + course.bad_runs, needed),
        **columns,
    )
    # A step that was over before it could be seen was never an open problem.
    return frame[course.bad_runs >= found.seen_after]


def _measure(history: History, metric: Metric) -> _Measured:
    values = np.ascontiguousarray(values_with_votes(history, metric))
    scaled = robust.relative(values)
    linear = ~robust.is_positive(values)
    unit = np.full(len(values), np.nan)
    unit[linear] = ratio(*(np.fmax.reduce(np.abs(one[linear]), axis=1) for one in (values, scaled)))
    unit[linear & np.isnan(unit)] = 1
    _bridge_setups(scaled, history.setup(metric.name))
    scaled *= -metric.sign
    latency = None
    if metric.name == "speedup" and "abs_latency" in history.units:
        latency = values_with_votes(history, METRICS["abs_latency"])
    has_eager = metric.name == "abs_latency" and "eager_latency" in history.units
    return _Measured(
        metric, values, scaled, unit, latency, history.values("eager_latency") if has_eager else None
    )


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
    ran = np.flatnonzero(np.count_nonzero(~np.isnan(worse), axis=0) >= FEWEST_IN_MEAN)
    if len(ran):
        runs = worse if len(ran) == len(level) else worse[:, ran]
        level[ran] = np.append(0, np.nancumsum(_mean(np.diff(runs, axis=1))))
    return level


def _mean(cells: Floats) -> Floats:
    real = ~np.isnan(cells)
    return ratio(cells.sum(axis=0, where=real), real.sum(axis=0))


def _by_eager(worse: Floats, latency: Floats) -> np.ndarray:
    """Each argument has the run before and the first bad run as its columns."""
    return moved_by_eager(*np.exp(-worse).T, *np.exp(latency).T)


def _moved(value: Floats, by: Floats, unit: Floats) -> Floats:
    linear = ~np.isnan(unit)
    return np.where(linear, np.round(value + by * unit, 9), value * np.exp(np.where(linear, 0, by)))
