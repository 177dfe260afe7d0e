"""Time limits, interruptions and crashes."""

import signal
import subprocess
import sys
import time

import psutil
import pytest
from bisect_kit import BUILD, COMMAND, PROGRAM, Story, levels
from measure_kit import Bench

from benchlens.runner.commands import Recipe, Runner


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_runner_needs_no_repository_and_gives_back_the_runs_that_it_has_finished(tmp_path):
    command = ["sh", "-c", 'echo run >> "$CALLS"; echo "$WANTED" $(wc -l < "$CALLS")']

    def ask(*wanted):
        runner = Runner(Recipe([command], None, 3600, 3600, {}, tmp_path, False, 9, print), None, "test")
        with runner.held():
            return [runner.run(command, "", {"WANTED": one}, "").last_line for one in wanted]

    assert ask("a", "a") == ["a 1", "a 2"]
    assert ask("a", "b", "a", "a") == ["a 1", "b 3", "a 2", "a 4"]


def first_run_of_head(root, script):
    """Return its exit code."""
    answer = Bench(root).run("", f"cd {root}; {script}", "--max-runs", 2, "--format", "json").json
    return answer["measurements"][1]["exit_code"]


def test_what_a_command_leaves_in_the_background_is_ended(tmp_path):
    assert first_run_of_head(tmp_path, "sleep 300 & echo $! > pid; exit 5") == 5
    wait_for(lambda: is_gone((tmp_path / "pid").read_text()))


def test_a_timeout_ends_a_worker_that_has_its_own_session(tmp_path, hang):
    worker = "setsid sh -c 'echo $$ > pid; exec sleep 300' & until [ -s pid ]; do sleep 0.01; done"
    assert first_run_of_head(tmp_path, f"{worker}; {hang}") is None
    wait_for(lambda: is_gone((tmp_path / "pid").read_text()))


def test_the_time_limit_is_the_one_given(tmp_path):
    result = Bench(tmp_path).run("sleep 300", "sleep 300", "--timeout", 0.01, "--max-runs", 2)
    assert (result.code, "base ran out of time and head ran out of time" in result.err) == (2, True)


def test_a_commit_that_hangs_is_skipped(tmp_path, hang):
    story = Story(tmp_path, ["latency=100", hang, "latency=100", "latency=130"]).nights()
    answer = story.bisect(*COMMAND).json
    assert answer["commit"] == story.commits[4]
    assert {one["commit"] for one in answer["measurements"] if one["skipped"] == "timed_out"} == {
        story.commits[2]
    }


@pytest.mark.parametrize("blow", [signal.SIGTERM, signal.SIGKILL], ids=["interrupted", "crashed"])
def test_resumes_without_repeating_a_run_or_a_build(tmp_path, blow):
    hang_in_fourth_run = f'[ $(wc -l < "$CALLS") != 4 ] || {{ echo $$ > {tmp_path}/pid; exec sleep 300; }}'
    program = PROGRAM.replace(". ./state", f". ./state; {hang_in_fourth_run}")
    story = Story(tmp_path, levels((100, 1), (130, 1)), program).nights()
    arguments = map(str, story.arguments("--build", BUILD, *COMMAND))
    process = subprocess.Popen(
        [sys.executable, "-c", "from benchlens.cli.main import main; main()", *arguments]
    )
    try:
        wait_for(lambda: story.lines("pid") and any(tmp_path.glob("work/*/processes.json")))
        assert "already running" in story.bisect("--build", BUILD, *COMMAND).err
    finally:
        process.send_signal(blow)
    assert process.wait() == (130 if blow == signal.SIGTERM else -signal.SIGKILL)
    [pid] = story.lines("pid")
    assert is_gone(pid) == (blow == signal.SIGTERM)

    result = story.bisect("--build", BUILD, *COMMAND)
    assert is_gone(pid)
    assert "Going on from 3 earlier runs" in result.err
    assert result.json["commit"] == story.commits[2]
    assert result.json["runs"] == len(story.lines("calls")) - 1  # the one that was cut short
    assert sorted(story.lines("builds")) == sorted(story.commits)
