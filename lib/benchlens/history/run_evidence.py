"""The stored evidence of a commit, tied to the series that it is about, and how their environment changed.

Evidence names a model and some columns of a config at most, so it goes to the series of its run that fit.
"""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from benchlens import labels, readers
from benchlens.evidence import Evidence
from benchlens.history.points import Point
from benchlens.history.project import Project
from benchlens.history.selection import EVERYTHING, Selection
from benchlens.history.snapshot import Snapshot
from benchlens.masking import masked
from benchlens.readers.evidence import Environment, FactGroup
from benchlens.store.base import Run
from benchlens.store.evidence_files import EvidenceFiles
from benchlens.table import SERIES

E = TypeVar("E", bound=Evidence)
Facts = Mapping[FactGroup, Mapping[str, str]]

_FILE_ENDING = re.compile(r"(_rank_\d+)?([._]pt)?([._]trace)?\.[a-z]+(\.gz)?$", re.IGNORECASE)
_DELIMITER = re.compile(r"[\W_]")
_LATER_RANK = re.compile(r"_rank_[1-9][^/]*$")
_NAMED_IN_A_NOTE = 5
_FEW_MARKS = 4


class EnvironmentChange(NamedTuple):
    name: str
    base: str | None  # None when that side did not set it
    head: str | None


class _Config(NamedTuple):
    columns: dict[str, Any]
    series: dict[str, int]  # the id of each model's


class EvidenceOfRun:
    """The evidence of one run, whose attempts share it. Series are given by their id."""

    def __init__(self, snapshot: Snapshot, project: Project, attempts: Sequence[Run], *, alone: bool) -> None:
        """`alone` says that no other run of the commit has any of this one's configs."""
        self._snapshot, self._project, self._attempts, self._alone = snapshot, project, attempts, alone
        self.files = _files_of(snapshot, attempts[0])
        self._fitting = cache(lambda *stated: [one for one in self._configs if _fits(stated, one.columns)])

    def owner(self, source: str, config: Mapping[str, str], model: str) -> int | None:
        """Return the series that a file measured. If it could be of several, it explains none."""
        series = self._nearest(source, self._series_of(config, model))
        return series[0] if len(series) == 1 else None

    def by_file_name(self, kind: type[E]) -> dict[int, E]:
        """Return each series' newest piece, of a kind whose files are named after their model."""
        found = {}
        for piece in self.files.read(kind):
            stem = _FILE_ENDING.sub("", piece.source).removesuffix("/trace")
            model = self._model_named_in(stem)
            named = readers.config_from_name(stem.removesuffix(_file_safe(model)).rstrip("_-."))
            # The harness's default prefix, "inductor", is no more than a guess at the backend.
            series = self.owner(piece.source, (named if "device" in named else {}) | piece.config, model)
            if series is not None and not _LATER_RANK.search(piece.source):
                found[series] = piece
        return found

    def environments(self, models: Collection[str] | None) -> Iterable[tuple[int, FactGroup, dict[str, str]]]:
        """Yield the series of these models with each group of facts that they ran under, oldest first."""
        for piece in self.files.read(Environment):
            facts, own = piece.facts, set(piece.models or self._models.values())
            for model in own if models is None else own.intersection(models):
                series = self._series_of(piece.config, model)
                for one in self._nearest(piece.source, series) if piece.models else series:
                    yield one, piece.group, facts

    @cached_property
    def _configs(self) -> list[_Config]:
        project = self._project
        every = self._snapshot.remember(("series by config", project.name), lambda: _configs_of(project))
        return [every[one] for one in every.keys() & {one for run in self._attempts for one in run.configs}]

    @cached_property
    def _models(self) -> dict[str, str]:
        """The run's models, by their name in a file's."""
        return {_file_safe(name): name for name in {name for one in self._configs for name in one.series}}

    @cached_property
    def _sources(self) -> dict[int, set[str]]:
        """The files that each series' results came from. It takes a query, so only doubt asks for it."""
        rows = self._snapshot.rows(self._attempts, {}, ["series_id", "source"])
        sources = defaultdict(set)
        for row in rows.group_by(rows.column_names).aggregate([]).to_pylist():
            sources[row["series_id"]].add(row["source"])
        return dict(sources)

    def _series_of(self, config: Mapping[str, str], model: str) -> list[int]:
        series = [one.series[model] for one in self._fitting(*config.items()) if model in one.series]
        return series if self._alone else [one for one in series if one in self._sources]

    def _nearest(self, file: str, series: list[int]) -> list[int]:
        """Of series that fit equally, return those whose results lie closest to the evidence's file."""
        if len(series) < 2:
            return series
        closeness = {
            one: max(_shared_start(file, source) for source in self._sources[one])
            for one in series
            if one in self._sources
        }
        return [one for one in closeness if closeness[one] == max(closeness.values())]

    def _model_named_in(self, stem: str) -> str:
        """Return the model whose name a file's ends in. Where a run has one model, any file is its."""
        starts = [0, *(delimiter.end() for delimiter in _DELIMITER.finditer(stem))]
        for start in starts:  # the longest first: hf_T5 before T5
            if model := self._models.get(stem[start:]):
                return model
        # A name that gives a config is the harness's, and so is of some other model.
        is_free = "device" not in readers.config_from_name(stem)
        return next(iter(self._models.values())) if is_free and len(self._models) == 1 else ""


def evidence_at(snapshot: Snapshot, project: Project, point: Point) -> list[EvidenceOfRun]:
    """Return the evidence of each run of a commit, oldest run first."""
    attempts: dict[str, list[Run]] = {}
    for run in point.runs:
        attempts[run.run_id] = [*attempts.pop(run.run_id, []), run]
    found = []
    for run_id, own in attempts.items():
        elsewhere = {config for run in point.runs if run.run_id != run_id for config in run.configs}
        alone = all(elsewhere.isdisjoint(run.configs) for run in own)
        found.append(EvidenceOfRun(snapshot, project, own, alone=alone))
    return found


def evidence_version(snapshot: Snapshot, points: Sequence[Point]) -> Hashable:
    """Return a key for caches. Evidence can be added without changing the version of the store."""
    return tuple(tuple(_files_of(snapshot, run).names()) for point in points for run in point.runs)


def environment_changes(
    snapshot: Snapshot, project: Project, base: Point, head: Point, selection: Selection = EVERYTHING
) -> list[EnvironmentChange]:
    """Return what differs for the series within the filters, first what holds for most of them."""
    changes = changes_by_series(snapshot, project, base, head)
    if not changes:
        return []
    return most_common(changes.get(one, []) for one in project.ids[project.choose(selection).rows].tolist())


def changes_by_series(
    snapshot: Snapshot, project: Project, base: Point, head: Point
) -> dict[int, list[EnvironmentChange]]:
    old, new = (_facts_at(snapshot, project, point) for point in (base, head))
    return {one: differences(old[one], new[one]) for one in old.keys() & new.keys() if old[one] != new[one]}


def differences(base: Facts, head: Facts) -> list[EnvironmentChange]:
    """Compare the groups that both sides have. That a side says nothing of a group is no change.

    Stored facts are shown through this alone, so it masks them. A token that was only renewed is no change.
    """
    changes = []
    for group in (group for group in FactGroup if group in base and group in head):
        old, new = base[group], head[group]
        # The other groups list all that is set, but producers say more or less of a runner.
        names = old.keys() & new.keys() if group == FactGroup.RUNNER else old.keys() | new.keys()
        for name in sorted(name for name in names if old.get(name) != new.get(name)):
            before, after = (masked(side[name], name) if name in side else None for side in (old, new))
            if before != after:
                changes.append(EnvironmentChange(masked(name), before, after))
    return list(dict.fromkeys(changes))


def most_common(changes: Iterable[Sequence[EnvironmentChange]]) -> list[EnvironmentChange]:
    return [change for change, _ in Counter(change for own in changes for change in own).most_common()]


def environment_note(changes: Sequence[EnvironmentChange]) -> str:
    return f"The environment differs: {_in_words(changes)}." if changes else ""


def _in_words(changes: Sequence[EnvironmentChange]) -> str:
    words = (f"{name} {base or 'not set'} → {head or 'not set'}" for name, base, head in changes)
    return labels.listed(words, _NAMED_IN_A_NOTE)


def environment_marks(
    snapshot: Snapshot, project: Project, commits: pd.DataFrame, series: Mapping[str, str]
) -> pd.DataFrame:
    """Return the commit, time and note for each of `commits` at which the series' environment is new."""
    # Looked up by its columns, as its suite may be shown as the name of a group of models.
    chosen = project.choose(Selection.of(**{column: series[column] for column in SERIES}))
    series_id, shown = next(iter(project.ids[chosen.rows].tolist()), 0), set(commits["commit"])
    known: list[tuple[Point, Facts]] = []
    for point in project.points:
        if point.commit in shown:
            facts = _facts_at(snapshot, project, point, [series["model"]]).get(series_id)
            if facts:
                # A run that says nothing of a group must not hide a change between its neighbours.
                known.append((point, {**known[-1][1], **facts} if known else facts))
    steps = [(point, differences(before, after)) for (_, before), (point, after) in pairwise(known)]
    # A nightly build of a dependency, or a pool of unlike runners, would mark every point.
    times_changed = Counter(change.name for _, changes in steps for change in changes)
    routine = {name for name, count in times_changed.items() if count > max(_FEW_MARKS, len(steps) / 2)}
    marks = [
        (point.commit, point.time, _in_words(news))
        for point, changes in steps
        if (news := [change for change in changes if change.name not in routine])
    ]
    return pd.DataFrame(marks, columns=["commit", "time", "note"]).astype({"time": commits["time"].dtype})


def _facts_at(
    snapshot: Snapshot, project: Project, point: Point, models: Collection[str] | None = None
) -> Mapping[int, Facts]:
    facts: dict[int, dict[FactGroup, Mapping[str, str]]] = defaultdict(dict)
    for run in evidence_at(snapshot, project, point):
        for series, group, own in run.environments(models):
            facts[series][group] = own
    return facts


def _files_of(snapshot: Snapshot, run: Run) -> EvidenceFiles:
    return EvidenceFiles(snapshot.storage_of(run).folder, run.commit, run.run_id)


def _configs_of(project: Project) -> dict[int, _Config]:
    rows = zip(project.configs.index.tolist(), labels.records(project.configs), strict=True)
    configs = {config: _Config(columns, {}) for config, columns in rows}
    columns = (project.series[name].tolist() for name in ("config_id", "model", "id"))
    for config, model, series in zip(*columns, strict=True):
        configs[config].series[model] = series
    return configs


def _shared_start(one: str, other: str) -> int:
    """Count characters, not folders: try1_compilation_metrics.csv is nearer try1.csv than try2.csv."""
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071


def _file_safe(model: str) -> str:
    return re.sub(r"[/\\]", "_", model)


def _fits(stated: Iterable[tuple[str, str]], config: Mapping[str, str]) -> bool:
    """A series' params may hold more than its own records state, such as its folder."""
    return all(
        config[column] == value or (column == "params" and _has_settings(config[column], value))
        for column, value in stated
    )


def _has_settings(params: str, wanted: str) -> bool:
    try:
        settings = json.loads(params)
        return all(settings.get(name) == value for name, value in json.loads(wanted).items())
    except (ValueError, AttributeError):  # params can be set to any text
        return False
