import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchlens.stats.levels import levels_of
from benchlens.stats.steps import find_steps

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
DAYS = np.arange(365)


def steps_of(values, **options):
    steps = find_steps(np.array([values], float), **options)
    return list(zip(steps.at, steps.before, steps.after, strict=True))


def with_noise(levels, count, deviation=0.01):
    return levels * np.random.default_rng(0).normal(1, deviation, (count, len(levels)))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([100] * 10 + [90] * 10, [(10, 100, 90)]),
        ([100] * 3 + [90] * 3, [(3, 100, 90)]),
        ([100] * 80 + [50] * 3, [(80, 100, 50)]),
        ([100] * 20 + [120] * 6 + [100] * 20, [(20, 100, 120), (26, 120, 100)]),
        ([100] * 9 + [90] * 9 + [80] * 9 + [70] * 9, [(9, 100, 90), (18, 90, 80), (27, 80, 70)]),
        ([100] * 8 + [300, 100, 100] + [110] * 10, [(11, 100, 110)]),
        ([100] * 9 + [80] * 2 + [100] * 2 + [80] * 12, [(13, 100, 80)]),
        ([0] * 10 + [3] * 10, [(10, 0, 3)]),
        ([-5] * 10 + [5] * 10, [(10, -5, 5)]),
    ],
)
def test_each_lasting_change_is_a_step(values, expected):
    assert steps_of(values) == expected


@pytest.mark.parametrize(
    "values",
    [
        pytest.param([], id="no runs"),
        pytest.param([100, 50], id="two runs"),
        pytest.param([NAN] * 20, id="only gaps"),
        pytest.param([0] * 20, id="zeros"),
        pytest.param([100] * 10 + [101] * 10, id="slight"),
        pytest.param([100] * 10 + [500] + [100] * 10, id="outlier"),
        pytest.param([100] * 10 + [150] * 4 + [100] * 10, id="excursion"),
        pytest.param([100] * 10 + [150] * 3 + [100] * 2, id="excursion that just ended"),
        pytest.param([100] * 20 + [150] * 2, id="too new to tell"),
        pytest.param([100, 120] * 20, id="two modes"),
        pytest.param(100 * 0.9995**DAYS, id="slow drift"),
        pytest.param(100 + DAYS, id="steep drift"),
        pytest.param(np.clip(DAYS, 100, 160), id="ramp"),
    ],
)
def test_what_is_not_a_step(values):
    assert steps_of(values) == []


def test_the_minimum_effect_can_be_raised():
    assert steps_of([100] * 10 + [104] * 10, min_effect=0.05) == []


def test_a_step_across_a_gap_names_the_columns_on_both_sides():
    steps = find_steps(np.array([[NAN] * 13, [NAN, 100, 100, NAN, 100, 100, NAN, NAN, 90, 90, NAN, 90, 90]]))
    assert (steps.row.tolist(), steps.previous.tolist(), steps.at.tolist()) == ([1], [5], [8])


def test_a_clear_step_in_noise_is_placed_exactly_in_every_chunk():
    steps = find_steps(with_noise(np.where(DAYS < 100, 100, 90), 200))
    assert steps.row[steps.at == 100].tolist() == list(range(200))
    assert len(steps.row) <= 204


@pytest.mark.parametrize("daily", [1, 0.9995, 0.998])
def test_noise_and_drift_seldom_blame_a_commit(daily):
    assert len(find_steps(with_noise(100 * daily**DAYS, 100)).row) <= 3


def test_regressions_that_were_fixed_soon_after_are_found():
    steps = find_steps(with_noise(np.repeat([100, 115, 100, 115, 100], [300, 7, 10, 7, 300]), 20))
    assert steps.at.tolist() == [300, 307, 317, 324] * 20


def test_a_step_is_found_on_top_of_a_drift():
    steps = find_steps(with_noise(0.9995**DAYS * np.where(DAYS < 100, 100, 92), 50, deviation=0.005))
    assert steps.at.tolist() == [100] * 50


def test_two_outages_close_together_are_no_step():
    assert steps_of([100] * 20 + [900] * 4 + [100] * 4 + [900] * 3 + [100] * 4) == []


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([1] * 5 + [2] * 4 + [1] * 5, [1] * 14),
        ([1] * 5 + [2] * 5 + [1] * 5, [1] * 5 + [2] * 5 + [1] * 5),
        ([1] * 5 + [2, 2, 1] * 4 + [1], [1] * 18),
        ([1] * 5 + [2], [1] * 6),
        ([1] * 5 + [2] * 2, [1] * 5 + [2] * 2),
    ],
)
def test_a_level_is_what_five_runs_in_a_row_hold_or_the_newest_ones(values, levels):
    assert levels_of(np.array([values], float))[0].tolist() == levels


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.sampled_from([NAN, 0, 1, 2, 50, 51]), st.integers(1, 12)), min_size=1))
def test_steps_lie_on_real_points_whatever_the_other_rows_hold(stretches):
    values = np.repeat(*zip(*stretches, strict=True)).astype(float)
    alone, together = find_steps(values[None]), find_steps(np.array([values, np.arange(len(values)) // 9]))
    assert alone.at.tolist() == together.at[together.row == 0].tolist()
    assert (alone.previous < alone.at).all()
    assert np.isfinite([values[alone.at], values[alone.previous], alone.before, alone.after]).all()
