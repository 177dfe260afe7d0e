"""The SQLite index of a folder store. All of it can be rebuilt from the run files."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from benchlens.store.base import SERIES_SCHEMA, Provenance, Run, RunName, WholeRun
from benchlens.store.disk import transaction
from benchlens.store.keys import series_of

_TABLES = """
BEGIN;
CREATE TABLE IF NOT EXISTS version (token TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS runs (
    project TEXT, "commit" TEXT, run_id TEXT, attempt INTEGER, revision TEXT UNIQUE, size INTEGER,
    record TEXT, provenance TEXT, PRIMARY KEY (project, "commit", run_id, attempt));
CREATE TABLE IF NOT EXISTS series (
    id INTEGER PRIMARY KEY, config_id INTEGER, project TEXT, suite TEXT, model TEXT, backend TEXT,
    dtype TEXT, mode TEXT, device TEXT, platform TEXT, os TEXT, params TEXT, concrete INTEGER);
CREATE TABLE IF NOT EXISTS retired (revision TEXT PRIMARY KEY, since REAL);
INSERT INTO version SELECT '' WHERE NOT EXISTS (SELECT 1 FROM version);
COMMIT;
"""
_NAMED = 'project = ? AND "commit" = ? AND run_id = ?'
_UNKNOWN_SERIES = """
SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM series WHERE series.id = value AND concrete)
"""


class Catalogue:
    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self) -> None:
        with transaction(self.path) as database:
            database.executescript(_TABLES)

    def version(self) -> str:
        return str(self._execute("SELECT token FROM version")[0][0])

    def runs(self, name: RunName | None) -> list[tuple[Run, int]]:
        """Return runs with the size that their file should have."""
        found = self._execute("SELECT record, size FROM runs" + (f" WHERE {_NAMED}" if name else ""), name)
        return [(Run.model_validate_json(record), size) for record, size in found]

    def is_current(self, run: Run) -> bool:
        """Whether this revision was neither replaced nor removed."""
        return bool(self._execute("SELECT 1 FROM runs WHERE revision = ?", [run.revision]))

    def series(self) -> pa.Table:
        # As one JSON array for each column, which takes half the time that a tuple for each row does.
        columns = ", ".join(f"json_group_array({name})" for name in SERIES_SCHEMA.names)
        [found] = self._execute(f"SELECT {columns} FROM series")
        return pa.table(list(map(json.loads, found)), names=SERIES_SCHEMA.names).cast(SERIES_SCHEMA)

    def provenance(self, run: Run) -> Provenance:
        query = f"SELECT provenance FROM runs WHERE {_NAMED} AND attempt = ?"
        found = self._execute(query, (*run.name, run.attempt))
        return Provenance.model_validate_json(found[0][0]) if found else Provenance()

    def expect(self, revisions: Sequence[str]) -> None:
        """Count files as retired until `put`, so that those of a killed writer get deleted."""
        self._execute(
            "INSERT OR IGNORE INTO retired SELECT value, 0 FROM json_each(?)", [json.dumps(revisions)]
        )

    def put(self, files: Iterable[tuple[WholeRun, int]]) -> None:
        """Add runs, each with the size of its file, and retire the revisions that they replace."""
        retire = f"INSERT OR IGNORE INTO retired SELECT revision, ? FROM runs WHERE {_NAMED} AND attempt = ?"
        with transaction(self.path) as database:
            _bump_version(database)
            concrete: set[int] = set()
            for (run, rows, provenance), size in files:
                key = (*run.name, run.attempt)
                database.execute(retire, (time.time(), *key))
                database.execute(
                    "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    (*key, run.revision, size, run.model_dump_json(), provenance.model_dump_json()),
                )
                database.execute("DELETE FROM retired WHERE revision = ?", [run.revision])
                _add_series(database, rows, concrete)

    def remove(self, runs: Sequence[Run], remaining_series: Collection[int], *, disk_full: bool) -> None:
        """On a full disk nothing is retired, which could take a new page: the caller deletes the files."""
        with transaction(self.path, journal_in_memory=disk_full) as database:
            _bump_version(database)
            revisions = [(run.revision,) for run in runs]
            database.executemany("DELETE FROM runs WHERE revision = ?", revisions)
            if not disk_full:
                database.executemany("INSERT OR IGNORE INTO retired VALUES (?, 0)", revisions)
            known = database.execute("SELECT id FROM series").fetchall()
            gone = [row for row in known if row[0] not in remaining_series]
            database.executemany("DELETE FROM series WHERE id = ?", gone)

    def retired(self, before: float) -> list[str]:
        """Return the revisions that were replaced or removed before this time."""
        return [row[0] for row in self._execute("SELECT revision FROM retired WHERE since < ?", [before])]

    def forget_retired(self, before: float) -> None:
        self._execute("DELETE FROM retired WHERE since < ?", [before])

    def _execute(self, query: str, values: Sequence[Any] | None = None) -> list[Any]:
        with transaction(self.path) as database:
            return database.execute(query, values or ()).fetchall()


def _add_series(database: sqlite3.Connection, rows: pa.Table, concrete: set[int]) -> None:
    """`concrete` gathers the ids that the database was seen to have, so that it is asked about each once."""
    ids = set(rows["series_id"].filter(rows["lead"]).to_numpy().tolist()) - concrete
    unknown = [series_id for (series_id,) in database.execute(_UNKNOWN_SERIES, [json.dumps(list(ids))])]
    concrete.update(ids.difference(unknown))
    if unknown:
        fresh = series_of(rows.filter(pc.is_in(rows["series_id"], pa.array(unknown, pa.int64()))))
        database.executemany(
            f"INSERT OR REPLACE INTO series VALUES ({', '.join('?' * fresh.num_columns)})",
            zip(*fresh.to_pydict().values(), strict=True),
        )


def _bump_version(database: sqlite3.Connection) -> None:
    database.execute("UPDATE version SET token = ?", [uuid4().hex])
