"""The stored evidence of a commit, tied to the series that it is about, and how their environment changed.

Evidence names a model and some columns of a config at most, so it goes to the series of its run that fit.
"""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import pairwise
from statistics import median
from typing import Any, Generic, NamedTuple, TypeVar

import pandas as pd

from benchlens import labels
from benchlens.evidence import CacheUse, Environment, Evidence, FactGroup
from benchlens.history.project import Point, Project
from benchlens.history.selection import EVERYTHING, Selection
from benchlens.history.snapshot import Snapshot
from benchlens.masking import masked
from benchlens.store import Run
from benchlens.store.evidence_files import EvidenceFiles
from benchlens.table import SERIES

E = TypeVar("E", bound=Evidence)
Facts = Mapping[FactGroup, Mapping[str, str]]

_FILE_ENDING = re.compile(r"(_rank_\d+)?([._]pt)?([._]trace)?\.[a-z]+(\.gz)?$", re.IGNORECASE)
_WORD_START = re.compile(r"^|[\W_]")
_LATER_RANK = re.compile(r"_rank_[1-9][^/]*$")
_NAMES_A_FOLDER = ("backend", "device", "dtype", "mode")
_NAMED_IN_A_NOTE = 5
_FEW_MARKS = 4


class EnvironmentChange(NamedTuple):
    name: str
    base: str | None  # None when that side did not set it
    head: str | None


class Stored(NamedTuple, Generic[E]):
    piece: E
    files: EvidenceFiles  # where its attachments are


class _Config(NamedTuple):
    columns: dict[str, Any]
    series: dict[str, int]  # the id of each model's


class EvidenceOfRun:
    """The evidence of one run, whose attempts share it. Series are given by their id."""

    def __init__(self, snapshot: Snapshot, project: Project, point: Point, run_id: str) -> None:
        self._snapshot, self._project = snapshot, project
        self._attempts = [run for run in point.runs if run.run_id == run_id]
        self._config_ids = {config for run in self._attempts for config in run.configs}
        self._alone = all(
            self._config_ids.isdisjoint(run.configs) for run in point.runs if run.run_id != run_id
        )
        self._fitting = cache(lambda *stated: [one for one in self._configs if _fits(stated, one.columns)])
        self.files = _files_of(snapshot, self._attempts[0])

    def series_of(self, file: str, config: Mapping[str, str], model: str) -> list[int]:
        """Return the series that fit and, of several, those whose results lie closest to the file."""
        series = [one.series[model] for one in self._fitting(*config.items()) if model in one.series]
        if self._alone and (len(series) < 2 or not file):
            return series
        # Characters count, not folders: try1_compilation_metrics.csv is nearer try1.csv than try2.csv.
        closeness = {
            one: max(len(os.path.commonprefix([file, source])) for source in self._sources[one])  # noqa: RUF071
            for one in series
            if one in self._sources
        }
        return [one for one in closeness if closeness[one] == max(closeness.values())]

    def owner(self, file: str, config: Mapping[str, str], model: str) -> list[int]:
        """A measurement is of one series. If it could be of several, it explains none."""
        series = self.series_of(file, config, model)
        return series if len(series) == 1 else []

    def named_in(self, piece: Evidence) -> list[int]:
        """Return the owner of a file whose name ends in its model's, or that lies in a folder named so."""
        from benchlens.readers import config_from_name  # late, as a comparison needs no reader

        *folders, stem = _FILE_ENDING.sub("", piece.source).split("/")
        backends = sorted({one.columns["backend"] for one in self._configs} - {""}, key=len)
        if ending := [backend for backend in backends if stem.endswith(f"_{backend}")][-1:]:
            stem = stem if stem in self.models else stem.removesuffix(f"_{ending[0]}")  # mv3_xnnpack_q8.pte
        paths = ("/".join([*folders, stem][:depth]) for depth in range(len(folders) + 1, 0, -1))
        # Earlier starts come first, and so hf_T5 before T5.
        ends = ((path, path[at.end() :]) for path in paths for at in _WORD_START.finditer(path))
        path, name = next((end for end in ends if end[1] in self.models), (stem, ""))
        model = self.models.get(name, "")
        # Where a run has one model, any file is its. But a name that gives a config is of some other model.
        if not model and len(self.models) == 1 and "device" not in config_from_name(stem):
            [model] = self.models.values()
        named = config_from_name(path.removesuffix(name).rstrip("_-."))
        words = {*folders, *ending} - {self._project.name}
        by_folder = (
            {column: one.columns[column] for column in _NAMES_A_FOLDER if one.columns[column] in words}
            for one in self._configs
            if model in one.series
        )
        # The harness's default prefix, "inductor", is no more than a guess at the backend.
        config = (named if "device" in named else max(by_folder, key=len, default={})) | piece.config
        if piece.of_any_device and (len(backends) < 2 or "backend" in config):
            return self.series_of("", config, model)
        return self.owner(piece.source, config, model)

    @cached_property
    def _configs(self) -> list[_Config]:
        project = self._project
        every = self._snapshot.remember(("series by config", project.name), lambda: _configs_of(project))
        return [every[one] for one in every.keys() & self._config_ids]

    @cached_property
    def models(self) -> dict[str, str]:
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


def evidence_at(snapshot: Snapshot, project: Project, point: Point) -> list[EvidenceOfRun]:
    """Return the evidence of each run of a commit, oldest run first."""
    newest_first = dict.fromkeys(run.run_id for run in reversed(point.runs))
    return [EvidenceOfRun(snapshot, project, point, run_id) for run_id in reversed(newest_first)]


def by_file_name(runs: Iterable[EvidenceOfRun], kind: type[E]) -> dict[int, list[Stored[E]]]:
    """Return each series' pieces, oldest first, of a kind that has a file for each model."""
    found = defaultdict(list)
    for run in runs:
        for piece in sorted(run.files.read(kind), key=lambda piece: getattr(piece, "began", 0)):
            for series in [] if _LATER_RANK.search(piece.source) else run.named_in(piece):
                found[series].append(Stored(piece, run.files))
    return dict(found)


def warmer_sides(snapshot: Snapshot, project: Project, base: Point, head: Point) -> dict[int, int]:
    """Return the series whose sides drew unlike on the compile cache: 1 where head drew more, else -1."""
    old, new = (
        {series: median(one.piece.share for one in own) for series, own in side.items()}
        for side in (by_file_name(evidence_at(snapshot, project, point), CacheUse) for point in (base, head))
    )
    return {
        one: 1 if new[one] > old[one] else -1
        for one in old.keys() & new.keys()
        if bool(old[one]) != bool(new[one]) or abs(old[one] - new[one]) >= 0.5
    }


def evidence_version(snapshot: Snapshot, points: Sequence[Point]) -> Hashable:
    """Return a key for caches. Evidence can be added without changing the version of the store."""
    return tuple(tuple(_files_of(snapshot, run).names()) for point in points for run in point.runs)


def environment_changes(
    snapshot: Snapshot, project: Project, base: Point, head: Point, selection: Selection = EVERYTHING
) -> list[EnvironmentChange]:
    """Return what differs for the series within the filters, first what holds for most of them."""
    changes = changes_by_series(snapshot, project, base, head)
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
    for point in (point for point in project.points if point.commit in shown):
        if facts := _facts_at(snapshot, project, point, series["model"]).get(series_id):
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


def _facts_at(snapshot: Snapshot, project: Project, point: Point, only: str = "") -> Mapping[int, Facts]:
    """Return the newest facts of each series, or of those of one model."""
    facts: dict[int, dict[FactGroup, Mapping[str, str]]] = defaultdict(dict)
    for run in evidence_at(snapshot, project, point):
        for piece in run.files.read(Environment):
            for model in (one for one in piece.models or run.models.values() if only in ("", one)):
                for series in run.series_of(piece.source if piece.models else "", piece.config, model):
                    facts[series][piece.group] = piece.facts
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
