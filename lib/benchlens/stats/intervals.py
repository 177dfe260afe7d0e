"""How far a change is pinned down by separate runs of each side. docs/method.md explains the rule."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from benchlens.stats import robust
from benchlens.stats.history import Flags, Floats, Ints

TAIL, NORMAL_MARGIN = 0.025, 1.96  # of a 95% interval
ENOUGH_RUNS = 3  # on each side, for the runs to speak for themselves

_OUTLIER = 5.0  # median distances from a side's median


@dataclass(frozen=True, eq=False)
class Shift:
    """From base's runs to head's, on the scale of `robust.relative`. An entry per series."""

    size: Floats  # between the medians
    error: Floats  # its standard error; NaN without two runs on one side
    freedom: Ints
    ranks_agree: Flags  # head's runs also rank beyond base's, outliers included

    def margin(self, tail: Floats | float = TAIL) -> Floats:
        return np.minimum(t_quantile(tail, self.freedom) * self.error, robust.WIDEST)


def shift_between(base: Floats, head: Floats) -> Shift:
    """`base` and `head` have a row per series and a column per run, with NaN for a gap."""
    centres = [robust.median(side) for side in (base, head)]
    off = [side - centre[:, None] for side, centre in zip((base, head), centres, strict=True)]
    distances = np.abs(np.hstack(off))
    usual = _at_least_typical(np.nan_to_num(robust.median(np.where(distances > 0, distances, np.nan))))
    # A slow machine ruins a run now and then. It has its vote in the median, but does not widen the interval.
    kept = [np.abs(side) <= _OUTLIER * usual[:, None] for side in off]
    counts = np.array([side.sum(axis=1) for side in kept])
    freedom = counts.sum(axis=0) - 2
    squares = np.nansum(np.where(np.hstack(kept), distances, np.nan) ** 2, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        deviation = _at_least_typical(np.sqrt(squares / np.where(freedom > 0, freedom, np.nan)))
        error = deviation * np.sqrt((1 / counts).sum(axis=0))
    size = centres[1] - centres[0]
    return Shift(size, error, freedom, _rank_score(base, head) * np.sign(size) >= NORMAL_MARGIN)


def t_quantile(tail: Floats | float, freedom: Ints) -> Floats:
    """Return the value that Student's t exceeds that often, by Wallace's (1959) approximation."""
    freedom = np.maximum(freedom, 1)
    normal = -np.vectorize(NormalDist().inv_cdf, [float])(tail) * (8 * freedom + 3) / (8 * freedom + 1)
    return np.asarray(np.sqrt(freedom * np.expm1(np.minimum(normal**2 / freedom, robust.WIDEST))))


def _at_least_typical(scatter: Floats) -> Floats:
    """The few runs of some series agree by luck, so none is taken as steadier than the median one."""
    return np.maximum(scatter, np.nan_to_num(robust.median(scatter[None])))


def _rank_score(base: Floats, head: Floats) -> Floats:
    """Return the Mann-Whitney statistic in standard errors. Three runs beyond three others give 1.96."""
    wins = sum(np.nansum(np.sign(run[:, None] - base), axis=1) for run in head.T)
    one, other = robust.count(base), robust.count(head)
    return np.asarray(wins / np.sqrt(np.maximum(one * other * (one + other + 1) / 3, 1)))
