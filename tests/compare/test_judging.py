"""Which moves are news."""

import pytest

from benchlens.history.selection import EVERYTHING
from benchlens.overview import Board, since_start
from benchlens.workspace import open_context
from command_kit import only, run
from helpers import PERFORMANCE, add_night, add_series, day, phone

QUIET = [100, 101, 99, 100, 101, 99, 100, 100]


def test_direction_comes_from_the_metric(bench, tmp_path):
    for number, value in enumerate([10, 20]):
        metrics = dict.fromkeys(["avg_inference_latency(ms)", "token_per_sec", "mystery"], value)
        add_night(bench, tmp_path, number, {"r.json": phone("llama", **metrics)})
    verdicts = bench.compare("c0", "c1").rows.set_index("metric")["verdict"].to_dict()
    assert verdicts == {
        "avg_inference_latency": "regressed",
        "token_per_sec": "improved",
        "mystery": "changed",
    }


def test_settings_give_an_unknown_metric_its_direction(configured, tmp_path):
    bench = configured('[metrics.mystery]\nbetter = "higher"')
    add_series(bench, tmp_path, {"a": [10, 20]}, "mystery")
    assert only(bench.compare("c0", "c1").rows)["verdict"] == "improved"


@pytest.mark.parametrize(
    ("metric", "order"), [("speedup", [70, 96, 109, 200]), ("abs_latency", [200, 109, 96, 70])]
)
def test_failures_come_first_and_then_worst_to_best(bench, tmp_path, metric, order):
    add_series(bench, tmp_path, {f"to{head}": [100, head] for head in (109, 70, "failed", 200, 96)}, metric)
    rows = bench.compare("c0", "c1").rows
    assert rows["model"].tolist() == ["tofailed", *(f"to{head}" for head in order)]
    assert rows["change"].dtype == float


def test_a_speedup_that_rose_because_eager_got_slower_is_no_win(bench, tmp_path):
    for number, (eager, compiled) in enumerate([(597, 390), (1223, 480)]):
        text = f"dev,name,batch_size,speedup,abs_latency\ncuda,a,8,{eager / compiled},{compiled}\n"
        add_night(bench, tmp_path, number, {PERFORMANCE: text})
    comparison = bench.compare("c0", "c1")
    assert only(comparison.rows, metric="abs_latency")["verdict"] == "regressed"
    for frame in comparison.rows, comparison.summary:
        speedup = only(frame, metric="speedup")
        assert speedup["verdict"] == "changed"
        assert "eager got slower" in speedup["reason"]
    assert "improved" not in comparison.headline


@pytest.mark.parametrize(
    ("values", "verdict", "noisy"),
    [
        ([*QUIET, 108], "regressed", False),
        ([60, 150, 90, 140, 70, 120, 80, 100, 135], "unchanged", True),
        ([1.0] * 8 + [1.01], "unchanged", False),
    ],
)
def test_a_move_is_judged_against_the_series_own_noise(bench, tmp_path, values, verdict, noisy):
    add_series(bench, tmp_path, {"a": values})
    row = only(bench.compare("c7", "c8").rows)
    assert (row["verdict"], row["noisy"], row["runs"]) == (verdict, noisy, 8)
    assert (row["change"] > row["threshold"] > 0) == (verdict == "regressed")
    printed = run("compare", "--store", tmp_path / "store", "--all")
    assert ("noisy" in printed.line_with("8 runs", f"{row['threshold']:.1%}")) == noisy


def test_a_short_history_falls_back_to_the_fixed_threshold_and_says_so(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [100, 100, 130]})
    row = only(bench.compare("c1", "c2").rows)
    assert (row["verdict"], row["threshold"]) == ("regressed", pytest.approx(0.05))
    assert "history is short" in row["reason"]
    assert run("compare", "--store", tmp_path / "store").line_with("+30.0%", "5.0%", "short history")


def test_two_runs_of_one_commit_are_noise_and_blame_no_commit(bench, tmp_path):
    def add(number, latency, **facts):
        text = f"dev,name,batch_size,speedup,abs_latency\ncuda,a,8,1.5,{latency}\n"
        add_night(bench, tmp_path, number, {PERFORMANCE: text}, **facts)

    add(0, 100)
    add(1, 100, run_id="first")
    add(1, 112, run_id="second", time=day(1.5))
    reruns = only(bench.compare("first", "second").rows, metric="abs_latency")
    assert (reruns["head"], reruns["verdict"]) == (112, "unchanged")
    assert "noise" in reruns["reason"]
    commits = only(bench.compare("c0", "c1").rows, metric="abs_latency")
    assert (commits["head"], commits["head_runs"], commits["verdict"]) == (106, 2, "unchanged")
    assert bench.steps().empty


def test_a_branch_does_not_teach_the_main_branch_its_noise(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [*QUIET, 108]})
    for number, value in enumerate([30, 300, 20, 400, 10, 500, 15, 350]):
        text = f"model,metric,value\na,abs_latency,{value}\n"
        add_night(bench, tmp_path, number + 0.5, {"r.csv": text}, branch="topic", commit=f"t{number}")
    row = only(bench.compare("c7", "c8").rows)
    assert (row["verdict"], row["runs"]) == ("regressed", 8)


def test_another_device_is_slower_and_has_not_regressed(bench, tmp_path):
    records = phone("mv3", "Fast") + phone("mv3", "Slow", **{"avg_inference_latency(ms)": 20})
    add_night(bench, tmp_path, 0, {"r.json": records})
    assert only(bench.diff({"device": "Fast"}, {"device": "Slow"}).rows)["reason"] == "2.0× slower"
    for form in "table", "markdown":
        printed = run("diff", "device", "Fast", "Slow", "--store", tmp_path / "store", "--format", form)
        assert printed.line_with("10.0 ms", "20.0 ms", "2.0× slower")
        assert "regress" not in printed.out.lower()


def test_a_year_lists_slow_drift_a_step_and_a_weekly_series(bench, tmp_path):
    # Every fifth day stands for the year, which keeps the test quick.
    days = range(0, 365, 5)
    series = {
        "drifts": [2 * 0.9995**number for number in days],
        "drops": [2 if number < 100 else 1.8 for number in days],
        "weekly": [None if number % 35 else 2 if number < 200 else 1.5 for number in days],
        "flat": [2] * len(days),
    }
    add_series(bench, tmp_path, series, "speedup")
    snapshot = open_context(tmp_path / "store").snapshot()
    [project] = snapshot.projects()
    board = Board(snapshot, project, EVERYTHING, snapshot.context.convention())
    worse = since_start(board, snapshot.settings.metric("speedup")).moved
    assert worse["model"].tolist() == ["weekly", "drifts", "drops"]
    drifts, drops = only(worse, model="drifts"), only(worse, model="drops")
    assert (drifts["change"], drifts["drift"]) == (pytest.approx(-0.17, abs=0.02), True)
    assert (drops["previous_commit"], drops["commit"], drops["drift"]) == ("c19", "c20", False)
    assert set(bench.steps()["model"]) == {"drops", "weekly"}
