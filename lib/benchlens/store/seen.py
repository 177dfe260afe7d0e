"""Fingerprints of the files already ingested, so that unchanged ones are not read again."""

import json
import logging
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchlens.store.base import RunName
from benchlens.store.disk import DamagedDatabaseError, transaction

logger = logging.getLogger("benchlens")


class SeenFiles:
    def __init__(self, path: Path) -> None:
        self._path = path

    def fingerprints(self) -> set[str]:
        try:
            with self._database() as database:
                return {row[0] for row in database.execute("SELECT fingerprint FROM seen")}
        except DamagedDatabaseError as error:
            logger.warning("%s It is only a cache: every file is read again.", error)
            self._path.unlink()
            return set()

    def add(self, fingerprints: Sequence[str], runs: Collection[RunName]) -> None:
        names = [(fingerprint, json.dumps(run)) for fingerprint in fingerprints for run in runs]
        with self._database() as database:
            database.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?)", names)

    def forget(self, runs: Collection[RunName]) -> None:
        query = "DELETE FROM seen WHERE fingerprint IN (SELECT fingerprint FROM seen WHERE run = ?)"
        with self._database() as database:
            database.executemany(query, [(json.dumps(run),) for run in runs])

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        with transaction(self._path) as database:
            database.execute("PRAGMA synchronous = OFF")  # losing an entry only costs a second reading
            database.execute(
                "CREATE TABLE IF NOT EXISTS seen (fingerprint, run, PRIMARY KEY (fingerprint, run))"
            )
            yield database
