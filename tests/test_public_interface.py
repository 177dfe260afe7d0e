"""What outside programs rely on."""

import subprocess
import sys
import zipfile

import pandas as pd
import pytest

import benchlens
from command_kit import only
from helpers import PERFORMANCE, add_night, add_series, day, performance_csv, phone, write_run

CONFIG = ["project", "suite", "backend", "dtype", "mode", "device", "platform", "os", "params"]
RUN = ["run_id", "attempt", "commit", "branch", "commit_time", "run_time", "trigger"]
RESULT = ["metric", "value", "samples", "unit", "status", "stage", "detail", "batch_size", "source"]


@pytest.fixture
def stepped(bench, tmp_path):
    """Model a doubles at c5 on backend x; nothing else moves."""
    add_series(bench, tmp_path, {"a": [10] * 5 + [20] * 5, "b": [10] * 10}, backend="x")
    add_series(bench, tmp_path, {"a": [10] * 10, "b": [10] * 10}, backend="y")
    return bench


def test_connect_creates_the_folder_and_an_empty_store_gives_empty_frames(tmp_path):
    bench = benchlens.connect(str(tmp_path / "new" / "store"))
    assert (tmp_path / "new" / "store").is_dir()
    for frame in bench.results(), bench.summary(), bench.steps():
        assert frame.empty
        assert {*CONFIG, "commit", "metric"} <= set(frame.columns)
    with pytest.raises(benchlens.BenchlensError):
        bench.compare("latest", "latest")


def test_ingest_takes_a_folder_a_file_or_a_zip_and_any_run_fact(bench, tmp_path):
    folder = write_run(tmp_path / "artifacts", {PERFORMANCE: performance_csv(a=1)})
    with zipfile.ZipFile(tmp_path / "ci.zip", "w") as archive:
        archive.write(folder / PERFORMANCE, PERFORMANCE)
    bench.ingest(str(folder), commit="folder")
    bench.ingest(folder / PERFORMANCE, commit="file")
    facts = {"commit": "zip", "branch": "topic", "trigger": "on_demand", "run_id": "7", "attempt": 2}
    bench.ingest(tmp_path / "ci.zip", **facts, time=day(1), commit_time=day(0))
    results = bench.results(metric="speedup")
    assert set(results["commit"]) == {"folder", "file", "zip"}
    row = only(results, **facts)
    assert (row["commit_time"], row["run_time"]) == (pd.Timestamp(day(0)), pd.Timestamp(day(1)))
    with pytest.raises(benchlens.BenchlensError, match="colour"):
        bench.ingest(folder, colour="red")


def test_any_column_of_the_long_table_is_a_filter_by_value_or_list(bench, tmp_path):
    add_night(
        bench, tmp_path, 0, {PERFORMANCE: performance_csv(a=2, b=0)}, trigger="scheduled", commit_time=day(-1)
    )
    add_night(bench, tmp_path, 1, {"r.json": phone("mv3")}, branch="topic", attempt=2)
    results = bench.results()
    assert set(results.columns) == {*RUN, *CONFIG, "model", *RESULT}
    wanted = only(results, model="a", metric="speedup")
    for column in results.columns.drop("samples"):
        expected = (results[column] == wanted[column]).sum()
        assert 0 < len(bench.results(**{column: wanted[column]})) == expected, column
    assert set(bench.results(model=["a", "mv3"])["model"]) == {"a", "mv3"}
    assert bench.results(model=[]).empty


def test_every_method_that_reads_takes_the_same_filters(stepped):
    def backends(**filters):
        frames = (
            stepped.results(**filters),
            stepped.summary(**filters),
            stepped.compare("c4", "c5", **filters).rows,
        )
        return [set(frame["backend"]) for frame in (*frames, stepped.steps(**filters))]

    assert backends(backend="y") == [{"y"}, {"y"}, {"y"}, set()]
    assert backends(backend=["x"], model="a", metric="abs_latency", status="ok", branch="main") == [{"x"}] * 4
    assert set(stepped.diff({"backend": "x"}, {"backend": "y"}, model="b").rows["model"]) == {"b"}
    for method in (
        stepped.results,
        stepped.summary,
        stepped.steps,
        lambda **filters: stepped.compare("c4", **filters),
    ):
        with pytest.raises(benchlens.BenchlensError, match="Cannot filter by 'colour'"):
            method(colour="red")


def test_a_summary_has_a_row_per_commit_config_and_metric(stepped):
    summary = stepped.summary(convention="hud")
    assert len(summary) == len(summary.drop_duplicates(["commit", *CONFIG, "metric"])) == 10 * 2 * 2
    rate = only(summary, commit="c9", backend="x", metric="pass_rate")
    assert [rate[column] for column in ("value", "passed", "total", "counted")] == [1, 2, 2, 2]


def test_a_comparison_has_a_verdict_a_summary_and_rows(stepped):
    comparison = stepped.compare("c4", "c5")
    assert comparison.verdict == "regressed"
    mean = only(comparison.summary, backend="x", metric="abs_latency")
    assert [mean[column] for column in ("base", "head", "change", "count")] == pytest.approx(
        [10, 200**0.5, 2**0.5 - 1, 2]
    )
    first = comparison.rows.loc[
        0, ["model", "outcome", "metric", "base", "head", "delta", "change", "verdict"]
    ]
    assert first.tolist() == ["a", "compared", "abs_latency", 10, 20, 10, 1, "regressed"]
    assert len(comparison.rows) == 4


def test_swapping_the_sides_mirrors_the_verdicts(stepped):
    assert stepped.compare("c5", "c4").rows["verdict"].tolist() == ["unchanged"] * 3 + ["improved"]


def test_a_commit_is_unchanged_against_itself(stepped):
    assert set(stepped.compare("c5", "c5").rows["verdict"]) == {"unchanged"}


def test_changing_a_result_does_not_change_the_next_one(stepped):
    calls = [
        lambda: stepped.compare("c4", "c5").rows,
        lambda: stepped.compare("c4", "c5").summary,
        lambda: stepped.diff({"backend": "x"}, {"backend": "y"}).rows,
        stepped.summary,
        stepped.steps,
    ]
    for call in calls:
        frame = call()
        frame.loc[:, "backend"] = "mine"
        assert "mine" not in set(call()["backend"])


def test_a_step_names_the_first_commit_at_the_new_level(stepped):
    step = only(stepped.steps())
    assert [step[column] for column in ("model", "backend", "metric", "commit", "change")] == [
        "a",
        "x",
        "abs_latency",
        "c5",
        1,
    ]


def test_a_summary_loads_no_reader_and_no_alert(bench, tmp_path):
    add_series(bench, tmp_path, {"a": [1.0]})
    script = "import sys, benchlens; benchlens.connect(sys.argv[1]).summary(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "store"], text=True).split()
    assert "benchlens.stats.summary" in loaded
    assert not {"benchlens.readers", "benchlens.logs", "benchlens.alerts"} & set(loaded)
