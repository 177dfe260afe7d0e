"""A run on demand from inside a regression's range says on which side its commit is, and no more."""

import numpy as np

from benchlens.metrics import Metric
from benchlens.stats import robust
from benchlens.stats.change import worsening
from benchlens.stats.history import Floats, History
from benchlens.stats.steps import MIN_RUNS

_REACH = 10  # regular commits, on each side


def values_with_votes(history: History, metric: Metric) -> Floats:
    """Return a metric's values, with each such result moved to the nearer of the two levels.

    Taken as it is, a noisy result between them would split one step into two.
    """
    values, on_demand = history.values(metric.name), history.commits["on_demand"].to_numpy()
    regular = np.flatnonzero(~on_demand)
    for column in np.flatnonzero(on_demand):
        rows, place = np.flatnonzero(~np.isnan(values[:, column]))[:, None], np.searchsorted(regular, column)
        earlier, later = (
            values[rows, regular[max(place - _REACH, 0) : place]],
            values[rows, regular[place : place + _REACH]],
        )
        good, bad = robust.median(robust.latest(earlier, MIN_RUNS)), robust.earliest(later, 1)[:, 0]
        low, own, high = robust.relative(np.column_stack([good, values[rows[:, 0], column], bad])).T
        to_good, to_bad = np.abs(own - low), np.abs(own - high)
        votes = (worsening(good, bad, metric) > metric.min_effect) & (
            np.minimum(to_good, to_bad) < np.abs(high - low)
        )
        values[rows[votes, 0], column] = np.where(to_good <= to_bad, good, bad)[votes]
    return values
