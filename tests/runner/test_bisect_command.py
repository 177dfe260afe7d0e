"""`benchlens bisect` on a real repository, with a real program."""

import shlex
import sys

import pytest
from bisect_kit import BUILD, COMMAND, PROGRAM, Repository, Story, latency, levels

from command_kit import run
from helpers import ACCURACY, PERFORMANCE, accuracy_csv, performance_csv


def test_finds_the_commit_notes_it_and_leaves_all_else_as_it_was(tmp_path):
    # This machine is twice as slow as CI's, and the first commit to be tried does not build.
    states = [*levels((200, 3)), "unbuildable", *levels((200, 1), (260, 3))]
    story = Story(tmp_path, states, good="latency=200").nights()
    git, guilty = story.repository.git, story.commits[6]
    git("reset", "--hard")
    (story.repository.folder / "state").write_text("my edit")
    hook = story.repository.folder / ".git/hooks/post-checkout"
    hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/hooked\n")
    hook.chmod(0o755)

    def everything_else():
        results = run("export", "--store", story.store, "--format", "csv")
        return git("status", "--branch", "--porcelain=v2"), git("worktree", "list"), results.code, results.out

    before = everything_else()
    result = story.bisect("--build", BUILD, "--author", "tester", *COMMAND)

    assert result.code == 0, result.err
    answer = result.json
    assert (answer["result"], answer["commit"], answer["candidates"]) == ("found", guilty, [guilty])
    assert answer["runs"] == len(story.lines("calls"))
    assert story.commits[4] in story.lines("builds")
    assert len(story.lines("builds")) == len(set(story.lines("builds")))
    assert "does not build" in result.err
    assert " to go]" in result.err
    assert everything_else() == before
    assert before[2] == 0
    assert not (tmp_path / "hooked").exists()
    assert not [path for path in (tmp_path / "work").iterdir() if path.is_dir()]
    [note] = story.alert()["notes"]
    assert note["author"] == "tester"
    assert f"The change came with {guilty[:7]}" in note["text"]
    assert "200 ms" in note["text"]
    assert "+30.0%" in note["text"]


def test_ends_that_do_not_differ_are_not_reproduced_and_the_command_gets_no_store(tmp_path, monkeypatch):
    story = Story(tmp_path, levels((100, 4)), f'[ -z "$BENCHLENS_STORE" ] || exit\n{PROGRAM}').nights()
    monkeypatch.setenv("BENCHLENS_STORE", str(story.store))
    result = story.bisect(*COMMAND)
    assert result.code == 3
    assert [result.json[key] for key in ("result", "commit", "candidates")] == ["not_reproduced", None, []]


def test_a_commit_with_no_result_beside_the_step_gives_a_range(tmp_path):
    story = Story(tmp_path, ["latency=100", "exit 1", "latency=130"]).nights()
    result = story.bisect(*COMMAND)
    assert result.code == 3
    assert [result.json[key] for key in ("result", "commit")] == ["range", None]
    assert result.json["candidates"] == story.commits[2:]


def test_two_steps_are_reported_as_two(tmp_path):
    story = Story(tmp_path, levels((100, 1), (115, 2), (130, 1))).nights()
    result = story.bisect(*COMMAND)
    assert (result.code, result.json["candidates"]) == (3, [story.commits[2], story.commits[4]])
    assert [(step["before"], step["after"]) for step in result.json["steps"]] == [(100, 115), (115, 130)]
    assert "The change came in 2 steps" in story.alert()["notes"][0]["text"]


def test_follows_a_merge_into_its_branch(tmp_path):
    story = Story(tmp_path, levels((100, 1)))
    add = story.repository.add
    side = add([("Side", {"state": one}) for one in levels((100, 1), (130, 2))], "side", story.earlier[:1])
    story.commits += add([("Merge", {"state": "latency=130"})], parents=[story.commits[-1], side[-1]])
    assert story.nights().bisect(*COMMAND).json["commit"] == side[1]


def test_more_runs_go_on_from_where_too_few_ended(tmp_path):
    story = Story(tmp_path, levels((100, 2), (130, 2))).nights()
    first = story.bisect("--max-runs", "3", *COMMAND)
    assert (first.code, first.json["result"], first.json["runs"]) == (3, "range", 3)
    assert story.commits[3] in first.json["candidates"]
    second = story.bisect(*COMMAND)
    assert (second.json["commit"], second.json["runs"]) == (story.commits[3], len(story.lines("calls")))


def test_follows_one_series_though_this_machine_names_its_device_otherwise(tmp_path):
    """A sibling's level is never taken for that of the series, even where the series has no result."""
    program = """. ./state; cd "$BENCHLENS_OUTPUT"; echo model,backend,device,metric,value,unit > r.csv
    echo toy,eager,cpu,latency,9,s >> r.csv
    [ -z "$latency" ] || echo toy,fast,cpu,latency,$latency,s >> r.csv"""
    story = Story(tmp_path, ["latency=1", "", "latency=1", "latency=1.3"], program, "latency=1")
    header = "model,backend,device,metric,value,unit\n"
    story.nights(*({"r.csv": f"{header}toy,fast,a100,latency,{ms},ms\n"} for ms in (100, 130)))
    answer = story.bisect(*COMMAND).json
    assert answer["commit"] == story.commits[4]
    assert {one["value"] for one in answer["measurements"]} == {1000, 1300, None}


def test_an_alert_on_a_mean_alone_follows_the_mean(tmp_path):
    """No model moves enough for an alert of its own."""
    program = """. ./state; cd "$BENCHLENS_OUTPUT"; echo model,metric,value,unit > r.csv
    for model in 1 2 3 4 5 6; do echo m$model,latency,$latency,ms >> r.csv; done"""
    story = Story(tmp_path, levels((100, 1), (102, 1)), program, good_nights=14)
    rows = ("".join(f"m{number},latency,{ms},ms\n" for number in range(1, 7)) for ms in (100, 102))
    story.nights(*({"r.csv": f"model,metric,value,unit\n{text}"} for text in rows))
    answer = story.bisect(*COMMAND).json
    assert (answer["commit"], answer["series"]["model"]) == (story.commits[2], "")


HARNESS = f""". ./state
printf 'cuda train toy \\n'
[ -z "$error" ] || printf '%s\\n' 'Traceback (most recent call last):' '  File "a.py", line 1, in f' "$error"
echo $word
printf 'dev,name,batch_size,accuracy\\ncuda,toy,4,%s\\n' $word > "$BENCHLENS_OUTPUT/{ACCURACY}"
"""
PASSES = "word=pass"
ALERTED = "word=fail_to_run error='torch.OutOfMemoryError: CUDA out of memory.'"
ANOTHER = "word=fail_to_run error=\"ModuleNotFoundError: No module named 'x'\""


def failing_story(root, states):
    log = 'cuda train toy \nTraceback (most recent call last):\n  File "/ci/a.py", line 1, in f\n'
    log += "torch.OutOfMemoryError: CUDA out of memory.\nfail_to_run\n"
    bad = {ACCURACY: accuracy_csv(toy="fail_to_run"), "job.log": log}
    return Story(root, states, HARNESS, PASSES).nights({ACCURACY: accuracy_csv(toy="pass")}, bad)


def test_a_failure_is_told_from_another_by_its_log_though_the_harness_exits_with_0(tmp_path):
    story = failing_story(tmp_path, [ANOTHER, ANOTHER, PASSES, ALERTED])
    result = story.bisect(*COMMAND)
    assert result.json["commit"] == story.commits[4]
    assert "fails in another way (ModuleNotFoundError" in result.err


@pytest.mark.parametrize(
    ("here", "expected"),
    [([PASSES], "not_reproduced"), ([ANOTHER], "not_reproduced"), ([PASSES, ANOTHER], "range")],
    ids=["passes", "always another failure", "perhaps hidden by another"],
)
def test_a_failure_that_this_machine_does_not_show_is_blamed_on_nobody(tmp_path, here, expected):
    result = failing_story(tmp_path, here).bisect(*COMMAND)
    assert (result.code, result.json["result"]) == (3, expected)


def test_a_command_that_cannot_work_is_an_error_and_no_finding(tmp_path):
    story, other = Story(tmp_path, levels((130, 1))).nights(), Repository(tmp_path / "other")
    for options, said in [
        (["--", "true"], "must write latency for toy into the folder $BENCHLENS_OUTPUT"),
        (["--", "./absent"], "Cannot start ./absent"),
        (["--build", "echo no compiler; false", *COMMAND], "--build failed.\n  no compiler"),
        (["--next", *COMMAND], "takes no COMMAND"),
        (["--git-repo", other.folder, *COMMAND], f"has no commit {story.commits[0][:7]}"),
    ]:
        result = story.bisect(*options)
        assert (result.code, result.out) == (2, "")
        assert said in result.err
    assert story.alert()["notes"] == []
    assert len(story.repository.git("worktree", "list").splitlines()) == 1


def test_a_command_that_crashes_everywhere_does_not_deny_a_failure(tmp_path):
    result = failing_story(tmp_path, [ALERTED]).bisect("--", sys.executable, "-S", "-c", "import absent")
    assert result.code == 2
    assert "No module named 'absent'" in result.err


def test_with_no_command_it_suggests_the_cheapest_clear_series_and_runs_nothing(tmp_path):
    def night(factor):
        text = performance_csv(huge=2 * factor, small=2 * factor, steady=2)
        return {PERFORMANCE: text.replace(",30,", ",900,", 1)}

    story = Story(tmp_path, levels((130, 2))).nights(night(1), night(0.7))
    result = run(*story.arguments())
    *_, shell, flag, script = shlex.split(result.out)
    assert (result.code, shell, flag) == (0, "sh", "-c")
    assert "--only small" in script
    assert script.endswith(f'--output "$BENCHLENS_OUTPUT"/{PERFORMANCE}')
    assert not (tmp_path / "work").exists()


def test_next_narrows_the_alert_to_one_commit_past_a_run_with_no_result(tmp_path):
    story = Story(tmp_path, levels((100, 5), (130, 3))).nights()
    run("alerts", "--store", story.store, "--note", story.alert_id, "--text", "Mine")
    asked = []
    while commit := run(*story.arguments("--next")).out.strip():
        place = story.commits.index(commit)
        assert place not in asked
        asked.append(place)
        files = {"job.log": "##[error]Process completed with exit code 1.\n"} if place == 4 else None
        story.night(
            commit, files or latency(130 if place > 5 else 100), trigger="on_demand", time="2026-02-01"
        )
        story.ingest()
    alert = story.alert()
    assert (alert["last_good"], alert["first_bad"]) == (story.commits[5], story.commits[6])
    assert [note["text"] for note in alert["notes"]] == ["Mine"]
    assert asked[0] == 4
    assert len(asked) <= 4
    result = story.bisect("--next")
    assert (result.code, result.json["commit"], result.json["next"]) == (0, story.commits[6], None)


def test_a_secret_that_a_build_prints_is_neither_shown_nor_stored(tmp_path):
    story = Story(tmp_path, ["unbuildable", "latency=130"]).nights()
    result = story.bisect("--build", f"echo failed with HF_TOKEN=hunter2hunter2; {BUILD}", *COMMAND)
    [record] = story.store.glob("bisections/*.json")
    for text in (result.err, record.read_text()):
        assert "failed with HF_TOKEN=" in text
        assert "hunter2" not in text
