import gzip
import shutil
import zipfile
from pathlib import Path

import pytest

from command_kit import run
from helpers import write_run

CAPTURED = Path(__file__).parents[1] / "logs" / "captured"
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."


def harness_log(*failing):
    failures = [
        f"cuda train {model}\nTraceback (most recent call last):\n{OUT_OF_MEMORY}\nfail_to_run"
        for model in failing
    ]
    return "\n".join(
        ["+ python benchmarks/dynamo/torchbench.py --accuracy", "cuda train fine", "pass", *failures, ""]
    )


@pytest.fixture
def log(tmp_path):
    (tmp_path / "job.log").write_text(harness_log("a", "b"))
    return tmp_path / "job.log"


def test_json_has_an_entry_for_each_failure(log):
    first, second = run("logs", log, "--format", "json").json
    expected = {
        "file": "job.log",
        "line": 6,
        "model": "a",
        "cause": "Out of GPU memory",
        "text": OUT_OF_MEMORY,
    }
    assert first.items() >= expected.items()
    assert first["owner"] in ("infra", "product", "model")
    assert run("logs", log, "--model", "b", "--format", "json").json == [second]


def test_a_failure_of_the_whole_job_has_no_model():
    [failure] = run("logs", CAPTURED / "fail_cpp_compile.log", "--format", "json").json
    assert failure["model"] is None
    assert "the whole job" in run("logs", CAPTURED / "fail_cpp_compile.log").out


def test_models_with_one_error_are_one_problem(log):
    result = run("logs", log)
    assert result.line_with("Out of GPU memory (2 failures")
    assert result.line_with("b: job.log:10")
    assert result.line_with("Reproduce:").endswith("--only a")
    assert run("logs", log, "--format", "markdown").line_with("| b |", "| 10 |")


def test_a_healthy_log_has_no_findings():
    said, caveat = run("logs", CAPTURED / "et_run_ok.log").out.splitlines()
    assert said == "No failures in 1 log."
    assert caveat.endswith("only errors and crashes were looked for.")
    assert run("logs", CAPTURED / "et_run_ok.log", "--format", "json").json == []


@pytest.mark.parametrize("content", [b"", b"\x7fELF" + bytes(range(256)) * 9], ids=["empty", "binary"])
def test_what_is_not_a_log_is_never_called_clean(tmp_path, content):
    (tmp_path / "job.log").write_bytes(content)
    result = run("logs", tmp_path / "job.log")
    assert result.code == 2
    assert "not a log" in result.err


def test_a_dump_with_nan_points_to_the_tensors():
    out = run("logs", CAPTURED / "stats_aoti_nan.log").out
    assert "stats_aoti_nan.log:178: NaN first arises" in out
    assert "benchlens tensors" in out
    assert "No failures" not in out


def test_a_torch_trace_is_named_for_what_it_is(tmp_path):
    trace = tmp_path / "dedicated_log_torch_trace_1.log"
    trace.write_text(
        'V0105 03:00:00.1 7 torch/x.py:1] {"artifact": {}}\n\ttorch._dynamo.exc.Unsupported: x\n'
    )
    assert "is a TORCH_TRACE file, not a job's log" in run("logs", trace).out
    assert run("logs", trace, "--format", "json").json == []


def test_a_model_that_never_ran_is_not_called_clean(log):
    assert run("logs", log, "--model", "fien").out.startswith("No log shows a run of fien.\n")


def test_a_filter_says_what_it_hid_and_is_then_never_no_failures(log):
    hid = "Outside these filters: 2 failures.\n"
    assert run("logs", log, "--model", "fine").out == f"Nothing failed within these filters.\n{hid}"
    assert run("logs", log, "--model", "fine", "--format", "json").err.endswith(hid)
    assert run("logs", log, "--model", "a").out.endswith("Outside these filters: 1 failure.\n")


def test_no_filter_hides_the_failure_of_a_whole_job():
    [failure] = run("logs", CAPTURED / "fail_cpp_compile.log", "--model", "a", "--format", "json").json
    assert "error: " in failure["text"]


def test_tensor_statistics_are_of_their_section_or_of_the_model_that_names_the_file(tmp_path):
    good, bad = ((CAPTURED / f"stats_aoti_{name}.log").read_text() for name in ("healthy", "nan"))
    runs = {"a": bad, "b": good, "c": bad}
    (tmp_path / "job.log").write_text("".join(f"cuda eval  {name}\n{runs[name]}pass\n" for name in runs))
    (tmp_path / "dump_d.log").write_text(bad)
    assert (
        run("logs", tmp_path).out.count("NaN first arises in buf3, written by cpp_fused_log_1 (launch 4)")
        == 3
    )
    for model, shown in {"a": ["job.log"], "b": [], "c": ["job.log"], "d": ["dump_d.log"]}.items():
        out = run("logs", tmp_path, "--model", model).out
        assert [line.partition(":")[0] for line in out.splitlines() if "NaN" in line] == shown
        assert out.endswith(f"Outside these filters: {3 - len(shown)} bad tensor dumps.\n")


def test_an_error_that_the_work_survived_is_no_failure_and_not_clean_beside_a_good_log(tmp_path):
    (tmp_path / "job.log").write_text(harness_log())
    (tmp_path / "upload.log").write_text("error: connection lost\nuploaded 3 files successfully\n")
    assert run("logs", tmp_path).out.endswith("no sure failure was found, but see upload.log:1.\n")


def test_logs_may_be_gzipped_zipped_or_have_any_name(tmp_path):
    (tmp_path / "a.log.gz").write_bytes(gzip.compress(harness_log("a").encode()))
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("shard/b.txt", harness_log("b"))
    (tmp_path / "console").write_bytes(b"\xff\xfa\n" + harness_log("c").encode())
    paths = [tmp_path / name for name in ("a.log.gz", "b.zip", "console")]
    assert [failure["model"] for failure in run("logs", *paths, "--format", "json").json] == ["a", "b", "c"]


def test_a_teams_pattern_goes_first(log, tmp_path):
    (tmp_path / "team.toml").write_text(
        '[[patterns]]\ncause = "Shared GPU"\nregex = "2.00 GiB"\nowner = "infra"'
    )
    assert run("logs", log, "--config", tmp_path / "team.toml").line_with(
        "Shared GPU (2 failures; owner: infra)"
    )


@pytest.mark.parametrize("command", ["logs", "tensors"])
def test_no_log_is_exit_2(tmp_path, command):
    assert run(command, tmp_path / "absent.log").code == 2
    assert run(command, tmp_path).code == 2
    assert run(command).code == 2


@pytest.mark.parametrize(
    ("name", "origin"),
    [
        ("stats_aoti_nan.log", {"kernel": "cpp_fused_log_1", "buffer": "buf3", "line": 178, "certain": True}),
        (
            "stats_jit_inf.log",
            {"kernel": "extern_kernels.addmm", "buffer": "buf3", "line": 99, "certain": False},
        ),
    ],
)
def test_tensors_names_where_a_bad_value_first_arises(name, origin):
    found = run("tensors", CAPTURED / name, "--format", "json").json
    assert found["origin"].items() >= origin.items()
    assert {"launch", "kernel", "buffer", "shape", "dtype", "mean", "min", "max", "std"} <= found["tensors"][
        0
    ].keys()
    assert f"line {origin['line']}" in run("tensors", CAPTURED / name).out.splitlines()[0]


def test_json_tells_an_infinity_from_an_absent_statistic():
    found = run("tensors", CAPTURED / "stats_jit_inf.log", "--format", "json").json
    first = next(tensor for tensor in found["tensors"] if tensor["infinite"])
    assert (first["line"], first["max"]) == (99, None)


@pytest.mark.parametrize(
    ("name", "has_tensors"), [("stats_aoti_healthy.log", True), ("et_run_ok.log", False)]
)
def test_a_healthy_dump_has_no_origin(name, has_tensors):
    found = run("tensors", CAPTURED / name, "--format", "json").json
    assert (found["origin"], bool(found["tensors"])) == (None, has_tensors)
    for form in "table", "markdown", "csv":
        assert run("tensors", CAPTURED / name, "--format", form).code == 0


def test_two_dumps_show_where_they_diverge():
    bad, good = CAPTURED / "stats_aoti_nan.log", CAPTURED / "stats_aoti_healthy.log"
    assert "first differ at launch 4" in run("tensors", bad, good).out
    assert "agree at every launch" in run("tensors", good, good).out


def test_a_log_that_ends_within_a_models_run_is_not_called_clean(tmp_path):
    (log := tmp_path / "job.log").write_text("cuda eval  a\npass\ncuda eval  b\n")
    assert run("logs", log).out == "Cannot judge: no error was found, but b started and has no result.\n"
    assert "Cannot judge" in run("logs", log, "--format", "json").err
    assert run("logs", log, "--model", "a").out == "No failures of a in 1 log.\n"


def test_a_hint_of_trouble_with_no_outcome_is_not_called_clean(tmp_path):
    (log := tmp_path / "job.log").write_text("start\nWARNING: the solver was unsuccessful\nnext\n")
    assert run("logs", log).out.startswith(
        "Cannot judge: no result and no sure failure was found, but see job.log:2."
    )
    log.write_text(f"{log.read_text()}Done.\n")
    assert run("logs", log).out.startswith("No failures in 1 log.")


def test_a_device_log_that_ends_within_a_test_is_not_called_clean(tmp_path):
    lines = ["The benchmark config is mv3_mps", "Test Case 'load' passed", "Test Case 'forward' started."]
    (log := tmp_path / "job.log").write_text("\n".join(lines))
    assert run("logs", log).out.startswith("Cannot judge: no error was found, but mv3 started")


@pytest.mark.parametrize("zipped", [False, True])
def test_every_text_file_is_read_or_named(tmp_path, zipped):
    files = {"slurm-1.out": "started", "slurm-1.err": harness_log("a"), "job.e7": harness_log("b")}
    source = write_run(tmp_path / "job", files | {"notes.md": harness_log("c")})
    result = run("logs", shutil.make_archive(source, "zip", source) if zipped else source, "--format", "json")
    assert sorted(failure["model"] for failure in result.json) == ["a", "b"]
    assert "notes.md" in result.err
    assert run("logs", source / "notes.md").line_with("c: notes.md")
