"""Bayes' rule over "nothing changed" and "it changed at this commit", given all runs so far.

This machine's levels and noise are unknown, so both are grids that `weigh` sums over. The change that was
first seen, as a rule by CI, only sets the prior.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from benchlens.stats.history import Floats

# A change is not looked for if it is under a third of CI's and also under 5%.
_SMALLEST_SHARE, _ALWAYS_NOTABLE = 1 / 3, 0.05
_USUAL_PART = 0.6  # of a change that came in several steps
# Standard deviations of the noise, as multiples of the smallest change that is looked for.
_NOISE_SCALES = 0.2 * 1.6 ** np.arange(9)
# Real benchmarks have runs that are far off, on some machines every other one.
_OUTLIER_RATES, _OUTLIER_RATE_PRIOR = np.array([0.03, 0.15, 0.45]), np.array([0.55, 0.4, 0.05])
_OUTLIER_SCALE = 0.5
_LEVELS_AROUND_A_RUN = np.arange(-8, 9)

# The chance that one run fails: never or always as a rule, but a failure may come and go.
_FAILURE_RATES = np.array([0.001, 0.1, 0.4, 0.75, 0.999])
_RATE_WHEN_GOOD = np.array([0.97, 0.03, 0, 0, 0])
_RATE_WHEN_BAD = np.array([0, 0, 0.05, 0.05, 0.9])


class Bracket(NamedTuple):
    """Positions of two commits. The change came after `good`, and no later than `bad`."""

    good: int
    bad: int


class Sample(NamedTuple):
    position: int  # of the commit, counted from the good end
    value: float


class Grid(NamedTuple):
    """The probabilities of some runs, for each kind of noise and each level."""

    log_likelihood: Floats  # run × noise × level
    noise_prior: Floats
    level_prior: Floats  # when nothing changed
    step_prior: Floats  # level before × level after, when something did


@dataclass(frozen=True)
class Slowdown:
    """Values are on a logarithmic scale, on which larger is worse. `step` is the size that was first seen."""

    step: float
    always_notable: float = _ALWAYS_NOTABLE

    @property
    def smallest_step(self) -> float:
        return min(self.step * _SMALLEST_SHARE, self.always_notable)

    def grid(self, values: Floats) -> Grid:
        scales = self.smallest_step * _NOISE_SCALES
        levels = self._levels_near(values, spacing=1.5 * scales[0])
        distance = (values[:, None] - levels)[:, None, None, :]
        usual = _bell(distance / scales[:, None, None]) / scales[:, None, None]
        outlier = 1 / (np.pi * _OUTLIER_SCALE * (1 + (distance / _OUTLIER_SCALE) ** 2))
        density = (1 - _OUTLIER_RATES[:, None]) * usual + _OUTLIER_RATES[:, None] * outlier
        return Grid(
            np.log(density).reshape(len(values), -1, len(levels)),
            np.tile(_OUTLIER_RATE_PRIOR, len(scales)) / len(scales),
            np.ones(len(levels)),
            self._step_density(levels - levels[:, None]) * 1.5 * scales[0],
        )

    def partial(self) -> "Slowdown":
        """Model one step of several. It counts by its share: 6% beside a tenfold slowdown is a trifle."""
        return replace(self, step=self.step * _USUAL_PART, always_notable=np.inf)

    def _levels_near(self, values: Floats, spacing: float) -> Floats:
        """A level far from every run is improbable, and leaving it out keeps the grid small."""
        nearest = np.round((values - values[0]) / spacing)
        return np.asarray(values[0] + spacing * np.unique(nearest[:, None] + _LEVELS_AROUND_A_RUN))

    def _step_density(self, steps: Floats) -> Floats:
        """The step is most likely near CI's, but on other hardware it may be a multiple or a fraction."""
        size = np.maximum(steps, self.smallest_step)
        ratio = np.log(size / self.step)
        density = (0.75 * _bell(ratio / 0.2) / 0.2 + 0.25 * _bell(ratio)) / size
        return np.where(steps >= self.smallest_step, density, 0)


class Breakage:
    """A value is 1 for a run that failed, and 0 for one that passed."""

    def grid(self, values: Floats) -> Grid:
        chance = np.where(values[:, None, None] > 0, _FAILURE_RATES, 1 - _FAILURE_RATES)
        return Grid(
            np.log(chance),
            np.ones(1),
            (_RATE_WHEN_GOOD + _RATE_WHEN_BAD) / 2,
            np.outer(_RATE_WHEN_GOOD, _RATE_WHEN_BAD),
        )

    def partial(self) -> None:
        return None


Likelihood = Slowdown | Breakage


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


def _bell(deviations: Floats) -> Floats:
    """The standard normal density."""
    return np.asarray(np.exp(-(deviations**2) / 2) / np.sqrt(2 * np.pi))
