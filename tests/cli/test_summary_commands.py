import io
import math

import pandas as pd
import pytest

from command_kit import only, run
from helpers import ACCURACY, PERFORMANCE, accuracy_csv, add_night, performance_csv, phone, write_run

FILES = {
    PERFORMANCE: performance_csv(fast=4, slow=0.5, wrong=8, crashes=0, unchecked=2),
    ACCURACY: accuracy_csv(
        fast="pass", slow="pass", wrong="fail_accuracy", crashes="pass", broken="eager_fail_to_run"
    ),
}


@pytest.fixture
def folder(tmp_path):
    return write_run(tmp_path / "artifacts", FILES, commit="c0", time="2026-01-01")


@pytest.mark.parametrize(
    ("convention", "passed", "total", "counted"),
    [
        ("benchlens", 3, 5, [4, 0.5, 2]),
        ("penalize", 3, 5, [4, 0.5, 2, 1, 1]),
        ("hud", 2, 6, [4, 0.5]),
        ("runner", 2, 5, [4, 1]),
        ("summarize_perf", 4, 5, [4, 0.5, 8, 2]),
    ],
)
def test_each_convention_counts_its_own_models(folder, convention, passed, total, counted):
    rows = pd.DataFrame(run("summary", folder, "--convention", convention, "--format", "json").json)
    speedup = only(rows, metric="speedup")
    assert (speedup["passed"], speedup["total"], speedup["counted"]) == (passed, total, len(counted))
    assert speedup["value"] == pytest.approx(math.prod(counted) ** (1 / len(counted)))
    assert only(rows, metric="pass_rate")["value"] == passed / total


@pytest.mark.parametrize("convention", ["benchlens", "penalize", "hud", "runner", "summarize_perf"])
def test_a_commit_that_ran_twice_is_summarised_like_one_that_ran_once(bench, tmp_path, convention):
    add_night(bench, tmp_path, 0, FILES)
    add_night(bench, tmp_path, 1, FILES, run_id="1")
    add_night(bench, tmp_path, 1, FILES, run_id="2")
    summary = bench.summary(convention).set_index("commit").drop(columns="time")
    once, twice = (summary.loc[commit].reset_index(drop=True) for commit in ("c0", "c1"))
    pd.testing.assert_frame_equal(once, twice)


def test_the_table_is_for_people_and_explains_its_convention_on_stderr(folder):
    result = run("summary", folder)
    assert result.out.splitlines()[2].split()[-8:] == [
        "60%",
        "1.59×",
        "30.0",
        "s",
        "0.90×",
        "91.7",
        "ms",
        "1",
    ]
    assert result.err.startswith("Convention benchlens:")
    assert run("summary", folder, "--format", "markdown").line_with("| c0 |", "| 3/5 | 60% | 1.59× |")


def test_csv_holds_what_the_library_returns(bench, folder, tmp_path):
    bench.ingest(folder)
    printed = pd.read_csv(io.StringIO(run("summary", "--store", tmp_path / "store", "--format", "csv").out))
    assert printed["value"].tolist() == pytest.approx(bench.summary()["value"].tolist())


def test_each_project_gets_a_table_of_its_own_metrics(folder):
    write_run(folder, {"r.json": phone("mv3")})
    executorch, inductor = run("summary", folder).out.split("\n\n")
    assert ("Inference latency" in executorch, "Speedup" in executorch) == (True, False)
    assert inductor.startswith("Inductor\n")


def test_a_group_works_wherever_a_suite_does(folder, tmp_path):
    (tmp_path / "groups.toml").write_text('[groups]\nmine = ["fast", "unchecked"]')
    options = [
        "--config",
        tmp_path / "groups.toml",
        "--suite",
        "mine",
        "--metric",
        "speedup",
        "--format",
        "json",
    ]
    [row] = run("summary", folder, *options).json
    assert (row["suite"], row["value"]) == ("mine", pytest.approx(8**0.5))


def test_an_unknown_value_or_commit_is_named(folder):
    result = run("summary", folder, "--dtype", "float16", "--format", "json")
    assert (result.code, result.json) == (0, [])
    assert "No dtype is called 'float16'. Did you mean amp?" in result.err
    result = run("summary", folder, "--commit", "c7")
    assert (result.code, "'c7'" in result.err) == (2, True)


def test_a_summary_needs_something_to_read(tmp_path):
    assert run("summary").code == 2
    assert run("summary", write_run(tmp_path / "empty", {})).code == 2


def test_summarize_perf_reads_artifacts_and_prints_three_tables(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    lines = [line for line in run("summarize-perf").out.splitlines() if line and "---" not in line]
    header = "| Compiler | torchbench |"
    assert lines == [
        "# cuda amp training performance results",
        *("## Geometric mean speedup", header, "| inductor | 2.38 |"),
        *("## Mean compilation time", header, "| inductor | 30.00 |"),
        *("## Peak memory compression ratio", header, "| inductor | 0.90 |"),
    ]


def test_summarize_perf_takes_every_dtype_and_device_unless_told(folder):
    write_run(folder, {"inductor_huggingface_bfloat16_inference_cpu_performance.csv": performance_csv(a=2)})
    assert "# cpu bfloat16 inference performance results" in run("summarize-perf", folder).out
    assert "bfloat16" not in run("summarize-perf", folder, "--amp").out
    assert run("summarize-perf", folder, "--float32").code == 2


def test_perf_compare_reads_the_training_files(folder):
    assert run("summarize-perf", folder, "--perf-compare").code == 2
    write_run(folder, {"training_timm_models.csv": performance_csv(a=1, b=9)})
    printed = run("summarize-perf", folder, "--perf-compare").out
    assert printed.startswith("# cuda float32 training performance results")
    assert "| Compiler | timm_models |\n| --- | --- |\n| inductor | 3.00 |" in printed
