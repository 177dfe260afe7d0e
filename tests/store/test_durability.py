"""A folder store under kills, a full disk, other writers and damage. The child processes are real."""

import errno
import json
import multiprocessing
import os
import resource
import shutil
import signal
import sqlite3
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

import benchlens
from benchlens import BenchlensError
from benchlens.store import open_storage
from benchlens.workspace import open_context
from helpers import PERFORMANCE, day, performance_csv, write_run
from store_kit import harness_log, night, speedups

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["benchlens.hosting", "benchlens.overview", "pytest"])
REBUILT = ["catalogue.sqlite", "seen.sqlite", "benchlens-store.json"]
BEFORE = [("c0", "a", 1.0)]
AFTER = [*BEFORE, ("c0", "b", 2.0), ("c0", "c", 3.0)]


@pytest.fixture
def shard(bench, tmp_path):
    """The store holds BEFORE, and this late shard makes it AFTER."""
    night(bench, tmp_path, 0, a=1.0)
    files = {PERFORMANCE: performance_csv(b=2.0, c=3.0), "job.log": harness_log("performance", b="2.0x")}
    return write_run(tmp_path / "shard", files, commit="c0", run_id="night0-", time=day(0))


def in_a_child(work, *arguments):
    with ProcessPoolExecutor(1, PROCESSES) as pool:
        return pool.submit(work, *arguments).result()


def ingest_until_killed(store, folder, steps):
    """Die at the given step: before a file gets its name, after it has, or within a database's change."""
    left, connect = count(steps, -1), sqlite3.connect

    def step():
        if not next(left):
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_trace_callback(lambda query: query.startswith(("INSERT", "UPDATE", "COMMIT")) and step())
        return database

    sqlite3.connect = traced
    sys.addaudithook(lambda event, _: event in ("os.rename", "os.remove") and step())
    benchlens.connect(store).ingest(folder)


def killed_copies(store, folder):
    """Yield a copy of the store for each step at which an ingest can be killed."""
    for steps in count():
        copy = shutil.copytree(store, store.with_name(f"killed{steps}"))
        child = PROCESSES.Process(target=ingest_until_killed, args=(copy, folder, steps))
        child.start()
        child.join()
        if child.exitcode != -signal.SIGKILL:
            assert (child.exitcode, steps > 10) == (0, True)
            return
        yield copy


def test_an_ingest_killed_at_any_step_leaves_a_whole_run_and_can_be_repeated(shard, tmp_path, caplog):
    outcomes = []
    for store in killed_copies(tmp_path / "store", shard):
        bench, storage = benchlens.connect(store), open_storage(store)
        outcomes.append([BEFORE, AFTER].index(speedups(bench)))
        assert all(storage.logs.get(log.digest) for run in storage.table.runs() for log in run.logs)
        bench.ingest(shard)
        assert speedups(bench) == AFTER
        assert sorted(path.suffix for path in store.glob("runs/*")) == [".parquet"] * 2  # one is replaced
    assert (set(outcomes), outcomes, caplog.text) == ({0, 1}, sorted(outcomes), "")


def test_a_kill_while_the_store_is_being_created_does_no_harm(shard, tmp_path):
    (tmp_path / "new").mkdir()
    for _, store in zip(range(7), killed_copies(tmp_path / "new", shard), strict=False):
        bench = benchlens.connect(store)
        bench.ingest(shard)
        assert speedups(bench) == AFTER[1:]


def ingest_with_room_for(size, store, folder):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    benchlens.connect(store).ingest(folder)


@pytest.mark.parametrize("size", [0, 2_000, 12_000], ids=["log", "run file", "catalogue"])
def test_a_write_that_the_system_cuts_short_loses_nothing(bench, shard, tmp_path, size):
    with pytest.raises(BenchlensError, match="What was stored before is unchanged"):
        in_a_child(ingest_with_room_for, size, tmp_path / "store", shard)
    assert (speedups(bench), len(list(tmp_path.glob("store/runs/*")))) == (BEFORE, 1)
    bench.ingest(shard)
    assert speedups(bench) == AFTER


def test_a_full_disk_is_named(bench, shard, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(BenchlensError, match="No space left"):
        bench.ingest(shard)
    assert speedups(bench) == BEFORE


def write_shards(store, root, writer):
    for number in range(4):
        files = {PERFORMANCE: performance_csv(**{f"m{writer}_{model}": 1.5 for model in range(5)})}
        folder = write_run(
            root / f"{writer}-{number}", files, commit=f"c{number}", run_id="r", time=day(number)
        )
        benchlens.connect(store).ingest(folder)


def test_four_writers_beside_a_reader_lose_nothing_and_never_show_half_a_shard(tmp_path, caplog):
    store, totals = tmp_path / "store", []
    with ProcessPoolExecutor(4, PROCESSES) as pool:
        writers = [pool.submit(write_shards, store, tmp_path, writer) for writer in range(4)]
        bench = benchlens.connect(store)
        while not all(writer.done() for writer in writers):
            rows = bench.results()
            assert set(rows.groupby(["commit", rows["model"].str[:2]]).size()) <= {25}
            totals.append(len(rows))
    assert [writer.result() for writer in writers] == [None] * 4
    assert (len(speedups(bench)), totals, caplog.text) == (4 * 4 * 5, sorted(totals), "")


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[20] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 100), flip_a_bit])
def test_a_damaged_file_is_named_while_the_rest_loads_and_can_be_mended(bench, tmp_path, caplog, damage):
    for number in range(3):
        night(bench, tmp_path, number, a=1.0)
    damage(path := min(tmp_path.glob("store/runs/*")))
    for ask in (benchlens.Workspace.results, benchlens.Workspace.summary):
        caplog.clear()
        assert set(ask(benchlens.connect(tmp_path / "store"))["commit"]) == {"c1", "c2"}
        assert f"runs/{path.name} is damaged" in caplog.text
    bench.ingest(tmp_path / "night0-", force=True)
    assert (len(speedups(bench)), open_context(tmp_path / "store").snapshot().damage) == (3, [])


@pytest.mark.parametrize(
    ("damage", "commit"), [(flip_a_bit, "c1"), (lambda path: os.truncate(path, 100), "unknown")]
)
def test_a_damaged_run_outlives_the_catalogue_until_it_is_removed(bench, tmp_path, command, damage, commit):
    for number in range(2):
        night(bench, tmp_path, number, a=1.0)
    damage(path := max(tmp_path.glob("store/runs/*")))
    (tmp_path / "store" / "catalogue.sqlite").unlink()
    store = ["--store", tmp_path / "store"]
    for _ in range(2):
        listed = json.loads(command("runs", "list", *store, "--format", "json")[1])
        [damaged] = [run for run in listed if run["damaged"]]
        assert (len(listed), damaged["commit"]) == (2, commit)
    assert (command("runs", "remove", damaged["run_id"], *store)[0], path.exists()) == (0, False)
    assert (bench.ingest(tmp_path / "night1-").runs, len(speedups(bench))) == (1, 2)


@pytest.mark.parametrize("name", REBUILT)
def test_every_other_file_of_the_store_can_be_lost(bench, shard, tmp_path, name):
    bench.ingest(shard)
    (tmp_path / "store" / name).unlink()
    reopened = benchlens.connect(tmp_path / "store")
    assert (speedups(reopened), reopened.ingest(shard).runs) == (AFTER, 0)


def change(query):
    def damage(path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(query)

    return damage


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize(
    ("name", "damage"),
    [
        *((name, lambda path: path.write_text("junk" * 999)) for name in REBUILT),
        *((name, lambda path: os.truncate(path, path.stat().st_size // 2)) for name in REBUILT),
        ("seen.sqlite", change("DROP TABLE seen")),
        ("catalogue.sqlite", change("DROP TABLE retired")),
        ("catalogue.sqlite", change("DELETE FROM version")),
        ("catalogue.sqlite", change("UPDATE runs SET record = '{'")),
        ("catalogue.sqlite", change("UPDATE series SET model = CAST(x'ff' AS TEXT)")),
    ],
)
def test_a_damaged_file_that_can_be_rebuilt_is_rebuilt_once(shard, tmp_path, caplog, name, damage, force):
    damage(tmp_path / "store" / name)
    for _ in range(2):
        bench = benchlens.connect(tmp_path / "store")
        bench.ingest(shard, force=force)
        assert speedups(bench) == AFTER
    assert caplog.messages == [f"The store's {name} is damaged, and is being rebuilt."]


def test_damage_is_found_in_a_run_that_was_read_before(bench, tmp_path, caplog):
    night(bench, tmp_path, 0, a=1.0)
    assert speedups(bench) == BEFORE
    flip_a_bit(*tmp_path.glob("store/runs/*"))
    assert (speedups(bench), "is damaged" in caplog.text) == ([], True)


def test_a_newer_format_is_refused(bench, tmp_path):
    (tmp_path / "store" / "benchlens-store.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(BenchlensError, match=r"has format 99.*Upgrade"):
        benchlens.connect(tmp_path / "store")


def use_without_rights(root):
    """Return what can be read, and the errors of an ingest and of making a new store."""
    with tempfile.TemporaryDirectory() as scratch:  # loads every module while Python's files can be read
        benchlens.connect(scratch).ingest(root / "new")
    speedups(bench := benchlens.connect(root / "store"))
    if os.geteuid() == 0:  # root may write anywhere
        os.setuid(65534)
    errors = []
    for write in (lambda: bench.ingest(root / "new"), lambda: benchlens.connect(root / "store" / "inner")):
        with pytest.raises(BenchlensError) as refusal:
            write()
        errors.append(str(refusal.value))
    return speedups(benchlens.connect(root / "store")), errors


def test_a_read_only_folder_can_be_read_and_refuses_writes_clearly():
    with tempfile.TemporaryDirectory() as folder:
        night(benchlens.connect((root := Path(folder)) / "store"), root, 0, a=1.0)
        write_run(root / "new", {PERFORMANCE: performance_csv(b=2.0)})
        for path in [root, *root.rglob("*")]:
            path.chmod(0o555)
        rows, errors = in_a_child(use_without_rights, root)
    assert rows == BEFORE
    assert all(error.startswith("Cannot write to") and "Permission denied" in error for error in errors)
