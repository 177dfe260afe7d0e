"""The default store: a Parquet file for each run, queried with DuckDB, and a SQLite catalogue.

A file has its run's record in its footer, so that the catalogue can be rebuilt. DuckDB does not verify what
it reads, so every read first checks the whole file against the checksum in the catalogue.
"""

import glob
import json
import logging
import sqlite3
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchlens.errors import BenchlensError
from benchlens.store.base import (
    FIRST_OF_SERIES,
    FORMAT_VERSION,
    RETIRED_SECONDS,
    SERIES_SCHEMA,
    STORED_SCHEMA,
    Provenance,
    Run,
    RunName,
    Store,
    StoreChangedError,
    Where,
    WholeRun,
    check_format,
    schema_of,
    series_of,
)
from benchlens.store.disk import (
    Index,
    NoRoomError,
    delete_leftovers,
    explained,
    replace_files,
    size_of,
    write_whole,
)
from benchlens.table import is_constant

if TYPE_CHECKING:
    import duckdb

logger = logging.getLogger("benchlens")

MARKER = "benchlens-store.json"
_UNREADABLE = (OSError, ValueError, KeyError, pa.ArrowInvalid, pa.ArrowNotImplementedError)
_TEXT = [field.name for field in STORED_SCHEMA if field.type == pa.string()]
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
_RETIRE = "INSERT OR IGNORE INTO retired SELECT value, 0 FROM json_each(?)"
_UNKNOWN_SERIES = """
SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM series WHERE series.id = value AND concrete)
"""


class FolderStore(Store):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        check_format(self._format(), folder)
        self._catalogue = Index(folder / "catalogue.sqlite", self.writing, self._fill)

    def version(self) -> str:
        token = self._catalogue.use(
            lambda database: database.execute("SELECT token FROM version").fetchone()[0]
        )
        return f"{token}-{len(self.damaged)}"

    def runs(self, name: RunName | None = None) -> list[Run]:
        listed = self._catalogue.each(
            "SELECT record, size FROM runs", [], lambda text, size: (Run.model_validate_json(text), size)
        )
        found = [(run, size) for run, size in listed if name in (None, run.name)]
        for run, size in found:
            if size_of(self._path(run.revision)) != size:
                with suppress(StoreChangedError):  # not damaged, but removed a moment ago
                    self._cannot_read(run, _place(run))
        return [run for run, _ in found]

    def series(self) -> pa.Table:
        def parsed(*columns: str) -> pa.Table:
            return pa.table(list(map(json.loads, columns)), names=SERIES_SCHEMA.names).cast(SERIES_SCHEMA)

        # As one JSON array for each column, which takes half the time that a tuple for each row does.
        arrays = ", ".join(f"json_group_array({name})" for name in SERIES_SCHEMA.names)
        return self._catalogue.each(f"SELECT {arrays} FROM series", [], parsed)[0]

    def provenance(self, run: Run) -> Provenance:
        query, key = f"SELECT provenance {_OF_RUN}", (*run.name, run.attempt)
        return next(iter(self._catalogue.each(query, key, Provenance.model_validate_json)), Provenance())

    def rows(self, runs: Sequence[Run], where: Where, columns: Sequence[str]) -> pa.Table:
        import duckdb  # late, since many commands only read runs one by one

        schema, intact = schema_of(columns), list(filter(self._is_intact, runs))
        if not intact or not all(where.values()):
            return schema.empty_table()
        names = ", ".join(f'"{name}"' for name in schema.names)
        tests = [f'"{name}" IN ({", ".join("?" * len(where[name]))})' for name in schema_of(where).names]
        query = f"SELECT {names} FROM read_parquet(?, hive_partitioning = false) WHERE "
        # DuckDB reads every path as a pattern, and a store's folder may be called `results[1]`.
        files = [glob.escape(str(self._path(run.revision))) for run in intact]
        try:
            with _duckdb().cursor() as cursor:  # threads that shared a connection would get wrong results
                found = cursor.sql(
                    query + (" AND ".join(tests) or "true"), params=[files, *chain(*where.values())]
                )
                return found.to_arrow_table().cast(schema)
        except duckdb.Error:
            if all(map(self._is_intact, intact)):
                raise
            raise StoreChangedError from None

    def rows_of(self, run: Run, columns: Sequence[str], where: Where | None = None) -> pa.Table:
        """Read with Arrow, which unlike DuckDB leaves text dictionary-encoded."""
        where = where or {}
        if (data := self._bytes(run)) is None:
            return schema_of(columns).empty_table()
        rows = _opened(data).read(list({*columns, *where}), use_threads=False)
        for column, allowed in where.items():
            rows = rows.filter(pc.is_in(rows[column], pa.array(allowed, STORED_SCHEMA.field(column).type)))
        return rows.select(columns)

    def write_all(self, runs: Sequence[WholeRun]) -> None:
        revisions = [one.run.revision for one in runs]
        files = {self._path(one.run.revision): _encoded(one) for one in runs}
        with self.writing():
            delete_leftovers(self.folder)
            # The files count as retired until they are listed, so that those of a killed writer get deleted.
            self._catalogue.each(_RETIRE, [json.dumps(revisions)])
            try:
                with explained(self.folder / "runs"):
                    (self.folder / "runs").mkdir(exist_ok=True)
                    replace_files(files)
                self._catalogue.use(lambda database: _put(database, map(_entry, runs, files.values())))
            except BenchlensError:
                self._delete(revisions)
                raise
            self._delete_retired(time.time() - RETIRED_SECONDS)

    def remove(self, runs: Sequence[Run]) -> None:
        gone, series = {run.revision for run in runs}, set[int]()

        def forget(database: sqlite3.Connection, *, retire: bool) -> None:
            _bump_version(database)
            database.executemany("DELETE FROM runs WHERE revision = ?", zip(gone))
            if retire:
                database.execute(_RETIRE, [json.dumps(list(gone))])
            unused = [row for row in database.execute("SELECT id FROM series") if row[0] not in series]
            database.executemany("DELETE FROM series WHERE id = ?", unused)

        with self.writing():
            delete_leftovers(self.folder)
            for run in self.runs():
                if run.revision not in gone:
                    series.update(self.rows_of(run, ["series_id"])["series_id"].unique().to_pylist())
            try:
                self._catalogue.use(partial(forget, retire=True))
            except NoRoomError:  # retiring could take a new page, so the files go at once
                self._catalogue.use(partial(forget, retire=False), journal_in_memory=True)
                self._delete(gone)
            self._delete_retired(time.time())
            for revision in gone:
                self.damaged.pop(revision, None)

    def _path(self, revision: str) -> Path:
        return self.folder / "runs" / f"{revision}.parquet"

    def _is_intact(self, run: Run) -> bool:
        return self._bytes(run) is not None

    def _bytes(self, run: Run) -> bytes | None:
        with suppress(OSError):
            data = self._path(run.revision).read_bytes()
            # A record has no checksum until it has been through the catalogue.
            if run.revision not in self.damaged and run.checksum in (zlib.crc32(data), None):
                return data
        self._cannot_read(run, _place(run))
        return None

    def _is_current(self, run: Run) -> bool:
        return bool(self._catalogue.each("SELECT 1 FROM runs WHERE revision = ?", [run.revision]))

    def _delete_retired(self, before: float) -> None:
        if retired := self._catalogue.each("SELECT revision FROM retired WHERE since < ?", [before]):
            self._delete(retired)
            with suppress(NoRoomError):  # the next write tries again
                self._catalogue.each("DELETE FROM retired WHERE since < ?", [before])

    def _delete(self, revisions: Iterable[str]) -> None:
        with explained(self.folder):
            for path in filter(Path.exists, map(self._path, revisions)):
                path.unlink()

    def _format(self) -> int:
        """A store whose marker is missing or damaged gets a new one."""
        marker = self.folder / MARKER
        with suppress(OSError, ValueError, KeyError, TypeError):
            return int(json.loads(marker.read_bytes())["format"])
        if size_of(marker):
            logger.warning("The store's %s is damaged, and is being rebuilt.", MARKER)
        with self.writing():  # or another writer would take its temporary file for a leftover
            write_whole(marker, json.dumps({"format": FORMAT_VERSION}).encode())
        return FORMAT_VERSION

    def _fill(self, database: sqlite3.Connection) -> None:
        database.executescript(_TABLES)
        _put(database, map(_entry_on_disk, sorted(self.folder.glob("runs/*.parquet"))))


def _put(database: sqlite3.Connection, entries: Iterable[tuple[WholeRun, int]]) -> None:
    """Add runs, each with the size of its file, and retire the revisions that they replace."""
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


@cache
def _duckdb() -> "duckdb.DuckDBPyConnection":
    import duckdb

    return duckdb.connect(config={"enable_external_file_cache": False, "autoinstall_known_extensions": False})


def _place(run: Run) -> str:
    return f"The store file runs/{run.revision}.parquet"


def _entry(whole: WholeRun, file: bytes) -> tuple[WholeRun, int]:
    return whole._replace(run=whole.run.model_copy(update={"checksum": zlib.crc32(file)})), len(file)


def _encoded(whole: WholeRun) -> bytes:
    run, rows, provenance = whole
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        STORED_SCHEMA,
        compression={column: "none" if is_constant(rows[column]) else "zstd" for column in rows.column_names},
        use_dictionary=[column for column in rows.column_names if column != "value"],
        write_batch_size=16_384,  # the default of 1,024 rows takes a quarter longer
        write_statistics=False,
        write_page_checksum=True,
        store_schema=False,
    ) as writer:
        writer.write_table(rows)
        writer.add_key_value_metadata(
            {"run": run.model_dump_json(), "provenance": provenance.model_dump_json()}
        )
    return bytes(sink.getvalue())


def _opened(data: bytes) -> pq.ParquetFile:
    return pq.ParquetFile(pa.BufferReader(data), read_dictionary=_TEXT, page_checksum_verification=True)


def _entry_on_disk(path: Path) -> tuple[WholeRun, int]:
    """A damaged file is listed with a size that no file has, so its run stays damaged and does not vanish."""
    # What stands in if even its record is lost has no project.
    written = datetime.fromtimestamp(path.lstat().st_mtime, UTC)
    run = Run(project="", commit="unknown", run_id=path.stem, attempt=1, run_time=written)
    with suppress(*_UNREADABLE):
        file = _opened(data := path.read_bytes())
        records = file.metadata.metadata or {}
        run = Run.model_validate_json(records[b"run"])
        provenance = Provenance.model_validate_json(records[b"provenance"])
        return _entry(WholeRun(run, file.read().cast(STORED_SCHEMA), provenance), data)
    return WholeRun(
        run.model_copy(update={"revision": path.stem}), STORED_SCHEMA.empty_table(), Provenance()
    ), -1
