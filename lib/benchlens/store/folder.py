"""The default store: one Parquet file per run, queried with DuckDB, and a SQLite catalogue."""

import json
import logging
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from benchlens.errors import BenchlensError
from benchlens.store import duck, run_files, sql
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
)
from benchlens.store.catalogue import Catalogue
from benchlens.store.disk import (
    DamagedDatabaseError,
    NoRoomError,
    WriteLock,
    delete_temporary_files,
    explained,
    write_files,
    write_whole,
)

T = TypeVar("T")
logger = logging.getLogger("benchlens")

MARKER = "benchlens-store.json"
_THREADS = 2  # Arrow and zlib release the GIL
_TOTALS_KEY = sql.column_list(sql.TOTALS_KEY)


class FolderStore(Store):
    rows_per_query = 0

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damaged: dict[str, str] = {}
        self._verified: set[str] = set()
        self._catalogue = Catalogue(folder / "catalogue.sqlite")
        self._lock = WriteLock(folder)
        self._check_marker()
        if not run_files.size_of(self._catalogue.path):
            self._rebuild_catalogue()

    def version(self) -> str:
        return f"{self._with_repair(self._catalogue.version)}-{len(self.damaged)}"

    def runs(self, name: RunName | None = None) -> list[Run]:
        found = self._with_repair(lambda: self._catalogue.runs(name))
        for run, size in found:
            if run_files.size_of(self._path(run.revision)) != size:
                with suppress(StoreChangedError):  # not damaged, but removed a moment ago
                    self._mark_damaged(run)
        return [run for run, _ in found]

    def series(self) -> pa.Table:
        return self._with_repair(self._catalogue.series)

    def provenances(self, runs: Sequence[Run]) -> list[Provenance]:
        return self._with_repair(lambda: [self._catalogue.provenance(run) for run in runs])

    def rows(self, runs: Sequence[Run], where: Where, columns: Sequence[str]) -> pa.Table:
        schema = pa.schema(STORED_SCHEMA.field(column) for column in columns)
        if len(runs) == 1 and not where:
            # Without DuckDB, which would expand every dictionary-encoded column.
            rows = self._read(runs[0], lambda path: run_files.read(path, columns))
        else:
            rows, _ = self._query(sql.column_list(columns), runs, where)
            rows = rows and rows.cast(schema)
        return rows or schema.empty_table()

    def totals(self, runs: Sequence[Run], where: Where) -> pa.Table:
        large = [] if where else [run for run in runs if run.is_large]
        with ThreadPoolExecutor(_THREADS) as pool:
            found = pool.map(lambda run: self._read(run, run_files.read_totals), large)
        kept = dict(zip((run.revision for run in large), found, strict=True))
        parts = [
            totals.add_column(0, "revision", _names([revision], pa.repeat(0, len(totals))))
            for revision, totals in kept.items()
            if totals
        ]
        others = [run for run in runs if not kept.get(run.revision)]
        key = f"file_index, {_TOTALS_KEY}"
        summed, read = self._query(f"{key}, {sql.TOTALS}", others, where, f"GROUP BY {key}")
        if summed:
            revisions = _names([run.revision for run in read], summed["file_index"].combine_chunks())
            parts.append(summed.set_column(0, "revision", revisions))
        return pa.concat_tables(parts) if parts else pa.table({})

    def writing(self) -> AbstractContextManager[object]:
        return self._lock.held()

    def write_all(self, runs: Sequence[WholeRun]) -> None:
        revisions = [one.run.revision for one in runs]
        with ThreadPoolExecutor(_THREADS) as pool:
            encoded = pool.map(lambda one: run_files.encode(one, _totals_to_keep(one)), runs)
        files = dict(zip(map(self._path, revisions), encoded, strict=True))
        entries = [_catalogue_entry(one, data) for one, data in zip(runs, files.values(), strict=True)]
        with self.writing():
            delete_temporary_files(self.folder)
            self._with_repair(lambda: self._catalogue.expect(revisions))
            try:
                write_files(files.items())
                self._with_repair(lambda: self._catalogue.put(entries))
            except BenchlensError:
                self._delete(revisions)
                raise
            self._delete_retired(time.time() - RETIRED_SECONDS)

    def remove(self, runs: Sequence[Run]) -> None:
        with self.writing():
            delete_temporary_files(self.folder)
            gone = {run.revision for run in runs}
            remaining = [run for run in self.runs() if run.revision not in gone]
            found, _ = self._query("DISTINCT series_id", remaining, {})
            series = set(found["series_id"].to_pylist()) if found else set()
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

    def _readable(self, runs: Sequence[Run]) -> list[Run]:
        """DuckDB does not verify what it reads, so each file is checked before its first query."""
        for run in runs:
            if run.revision not in self._verified and run.revision not in self.damaged:
                if run_files.is_intact(self._path(run.revision), run.checksum):
                    self._verified.add(run.revision)
                else:
                    self._mark_damaged(run)
        return [run for run in runs if run.revision not in self.damaged]

    def _read(self, run: Run, read: Callable[[Path], T]) -> T | None:
        try:
            return read(self._path(run.revision)) if self._readable([run]) else None
        except run_files.UNREADABLE:
            self._mark_damaged(run)
            return None

    def _query(
        self, select: str, runs: Sequence[Run], where: Where, tail: str = ""
    ) -> tuple[pa.Table | None, list[Run]]:
        """Return the answer, and the runs that could be read for it."""
        runs = self._readable(runs)
        if not runs or not all(where.values()):
            return None, runs
        try:
            return duck.query_files(select, [self._path(run.revision) for run in runs], where, tail), runs
        except duck.QueryError:
            self._verified.clear()
            if len(self._readable(runs)) == len(runs):
                raise
            return self._query(select, runs, where, tail)

    def _mark_damaged(self, run: Run) -> None:
        if run.revision not in self.damaged:
            if not self._with_repair(lambda: self._catalogue.is_current(run)):
                raise StoreChangedError
            self.damaged[run.revision] = _damage_sentence(run)
            logger.warning(self.damaged[run.revision])

    def _delete_retired(self, before: float) -> None:
        if retired := self._catalogue.retired(before):
            self._delete(retired)
            with suppress(NoRoomError):  # the next write tries again
                self._catalogue.forget_retired(before)

    def _delete(self, revisions: Iterable[str]) -> None:
        with explained(self.folder):
            for path in filter(Path.exists, map(self._path, revisions)):
                path.unlink()

    def _check_marker(self) -> None:
        marker = self.folder / MARKER
        if not marker.exists():
            with self.writing():  # or another writer would take its temporary file for a leftover
                write_whole(marker, json.dumps({"format": FORMAT_VERSION}).encode())
        try:
            found = int(json.loads(marker.read_bytes())["format"])
        except (OSError, ValueError, KeyError, TypeError):
            logger.warning("The store's %s is damaged; reading the store as format 1.", MARKER)
            found = 1
        check_format(found, self.folder)

    def _with_repair(self, question: Callable[[], T]) -> T:
        try:
            return question()
        except DamagedDatabaseError as error:
            logger.warning("%s Rebuilding it from the run files.", error)
            self._rebuild_catalogue(even_if_present=True)
            return question()

    def _rebuild_catalogue(self, *, even_if_present: bool = False) -> None:
        with self.writing(), explained(self.folder):
            path = self._catalogue.path
            if run_files.size_of(path) and not even_if_present:
                return  # another process has just made it
            rebuilt = Catalogue(path.with_suffix(".new"))
            rebuilt.path.unlink(missing_ok=True)
            rebuilt.create()
            rebuilt.put(_entries_of(sorted(self.folder.glob("runs/*.parquet"))))
            rebuilt.path.replace(path)


def _damage_sentence(run: Run) -> str:
    if not run.project:
        return (
            f"The store file runs/{run.revision}.parquet is damaged, and nothing says which run it held. "
            f"Ingest the recent artifacts again, then `benchlens runs remove {run.run_id}`."
        )
    return (
        f"The store file runs/{run.revision}.parquet is damaged, so run {run.run_id} of commit "
        f"{run.commit} is left out. Ingest its artifacts again with --force, or remove the run."
    )


def _entries_of(paths: Iterable[Path]) -> Iterator[tuple[WholeRun, int]]:
    for path in paths:
        try:
            yield _catalogue_entry(run_files.decode(data := path.read_bytes()), data)
        except run_files.UNREADABLE:
            # Listed with a size that no file has, the run stays damaged instead of vanishing.
            yield WholeRun(run_files.salvage(path), STORED_SCHEMA.empty_table(), Provenance()), -1


def _catalogue_entry(whole: WholeRun, file: bytes) -> tuple[WholeRun, int]:
    return whole._replace(run=whole.run.model_copy(update={"checksum": zlib.crc32(file)})), len(file)


def _totals_to_keep(whole: WholeRun) -> pa.Table | None:
    if not whole.run.is_large:
        return None
    return duck.query_table(f"{_TOTALS_KEY}, {sql.TOTALS}", whole.rows, f"GROUP BY {_TOTALS_KEY}")


def _names(names: list[str], positions: pa.Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(positions.cast(pa.int32()), pa.array(names))
