import shutil
from pathlib import Path

import pytest

from benchlens.ingest import Watcher
from benchlens.readers import Options
from benchlens.workspace import open_context
from helpers import PERFORMANCE, performance_csv, write_run
from store_kit import speedups

FILES = {PERFORMANCE: performance_csv(a=1.5, b=2.0)}
BOTH = [("c", "a", 1.5), ("c", "b", 2.0)]


@pytest.fixture
def watcher(tmp_path):
    (tmp_path / "inbox").mkdir()
    return Watcher(open_context(tmp_path / "store"), tmp_path / "inbox", Options())


def poll(watcher, times):
    for _ in range(times):
        watcher.poll()


def test_a_run_is_read_once_it_has_stood_still_for_a_poll(watcher, bench):
    write_run(watcher.folder / "run", FILES, commit="c")
    watcher.poll()
    assert speedups(bench) == []
    watcher.poll()
    assert speedups(bench) == BOTH


def test_a_growing_file_is_left_alone(watcher, bench):
    text = FILES[PERFORMANCE]
    for end in (len(text) - 30, len(text) - 2, len(text)):
        write_run(watcher.folder / "run", {PERFORMANCE: text[:end]}, commit="c")
        watcher.poll()
        assert speedups(bench) == []
    watcher.poll()
    assert speedups(bench, "attempt") == [(1,), (1,)]


def test_a_stalled_zip_is_named_once_and_read_when_it_is_whole(watcher, bench, tmp_path, caplog):
    whole = Path(shutil.make_archive(tmp_path / "run", "zip", write_run(tmp_path / "run", FILES, commit="c")))
    (watcher.folder / "run.zip").write_bytes(whole.read_bytes()[:-40])
    poll(watcher, 4)
    assert (speedups(bench), caplog.text.count("run.zip: the zip is damaged or incomplete")) == ([], 1)
    shutil.copy(whole, watcher.folder)
    poll(watcher, 2)
    assert speedups(bench) == BOTH


def test_a_csv_that_stalls_inside_its_last_number_is_not_read(watcher, bench):
    text = "dev,name,batch_size,speedup\ncuda,a,8,1.5\n"
    write_run(watcher.folder / "run", {PERFORMANCE: text[:-3]}, commit="c")
    poll(watcher, 4)
    write_run(watcher.folder / "run", {PERFORMANCE: text})
    poll(watcher, 2)
    assert speedups(bench) == [("c", "a", 1.5)]


def test_a_csv_that_never_gets_a_last_line_end_is_read_in_the_end(watcher, bench):
    write_run(watcher.folder / "run", {PERFORMANCE: FILES[PERFORMANCE].rstrip()}, commit="c")
    poll(watcher, 31)
    assert speedups(bench) == BOTH


def test_a_late_shard_is_picked_up(watcher, bench):
    for shard, model in enumerate([{"a": 1.5}, {"b": 2.0}]):
        write_run(watcher.folder / "run", {f"{shard}/{PERFORMANCE}": performance_csv(**model)}, commit="c")
        poll(watcher, 2)
    assert speedups(bench) == BOTH


def test_after_a_restart_nothing_is_read_again(watcher, tmp_path, monkeypatch):
    write_run(watcher.folder / "run", FILES, commit="c")
    poll(watcher, 2)
    read = []
    monkeypatch.setattr("benchlens.readers.read", lambda location, *_: read.append(location))
    poll(Watcher(open_context(tmp_path / "store"), watcher.folder, Options()), 3)
    assert read == []


def test_a_bad_file_that_is_deleted_no_longer_blocks_the_gate(watcher, bench):
    write_run(watcher.folder / "old", FILES, commit="b")
    folder = write_run(watcher.folder / "new", FILES | {"more/cut.json": "[{"}, commit="c")
    poll(watcher, 2)
    assert bench.compare("b", "c").verdict == "cannot_judge"
    (folder / "more/cut.json").unlink()
    poll(watcher, 1)
    assert bench.compare("b", "c").verdict == "clean"
