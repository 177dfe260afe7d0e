"""Decide which run each row and log belongs to.

Facts come from the options, then run.json, then the records, then the path.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from benchlens.readers.facts import Options, RunFolder, Stated
from benchlens.readers.parsed import RowOrigin
from benchlens.readers.scanning import Part
from benchlens.readers.typed_values import EPOCH

ResolvedRun = dict[str, Any]  # a value for each column of table.RUN


class _Key(NamedTuple):
    project: str
    commit: str
    run_id: str
    attempt: int


class RunResolver:
    """Resolves the origins of one location, and keeps a list of what it had to assume."""

    def __init__(self, home: RunFolder, options: Options, parts: Sequence[Part]) -> None:
        self._home = home
        self._modified_ns = {entry.name: entry.modified_ns for part in parts for entry in part.entries}
        self._repeat = {entry.name: part.repeat for part in parts for entry in part.entries}
        self._given = Stated.by(options.facts).over(home.run_json)
        self._project = options.series.get("project", "")
        self.assumptions: dict[str, None] = {}  # an ordered set
        self.time_assumed = False

    def lacks_commit(self, origins: Iterable[RowOrigin]) -> bool:
        known = self._given.commit or self._home.from_path.commit
        return not known and any(not origin.stated.commit for origin in origins)

    def resolve(self, origins: Sequence[RowOrigin], elsewhere: Sequence[RowOrigin] = ()) -> list[ResolvedRun]:
        """Return each origin's run. `elsewhere` are records of the location that are not being read."""
        neighbours = _Neighbours([*origins, *elsewhere])
        completed = [neighbours.complete(origin) for origin in origins]
        keys = [self._key(origin) for origin in completed]
        members = defaultdict(list)
        for key, origin in zip(keys, completed, strict=True):
            members[key].append(origin)
        commits = dict.fromkeys(key.commit for key in members)
        position = {commit: index for index, commit in enumerate(commits)}
        runs = {key: self._run(key, members[key], position[key.commit]) for key in members}
        if self._given.commit and len({origin.stated.commit for origin in origins} - {""}) > 1:
            self._assume(
                f"The records name several commits; all are filed under {self._given.commit}, as told."
            )
        return [runs[key] for key in keys]

    def _key(self, origin: RowOrigin) -> _Key:
        given, stated, path, name = self._given, origin.stated, self._home.from_path, self._home.name
        commit = given.commit or stated.commit or path.commit
        run_id = given.run_id or stated.run_id or path.run_id or (name if self._home.marked else "")
        if not commit:
            commit = run_id or name
            self._assume(
                f"No commit is stated, so {commit!r} stands for it. Give --commit or add a run.json."
            )
        run_id = run_id or commit
        if given.run_id or stated.run_id in ("", stated.commit):  # records with an id of their own keep it
            run_id += self._repeat[origin.source]
        attempt = given.attempt or stated.attempt or path.attempt or 1
        return _Key(self._project or origin.project, commit, run_id, attempt)

    def _run(self, key: _Key, origins: list[RowOrigin], position: int) -> ResolvedRun:
        facts = self._given.over(_agreed(origin.stated for origin in origins)).over(self._home.from_path)
        time = facts.run_time or self._file_time(origins, position)
        dated = {"commit_time": facts.commit_time, "run_time": time}
        return key._asdict() | dated | {"branch": facts.branch, "trigger": facts.trigger}

    def _file_time(self, origins: list[RowOrigin], position: int) -> datetime:
        self.time_assumed = True
        self._assume(f"No time is stated in {self._home.name!r}, so that of the newest file is used.")
        newest = max(self._modified_ns[origin.source] for origin in origins)
        # The added microseconds keep the commits of one file in their order of appearance.
        return EPOCH + timedelta(microseconds=newest // 1000 + position)

    def _assume(self, sentence: str) -> None:
        self.assumptions[sentence] = None


class _Neighbours:
    """Gives the files that name no project or run, such as logs and plans, those of the records nearby."""

    def __init__(self, origins: Sequence[RowOrigin]) -> None:
        self._projects: dict[str | None, set[str]] = defaultdict(set)
        self._records: dict[tuple[str, str | None], list[RowOrigin]] = defaultdict(list)
        self._commits_of_run: dict[str, set[str]] = defaultdict(set)
        self._sources_with_runs = {origin.source for origin in origins if origin.stated.run_id}
        self._found: dict[tuple[str, str, str], Stated] = {}
        for origin in filter(lambda origin: origin.project, origins):
            for scope in _scopes(origin):
                self._projects[scope].add(origin.project)
                if origin.stated.commit or origin.stated.run_id:
                    self._records[origin.project, scope].append(origin)
            if origin.stated.commit:
                self._commits_of_run[origin.stated.run_id].add(origin.stated.commit)

    def complete(self, origin: RowOrigin) -> RowOrigin:
        if not origin.project:
            projects = next(filter(None, (self._projects[scope] for scope in _scopes(origin))), set())
            origin = origin._replace(project=_only(projects))
        if origin.stated.commit:
            return origin
        if origin.stated.run_id:
            return origin._replace(stated=self._with_commit(origin.stated))
        if origin.stated.run_time and origin.source in self._sources_with_runs:
            return origin  # the first of a table's several times is a run too
        place = origin.project, _scopes(origin)[0], origin.platform
        if place not in self._found:
            self._found[place] = self._run_beside(origin)
        return origin._replace(stated=origin.stated.over(self._found[place]))

    def _with_commit(self, stated: Stated) -> Stated:
        return stated._replace(commit=stated.commit or _only(self._commits_of_run[stated.run_id]))

    def _run_beside(self, origin: RowOrigin) -> Stated:
        records = next(filter(None, (self._records[origin.project, scope] for scope in _scopes(origin))), [])
        # Android and iOS are separate workflows, whose files often land in one folder.
        records = [record for record in records if record.platform == origin.platform] or records
        facts = [self._with_commit(record.stated) for record in records]
        if len({(stated.commit, stated.run_id, stated.attempt or 1) for stated in facts}) == 1:
            return _agreed(facts)
        if _only({stated.commit for stated in facts}):
            return _agreed(facts)._replace(run_id="", attempt=None, trigger="")
        return Stated()


def _scopes(origin: RowOrigin) -> tuple[str, None]:
    """Return where to look, nearest first: the file's directory, then the whole location."""
    return origin.source.rpartition("/")[0], None


def _only(texts: set[str]) -> str:
    return next(iter(texts)) if len(texts) == 1 else ""


def _agreed(facts: Iterable[Stated]) -> Stated:
    """Return one set of facts for the records of a run: the least of each, so the earliest time."""
    fields = zip(*facts, Stated(), strict=True)
    return Stated._make(min(filter(None, values), default=values[-1]) for values in fields)
