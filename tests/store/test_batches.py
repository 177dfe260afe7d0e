"""Many runs at once: what a batch shows to whom, and how many queries it takes."""

import pytest

import benchlens
from benchlens import BenchlensError
from benchlens.store import STORED_SCHEMA, Batch, Provenance, Run, RunName, open_storage
from helpers import START, add_series
from store_kit import night


def write(batch, commit, revision="1"):
    run = Run(project="p", commit=commit, run_id="r", attempt=1, run_time=START, revision=commit + revision)
    batch.write(run, STORED_SCHEMA.empty_table(), Provenance(assumptions=[revision]))
    return run


def commits(store):
    return sorted(run.commit for run in store.runs())


@pytest.fixture
def store(address):
    return open_storage(address).table


def test_only_the_writer_sees_its_runs_until_they_are_stored(store):
    done = []
    with Batch(store) as batch:
        write(batch, "a")
        run = write(batch, "a", revision="2")
        batch.once_stored(lambda: done.append(commits(store)))
        assert (batch.runs(run.name), batch.provenance(run).assumptions) == ([run], ["2"])
        assert (commits(store), done) == ([], [])
    assert (done, [run.revision for run in store.runs()]) == ([["a"]], ["a2"])


def test_a_full_batch_is_stored_and_then_sees_what_others_wrote(store, address, monkeypatch):
    monkeypatch.setattr("benchlens.store.batch.MOST_RUNS", 2)
    with Batch(store) as batch:
        assert batch.runs() == []
        write(batch, "a"), write(batch, "b")
        with Batch(open_storage(address).table) as other:  # would wait for ever if the lock were still held
            write(other, "c")
        assert (commits(batch), len(batch.runs(RunName("p", "c", "r")))) == (["a", "b", "c"], 1)


def test_a_bad_input_does_not_cost_the_runs_before_it(store):
    def write_and_fail():
        with Batch(store) as batch:
            write(batch, "a")
            raise BenchlensError("bad input")

    with pytest.raises(BenchlensError, match="bad input"):
        write_and_fail()
    assert commits(store) == ["a"]


def test_queries_do_not_grow_with_the_runs(database, tmp_path, queries, command):
    def queries_of(work):
        queries.clear()
        work()
        return len(queries)

    flaky = [2.0, 2.0, "failed", "failed"]

    def counts(runs):
        bench = benchlens.connect(database.address)
        found = [
            queries_of(lambda: add_series(bench, tmp_path, {"a": [1.0] * runs})),
            queries_of(lambda: add_series(bench, tmp_path, {"a": [1.0] * runs, "b": flaky * (runs // 4)})),
            queries_of(lambda: bench.ingest(*tmp_path.glob("series*"))),
            queries_of(lambda: command("alerts", "--store", database.address)),
        ]
        assert len(bench.results()) == 2 * runs
        command("runs", "prune", "--older-than", "1h", "--store", database.address)
        for file in tmp_path.glob("series*"):
            file.unlink()
        return found

    assert counts(12) == counts(28)


def test_runs_of_an_earlier_flush_are_read_back_together(database, queries, monkeypatch):
    monkeypatch.setattr("benchlens.store.batch.MOST_RUNS", 50)
    with Batch(open_storage(database.address).table) as batch:
        runs = [write(batch, f"c{number}") for number in range(50)]
        queries.clear()
        assert {batch.provenance(run).assumptions[0] for run in runs} == {"1"}
    assert len(queries) == 1


def test_a_damaged_run_among_those_fetched_together_shifts_no_other(database, tmp_path):
    for number in range(3):
        night(benchlens.connect(database.address), tmp_path, number, a=1.0 + number, b=1.0)
    database.client.command("DELETE FROM benchlens_rows WHERE commit = 'c1' AND model = 'b'")
    summary = benchlens.connect(database.address).summary(metric="speedup", model="a", status="ok")
    assert summary["value"].tolist() == pytest.approx([1.0, 3.0])
