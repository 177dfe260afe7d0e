from pathlib import Path

import pyarrow as pa
import pytest
from log_kit import BAR, BECAUSE, DIED, EXIT, IN_B, LAUNCH, NO_MODULE, OOM, STEP, TRACE, A, B, read
from pydantic import TypeAdapter

from benchlens.logs import Analysis, Log, analyse
from benchlens.logs.rules import built_in_rules, first_rules
from benchlens.logs.text import matches
from benchlens.settings import Pattern

CAPTURED = Path(__file__).parent / "captured"
FP64 = "WARNING:common:fp64 golden ref were not generated for a."
GPU, MISSING = "Out of GPU memory", "Missing dependency"
CAUSES = {
    "et_export_missing_out_variant": ["Operator cannot be exported"],
    "et_run_backend_not_registered": ["Kernel or delegate not linked"],
    "et_run_missing_operator": ["Kernel or delegate not linked"],
    "et_run_not_a_pte": ["Bad model file"],
    "et_run_static_resize": ["Input differs from export"],
    "fail_accuracy_rmse": ["Accuracy mismatch"],
    "fail_backend_raises": ["Compiler backend raised"],
    "fail_cpp_compile": ["Generated C++ does not compile"],
    "fail_data_dependent_guard": ["Data-dependent guard"],
    "fail_fake_tensor_shape": ["Fake tensor error"],
    "fail_graph_break_fullgraph": ["Graph break"],
    "fail_missing_cxx": ["Compiler toolchain missing"],
    "fail_nan_assert": ["NaN or infinity"],
    "harness_performance": [MISSING, "Graph break"],
}
IOS = "The benchmark config is mv3_mps\nTest Case '-[T t]' started.\nRestarting after unexpected exit, crash"
BLAME = {
    "killed while loading": ([BAR, A, "pass", BAR + DIED + "-9"], [(None, "Process killed")]),
    "hung while loading": ([BAR, A, "pass", BAR + "timeout"], [(None, "Model timed out")]),
    "cause beats signal": ([A, TRACE, OOM, DIED + "-6"], [("a", GPU)]),
    "exit after warmup": ([A, TRACE, OOM, "warmup_failed", DIED + "255"], [("a", GPU)]),
    "harmless traceback": ([A, FP64, TRACE, OOM, "pass"], []),
    "mismatch after one": ([A, FP64, TRACE, OOM, "fail_accuracy"], [("a", "Accuracy mismatch")]),
    "crash after one": ([A, FP64, TRACE, OOM, TRACE, "KeyError: 1", "fail_to_run"], [("a", "unclassified")]),
    "crash after its notice": ([A, FP64, TRACE, OOM, "fail_to_run"], [("a", GPU)]),
    "january 2023": ([A + "  PASS", "WARNING:root:b failed to load", TRACE, NO_MODULE], [("b", MISSING)]),
    "september 2023": ([A, "pass", BAR, TRACE, OOM, "WARNING:root:b failed to load"], [("b", GPU)]),
    "named by a path": ([A + "  1.2x p=0.00", IN_B, NO_MODULE, "ERROR"], [("b", MISSING)]),
    "error beside banner": ([A + "  " + TRACE, OOM, "FAIL", B + "  PASS"], [("a", GPU)]),
    "job cut short": ([BAR, A, "##[error]The operation was canceled."], [(None, "Job cut short")]),
    "step allowed to fail": ([STEP, TRACE, NO_MODULE, EXIT, STEP, A, "pass", STEP, EXIT], []),
    "echoed script": (["##[group]Run x", "No space left on device", "##[endgroup]"], []),
    "checker rows": (
        [A, TRACE, OOM, "OOM", B, "pass", "a  FAIL:  accuracy=OOM", "b  FAIL:  graph_breaks=4", EXIT],
        [("a", GPU), ("b", "More graph breaks than baseline")],
    ),
    "android crash": (
        ["The benchmark config is ic4_qnn_q8", "INSTRUMENTATION_RESULT: shortMsg=Process crashed."],
        [("ic4", "App died on the device")],
    ),
    "pass glued to the banner's line": ([A + "  lr=0.5PASS", IN_B, NO_MODULE, "ERROR"], [("b", MISSING)]),
    "pass glued to a later line": ([A, "loss 0.5pass", IN_B, NO_MODULE, DIED + "1"], [("b", MISSING)]),
    "speedup glued": ([A, "(done)1.250x", IN_B, NO_MODULE, DIED + "1"], [("b", MISSING)]),
    "failure glued": ([A, "step 3fail_accuracy", B, "pass"], [("a", "Accuracy mismatch")]),
    "pass in a sentence": ([A, "Running the backward pass", TRACE, OOM, "fail_to_run"], [("a", GPU)]),
    "plain word overrules a glued one": (
        [A, "self test: PASS", "fail_accuracy"],
        [("a", "Accuracy mismatch")],
    ),
    "traceback after failed to load": (
        [
            BAR,
            "WARNING:root:a failed to load",
            TRACE,
            NO_MODULE,
            BECAUSE,
            TRACE,
            "KeyError: 1",
            BAR,
            B,
            "pass",
        ],
        [("a", MISSING)],
    ),
    "result with no banner": ([IN_B, OOM, "model_fail_to_load", BAR], [("b", GPU)]),
    "first of two launches crashes": ([LAUNCH, TRACE, NO_MODULE, LAUNCH, A, "1.2x"], [(None, MISSING)]),
    "load error in a passing test": (
        [
            "The benchmark config is w2l_qnn_q8",
            "E ExecuTorch: Missing operator: x",
            "INSTRUMENTATION_STATUS_CODE: 0",
        ],
        [("w2l", "Kernel or delegate not linked")],
    ),
    "another app's error in a passing test": (
        [
            "The benchmark config is w2l_qnn_q8",
            "W mail: UnsatisfiedLinkError",
            "INSTRUMENTATION_STATUS_CODE: 0",
        ],
        [],
    ),
    "a passing word of the results": ([A, "eager_variation"], []),
    "ios crash": ([IOS], [("mv3", "App died on the device")]),
    "ios retry passes": ([IOS, "Test Case '-[T t]' passed (1 seconds)."], []),
}


@pytest.mark.parametrize("file", sorted(CAPTURED.glob("*.log")), ids=lambda file: file.stem)
def test_captured_logs_give_their_known_cause_and_survive_caching(file):
    analysis, adapter = analyse(Log(file.read_bytes())), TypeAdapter(Analysis)
    assert [failure.cause for failure in analysis.failures] == CAUSES.get(file.stem, [])
    assert adapter.validate_json(adapter.dump_json(analysis)) == analysis


@pytest.mark.parametrize("case", BLAME)
def test_blame_falls_on_the_right_model(case):
    lines, expected = BLAME[case]
    assert [(failure.model, failure.cause) for failure in read(*lines).failures] == expected


def test_each_example_is_classified_by_its_own_rule():
    rules = built_in_rules()
    examples = pa.array([rule.example for rule in rules.causes])
    assert first_rules(examples, rules.causes) == dict(enumerate(rules.causes))
    for rule in rules.causes:  # few lines are matched by `re`, many by RE2
        assert first_rules(pa.array([rule.example]), rules.causes) == {0: rule}
    assert not matches(examples, rules.excusing("line", "traceback", "step")).any()
    assert {rule.owner for rule in rules.causes} == {"infra", "product", "model"}


@pytest.mark.parametrize("entry", built_in_rules().harmless, ids=lambda entry: entry.why)
def test_look_alikes_are_no_failure(entry):
    assert matches(pa.array([entry.example]), entry.regex).all()
    assert read(entry.example, *["Done."] * entry.if_it_goes_on).failures == []


def test_a_failed_export_is_one_failure_though_the_upload_fails_too():
    export = ["##[group]Exporting qnn_q8 model: w2l", TRACE, "RuntimeError: Missing out variants: {'x'}"]
    [failure] = read(STEP, *export, EXIT, STEP, "##[error]Credentials could not be loaded").failures
    assert (failure.line, failure.stage, failure.section.plan_id) == (7, "export", "w2l_qnn_q8")


def test_signatures_ignore_numbers_paths_and_the_model():
    errors = {"a": "a at /x/1.py 0x7f001 [1, 2]", "b": "b at /y.py 0x7eabc [30]", "c": "other"}
    lines = [
        f"cuda eval  {model}\n{TRACE}\nKeyError: {error}\nfail_to_run" for model, error in errors.items()
    ]
    a, b, c = (failure.signature for failure in read(*lines).failures)
    assert a == b != c


def test_team_patterns_come_first_and_spare_models_that_passed():
    patterns = [Pattern(cause="Noisy neighbour", regex="co-tenant", owner="infra")]
    [failure] = read(A, "co-tenant", "pass", B, "co-tenant", TRACE, OOM, "OOM", patterns=patterns).failures
    assert (failure.model, failure.cause) == ("b", "Noisy neighbour")


def test_signatures_of_the_first_release_stay():
    """Alert ids are made from them."""
    names = ["fail_cpp_compile", "fail_fake_tensor_shape", "fail_backend_raises", "et_run_missing_operator"]
    found = [analyse(Log((CAPTURED / f"{name}.log").read_bytes())).failures[0].signature for name in names]
    assert found == ["8c432cf261", "a7e05a1b1d", "8ee674131d", "bb6d65d7ab"]


def test_a_reason_is_taken_from_the_models_own_lines_and_tells_problems_apart():
    header = "triton.compiler.errors.CompilationError: at 1:0:"
    reasons = {
        "a": [],
        "b": ["ValueError('no fp8')"],
        "c": ["ValueError('too wide')"],
        "d": ["ValueError('no fp8')"],
    }
    lines = [
        line
        for model, own in reasons.items()
        for line in (f"cuda eval  {model}", header, *own, "fail_to_run")
    ]
    a, b, c, d = read(*lines).failures
    assert (a.text, b.text) == (header, "ValueError('no fp8')")
    assert b.signature == d.signature != c.signature
