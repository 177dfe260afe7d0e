"""The gate accounts for everything, and the size that fails it falls as the evidence grows."""

import json

import numpy as np
import pandas as pd
import pytest

from benchlens.verdict_types import Tone
from command_kit import only, run
from helpers import PERFORMANCE, add_night, add_series, day, performance_csv, phone, plan, write_run

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FLOAT32 = PERFORMANCE.replace("amp", "float32")
QUIET = [100, 100.3, 99.8, 100.1, 99.7, 100.2, 100, 99.9, 100.2, 100]


def store(bench, tmp_path, commits, metric="latency"):
    """Ingest commits c0, c1, ... Each is a list of runs, and a run is {model: value, samples or "failed"}."""

    def cells(value):
        if isinstance(value, list):
            return {"value": np.mean(value), "samples": json.dumps(value)}
        return {"status": "failed"} if value == "failed" else {"value": value}

    rows = [
        {"commit": f"c{number}", "run_id": f"r{number}-{turn}", "run_time": day(number + turn / 100)}
        | {"model": model, "metric": metric, "status": "ok", **cells(value)}
        for number, runs in enumerate(commits)
        for turn, results in enumerate(runs)
        for model, value in results.items()
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "history.csv", index=False)
    bench.ingest(tmp_path / "history.csv")
    return bench.compare(None)


def one_model(*commits):
    return [[{"a": value} for value in runs] for runs in commits]


def suite(dice, models=40, noise=0.003, slower=1.0):
    return {f"m{number}": (10 + number) * slower * dice.lognormal(0, noise) for number in range(models)}


def harness(eager, compiled):
    return {PERFORMANCE: f"dev,name,batch_size,speedup,abs_latency\ncuda,a,8,{eager / compiled},{compiled}\n"}


def test_absent_models_are_counted_in_a_neutral_colour(bench, tmp_path):
    models = {f"m{number}": 10 for number in range(50)}
    comparison = store(bench, tmp_path, [[models], [dict(list(models.items())[:12])]])
    assert comparison.headline == "Cannot judge: No regression in 12 models; 38 have no result."
    assert (comparison.tone, comparison.counts["not_run"], len(comparison.rerun)) == (Tone.PLAIN, 38, 38)
    assert not comparison.rows["fails_gate"].any()
    assert bench.compare(None, model=["m0", "m1"]).verdict == "clean"


def test_a_gated_value_that_head_lacks_is_never_clean(bench, tmp_path):
    add_night(bench, tmp_path, 0, {"r.json": phone("a", latency=5, score=1) + phone("b", latency=5)})
    add_night(bench, tmp_path, 1, {"r.json": phone("a", score=1) + phone("b", latency=5)})
    assert bench.compare(None).headline.endswith("in 1 model; 1 no longer reports latency.")


@pytest.mark.parametrize(("trigger", "verdict"), [("on_demand", "clean"), ("scheduled", "cannot_judge")])
def test_only_a_run_on_demand_may_leave_out_a_whole_config(bench, tmp_path, trigger, verdict):
    add_night(bench, tmp_path, 0, dict.fromkeys([PERFORMANCE, FLOAT32], performance_csv(a=1)))
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(a=1)}, trigger=trigger)
    assert bench.compare("c0", "c1").verdict == verdict


def test_a_plan_does_not_speak_for_another_platform_that_ran(bench, tmp_path):
    ios = phone("a", "Apple iPhone 15", "iOS 18.0")
    add_night(bench, tmp_path, 0, {"r.json": ios + phone("a") + phone("b")})
    add_night(
        bench, tmp_path, 1, {"r.json": ios + phone("a"), "plan.json": plan("a", pool="apple_iphone_15")}
    )
    assert bench.compare("c0", "c1").rerun == ["b"]


def test_a_cadence_excuses_a_config_only_until_it_is_due(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [1] * 23}, backend="nightly")
    add_series(bench, tmp_path, {"a": [None if number % 7 else 1 for number in range(15)]}, backend="weekly")
    assert [bench.compare("c14", head).verdict for head in ("c15", "c22")] == ["clean", "cannot_judge"]


def test_a_config_of_every_commit_is_due_however_soon_the_next_comes(bench, tmp_path):
    for number in range(4):
        add_night(bench, tmp_path, number, dict.fromkeys([PERFORMANCE, FLOAT32], performance_csv(a=1)))
    add_night(bench, tmp_path, 3.01, {PERFORMANCE: performance_csv(a=1)}, branch="topic")
    assert bench.compare(None, "topic").verdict == "cannot_judge"


@pytest.mark.parametrize(
    ("history", "head", "verdict"),
    [
        (QUIET, 104, "clean"),
        (QUIET, 106, "cannot_judge"),
        (QUIET, 110, "regressed"),
        pytest.param([*QUIET[:4], 108, *QUIET], 107, "clean", id="seen before"),
        pytest.param([*QUIET[:4], 140, *QUIET], 130, "cannot_judge", id="large, but seen before"),
        pytest.param([60, 150, 70, 140, 80, 130, 90, 100], 150, "cannot_judge", id="whatever its noise"),
        pytest.param([*QUIET, 130], 150, "regressed", id="straight after another step"),
        pytest.param([*QUIET, 2000, 100], 130, "regressed", id="after a ruined night"),
        pytest.param([*QUIET, 80], 100, "cannot_judge", id="it loses what base has just gained"),
        ([100], 104, "clean"),
        ([100], 106, "cannot_judge"),
        ([100], 110, "regressed"),
    ],
)
def test_one_run_of_one_model(bench, tmp_path, history, head, verdict):
    comparison = store(bench, tmp_path, one_model(*([value] for value in [*history, head])))
    assert (comparison.verdict, comparison.rerun) == (verdict, ["a"] * (verdict == "cannot_judge"))


@pytest.mark.parametrize(
    ("eager", "compiled", "verdict"),
    [
        (100, 55.5, "regressed"),
        (115, 57.5, "clean"),
        (125, 62.5, "cannot_judge"),
        (70, 50, "clean"),
    ],
)
def test_on_one_run_latency_and_speedup_must_agree(bench, tmp_path, eager, compiled, verdict):
    add_night(bench, tmp_path, 0, harness(100, 50))
    add_night(bench, tmp_path, 1, harness(eager, compiled))
    assert bench.compare(None).verdict == verdict


def test_separate_runs_settle_a_latency_that_rose_with_eager(bench, tmp_path):
    for turn, wobble in enumerate([1, 1.002, 0.999]):
        add_night(bench, tmp_path, 0, harness(100, 50 * wobble), run_id=f"base{turn}")
        add_night(bench, tmp_path, 1, harness(108, 54 * wobble), run_id=f"head{turn}")
    assert only(bench.compare(None).rows, fails_gate=True)["metric"] == "abs_latency"


@pytest.mark.parametrize(
    ("metric", "head"), [("latency", 110), ("speedup", 100 / 1.1), ("ops/us", 100 / 1.1)]
)
def test_taking_a_tenth_longer_is_one_size_in_any_metric(bench, tmp_path, metric, head):
    assert store(bench, tmp_path, one_model([100], [head]), metric).verdict == "regressed"


def test_between_configs_slower_is_the_ratio_of_the_times(bench, tmp_path):
    add_night(bench, tmp_path, 0, harness(100, 50) | {FLOAT32: harness(300, 200)[PERFORMANCE]})
    for metric in "speedup", "abs_latency":
        rows = bench.diff({"dtype": "amp"}, {"dtype": "float32"}, metric=metric).rows
        assert only(rows)["reason"] == "4.0× slower"


@pytest.mark.parametrize(("slower", "verdict"), [(1, "clean"), (1.02, "clean"), (1.035, "regressed")])
def test_the_median_model_of_a_config_fails_from_three_percent(bench, tmp_path, slower, verdict):
    dice = np.random.default_rng(0)
    comparison = store(bench, tmp_path, [*([suite(dice)] for _ in range(12)), [suite(dice, slower=slower)]])
    assert comparison.verdict == verdict
    assert (comparison.rows["fails_gate"].sum() >= 20) == (verdict == "regressed")


def test_a_config_whose_machines_differ_is_held_against_its_own_history(bench, tmp_path):
    dice, machines = np.random.default_rng(0), [1, 1.04, 0.97, 1.03, 0.98, 1.04, 1, 0.97, 1.02, 1, 1.035]
    assert store(bench, tmp_path, [[suite(dice, slower=speed)] for speed in machines]).verdict == "clean"


@pytest.mark.parametrize("runs", [1, 3])
def test_a_large_unchanged_matrix_is_clean_and_says_what_it_could_see(bench, tmp_path, runs):
    dice = np.random.default_rng(1)
    sides = [[suite(dice, 600, 0.01) for _ in range(runs)] for _ in range(2)]
    comparison = store(bench, tmp_path, [*([suite(dice, 600, 0.01)] for _ in range(20)), *sides])
    assert comparison.verdict == "clean"
    assert "It would have seen a loss of 5% in one model" in comparison.headline


def test_a_clean_verdict_names_the_models_that_are_too_noisy(bench, tmp_path):
    wild = [100, 112, 91, 108, 95, 110, 90, 105, 97, 100]
    comparison = store(
        bench, tmp_path, [[{"a": one, "wild": other}] for one, other in zip(QUIET, wild, strict=True)]
    )
    assert (comparison.verdict, comparison.tone) == ("clean", Tone.GOOD)
    assert "would show: wild (" in comparison.notes[0]


@pytest.mark.parametrize(
    ("head", "verdict"),
    [
        ([103, 103.2, 102.9], "regressed"),
        ([102, 102.2, 101.9], "clean"),
        pytest.param([103, 103.2], "clean", id="two runs are not three"),
        pytest.param([100.1, 2000, 99.9], "clean", id="one ruined run"),
        pytest.param([85, 101, 118], "cannot_judge", id="the gate's size is not ruled out"),
    ],
)
def test_three_runs_a_side_fail_from_two_and_a_half_percent(bench, tmp_path, head, verdict):
    base = [100, 100.2, 99.9] if verdict != "cannot_judge" else [88, 100, 115]
    assert store(bench, tmp_path, one_model(base, head)).verdict == verdict


def test_three_runs_a_side_fail_a_config_from_one_percent(bench, tmp_path):
    dice = np.random.default_rng(2)
    comparison = store(
        bench, tmp_path, [[suite(dice, slower=slower) for _ in range(3)] for slower in (1, 1.015)]
    )
    assert comparison.verdict == "regressed"
    assert set(comparison.rows.query("fails_gate")["reason"]) == {"Its whole config got worse"}


def test_a_gate_that_the_user_sets_is_a_floor_under_any_evidence(configured, tmp_path):
    dice, bench = np.random.default_rng(2), configured("[metrics.latency]\ngate = 0.2")
    sides = [[suite(dice, slower=slower) for _ in range(3)] for slower in (1, 1.15)]
    assert store(bench, tmp_path, sides).verdict == "clean"


@pytest.mark.parametrize(("head", "verdict"), [(140, "clean"), (160, "regressed")])
def test_compile_time_keeps_its_own_size(bench, tmp_path, head, verdict):
    sides = one_model([100, 101, 99], [head, head + 1, head - 1])
    assert store(bench, tmp_path, sides, "compilation_latency").verdict == verdict


def test_samples_count_by_their_median_in_the_gate_and_in_alerts(bench, tmp_path):
    comparison = store(bench, tmp_path, one_model(*[[100]] * 11, [[95, 100, 150]]))
    assert (comparison.verdict, only(comparison.rows)["head"], len(bench.alerts())) == ("clean", 100, 0)


@pytest.mark.parametrize("as_runs", [False, True])
def test_the_interval_narrows_with_samples_and_only_runs_lower_the_threshold(bench, tmp_path, as_runs):
    dice, counts = np.random.default_rng(3), {"few": 4, "many": 40}
    sides = [
        {name: list(dice.normal(level, 0.5, count)) for name, count in counts.items()} for level in (100, 104)
    ]
    if as_runs:
        commits = [
            [{name: own[turn] for name, own in side.items() if turn < len(own)} for turn in range(40)]
            for side in sides
        ]
    else:
        commits = [[side] for side in sides]
    rows = store(bench, tmp_path, commits).rows
    few, many = only(rows, model="few"), only(rows, model="many")
    assert few["high"] - few["low"] > many["high"] - many["low"] > 0
    assert many["low"] < many["change"] < many["high"]
    assert (many["head_runs"], many["fails_gate"]) == ((40, True) if as_runs else (1, False))


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        ([1, 1, 1], ["failed", "failed", "failed"], "regressed"),
        ([1, 1, 1], [1, "failed", "failed"], "regressed"),
        ([1, 1, 1], [1, 1, "failed"], "cannot_judge"),
        ([1, 1, 1], ["failed", 1, 1], "clean"),
        pytest.param([1] * 6, [1, "failed", 1, "failed", 1, 1], "cannot_judge", id="newly flaky"),
        pytest.param([1, 1, "failed"], [3, 3, 3], "regressed", id="base's bad luck hides nothing"),
    ],
)
def test_a_failure_counts_by_how_often_it_occurs_and_whether_it_still_does(
    bench, tmp_path, base, head, verdict
):
    assert store(bench, tmp_path, one_model(base, head)).verdict == verdict


def test_a_later_attempt_replaces_and_is_no_second_run(bench, tmp_path):
    add_night(bench, tmp_path, 0, harness(100, 50))
    add_night(bench, tmp_path, 1, harness(100, 90), run_id="7")
    add_night(bench, tmp_path, 1, harness(100, 50), run_id="7", attempt=2)
    row = only(bench.compare(None).rows, metric="abs_latency")
    assert (row["head"], row["head_runs"]) == (50, 1)


def test_a_folder_that_exists_goes_before_a_stored_run_of_its_name(bench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bench.ingest(*(write_run(tmp_path / name, harness(100, 50)) for name in ("before", "after")))
    write_run(tmp_path / "after", harness(100, 150))
    result = run("compare", "before", "after", "--check", "--store", "store", "--format", "json")
    assert (result.code, result.json["rerun"]) == (1, [])
