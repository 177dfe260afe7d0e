"""A store can make room for itself, and cleans up after killed writers."""

import sqlite3

import pytest

from helpers import add_night
from store_kit import harness_log, night, speedups

LEFTOVER = f"{'0' * 32}.tmp"


@pytest.fixture
def no_room_for_a_journal(monkeypatch):
    """SQLite fails as on a full disk whenever a change needs a journal file. Deleting files still works."""

    class Full(sqlite3.Connection):
        def commit_or_fail(self):
            if self.total_changes and self.execute("PRAGMA journal_mode").fetchone() != ("memory",):
                self.rollback()
                error = sqlite3.OperationalError("database or disk is full")
                error.sqlite_errorcode = sqlite3.SQLITE_FULL
                raise error

        def __exit__(self, *details):
            self.commit_or_fail()
            return super().__exit__(*details)

    connect = sqlite3.connect
    return lambda: monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=Full))


def test_runs_can_be_removed_on_a_full_disk(bench, tmp_path, command, no_room_for_a_journal):
    add_night(bench, tmp_path, 0, {"job.log": harness_log("accuracy", a="fail_to_run")})
    night(bench, tmp_path, 1, a=1.0)
    night(bench, tmp_path, 1, a=1.0, b=2.0)  # leaves a replaced file
    no_room_for_a_journal()
    assert command("runs", "remove", "c0", "--store", tmp_path / "store")[0] == 0
    assert speedups(bench, "commit") == [("c1",), ("c1",)]
    assert [len(list(tmp_path.glob(f"store/{folder}/*"))) for folder in ("runs", "logs")] == [1, 0]


def test_the_next_write_deletes_what_a_killed_one_left(either, address, tmp_path):
    folder = tmp_path / ("beside" if "://" in address else "store")
    for place in (folder, folder / "runs", folder / "logs", folder / "evidence" / "run"):
        place.mkdir(parents=True, exist_ok=True)
        (place / LEFTOVER).write_text("cut")
    (folder / "someone's.tmp").write_text("kept")
    (folder / "cache").mkdir()
    for name in ("0" * 24, "someone's"):
        (folder / "cache" / name).write_text("a copy")
    night(either, tmp_path, 0, a=1.0)
    assert [path.name for path in folder.rglob("*.tmp")] == ["someone's.tmp"]
    assert [path.name for path in folder.glob("cache/*")] == ["someone's"]
