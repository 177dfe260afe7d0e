"""Open zips and tars. Only the last few stay open, so a scan can list thousands."""

import io
import shutil
import tarfile
import tempfile
import time
import weakref
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache
from typing import IO
from zipfile import ZipFile, ZipInfo

from benchlens.readers import limits
from benchlens.readers.entries import DAMAGE, Entry

_ZIP_YEARS = range(315_532_800, 2**32)  # the times that a zip can hold, from 1980


@dataclass(frozen=True)
class Archive:
    version: object  # changes when the archive does
    entry: Entry = field(compare=False)

    def members(self) -> list[ZipInfo]:
        listed = _opened(self).infolist() if self.entry.suffix == ".zip" else _members_of_tar(self)
        if isinstance(listed, Exception):
            raise listed.with_traceback(None)
        return listed

    def open(self, member: ZipInfo) -> IO[bytes]:
        return _opened(self).open(member)


@lru_cache(maxsize=limits.MAX_NESTING + 1)
def _opened(archive: Archive) -> ZipFile:
    with ExitStack() as files:
        if archive.entry.suffix != ".zip":
            file: IO[bytes] = files.enter_context(tempfile.TemporaryFile())
            _repack(archive.entry, file)
        elif archive.entry.size < limits.MB:  # inside another zip, each step back would unpack it anew
            file = io.BytesIO(archive.entry.content(limits.MB))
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
            limits.check_archive(count, size)
            if member.isfile() and (content := members.extractfile(member)):
                modified = member.mtime if int(member.mtime) in _ZIP_YEARS else _ZIP_YEARS.start
                info = ZipInfo(member.name, time.gmtime(modified)[:6])
                with repacked.open(info, "w", force_zip64=True) as copy:
                    shutil.copyfileobj(content, copy)
        stream.read(limits.MB)  # the checksum of a compressed stream is tested at its end
