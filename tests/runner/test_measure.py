"""What `measure` asks for, when it stops, and what it makes of runs that go wrong."""

import signal
import subprocess
import sys

import pyarrow as pa
import pytest
from bisect_kit import Repository
from measure_kit import Bench, cycle, failing
from test_bisect_processes import is_gone, wait_for

import benchlens
from app_kit import show
from benchlens.hosting import Host
from benchlens.workspace import open_context
from command_kit import run


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Bench(tmp_path)


def test_a_quiet_suite_is_clean_after_two_runs_a_side(bench, monkeypatch):
    monkeypatch.setenv("BENCHLENS_MODELS", "a")  # the caller's own list is not passed on
    answer = bench.measure("", "")
    assert answer["verdict"] == "clean"
    assert "5% in one model" in answer["headline"]
    assert bench.calls == [("base", "all"), ("head", "all"), ("head", "all"), ("base", "all")]
    assert not list(bench.root.glob("work/*/"))


def test_only_the_model_in_doubt_is_run_again(bench):
    answer = bench.measure(cycle("b", 100, 100.3, 99.8), cycle("b", 105, 105.2, 104.9))
    assert (answer["verdict"], failing(answer)) == ("regressed", ["b"])
    assert bench.calls[4:] == [("head", "b"), ("base", "b")]
    assert [one["models"] for one in answer["measurements"]] == [None] * 4 + [["b"]] * 2
    [row] = [row for row in answer["rows"] if row["model"] == "b"]
    assert 0.04 < row["low"] < 0.05 < row["high"] < 0.06
    assert (row["base_runs"], row["head_runs"]) == (3, 3)


def test_the_comment_has_the_interval_and_the_cost_and_progress_goes_to_stderr(bench):
    result = bench.run("", "b=120", "--format", "markdown")
    assert result.code == 0  # without --check
    assert result.line_with("| b |", "+20.0% to +20.0%", "3 runs a side")
    assert result.line_with("Measured in 6 runs", "2.3 passes")
    assert "[2 decided, 1 in doubt; about" in result.err


@pytest.mark.parametrize(("extra", "verdict"), [(0, "clean"), (12, "regressed")])
def test_a_machine_that_drifts_favours_neither_side_and_hides_nothing(bench, extra, verdict):
    drift = "a=$((100 + {} + 2 * call)) b= c="
    assert bench.measure(drift.format(0), drift.format(extra))["verdict"] == verdict
    assert len(bench.calls) <= 24


@pytest.mark.parametrize(("spread", "verdict"), [(5, "clean"), (40, "cannot_judge")])
def test_a_noisy_model_is_named_and_blocks_only_if_it_could_hide_the_gates_size(bench, spread, verdict):
    low, high = 100 - spread, 100 + spread
    answer = bench.measure(cycle("c", low, 100, high), cycle("c", high, low, 100), "--max-runs", 13)
    assert len(bench.calls) == 12
    assert (answer["verdict"], answer["rerun"]) == (verdict, ["c"] * (verdict != "clean"))
    assert any("Too noisy" in note and "c (" in note for note in answer["notes"])


def test_two_ruined_runs_of_base_do_not_pass_for_a_gain(bench):
    assert failing(bench.measure("[ $n -gt 2 ] || b=2000", "b=106")) == ["b"]


@pytest.mark.parametrize(("second", "verdict"), [(151, "regressed"), (125, "cannot_judge")])
def test_two_runs_a_side_fail_only_if_their_interval_is_clear_of_zero(bench, second, verdict):
    assert bench.measure("", cycle("b", 150, second), "--max-runs", 4)["verdict"] == verdict


def test_a_gate_below_five_percent_is_the_size_to_rule_out(bench):
    (bench.root / "strict.toml").write_text("[metrics.latency]\ngate = 0.02\nmin_effect = 0.01")
    result = bench.run("a=1000", "a=1022", "--config", "strict.toml", "--check")
    assert result.code == 1


@pytest.mark.parametrize(
    "code",
    [
        "unset BENCHLENS_MODELS",
        '[ -z "$BENCHLENS_MODELS" ] || exit 0',
        '[ -z "$BENCHLENS_MODELS" ] || exit 2',
    ],
    ids=["ignored", "misread", "refused"],
)
def test_a_command_need_not_understand_the_list_of_models(bench, code):
    answer = bench.measure(code, f"{code}; b=104")
    assert failing(answer) == ["b"]
    assert len(bench.calls) <= 12


def test_a_machine_that_breaks_halfway_clears_nothing(bench):
    broken = "[ $n -le 2 ] || b=failed"
    assert bench.measure(broken, f"b=108; {broken}")["verdict"] == "cannot_judge"
    assert len(bench.calls) <= 24


def test_the_commits_page_draws_each_interval_with_both_sides_runs(bench):
    bench.measure(cycle("b", 99, 100, 101), cycle("b", 119, 120, 121))
    benchlens.connect(bench.root / "store").ingest(bench.out)
    page = show(Host(open_context(bench.root / "store")), "commits")
    assert "Intervals and runs" in page.text
    [chart] = page.app.get("vega_lite_chart")
    marks = pa.ipc.open_stream(chart.proto.data.data).read_pandas()
    marks = marks[marks["name"] == "b · Latency"].set_index("kind")
    assert marks.loc["Worse", "low"] < 0.2 < marks.loc["Worse", "high"]
    assert marks.loc["Base run", "change"].round(2).tolist() == [-0.01, 0, 0.01]
    assert marks.loc["Head run", "change"].round(2).tolist() == [0.19, 0.2, 0.21]


def test_a_filter_narrows_what_is_asked_for(bench):
    assert bench.run("", "b=150", "--model", "a", "--model", "c", "--check").code == 0
    assert {models for _, models in bench.calls} == {"a,c"}


def test_results_that_state_one_commit_and_run_are_still_separate_runs(bench):
    stated = """echo '{"commit": "abc1234", "run_id": "7", "environment": {"torch": "%s"}}' """
    stated += '> "$BENCHLENS_OUTPUT/run.json"'
    answer = bench.measure(stated % "2.8", stated % "2.9" + "; b=104")
    assert failing(answer) == ["b"]
    assert any("2.8" in note and "2.9" in note for note in answer["notes"])


def test_results_that_cannot_be_filed_as_the_run_are_refused(bench):
    nightly = (
        'mkdir "$BENCHLENS_OUTPUT/day_001_01_01_26"; file=$BENCHLENS_OUTPUT/day_001_01_01_26/results.csv'
    )
    result = bench.run(nightly, nightly)
    assert (result.code, "claim to be another run" in result.err) == (2, True)


FAILURES = {
    "real": ("", "b=failed", "regressed", 6),
    "once": ("", "[ $n != 1 ] || b=failed", "clean", 8),
    "old": ("b=failed", "b=failed", "clean", 6),
    "newly flaky": ("", cycle("b", 100, "failed"), "cannot_judge", 24),
    "flaky on both sides": (cycle("b", 100, "failed"), cycle("b", 100, "failed"), "clean", 8),
    "flaky and slower": (cycle("b", 100, "failed"), cycle("b", 150, "failed"), "regressed", 12),
    "flaky, then broken": (cycle("b", 100, "failed", 100), "b=failed", "regressed", 8),
    "flaky and unlucky": (cycle("b", "failed", 100), "[ $n -gt 3 ] || b=failed", "clean", 12),
    "told by the exit code too": ("", "b=failed after='exit 1'", "regressed", 6),
    "absent": ("", "b=", "cannot_judge", 6),
}


@pytest.mark.parametrize(("base", "head", "verdict", "most_runs"), FAILURES.values(), ids=FAILURES)
def test_a_failure_is_run_again(bench, base, head, verdict, most_runs):
    answer = bench.measure(base, head)
    assert (answer["verdict"], failing(answer)) == (verdict, ["b"] * (verdict == "regressed"))
    assert 4 < len(bench.calls) <= most_runs
    assert {models for _, models in bench.calls[4:]} == {"b"}


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("echo HF_TOKEN=hf_secret; exit 139", "exited with 139 (HF_TOKEN=***)"),
        ("{hang}", "ran out of time"),
    ],
    ids=["crash", "timeout"],
)
def test_what_a_broken_run_wrote_is_no_result(bench, hang, ending, said):
    answer = bench.measure("", f"[ $n != 1 ] || a=1 after='{ending.format(hang=hang)}'")
    assert answer["verdict"] == "clean"
    assert {(row["head"], row["base_runs"] - row["head_runs"]) for row in answer["rows"]} == {(100, 1)}
    assert f"1 of the 4 runs of head gave no result: the command {said}." in answer["notes"]
    assert (bench.out / "head/run-001/.output/results.csv").exists()


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [("", "exit 3", "regressed"), ("exit 3", "", "cannot_judge"), ("", "exit 0", "cannot_judge")],
)
def test_a_side_that_never_gives_results_is_never_clean(bench, base, head, verdict):
    answer = bench.measure(base, head)
    assert answer["verdict"] == verdict
    assert "gave no result" in answer["notes"][0]
    assert len(bench.calls) <= 6


def test_commands_that_both_fail_are_an_error_and_their_logs_are_kept(bench):
    result = bench.run("echo no GPU; exit 1", "echo no GPU; exit 1", "--out", bench.out)
    assert (result.code, result.out) == (2, "")
    assert "base exited with 1 (no GPU)" in result.err.split("Error:")[1]
    assert (bench.out / "base/run-001/command.log").read_text() == "no GPU\n"

    again = bench.run("", "", "--out", bench.out)
    assert (again.code, "exists" in again.err, len(bench.calls)) == (2, True, 4)


@pytest.mark.parametrize(
    "words",
    [[], ["main", "HEAD"], ["--base", "true"], ["--base", "true", "--head", "true", "--build", "make"]],
)
def test_the_two_forms_do_not_mix(words):
    result = run("measure", *words)
    assert (result.code, "Give BASE HEAD -- COMMAND" in result.err) == (2, True)


@pytest.mark.parametrize("edited", [False, True])
def test_goes_on_after_an_interruption_unless_the_code_was_edited(bench, monkeypatch, edited):
    repository = Repository(bench.root / "repo")
    repository.add([("Start", {"model.py": "1"})])
    repository.git("reset", "--hard")
    monkeypatch.chdir(repository.folder)
    pid = bench.root / "pid"
    head = f"b=120; [ $call != 5 ] || {{ echo $$ > {pid}; exec sleep 300; }}"
    arguments = map(str, bench.arguments("", head, "--out", bench.out))
    process = subprocess.Popen(
        [sys.executable, "-c", "from benchlens.cli.main import main; main()", *arguments]
    )
    try:
        wait_for(lambda: pid.exists() and pid.read_text() and any(bench.root.glob("work/*/processes.json")))
    finally:
        process.send_signal(signal.SIGTERM)
    assert (process.wait(), is_gone(pid.read_text())) == (130, True)

    if edited:
        (repository.folder / "model.py").write_text("2")
    result = bench.run("", head, "--out", bench.out, "--check")
    assert (result.code, len(bench.calls)) == (1, 5 + (6 if edited else 2))
    assert ("Going on from 4 earlier runs" in result.out) != edited
