"""Files in memory, packed with fixed times so that the same content gives the same bytes."""

import gzip
import io
import json
import zipfile
from collections.abc import Iterable

Files = dict[str, bytes]


def under(folder: str, files: Files) -> Files:
    return {f"{folder}/{name}": content for name, content in files.items()}


def zipped(files: Files, method: int = zipfile.ZIP_DEFLATED) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name, date_time=(2026, 1, 1, 0, 0, 0))
            entry.create_system = 3  # Unix, whatever writes it
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, method, compresslevel=9)
    return buffer.getvalue()


def gzipped(content: bytes) -> bytes:
    return gzip.compress(content, mtime=0)


def text(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def json_lines(records: Iterable[object]) -> bytes:
    return text(map(json.dumps, records))
