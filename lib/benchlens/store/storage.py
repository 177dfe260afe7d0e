"""A store of the long table, together with its folder: logs, notes and the list of files already read."""

import gzip
import json
import re
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_data_path

from benchlens.errors import BenchlensError
from benchlens.store.base import RunName, Store
from benchlens.store.clickhouse import ClickHouseStore
from benchlens.store.connection import Address, Connection
from benchlens.store.disk import Index, explained, size_of, write_whole
from benchlens.store.folder import FolderStore

_SEEN_TABLES = """
CREATE TABLE seen (fingerprint, run, PRIMARY KEY (fingerprint, run));
CREATE TABLE pulled (source PRIMARY KEY, since, reached);
"""


class Storage:
    def __init__(self, table: Store) -> None:
        self.table, self.folder = table, table.folder
        self.logs, self.seen = LogFiles(table.folder / "logs"), SeenFiles(table)

    def already_ingested(self, fingerprints: Collection[str]) -> set[str]:
        """Return the fingerprints that were ingested, into runs that are still there and not damaged."""
        seen = self.seen.among(fingerprints)
        runs = self.table.runs() if seen else []
        damaged = {run.name for run in runs if run.revision in self.table.damaged}
        whole = {run.name for run in runs} - damaged
        return {one for one, _ in seen} - {one for one, name in seen if name not in whole}


def open_storage(address: str | Path) -> Storage:
    if "://" in str(address):
        remote = Address.parse(str(address))
        own = user_data_path("benchlens") / re.sub(r"[^\w.-]", "-", f"clickhouse-{remote}")
        folder = Path(remote.folder or own).expanduser().resolve()
        table = ClickHouseStore(Connection(remote), folder)
        with explained(folder):
            folder.mkdir(parents=True, exist_ok=True)
        return Storage(table)
    folder = Path(address).expanduser().resolve()
    if folder.is_file():
        raise BenchlensError(f"{address} is a file. A store is a folder; add files to it with `ingest`.")
    return Storage(FolderStore(folder))


class LogFiles:
    """Logs, compressed and named by their content, each with a cache of what was found in it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, data: bytes) -> str:
        digest = sha256(data).hexdigest()[:24]
        write_whole(self._folder / f"{digest}.log.gz", gzip.compress(data, compresslevel=3, mtime=0))
        return digest

    def get(self, digest: str) -> bytes:
        try:
            return gzip.decompress((self._folder / f"{digest}.log.gz").read_bytes())
        except (OSError, EOFError, zlib.error):
            raise BenchlensError(f"The store file logs/{digest}.log.gz is damaged or gone.") from None

    def findings(self, digest: str, rules: str) -> bytes | None:
        path = self._folder / f"{digest}.{rules}.json"
        return path.read_bytes() if path.exists() else None

    def keep_findings(self, digest: str, rules: str, findings: bytes) -> None:
        with suppress(BenchlensError):  # only a cache: a store that cannot be written still works
            write_whole(self._folder / f"{digest}.{rules}.json", findings)

    def remove(self, digests: Collection[str]) -> None:
        with explained(self._folder):
            for path in self._folder.glob("*"):
                if path.name.partition(".")[0] in digests:
                    path.unlink(missing_ok=True)


class Position(NamedTuple):
    """How far the pulls from one source have come, in Unix seconds."""

    since: int
    reached: int


class SeenFiles:
    """What was ingested or pulled already. Losing an entry only costs a second reading."""

    def __init__(self, store: Store) -> None:
        path = store.folder / "seen.sqlite"
        self._index = Index(path, store.writing, lambda database: database.executescript(_SEEN_TABLES))

    def among(self, fingerprints: Collection[str]) -> list[tuple[str, RunName]]:
        """Return those that were ingested, once with each run that they went into."""
        return self._found("fingerprint IN (SELECT value FROM json_each(?))", json.dumps(list(fingerprints)))

    def starting_with(self, prefix: str) -> list[tuple[str, RunName]]:
        return self._found("fingerprint BETWEEN ? AND ?", prefix, f"{prefix}\U0010ffff")

    def add(self, pairs: Iterable[tuple[str, RunName]]) -> None:
        """Keep fingerprints, each with a run that it went into."""
        self._change(
            "INSERT OR IGNORE INTO seen VALUES (?, ?)", [(one, json.dumps(run)) for one, run in pairs]
        )

    def discard(self, fingerprints: Iterable[str]) -> None:
        self._change("DELETE FROM seen WHERE fingerprint = ?", [(one,) for one in fingerprints])

    def forget(self, runs: Collection[RunName]) -> None:
        query = """DELETE FROM seen WHERE fingerprint IN (
            SELECT fingerprint FROM seen WHERE run IN (SELECT value FROM json_each(?)))"""
        if size_of(self._index.path):
            self._change(query, [[json.dumps([json.dumps(run) for run in runs])]])

    def position(self, source: str) -> Position | None:
        found = self._index.each("SELECT since, reached FROM pulled WHERE source = ?", [source], Position)
        return next(iter(found), None)

    def keep_position(self, source: str, position: Position) -> None:
        self._change("INSERT OR REPLACE INTO pulled VALUES (?, ?, ?)", [(source, *position)])

    def _found(self, condition: str, *values: str) -> list[tuple[str, RunName]]:
        query = f"SELECT fingerprint, run FROM seen WHERE {condition}"
        return self._index.each(query, values, lambda one, run: (one, RunName(*json.loads(run))))

    def _change(self, query: str, rows: Sequence[Sequence[object]]) -> None:
        """With no journal on disk this works on a full one, where removing runs is how a store makes room."""

        def work(database: sqlite3.Connection) -> None:
            database.execute("PRAGMA synchronous = OFF")
            database.executemany(query, rows)

        if rows:
            self._index.use(work, journal_in_memory=True)
