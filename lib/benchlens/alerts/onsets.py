"""Where a series got worse, and where it came back.

Values are on the scale of `robust.relative`, turned so that a rise is bad. Each onset is judged on a
fixed stretch of runs around it, so later runs cannot move it: that is what keeps an alert's id.
"""

import math
from typing import NamedTuple

import numpy as np

from benchlens.alerts.series_runs import NEVER, SeriesRuns
from benchlens.stats import robust
from benchlens.stats.history import Flags, Floats, Ints
from benchlens.stats.noise import ALONE, LEVEL_RUNS, MIN_RUNS, WINDOW, Basis, estimate_noise, judge
from benchlens.stats.steps import ABRUPT, SIGNIFICANCE, find_steps
from benchlens.stats.steps import MIN_RUNS as LASTING_RUNS

_STEP_HORIZONS = (LASTING_RUNS, 8)  # the step finder looks again after this many runs
_WORTH_JUDGING = 2.5  # deviations; a cheap first filter, well below what a verdict or a step needs
_REVIEWS = (12, WINDOW)  # bad runs after which an onset is held against the noise seen since
_DISTINCT = 3.0  # standard errors; more where a short history set the level
_MOSTLY_UNDONE, _RIGHT_BACK = 0.25, 0.1  # of a regression's size
_FAR = 3.0  # thresholds
DOUBLED = math.log(2)  # a short history is never enough to call this much noise
_LARGEST = 50.0  # keeps exp() finite for a series that is not on a logarithmic scale


class Onsets(NamedTuple):
    row: Ints
    run: Ints  # the first bad one
    level: Floats  # the level before it
    threshold: Floats
    seen_after: Ints  # the bad runs that it took to find

    def where(self, keep: Flags) -> "Onsets":
        return Onsets._make(column[keep] for column in self)


class Course(NamedTuple):
    """What followed each onset, in runs from it."""

    bad_runs: Ints  # NEVER while it lasts
    eased_after: Ints
    peak: Floats
    size: Floats


def find_onsets(
    runs: SeriesRuns, min_effect: float, fallback: Floats, spread: Floats | None = None
) -> Onsets:
    """`fallback` is each row's fixed threshold, and `spread` that of re-runs, per row and commit."""
    jumped, shifted = _candidates(runs.values.astype(np.float32), min_effect)
    row, run = _marked(jumped)
    found = _judged(runs, row, run, min_effect, fallback[row], spread)
    row, run = _marked(shifted)
    for horizon in _STEP_HORIZONS:
        fresh = ~_near(found, row, run, runs.width) & (run + horizon <= runs.length[row])
        steps = _stepped(runs, row[fresh], run[fresh], horizon, min_effect)
        found = Onsets._make(map(np.concatenate, zip(found, steps, strict=True)))
    return found


def follow(excess: Floats, onsets: Onsets) -> Course:
    """`excess` is how much worse than before each onset's runs are, from the first bad one on."""
    excess = _padded(excess, 0, LASTING_RUNS)
    peak, threshold = excess[:, 0].copy(), onsets.threshold
    # A further drop soon afterwards is an onset of its own, and must not count in the size of this one.
    own_runs = np.arange(LASTING_RUNS) < _runs_to_next(onsets)[:, None]
    spike = (excess[:, 1] <= np.minimum(peak / 2, threshold)) & (onsets.seen_after == 1)
    bad_runs, eased_after, size = np.ones(len(peak), int), np.ones(len(peak), int), peak.copy()

    excess, onsets, lasts = excess[~spike], onsets.where(~spike), ~spike
    peak[lasts] = high = robust.median(np.where(own_runs[lasts], excess[:, :LASTING_RUNS], np.nan))
    # One good run may be luck. It counts if the regression was large, or it is right on the old level.
    certain = (high > _FAR * onsets.threshold)[:, None] | (np.abs(excess) <= _RIGHT_BACK * high[:, None])
    back = _recovery(excess, np.minimum(high / 2, onsets.threshold), certain)
    bad_runs[lasts] = end = np.minimum(back, _lost_in_noise(excess, onsets))
    eased_after[lasts] = eased = np.minimum(_recovery(excess, high * _MOSTLY_UNDONE, certain), end)
    size[lasts] = np.where(end == NEVER, _what_is_left(excess, high, eased, onsets.threshold), high)
    return Course(bad_runs, eased_after, peak, size)


def _what_is_left(excess: Floats, peak: Floats, eased: Ints, threshold: Floats) -> Floats:
    """A partial fix makes a regression smaller. A later rise is another regression, and adds nothing."""

    def level_from(run: Ints) -> Floats:
        runs = np.clip(run[:, None] + np.arange(LASTING_RUNS), 0, excess.shape[1] - 1)
        return robust.median(np.take_along_axis(excess, runs, axis=1))

    left = np.fmin(level_from(robust.count(excess) - LASTING_RUNS), level_from(eased))
    return np.where((left > 0) & (left < peak - threshold), left, peak)


def _runs_to_next(onsets: Onsets) -> Ints:
    order = np.lexsort((onsets.run, onsets.row))
    gaps = np.full(len(order), NEVER)
    gaps[order[:-1]] = np.where(np.diff(onsets.row[order]) == 0, np.diff(onsets.run[order]), NEVER)
    return np.asarray(np.maximum(gaps, 1))


def _candidates(values: Floats, min_effect: float) -> tuple[Flags, Flags]:
    """Mark the few runs that are worth judging as a sudden move, and as a step."""
    previous = _padded(values[:, :-1], 1, 0)
    medians = robust.running_median(_padded(values[:, :-1], LEVEL_RUNS, 0), LEVEL_RUNS).astype(values.dtype)
    usual = np.where(np.isnan(medians), previous, medians)
    needed = np.maximum(_WORTH_JUDGING * _rough_noise(values), 0.99 * math.log1p(min_effect))
    jump = values - previous
    shift = robust.running_median(_padded(values, 0, LASTING_RUNS - 1), LASTING_RUNS) - usual
    return (jump > needed) & (values - usual > needed), (shift > needed) & (jump > ABRUPT * shift)


def _marked(cells: Flags) -> tuple[Ints, Ints]:
    """As `np.nonzero`, which is many times slower on a matrix than on a vector."""
    return np.divmod(np.flatnonzero(cells), cells.shape[1])


def _recovery(excess: Floats, line: Floats, certain: Flags) -> Ints:
    """Return the first run from which a series stays under the line for a while, or up to its newest run."""
    good, bad = excess <= line[:, None], excess > line[:, None]
    holds = good[:, :-LASTING_RUNS].copy()
    for later in range(1, LASTING_RUNS):
        holds &= ~bad[:, later : later - LASTING_RUNS]
    holds &= good[:, 1 : 1 - LASTING_RUNS] | certain[:, :-LASTING_RUNS]
    holds[:, 0] = False
    return np.where(holds.any(axis=1), holds.argmax(axis=1), NEVER)


def _lost_in_noise(excess: Floats, onsets: Onsets) -> Ints:
    """Return the run at which a series proves too noisy to tell its two levels apart, or NEVER.

    A few lucky runs can make a noisy series look steady, and set a level that it never returns to.
    """
    lost = np.full(len(excess), NEVER)
    needed = np.where(onsets.run < MIN_RUNS, SIGNIFICANCE, _DISTINCT)
    for count in reversed([count for count in _REVIEWS if count <= excess.shape[1]]):
        since = excess[:, :count]
        # The standard error of a median is about 1.25 times that of a mean.
        error = 1.25 * robust.deviation(since) * np.sqrt(1 / np.minimum(onsets.run, LEVEL_RUNS) + 1 / count)
        lost[~np.isnan(since[:, -1]) & (robust.median(since) < needed * error)] = count - 1
    return lost


def _judged(
    runs: SeriesRuns, row: Ints, run: Ints, min_effect: float, fallback: Floats, spread: Floats | None
) -> Onsets:
    """Keep the moves that a comparison with the run before calls a regression, on that series alone."""
    past = runs.window(row, run - WINDOW, WINDOW + 1)
    values = _as_values(past, past[:, -1])
    repeats = None
    if spread is not None:
        so_far = np.arange(spread.shape[1]) <= runs.column(row, run)[:, None]
        repeats = robust.median(np.where(so_far, spread[row], np.nan))
    verdict = judge(
        values[:, :-1],
        values[:, -2],
        values[:, -1],
        min_effect=min_effect,
        fallback=fallback,
        spread=repeats,
    )
    threshold = np.log1p(verdict.threshold)
    usual, base = robust.median(past[:, -LEVEL_RUNS - 1 : -1]), past[:, -2]
    # After a recent first drop, the second is measured from where the first one left the series.
    level = np.where(base - usual > threshold, base, usual)
    keep = verdict.moved & ~_early_noise(runs, row, past[:, -1] - level, verdict.basis != Basis.OWN_NOISE)
    return Onsets(row, run, level, threshold, np.ones_like(row)).where(keep)


def _early_noise(runs: SeriesRuns, row: Ints, move: Floats, short: Flags) -> Flags:
    """Find the moves that passed a fixed threshold while history was short, and then proved to be usual."""
    first = runs.window(row[short], np.zeros_like(row[short]), 2 * MIN_RUNS)
    usual = np.zeros_like(short)
    usual[short] = move[short] < ALONE * estimate_noise(_as_values(first, first[:, 0]))
    return usual & (move < DOUBLED)


def _stepped(runs: SeriesRuns, row: Ints, run: Ints, horizon: int, min_effect: float) -> Onsets:
    around = runs.window(row, run - WINDOW, WINDOW + horizon)
    shift = robust.median(around[:, WINDOW:]) - robust.median(around[:, WINDOW - LEVEL_RUNS : WINDOW])
    likely = shift > np.maximum(_WORTH_JUDGING * robust.deviation(around), np.log1p(min_effect))
    row, run, around = row[likely], run[likely], around[likely]
    anchor = around[:, WINDOW]
    steps = find_steps(_as_values(around, anchor), min_effect=min_effect)
    here = (steps.at == WINDOW) & (steps.after > steps.before)
    found, before, after = steps.row[here], np.log(steps.before[here]), np.log(steps.after[here])
    return Onsets(
        row[found], run[found], before + anchor[found], (after - before) / 2, np.full(len(found), horizon)
    )


def _near(known: Onsets, row: Ints, run: Ints, width: int) -> Flags:
    stride = width + LASTING_RUNS
    reach = np.arange(1 - LASTING_RUNS, LASTING_RUNS)
    return np.isin(row * stride + run, (known.row * stride + known.run)[:, None] + reach)


def _rough_noise(values: Floats) -> Floats:
    """Return, per run, the deviation of the runs before its block; 0 in the first, which is short."""
    noise = np.zeros(values.shape, values.dtype)
    for start in [2 * LASTING_RUNS, WINDOW // 2, *range(WINDOW, values.shape[1], WINDOW)]:
        recent = values[:, max(start - WINDOW, 0) : start]
        noise[:, start : start + WINDOW] = robust.deviation(recent)[:, None]
    return noise


def _as_values(scaled: Floats, anchor: Floats) -> Floats:
    return np.asarray(np.exp(np.clip(scaled - anchor[:, None], -_LARGEST, _LARGEST)))


def _padded(values: Floats, before: int, after: int) -> Floats:
    return np.pad(values, ((0, 0), (before, after)), constant_values=np.nan)
