"""What a range stands for. Its runs are of different code, so they need not all be at one level.

    base  100 100 100 300 300 300 300    an outage: what came before and after it was near 100
    head  100 100 100 100 120 120 120    a step: the last three runs agree

The medians are 300 and 100. The levels are 100 and 120.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchlens.compare.window import Window
from benchlens.metrics import Metric
from benchlens.stats import robust
from benchlens.stats.change import ENOUGH_RUNS, Shift, shift_between
from benchlens.stats.history import Flags, Floats, Ints

_APART = 3  # deviations, for a run to be at another level
_RUNS_BEFORE = 7  # tell the level that the earlier side came from


class Levels(NamedTuple):
    values: Floats  # with each side's column at its level
    kept: Flags  # false for the runs at another level
    usual: Floats  # the middle one of the two medians and the level before them
    deviation: Floats  # from one run to the next, on the scale of `robust.relative`
    other_runs: Ints  # before and between the sides, which tell the deviation too


def levels_in(window: Window, values: Floats, metric: Metric) -> Levels:
    """A side stands for its median, unless three of its runs hold a level that says more."""
    sides = sorted([(window.base, window.base_runs), (window.head, window.head_runs)])
    (earlier, first), (later, second), past = *sides, range(window.past - 1)
    before = robust.median(robust.latest(values[:, past], _RUNS_BEFORE))
    middle = np.median([before, values[:, earlier], values[:, later]], axis=0)
    usual = np.where(np.isnan(middle), values[:, earlier], middle)
    scaled = robust.relative(np.column_stack([values, usual]))
    between = range(earlier + 1, later)
    spans = [*past, *first, *between, *second], [*first, *second]  # a series may have grown noisier of late
    deviation = np.fmax(*(robust.deviation(robust.latest(scaled[:, span], len(span))) for span in spans))
    apart = np.fmax(_APART * deviation, np.log1p(metric.min_effect))[:, None] - robust.ROUNDING

    def away(columns: list[int], level: int) -> Floats:
        """Return 1 for a run above the level, -1 for one below, 0 for one at it, and NaN for a gap."""
        distance = scaled[:, columns] - scaled[:, [level]]
        return np.asarray(np.sign(distance) * (np.abs(distance) >= apart))

    def beside_an_outage(side: int, runs: list[int]) -> Flags:
        """Mark the runs that are nearer the usual level than a median which is far from it."""
        nearer = np.abs(scaled[:, runs] - scaled[:, [-1]]) < np.abs(scaled[:, runs] - scaled[:, [side]])
        return np.asarray(nearer & (away([side], -1) != 0))

    off = away(second, later)
    back = (off == 0) | (off == -robust.latest(off, 1))
    since_a_step = ~np.maximum.accumulate(back[:, ::-1], axis=1)[:, ::-1] & ~np.isnan(off)
    recovered = beside_an_outage(later, second)
    recovered &= (
        robust.median(robust.latest(np.where(np.isnan(off), np.nan, recovered), ENOUGH_RUNS))[:, None] == 1
    )
    at_the_end = np.where(since_a_step.sum(axis=1, keepdims=True) >= ENOUGH_RUNS, since_a_step, recovered)

    values, kept = values.copy(), np.ones(values.shape, bool)
    for (side, runs), other in zip(sides, [beside_an_outage(earlier, first), at_the_end], strict=True):
        holds, near = (other.sum(axis=1) >= ENOUGH_RUNS) & window.of_commits, away(runs, side) == 0
        kept[:, runs] = np.where(holds[:, None], other, near | (near.sum(axis=1) < ENOUGH_RUNS)[:, None])
        values[holds, side] = robust.median(np.where(other, values[:, runs], np.nan)[holds])
    return Levels(values, kept, usual, deviation, robust.count(values[:, [*past, *between]]))


def shift_at_levels(window: Window, levels: Levels, runs: Floats) -> tuple[Shift, Ints]:
    """Return the shift between those of base's and head's `runs` that are kept, and their numbers."""
    kept = np.where(levels.kept[:, [*window.base_runs, *window.head_runs]], runs, np.nan)
    sides = np.split(kept, [len(window.base_runs)], axis=1)
    shift, counts = shift_between(*sides), np.array([robust.count(side) for side in sides])
    # The kept runs were chosen for agreeing, so all runs tell the noise. A median move wastes half of them.
    error = np.fmax(shift.error, levels.deviation * np.sqrt((1 / np.maximum(counts, 1)).sum(axis=0)))
    return replace(shift, error=error, freedom=shift.freedom + levels.other_runs // 2), counts
