"""Each outcome, each verdict, and the gate that follows from them."""

import pandas as pd
import pytest

from command_kit import only, outcomes
from helpers import PERFORMANCE, add_night, add_series, performance_csv, phone, plan

F = "failed"
DISABLED = '[[disabled]]\nmodel = "a"\nissue = "https://example.org/team/repo/issues/7"'
WEEKLY = "inductor_max_autotune_torchbench_amp_training_cuda_performance.csv"


@pytest.mark.parametrize(
    ("earlier_base_head", "outcome", "verdict"),
    [
        ([1, 1, 1], "compared", "clean"),
        ([1, 1, F], "new_failure", "regressed"),
        ([1, F, F], "failing", "clean"),
        ([F, None, F], "failing", "clean"),
        ([1, None, F], "new_failure", "regressed"),
        ([None, None, F], "new_failure", "regressed"),
        ([1, F, 1], "fixed", "clean"),
        ([None, None, 1], "new", "clean"),
        ([1, 1, None], "not_run", "cannot_judge"),
        ([1, F, None], "not_run", "cannot_judge"),
    ],
)
def test_base_and_head_decide_the_outcome(bench, tmp_path, earlier_base_head, outcome, verdict):
    add_series(bench, tmp_path, {"a": earlier_base_head, "steady": [1, 1, 1]})
    comparison = bench.compare("c1", "c2")
    row = only(comparison.rows, model="a")
    assert (row["outcome"], comparison.verdict) == (outcome, verdict)
    assert row["reason"]
    assert row["fails_gate"] == (verdict == "regressed")


def test_an_old_failure_is_remembered_across_a_long_absence(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [F, *[None] * 44, F], "steady": [1] * 46})
    assert outcomes(bench.compare("c44", "c45"))["a"] == "failing"


def test_a_weekly_config_is_told_apart_from_a_new_one(bench, tmp_path):
    add_series(bench, tmp_path, {"weekly": [1, None, 1], "fresh": [None, None, 1], "steady": [1, 1, 1]})
    rows = bench.compare("c1", "c2").rows
    assert only(rows, model="weekly", outcome="new")["reason"] == "Not run at base; last passed at c0"
    assert only(rows, model="fresh", outcome="new")["reason"] == "No result at base"


@pytest.mark.parametrize("base", [1, F])
def test_an_absent_model_on_the_list_is_disabled_though_its_job_ran(configured, tmp_path, base):
    bench = configured(DISABLED)
    add_series(bench, tmp_path, {"a": [base, None], "steady": [1, 1]}, trigger="scheduled")
    comparison = bench.compare("c0", "c1")
    assert (outcomes(comparison)["a"], comparison.verdict) == ("disabled", "clean")


def test_a_disabled_model_that_reports_is_judged_and_flagged(configured, tmp_path):
    bench = configured(DISABLED)
    add_series(bench, tmp_path, {"a": [10, 30]})
    row = only(bench.compare("c0", "c1").rows)
    assert (row["outcome"], row["verdict"]) == ("compared", "regressed")
    assert row["issue"].endswith("/issues/7")


@pytest.mark.parametrize(
    ("facts", "outcome", "verdict"),
    [
        ({"trigger": "scheduled"}, "missing", "regressed"),
        ({}, "missing", "cannot_judge"),
        ({"trigger": "on_demand"}, "not_run", "cannot_judge"),
    ],
)
def test_an_inductor_job_ran_when_its_config_reported(bench, tmp_path, facts, outcome, verdict):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=1, b=1), WEEKLY: performance_csv(c=1)})
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(b=1)}, **facts)
    comparison = bench.compare("c0", "c1")
    assert outcomes(comparison) == {"a": outcome, "b": "compared", "c": "not_run"}
    assert comparison.verdict == verdict


@pytest.mark.parametrize(("facts", "outcome"), [({"trigger": "scheduled"}, "missing"), ({}, "not_run")])
def test_a_phone_job_ran_when_it_was_scheduled_and_the_phone_reported(bench, tmp_path, facts, outcome):
    base = phone("a", backend="qnn_q8") + phone("b") + phone("c", "Google Pixel 8 Pro")
    add_night(bench, tmp_path, 0, {"r.json": base})
    add_night(bench, tmp_path, 1, {"r.json": phone("b")}, **facts)
    assert outcomes(bench.compare("c0", "c1")) == {"a": outcome, "b": "compared", "c": "not_run"}


def test_where_there_is_a_plan_only_the_plan_decides(bench, tmp_path):
    add_night(bench, tmp_path, 0, {"r.json": phone("unplanned") + phone("silent") + phone("ok")})
    files = {"r.json": phone("ok"), "plan.json": plan("ok", "silent", "never_seen")}
    add_night(bench, tmp_path, 1, files, trigger="scheduled")
    comparison = bench.compare("c0", "c1")
    expected = {"ok": "compared", "silent": "missing", "never_seen": "missing", "unplanned": "not_run"}
    assert (outcomes(comparison), comparison.verdict) == (expected, "regressed")


def test_any_run_of_the_head_commit_can_say_that_the_job_ran(bench, tmp_path):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=1, b=1)})
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(b=1)}, trigger="scheduled", run_id="1")
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(b=1)}, trigger="on_demand", run_id="2")
    assert outcomes(bench.compare("c0", "c1"))["a"] == "missing"


def test_the_headline_tells_of_a_config_that_was_due(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [1] * 8}, backend="steady")
    add_series(bench, tmp_path, {"a": [1] * 7}, backend="vanished")
    comparison = bench.compare("c6", "c7")
    assert outcomes(comparison, "backend")["vanished"] == "not_run"
    assert "1 config that was due did not run" in comparison.headline
    assert comparison.notes == ("Due and not run: vanished.",)
    assert "due" not in bench.compare("c5", "c6").headline


def test_a_known_flake_is_shown_but_does_not_fail_the_gate(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [1, F, 1, 1, F, 1, 1, F], "steady": [1] * 8})
    comparison = bench.compare("c6", "c7")
    assert (outcomes(comparison)["a"], comparison.verdict) == ("new_failure", "clean")
    assert "flaky" in comparison.headline


@pytest.mark.parametrize("series", [{"a": [F, F]}, {"a": [F, 1]}, {"a": [1, None], "b": [None, 1]}])
def test_with_nothing_compared_it_cannot_judge(bench, tmp_path, series):
    add_series(bench, tmp_path, series)
    assert bench.compare("c0", "c1").verdict == "cannot_judge"


def test_a_new_failure_fails_the_gate_though_nothing_was_compared(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [1, F]})
    assert bench.compare("c0", "c1").verdict == "regressed"


@pytest.mark.parametrize(("head", "verdict"), [(119, "clean"), (120, "regressed")])
def test_a_regression_must_be_as_large_as_the_policy_asks(configured, tmp_path, head, verdict):
    bench = configured("[metrics.abs_latency]\ngate = 0.2")
    add_series(bench, tmp_path, {"a": [100, head]})
    comparison = bench.compare("c0", "c1")
    assert (only(comparison.rows)["verdict"], comparison.verdict) == ("regressed", verdict)


def test_another_batch_size_is_not_comparable(bench, tmp_path):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=4, b=1)})
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(a=1, b=1).replace("a,8", "a,64")})
    comparison = bench.compare("c0", "c1")
    assert set(comparison.rows.query("model == 'a'")["verdict"]) == {"not_comparable"}
    assert comparison.headline == "Cannot judge: No regression in 1 model; 1 is not comparable."
    assert (comparison.verdict, only(comparison.summary, metric="speedup")["count"]) == ("cannot_judge", 1)


def test_a_metric_on_one_side_only_is_not_reported(bench, tmp_path):
    add_night(bench, tmp_path, 0, {"r.json": phone("a", latency=5, gone=1)})
    add_night(bench, tmp_path, 1, {"r.json": phone("a", latency=5, added=1)})
    rows = bench.compare("c0", "c1").rows.set_index("metric")
    assert rows["verdict"].to_dict() == {
        "latency": "unchanged",
        "gone": "not_reported",
        "added": "not_reported",
    }
    assert pd.isna(rows.loc["gone", "head"])


@pytest.mark.parametrize(("base", "head"), [(8, 10), (10, 8), (-2, -1), (4, 0)])
def test_delta_is_the_difference_and_change_is_it_over_the_size_of_base(bench, tmp_path, base, head):
    add_series(bench, tmp_path, {"a": [base, head]}, "score")
    row = only(bench.compare("c0", "c1").rows)
    assert (row["delta"], row["change"]) == (head - base, pytest.approx((head - base) / abs(base)))
