"""Series that crept past the gate's size in moves that were each too small to be a step."""

from typing import NamedTuple

import numpy as np

from benchlens.alerts.series_runs import SeriesRuns, stretches
from benchlens.metrics import Metric
from benchlens.stats import robust
from benchlens.stats.history import Floats, Ints
from benchlens.stats.noise import LEVEL_RUNS

_NEARLY_ALL = 0.99  # a higher-is-better metric cannot fall by more
_BEYOND_NOISE = 6.0  # deviations; the best level of a long history is itself a lucky one
_CANDIDATE = 0.7  # of the gate
_STEP = 2.5  # deviations; a move this large from one level to the next is a step, and is left out
_SET_OUT = 0.25  # of the needed rise: a drift runs from where it last was this near to its best level


class Drifts(NamedTuple):
    """An entry per drift. All but `row` and `rise` count the runs of its series."""

    row: Ints
    start: Ints  # the last run near the old level
    crossed: Ints  # the first run at which the rise was large enough
    stop: Ints  # the first run back near the old level, or the number of runs
    rise: Floats  # at the last bad run
    peak: Floats


def find_drifts(runs: SeriesRuns, metric: Metric) -> Drifts:
    """Follow each series' running median without its steps, and measure it from its best level so far."""
    gate = -np.log1p(-min(metric.gate, _NEARLY_ALL)) if metric.sign > 0 else np.log1p(metric.gate)
    rows = _candidates(runs, gate)
    values = runs.values[rows]
    level = robust.running_median(values, LEVEL_RUNS) if len(rows) else np.zeros((0, 1))
    noise = robust.deviation(values)[:, None]
    moves = np.diff(level, axis=1, prepend=level[:, :1])
    # A median passes a step in one large move, and in small ones around it that would add up.
    step = np.abs(moves) > np.maximum(_STEP * noise, metric.min_effect)
    padded = np.pad(step, ((0, 0), (2, 2)))
    near_step = np.any([padded[:, shift : shift + step.shape[1]] for shift in range(LEVEL_RUNS)], axis=0)
    crept = np.cumsum(np.where(near_step, 0, moves), axis=1)
    # A step back counts, though: it is how a drift gets fixed.
    rise = np.minimum(_above_best(crept), _above_best(level))
    needed = np.maximum(gate, _BEYOND_NOISE * noise)

    found = []
    far = np.flatnonzero((rise > needed).any(axis=1))
    place, starts, stops = stretches(rise[far] > _SET_OUT * needed[far])
    for row, start, stop in zip(far[place], starts, stops, strict=True):
        own = rise[row, start:stop]
        if own.max() > needed[row, 0]:
            crossed = start + (own > needed[row, 0]).argmax()
            # A median is known once the last of its runs is in, and describes the middle one.
            known = LEVEL_RUNS - 1
            found.append(
                (rows[row], start - 1 + known // 2, crossed + known, stop + known, own[-1], own.max())
            )
    columns = np.array(found).reshape(-1, len(Drifts._fields)).T
    return Drifts._make([*columns[:4].astype(int), *columns[4:]])


def _candidates(runs: SeriesRuns, gate: float) -> Ints:
    """Return the rows worth following, by the means of blocks of runs, which is far cheaper."""
    whole = runs.width // LEVEL_RUNS * LEVEL_RUNS
    if whole < 2 * LEVEL_RUNS:
        return np.empty(0, int)
    blocks = np.mean([runs.values[:, shift:whole:LEVEL_RUNS] for shift in range(LEVEL_RUNS)], axis=0)
    newest = runs.values[np.arange(len(blocks)), runs.length - 1]
    return np.flatnonzero((_above_best(np.column_stack([blocks, newest])) > _CANDIDATE * gate).any(axis=1))


def _above_best(level: Floats) -> Floats:
    return np.asarray(level - np.fmin.accumulate(level, axis=1))
