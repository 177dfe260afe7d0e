"""What "change" and "worse" mean, for comparisons, steps, periods and alerts alike."""

import numpy as np
from numpy.typing import NDArray

from benchlens.metrics import Metric
from benchlens.stats.history import Floats
from benchlens.stats.summary import ratio
from benchlens.verdict_types import Verdict

# A mean of many models is quieter than any one of them, so this share of a model's minimum effect is news.
MEAN_EFFECT_SHARE = 0.6
FEWEST_IN_MEAN = 5  # a mean of fewer models says nothing that they do not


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
