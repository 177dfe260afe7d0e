"""A store of the long table, together with the folder that holds its logs and notes."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from benchlens.errors import BenchlensError
from benchlens.store.address import Address
from benchlens.store.base import Store
from benchlens.store.batch import SINGLE_LOOKUPS
from benchlens.store.cache_files import CacheFiles
from benchlens.store.clickhouse import ClickHouseStore
from benchlens.store.connection import Connection
from benchlens.store.disk import explained
from benchlens.store.folder import FolderStore
from benchlens.store.logfiles import LogFiles
from benchlens.store.seen import SeenFiles


@dataclass(frozen=True, eq=False)
class Storage:
    table: Store
    folder: Path

    @property
    def logs(self) -> LogFiles:
        return LogFiles(self.folder / "logs")

    @property
    def cache(self) -> CacheFiles:
        return CacheFiles(self.folder / "cache")

    @property
    def seen(self) -> SeenFiles:
        return SeenFiles(self.folder / "seen.sqlite")

    def already_ingested(self, fingerprints: Collection[str]) -> set[str]:
        """Return the fingerprints that were ingested, into runs that are still there and not damaged."""
        seen = self.seen.among(fingerprints)
        names = {name for _, name in seen}
        few = len(names) <= SINGLE_LOOKUPS
        runs = [run for name in names for run in self.table.runs(name)] if few else self.table.runs()
        damaged = {run.name for run in runs if run.revision in self.table.damaged}
        whole = {run.name for run in runs} - damaged
        return {one for one, _ in seen} - {one for one, name in seen if name not in whole}


def open_storage(address: str | Path) -> Storage:
    if "://" in str(address):
        return _in_clickhouse(Address.parse(str(address)))
    folder = Path(address).expanduser().resolve()
    if folder.is_file():
        raise BenchlensError(f"{address} is a file. A store is a folder; add files to it with `ingest`.")
    return Storage(FolderStore(folder), folder)


def _in_clickhouse(address: Address) -> Storage:
    own = user_data_path("benchlens") / re.sub(r"[^\w.-]", "-", f"clickhouse-{address}")
    folder = Path(address.folder or own).expanduser().resolve()
    table = ClickHouseStore(Connection(address), folder)
    with explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
    return Storage(table, folder)
