"""What people said about alerts, and which alerts were announced. Ingesting and pruning leave it alone."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from benchlens.masking import masked
from benchlens.store.base import check_format
from benchlens.store.disk import DamagedDatabaseError, held, transaction

SCHEMA_VERSION = 1
# The last two tables are additions to the format. A note or announcement without a row there is older.
_TABLES = [
    "notes (number INTEGER PRIMARY KEY, alert, anchor, author, time, action, text, issue)",
    "announcements (alert PRIMARY KEY, event, as_of)",
    "note_scopes (number INTEGER PRIMARY KEY, scope, partial)",
    "announcement_scopes (alert PRIMARY KEY, scope, priority)",
]
_UNSCOPED = dict.fromkeys(["scope", "partial", "priority"])
_WAIT_SECONDS = 120
_WAY_OUT = (
    "Restore notes.sqlite from a backup, or move it out of the store to start without notes; "
    "the next `alerts --notify` then posts the open alerts again. The results are not affected."
)


class SeenSeries(NamedTuple):
    """One series of an alert, as it was shown."""

    kind: str
    series: int  # for a config's mean, the config's id
    metric: str
    last_good: str | None
    first_bad: str
    level: float | None


Scope = tuple[SeenSeries, ...]


class AlertNote(NamedTuple):
    alert: str
    anchor: str  # one of the alert's failures, by which a note without a scope finds it should its id change
    author: str
    time: datetime
    action: str
    text: str
    issue: str
    scope: Scope | None = None
    partial: bool = False  # it is about some of the alert's series only


class Announcement(NamedTuple):
    event: str
    as_of: datetime  # the newest commit that was known
    scope: Scope | None = None
    priority: str | None = None


class NoteStore:
    """Notes are only ever added, so concurrent edits cannot overwrite each other."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def all(self) -> list[AlertNote]:
        """Return every note, oldest first."""
        with self._reading("notes", "note_scopes") as rows:
            return [
                AlertNote._make(row[name] for name in AlertNote._fields)._replace(
                    time=datetime.fromisoformat(row["time"]),
                    text=masked(row["text"]),
                    partial=bool(row["partial"]),
                )
                for row in sorted(rows, key=lambda row: row["number"])
            ]

    def add(self, notes: Sequence[AlertNote]) -> None:
        with self._writing() as database:
            for note in notes:
                said = *note[:3], note.time.isoformat(), note.action, note.text, note.issue
                added = database.execute("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", said)
                scope = added.lastrowid, json.dumps(note.scope), note.partial
                database.execute("INSERT INTO note_scopes VALUES (?, ?, ?)", scope)

    def announcements(self) -> dict[str, Announcement]:
        """Return the last thing that was announced of each alert."""
        with self._reading("announcements", "announcement_scopes") as rows:
            return {
                row["alert"]: Announcement(
                    row["event"], datetime.fromisoformat(row["as_of"]), row["scope"], row["priority"]
                )
                for row in rows
            }

    def record(self, announced: Mapping[str, Announcement]) -> None:
        with self._writing() as database:
            for alert, (event, as_of, scope, priority) in announced.items():
                database.execute(
                    "REPLACE INTO announcements VALUES (?, ?, ?)", (alert, event, as_of.isoformat())
                )
                database.execute(
                    "REPLACE INTO announcement_scopes VALUES (?, ?, ?)", (alert, json.dumps(scope), priority)
                )

    @contextmanager
    def announcing(self) -> Iterator[None]:
        """Keep other notifiers out, and fail before anything is sent if it could not be recorded."""
        with held(FileLock(self._path.with_name("notify.lock"), timeout=_WAIT_SECONDS), "notifier"):
            self.record({})
            yield

    @contextmanager
    def _reading(self, table: str, scopes: str) -> Iterator[list[dict[str, Any]]]:
        """Give a table's rows with their scopes. A cell that the caller cannot parse is damage too."""
        if not self._path.exists():
            yield []
            return
        with self._opened() as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            database.row_factory = sqlite3.Row
            query = f"SELECT * FROM {table}" + (f" NATURAL LEFT JOIN {scopes}" if scopes in tables else "")
            try:
                rows = [_UNSCOPED | dict(row) for row in database.execute(query)] if table in tables else []
                yield [row | {"scope": _parsed(row["scope"] or "null")} for row in rows]
            except (ValueError, TypeError) as error:
                raise sqlite3.DatabaseError(f"a row cannot be read ({error})") from error

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._opened() as database:
            database.execute("BEGIN IMMEDIATE")
            for table in _TABLES:
                database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
            database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
            yield database

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with transaction(self._path) as database:
                found = database.execute("PRAGMA user_version").fetchone()[0]
                check_format(found, f"file {self._path.name}", SCHEMA_VERSION)
                yield database
        except DamagedDatabaseError as error:
            raise DamagedDatabaseError(f"{error} {_WAY_OUT}") from error


@lru_cache(maxsize=2048)  # every page view reads all notes
def _parsed(text: str) -> Scope | None:
    entries = json.loads(text)
    return None if entries is None else tuple(map(SeenSeries._make, entries))
