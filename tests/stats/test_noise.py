import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchlens.stats.noise import estimate_noise, judge

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
QUIET = [100, 100.3, 99.8, 100.1, 99.7, 100.2, 100, 99.9]
RESTLESS = [100, 102, 99, 101, 98, 100, 102, 100]


def judge_all(past, heads, **options):
    """Judge series that share one history, which ends with base."""
    past = np.tile(np.array(past, float), (len(heads), 1))
    fallback = np.full(len(heads), 0.05)
    return judge(past, past[:, -1], np.array(heads, float), min_effect=0.03, fallback=fallback, **options)


@pytest.mark.parametrize(
    ("past", "head", "moved"),
    [
        pytest.param([100, 101, 99, 100, 101, 99, 100, 100], 108, True, id="near 100, then 108"),
        pytest.param([101, 99] * 4, 108, True, id="alternating"),
        pytest.param([1.0] * 8, 1.01, False, id="under the minimum effect"),
        pytest.param(QUIET, 96, True, id="4% of a quiet series"),
        pytest.param([90] * 8 + QUIET, 96, True, id="4% soon after a step"),
        pytest.param([200] * 8 + [100] * 8, 104, True, id="4% after a halving"),
        pytest.param([*RESTLESS, 45, *RESTLESS], 50, True, id="a halving, though one was seen before"),
        pytest.param([*RESTLESS, 112, *RESTLESS], 111, False, id="a familiar spike"),
        pytest.param([*RESTLESS, 112, *RESTLESS], 89, True, id="spikes excuse one direction only"),
        pytest.param([0] * 8, 0, False, id="zero stays zero"),
        pytest.param([0] * 8, 3, True, id="a counter leaves zero"),
        pytest.param([3] * 8, 0, True, id="a counter falls to zero"),
        pytest.param([0, 0, 3, 0, 0, 0, 0, 3, 0, 0, 0, 0], 3, False, id="a counter that does that anyway"),
        pytest.param([-10] * 8, -12, True, id="negative values"),
    ],
)
def test_a_move_is_judged_against_the_series_own_noise(past, head, moved):
    judged = judge_all(past, [head])
    assert judged.moved[0] == moved
    assert (np.isfinite(judged.noise[0]), judged.runs[0]) == (True, len(past))


def test_a_scattered_series_is_unchanged_and_noisy():
    judged = judge_all([60, 150, 90, 120, 70, 140, 110, 80], [135])
    assert (judged.moved[0], judged.noisy[0]) == (False, True)
    assert not judge_all(QUIET, [135]).noisy[0]


def test_short_history_falls_back_to_strictly_more_than_the_fixed_threshold():
    judged = judge_all([100, 100], [130, 105, 105.1, 100 / 1.05, 95])
    assert judged.moved.tolist() == [True, False, True, False, True]
    assert judged.threshold[0] == pytest.approx(0.05)
    assert np.isnan(judged.noise).all()


def test_two_runs_can_be_judged_with_no_history():
    base, head = np.array([10.0, 0.0, NAN]), np.array([20.0, 0.0, 1.0])
    judged = judge(np.empty((3, 0)), base, head, min_effect=0.03, fallback=np.full(3, 0.05))
    assert judged.moved.tolist() == [True, False, False]
    assert judged.runs.tolist() == [0, 0, 0]


def test_no_series_give_no_verdicts():
    none, labels = np.empty(0), np.empty(0, int)
    judged = judge(np.empty((0, 4)), none, none, min_effect=0.03, fallback=none, siblings=labels)
    assert judged.moved.shape == (0,)


def test_a_return_from_an_outlier_is_no_news():
    judged = judge_all([*QUIET, 130], [100, 80])
    assert judged.moved.tolist() == [False, True]
    assert judged.returned.tolist() == [True, False]


def test_repeats_that_disagree_raise_the_threshold():
    judged = judge_all([100], [112, 112], spread=np.array([0.08, NAN]))
    assert judged.moved.tolist() == [False, True]
    assert judged.noise == pytest.approx([0.08, NAN], nan_ok=True)
    assert not judge_all(QUIET, [112], spread=np.array([0.08])).moved[0]


def test_tight_repeats_do_not_lower_the_fixed_threshold():
    assert not judge_all([100], [104], spread=np.array([0.001])).moved[0]


def test_a_weekly_series_uses_its_real_points():
    judged = judge_all([value for point in QUIET for value in [NAN] * 6 + [point]], [104])
    assert (judged.moved[0], judged.runs[0]) == (True, 8)


def test_runs_between_base_and_head_teach_noise_but_not_the_level():
    assert not judge_all([100], [110], between=np.array([[80.0, 120, 90, 115, 85]])).moved[0]
    assert judge_all(QUIET, [110], between=np.full((1, 10), 110.0)).moved[0]


def test_two_signs_lower_the_threshold_and_one_does_not():
    same, implied = np.zeros(2, int), np.array([0.06, 0.06])
    assert not judge_all(RESTLESS, [106, 106], siblings=same).moved.any()
    assert judge_all(RESTLESS, [106, 106], siblings=same, configs=same).moved.all()
    assert judge_all(RESTLESS, [106, 106], siblings=same, implied=implied).moved.all()
    assert judge_all(RESTLESS, [106, 106], siblings=same, better=1).moved.all()
    assert not judge_all(RESTLESS, [106, 106], siblings=same, better=-1).moved.any()


@pytest.mark.parametrize("other", [100, 94, NAN])
def test_a_series_is_not_corroborated_by_itself_or_by_an_opposite_move(other):
    same = np.zeros(2, int)
    assert not judge_all(RESTLESS, [106, other], siblings=same, configs=same).moved[0]


def test_noise_estimates_the_standard_deviation():
    values = np.random.default_rng(0).normal(100, 2, (500, 40))
    assert estimate_noise(values).mean() == pytest.approx(0.02, rel=0.05)


numbers = st.integers(-2, 5).map(float) | st.floats(1e-3, 1e9)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(numbers | st.just(NAN), max_size=40), numbers, numbers)
def test_the_threshold_shown_is_finite_and_truthful(past, base, head):
    judged = judge_all([*past, base], [head])
    assert 0 < judged.threshold[0] < np.inf
    if judged.moved[0] or judged.returned[0]:
        assert abs(head - base) > judged.threshold[0] * abs(base)
    elif base:
        assert abs(head - base) <= (judged.threshold[0] + 1e-6) * abs(base)
