"""Writing files and SQLite databases so that a crash or a full disk loses nothing."""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from benchlens.errors import BenchlensError

_WAIT_SECONDS = 60
# A quota gives an I/O error, and a disk with no inode left cannot open the journal.
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
_TEMPORARY = re.compile(r"[0-9a-f]{32}\.tmp")


class DamagedDatabaseError(BenchlensError):
    """A SQLite file is corrupt."""


class NoRoomError(BenchlensError):
    """SQLite found no room for a change, or for the journal that it writes first."""


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write into an error for the user."""
    try:
        yield
    except OSError as error:
        raise BenchlensError(
            f"Cannot write to {path.name}: {error.strerror or error}. What was stored before is unchanged."
        ) from error


class WriteLock:
    """Lets one writer at a time, of any process, into a store. The system frees it when its holder dies."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, FileLock(folder / "write.lock")

    @contextmanager
    def held(self) -> Iterator[None]:
        with explained(self._folder):
            self._lock.acquire()
        try:
            yield
        finally:
            self._lock.release()


def write_whole(path: Path, data: bytes) -> None:
    write_files([(path, data)])


def write_files(files: Iterable[tuple[Path, bytes]], *, sync: bool = True) -> None:
    """Give each file its name only once it is on the disk. Syncing after all are written is much faster.

    Without `sync`, a power cut can leave a file cut short.
    """
    temporaries: dict[Path, Path] = {}
    try:
        for path, data in files:
            temporaries[path] = path.with_name(f"{uuid4().hex}.tmp")
            with explained(path.parent):
                path.parent.mkdir(parents=True, exist_ok=True)
                temporaries[path].write_bytes(data)
        for path, temporary in temporaries.items() if sync else ():
            with explained(path.parent), temporary.open("r+b") as file:
                os.fsync(file.fileno())
        for path, temporary in list(temporaries.items()):
            with explained(path.parent):
                temporary.replace(path)
            del temporaries[path]
    finally:
        for temporary in temporaries.values():
            with suppress(OSError):
                temporary.unlink()


def delete_temporary_files(store_folder: Path) -> None:
    """Delete what killed writers left. The caller holds the write lock, so no run or log is being written."""
    for folder in (
        store_folder,
        store_folder / "runs",
        store_folder / "logs",
        store_folder / "cache",
        *store_folder.glob("evidence/*"),
    ):
        with suppress(OSError):
            for name in filter(_TEMPORARY.fullmatch, os.listdir(folder)):  # noqa: PTH208 (no Path for each run)
                (folder / name).unlink(missing_ok=True)


@contextmanager
def transaction(path: Path, *, journal_in_memory: bool = False) -> Iterator[sqlite3.Connection]:
    """A journal in memory needs no room on the disk, but a crash during the commit can damage the file."""
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS)) as database, database:
            if journal_in_memory:
                database.execute("PRAGMA journal_mode = MEMORY")
            yield database
    except sqlite3.OperationalError as error:
        no_room = error.sqlite_errorcode & 0xFF in _NO_ROOM
        raise (NoRoomError if no_room else BenchlensError)(
            f"Cannot use the store's {path.name}: {error}. What was stored before is unchanged."
        ) from error
    except sqlite3.DatabaseError as error:
        raise DamagedDatabaseError(f"The store's {path.name} is damaged: {error}.") from error
