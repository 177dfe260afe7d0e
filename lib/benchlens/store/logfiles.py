"""Logs, compressed and named by their content, each with a cache of what was found in it."""

import gzip
import zlib
from collections.abc import Collection
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from benchlens.errors import BenchlensError
from benchlens.store.disk import explained, write_whole


class LogFiles:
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
