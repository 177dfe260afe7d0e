"""The default store: a Parquet file for each run, queried with DuckDB, and a SQLite catalogue.

A file has its run's record in its footer, so that the catalogue can be rebuilt. DuckDB does not verify what
it reads, so every read first checks the whole file against the checksum in the catalogue.
"""

import glob
import json
import logging
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchlens.errors import BenchlensError
from benchlens.store.base import (
    FORMAT_VERSION,
    RETIRED_SECONDS,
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
)
from benchlens.store.catalogue import Catalogue
from benchlens.store.disk import NoRoomError, delete_leftovers, explained, replace_files, size_of, write_whole
from benchlens.table import is_constant

if TYPE_CHECKING:
    import duckdb

logger = logging.getLogger("benchlens")

MARKER = "benchlens-store.json"
_UNREADABLE = (OSError, ValueError, KeyError, pa.ArrowInvalid, pa.ArrowNotImplementedError)
_TEXT = [field.name for field in STORED_SCHEMA if field.type == pa.string()]


class FolderStore(Store):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        check_format(self._format(), folder)
        self._catalogue = Catalogue(folder / "catalogue.sqlite", self.writing, self._runs_on_disk)

    def version(self) -> str:
        return f"{self._catalogue.version()}-{len(self.damaged)}"

    def runs(self, name: RunName | None = None) -> list[Run]:
        found = [(run, size) for run, size in self._catalogue.runs() if name in (None, run.name)]
        for run, size in found:
            if size_of(self._path(run.revision)) != size:
                with suppress(StoreChangedError):  # not damaged, but removed a moment ago
                    self._cannot_read(run, _place(run))
        return [run for run, _ in found]

    def series(self) -> pa.Table:
        return self._catalogue.series()

    def provenance(self, run: Run) -> Provenance:
        return self._catalogue.provenance(run)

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
            self._catalogue.expect(revisions)
            try:
                with explained(self.folder / "runs"):
                    (self.folder / "runs").mkdir(exist_ok=True)
                    replace_files(files)
                self._catalogue.put(list(map(_catalogue_entry, runs, files.values())))
            except BenchlensError:
                self._delete(revisions)
                raise
            self._delete_retired(time.time() - RETIRED_SECONDS)

    def remove(self, runs: Sequence[Run]) -> None:
        with self.writing():
            delete_leftovers(self.folder)
            gone = {run.revision for run in runs}
            series: set[int] = set()
            for run in self.runs():
                if run.revision not in gone:
                    series.update(self.rows_of(run, ["series_id"])["series_id"].unique().to_pylist())
            try:
                self._catalogue.remove(runs, series, disk_full=False)
            except NoRoomError:
                self._catalogue.remove(runs, series, disk_full=True)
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
        return self._catalogue.is_current(run)

    def _delete_retired(self, before: float) -> None:
        if retired := self._catalogue.retired(before):
            self._delete(retired)
            with suppress(NoRoomError):  # the next write tries again
                self._catalogue.forget_retired(before)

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

    def _runs_on_disk(self) -> Iterator[tuple[WholeRun, int]]:
        for path in sorted(self.folder.glob("runs/*.parquet")):
            try:
                yield _catalogue_entry(_decoded(data := path.read_bytes()), data)
            except _UNREADABLE:
                # Listed with a size that no file has, the run stays damaged instead of vanishing.
                yield WholeRun(_salvaged(path), STORED_SCHEMA.empty_table(), Provenance()), -1


@cache
def _duckdb() -> "duckdb.DuckDBPyConnection":
    import duckdb

    return duckdb.connect(config={"enable_external_file_cache": False, "autoinstall_known_extensions": False})


def _place(run: Run) -> str:
    return f"The store file runs/{run.revision}.parquet"


def _catalogue_entry(whole: WholeRun, file: bytes) -> tuple[WholeRun, int]:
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


def _decoded(data: bytes) -> WholeRun:
    file = _opened(data)
    records = file.metadata.metadata or {}
    return WholeRun(
        Run.model_validate_json(records[b"run"]),
        file.read().cast(STORED_SCHEMA),
        Provenance.model_validate_json(records[b"provenance"]),
    )


def _salvaged(path: Path) -> Run:
    """Return the record of a damaged file, or if that is lost too, a stand-in that has no project."""
    try:
        run = Run.model_validate_json((pq.read_metadata(path).metadata or {})[b"run"])
    except _UNREADABLE:
        written = datetime.fromtimestamp(path.lstat().st_mtime, UTC)
        run = Run(project="", commit="unknown", run_id=path.stem, attempt=1, run_time=written)
    return run.model_copy(update={"revision": path.stem})
