"""A store of the long table, together with the folder that holds its logs and notes."""

from dataclasses import dataclass
from pathlib import Path

from benchlens.errors import BenchlensError
from benchlens.store.base import Store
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
    def seen(self) -> SeenFiles:
        return SeenFiles(self.folder / "seen.sqlite")


def open_storage(address: str | Path) -> Storage:
    folder = Path(address).expanduser().resolve()
    if folder.is_file():
        raise BenchlensError(f"{address} is a file. A store is a folder; add files to it with `ingest`.")
    return Storage(FolderStore(folder), folder)
