"""The gate as CI meets it, and the way from a failure to its cause."""

import pytest

from command_kit import only, outcomes, run
from helpers import ACCURACY, PERFORMANCE, accuracy_csv, add_night, performance_csv, phone, plan, write_run

EXPORT_LOG = """\
##[group]Exporting xnnpack_q8 model: w2l
Traceback (most recent call last):
  File "export.py", line 9, in main
RuntimeError: Missing out variants: {'aten::fold'}
##[error]Process completed with exit code 1.
##[group]Run actions/upload-artifact@v4
##[error]No files were found with the provided path: w2l.pte. No artifacts will be uploaded.
"""
HARNESS_LOG = f"""\
+ python benchmarks/dynamo/torchbench.py --accuracy --training --amp --backend inductor --output {ACCURACY}
cuda train a
pass
cuda train b
Traceback (most recent call last):
  File "common.py", line 9, in run
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.
fail_to_run
"""


@pytest.mark.parametrize("form", ["table", "markdown", "csv", "json"])
@pytest.mark.parametrize(("speedup", "code"), [(4, 0), (1, 1), (None, 3)])
def test_the_whole_report_is_written_and_then_the_gate_sets_the_exit_code(tmp_path, form, speedup, code):
    base = write_run(tmp_path / "base", {PERFORMANCE: performance_csv(a=4)})
    head = write_run(tmp_path / "head", {PERFORMANCE: performance_csv(a=speedup)} if speedup else {})
    plain = run("compare", base, head, "--format", form)
    checked = run("compare", base, head, "--format", form, "--check")
    assert (plain.code, checked.code) == (0, code)
    assert checked.out == plain.out != ""


@pytest.mark.parametrize(("median", "code"), [(10, 0), (20, 1)])
def test_only_gated_metrics_fail_the_gate_and_each_is_flagged_in_the_report(tmp_path, median, code):
    (tmp_path / "gate.toml").write_text(
        '[metrics.median]\nbetter = "lower"\ngate = 0.1\n[metrics.p90]\nbetter = "lower"\ngated = false'
    )
    base = write_run(tmp_path / "base", {"r.json": phone("mv3", median=10, p90=10)})
    head = write_run(tmp_path / "head", {"r.json": phone("mv3", median=median, p90=14)})
    result = run("compare", base, head, "--check", "--config", tmp_path / "gate.toml", "--format", "markdown")
    assert result.code == code
    assert result.line_with("mv3", "p90", "+40.0%")
    flagged = [line for line in result.out.splitlines() if "| fails |" in line]
    assert ["median" in line for line in flagged] == [True] * code


def test_a_failed_export_is_one_failure_at_the_export_error(bench, tmp_path):
    add_night(bench, tmp_path, 0, {"r.json": phone("w2l") + phone("mv3")})
    files = {"r.json": phone("mv3"), "plan.json": plan("w2l", "mv3"), "export.log": EXPORT_LOG}
    add_night(bench, tmp_path, 1, files | {"device.log": "INSTRUMENTATION_CODE: -1\nOK (1 test)\n"})
    comparison = bench.compare("c0", "c1")
    assert outcomes(comparison) == {"w2l": "new_failure", "mv3": "compared"}
    row = only(comparison.rows, model="w2l")
    assert (row["stage"], row["line"]) == ("export", 4)
    [failure] = run("logs", "--store", tmp_path / "store", "--format", "json").json
    assert (failure["model"], failure["line"]) == ("w2l", 4)
    assert "Missing out variants" in failure["text"]


@pytest.mark.parametrize("has_log", [True, False])
def test_a_failure_comes_with_a_command_for_that_one_model(bench, tmp_path, has_log):
    add_night(bench, tmp_path, 0, {ACCURACY: accuracy_csv(a="pass", b="pass")})
    logs = {"job.log": HARNESS_LOG} if has_log else {}
    add_night(bench, tmp_path, 1, {ACCURACY: accuracy_csv(a="pass", b="fail_to_run")} | logs)
    row = only(bench.compare("c0", "c1").rows, model="b")
    assert row["reproduce"].startswith("python benchmarks/dynamo/torchbench.py --accuracy")
    assert row["reproduce"].endswith("--only b")
    assert row["reconstructed"] == (not has_log)
    assert ("Out of GPU memory" in row["reason"]) == has_log
    assert row["source"].endswith(ACCURACY)
    for form in "table", "markdown":
        line = run("compare", "--store", tmp_path / "store", "--format", form).line_with(row["reproduce"])
        assert ("reconstructed" in line) == (not has_log)
