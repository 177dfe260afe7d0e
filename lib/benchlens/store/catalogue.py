"""The SQLite index of a folder store. All of it can be rebuilt from the run files."""

import json
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from benchlens.store.base import FIRST_OF_SERIES, SERIES_SCHEMA, Provenance, Run, WholeRun, series_of
from benchlens.store.disk import Index

Entries = Iterable[tuple[WholeRun, int]]  # runs, each with the size of its file

_TABLES = """
CREATE TABLE version (token TEXT NOT NULL);
CREATE TABLE runs (
    project TEXT, "commit" TEXT, run_id TEXT, attempt INTEGER, revision TEXT UNIQUE, size INTEGER,
    record TEXT, provenance TEXT, PRIMARY KEY (project, "commit", run_id, attempt));
CREATE TABLE series (
    id INTEGER PRIMARY KEY, config_id INTEGER, project TEXT, suite TEXT, model TEXT, backend TEXT,
    dtype TEXT, mode TEXT, device TEXT, platform TEXT, os TEXT, params TEXT, concrete INTEGER);
CREATE TABLE retired (revision TEXT PRIMARY KEY, since REAL);
INSERT INTO version VALUES ('');
"""
_OF_RUN = 'FROM runs WHERE project = ? AND "commit" = ? AND run_id = ? AND attempt = ?'
_UNKNOWN_SERIES = """
SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM series WHERE series.id = value AND concrete)
"""


class Catalogue:
    def __init__(
        self,
        path: Path,
        writing: Callable[[], AbstractContextManager[object]],
        on_disk: Callable[[], Entries],
    ) -> None:
        def fill(database: sqlite3.Connection) -> None:
            database.executescript(_TABLES)
            _put(database, on_disk())

        self._index = Index(path, writing, fill)

    def version(self) -> str:
        query = "SELECT token FROM version"  # a missing row is damage, so it is looked for within `use`
        return str(self._index.use(lambda database: database.execute(query).fetchone()[0]))

    def runs(self) -> list[tuple[Run, int]]:
        """Return runs with the size that their file should have."""
        return self._index.each(
            "SELECT record, size FROM runs", [], lambda text, size: (Run.model_validate_json(text), size)
        )

    def is_current(self, run: Run) -> bool:
        """Whether this revision was neither replaced nor removed."""
        return bool(self._index.each("SELECT 1 FROM runs WHERE revision = ?", [run.revision]))

    def series(self) -> pa.Table:
        def parsed(*columns: str) -> pa.Table:
            return pa.table(list(map(json.loads, columns)), names=SERIES_SCHEMA.names).cast(SERIES_SCHEMA)

        # As one JSON array for each column, which takes half the time that a tuple for each row does.
        arrays = ", ".join(f"json_group_array({name})" for name in SERIES_SCHEMA.names)
        return self._index.each(f"SELECT {arrays} FROM series", [], parsed)[0]

    def provenance(self, run: Run) -> Provenance:
        found = self._index.each(
            f"SELECT provenance {_OF_RUN}", (*run.name, run.attempt), Provenance.model_validate_json
        )
        return next(iter(found), Provenance())

    def expect(self, revisions: Sequence[str]) -> None:
        """Count files as retired until `put`, so that those of a killed writer get deleted."""
        self._index.each(
            "INSERT OR IGNORE INTO retired SELECT value, 0 FROM json_each(?)", [json.dumps(revisions)]
        )

    def put(self, entries: Sequence[tuple[WholeRun, int]]) -> None:
        """Add runs, and retire the revisions that they replace."""
        self._index.use(lambda database: _put(database, entries))

    def remove(self, runs: Sequence[Run], remaining_series: Collection[int], *, disk_full: bool) -> None:
        """On a full disk nothing is retired, which could take a new page: the caller deletes the files."""

        def work(database: sqlite3.Connection) -> None:
            _bump_version(database)
            revisions = [(run.revision,) for run in runs]
            database.executemany("DELETE FROM runs WHERE revision = ?", revisions)
            if not disk_full:
                database.executemany("INSERT OR IGNORE INTO retired VALUES (?, 0)", revisions)
            known = database.execute("SELECT id FROM series").fetchall()
            gone = [row for row in known if row[0] not in remaining_series]
            database.executemany("DELETE FROM series WHERE id = ?", gone)

        self._index.use(work, journal_in_memory=disk_full)

    def retired(self, before: float) -> list[str]:
        """Return the revisions that were replaced or removed before this time."""
        return self._index.each("SELECT revision FROM retired WHERE since < ?", [before])

    def forget_retired(self, before: float) -> None:
        self._index.each("DELETE FROM retired WHERE since < ?", [before])


def _put(database: sqlite3.Connection, entries: Entries) -> None:
    _bump_version(database)
    concrete: set[int] = set()
    for (run, rows, provenance), size in entries:
        key = (*run.name, run.attempt)
        database.execute(f"INSERT OR IGNORE INTO retired SELECT revision, ? {_OF_RUN}", (time.time(), *key))
        database.execute(
            "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (*key, run.revision, size, run.model_dump_json(), provenance.model_dump_json()),
        )
        database.execute("DELETE FROM retired WHERE revision = ?", [run.revision])
        _add_series(database, rows, concrete)


def _add_series(database: sqlite3.Connection, rows: pa.Table, concrete: set[int]) -> None:
    """`concrete` gathers the ids that the database was seen to have, so that it is asked about each once."""
    ids = set(rows["series_id"].filter(rows[FIRST_OF_SERIES]).to_numpy().tolist()) - concrete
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
