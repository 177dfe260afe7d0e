"""Logs in the files, folders and zips that a reader names or uploads."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from benchlens.errors import BenchlensError
from benchlens.logs.analysis import analyse
from benchlens.logs.records import NamedLog
from benchlens.logs.text import Log
from benchlens.settings import Pattern
from benchlens.table import FileNote


def read_logs(
    paths: Sequence[Path], patterns: Sequence[Pattern], *, keep: bool = False
) -> tuple[list[NamedLog], list[FileNote]]:
    """Return the logs and the files that are none. Only with `keep` does a log's text stay in memory."""
    logs: list[NamedLog] = []
    skipped: list[FileNote] = []
    for name, load in (file for path in paths for file in _files_under(path, skipped)):
        opener = partial(lambda load: Log(load()), load)
        open_log = cache(opener) if keep else opener
        if reason := (log := open_log()).why_not_a_log():
            skipped.append(FileNote(name, "unreadable", reason))
        else:
            logs.append(NamedLog(f"file{len(logs)}", name, analyse(log, patterns), open_log))
    if not logs:
        reasons = "".join(f"\n  {file.name}: {file.reason}" for file in skipped[:10])
        raise BenchlensError(f"No log was found in {', '.join(path.name for path in paths)}.{reasons}")
    return logs, skipped


def only_log(path: Path) -> Log:
    logs, _ = read_logs([path], [], keep=True)
    if len(logs) > 1:
        raise BenchlensError(f"{path.name} holds {len(logs)} logs. Name one of them.")
    return logs[0].open()


def _files_under(path: Path, skipped: list[FileNote]) -> Iterator[tuple[str, Callable[[], bytes]]]:
    from benchlens import readers  # slow to import, and stored logs do without it

    options = readers.Options()
    for place in readers.scan(path, options):
        reading = readers.read(place, options)
        yield from ((log.name, log.load) for log in reading.logs)
        is_named = path.is_file() and [note.outcome for note in reading.files] == ["not_results"]
        if is_named and path.stat().st_size <= readers.MAX_LOG_BYTES:
            yield path.name, path.read_bytes  # a file that the user names is a log, whatever its name
        else:
            skipped += [note for note in reading.files if note.outcome != "read"]
