"""How large a change is, and how well separate runs pin it down. docs/method.md explains the rule."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from benchlens.metrics import Metric
from benchlens.stats import robust
from benchlens.stats.history import Flags, Floats, Ints
from benchlens.stats.summary import ratio
from benchlens.verdict_types import Verdict

# A mean of many models is quieter than any one of them, so this share of a model's minimum effect is news.
MEAN_EFFECT_SHARE = 0.6
FEWEST_IN_MEAN = 5  # a mean of fewer models says nothing that they do not

TAIL, NORMAL_MARGIN = 0.025, 1.96  # of a 95% interval
ENOUGH_RUNS = 3  # on each side, for the runs to speak for themselves

_OUTLIER = 5.0  # median distances from a side's median


def relative_change(base: Floats, head: Floats) -> Floats:
    """A rise is positive whatever the sign of the values. From a base of 0 the change is NaN."""
    return ratio(head - base, np.abs(base))


def worsening(base: Floats, head: Floats, metric: Metric) -> Floats:
    """Return the size of a move, positive when it is for the worse. Any move away from 0 counts as 100%.

    Size is time: a rate or speedup that falls to 1 / 1.1 is 10% worse, like a latency 10% higher.
    """
    plain = -metric.sign * np.where(base == 0, np.sign(head), relative_change(base, head))
    return np.where((metric.sign > 0) & (base > 0) & (head > 0), relative_change(head, base), plain)


def verdict_of_move(base: Floats, head: Floats, metric: Metric) -> NDArray[np.str_]:
    """Name moves that are known to be beyond noise."""
    worse = worsening(base, head, metric)
    return np.select([worse > 0, worse < 0], [Verdict.REGRESSED, Verdict.IMPROVED], Verdict.CHANGED)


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
    tails, which = np.unique(tail, return_inverse=True)
    normal = (
        -np.array([NormalDist().inv_cdf(one) for one in tails])[which] * (8 * freedom + 3) / (8 * freedom + 1)
    )
    return np.asarray(np.sqrt(freedom * np.expm1(np.minimum(normal**2 / freedom, robust.WIDEST))))


def _at_least_typical(scatter: Floats) -> Floats:
    """The few runs of some series agree by luck, so none is taken as steadier than the median one."""
    return np.maximum(scatter, np.nan_to_num(robust.median(scatter[None])))


def _rank_score(base: Floats, head: Floats) -> Floats:
    """Return the Mann-Whitney statistic in standard errors. Three runs beyond three others give 1.96."""
    wins = sum(np.nansum(np.sign(run[:, None] - base), axis=1) for run in head.T)
    one, other = robust.count(base), robust.count(head)
    return np.asarray(wins / np.sqrt(np.maximum(one * other * (one + other + 1) / 3, 1)))
