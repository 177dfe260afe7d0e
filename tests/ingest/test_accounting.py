"""A run knows of every file that may have cost it results, and is stored once, on the right branch."""

import pytest
from pandas.testing import assert_frame_equal

import benchlens
from benchlens.store import open_storage
from helpers import write_run

TRACEBACK = 'cuda train bert\nTraceback (most recent call last):\n  File "x.py", line 1\nValueError: no\n'


def table(**values):
    return "model,metric,value\n" + "".join(
        f"{model},latency(ms),{value}\n" for model, value in values.items()
    )


@pytest.fixture
def skipped(tmp_path):
    """Return the names of the skipped files of each commit."""

    def of_commits():
        store = open_storage(tmp_path / "store").table
        found = {run.commit: set() for run in store.runs()}
        for run in store.runs():
            found[run.commit] |= {
                file.name for file in store.provenance(run).files if file.outcome == "skipped"
            }
        return found

    return of_commits


def stored(bench, *columns):
    return sorted(map(tuple, bench.results()[list(columns)].fillna(0).to_numpy()))


@pytest.mark.parametrize(
    ("line", "marked"), [("a,m,y,fast", "a"), (",m,y,1", "ab"), ("c,m,y,fast", "ab"), ("a,m", "ab")]
)
def test_a_bad_line_marks_each_run_that_it_may_belong_to(bench, tmp_path, skipped, line, marked):
    bench.ingest(
        write_run(tmp_path / "in", {"r.csv": f"commit,model,metric,value\na,m,x,1\n{line}\nb,m,x,1\n"})
    )
    assert skipped() == {commit: {"r.csv"} if commit in marked else set() for commit in "ab"}


def test_a_bad_file_marks_every_run_of_its_folder(bench, tmp_path, skipped):
    files = {"r.csv": "commit,model,metric,value\na,m,x,1\nb,m,x,1\n", "cut.json": '[{"metric":'}
    bench.ingest(write_run(tmp_path / "in", files))
    assert skipped() == {"a": {"cut.json"}, "b": {"cut.json"}}


@pytest.mark.parametrize(
    ("name", "remaining"),
    [("shard2/r.csv", set()), ("retry/shard2/r.csv", set()), ("retry/shard3/r.csv", {"shard2/r.csv"})],
)
def test_a_late_bad_file_marks_its_run_until_it_comes_whole(bench, tmp_path, skipped, name, remaining):
    folder = write_run(tmp_path / "in", {"shard1/r.csv": table(a=1)}, commit="c")
    bench.ingest(folder)
    bench.ingest(write_run(folder, {"shard2/r.csv": ""}))
    assert skipped() == {"c": {"shard2/r.csv"}}
    for _ in range(2):
        bench.ingest(write_run(folder, {name: table(b=2)}))
        assert skipped() == {"c": remaining}


def test_the_next_attempt_of_a_workflow_clears_a_bad_file(bench, tmp_path, skipped):
    files = {"9001/1/a.csv": table(a=1), "9001/1/b.csv": table(b="fast")}
    bench.ingest(write_run(tmp_path / "in", files))
    assert skipped() == {"9001": {"9001/1/b.csv"}}
    for _ in range(2):
        bench.ingest(write_run(tmp_path / "in", {"9001/2/b.csv": table(b=2)}))
        assert skipped() == {"9001": set()}


def test_removing_the_copy_settles_a_dispute(bench, tmp_path, skipped):
    folder = write_run(tmp_path / "in", {"r.csv": table(a=90)}, commit="c")
    bench.ingest(folder)
    bench.ingest(write_run(folder, {"r - Copy.csv": table(a=30)}))
    assert (stored(bench, "attempt", "value")[-1], skipped()) == ((2, 0), {"c": {"r - Copy.csv"}})
    (folder / "r - Copy.csv").unlink()
    bench.ingest(folder)
    assert (stored(bench, "attempt", "value")[-1], skipped()) == ((3, 90), {"c": set()})


@pytest.mark.parametrize(
    ("name", "attempt", "disputed"),
    [("r.csv", 1, set()), ("other.csv", 2, set()), ("other.csv", 1, {"other.csv"})],
)
def test_another_file_overrules_a_stored_result_only_as_a_later_attempt(
    bench, tmp_path, skipped, name, attempt, disputed
):
    bench.ingest(write_run(tmp_path / "one", {"r.csv": table(a=90)}), commit="c")
    report = bench.ingest(write_run(tmp_path / "two", {name: table(a=30)}), commit="c", attempt=attempt)
    assert ({file.name for file in report.skipped}, skipped()) == (disputed, {"c": disputed})


@pytest.mark.parametrize("branch", [None, "main", "feature"])
@pytest.mark.parametrize("trigger", ["pull_request", "pull_request_target", "merge_group"])
def test_a_pull_requests_run_is_never_on_main(bench, tmp_path, trigger, branch):
    bench.ingest(
        write_run(tmp_path / "in", {"r.csv": table(a=1)}), commit="c", trigger=trigger, branch=branch
    )
    assert stored(bench, "branch", "trigger") == [
        ("feature" if branch == "feature" else "pull-request/c", "on_demand")
    ]


def test_a_run_json_for_new_results_in_an_old_folder_takes_nothing_away(bench, tmp_path):
    bench.ingest(write_run(tmp_path / "in", {"r.csv": table(a=1)}))
    bench.ingest(write_run(tmp_path / "in", {"r.csv": table(a=22)}, commit="c"))
    assert stored(bench, "commit", "value") == [("c", 22), ("in", 1)]


def test_a_numbered_folder_that_is_stored_as_an_attempt_moves_to_its_own_run(bench, tmp_path):
    rows = (
        "commit,attempt,source,model,metric,value\nc,1,run1/r.csv,a,latency,1\nc,2,run2/r.csv,a,latency,2\n"
    )
    bench.ingest(write_run(tmp_path / "old", {"export.csv": rows}))
    bench.ingest(write_run(tmp_path / "in", {"run1/r.csv": table(a=1), "run2/r.csv": table(a=2)}), commit="c")
    assert stored(bench, "run_id", "value") == [("c/run1", 1), ("c/run2", 2)]


def test_any_text_is_a_log_if_it_tells_of_a_failure_and_is_named_otherwise(bench, tmp_path):
    report = bench.ingest(
        write_run(tmp_path / "in", {"r.csv": table(a=1), "job.e77": TRACEBACK, "LICENSE": "free\n"})
    )
    [run] = open_storage(tmp_path / "store").table.runs()
    assert ([log.name for log in run.logs], report.files_not_results) == (["job.e77"], 1)


def test_runs_of_one_file_are_stored_as_when_each_comes_alone(bench, tmp_path):
    header, alone = "commit,date,model,metric,value\n", benchlens.connect(tmp_path / "alone")
    runs = [
        f"c{n},2026-01-0{n},b,latency,{n - 1}\nc{n},2026-01-0{n},b,x,1\nc{n},2026-01-0{n},a,x,2\n"
        for n in (1, 2)
    ]
    bench.ingest(write_run(tmp_path / "all", {"r.csv": header + "".join(runs)}))
    for number, lines in enumerate(runs):
        alone.ingest(write_run(tmp_path / str(number), {"r.csv": header + lines}))
    assert_frame_equal(bench.results(), alone.results())
    assert list(bench.results(model="b", metric="x")["status"]) == ["failed", "ok"]


def test_the_rows_of_a_history_carry_each_runs_corrected_facts(bench, tmp_path):
    full, header = "abcdef1" + "0" * 33, "commit,trigger,model,metric,value\n"
    bench.ingest(write_run(tmp_path / "old", {"r.csv": table(a=1)}), commit=full, run_id="first")
    lines = "abcdef1,,a,latency,2\nc,pull_request,a,latency,3\n"
    bench.ingest(write_run(tmp_path / "in", {"r.csv": header + lines}))
    store, columns = open_storage(tmp_path / "store").table, ["value", "commit", "branch", "trigger"]
    rows = store.rows(store.runs(), {}, columns).sort_by("value").to_pylist()
    assert [tuple(row.values()) for row in rows[1:]] == [
        (2, full, "", ""),
        (3, "c", "pull-request/c", "on_demand"),
    ]


def test_a_late_run_json_leaves_other_files_of_the_same_name(bench, tmp_path):
    folder = write_run(tmp_path / "in", {"r.csv": table(a=1), "x/r.csv": table(b=2)})
    attempts = [write_run(tmp_path / "9001" / str(n), {"r.csv": table(c=n)}) for n in (1, 2)]
    bench.ingest(folder, *attempts)
    bench.ingest(write_run(folder / "x", {}, commit="b"), write_run(attempts[0], {}, commit="c"))
    assert stored(bench, "commit", "model", "value") == [
        ("9001", "c", 2),
        ("b", "b", 2),
        ("c", "c", 1),
        ("in", "a", 1),
    ]


def test_a_later_attempts_log_does_not_stand_for_its_results(bench, tmp_path, skipped):
    files = {"a.csv": table(a=1), "r.csv": "", "retry/r.log": "text\n"}
    bench.ingest(write_run(tmp_path / "in", files, commit="c"))
    assert skipped() == {"c": {"r.csv"}}


def test_logs_with_the_same_text_all_stay_when_they_come_again(bench, tmp_path):
    files = {"r.csv": table(a=1), "pixel.log": "text\n", "galaxy.log": "text\n"}
    reports = [bench.ingest(write_run(tmp_path / "in", files, commit="c"), force=True) for _ in range(2)]
    [run] = open_storage(tmp_path / "store").table.runs()
    assert (len(run.logs), reports[1].runs) == (2, 0)


@pytest.mark.parametrize("name", ["b.csv", "more/b.csv"])
def test_a_mended_file_clears_the_runs_that_it_turns_out_not_to_belong_to(bench, tmp_path, skipped, name):
    header = "commit,model,metric,value\n"
    bench.ingest(folder := write_run(tmp_path / "in", {"a.csv": f"{header}a,m,x,1\n", name: ""}))
    assert skipped() == {"a": {name}}
    bench.ingest(write_run(folder, {name: f"{header}b,m,x,1\n"}))
    assert skipped() == {"a": set(), "b": set()}


@pytest.mark.parametrize("name", ["b.csv", "more/b.csv", "more.zip"])
def test_deleting_a_bad_file_clears_its_mark(bench, tmp_path, skipped, name):
    folder = write_run(tmp_path / "in", {"a.csv": table(a=1), name: ""}, commit="c")
    bench.ingest(folder)
    bench.ingest(folder / "a.csv")
    assert skipped() == {"c": {name}}
    (folder / name).unlink()
    bench.ingest(folder)
    assert (skipped(), stored(bench, "attempt", "value")) == ({"c": set()}, [(1, 1)])


@pytest.mark.parametrize("next_bad_file", [None, table(b=2)])
@pytest.mark.parametrize("in_records", [False, True])
def test_the_next_run_in_the_same_folder_clears_no_mark(bench, tmp_path, skipped, in_records, next_bad_file):
    for commit, bad_file in ("one", ""), ("three", next_bad_file):
        files = {"a.csv": f"commit,model,metric,value\n{commit},a,x,1\n", "b.csv": bad_file or ""}
        folder = write_run(tmp_path / "in", files, **({} if in_records else {"commit": commit}))
        if bad_file is None:
            (folder / "b.csv").unlink()
        bench.ingest(folder)
    assert skipped() == {"one": {"b.csv"}, "three": set()}


@pytest.mark.parametrize("edit", [{"commit": "right"}, {"branch": "right"}, {"run_id": "right"}])
def test_an_edited_run_json_corrects_its_run(bench, tmp_path, edit):
    facts = {"commit": "c", "branch": "b", "run_id": "r"}
    folder = write_run(tmp_path / "in", {"a.csv": table(a=1), "shard/b.csv": table(b=2), "job.log": "text"})
    for stated in facts, facts | edit, facts:
        bench.ingest(write_run(folder, {}, **stated))
        assert stored(bench, *stated, "attempt", "value") == [
            (*stated.values(), 1, value) for value in (1, 2)
        ]
        assert list(bench.runs()["logs"]) == [1]


def test_a_folder_that_is_used_again_takes_nothing_from_the_earlier_run(bench, tmp_path):
    bench.ingest(write_run(tmp_path / "in", {"a.csv": table(a=1), "stale.csv": table(b=2)}, commit="c"))
    bench.ingest(write_run(tmp_path / "in", {"a.csv": table(a=11)}, commit="d"))
    assert stored(bench, "commit", "value") == [("c", 1), ("c", 2), ("d", 2), ("d", 11)]


def test_results_that_come_before_their_run_json_leave_the_earlier_run_as_it_was(bench, tmp_path):
    bench.ingest(write_run(tmp_path / "in", {"a.csv": table(a=1)}, commit="c"))
    bench.ingest(write_run(tmp_path / "in", {"a.csv": table(a=11)}))
    bench.ingest(write_run(tmp_path / "in", {}, commit="d"))
    assert stored(bench, "commit", "attempt", "value") == [("c", 1, 1), ("d", 1, 11)]
