"""Logs as the command and the viewer need them: from files, by name, searched, and at another commit."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from posixpath import commonpath, dirname

import pandas as pd

from benchlens import readers
from benchlens.errors import BenchlensError
from benchlens.logs.commands import Rerun, reconstruct_command
from benchlens.logs.records import Section, config_of
from benchlens.logs.stored import BrowsedLog
from benchlens.logs.text import Log, check_regex
from benchlens.table import FileNote

MOST_MATCHES = 10_000


def logs_under(paths: Sequence[Path], skipped: list[FileNote]) -> Iterator[tuple[str, Log]]:
    """Yield the logs in these files, folders and zips one at a time. Add all other files to `skipped`."""
    found = False
    for name, data in (file for path in paths for file in _files_under(path, skipped)):
        log = Log(data)
        if reason := log.why_not_a_log():
            skipped.append(FileNote(name, "unreadable", reason))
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


def _files_under(path: Path, skipped: list[FileNote]) -> Iterator[tuple[str, bytes]]:
    options = readers.Options()
    for place in readers.scan(path, options):
        reading = readers.read(place, place.parts, options)
        yield from ((log.name, log.load()) for log in reading.logs)
        is_named = path.is_file() and [note.outcome for note in reading.files] == ["not_results"]
        if is_named and path.stat().st_size <= readers.MAX_LOG_BYTES:
            yield path.name, path.read_bytes()  # a file that the user names is a log, whatever its name
        else:
            skipped += [note for note in reading.files if note.outcome != "read"]


def short_names(logs: Sequence[BrowsedLog]) -> dict[str, str]:
    """Return each log's name by its key, without the folders that all share. Equal names are numbered."""
    shared = commonpath([dirname(log.name) for log in logs])
    names = [log.name.removeprefix(f"{shared}/") for log in logs]
    repeats = [names[:place].count(name) for place, name in enumerate(names)]
    return {
        log.key: f"{name} ({repeat + 1})" if repeat else name
        for log, name, repeat in zip(logs, names, repeats, strict=True)
    }


def search(logs: Sequence[BrowsedLog], query: str, *, regex: bool) -> list[tuple[str, int]]:
    """Return the log key and line of the first MOST_MATCHES matches."""
    found = ((log.key, line) for log in logs for line in log.open().search(query, regex))
    return list(islice(found, MOST_MATCHES))


def pattern_hits(logs: Sequence[BrowsedLog], regex: str, most: int) -> tuple[int, pd.DataFrame]:
    """Return how many lines a team's pattern would match, and the `file`, `line` and `text` of the first."""
    check_regex(regex)
    if Log(b"\n").matching(regex).size:
        raise BenchlensError("This expression matches an empty line, so it would match every failure.")
    count = 0
    hits: list[tuple[str, int, str]] = []
    for log in logs:
        text = log.open()
        numbers = text.matching(regex)
        count += len(numbers)
        hits += [(log.key, line.number, line.text) for line in text.lines(numbers[: most - len(hits)])]
    return count, pd.DataFrame(hits, columns=["file", "line", "text"])


def same_section(logs: Sequence[BrowsedLog], section: Section) -> tuple[BrowsedLog, Section] | None:
    """Find where other logs run the same model in the same way."""
    same = ((log, one) for log in logs for one in log.analysis.sections if one.identity == section.identity)
    return next(same, None) if section.model else None


def command_for(section: Section, project: str) -> Rerun:
    if section.command or not section.model:
        return Rerun(section.command, reconstructed=False)
    series = config_of(section) | {"project": project, "model": section.model}
    return Rerun(reconstruct_command(series, section.target), reconstructed=True)
