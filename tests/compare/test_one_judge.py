"""The gate, the period, alerts and steps give one answer, and differ only in stated policy."""

import json
import math
import random
import statistics

import pandas as pd
import pytest

import benchlens
from benchlens.verdict_types import Tone
from command_kit import only, run
from helpers import PERFORMANCE, add_night, add_series, day, performance_csv

MODELS = [f"m{number}" for number in range(8)]
FLOAT32 = PERFORMANCE.replace("amp", "float32")
HEADER = "dev,name,batch_size,speedup,abs_latency,compilation_latency,compression_ratio"


def timings(eager, compiled, models=MODELS):
    lines = [f"cuda,{model},8,{eager / compiled},{compiled},30,0.9" for model in models]
    return {PERFORMANCE: "\n".join([HEADER, *lines, ""])}


def nights(bench, tmp_path, files):
    for number, night in enumerate(files):
        add_night(bench, tmp_path, number, night)


def test_the_period_judges_a_gated_metric_that_is_not_among_the_leading_three(bench, tmp_path):
    nights(bench, tmp_path, [timings(100, 50)] * 8 + [timings(140, 70)] * 3)
    period = bench.period()
    assert (period.verdict, period.tone) == ("worse", Tone.BAD)
    assert only(period.rows)["regressed"] == 8
    assert "abs_latency" in [metric.name for metric in period.matrix.metrics]


def test_a_fix_does_not_hide_a_new_failure_in_the_period(bench, tmp_path):
    before, after = performance_csv(a=1, b=0, c=1), performance_csv(a=0, b=1, c=1)
    nights(bench, tmp_path, [{PERFORMANCE: before}] * 8 + [{PERFORMANCE: after}] * 3)
    row = only(bench.period().rows)
    assert (row["verdict"], row["broke"], row["fixed"]) == ("worse", 1, 1)


def test_a_period_within_a_model_group_sees_its_failure(configured, tmp_path):
    bench = configured('[groups]\nmine = ["a", "c"]\n')
    nights(bench, tmp_path, [{PERFORMANCE: performance_csv(a=speedup, b=1, c=1)} for speedup in (1, 0)])
    row = only(bench.period(days=1, suite="mine").rows)
    assert (row["suite"], row["verdict"], row["broke"]) == ("mine", "worse", 1)


def test_a_spot_check_on_main_is_not_the_latest_commit(bench, tmp_path):
    nights(bench, tmp_path, [{PERFORMANCE: performance_csv(a=speedup, b=1, c=1)} for speedup in (2, 1)])
    add_night(bench, tmp_path, 2, {PERFORMANCE: performance_csv(b=1)}, trigger="on_demand")
    assert run("compare", "--check", "--store", tmp_path / "store").code == 1
    assert bench.compare(None).head.commit == only(bench.period(days=1).rows)["head"] == "c1"


def test_a_whole_run_on_demand_is_the_latest_commit(bench, tmp_path):
    nights(bench, tmp_path, [{PERFORMANCE: performance_csv(a=2, b=1)}] * 2)
    add_night(bench, tmp_path, 2, {PERFORMANCE: performance_csv(a=1, b=1)}, trigger="on_demand")
    assert (bench.compare(None).verdict, bench.period(days=1).verdict) == ("regressed", "worse")


def test_eager_getting_faster_is_a_change_and_fails_nothing(bench, tmp_path):
    nights(bench, tmp_path, [timings(100, 50)] * 8 + [timings(70, 50)])
    comparison = bench.compare(None)
    assert (comparison.verdict, bench.period().verdict, len(bench.alerts())) == ("clean", "flat", 0)
    assert only(comparison.rows, model="m0", metric="speedup")["verdict"] == "changed"
    assert "8 models lost speedup because eager got faster" in comparison.headline


def test_a_faster_eager_does_not_excuse_a_compiled_model_that_lost_too(bench, tmp_path):
    nights(bench, tmp_path, [timings(100, 50), timings(75, 58)])
    assert bench.compare(None).verdict == "regressed"


@pytest.mark.parametrize(("slower", "is_news"), [(1.012, False), (1.02, True)])
def test_a_slightly_slower_mean_is_news_everywhere_or_nowhere(bench, tmp_path, slower, is_news):
    nights(bench, tmp_path, [timings(100, 50)] * 8 + [timings(100, 50 * slower)])
    assert ("the mean of 1 config got worse" in bench.compare(None).headline) == is_news
    assert (bench.period(days=1).verdict == "worse") == is_news
    assert (len(bench.alerts()) > 0) == is_news


def test_a_mean_of_few_models_is_no_news_when_they_are_not(bench, tmp_path):
    nights(bench, tmp_path, [timings(100, 50, ["a"])] * 8 + [timings(100, 51, ["a"])])
    comparison = bench.compare(None)
    assert "no change beyond noise" in comparison.headline
    assert set(comparison.summary["verdict"]) == {"unchanged"}


def test_a_fall_below_zero_is_a_fall_in_compare_and_in_steps(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [-10] * 6 + [-15] * 6}, metric="reward")
    assert only(bench.compare("c5", "c6").rows)["change"] == only(bench.steps())["change"] == -0.5


@pytest.mark.parametrize(
    ("head", "outcome", "words"),
    [
        (performance_csv(a=1, b=1), "fixed", "1 model fails only with amp"),
        (performance_csv(a=1), "failing", "1 model fails with amp (not run with float32)"),
    ],
)
def test_a_failure_on_the_base_side_of_a_difference_has_its_own_config(bench, tmp_path, head, outcome, words):
    nights(bench, tmp_path, [{PERFORMANCE: performance_csv(a=1, b=0), FLOAT32: head}])
    difference = bench.diff({"dtype": "amp"}, {"dtype": "float32"})
    row = only(difference.rows, model="b")
    assert (row["outcome"], row["dtype"], row["reason"]) == (outcome, "amp", "Fails the performance run")
    assert "--amp" in row["reproduce"]
    assert words in difference.headline
    assert difference.counts[outcome] == 1


def measurement(chance, level, noise):
    """Heavy-tailed noise between runs, and samples of which one may be far out."""
    value = level * math.exp(noise * chance.gauss(0, 1) * chance.choice([1] * 9 + [3]))
    samples = [value * chance.lognormvariate(0, 0.002) for _ in range(4)] + [value * chance.choice([1, 1, 4])]
    return {"value": statistics.mean(samples), "samples": json.dumps(samples), "status": "ok"}


@pytest.mark.parametrize("seed", range(10))
def test_the_gate_the_period_and_alerts_agree_on_any_history(tmp_path, seed):
    chance = random.Random(seed)
    events = {model: chance.choice([1] * 12 + ["failed", "absent", 1.6, 0.6]) for model in MODELS}
    rows = []
    for model, event in events.items():
        level, noise = chance.uniform(1, 500), chance.choice([0.001, 0.003, 0.005])
        outlier, gap = chance.sample(range(2, 9), 2)
        for number in range(14):
            factor = event if number == 13 else chance.choice([1, 1.1]) if number == outlier else 1
            if factor != "absent" and (number != gap or chance.random() < 0.5):
                result = (
                    {"status": "failed"} if factor == "failed" else measurement(chance, level * factor, noise)
                )
                rows.append(
                    {"commit": f"c{number}", "run_time": day(number), "model": model, "metric": "latency"}
                    | result
                )
    pd.DataFrame(rows).to_csv(tmp_path / "history.csv", index=False)
    bench = benchlens.connect(tmp_path / "store")
    bench.ingest(tmp_path / "history.csv")

    def models_with(*wanted):
        return {model for model, event in events.items() if event in wanted}

    harmed, absent = models_with("failed", 1.6), models_with("absent")
    comparison, period, alerts = bench.compare(None), bench.period(days=1), bench.alerts()
    assert set(comparison.rows.query("fails_gate")["model"]) == harmed
    assert set(comparison.rerun) == absent
    assert comparison.verdict == ("regressed" if harmed else "cannot_judge" if absent else "clean")
    assert (period.verdict == "worse") == bool(harmed)
    assert period.tone != Tone.GOOD or comparison.verdict == "clean"
    week = bench.period()
    assert set(week.changes.query("in_doubt")["model"]) == harmed | absent
    assert week.verdict == ("cannot_judge" if harmed | absent else "flat")
    assert set(bench.failures()["model"]) == models_with("failed")
    members = {one["model"]: one for own in alerts["members"] for one in own}
    assert set(members) - absent == harmed
    for model in models_with(1.6):
        assert members[model]["after"] == pytest.approx(only(comparison.rows, model=model)["head"])


def test_the_samples_android_week_is_not_green_above_its_new_crash(sample_host):
    period = benchlens.Workspace(sample_host.context).period(project="executorch", platform="android")
    assert period.tone != Tone.GOOD
    assert "failed its last run (unconfirmed)" in period.headline


def test_a_project_that_stopped_a_month_ago_has_no_green_period(bench, tmp_path):
    nights(bench, tmp_path, [timings(100, 50)] * 9)
    assert bench.period(until=day(8)).tone == Tone.GOOD
    stopped = bench.period(until=day(38))
    assert (stopped.verdict, stopped.tone) == ("flat", Tone.WARN)
    assert stopped.headline.endswith("Nothing has run since 9 Jan 2026.")
