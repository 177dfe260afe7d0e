"""Logs and results agree."""

import json

import pytest
from log_kit import BAR, DIED, IN_B, LAUNCH, NO_MODULE, OOM, TRACE, A, B

import benchlens
from benchlens.logs import rerun_command
from benchlens.workspace import open_context
from command_kit import run
from helpers import PERFORMANCE, add_night, performance_csv, phone_failure

NAME = "inductor_no_cudagraphs_torchbench_amp_inference_cuda_performance.csv"
LAUNCHED = f"{LAUNCH} --batch-size 1 --threads 2 --output out/{NAME}"


def night(folder, speedups, *log, name=NAME):
    folder.mkdir(exist_ok=True)
    rows = "".join(f"cuda,{model},8,{speedup},5\n" for model, speedup in speedups.items())
    (folder / name).write_text(f"dev,name,batch_size,speedup,abs_latency\n{rows}")
    if log:
        (folder / "job.log").write_text("\n".join(log))
    return folder


def stored(tmp_path, speedups, *log):
    bench = benchlens.connect(tmp_path / "store")
    bench.ingest(night(tmp_path / "night", speedups, *log), commit="abc1234")
    snapshot = open_context(tmp_path / "store").snapshot()
    project = snapshot.project("inductor")
    return snapshot, project, project.points[-1]


@pytest.mark.parametrize("other_config", [False, True])
def test_a_failure_that_only_the_log_names_fails_the_gate(tmp_path, other_config):
    old = night(tmp_path / "old", {"a": 2, "b": 2})
    new = night(tmp_path / "new", {"a": 2}, BAR, A, "2.000x", BAR, IN_B, NO_MODULE, DIED + "1")
    for folder in (old, new) if other_config else ():
        night(folder, {"z": 2}, name=NAME.replace("amp", "float32"))
    result = run("compare", old, new, "--check")
    assert result.code == 1
    assert result.line_with("b", "Missing dependency")


@pytest.mark.parametrize("model", ["a", "b"], ids=["ran", "never reached"])
def test_a_rerun_has_the_flags_of_the_logged_launch(tmp_path, model):
    snapshot, project, point = stored(tmp_path, {"a": 2}, LAUNCHED, BAR, A, "2.000x")
    series = project.series.iloc[0].to_dict() | {"model": model}
    expected = f"{LAUNCH[2:]} --batch-size 1 --threads 2 --only {model}"
    assert rerun_command(snapshot, project, [point], series, None) == (expected, False)
    assert rerun_command(snapshot, project, [point], series | {"dtype": "float32"}, None).reconstructed


def test_a_failed_series_with_no_log_of_it_is_never_no_failures(tmp_path):
    stored(tmp_path, {"a": 2, "b": 0}, LAUNCHED, BAR, A, "2.000x")
    assert (
        run("logs", "--store", tmp_path / "store").out == "1 series failed with no log of the failure: b.\n"
    )


def test_each_phone_gets_the_log_that_is_named_for_it(tmp_path):
    operators = {"Google Pixel 8 Pro": "aten::add", "Samsung Galaxy S22 5G": "aten::mul"}
    (folder := tmp_path / "night").mkdir()
    records = [phone_failure("w2l", device, "Android 14") for device in operators]
    (folder / "results.json").write_text(json.dumps([record for [record] in records]))
    for name, operator in zip(["pixel8", "galaxy_s22"], operators.values(), strict=True):
        (folder / f"w2l_{name}.log").write_text(
            "[DEVICEFARM] ########### Entering phase pre_test ###########\n"
            "The benchmark config is w2l_xnnpack_q8\n"
            f"E ExecuTorch: Missing operator: [3] {operator}\n"
            "E ExecuTorch: Loading of method forward failed with status 0x14\n"
        )
    bench = benchlens.connect(tmp_path / "store")
    bench.ingest(folder, commit="abc1234")
    failed = bench.failures()
    assert dict(zip(failed["device"], failed["text"].str.split().str[-1], strict=True)) == operators


def test_findings_are_made_again_when_a_team_adds_a_pattern(tmp_path):
    stored(tmp_path, {"b": 0}, LAUNCHED, BAR, B, TRACE, OOM, "warmup_failed")
    (team := tmp_path / "team.toml").write_text('[[patterns]]\ncause = "Shared GPU"\nregex = "CUDA out"')
    assert run("logs", "--store", tmp_path / "store").line_with("Out of GPU memory")
    assert run("logs", "--store", tmp_path / "store", "--config", team).line_with("Shared GPU")


def test_wording_alone_does_not_mark_a_run_as_a_failed_job(bench, tmp_path):
    files = {
        PERFORMANCE: performance_csv(a=2.0),
        "notes.txt": "Rerun, since the first one could not start.\n",
    }
    add_night(bench, tmp_path, 0, files)
    [point] = open_context(tmp_path / "store").snapshot().project("inductor").points
    assert not point.job_failed
