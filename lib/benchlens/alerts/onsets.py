"""Where a series got worse, and what became of it.

Values are on the scale of `robust.relative`, turned so that a rise is bad. Each onset is judged on a
fixed stretch of runs around it, so later runs cannot move it: that is what keeps an alert's id.
"""

import math
from typing import NamedTuple

import numpy as np

from benchlens.stats import robust
from benchlens.stats.cadence import MIN_BLIPS
from benchlens.stats.history import Flags, Floats, Ints
from benchlens.stats.levels import HOLDS, NEVER, SeriesRuns
from benchlens.stats.noise import LEVEL_RUNS, MIN_RUNS, WINDOW, judge
from benchlens.stats.steps import ABRUPT, FAR, SIGNIFICANCE, SMOOTHING, as_values, find_steps
from benchlens.stats.steps import MIN_RUNS as LASTING_RUNS

DOUBLED = math.log(2)  # a short history is never enough to call this much noise
MOST = 0.8  # a regression has eased when this share of it is undone
YOUNG = WINDOW // 2  # runs; until then a series says little of its own noise
_STEP_HORIZONS = (LASTING_RUNS, 8)  # the step finder looks again after this many runs


class Onsets(NamedTuple):
    row: Ints
    run: Ints  # the first bad one
    baseline: Floats
    baseline_runs: Ints
    threshold: Floats
    needed: Ints  # the bad runs that it takes to tell it from the series' normal

    def where(self, keep: Flags) -> "Onsets":
        return Onsets._make(column[keep] for column in self)


class Course(NamedTuple):
    """What followed each onset, in runs from it."""

    bad_runs: Ints  # NEVER while it lasts
    eased_after: Ints
    peak: Floats
    size: Floats


def find_onsets(runs: SeriesRuns, min_effect: float, fallback: Floats, error: Floats | None = None) -> Onsets:
    """Return the rises that the judge calls a regression, and the smaller ones that prove to be steps.

    `fallback` is each row's fixed threshold, and `error` that of each row's result at each commit.
    """
    jumped, shifted = _candidates(runs.values, min_effect)
    row, run = np.nonzero(jumped)
    spread = None if error is None else error[row, runs.column(row, run)]
    found = _judged(runs, row, run, min_effect, fallback[row], spread)
    row, run = np.nonzero(shifted)
    for horizon in _STEP_HORIZONS:
        fresh = ~_near(found, row, run, runs.width) & (run + horizon <= runs.length[row])
        steps = _stepped(runs, row[fresh], run[fresh], horizon, min_effect)
        found = Onsets._make(map(np.concatenate, zip(found, steps, strict=True)))
    return found._replace(needed=np.maximum(found.needed, _outlasting(runs, found)))


def from_level(runs: SeriesRuns, onsets: Onsets) -> tuple[Onsets, Flags]:
    """A few lucky runs are no baseline: measure from the level. Mark the onsets that only return to it."""
    level = runs.levels[onsets.row, np.maximum(onsets.run - HOLDS, 0)]
    lucky = (onsets.run > HOLDS) & (level - onsets.baseline > onsets.threshold / 2)
    returned = lucky & (runs.values[onsets.row, onsets.run] - level <= onsets.threshold)
    return onsets._replace(baseline=np.where(lucky & ~returned, level, onsets.baseline)), returned


def follow(excess: Floats, onsets: Onsets) -> Course:
    """`excess` is how much worse than its baseline each onset's runs are, from the first bad one on."""
    excess, threshold = _padded(excess, 0, HOLDS), onsets.threshold
    spike = (excess[:, 1] <= np.minimum(excess[:, 0] / 2, threshold)) & (onsets.needed == 1)
    # A further drop soon afterwards is an onset of its own, and must not count in the size of this one.
    own_runs = np.arange(LASTING_RUNS) < np.where(spike, 1, _runs_to_next(onsets))[:, None]
    peak = robust.median(np.where(own_runs, excess[:, :LASTING_RUNS], np.nan))
    end = np.where(spike, 1, _back_under(excess, np.minimum(peak / 2, threshold), peak > 2 * threshold))
    eased = np.minimum(_back_under(excess, peak * (1 - MOST), peak > 2 * threshold), end)

    def level_from(run: Ints) -> Floats:
        some = np.clip(run[:, None] + np.arange(LASTING_RUNS), 0, excess.shape[1] - 1)
        return robust.median(np.take_along_axis(excess, some, axis=1))

    # A partial fix makes a regression smaller. A later rise is another regression, and adds nothing.
    left = np.fmin(level_from(robust.count(excess) - LASTING_RUNS), level_from(eased))
    smaller = (end == NEVER) & (left > 0) & (left < peak - threshold)
    return Course(end, eased, peak, np.where(smaller, left, peak))


def proved_noise(runs: SeriesRuns, onsets: Onsets, course: Course, of_peers: Floats) -> Flags:
    """Return the onsets that are less than a step, beside noise that the judge did not see.

    That is the noise on both sides, once there are later runs, and for a young series that `of_peers`.
    """
    around = runs.window(onsets.row, onsets.run - WINDOW, 2 * WINDOW)
    bad = np.where(np.arange(WINDOW) < course.eased_after[:, None], around[:, WINDOW:], np.nan)
    rise, known = robust.median(bad) - onsets.baseline, robust.count(around)
    has_later_runs = onsets.run + 1 < runs.length[onsets.row]
    noise = np.where(has_later_runs & (known > MIN_RUNS), robust.deviation(around), 0)
    noise = np.where(known > YOUNG, noise, np.fmax(noise, of_peers) * (rise < DOUBLED))
    error = np.hypot(_error(onsets.baseline_runs), _error(robust.count(bad)))
    return np.asarray(rise < SIGNIFICANCE * noise * error)


def _candidates(values: Floats, min_effect: float) -> tuple[Flags, Flags]:
    """Mark the few runs that are worth judging as a sudden move, and as a step."""
    previous = _padded(values[:, :-1], 1, 0)
    medians = robust.running_median(_padded(values[:, :-1], LEVEL_RUNS, 0), LEVEL_RUNS)
    usual, noise = np.where(np.isnan(medians), previous, medians), np.zeros(values.shape)
    for start in [2 * LASTING_RUNS, YOUNG, *range(WINDOW, values.shape[1], WINDOW)]:
        earlier = values[:, max(start - WINDOW, 0) : start]
        noise[:, start : start + WINDOW] = robust.deviation(earlier)[:, None]
    needed, jump = np.maximum(FAR * noise, 0.99 * math.log1p(min_effect)), values - previous
    shift = robust.running_median(_padded(values, 0, LASTING_RUNS - 1), LASTING_RUNS) - usual
    return (jump > needed) & (values - usual > needed), (shift > needed) & (jump > ABRUPT * shift)


def _judged(
    runs: SeriesRuns, row: Ints, run: Ints, min_effect: float, fallback: Floats, spread: Floats | None
) -> Onsets:
    """Keep the moves that a comparison with the run before calls a regression, on that series alone."""
    past = runs.window(row, run - WINDOW, WINDOW + 1)
    values = as_values(past, past[:, -1])
    verdict = judge(
        values[:, :-1], values[:, -2], values[:, -1], min_effect=min_effect, fallback=fallback, spread=spread
    )
    threshold = np.log1p(verdict.threshold)
    usual, base = robust.median(past[:, -LEVEL_RUNS - 1 : -1]), past[:, -2]
    # After a recent first drop, the second is measured from where the first one left the series.
    baseline = np.where(base - usual > threshold, base, usual)
    return Onsets(row, run, baseline, np.minimum(run, LEVEL_RUNS), threshold, np.ones_like(row)).where(
        verdict.moved
    )


def _stepped(runs: SeriesRuns, row: Ints, run: Ints, horizon: int, min_effect: float) -> Onsets:
    around = runs.window(row, run - WINDOW, WINDOW + horizon)
    anchor = around[:, WINDOW]
    steps = find_steps(as_values(around, anchor), min_effect=min_effect)
    here = (steps.at == WINDOW) & (steps.after > steps.before)
    found, before, after = steps.row[here], np.log(steps.before[here]), np.log(steps.after[here])
    row, run, baseline, needed = row[found], run[found], before + anchor[found], np.full(len(found), horizon)
    # Neighbouring runs err together, so a long baseline counts for no more than a few.
    return Onsets(row, run, baseline, np.minimum(run, SMOOTHING), (after - before) / 2, needed)


def _outlasting(runs: SeriesRuns, onsets: Onsets) -> Ints:
    """A series that flips has both levels as normal. Return the runs that would outlast its earlier stays."""
    past = runs.window(onsets.row, onsets.run - WINDOW, WINDOW + 1) - onsets.baseline[:, None]
    past, middle = past[:, :-1], past[:, -1:] / 2
    flips = np.sum((np.diff(past) > middle) & (past[:, 1:] > middle), axis=1)
    # The larger the rise, the more often it must have come: a third outage is no habit.
    is_usual = (flips >= MIN_BLIPS) & (2 * middle[:, 0] < DOUBLED * flips / MIN_BLIPS)
    return np.where(is_usual, np.sum(past > middle, axis=1) + 1, 1)


def _back_under(excess: Floats, line: Floats, is_large: Flags) -> Ints:
    """Return the first run from which a series stays under the line for a while, or up to its newest run."""
    good, bad = excess <= line[:, None], excess > line[:, None]
    # One good run may be luck, unless the regression was large.
    holds = good[:, :-HOLDS] & (good[:, 1 : 1 - HOLDS] | is_large[:, None])
    for later in range(1, HOLDS):
        # Once the bad runs are a level, it takes a level to end them.
        start = 0 if later < LASTING_RUNS else HOLDS
        holds[:, start:] &= ~bad[:, start + later : later - HOLDS]
    holds[:, 0] = False
    return np.where(holds.any(axis=1), holds.argmax(axis=1), NEVER)


def _runs_to_next(onsets: Onsets) -> Ints:
    order = np.lexsort((onsets.run, onsets.row))
    gaps = np.full(len(order), NEVER)
    gaps[order[:-1]] = np.where(np.diff(onsets.row[order]) == 0, np.diff(onsets.run[order]), NEVER)
    return np.asarray(np.maximum(gaps, 1))


def _near(known: Onsets, row: Ints, run: Ints, width: int) -> Flags:
    stride = width + LASTING_RUNS
    reach = np.arange(1 - LASTING_RUNS, LASTING_RUNS)
    return np.isin(row * stride + run, (known.row * stride + known.run)[:, None] + reach)


def _error(runs: Ints) -> Floats:
    """Return the standard error of the median of so many runs, in deviations: 1.25 times that of a mean."""
    return np.asarray(np.where(runs > 2, 1.25, 1) / np.sqrt(np.maximum(runs, 1)))


def _padded(values: Floats, before: int, after: int) -> Floats:
    return np.pad(values, ((0, 0), (before, after)), constant_values=np.nan)
