"""A file on disk or inside a zip or tar, and how to get at its bytes within the limits."""

import bz2
import gzip
import io
import lzma
import shutil
import tarfile
import tempfile
import time
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

import pyarrow as pa
from pydantic import ValidationError

from benchlens.readers import paths
from benchlens.readers.limits import MAX_NESTING, MB, check_archive, check_size
from benchlens.settings import explain

# What the standard library raises for a file or an archive that is damaged, encrypted or gone.
DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
)

_ZIP_YEARS = range(315_532_800, 2**32)  # the times that a zip can hold, from 1980
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}


class Entry(NamedTuple):
    name: str  # relative to the path that the user named
    size: int = 0
    modified_ns: int = 0
    open: Callable[[], IO[bytes]] = io.BytesIO
    problem: str = ""  # why it cannot be read, where the scan already knows
    checksum: int = 0  # of an archive's member, whose time may be the same in every archive

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def base_name(self) -> str:
        return paths.plain_file_name(self.name.rpartition("/")[2])

    @property
    def suffix(self) -> str:
        _, dot, suffix = self.base_name.rpartition(".")
        return dot + suffix.lower() if dot else ""

    @contextmanager
    def decompressed(self) -> Iterator[IO[bytes]]:
        """Open the content, going by its first bytes: stored records are gzipped but keep the name .json."""
        with self.open() as file:
            decompressor = _decompressor(file.read(8))
            file.seek(0)
            yield decompressor(file) if decompressor else file

    def head(self) -> bytes:
        """Return enough of the content to tell what it is."""
        with self.decompressed() as file:
            return file.read(4096)

    def stated_size(self) -> int:
        """Return the content's size as far as it is known without unpacking. A gzip file ends with it."""
        if self.name.endswith(".gz") and self.size > 4 and not self.problem:
            with suppress(*DAMAGE), self.open() as file:
                file.seek(self.size - 4)
                return min(int.from_bytes(file.read(4), "little"), self.size * 1032)  # deflate's best ratio
        return self.size

    def ends_inside_a_line(self) -> bool:
        """Whether a CSV stops short of a line end. A compressed one shows a cut by itself."""
        if self.suffix == ".csv" and paths.without_compression(self.name) == self.name:
            with suppress(*DAMAGE), self.open() as file:  # reading it will name the damage
                file.seek(max(self.size - 2, 0))
                return not set(file.read(2)) & set(b"\r\n")
        return False

    def content(self, limit: int) -> bytes:
        """Return the bytes, decompressed."""
        check_size(self.size, limit)
        with self.open() as file:
            data = file.read(self.size)  # a zip's directory may understate what a member unpacks to
        if not (decompressor := _decompressor(data)):
            return data
        stream, content = decompressor(io.BytesIO(data)), io.BytesIO()
        while content.write(stream.read(4 * MB)):
            check_size(content.tell(), limit, "unpacked, the file")
        return content.getvalue()


def cause_of(error: Exception) -> str:
    """Return an error's words, without the absolute path that an OSError carries."""
    if isinstance(error, ValidationError):
        return explain(error)
    return (error.strerror if isinstance(error, OSError) else None) or str(error) or "the file is cut short"


def _decompressor(start: bytes) -> Callable[[IO[bytes]], Any] | None:
    return next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)


@dataclass(frozen=True)
class Archive:
    """Only the last few stay open, so a scan can list thousands."""

    version: object  # changes when the archive does
    entry: Entry = field(compare=False)

    def members(self) -> list[ZipInfo]:
        listed = _opened(self).infolist() if self.entry.suffix == ".zip" else _members_of_tar(self)
        if isinstance(listed, Exception):
            raise listed.with_traceback(None)
        return listed

    def open(self, member: ZipInfo) -> IO[bytes]:
        return _opened(self).open(member)


@lru_cache(maxsize=MAX_NESTING + 1)
def _opened(archive: Archive) -> ZipFile:
    with ExitStack() as files:
        if archive.entry.suffix != ".zip":
            file: IO[bytes] = files.enter_context(tempfile.TemporaryFile())
            _repack(archive.entry, file)
        elif archive.entry.size < MB:  # inside another zip, each step back would unpack it anew
            file = io.BytesIO(archive.entry.content(MB))
        else:
            file = files.enter_context(archive.entry.open())
        opened = ZipFile(file)
        weakref.finalize(opened, files.pop_all().close)
        return opened


@lru_cache(maxsize=1024)  # a watched folder is scanned every few seconds, and a tar has no directory
def _members_of_tar(archive: Archive) -> list[ZipInfo] | Exception:
    try:
        return _opened(archive).infolist()
    except DAMAGE as error:
        return error.with_traceback(None)


def _repack(tar: Entry, file: IO[bytes]) -> None:
    """Write a tar as an uncompressed zip. A compressed tar can only be read from its start."""
    size = 0
    with (
        tar.decompressed() as stream,
        tarfile.open(fileobj=stream, mode="r|", errors="replace") as members,
        ZipFile(file, "w") as repacked,
    ):
        for count, member in enumerate(members, 1):
            size += member.size
            check_archive(count, size)
            if member.isfile() and (content := members.extractfile(member)):
                modified = member.mtime if int(member.mtime) in _ZIP_YEARS else _ZIP_YEARS.start
                info = ZipInfo(member.name, time.gmtime(modified)[:6])
                with repacked.open(info, "w", force_zip64=True) as copy:
                    shutil.copyfileobj(content, copy)
        stream.read(MB)  # the checksum of a compressed stream is tested at its end
