"""Logs that are read straight from files, without a store."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchlens import readers
from benchlens.errors import BenchlensError
from benchlens.logs.content import why_not_a_log
from benchlens.logs.text import Log
from benchlens.store.base import SourceFile


def logs_under(paths: Sequence[Path], skipped: list[SourceFile]) -> Iterator[tuple[str, Log]]:
    """Yield the logs in these files, folders and zips one at a time. Add bad files to `skipped`."""
    found = False
    for name, data in (file for path in paths for file in _files_under(path, skipped)):
        log = Log(data)
        if reason := why_not_a_log(log.utf8):
            skipped.append(SourceFile(name=name, outcome="skipped", reason=reason))
        else:
            found = True
            yield name, log
    if not found:
        reasons = "".join(f"\n  {file.name}: {file.reason}" for file in skipped[:10])
        raise BenchlensError(f"No log was found in {', '.join(path.name for path in paths)}.{reasons}")


def only_log(path: Path) -> Log:
    logs = list(logs_under([path], []))
    if len(logs) > 1:
        raise BenchlensError(f"{path.name} holds {len(logs)} logs. Name one of them.")
    return logs[0][1]


def _files_under(path: Path, skipped: list[SourceFile]) -> Iterator[tuple[str, bytes]]:
    options = readers.Options()
    for place in readers.scan(path, options):
        reading = readers.read(place, place.parts, options)
        skipped += [SourceFile(**vars(note)) for note in reading.files if note.outcome == "skipped"]
        yield from ((log.name, log.data) for log in reading.logs)
        if path.is_file() and [note.outcome for note in reading.files] == ["not_results"]:
            yield path.name, _whole(path)  # a file that the user names is a log, whatever its name


def _whole(path: Path) -> bytes:
    if path.stat().st_size > readers.MAX_LOG_BYTES:
        raise BenchlensError(f"{path.name} is over the limit of {readers.MAX_LOG_BYTES >> 20} MB for a log.")
    return path.read_bytes()
