"""Evidence, in a folder per run beside the logs. The table of results knows nothing of it."""

import gzip
import json
import logging
import os
import shutil
import zlib
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import msgspec

from benchlens.errors import BenchlensError
from benchlens.evidence import Evidence
from benchlens.store.base import Run
from benchlens.store.disk import explained, write_whole

E = TypeVar("E", bound=Evidence)
S = TypeVar("S", bound=msgspec.Struct)
logger = logging.getLogger("benchlens")


class EvidenceFiles:
    """The evidence of all attempts of one run.

    The project is no part of the key: a trace does not name one, and may arrive before the results do.
    """

    def __init__(self, store_folder: Path, commit: str, run_id: str) -> None:
        key = sha256(json.dumps([commit, run_id]).encode()).hexdigest()[:24]
        self.folder = store_folder / "evidence" / key

    def add(self, attempt: int, pieces: Sequence[Evidence]) -> None:
        """Keep a delivery. The caller holds the store's write lock."""
        for piece in pieces:
            for name, packed in piece.attachments.items():
                write_whole(self.folder / name, packed)
        for kind in {type(piece) for piece in pieces}:
            own = [msgspec.structs.replace(one, attachments={}) for one in pieces if type(one) is kind]
            data, earlier = msgspec.json.encode(own), self.names(kind)
            tail = f"{sha256(data).hexdigest()[:16]}.{kind.stored_as}.json.gz"
            # What was delivered before keeps its place in the order, and is mended if it was damaged.
            same = [name for name in earlier if name.endswith(tail)]
            name = same[0] if same else f"{attempt:04}-{len(earlier):06}-{tail}"
            write_whole(self.folder / name, gzip.compress(data, compresslevel=1, mtime=0))

    def names(self, kind: type[Evidence] | None = None) -> list[str]:
        """Return the files of one kind, oldest first, or all files. What a name holds never changes."""
        ending = f".{kind.stored_as}.json.gz" if kind else ".gz"
        try:
            return sorted(name for name in os.listdir(self.folder) if name.endswith(ending))  # noqa: PTH208
        except OSError:
            return []

    def read(self, kind: type[E]) -> list[E]:
        """Return all evidence of one kind, oldest first, without its attachments."""
        return [piece for name in self.names(kind) for piece in self.records(name, kind)]

    def records(self, name: str, kind: type[S]) -> list[S]:
        """Return the list in one file. A damaged file costs only its own evidence."""
        try:
            data = gzip.decompress((self.folder / name).read_bytes())
            return msgspec.json.decode(data, type=list[kind])  # type: ignore[valid-type]
        except (OSError, EOFError, zlib.error, msgspec.DecodeError):
            logger.warning(
                "The store file evidence/%s/%s is damaged and left out. Ingest its run again with --force.",
                self.folder.name,
                name,
            )
            return []

    def attachment(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except OSError:
            raise BenchlensError("The file is gone from the store. Ingest it again with --force.") from None


def remove_evidence(store_folder: Path, going: Sequence[Run], staying: Sequence[Run]) -> None:
    """Remove the evidence of the runs of which no attempt stays."""
    gone, kept = ({(run.commit, run.run_id) for run in runs} for runs in (going, staying))
    for folder in filter(Path.exists, (EvidenceFiles(store_folder, *run).folder for run in gone - kept)):
        with explained(folder):
            shutil.rmtree(folder)
