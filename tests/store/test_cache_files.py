"""What a store keeps on disk to save time never changes an answer."""

import shutil

import pytest
from pandas.testing import assert_frame_equal

import benchlens
from benchlens.alerts import watchlist
from benchlens.ingest import remove_runs
from benchlens.workspace import open_context
from helpers import PERFORMANCE, add_night, add_series, performance_csv

SERIES = {
    "slower": [10.0] * 7 + [15.0] * 3,
    "broken": [5.0] * 7 + ["failed"] * 3,
    "flaky": [3.0, "failed", 3.0, 3.0, "failed", 3.0, None, 3.0, 3.0, 3.0],
}


@pytest.fixture(autouse=True)
def _every_run_is_large(monkeypatch):
    monkeypatch.setattr("benchlens.store.base.LARGE_RUN_ROWS", 1)
    monkeypatch.setattr("benchlens.alerts.scan_files._FEWEST_ROWS", 1)


@pytest.fixture
def cache(address, tmp_path):
    """The cache folder of a store that holds SERIES."""
    add_series(benchlens.connect(address), tmp_path, SERIES)
    return open_context(address).storage.folder / "cache"


def alerts(address, config=None):
    return benchlens.connect(address, config).alerts(all=True)


def models(address, config=None):
    return sorted(model for own in alerts(address, config)["models"] for model in own)


def test_a_new_process_neither_reads_rows_nor_scans_again(address, cache, monkeypatch):
    monkeypatch.delattr("benchlens.history.snapshot.slice_of")
    first = alerts(address)
    monkeypatch.delattr("benchlens.alerts.detection.find_episodes")
    assert_frame_equal(alerts(address), first)
    assert watchlist(open_context(address).snapshot()).flaky["model"].tolist() == ["flaky"]


@pytest.mark.parametrize("damage", ["deleted", "emptied", "cut", "changed", "swapped"])
def test_a_damaged_cache_changes_no_answer(address, cache, damage):
    expected = alerts(address)
    files = {path: path.read_bytes() for path in cache.iterdir()}
    shutil.rmtree(cache)
    if damage != "deleted":
        cache.mkdir()
        for (path, data), other in zip(files.items(), reversed(files.values()), strict=True):
            changed = data[:-20] + bytes([data[-20] ^ 1]) + data[-19:]
            path.write_bytes({"emptied": b"", "cut": data[:-9], "changed": changed, "swapped": other}[damage])
    assert_frame_equal(alerts(address), expected)
    assert {path: path.read_bytes() for path in cache.iterdir()} == files


def test_a_late_shard_is_in_the_next_answer(address, tmp_path):
    bench = benchlens.connect(address)
    for number in range(3):
        add_night(bench, tmp_path, number, {PERFORMANCE: performance_csv(a=2.0, b=2.0)})
    add_night(bench, tmp_path, 3, {PERFORMANCE: performance_csv(a=2.0)})
    assert alerts(address)["kind"].tolist() == ["missing"]
    add_night(bench, tmp_path, 3, {PERFORMANCE: performance_csv(b=1.0)})
    assert alerts(address)["kind"].tolist() == ["regression"]


def test_other_settings_get_a_scan_of_their_own(address, cache, tmp_path):
    (config := tmp_path / "other.toml").write_text("[metrics.abs_latency]\ngated = false\n")
    assert "slower" in models(address)
    assert "slower" not in models(address, config)
    assert "slower" in models(address)


@pytest.mark.parametrize("module", ["history.slice_files", "alerts.scan_files"])
def test_what_other_code_made_is_made_again(address, cache, monkeypatch, module):
    alerts(address)
    before = {path.read_bytes() for path in cache.iterdir()}
    monkeypatch.setattr(f"benchlens.{module}.code_digest", lambda *_: "another release")
    alerts(address)
    remade = before - {path.read_bytes() for path in cache.iterdir()}
    assert len(remade) == (10 if module == "history.slice_files" else 2)


def test_a_scan_that_missed_a_damaged_run_is_not_kept(bench, tmp_path):
    add_series(bench, tmp_path, {"slower": [10.0] * 7 + [15.0]})
    shutil.rmtree(tmp_path / "store" / "cache")
    newest = max((tmp_path / "store" / "runs").iterdir())
    intact = newest.read_bytes()
    newest.write_bytes(bytes(len(intact)))
    assert "regression" not in alerts(tmp_path / "store")["kind"].tolist()
    newest.write_bytes(intact)
    assert alerts(tmp_path / "store")["kind"].tolist() == ["regression"]


def test_a_read_only_store_is_not_written(address, cache):
    shutil.rmtree(cache)
    context = open_context(address)
    context.read_only = True
    assert watchlist(context.snapshot()).open
    assert not cache.exists()


def test_a_removed_run_leaves_nothing_in_the_cache(address, cache):
    context = open_context(address)
    assert len(list(cache.iterdir())) == 10
    remove_runs(context, context.snapshot().runs[:4])
    assert len(list(cache.iterdir())) == 6
