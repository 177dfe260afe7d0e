"""Which results belong together, and which commit a name means."""

import json

import numpy as np
import pandas as pd
import pytest

import benchlens
from command_kit import only, outcomes
from helpers import PERFORMANCE, add_night, add_series, day, performance_csv, phone, write_run

INFERENCE = "inductor_torchbench_bfloat16_inference_cuda_performance.csv"


def speedups(bench, **filters):
    summary = bench.summary(metric="speedup", **filters)
    return list(zip(summary["commit"], summary["value"].round(6), strict=True))


def test_one_phone_on_two_systems_and_in_private_is_three_series(bench, tmp_path):
    places = [
        ("Apple iPhone 15", "iOS 17.4"),
        ("Apple iPhone 15", "iOS 18.0"),
        ("Apple iPhone 15 (private)", "iOS 18.0"),
    ]
    records = [phone("mv3", *place, latency=10 * size)[0] for size, place in enumerate(places, 1)]
    add_night(bench, tmp_path, 0, {"r.json": records})
    means = bench.summary(metric="latency").set_index(["device", "os"])["value"]
    assert means.to_dict() == pytest.approx(dict(zip(places, [10, 20, 30], strict=True)))


def test_filters_match_exactly_and_similar_configs_are_never_joined(bench, tmp_path):
    configs = ["torchbench_float16_inference_cuda", "torchbench_bfloat16_inference_cuda"]
    configs += ["torchbench_float16_inference_cuda_a10g", "huggingface_float16_inference_cuda"]
    files = {
        f"inductor_{name}_performance.csv": performance_csv(a=size) for size, name in enumerate(configs, 1)
    }
    add_night(bench, tmp_path, 0, files)
    add_night(bench, tmp_path, 1, files)
    rows = bench.compare("c0", "c1", metric="speedup").rows
    assert sorted(zip(rows["base"], rows["head"], strict=True)) == [(1, 1), (2, 2), (3, 3), (4, 4)]
    assert speedups(bench, commit="c1", dtype="float16", device="cuda", suite="torchbench") == [("c1", 1)]


def test_request_rates_are_separate_series(bench, tmp_path):
    def served(rate, latency):
        return {
            "benchmark": {"name": "vLLM benchmark", "extra_info": {"args": {"request_rate": rate}}},
            "model": {"name": "llama"},
            "metric": {"name": "median_ttft_ms", "benchmark_values": [latency]},
        }

    add_night(bench, tmp_path, 0, {"r.json": [served(1, 20), served(16, 80)]})
    add_night(bench, tmp_path, 1, {"r.json": [served(1, 20), served(16, 240)]})
    rows = bench.compare("c0", "c1").rows
    assert [int(json.loads(params)["request_rate"]) for params in rows["params"]] == [16, 1]
    assert rows["change"].tolist() == [2, 0]


def test_the_same_file_twice_changes_nothing(bench, tmp_path):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=2)})
    before = bench.results()
    assert bench.ingest(tmp_path / "night0-", force=True).rows == 0
    pd.testing.assert_frame_equal(bench.results(), before)


def test_a_csv_and_its_json_twin_count_once(bench, tmp_path):
    twin = {
        "benchmark": {
            "name": "TorchInductor",
            "mode": "training",
            "dtype": "amp",
            "extra_info": {"device": "cuda"},
        },
        "model": {"name": "a", "backend": "inductor", "origins": ["torchbench"]},
        "metric": {"name": "speedup", "benchmark_values": [2.0]},
    }
    add_night(
        bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=2), PERFORMANCE.replace(".csv", ".json"): twin}
    )
    assert only(bench.summary(), metric="speedup")["counted"] == 1
    assert len(bench.results(metric="speedup")) == 1


def test_a_job_that_ran_again_is_another_attempt_and_the_newest_counts(bench, tmp_path):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=2)}, run_id="9")
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=2.25)}, run_id="9")
    results = bench.results(metric="speedup")
    assert results[["attempt", "value"]].to_numpy().tolist() == [[1, 2], [2, 2.25]]
    assert speedups(bench) == [("c0", 2.25)]


def test_each_series_takes_its_own_newest_result_among_a_commits_runs(bench, tmp_path):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=1, b=1, c=1)})
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(a=0, b=1, c=1)}, run_id="20")
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(a=1, c=0)}, run_id="10", time=day(2))
    assert outcomes(bench.compare("c0", "c1")) == {"a": "compared", "b": "compared", "c": "new_failure"}


def test_a_late_shard_joins_its_run(bench, tmp_path):
    for name, models in ("first", {"a": 1}), ("second", {"b": 4}):
        bench.ingest(
            write_run(tmp_path / name, {PERFORMANCE: performance_csv(**models)}), commit="c0", run_id="7"
        )
    assert set(bench.results()["attempt"]) == {1}
    assert speedups(bench) == [("c0", 2)]


def test_a_model_that_is_repeated_in_a_file_takes_the_median(bench, tmp_path):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=1) + "cuda,a,8,3,10,30,0.9\n"})
    assert speedups(bench) == [("c0", 2)]


def test_an_old_commit_that_runs_again_keeps_its_place(bench, tmp_path):
    for number in range(3):
        add_night(bench, tmp_path, number, {PERFORMANCE: performance_csv(a=1)}, run_id=str(100 + number))
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=2)}, run_id="999", time=day(30))
    assert speedups(bench) == [("c0", 1.5), ("c1", 1), ("c2", 1)]
    assert speedups(bench, since=day(1)) == [("c1", 1), ("c2", 1)]
    assert bench.compare(None).head.commit == "c2"


def test_commit_time_orders_commits_before_run_time_does(bench, tmp_path):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=1)}, commit_time=day(-1))
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(a=1)}, commit_time=day(-2))
    assert [commit for commit, _ in speedups(bench)] == ["c1", "c0"]


def test_a_commit_without_the_chosen_mode_names_the_nearest_that_have_it(bench, tmp_path):
    for number in range(3):
        files = {PERFORMANCE: performance_csv(a=1)} | (
            {INFERENCE: performance_csv(a=1)} if number != 1 else {}
        )
        add_night(bench, tmp_path, number, files)
    comparison = bench.compare("c0", "c1", mode="inference")
    assert comparison.verdict == "cannot_judge"
    assert "c1 has no results within the filters. Nearest with results: c0 and c2." in comparison.notes


def test_named_commits_stay_put_when_newer_runs_arrive(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [10, 10, 10, 10, 10, 10, 20]})
    before = bench.compare("c5", "c6").rows
    add_series(bench, tmp_path, {"a": [None] * 7 + [5, 40, 7, 90, 3, 60, 2, 80]})
    pd.testing.assert_frame_equal(bench.compare("c5", "c6").rows, before)


@pytest.mark.parametrize("names", [("c0", "c9"), ("c9", "c0")])
def test_an_unknown_commit_is_an_error_and_never_another_commit(bench, tmp_path, names):
    add_series(bench, tmp_path, {"a": [1, 1]})
    with pytest.raises(benchlens.BenchlensError, match="'c9'"):
        bench.compare(*names)


def test_a_side_is_a_prefix_a_run_id_a_branch_or_latest(bench, tmp_path):
    files = {PERFORMANCE: performance_csv(a=1)}
    add_night(bench, tmp_path, 0, files, commit="abc1230000", run_id="501")
    add_night(bench, tmp_path, 1, files, commit="abd4560000")
    add_night(bench, tmp_path, 2, files, commit="fff0000000", branch="topic")
    names = {"abc": "abc1230000", "501": "abc1230000", "topic": "fff0000000"}
    for name, commit in (names | {"latest": "abd4560000", "main": "abd4560000"}).items():
        assert bench.compare("abc1230000", name).head.commit == commit
    with pytest.raises(benchlens.BenchlensError, match="abc1230000 and abd4560000"):
        bench.compare("ab", "latest")


def test_latest_is_within_the_filters_and_names_the_projects_it_could_mean(bench, tmp_path):
    add_night(bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=1), INFERENCE: performance_csv(a=1)})
    add_night(bench, tmp_path, 1, {PERFORMANCE: performance_csv(a=1)})
    assert bench.compare("c0", "latest", mode="inference").head.commit == "c0"
    add_night(bench, tmp_path, 2, {"r.json": phone("mv3")})
    add_night(bench, tmp_path, 3, {"r.json": phone("mv3")})
    with pytest.raises(benchlens.BenchlensError, match="executorch, inductor"):
        bench.compare(None, "latest")
    assert bench.compare(None, project="inductor").head.commit == "c1"
    assert bench.compare(None, platform="android").head.commit == "c3"
    assert bench.compare("c0", "latest").head.commit == "c1"


def test_run_facts_come_from_options_then_run_json_then_the_path(bench, tmp_path):
    files = {PERFORMANCE: performance_csv(a=1)}
    bench.ingest(write_run(tmp_path / "day_103_13_04_23_performance_amp_1", files))
    bench.ingest(write_run(tmp_path / "day_104_14_04_23_performance_amp_1", files, commit="stated"))
    bench.ingest(write_run(tmp_path / "third", files, commit="stated", branch="topic"), commit="option")
    bench.ingest(write_run(tmp_path / "ci" / "15660000001" / "2" / "shard1", files).parents[2])
    report = bench.ingest(write_run(tmp_path / "bare", files))
    runs = bench.results(metric="speedup").set_index("commit")
    assert set(runs.index) == {"2023-04-13", "stated", "option", "15660000001", "bare"}
    assert runs.loc["2023-04-13", "run_time"].date().isoformat() == "2023-04-13"
    assert runs["branch"].drop("option").eq("main").all()
    assert runs.loc["option", "branch"] == "topic"
    assert runs.loc["15660000001", "attempt"] == 2
    assert runs.loc["bare", "run_id"] == "bare"
    assert any("'bare'" in words for words in report.assumptions)


def test_subfolders_are_shards_unless_each_is_made_a_run(bench, tmp_path):
    files = {f"one/{PERFORMANCE}": performance_csv(a=1), f"two/{PERFORMANCE}": performance_csv(b=4)}
    bench.ingest(write_run(tmp_path / "whole", files))
    assert speedups(bench) == [("whole", 2)]
    apart = benchlens.connect(tmp_path / "other")
    apart.ingest(tmp_path / "whole", each_folder=True)
    assert sorted(speedups(apart)) == [("one", 1), ("two", 4)]


def test_two_paths_are_separate_sides_whatever_their_names(bench, tmp_path):
    sides = [
        write_run(
            tmp_path / side / "out", {PERFORMANCE: performance_csv(a=speedup)}, commit="same", run_id="1"
        )
        for side, speedup in [("before", 4), ("after", 1)]
    ]
    comparison = bench.compare(*sides)
    assert (comparison.verdict, only(comparison.rows, metric="speedup")["change"]) == ("regressed", -0.75)
    assert (comparison.base.label, comparison.head.label) == ("out (base)", "out (head)")
    assert bench.results().empty


def test_units_are_converted_before_comparing(bench, tmp_path):
    add_night(bench, tmp_path, 0, {"r.json": phone("mv3", **{"avg_inference_latency(us)": 900})})
    add_night(bench, tmp_path, 1, {"r.json": phone("mv3", **{"avg_inference_latency(ms)": 1.1})})
    row = only(bench.compare("c0", "c1").rows)
    assert (row["unit"], row["base"], row["change"]) == ("ms", pytest.approx(0.9), pytest.approx(2 / 9))


def test_a_counter_that_starts_at_zero_has_a_difference_and_no_infinity(bench, tmp_path):
    add_series(bench, tmp_path, {"same": [0, 0], "more": [0, 3]}, "graph_breaks")
    comparison = bench.compare("c0", "c1")
    rows = comparison.rows
    assert rows[["model", "verdict", "delta"]].to_numpy().tolist() == [
        ["more", "regressed", 3],
        ["same", "unchanged", 0],
    ]
    assert rows["change"].isna().all()
    for frame in rows, comparison.summary:
        assert not np.isinf(frame.select_dtypes(float)).any(axis=None)
