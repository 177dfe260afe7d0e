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
_FEW_DISTANCES = 10  # with only so many to go by, in all series together, an outlier must be twice as far
_ROUNDED = 0.03  # what rounding may hide in runs that give equal numbers
_RUINED = 3.0  # times the change
_PAIRING = 1.5  # how many times narrower pairs must make the interval, so that chance seldom chooses them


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
    ranks_agree: Flags  # head's runs also rank beyond base's, with all but ruined runs

    def margin(self, tail: Floats | float = TAIL) -> Floats:
        return np.minimum(t_quantile(tail, self.freedom) * self.error, robust.WIDEST)


def shift_between(base: Floats, head: Floats) -> Shift:
    """`base` and `head` have a row per series and a column per run, with NaN for a gap."""
    size = robust.median(head) - robust.median(base)
    error, freedom, usual = _error_of_medians(base, head)
    # A run far beyond both sides says nothing of their order. One that lies among the other side's does.
    reach = np.maximum(usual, _RUINED * np.abs(size))[:, None]
    sound = (np.where(np.abs(_centred(side)) <= reach, side, np.nan) for side in (base, head))
    score = _rank_score(*sound)
    if base.shape == head.shape and base.shape[1] > ENOUGH_RUNS:
        # Where the sides took turns on a machine that drifts, each pair of runs differs steadily.
        pairs = head - base
        paired, fewer, _ = _error_of_medians(pairs)
        paired += np.abs(robust.median(pairs) - size) / NORMAL_MARGIN
        narrower = _PAIRING * paired * t_quantile(TAIL, fewer) < error * t_quantile(TAIL, freedom)
        narrower &= (count := robust.count(pairs)) > ENOUGH_RUNS
        signs = np.nansum(np.sign(pairs), axis=1) / np.sqrt(np.maximum(count, 1))
        error, score = np.where(narrower, [paired, signs], [error, score])
        freedom = np.where(narrower, fewer, freedom)
    return Shift(size, error, freedom, score * np.sign(size) >= NORMAL_MARGIN)


def _error_of_medians(*groups: Floats) -> tuple[Floats, Ints, Floats]:
    """Return the standard error of the groups' medians together, its freedom, and how far usual runs lie."""
    off = [np.abs(_centred(group)) for group in groups]
    distances = np.hstack(off)
    middle = robust.median(np.where(distances > 0, distances, np.nan))
    middle = np.fmin(middle, np.fmax(robust.quantile(distances, 0.75), _ROUNDED))  # if most runs are equal
    # A slow machine ruins a run now and then. It has its vote in the median, but does not widen the interval.
    usual = _OUTLIER * _at_least_typical(np.nan_to_num(middle))
    usual *= 1 + _FEW_DISTANCES / max(int(robust.count(distances).sum()), 1)
    counts = np.array([(group <= usual[:, None]).sum(axis=1) for group in off])
    freedom = counts.sum(axis=0) - len(groups)
    squares = np.where(distances <= usual[:, None], distances**2, 0).sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        deviation = _at_least_typical(np.sqrt(squares / np.where(freedom > 0, freedom, np.nan)))
        # The median of many runs varies more than their mean does: up to π/2 times, in variance.
        variances = (1 + (np.pi / 2 - 1) * np.maximum(1 - ENOUGH_RUNS / counts, 0)) / counts
        return deviation * np.sqrt(variances.sum(axis=0)), freedom, usual


def _centred(values: Floats) -> Floats:
    return values - robust.median(values)[:, None]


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
