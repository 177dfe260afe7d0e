"""Bayes' rule over "nothing changed" and "it changed at this commit", given all runs so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchlens.runner.likelihood import Likelihood
from benchlens.runner.terms import Bracket
from benchlens.stats.history import Floats


class Sample(NamedTuple):
    position: int  # of the commit, counted from the good end
    value: float


@dataclass(frozen=True, eq=False)
class Belief:
    changed: float  # the probability that there is a step at all
    first_bad: Floats  # if there is, the probability of each position; 0 up to the good end

    @property
    def is_bad(self) -> Floats:
        """The probability that each position is at or after the step."""
        return np.cumsum(self.first_bad)

    def within(self, bracket: Bracket) -> float:
        return float(self.first_bad[bracket.good + 1 : bracket.bad + 1].sum())

    def likeliest_pair(self, positions: list[int]) -> Bracket:
        """Return the two neighbours among these positions that most likely have the step between them."""
        gap = int(np.diff(self.is_bad[positions]).argmax())
        return Bracket(positions[gap], positions[gap + 1])

    def credible(self, sureness: float) -> Bracket:
        """Return the commits that are good, and bad, with at least this probability."""
        first, last = np.searchsorted(self.is_bad, [1 - sureness, sureness])
        return Bracket(int(first) - 1, int(last))


def weigh(model: Likelihood, samples: Sequence[Sample], ends: Bracket, prior: float) -> Belief:
    """Judge the commits between two ends, both of which have runs. `prior` is the chance of a step."""
    good, bad = ends
    inside = sorted(sample for sample in samples if good <= sample.position <= bad)
    positions = np.array([sample.position for sample in inside])
    grid = model.grid(np.array([sample.value for sample in inside]))

    # All commits between two measured ones explain the runs equally well, so each such gap is one case.
    last_before_gap = np.flatnonzero(np.diff(positions))
    running = np.cumsum(grid.log_likelihood, axis=0)
    before, before_scale = _scaled(running[last_before_gap])
    after, after_scale = _scaled(running[-1] - running[last_before_gap])
    whole, whole_scale = _scaled(running[-1:])
    steps = ((before @ grid.step_prior) * after).sum(axis=2) @ grid.noise_prior
    steps = np.log(steps + np.finfo(float).tiny) + before_scale + after_scale
    no_step = np.log(whole[0] @ grid.level_prior @ grid.noise_prior) + whole_scale[0]

    per_commit = np.repeat(steps, np.diff(positions)[last_before_gap]) - np.log(bad - good)
    any_step = np.logaddexp.reduce(per_commit)
    odds = any_step - no_step + np.log(prior / (1 - prior))
    first_bad = np.concatenate([np.zeros(good + 1), np.exp(per_commit - any_step)])
    return Belief(float(np.exp(-np.logaddexp(0, -odds))), first_bad)


def _scaled(logarithms: Floats) -> tuple[Floats, Floats]:
    """Leave the logarithmic scale without underflow: return each case over its peak, and the peak's log."""
    peak = logarithms.max(axis=(1, 2))
    return np.exp(logarithms - peak[:, None, None]), peak
