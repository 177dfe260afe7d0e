"""What is worse than at the start of a range, and how it got there."""

import pytest

from benchlens.history import Selection
from benchlens.metrics import METRICS
from benchlens.overview import Board, since_start
from benchlens.workspace import open_context
from command_kit import only
from helpers import add_series, day

LATENCY = METRICS["abs_latency"]
STEP_ON_NIGHT_20 = [100 + night % 2 / 5 + 18 * (night >= 20) for night in range(40)]


@pytest.fixture
def changes(bench, tmp_path):
    """Return what changed from one night to another."""

    def between(first, last):
        snapshot = open_context(tmp_path / "store").snapshot()
        [project] = snapshot.projects()
        board = Board(snapshot, project, Selection.of(day(first), day(last)), snapshot.context.convention())
        return since_start(board, LATENCY)

    return between


@pytest.mark.parametrize(("first", "last"), [(10, 20), (10, 21), (19, 30), (18, 30), (19, 20), (5, 35)])
def test_a_step_is_a_step_wherever_it_lies_in_the_range(bench, tmp_path, changes, first, last):
    add_series(bench, tmp_path, {"a": STEP_ON_NIGHT_20})
    row = only(changes(first, last).moved)
    assert (row["drift"], row["previous_commit"], row["commit"]) == (False, "c19", "c20")
    assert row["change"] == pytest.approx(0.18, abs=0.005)


def test_a_bad_last_run_is_unconfirmed_and_an_outage_is_no_change(bench, tmp_path, changes):
    quiet = STEP_ON_NIGHT_20[:20]
    series = {"spike": [*quiet, 100, 170], "outage": [*quiet[:15], *[300] * 4, *quiet[:3]]}
    add_series(bench, tmp_path, series | {"step": [*quiet[:19], *[120] * 3]})
    found = changes(0, 21).moved
    assert found[["model", "unconfirmed", "commit"]].to_numpy().tolist() == [
        ["spike", True, "c21"],
        ["step", False, "c19"],
    ]


def test_a_young_outage_is_not_dated_by_an_old_small_step(bench, tmp_path, changes):
    add_series(bench, tmp_path, {"a": [*STEP_ON_NIGHT_20[:30], *[900] * 3, 118]})
    row = only(changes(0, 32).moved)
    assert (row["end"], row["commit"]) == (900, "c30")


def test_an_early_step_is_found_though_outages_blur_the_end(bench, tmp_path, changes):
    level = [115, 118, 113, 117, 112, 116] * 4
    add_series(
        bench, tmp_path, {"a": [100, 97, 103, 99, 102, 100, *level, 900, 400, 700, 115, 105, 122, 115]}
    )
    assert only(changes(0, 60).moved)["commit"] == "c6"


def test_a_step_outside_the_range_is_not_listed(bench, tmp_path, changes):
    add_series(bench, tmp_path, {"a": STEP_ON_NIGHT_20})
    assert changes(20, 30).moved.empty
    assert [changes(20, last).too_few_runs for last in (23, 24)] == [1, 0]


def test_a_rise_two_runs_old_is_not_a_drift(bench, tmp_path, changes):
    add_series(bench, tmp_path, {"a": STEP_ON_NIGHT_20[:22], "b": [100 + night for night in range(22)]})
    found = changes(0, 21).moved
    assert (only(found, model="a")["drift"], only(found, model="a")["commit"]) == (False, "c20")
    assert only(found, model="b")["drift"]


def test_a_steady_rise_from_a_slightly_low_base_is_not_a_return_from_an_outlier(bench, tmp_path):
    values = [100 + night % 2 / 5 for night in range(10)] + [99.4, 100.4, 100.9, 101.6, 102.0, 102.1, 102.4]
    add_series(bench, tmp_path, {"a": values})
    assert only(bench.compare("c10", "c16").rows)["verdict"] == "regressed"


def test_only_a_base_that_is_far_off_is_called_an_outlier(bench, tmp_path):
    steady = [100 + night % 2 / 5 for night in range(10)]
    add_series(bench, tmp_path, {"near": [*steady, 99.4, 102.4], "far": [*steady, 80, 100]})
    rows = bench.compare("c10", "c11").rows
    assert dict(zip(rows["model"], rows["reason_code"], strict=True)) == {
        "near": "near_usual_level",
        "far": "returned",
    }


@pytest.mark.parametrize("nights", [4, 8])
def test_an_outage_that_was_fixed_is_not_the_step(bench, tmp_path, changes, nights):
    add_series(bench, tmp_path, {"a": [*STEP_ON_NIGHT_20, *[900] * nights, *[118] * 6]})
    row = only(changes(0, 60).moved)
    assert (row["drift"], row["commit"], row["end"]) == (False, "c20", pytest.approx(118, abs=0.5))


def test_a_drift_is_dated_from_where_it_set_out(bench, tmp_path, changes):
    add_series(bench, tmp_path, {"a": [100] * 15 + [100.5 + night / 2 for night in range(40)]})
    row = only(changes(0, 60).moved)
    assert row["drift"]
    assert abs(int(row["commit"][1:]) - 15) <= 1


@pytest.mark.parametrize(
    "values", [[100], [100] * 20 + [300, 100], [100] * 10 + [102] * 10, [60, 150, 90, 120, 70, 140, 110]]
)
def test_no_change_is_claimed_from_outliers_noise_or_too_few_runs(bench, tmp_path, changes, values):
    add_series(bench, tmp_path, {"a": values})
    assert changes(0, 60).moved.empty
