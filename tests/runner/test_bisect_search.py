"""The search, on simulated commits."""

import math

import numpy as np
import pytest

from benchlens.runner.likelihood import Breakage, Slowdown
from benchlens.runner.search import Activity, Certainty, NoUsableEndError, OutOfRunsError, SkipReason, search

COMMITS = 32
STEP = math.log(1.15)
SLOWDOWN = Slowdown(STEP)


def simulate(level, model=SLOWDOWN, noise=0.01, seed=0, max_runs=100):
    """`level` gives a commit's true level, or a SkipReason, from its position and the number of the run."""
    random, requests = np.random.default_rng(seed), []

    def measure(request):
        if len(requests) == max_runs:
            raise OutOfRunsError
        requests.append(request)
        value = level(request.position, len(requests))
        return value if isinstance(value, SkipReason) else value + random.normal(0, noise)

    return search(lambda: model, COMMITS, measure), requests


def blamed(steps):
    return [step.bracket.bad for step in steps if step.is_one_commit]


@pytest.mark.parametrize("guilty", [1, 2, 17, 31, 32])
@pytest.mark.parametrize("noise", [0, 0.01, 0.05])
def test_finds_the_commit_at_any_level_of_this_machine(guilty, noise):
    steps, _ = simulate(lambda at, _: 3 + STEP * (at >= guilty), noise=noise, seed=guilty)
    assert [step.bracket for step in steps] == [(guilty - 1, guilty)]
    assert blamed(steps) == [guilty]


def test_runs_the_ends_in_turn_first_and_the_last_pair_in_turn_last():
    _, requests = simulate(lambda at, _: STEP * (at >= 11))
    positions = [request.position for request in requests]
    assert sorted(positions[:2]) == sorted(positions[2:4]) == [0, COMMITS]
    assert positions[-4:] == [10, 11, 10, 11]
    assert {request.activity for request in requests[-4:]} == {Activity.CHECKING}


def test_spends_runs_only_where_the_noise_asks_for_them():
    quiet, noisy = (len(simulate(lambda at, _: STEP * (at >= 11), noise=noise)[1]) for noise in (0.005, 0.07))
    assert quiet <= 15 < noisy


@pytest.mark.parametrize("step", [0, -STEP, 0.01])
@pytest.mark.parametrize("seed", range(3))
def test_no_change_a_gain_or_a_trifle_is_not_reproduced(step, seed):
    steps, requests = simulate(lambda at, _: step * (at >= 9), seed=seed)
    assert steps == []
    assert {request.position for request in requests} == {0, COMMITS}


@pytest.mark.parametrize(("in_ci", "here"), [(0.15, 0.07), (0.15, 3.0), (22.0, 0.2)])
def test_the_step_may_have_another_size_than_in_ci(in_ci, here):
    steps, _ = simulate(lambda at, _: math.log1p(here) * (at >= 9), Slowdown(math.log1p(in_ci)))
    assert blamed(steps) == [9]


@pytest.mark.parametrize("unlucky", range(1, 13))
def test_one_run_that_looks_like_the_other_side_blames_nobody_else(unlucky):
    steps, _ = simulate(lambda at, run: STEP * ((at >= 21) != (run == unlucky)))
    assert blamed(steps) == [21]


@pytest.mark.parametrize("slow_from", range(2, 12))
def test_a_machine_that_slows_down_midway_gets_no_commit_blamed(slow_from):
    steps, _ = simulate(lambda _, run: STEP * (run >= slow_from))
    assert blamed(steps) == []


@pytest.mark.parametrize("share", [0.3, 0.5, 0.7])
@pytest.mark.parametrize("guilty", [(5, 25), (12, 13), (20, 30)])
def test_a_change_in_two_steps_gives_both(guilty, share):
    first, second = guilty
    steps, _ = simulate(
        lambda at, _: 0.3 * (share * (at >= first) + (1 - share) * (at >= second)), Slowdown(0.3)
    )
    assert blamed(steps) == [first, second]


def test_a_trifle_beside_a_large_step_is_no_second_step():
    steps, _ = simulate(lambda at, _: 0.08 * (at >= 5) + 2.3 * (at >= 20), Slowdown(2.4))
    assert [step.bracket for step in steps] == [(19, 20)]


def test_a_gradual_change_gives_a_range():
    steps, _ = simulate(lambda at, _: STEP * at / COMMITS)
    assert steps
    assert blamed(steps) == []


@pytest.mark.parametrize("skipped", [SkipReason.NO_BUILD, SkipReason.NO_RESULT])
def test_skipped_commits_widen_the_answer_only_when_they_are_beside_the_step(skipped):
    def with_broken(broken):
        return simulate(lambda at, _: skipped if at in broken else STEP * (at >= 21))[0]

    assert blamed(with_broken({0, *range(8, 19), COMMITS})) == [21]
    [step] = with_broken({20, 21})
    assert (step.bracket, step.is_one_commit) == ((19, 22), False)


def test_a_step_at_an_end_that_cannot_be_measured_is_not_denied():
    [step], _ = simulate(lambda at, _: SkipReason.NO_BUILD if at == COMMITS else 0)
    assert step == ((COMMITS - 1, COMMITS), Certainty.UNMEASURABLE)


def test_gives_up_soon_when_nothing_builds():
    with pytest.raises(NoUsableEndError):
        simulate(lambda *_: SkipReason.NO_BUILD, max_runs=5)


@pytest.mark.parametrize("max_runs", [1, 2, 4, 7, 10])
def test_too_few_runs_give_a_range_that_holds_the_commit(max_runs):
    [step], _ = simulate(lambda at, _: STEP * (at >= 21), max_runs=max_runs)
    assert step.certainty == Certainty.OUT_OF_RUNS
    assert step.bracket.good < 21 <= step.bracket.bad


@pytest.mark.parametrize("fails_in", [1, 0.7])
def test_finds_a_failure_even_if_it_comes_and_goes(fails_in):
    chance = np.random.default_rng(1)
    steps, _ = simulate(lambda at, _: float(at >= 13 and chance.random() < fails_in), Breakage(), noise=0)
    assert blamed(steps) == [13]
