"""Lasting changes of level, by binary segmentation on cumulative sums. See docs/method.md."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from benchlens.analysis import robust
from benchlens.analysis.history import Flags, Floats, Ints

MIN_EFFECT = 0.015
MIN_RUNS = 3  # at each level
SMOOTHING = 9  # an excursion shorter than half of this is an outlier
SIGNIFICANCE = 4.5  # standard errors
LEVEL_RUNS = 30  # a level is the median of at most this many runs next to the step
NEAR_RUNS = 4  # half of a step must show within this many runs on each side
END_RUNS = 9  # the level at an end of the range is the median of at most this many
CHUNK_CELLS = 50_000  # bounds memory, and keeps the work in the processor's cache


@dataclass(frozen=True, eq=False)
class Steps:
    """An entry per step, ordered by row and then by time."""

    row: Ints
    at: Ints  # the column of the first point at the new level
    previous: Ints  # the column of the last real point before it
    before: Floats
    after: Floats


@dataclass(frozen=True, eq=False)
class NetChange:
    """An entry per series; the levels are NaN for a series with no point."""

    start: Floats
    end: Floats
    beyond_noise: Flags


def find_steps(values: Floats, *, min_effect: float = MIN_EFFECT) -> Steps:
    """Find the abrupt, lasting changes of more than `min_effect` in each row, across gaps."""
    rows = np.flatnonzero(np.isfinite(values).sum(axis=1) >= 2 * MIN_RUNS)
    if not len(rows):
        return Steps(rows, rows, rows, np.empty(0), np.empty(0))
    size = max(CHUNK_CELLS // values.shape[1], 1)
    parts = [_scan(values, rows[first : first + size], min_effect) for first in range(0, len(rows), size)]
    return Steps(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Steps)))


def net_change(values: Floats, *, min_effect: float) -> NetChange:
    """Compare each row's level at the end of the range with that at the start, however it got there."""
    packed = robust.earliest(values, max(values.shape[1], 1))
    scaled = robust.relative(packed)
    rows, length = np.arange(len(packed)), robust.count(packed)
    # A tenth of the range at each end, so that little of a drift is averaged away.
    runs = np.minimum(np.clip(length // 10, MIN_RUNS, END_RUNS), (length + 1) // 2)
    first, last = _Spans(rows, np.zeros_like(rows), runs), _Spans(rows, length - runs, length)

    change = np.abs(last.median(scaled) - first.median(scaled))
    # The standard error of a median is about 1.25 times that of a mean.
    error = 1.25 * robust.deviation(scaled) * np.sqrt(2 / np.maximum(runs, 1))
    beyond = change > np.maximum(3 * error, np.log1p(min_effect)) + robust.ROUNDING
    return NetChange(first.median(packed), last.median(packed), beyond & (runs >= MIN_RUNS))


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
        cells = matrix.take((self.row * matrix.shape[1] + self.start)[:, None] + offsets, mode="clip")
        return np.where(offsets < self.length[:, None], cells, fill)

    def median(self, matrix: Floats) -> Floats:
        return robust.median(self.cut(matrix))


def _scan(values: Floats, rows: Ints, min_effect: float) -> Steps:
    """Find the steps of some rows. Positions count real points only, until the last lines."""
    chunk = values[rows]
    packed = robust.earliest(chunk, chunk.shape[1])
    scaled, length = robust.relative(packed), robust.count(packed)
    calm = _without_outliers(scaled, length)

    row, at = _propose(calm, length)
    for refine in (True, False):
        before, after = _sides(row, at, length)
        old, new = before.median(scaled), after.median(scaled)
        if refine:
            at = _pinpoint(scaled, _Spans(row, before.start, after.stop), old, new)
        keep = np.abs(new - old) > np.log1p(min_effect) + robust.ROUNDING
        if not refine:
            keep &= _is_abrupt(calm, before, after, new - old)
        row, at = np.divmod(np.unique((row * chunk.shape[1] + at)[keep]), chunk.shape[1])

    before, after = before.where(keep), after.where(keep)
    columns = np.nonzero(np.isfinite(chunk))[1]
    point = (np.cumsum(length) - length)[row] + at
    return Steps(rows[row], columns[point], columns[point - 1], before.median(packed), after.median(packed))


def _without_outliers(scaled: Floats, length: Ints) -> Floats:
    """Pull each point to within one deviation of the running median, which keeps a step sharp."""
    edge = SMOOTHING // 2
    first = robust.median(scaled[:, :MIN_RUNS])
    last = _Spans(np.arange(len(scaled)), length - MIN_RUNS, length).median(scaled)
    padded = np.hstack([np.tile(first[:, None], edge), scaled, np.tile(last[:, None], edge)])
    trend = robust.running_median(np.where(np.isnan(padded), last[:, None], padded), SMOOTHING)
    reach = robust.deviation(scaled)[:, None]
    return np.clip(scaled, trend - reach, trend + reach)


def _wander(calm: Floats, length: Ints) -> Floats:
    """Return each row's deviation between points a few runs apart, as neighbours often err together."""
    lag = np.clip(length // 16, 1, 5)
    later = _Spans(np.arange(len(calm)), lag, length).cut(calm)
    moves = np.abs(later - calm[:, : later.shape[1]])
    return robust.median(moves) / robust.MEDIAN_MOVE


def _propose(calm: Floats, length: Ints) -> tuple[Ints, Ints]:
    """Split each row at its strongest step, then each part, until none is significant."""
    needed = SIGNIFICANCE * _wander(calm, length) + robust.ROUNDING
    spans = _Spans(np.arange(len(calm)), np.zeros_like(length), length)
    found = []
    while len(spans.row):
        offset, strength = _strongest_step(spans.cut(calm, fill=0), spans.length)
        significant = strength > needed[spans.row]
        at = (spans.start + offset)[significant]
        row, start, stop = spans.where(significant)
        found.append(row * calm.shape[1] + at)
        spans = _Spans(np.tile(row, 2), np.concatenate([start, at]), np.concatenate([at, stop]))
        spans = spans.where(spans.length >= 2 * MIN_RUNS)
    return np.divmod(np.sort(np.concatenate(found)), calm.shape[1])


def _strongest_step(points: Floats, length: Ints) -> tuple[Ints, Floats]:
    """Return where one step fits each row best, and the root of the squared error that it removes.

    Where a straight line fits better than any step, the step is fitted on top of that line.
    """
    n, k = length[:, None].astype(float), np.arange(1.0, points.shape[1] + 1)
    sums = np.cumsum(points, axis=1)
    sums -= k * (sums[:, -1:] / n)
    allowed = (k >= MIN_RUNS) & (k <= n - MIN_RUNS)
    weight = np.where(allowed, k * (n - k) / n, np.inf)
    gain = sums**2 / weight

    line_norm = n * (n**2 - 1) / 12
    slope = -np.sum(sums, axis=1, where=k < n, keepdims=True) / line_norm
    drifts = (slope**2 * line_norm)[:, 0] > gain.max(axis=1)
    line_sums = k * (k - n[drifts]) / 2
    unexplained = sums[drifts] - slope[drifts] * line_sums
    gain[drifts] = unexplained**2 / (weight[drifts] - line_sums**2 / line_norm[drifts])
    return gain.argmax(axis=1) + 1, np.sqrt(gain.max(axis=1))


def _sides(row: Ints, at: Ints, length: Ints) -> tuple[_Spans, _Spans]:
    """Return the runs just before and just after each step, short of the neighbouring steps."""
    start = np.where(np.diff(row, prepend=-1) == 0, np.roll(at, 1), 0)
    stop = np.where(np.diff(row, append=-1) == 0, np.roll(at, -1), length[row])
    return (
        _Spans(row, np.maximum(start, at - LEVEL_RUNS), at),
        _Spans(row, at, np.minimum(stop, at + LEVEL_RUNS)),
    )


def _pinpoint(scaled: Floats, around: _Spans, old: Floats, new: Floats) -> Ints:
    """Return the split that leaves the points nearest to their level, by absolute error."""
    points = around.cut(scaled)
    cost = np.cumsum(np.abs(points - old[:, None]) - np.abs(points - new[:, None]), axis=1)
    inside = np.arange(1, points.shape[1] + 1) < around.length[:, None]
    at: Ints = around.start + np.where(inside, cost, np.inf).argmin(axis=1) + 1
    return at


def _is_abrupt(calm: Floats, before: _Spans, after: _Spans, change: Floats) -> Flags:
    """Return which changes show right at the step, unlike a bend in a drift, and last on both sides."""
    just_before = before._replace(start=np.maximum(before.start, before.stop - NEAR_RUNS))
    just_after = after._replace(stop=np.minimum(after.stop, after.start + NEAR_RUNS))
    jump = just_after.median(calm) - just_before.median(calm)
    lasting = np.minimum(before.length, after.length) >= MIN_RUNS
    abrupt: Flags = lasting & (jump * np.sign(change) > np.abs(change) / 2)
    return abrupt
