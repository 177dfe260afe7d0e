"""Which series are flaky: they keep failing briefly and recovering."""

from dataclasses import dataclass

import numpy as np

from benchlens.stats import robust
from benchlens.stats.history import Flags, Ints
from benchlens.stats.noise import WINDOW

BRIEF_RUNS = 2  # a break that lasts longer was probably fixed by someone
MIN_BLIPS = 2


@dataclass(frozen=True, eq=False)
class Flakiness:
    """An entry per series, over its latest reported runs."""

    flips: Ints  # changes between passing and failing
    flaky: Flags


def flakiness(ok: Flags, failed: Flags) -> Flakiness:
    """Find the series that keep breaking briefly and recovering. Runs without a result are skipped."""
    outcomes = robust.latest(np.where(ok | failed, failed, np.nan), WINDOW)
    turns = np.diff(outcomes, axis=1)
    breaks, recoveries = turns > 0, turns < 0
    just_broke = np.zeros_like(breaks)
    for age in range(1, BRIEF_RUNS + 1):
        just_broke[:, age:] |= breaks[:, :-age]
    blips = (recoveries & just_broke).sum(axis=1)
    # A series that has now failed for longer than a blip is broken, whatever it did before.
    stuck = (outcomes[:, -BRIEF_RUNS - 1 :] == 1).all(axis=1)
    return Flakiness(flips=(breaks | recoveries).sum(axis=1), flaky=(blips >= MIN_BLIPS) & ~stuck)
