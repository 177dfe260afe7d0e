"""Logs as the viewer needs them: their names, matches, and the same model at another commit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from posixpath import commonpath, dirname

import pandas as pd

from benchlens.errors import BenchlensError
from benchlens.history import Point, Snapshot
from benchlens.logs.log_findings import logs_of, open_log
from benchlens.logs.log_series import config_of
from benchlens.logs.records import Analysis, Section
from benchlens.logs.reruns import Rerun
from benchlens.logs.text import Log, check_regex
from benchlens.logs.upstream_commands import reconstruct_command

MOST_MATCHES = 10_000


@dataclass(frozen=True, eq=False)
class BrowsedLog:
    key: str  # the digest of a stored log
    name: str
    analysis: Analysis
    open: Callable[[], Log]

    @property
    def file_name(self) -> str:
        """Its own name, as the plain text that it is read as."""
        return PurePosixPath(self.name).name.removesuffix(".gz")

    def section_at(self, line: int | None) -> Section | None:
        return next((one for one in self.analysis.sections if (line or 0) in one.lines), None)


def logs_at(snapshot: Snapshot, point: Point) -> list[BrowsedLog]:
    found = {
        log.stored.digest: BrowsedLog(
            log.stored.digest,
            log.stored.name,
            log.analysis,
            partial(open_log, snapshot, log.run, log.stored.digest),
        )
        for log in logs_of(snapshot, point.runs)
        if not log.analysis.is_torch_trace
    }
    return list(found.values())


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
    matches: list[tuple[str, int]] = []
    for log in logs:
        matches += [
            (log.key, int(line)) for line in log.open().search(query, regex)[: MOST_MATCHES - len(matches)]
        ]
    return matches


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
