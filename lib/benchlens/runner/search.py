"""Bisection on noisy runs: reproduce the change, locate it, check the last pair, look for a further step."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from benchlens.runner.likelihood import Belief, Bracket, Likelihood, Sample, weigh

# Probabilities at which the search acts.
_SURE_OF_CHANGE, _SURE_OF_NO_CHANGE = 0.95, 0.02
_SURE_OF_SIDE = 0.85  # until a commit is this clearly good or bad, it is run again: that needs no build
_READY_TO_CHECK, _CHECK_AGREES, _SURE_OF_COMMIT = 0.95, 0.8, 0.998
_EVEN, _FURTHER_STEP_PRIOR, _WORTH_A_LOOK = 0.5, 0.1, 0.3

_RUNS_TO_AFFIRM, _RUNS_TO_DENY = 2, 3  # at least, of each of two commits, to say whether they differ
_TRIES = 2  # of a commit that gives no result
_SPARE_ENDS = 3  # how far an end that cannot be measured is moved inwards
_RUNS_PER_HALVING = 1.5


class SkipReason(StrEnum):
    """Why a try gave no value."""

    NO_BUILD = "no_build"
    NO_RESULT = "no_result"
    TIMED_OUT = "timed_out"
    OTHER_FAILURE = "other_failure"


class Activity(StrEnum):
    REPRODUCING = "reproducing"
    SEARCHING = "searching"
    CHECKING = "checking"


class Certainty(StrEnum):
    """Why a step is known no more closely than it is."""

    CHECKED = "checked"  # the commits on both sides were run in turn, and any between them are skipped
    OUT_OF_RUNS = "out_of_runs"
    UNMEASURABLE = "unmeasurable"  # it may be among commits at an end that give no result
    GRADUAL = "gradual"  # the ends differ, but no two neighbours do


class Located(NamedTuple):
    bracket: Bracket
    certainty: Certainty

    @property
    def is_one_commit(self) -> bool:
        return self.certainty == Certainty.CHECKED and self.bracket.bad - self.bracket.good == 1


class RunRequest(NamedTuple):
    """The run that the search wants next, and how far it has got."""

    position: int
    activity: Activity
    bracket: Bracket


class OutOfRunsError(Exception):
    """Raised in answer to a request, to make the search conclude with what it has."""


class NoUsableEndError(Exception):
    """An end of the range gives no result, and nor do the commits next to it."""


Measure = Callable[[RunRequest], float | SkipReason]


def search(model: Callable[[], Likelihood], commits: int, measure: Measure) -> list[Located]:
    """Return the steps, oldest first, among the `commits` that follow the good one at position 0.

    There are none if the ends do not differ. The same answers always lead to the same requests, so a
    search is resumed by replaying them. `model` is asked for once the first results show what is measured.
    """
    searcher, whole = _Searcher(measure), Bracket(0, commits)
    try:
        ends = searcher.usable_ends(whole)
    except OutOfRunsError:
        return [Located(whole, Certainty.OUT_OF_RUNS)]
    if steps := searcher.steps(model(), ends, _EVEN):
        return steps
    passed_over = [one for one in (Bracket(0, ends.good), Bracket(ends.bad, commits)) if one.good < one.bad]
    return [Located(one, Certainty.UNMEASURABLE) for one in passed_over]


def runs_left(request: RunRequest) -> int:
    """Estimate how many runs are still to come, this one included."""
    if request.activity == Activity.CHECKING:
        return _RUNS_TO_AFFIRM
    ends = _RUNS_TO_AFFIRM if request.activity == Activity.REPRODUCING else 0
    halvings = math.log2(request.bracket.bad - request.bracket.good)
    return ends + math.ceil(halvings * _RUNS_PER_HALVING) + 2 * _RUNS_TO_AFFIRM


@dataclass
class _Searcher:
    measure: Measure
    samples: list[Sample] = field(default_factory=list)
    results: Counter[int] = field(default_factory=Counter)
    skips: Counter[int] = field(default_factory=Counter)
    skipped: set[int] = field(default_factory=set)

    def usable_ends(self, whole: Bracket) -> Bracket:
        def first_usable(positions: range) -> int:
            for position in positions[: _SPARE_ENDS + 1]:
                while not self.results[position] and position not in self.skipped:
                    self._run(position, Activity.REPRODUCING, whole)
                if self.results[position]:
                    return position
            raise NoUsableEndError

        # The bad end goes first, because it shows what the failure looks like on this machine.
        bad = first_usable(range(whole.bad, 0, -1))
        return Bracket(first_usable(range(bad)), bad)

    def steps(self, model: Likelihood, ends: Bracket, prior: float) -> list[Located]:
        """Return the steps between two commits that have results. `prior` is the chance of any."""
        try:
            return self._locate(model, ends, prior) if self._differ(model, ends, prior) else []
        except OutOfRunsError:
            belief = weigh(model, self.samples, ends, prior)
            # What CI saw is not denied for lack of runs, and a further step is not claimed for it.
            if belief.changed < (_EVEN if prior < _EVEN else _SURE_OF_NO_CHANGE):
                return []
            return [Located(belief.credible(_SURE_OF_COMMIT), Certainty.OUT_OF_RUNS)]

    def _differ(self, model: Likelihood, ends: Bracket, prior: float) -> bool:
        """Run the two ends in turn, so that a drift of the machine falls on both."""
        while True:
            changed = weigh(model, self.samples, ends, prior).changed
            if self._runs_of(ends) >= _RUNS_TO_AFFIRM and changed >= _SURE_OF_CHANGE:
                return True
            if self._runs_of(ends) >= _RUNS_TO_DENY and changed <= _SURE_OF_NO_CHANGE:
                return False
            self._run(min(ends, key=self.results.__getitem__), Activity.REPRODUCING, ends)

    def _locate(self, model: Likelihood, ends: Bracket, prior: float) -> list[Located]:
        while True:
            belief = weigh(model, self.samples, ends, prior)
            if belief.changed < _EVEN:
                if not self._differ(model, ends, prior):
                    return []
                continue
            if halves := self._on_both_sides_of_last_run(model, ends):
                return halves
            usable = [at for at in range(ends.good, ends.bad + 1) if at not in self.skipped or at in ends]
            pair = belief.likeliest_pair(usable)
            if belief.within(pair) < _READY_TO_CHECK:
                position = self._most_telling(belief, usable)
                self._run(position, Activity.SEARCHING, belief.credible(_SURE_OF_SIDE))
            elif not self._runs_of(pair):
                self._run(min(pair, key=self.results.__getitem__), Activity.SEARCHING, pair)
            elif self._holds(model, ends, pair, prior):
                return [
                    *self._further_steps(model, Bracket(ends.good, pair.good)),
                    Located(pair, Certainty.CHECKED),
                    *self._further_steps(model, Bracket(pair.bad, ends.bad)),
                ]

    def _most_telling(self, belief: Belief, usable: list[int]) -> int:
        """Return the commit whose side is most in doubt. Broken commits come in stretches, so keep away."""
        doubt = np.minimum(belief.is_bad, 1 - belief.is_bad)
        if undecided := [at for at in usable if self.results[at] and doubt[at] > 1 - _SURE_OF_SIDE]:
            return max(undecided, key=doubt.__getitem__)

        def worth(position: int) -> float:
            if self.results[position] or not self.skipped:
                return float(doubt[position])
            distance = min(abs(position - broken) for broken in self.skipped)
            return float(doubt[position]) * distance / (distance + len(self.skipped) - 1)

        return max(usable, key=worth)

    def _holds(self, model: Likelihood, ends: Bracket, pair: Bracket, prior: float) -> bool:
        """Run the pair in turn, until all runs place the step there and these new ones show it alone.

        The runs that chose the pair cannot also vouch for it: the machine may have changed among them.
        """
        start = len(self.samples)
        while self.skipped.isdisjoint(set(pair) - set(ends)):
            for position in pair:
                self._run(position, Activity.CHECKING, pair)
            fresh = self.samples[start:]
            if min(sum(one.position == at for one in fresh) for at in pair) < _RUNS_TO_AFFIRM:
                continue
            belief = weigh(model, self.samples, ends, prior)
            here = belief.changed * belief.within(pair)
            if here < _EVEN:
                return False
            if here >= _SURE_OF_COMMIT and weigh(model, fresh, pair, _EVEN).changed >= _CHECK_AGREES:
                return True
        return False

    def _on_both_sides_of_last_run(self, model: Likelihood, ends: Bracket) -> list[Located]:
        """Search both halves if the commit that ran last is clearly at neither end's level."""
        middle, partial = self.samples[-1].position, model.partial()
        if partial is None or not ends.good < middle < ends.bad or self.results[middle] < _RUNS_TO_AFFIRM:
            return []
        halves = Bracket(ends.good, middle), Bracket(middle, ends.bad)
        if any(weigh(partial, self.samples, half, _FURTHER_STEP_PRIOR).changed < _EVEN for half in halves):
            return []
        found = [step for half in halves for step in self.steps(partial, half, _FURTHER_STEP_PRIOR)]
        return found or [Located(ends, Certainty.GRADUAL)]

    def _further_steps(self, model: Likelihood, side: Bracket) -> list[Located]:
        """Spend runs beside a step only if those in hand already suggest another there."""
        partial = model.partial()
        if partial is None or side.good == side.bad:
            return []
        if weigh(partial, self.samples, side, _FURTHER_STEP_PRIOR).changed < _WORTH_A_LOOK:
            return []
        return self.steps(partial, side, _FURTHER_STEP_PRIOR)

    def _runs_of(self, pair: Bracket) -> int:
        return min(self.results[position] for position in pair)

    def _run(self, position: int, activity: Activity, bracket: Bracket) -> None:
        answer = self.measure(RunRequest(position, activity, bracket))
        if not isinstance(answer, SkipReason):
            self.samples.append(Sample(position, answer))
            self.results[position] += 1
            return
        self.skips[position] += 1
        if answer == SkipReason.NO_BUILD or self.skips[position] >= _TRIES + self.results[position]:
            self.skipped.add(position)
