"""Writing files and SQLite databases so that a crash or a full disk loses nothing."""

import logging
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from filelock import BaseFileLock, Timeout

from benchlens.errors import BenchlensError

T = TypeVar("T")
logger = logging.getLogger("benchlens")

_WAIT_SECONDS = 60
# A quota gives an I/O error, and a disk with no inode left cannot open the journal.
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)  # the last: no such table
# Files that nothing reads, by their folder: those of killed writers, and cached copies of the runs.
_LEFTOVERS = dict.fromkeys((".", "runs", "logs", "evidence/*"), "[0-9a-f]" * 32 + ".tmp")
_LEFTOVERS["cache"] = "[0-9a-f]" * 24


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


@contextmanager
def held(lock: BaseFileLock, holder: str = "writer") -> Iterator[None]:
    """Let in one holder at a time, of any process. The system frees the lock when its holder dies."""
    with explained(Path(lock.lock_file).parent):
        try:
            acquired = lock.acquire()
        except Timeout:
            raise BenchlensError(f"Another {holder} is still at work. Try again later.") from None
    with acquired:
        yield


def write_whole(path: Path, data: bytes) -> None:
    """Write one of a store's files, and make its folder if need be."""
    with explained(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_files({path: data})


def replace_files(files: Mapping[Path, bytes]) -> None:
    """Give each file its name only once it is on the disk. Links and permissions stay as they were."""
    temporaries: dict[Path, Path] = {}
    try:
        for path, data in files.items():
            target = path.resolve()
            temporaries[target] = target.with_name(f"{uuid4().hex}.tmp")
            temporaries[target].write_bytes(data)
        for target, temporary in temporaries.items():  # syncing after all are written is much faster
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
    finally:
        for temporary in temporaries.values():
            with suppress(OSError):
                temporary.unlink()


def save_as(path: Path, data: bytes) -> None:
    """Write a file that the user named, so that a failure leaves the old one whole."""
    try:
        is_device = not path.is_file() or path.absolute().parent in (Path("/dev"), Path("/dev/fd"))
        is_protected = not all(os.access(one, os.W_OK) for one in (path, path.resolve().parent))
        if path.exists() and (is_device or is_protected):  # neither can be replaced
            path.write_bytes(data)
        else:
            replace_files({path: data})
    except OSError as error:
        raise BenchlensError(f"Cannot write {path}: {error.strerror}.") from None


def delete_leftovers(store_folder: Path) -> None:
    """The caller holds the write lock, so no run or log is being written."""
    for place, pattern in _LEFTOVERS.items():
        with suppress(OSError):
            for path in store_folder.glob(f"{place}/{pattern}"):
                path.unlink(missing_ok=True)


def size_of(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None


@contextmanager
def transaction(path: Path, *, journal_in_memory: bool = False) -> Iterator[sqlite3.Connection]:
    """A journal in memory needs no room on the disk, but a crash during the commit can damage the file."""
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS)) as database, database:
            if journal_in_memory:
                database.execute("PRAGMA journal_mode = MEMORY")
            yield database
    except sqlite3.DatabaseError as error:
        # Python's own complaints, such as text that is not UTF-8, have no code.
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code in _DAMAGE:
            raise DamagedDatabaseError(f"The store's {path.name} is damaged: {error}.") from error
        raise (NoRoomError if code in _NO_ROOM else BenchlensError)(
            f"Cannot use the store's {path.name}: {error}. What was stored before is unchanged."
        ) from error


@dataclass(frozen=True)
class Index:
    """A SQLite file with nothing that cannot be worked out again. Whatever finds it damaged makes it anew."""

    path: Path
    writing: Callable[[], AbstractContextManager[object]]  # the store's write lock
    fill: Callable[[sqlite3.Connection], object]  # an empty database

    def use(self, work: Callable[[sqlite3.Connection], T], *, journal_in_memory: bool = False) -> T:
        """Do `work` in one transaction. A cell that it cannot parse is damage too."""

        def attempt() -> T:
            with transaction(self.path, journal_in_memory=journal_in_memory) as database:
                return work(database)

        damage = (DamagedDatabaseError, ValueError, TypeError, IndexError)
        with suppress(*damage):
            return attempt()
        with self.writing():
            with suppress(*damage):  # another process may have been first
                return attempt()
            self._rebuild()
            return attempt()

    def each(self, query: str, values: Sequence[Any] = (), parse: Callable[..., Any] = str) -> list[Any]:
        """Return what `parse` makes of each row's cells."""
        return self.use(lambda database: [parse(*row) for row in database.execute(query, values)])

    def _rebuild(self) -> None:
        if size_of(self.path):
            logger.warning("The store's %s is damaged, and is being rebuilt.", self.path.name)
        rebuilt = self.path.with_name(f"{uuid4().hex}.tmp")
        with transaction(rebuilt, journal_in_memory=True) as database:
            self.fill(database)
        with explained(self.path.parent):
            # SQLite would roll the old file's journal back into the new one.
            Path(f"{self.path}-journal").unlink(missing_ok=True)
            rebuilt.replace(self.path)
