"""Decide which run each row and log belongs to.

Facts come from the options, then run.json, then the records, then the path.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

from benchlens.readers.facts import Options, Stated
from benchlens.readers.parsed import RowOrigin
from benchlens.readers.scanning import Location
from benchlens.readers.typed_values import EPOCH
from benchlens.table import RUN_KEY

ResolvedRun = dict[str, Any]  # a value for each column of table.RUN
_Key = tuple[str, str, str, int]  # and for those of RUN_KEY


class RunResolver:
    """Resolves the origins of one location, and keeps a list of what it had to assume."""

    def __init__(self, place: Location, options: Options) -> None:
        self._home, self._project = place.home, options.series.get("project", "")
        self._files = {entry.name: (entry, part) for part in place.parts for entry in part.entries}
        self._given = Stated.by(options.facts).over(place.home.run_json)
        self.assumptions: list[str] = []
        self.time_assumed = False

    def lacks_commit(self, origins: Iterable[RowOrigin]) -> bool:
        known = self._given.commit or self._home.from_path.commit
        return not known and any(not origin.stated.commit for origin in origins)

    def resolve(self, origins: Sequence[RowOrigin], elsewhere: Sequence[RowOrigin]) -> list[ResolvedRun]:
        """Return each origin's run. `elsewhere` are records of the location that are not being read."""
        completed = list(map(_Neighbours([*origins, *elsewhere]).complete, origins))
        keys, members = list(map(self._key, completed)), defaultdict(list)
        for key, origin in zip(keys, completed, strict=True):
            members[key].append(origin)
        position = {commit: index for index, commit in enumerate(dict.fromkeys(key[1] for key in keys))}
        runs = {key: self._run(key, members[key], position[key[1]]) for key in members}
        if (told := self._given.commit) and len({origin.stated.commit for origin in origins} - {""}) > 1:
            self.assumptions.append(f"The records name several commits; all are filed under {told}, as told.")
        return [runs[key] for key in keys]

    def _key(self, origin: RowOrigin) -> _Key:
        given, stated, path, name = self._given, origin.stated, self._home.from_path, self._home.name
        facts = given.over(stated).over(path)
        run_id = facts.run_id or (name if self._home.marked else "")
        commit = facts.commit or run_id or name
        if not facts.commit:
            advice = "Give --commit or add a run.json."
            self.assumptions.append(f"No commit is stated, so {commit!r} stands for it. {advice}")
        has_own_id = not given.run_id and stated.run_id not in ("", stated.commit)
        repeat = "" if has_own_id else self._files[origin.source][1].repeat
        return self._project or origin.project, commit, (run_id or commit) + repeat, facts.attempt or 1

    def _run(self, key: _Key, origins: list[RowOrigin], position: int) -> ResolvedRun:
        facts = self._given.over(_agreed(origin.stated for origin in origins)).over(self._home.from_path)
        if not facts.run_time:
            self.time_assumed, name = True, self._home.name
            self.assumptions.append(f"No time is stated in {name!r}, so that of the newest file is used.")
            newest = max(self._files[origin.source][0].modified_ns for origin in origins)
            # The added microseconds keep the commits of one file in their order of appearance.
            facts = facts._replace(run_time=EPOCH + timedelta(microseconds=newest // 1000 + position))
        return facts._asdict() | dict(zip(RUN_KEY, key, strict=True))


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
