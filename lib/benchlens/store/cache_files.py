"""Tables that were slow to work out from the runs, kept beside them. Any can be deleted at any time."""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import pyarrow as pa

from benchlens.errors import BenchlensError
from benchlens.store.disk import write_files

_HEADER_BYTES = 32


class CacheFiles:
    """A file for each name. It is used only if it is intact, and was made from the same `inputs`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, name: str, inputs: str) -> pa.Table | None:
        try:
            content = pa.py_buffer(self._path(name).read_bytes())
        except OSError:
            return None
        header, data = content[:_HEADER_BYTES], content[_HEADER_BYTES:]
        return pa.ipc.open_stream(data).read_all() if header == _header(inputs, data) else None

    def put(self, name: str, inputs: str, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        data = sink.getvalue()
        with suppress(BenchlensError):  # a store that cannot be written still works
            write_files([(self._path(name), _header(inputs, data) + data.to_pybytes())], sync=False)

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(OSError):
                self._path(name).unlink()

    def _path(self, name: str) -> Path:
        return self._folder / sha256(name.encode()).hexdigest()[:24]


@cache
def code_digest(*patterns: str) -> str:
    """Return a digest of the package's files that match, for the `inputs` of what that code works out."""
    package = Path(__file__).parents[1]
    sources = sorted(path for pattern in patterns for path in package.glob(pattern))
    return sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()


def _header(inputs: str, data: pa.Buffer) -> bytes:
    return sha256(f"{zlib.crc32(data)} {inputs}".encode()).digest()
