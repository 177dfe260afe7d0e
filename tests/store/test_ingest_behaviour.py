import json
from itertools import permutations

import pytest

import benchlens
from benchlens import BenchlensError
from benchlens.ingest import ingest
from benchlens.logs import logs_of
from benchlens.readers import Options
from benchlens.workspace import open_context
from helpers import ACCURACY, PERFORMANCE, accuracy_csv, performance_csv, write_run
from store_kit import harness_log, night, speedups


def in_every_order(tmp_path, files, *columns):
    """Ingest the files as separate shards of one run. Return the rows, which must not depend on the order."""
    found = set()
    for number, order in enumerate(permutations(files)):
        bench = benchlens.connect(tmp_path / f"store{number}")
        for name in order:
            bench.ingest(write_run(tmp_path / name, {name: files[name]}), commit="c", time="2026-01-01")
        rows = bench.results(metric=["", "accuracy", "speedup", "graph_breaks"])[list(columns)].fillna(0)
        found.add(tuple(sorted(map(tuple, rows.to_numpy()))))
    [rows] = found
    return list(rows)


def test_unchanged_files_are_not_read_again(either, tmp_path):
    assert night(either, tmp_path, 0, a=1.5).runs == 1
    again = either.ingest(tmp_path / "night0-")
    assert (again.files_read, again.files_unchanged, again.rows) == (0, 2, 0)


def test_reading_the_same_files_again_changes_nothing(either, address, tmp_path):
    files = {PERFORMANCE: performance_csv(a=1.5), "job.log": harness_log("performance", b="infra_error")}
    either.ingest(folder := write_run(tmp_path / "run", files, commit="c"))
    table = open_context(address).storage.table
    version, again = table.version(), either.ingest(folder, force=True)
    assert (again.files_read, again.runs, table.version()) == (2, 0, version)


def test_a_late_shard_joins_its_run(either, tmp_path):
    either.ingest(write_run(tmp_path / "run", {f"shard1/{PERFORMANCE}": performance_csv(a=1.5)}, commit="c"))
    report = either.ingest(write_run(tmp_path / "run", {f"shard2/{PERFORMANCE}": performance_csv(b=2.0)}))
    assert report.files_read == 1
    assert speedups(either, "model", "attempt") == [("a", 1), ("b", 1)]


@pytest.mark.parametrize("folder", ["15660000001/1", "plain"])
@pytest.mark.parametrize("named", ["", "folder"])
def test_a_late_run_json_corrects_its_run(either, tmp_path, folder, named):
    run = write_run(tmp_path / "in" / folder, {PERFORMANCE: performance_csv(a=1.0), "job.log": "text"})
    either.ingest(write_run(tmp_path / "in", {f"other/{PERFORMANCE}": performance_csv(b=2.0)}))
    write_run(run, {f"late/{PERFORMANCE}": performance_csv(c=3.0)}, commit="abc1234")
    either.ingest(run if named else tmp_path / "in")
    assert speedups(either, "commit", "model") == [("abc1234", "a"), ("abc1234", "c"), ("in", "b")]
    assert len(either.runs()) == 2


def test_a_rerun_is_the_next_attempt_and_the_newest_counts(either, tmp_path):
    night(either, tmp_path, 0, a=1.0, b=2.0)
    night(either, tmp_path, 0, a=8.0, b=2.0)
    assert speedups(either, "model", "attempt", "value") == [("a", 1, 1.0), ("a", 2, 8.0), ("b", 1, 2.0)]
    assert either.summary(metric="speedup")["value"].tolist() == pytest.approx([4.0])


def test_a_bad_file_is_named_each_time_and_the_rest_loads(bench, tmp_path):
    folder = write_run(tmp_path / "run", {PERFORMANCE: performance_csv(a=1.5), "cut.json": '[{"metric":'})
    for _ in range(2):
        assert [file.name for file in bench.ingest(folder).skipped] == ["cut.json"]
    assert len(speedups(bench)) == 1


def test_a_log_over_the_line_limit_is_skipped_alone(bench, tmp_path, monkeypatch):
    monkeypatch.setattr("benchlens.logs.text.MAX_LOG_LINES", 3)
    report = bench.ingest(
        write_run(tmp_path / "run", {PERFORMANCE: performance_csv(a=1.5), "big.log": "x\n" * 9})
    )
    assert ([file.name for file in report.skipped], report.files_read) == (["big.log"], 1)


@pytest.mark.parametrize(
    ("files", "words"),
    [({}, "No results"), ({"notes.txt": "hello"}, "notes.txt"), ({PERFORMANCE: ""}, "the file is empty")],
)
def test_nothing_readable_is_exit_2(command, tmp_path, files, words):
    code, out, error = command("ingest", write_run(tmp_path / "run", files), "--store", tmp_path / "store")
    assert (code, out, words in error) == (2, "", True)


def test_the_command_reports_on_stdout_and_warns_on_stderr(command, tmp_path):
    folder = write_run(tmp_path / "run", {PERFORMANCE: performance_csv(a=1.5) + "cuda,b,8,?,1,1,1\n"})
    code, out, error = command("ingest", folder, "--store", tmp_path / "store", "--format", "json")
    assert (code, json.loads(out)["rows"], json.loads(out)["skipped"][0]["line"]) == (0, 5, 3)
    assert f"Skipped {PERFORMANCE}, line 3" in error


def test_a_model_that_only_the_log_tells_of_has_failed(tmp_path):
    files = {ACCURACY: accuracy_csv(a="pass"), "job.log": harness_log("accuracy", a="pass", b="fail_to_run")}
    assert in_every_order(tmp_path, files, "model", "status") == [("a", "ok"), ("b", "failed")]


@pytest.mark.parametrize("accuracy", [{}, {ACCURACY: accuracy_csv(a="eager_two_runs_differ")}])
def test_an_unrepeatable_eager_reference_in_a_log_is_no_failure(tmp_path, accuracy):
    files = {
        PERFORMANCE: performance_csv(a=1.5),
        "job.log": harness_log("accuracy", a="eager_two_runs_differ"),
    }
    assert set(in_every_order(tmp_path, files | accuracy, "status")) == {("ok",)}


def test_a_results_file_wins_over_a_log_whenever_it_comes(tmp_path):
    files = {PERFORMANCE: performance_csv(a=1.5), ACCURACY: accuracy_csv(a="pass")}
    files["job.log"] = harness_log("accuracy", a="fail_to_run")
    rows = in_every_order(tmp_path, files, "metric", "status", "attempt")
    assert rows == [("accuracy", "ok", 1), ("speedup", "ok", 1)]


def test_counters_that_differ_between_the_two_kinds_of_file_are_no_rerun(tmp_path):
    files = {
        ACCURACY: "dev,name,batch_size,accuracy,graph_breaks\ncuda,a,4,fail_accuracy,7\n",
        PERFORMANCE: "dev,name,batch_size,speedup,graph_breaks\ncuda,a,8,1.5,3\n",
    }
    assert in_every_order(tmp_path, files, "metric", "value", "status", "attempt") == [
        ("accuracy", 0, "failed", 1),
        ("graph_breaks", 3, "failed", 1),
        ("speedup", 1.5, "failed", 1),
    ]


def test_a_read_only_context_writes_nothing(tmp_path):
    folder = write_run(tmp_path / "run", {"job.log": harness_log("accuracy", a="fail_to_run")})
    context = open_context(tmp_path / "store")
    ingest(context, [folder], Options())
    [cached] = (tmp_path / "store" / "logs").glob("*.json")
    cached.unlink()
    context.read_only, snapshot = True, context.snapshot()
    [log] = logs_of(snapshot, snapshot.runs)
    assert (log.analysis.failures[0].model, cached.exists()) == ("a", False)
    with pytest.raises(BenchlensError, match="read-only"):
        ingest(context, [folder], Options(), force=True)
