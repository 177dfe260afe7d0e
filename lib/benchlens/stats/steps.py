"""How a level changed: in steps, found by binary segmentation, or by drift. See docs/method.md."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchlens.stats import robust
from benchlens.stats.history import Flags, Floats, Ints
from benchlens.stats.levels import HOLDS, levels_of, padded_with_ends

MIN_EFFECT = 0.015
MIN_RUNS = 3  # at each level
SMOOTHING = 2 * HOLDS - 1
SIGNIFICANCE = 4.5  # standard errors
OBVIOUS = 6.0  # deviations; a jump this large is a candidate whatever the rest of the series does
RARE = 0.15  # unless more than this share of the series' moves are half as large
LEVEL_RUNS = 30  # a level is the median of at most this many runs next to the step
ABRUPT = 0.4  # the share of a step that must happen from one run to the next
FAR = 2.5  # deviations; a level that moves this far at one run has not drifted
CHUNK_CELLS = 120_000  # bounds memory
_LARGEST = 50.0  # keeps exp() finite for a series that is not on a logarithmic scale


class Steps(NamedTuple):
    """An entry per step, ordered by row and then by time."""

    row: Ints
    at: Ints  # the column of the first point at the new level
    previous: Ints  # the column of the last real point before it
    before: Floats
    after: Floats


def find_steps(values: Floats, *, min_effect: float = MIN_EFFECT) -> Steps:
    """Find the abrupt, lasting changes of more than `min_effect` in each row, across gaps."""
    rows = np.flatnonzero(np.isfinite(values).sum(axis=1) >= 2 * MIN_RUNS)
    if not len(rows):
        return Steps(rows, rows, rows, np.empty(0), np.empty(0))
    size = max(CHUNK_CELLS // values.shape[1], 1)
    parts = [_scan(values, rows[first : first + size], min_effect) for first in range(0, len(rows), size)]
    return Steps._make(map(np.concatenate, zip(*parts, strict=True)))


def step_of_each_move(runs: Floats, levels: Floats, min_effect: float) -> Ints:
    """Return, for each run, the run of the step that its level's move is part of; -1 where the level drifts.

    `runs` are on the scale of `robust.relative`. A move too large for noise is a step wherever it lies.
    """
    moves = np.abs(np.diff(levels, axis=1, prepend=levels[:, :1]))
    jumps = moves > np.maximum(FAR * robust.deviation(runs), min_effect)[:, None]
    step = np.where(jumps, np.arange(runs.shape[1]), -1)
    found = find_steps(as_values(runs, runs[:, 0]), min_effect=min_effect / 2)
    # In noise a level takes a few runs to follow a step.
    around = np.clip(found.at[:, None] + np.arange(-1, HOLDS), 0, runs.shape[1] - 1)
    step[found.row[:, None], around] = found.at[:, None]
    return step


def since_when(level: Floats, step: Ints) -> tuple[int, bool]:
    """Return the run since which a level has been higher, and whether it drifted there.

    Only what lasted to the end counts, so an outage that was fixed is not the step. `step` is a row of
    `step_of_each_move`.
    """
    lasting = np.maximum(np.minimum.accumulate(level[::-1])[::-1] - level[0], 0)
    by_step = np.bincount(np.clip(step, 0, len(step) - 1), np.diff(lasting, prepend=0))
    if 2 * by_step[1:].sum() > lasting[-1]:
        return int(by_step[1:].argmax()) + 1, False
    return set_out(lasting, lasting[-1]) + 1, True


def set_out(rise: Floats, size: float) -> int:
    """Return the last run before a drift that rose by `size`, from a line through the middle of its way."""
    late = int((rise >= 0.75 * size).argmax())
    early = int(np.flatnonzero(rise[:late] <= 0.25 * size).max(initial=0))
    return max(early - (late - early - 1) // 2, 0)


def as_values(scaled: Floats, anchor: Floats) -> Floats:
    """Return positive values, 1 at each row's anchor, whose logarithms differ as `scaled` does."""
    return np.asarray(np.exp(np.clip(scaled - anchor[:, None], -_LARGEST, _LARGEST)))


def trend_of(runs: Floats, levels: Floats, deviation: Floats) -> Floats:
    """Return the typical value at each run: the median of the runs around it, without excursions."""
    ordinary = np.where(np.abs(runs - levels) > OBVIOUS * deviation[:, None], levels, runs)
    return robust.running_median(padded_with_ends(ordinary, SMOOTHING // 2), SMOOTHING)


class _Spans(NamedTuple):
    """Stretches of a matrix: the columns from `start` up to `stop` of each `row`."""

    row: Ints
    start: Ints
    stop: Ints

    @property
    def length(self) -> Ints:
        return self.stop - self.start

    def where(self, keep: Flags) -> "_Spans":
        return _Spans(self.row[keep], self.start[keep], self.stop[keep])

    def cut(self, matrix: Floats, fill: float = np.nan) -> Floats:
        """Return a row per span, filled up to a common length."""
        offsets = np.arange(self.length.max(initial=1))
        flat = np.append(matrix, np.empty(len(offsets)))
        cells: Floats = sliding_window_view(flat, len(offsets))[self.row * matrix.shape[1] + self.start]
        cells[offsets >= self.length[:, None]] = fill
        return cells

    def median(self, matrix: Floats) -> Floats:
        return robust.median(self.cut(matrix))


def _scan(values: Floats, rows: Ints, min_effect: float) -> Steps:
    """Find the steps of some rows. Positions count real points only, until the last lines."""
    chunk = values[rows]
    packed = robust.earliest(chunk, chunk.shape[1])
    scaled, length = robust.relative(packed), robust.count(packed)
    levels, deviation = levels_of(scaled), robust.deviation(scaled)
    # Pulling each point near to the trend takes out outliers, and keeps a step sharp.
    trend = trend_of(scaled, levels, deviation)
    calm = np.clip(scaled, trend - deviation[:, None], trend + deviation[:, None])

    splits = _segment(calm, length, deviation, min_effect)
    jumps = _obvious_jumps(scaled, calm, length, np.maximum(OBVIOUS * deviation, min_effect))
    row, at = np.divmod(np.union1d(splits, jumps), calm.shape[1])
    row, at = _pinpoint(scaled, levels, *_sides(row, at, length), min_effect)

    before, after = (side.median(packed) for side in _sides(row, at, length))
    large = _exceeds(np.diff(robust.relative(np.column_stack([before, after])))[:, 0], min_effect)
    # A bend in a drift also splits a series well, but nothing happens at that one run.
    abrupt = (packed[row, at] - packed[row, at - 1]) * (after - before) > ABRUPT * (after - before) ** 2
    keep = large & abrupt & (at >= MIN_RUNS) & (at <= length[row] - MIN_RUNS)

    point = ((np.cumsum(length) - length)[row] + at)[keep]
    previous, at = np.flatnonzero(np.isfinite(chunk))[np.stack([point - 1, point])] % chunk.shape[1]
    return Steps(rows[row[keep]], at, previous, before[keep], after[keep])


def _wander(calm: Floats, length: Ints) -> Floats:
    """Return each row's deviation between points a few runs apart, as neighbours often err together."""
    lag = np.clip(length // 16, 1, 5)
    later = _Spans(np.arange(len(calm)), lag, length).cut(calm)
    moves = np.abs(later - calm[:, : later.shape[1]])
    # Above the median, so that a second mode counts. Of normal moves, 70% are within 1.47 deviations.
    return robust.quantile(moves, 0.7) / 1.47


def _segment(calm: Floats, length: Ints, deviation: Floats, min_effect: float) -> Ints:
    """Split each row at its strongest step, then each part, while significant. Return flat indices."""
    # A periodic pattern can hide from `_wander`, but not from both estimates.
    noise = np.maximum(_wander(calm, length), deviation / 2)
    needed = np.maximum(SIGNIFICANCE * noise, min_effect / 2)
    found = []
    spans = _Spans(np.arange(len(calm)), np.zeros_like(length), length)
    while len(spans.row):
        offset, strength = _strongest_step(spans.cut(calm, fill=0), spans.length)
        significant = strength > needed[spans.row]
        at = (spans.start + offset)[significant]
        row, start, stop = spans.where(significant)
        found.append(row * calm.shape[1] + at)
        spans = _Spans(np.tile(row, 2), np.concatenate([start, at]), np.concatenate([at, stop]))
        spans = spans.where(spans.length >= 2 * MIN_RUNS)
    return np.concatenate(found)


def _obvious_jumps(scaled: Floats, calm: Floats, length: Ints, size: Floats) -> Ints:
    """Return flat indices of what splitting overlooks: steps that cancel, as a regression and its fix do."""
    rare = (np.abs(np.diff(scaled, axis=1)) > size[:, None] / 2).sum(axis=1) <= RARE * length
    jumps = np.abs(np.diff(calm, axis=1, prepend=np.nan))
    return np.flatnonzero(jumps > np.where(rare, size, np.inf)[:, None])


def _strongest_step(points: Floats, length: Ints) -> tuple[Ints, Floats]:
    """Return where one step fits each row best, and the root of the squared error that it removes.

    Where a straight line fits better than any step, the step is fitted on top of that line.
    """
    n = length[:, None].astype(float)
    k = np.minimum(np.arange(1.0, points.shape[1] + 1), n)
    sums = np.cumsum(points, axis=1)
    sums -= k * (sums[:, -1:] / n)
    weight = k * (n - k) / n
    weight[weight < MIN_RUNS * (n - MIN_RUNS) / n] = np.inf  # too near an end
    gain = sums**2 / weight

    line_norm = n * (n**2 - 1) / 12
    slope = -sums.sum(axis=1, keepdims=True) / line_norm
    drifts = (slope**2 * line_norm)[:, 0] > gain.max(axis=1)
    line_sums = k[drifts] * (k[drifts] - n[drifts]) / 2
    unexplained = sums[drifts] - slope[drifts] * line_sums
    gain[drifts] = unexplained**2 / (weight[drifts] - line_sums**2 / line_norm[drifts])
    best = gain.argmax(axis=1)
    return best + 1, np.sqrt(gain[np.arange(len(gain)), best])


def _sides(row: Ints, at: Ints, length: Ints) -> tuple[_Spans, _Spans]:
    """Return the runs just before and just after each step, short of the neighbouring steps."""
    start = np.where(np.diff(row, prepend=-1) == 0, np.roll(at, 1), 0)
    stop = np.where(np.diff(row, append=-1) == 0, np.roll(at, -1), length[row])
    return (
        _Spans(row, np.maximum(start, at - LEVEL_RUNS), at),
        _Spans(row, at, np.minimum(stop, at + LEVEL_RUNS)),
    )


def _pinpoint(
    scaled: Floats, levels: Floats, before: _Spans, after: _Spans, min_effect: float
) -> tuple[Ints, Ints]:
    """Drop the slight steps, and move each other one to where the points lie nearest to their levels."""
    old, new = before.median(scaled)[:, None], after.median(scaled)[:, None]
    around = before._replace(stop=after.stop)
    points = around.cut(scaled)
    cost = np.cumsum(np.abs(points - old) - np.abs(points - new), axis=1)
    inside = np.arange(1, points.shape[1] + 1) < around.length[:, None]
    at = around.start + np.where(inside, cost, np.inf).argmin(axis=1) + 1
    change = (new - old)[:, 0]
    # If the series came all the way back soon after, that was an excursion, and the level jumps later.
    soon = np.minimum(at[:, None] + np.arange(-1, HOLDS), levels.shape[1] - 1)
    jumps = np.diff(levels[around.row[:, None], soon]) * change[:, None] > (1 - ABRUPT) * change[:, None] ** 2
    at += jumps.argmax(axis=1)
    large = _exceeds(change, min_effect)
    return _merge_close(around.row[large], at[large], np.abs(change[large]))


def _merge_close(row: Ints, at: Ints, size: Floats) -> tuple[Ints, Ints]:
    """Sort the steps, and keep the larger of any two that leave no lasting level between them."""
    order = np.lexsort((at, row))
    row, at, size = row[order], at[order], size[order]
    close = np.flatnonzero((np.diff(row) == 0) & (np.diff(at) < MIN_RUNS))
    smaller = close + (size[close] >= size[close + 1])
    return np.delete(row, smaller), np.delete(at, smaller)


def _exceeds(change: Floats, min_effect: float) -> Flags:
    exceeds: Flags = np.abs(change) > np.log1p(min_effect) + robust.ROUNDING
    return exceeds
