import json
from datetime import UTC, datetime, timedelta

import pytest

from benchlens import BenchlensError
from benchlens.ingest import remove_runs
from benchlens.workspace import open_context
from helpers import PERFORMANCE, add_night, day, performance_csv
from store_kit import harness_log, night, speedups

FILES = {PERFORMANCE: performance_csv(a=1.5, b=0)}


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days)).isoformat()


def test_runs_are_listed_newest_first_with_their_counts(either, address, command, tmp_path):
    night(either, tmp_path, 0, a=1.5)
    night(either, tmp_path, 1, a=1.5, b=0)
    runs = json.loads(command("runs", "list", "--store", address, "--format", "json")[1])
    assert [(run["commit"], run["passed"], run["failed"]) for run in runs] == [("c1", 1, 1), ("c0", 1, 0)]
    assert "2026-01-02 00:00" in command("runs", "list", "--store", address)[1]


def test_a_removed_run_is_gone_and_can_be_ingested_again(either, address, command, tmp_path):
    for number in range(2):
        night(either, tmp_path, number, a=1.5)
    assert command("runs", "remove", "c0", "--store", address)[::2] == (0, "Removed 1 of 2 runs.\n")
    assert speedups(either, "commit") == [("c1",)]
    assert either.ingest(tmp_path / "night0-").runs == 1


def test_removing_an_attempt_leaves_the_others(either, address, command, tmp_path):
    night(either, tmp_path, 0, a=1.0)
    night(either, tmp_path, 0, a=2.0)
    command("runs", "remove", "c0", "--attempt", 2, "--store", address)
    assert speedups(either) == [("c0", "a", 1.0)]


def test_a_log_goes_with_the_last_run_that_has_it(bench, command, tmp_path):
    for number in range(2):
        add_night(bench, tmp_path, number, FILES | {"job.log": harness_log("performance", a="1.5x")})
    for commit, files_left in [("c0", 2), ("c1", 0)]:
        command("runs", "remove", commit, "--store", tmp_path / "store")
        assert len(list(tmp_path.glob("store/logs/*"))) == files_left


@pytest.mark.parametrize("names", [["abc"], ["abcdef1"], ["abcdef12", "nothing"]])
def test_a_short_ambiguous_or_unknown_name_removes_nothing(bench, command, tmp_path, names):
    for number, commit in enumerate(["abcdef12", "abcdef13"]):
        add_night(bench, tmp_path, number, FILES, commit=commit)
    assert command("runs", "remove", *names, "--store", tmp_path / "store")[0] == 2
    assert len(speedups(bench)) == 4


def test_pruning_removes_what_is_older_and_a_dry_run_nothing(either, address, command, tmp_path):
    for age in (1, 100):
        add_night(either, tmp_path, age, {PERFORMANCE: performance_csv(a=1.5)}, time=days_ago(age))
    prune = ["runs", "prune", "--store", address, "--older-than"]
    assert command(*prune, "90d", "--dry-run")[2] == "Would remove 1 of 2 runs.\n"
    assert command(*prune, "90")[0] == 2
    assert set(either.results()["commit"]) == {"c1", "c100"}
    command(*prune, "12w")
    assert set(either.results()["commit"]) == {"c1"}


@pytest.mark.parametrize("bad", [30, ""], ids=["regression", "failure"])
def test_pruning_leaves_an_open_alert_as_it_was_and_still_makes_room(bench, command, tmp_path, bad):
    lines = [
        f"c{age},{days_ago(age)},a,latency,{10 if age > 20 else bad},{'ok' if age > 20 or bad else 'failed'}"
        for age in range(80)
    ]
    (tmp_path / "history.csv").write_text("\n".join(["commit,date,model,metric,value,status", *lines]))
    bench.ingest(tmp_path / "history.csv")
    columns = ["id", "state", "last_good", "first_bad"]
    [before] = bench.alerts()[columns].to_dict("records")
    error = command("runs", "prune", "--older-than", "5d", "--store", tmp_path / "store")[2]
    assert bench.alerts()[columns].to_dict("records") == [before]
    assert ("Kept" in error, "c79" in set(bench.runs()["commit"])) == (True, False)


@pytest.mark.parametrize("stated", [{}, {"commit_time": day(0)}])
@pytest.mark.parametrize("limit", ["since", "until"])
def test_runs_and_results_agree_on_when_a_commit_was(bench, tmp_path, stated, limit):
    add_night(bench, tmp_path, 1, FILES, **stated)
    add_night(bench, tmp_path, 1, FILES, run_id="rerun", time=day(9))
    add_night(bench, tmp_path, 7, FILES)
    runs, results = (set(ask(**{limit: day(5)})["run_id"]) for ask in (bench.runs, bench.results))
    assert runs == results == {"since": {"night7-"}, "until": {"night1-", "rerun"}}[limit]


def test_a_read_only_context_removes_nothing(bench, tmp_path):
    night(bench, tmp_path, 0, a=1.5)
    context = open_context(tmp_path / "store")
    context.read_only = True
    with pytest.raises(BenchlensError, match="read-only"):
        remove_runs(context, context.snapshot().runs)
    assert len(speedups(bench)) == 1
