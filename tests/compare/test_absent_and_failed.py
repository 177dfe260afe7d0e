"""What was not run, what went missing and what failed are three different things."""

import pandas as pd
import pytest

import benchlens
from command_kit import only, outcomes, run
from helpers import (
    ACCURACY,
    PERFORMANCE,
    accuracy_csv,
    add_night,
    performance_csv,
    phone,
    phone_failure,
    plan,
)

S22, PRIVATE_S22 = "Samsung Galaxy S22 5G", "Samsung Galaxy S22 5G (private)"
PIXEL, IPHONE = "Google Pixel 8 Pro", "Apple iPhone 15"
ISSUE = "https://example.org/team/repo/issues/7"


def test_a_platform_that_head_did_not_run_is_hidden_behind_a_count(bench, tmp_path):
    ios = phone("mv3", IPHONE, "iOS 18.0")
    add_night(bench, tmp_path, 0, {"r.json": phone("mv3") + ios}, trigger="scheduled")
    add_night(bench, tmp_path, 1, {"r.json": ios, "plan.json": plan("mv3", pool="apple_iphone_15")})
    comparison = bench.compare("c0", "c1")
    assert outcomes(comparison, "platform") == {"android": "not_run", "ios": "compared"}
    assert comparison.verdict == "clean"
    assert "Android did not run" in comparison.headline
    assert pd.isna(only(comparison.rows, platform="android")["head"])
    assert not (comparison.summary[["base", "head"]] == 0).any(axis=None)
    assert set(bench.summary(commit="c0")["platform"]) == {"android", "ios"}
    printed = run("compare", "c0", "c1", "--store", tmp_path / "store").out
    assert "1 series not run" in printed
    assert "Samsung" not in printed


def test_an_on_demand_run_of_one_model_leaves_the_rest_not_run(bench, tmp_path):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=1, b=2, c=3)}, trigger="scheduled")
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(b=2)}, trigger="on_demand")
    comparison = bench.compare("c0", "c1")
    assert outcomes(comparison) == {"a": "not_run", "b": "compared", "c": "not_run"}
    assert (comparison.verdict, comparison.coverage) == ("cannot_judge", "1 of 3 models")


@pytest.mark.parametrize(
    ("head", "lost", "outcome", "level"),
    [({"a": 0, "b": 4}, "a", "new_failure", 4), ({"a": 1}, "b", "missing", 1)],
)
def test_a_model_that_drops_out_does_not_move_the_geomean(bench, tmp_path, head, lost, outcome, level):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=1, b=4)})
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(**head)})
    comparison = bench.compare("c0", "c1")
    mean = only(comparison.summary, metric="speedup")
    assert [mean[name] for name in ("base", "head", "change", "count", "total")] == pytest.approx(
        [level, level, 0, 1, 2]
    )
    assert mean["mix_change"] == pytest.approx(level / 2 - 1)
    assert comparison.rows.loc[0, ["model", "outcome"]].tolist() == [lost, outcome]


def test_one_new_failure_among_unchanged_models_is_reported_everywhere(bench, tmp_path):
    nine = {f"model{number}": 2 for number in range(9)}
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(**nine, broken=2)})
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(**nine, broken=0)})
    assert bench.compare("c0", "c1").headline == "Regressed: 1 model newly fails."
    assert outcomes(bench.compare("c0", "c1", metric="compression_ratio"))["broken"] == "new_failure"
    for form in "table", "markdown":
        result = run("compare", "c0", "c1", "--store", tmp_path / "store", "--check", "--format", form)
        assert result.code == 1
        assert result.line_with("broken", "Fails the performance run")
        assert "model0" not in result.out


def test_a_failure_on_one_phone_leaves_the_other_compared(bench, tmp_path):
    pixel = phone("mv3", PIXEL, "Android 14")
    add_night(bench, tmp_path, 0, {"r.json": phone("mv3") + pixel})
    add_night(bench, tmp_path, 1, {"r.json": phone_failure("mv3", S22, "Android 13") + pixel})
    comparison = bench.compare("c0", "c1")
    assert outcomes(comparison, "device") == {S22: "new_failure", PIXEL: "compared"}
    assert "FAILURE_REPORT" not in {*bench.results()["metric"], *bench.summary()["metric"]}


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_failed_job_covers_its_pools_phones_that_did_not_report(bench, tmp_path, order):
    ultra = phone("mv3", "Samsung Galaxy S22 Ultra 5G")
    others = phone("mv3", PIXEL, "Android 14") + phone("mv3", PRIVATE_S22)
    nights = [phone("mv3") + ultra + others, phone_failure("mv3", "samsung_galaxy_s22", "Android") + ultra]
    for number in order:
        add_night(bench, tmp_path, number, {"r.json": nights[number]})
    comparison = bench.compare("c0", "c1")
    assert outcomes(comparison, "device") == {
        S22: "new_failure",
        "Samsung Galaxy S22 Ultra 5G": "compared",
        PIXEL: "not_run",
        PRIVATE_S22: "not_run",
    }
    assert only(comparison.rows, device=S22)["stage"] == "job"
    assert "samsung_galaxy_s22" not in set(bench.summary()["device"])


def test_a_pool_that_covers_no_known_phone_is_shown_under_its_own_name(bench, tmp_path):
    add_night(bench, tmp_path, 0, {"r.json": phone("mv3")})
    add_night(bench, tmp_path, 1, {"r.json": phone("mv3") + phone_failure("mv3", "apple_iphone_16", "iOS")})
    row = only(bench.compare("c0", "c1").rows, outcome="new_failure")
    assert (row["device"], row["platform"]) == ("apple_iphone_16", "ios")


def test_a_private_phones_failure_lands_on_the_private_series(bench, tmp_path):
    add_night(bench, tmp_path, 0, {"r.json": phone("mv3") + phone("mv3", PRIVATE_S22)})
    add_night(
        bench, tmp_path, 1, {"r.json": phone("mv3") + phone_failure("mv3", S22, "Android 13", private=True)}
    )
    assert outcomes(bench.compare("c0", "c1"), "device") == {S22: "compared", PRIVATE_S22: "new_failure"}


def test_a_load_status_fails_the_load_and_its_time_is_not_counted(bench, tmp_path):
    def loaded(model, status, time):
        return phone(model, **{"load_status": status, "model_load_time(ms)": time})

    add_night(bench, tmp_path, 0, {"r.json": loaded("w2l", 0, 90) + loaded("mv3", 0, 40)})
    add_night(bench, tmp_path, 1, {"r.json": loaded("w2l", 20, 1) + loaded("mv3", 0, 40)})
    comparison = bench.compare("c0", "c1")
    assert outcomes(comparison) == {"w2l": "new_failure", "mv3": "compared"}
    row = only(comparison.rows, model="w2l")
    assert row["stage"] == "load"
    assert "operator missing" in row["reason"].lower()
    assert pd.isna(row["head"])
    assert only(bench.summary(commit="c1"), metric="model_load_time")["value"] == pytest.approx(40)


@pytest.mark.parametrize("ever_ran", [True, False])
def test_a_disabled_model_shows_its_issue_and_a_silent_planned_one_is_missing(configured, tmp_path, ever_ran):
    bench = configured(f'[[disabled]]\nmodel = "a"\nissue = "{ISSUE}"')
    add_night(bench, tmp_path, 0, {"r.json": phone("a") * ever_ran + phone("b") + phone("ok")})
    add_night(bench, tmp_path, 1, {"r.json": phone("ok"), "plan.json": plan("b", "ok")})
    comparison = bench.compare("c0", "c1")
    assert outcomes(comparison) == {"a": "disabled", "b": "missing", "ok": "compared"}
    assert only(comparison.rows, model="a")["issue"] == ISSUE
    assert outcomes(bench.compare("c0", "c1", model="ok")) == {"ok": "compared"}
    options = ["--store", tmp_path / "store", "--config", tmp_path / "benchlens.toml", "--format", "markdown"]
    assert f"(<{ISSUE}>)" in run("compare", *options).out


@pytest.mark.parametrize("issue", ["", 'issue = "https://example.org/team/repo/pull/7"'])
def test_disabling_a_model_without_an_issue_is_refused_by_name(configured, issue):
    with pytest.raises(benchlens.BenchlensError, match="llama3"):
        configured(f'[[disabled]]\nmodel = "llama3"\n{issue}')


def test_models_that_are_broken_in_eager_are_counted_apart(bench, tmp_path):
    words = {"a": "pass", "b": "fail_accuracy", "c": "eager_fail_to_run", "d": "model_fail_to_load"}
    add_night(bench, tmp_path, 0, {ACCURACY: accuracy_csv(**words)})
    rate = only(bench.summary(), metric="pass_rate")
    assert (rate["value"], rate["passed"], rate["total"], rate["broken_in_eager"]) == (0.5, 1, 2, 2)


def test_a_speedup_of_zero_fails_though_accuracy_passes(bench, tmp_path):
    add_night(bench, tmp_path, 0, {ACCURACY: accuracy_csv(a="pass"), PERFORMANCE: performance_csv(a=0)})
    row = only(bench.results(), metric="speedup")
    assert (row["status"], row["stage"], pd.isna(row["value"])) == ("failed", "performance", True)
    assert only(bench.summary(), metric="pass_rate")["value"] == 0


def test_a_config_with_only_an_accuracy_file_passes(bench, tmp_path):
    files = {"inductor_export_torchbench_bfloat16_inference_cuda_accuracy.csv": accuracy_csv(a="pass")}
    add_night(bench, tmp_path, 0, files)
    add_night(bench, tmp_path, 1, files)
    assert set(bench.summary(metric="pass_rate")["value"]) == {1}
    assert bench.compare("c0", "c1").verdict == "clean"


def test_a_performance_file_alone_counts_with_accuracy_not_checked(bench, tmp_path):
    add_night(bench, tmp_path, 0, {"try3.csv": performance_csv(a=2)})
    assert "not checked" in only(bench.results(), metric="speedup")["detail"]
    mean = only(bench.summary(), metric="speedup")
    assert (mean["value"], mean["counted"]) == (pytest.approx(2), 1)


def test_a_metric_that_a_platform_never_reports_is_neither_zero_nor_a_failure(bench, tmp_path):
    records = phone("mv3", **{"model_load_time(ms)": 50}) + phone("mv3", IPHONE, "iOS 18.0")
    add_night(bench, tmp_path, 0, {"r.json": records})
    add_night(bench, tmp_path, 1, {"r.json": records})
    comparison = bench.compare("c0", "c1", platform="android")
    assert comparison.rows[["metric", "verdict"]].to_numpy().tolist() == [["model_load_time", "unchanged"]]
    assert "avg_inference_latency" not in {
        *comparison.summary["metric"],
        *bench.summary(platform="android")["metric"],
    }
