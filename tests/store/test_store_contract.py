"""What every store must do. Each test runs against a folder and against ClickHouse."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from benchlens.ingest import add_to_run
from benchlens.store import (
    FIRST_OF_SERIES,
    STORED_SCHEMA,
    Provenance,
    Run,
    RunName,
    StoreChangedError,
    open_storage,
)
from benchlens.table import COLUMNS, SCHEMA, FileNote
from helpers import START

BLANK = {field.name: "" for field in SCHEMA if field.type == pa.string()}
ODD_NAMES = ["it's", "back\\slash", "') OR 1=1 --", "{x:String}", "%(x)s", "a\tb\nc", "模型", "$1", "\\N"]


@pytest.fixture
def store(address):
    return open_storage(address).table


def add(store, commit, *results, files=()):
    run = Run(project="p", commit=commit, run_id=commit, attempt=1, run_time=START)
    rows = [BLANK | {"project": "p", "metric": "latency", "status": "ok"} | result for result in results]
    provenance = Provenance(files=[FileNote(name=name, outcome="read") for name in files])
    [written] = add_to_run(store, run, pa.Table.from_pylist(rows, SCHEMA), provenance)
    return written


def models(store, runs, **where):
    return store.rows(runs, where, ["model"])["model"].to_pylist()


def test_an_empty_store_answers_every_question(store):
    assert (store.runs(), len(store.series())) == ([], 0)
    assert store.rows([], {}, COLUMNS) == SCHEMA.empty_table()


def test_every_kind_of_value_comes_back_as_written(store):
    full = {"model": "a", "value": 0.1 + 0.2, "samples": [1e-300, -2.5], "batch_size": 2**40, "unit": "µs"}
    run = add(store, "c1", full, {"model": "b", "status": "failed", "stage": "load"})
    for where in ({}, {"metric": ["latency"]}):
        a, b = store.rows([run], where, STORED_SCHEMA.names).to_pylist()
        assert {column: a[column] for column in full} == full
        assert (a["run_time"], a["commit_time"], a[FIRST_OF_SERIES]) == (START, None, True)
        assert (b["value"], b["samples"], b["batch_size"], b["stage"]) == (None, None, None, "load")


def test_rows_come_in_the_order_of_the_runs_asked_for(store):
    first, second = add(store, "c1", {"model": "b"}, {"model": "a"}), add(store, "c2", {"model": "c"})
    assert models(store, [first, second]) == ["a", "b", "c"]
    assert models(store, [second, first]) == ["c", "a", "b"]


def test_filters_match_exactly_on_columns_of_every_type(store):
    runs = [
        add(store, "c1", {"model": "a", "dtype": "float16", "value": 1.5, "batch_size": 8}),
        add(store, "c2", {"model": "b", "dtype": "bfloat16", "value": 2.0}),
    ]
    assert models(store, runs, dtype=["float16"]) == ["a"]
    assert models(store, runs, value=[2.0, 3.0]) == ["b"]
    assert models(store, runs, batch_size=[8]) == ["a"]
    assert models(store, runs, run_time=[START]) == ["a", "b"]
    assert models(store, runs, run_time=[datetime(2001, 1, 1, tzinfo=UTC)]) == []
    assert models(store, runs, dtype=["float16"], model=["b"]) == []
    assert models(store, runs, dtype=[]) == []


def test_names_are_values_and_never_sql(store):
    runs = [add(store, name, {"model": name}) for name in ODD_NAMES]
    for name in ODD_NAMES:
        assert models(store, runs, model=[name]) == [name]
        assert [run.commit for run in store.runs(RunName("p", name, name))] == [name]


def test_runs_asked_for_one_by_one_give_their_own_rows(store):
    failed = {"model": "z", "status": "failed", "stage": "load"}
    add(store, "c1", {"model": "a"}, failed), add(store, "c2", {"model": "b"}), add(store, "c3", failed)
    runs = store.runs()
    for where, expected in [({}, [["a", "z"], ["b"], ["z"]]), ({"status": ["failed"]}, [["z"], [], ["z"]])]:
        assert [store.rows_of(run, ["model"], where)["model"].to_pylist() for run in runs] == expected


def test_a_run_is_read_though_its_neighbour_was_removed(address, store):
    add(store, "c1", {"model": "a"}), add(store, "c2", {"model": "b"})
    going, staying = store.runs()
    open_storage(address).table.remove([going])
    assert store.rows_of(staying, ["model"])["model"].to_pylist() == ["b"]
    with pytest.raises(StoreChangedError):
        store.rows_of(going, ["model"])


def test_a_late_shard_replaces_the_run_and_joins_its_files(store):
    add(store, "c1", {"model": "a"}, files=["one.csv"])
    before = store.version()
    add(store, "c1", {"model": "b"}, files=["two.csv"])
    [run] = store.runs()
    assert store.version() != before
    assert models(store, [run]) == ["a", "b"]
    assert [file.name for file in store.provenance(run).files] == ["one.csv", "two.csv"]


def test_a_reader_keeps_the_run_that_it_chose_while_it_is_replaced(store):
    chosen = add(store, "c1", {"model": "a"})
    add(store, "c1", {"model": "b"})
    assert (models(store, [chosen]), store.damaged) == (["a"], {})


def test_replaced_rows_are_deleted_after_a_while(store, monkeypatch):
    old, new = add(store, "c1", {"model": "a"}), add(store, "c1", {"model": "b"})
    monkeypatch.setattr(f"{type(store).__module__}.RETIRED_SECONDS", -5)
    add(store, "c2", {"model": "c"})
    with pytest.raises(StoreChangedError):
        models(store, [old])
    assert (models(store, [new]), store.damaged) == (["a", "b"], {})


@pytest.mark.parametrize("where", [{}, {"model": ["a"]}])
@pytest.mark.parametrize("read_before", [False, True])
def test_a_run_removed_under_a_reader_is_neither_damaged_nor_empty(address, store, where, read_before):
    run = add(store, "c1", {"model": "a"})
    if read_before:
        models(store, [run], **where)
    open_storage(address).table.remove([run])
    with pytest.raises(StoreChangedError):
        models(store, [run], **where)
    assert store.damaged == {}


def test_removing_takes_earlier_revisions_and_unused_series_too(store):
    add(store, "c1", {"model": "a"})
    going, staying = add(store, "c1", {"model": "b"}), add(store, "c2", {"model": "b"})
    before = store.version()
    store.remove([going])
    assert store.version() != before
    assert [run.revision for run in store.runs()] == [staying.revision]
    assert store.series()["model"].to_pylist() == ["b"]


def test_a_series_is_concrete_once_any_run_has_measured_it(store):
    planned = {"model": "a", "metric": "", "status": "planned"}
    add(store, "c1", planned)
    assert store.series()["concrete"].to_pylist() == [False]
    add(store, "c2", {"model": "a", "value": 1.0})
    add(store, "c3", planned)
    assert store.series()["concrete"].to_pylist() == [True]


def test_another_connection_sees_each_write(address, store):
    other = open_storage(address).table
    add(store, "c1", {"model": "a"})
    assert (other.version(), models(other, other.runs())) == (store.version(), ["a"])


def test_four_writers_of_one_run_lose_nothing(address, store):
    def write(model):
        add(open_storage(address).table, "c1", {"model": model})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, "abcdefgh"))
    assert models(store, store.runs()) == list("abcdefgh")
