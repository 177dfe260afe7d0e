"""The store at one version. All reading goes through a snapshot, so one answer never mixes versions."""

import dataclasses
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from cachetools import LRUCache, cached

from benchlens.history.git import GitRepositories
from benchlens.history.project import Chosen, Point, Project
from benchlens.history.selection import EVERYTHING, Selection
from benchlens.history.slices import SLICE_COLUMNS, Slice, build_history, jobs_at, pooled, slice_of
from benchlens.masking import masked, masked_params, masked_rows
from benchlens.settings import Settings
from benchlens.stats.history import History
from benchlens.stats.summary import Convention, convention_named
from benchlens.store import Provenance, Run, Storage, Where, schema_of
from benchlens.table import DIMENSIONS, FAILED, INDUCTOR, RESULT

T = TypeVar("T")

_SMALL, _SAMPLE = 256, 16
_HISTORY_BYTES_PER_CELL = 16
# A small frame's size is guessed, because asking pandas takes as long as a small query.
_GUESSED_CELLS, _FRAME_BYTES_PER_CELL = 100_000, 16
_ROW_FILTERS = [column for column in RESULT if column != "metric"]
_READERS = 2


class Cache:
    """Bounded in bytes. One thread computes what several are waiting for."""

    def __init__(self, megabytes: int) -> None:
        self.nbytes = megabytes << 20  # what it counts as, when it is kept in another cache
        self._entries: LRUCache[Hashable, Any] = LRUCache(self.nbytes, _size)
        remember = cached(self._entries, key=lambda key, _: key, condition=threading.Condition())
        self._get = remember(lambda _, compute: compute())

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        return cast(T, self._get(key, compute))


def _size(value: object) -> int:
    match value:
        case np.ndarray():
            return value.nbytes
        case pd.DataFrame() if value.size > _GUESSED_CELLS:
            return int(value.memory_usage().sum())
        case pd.DataFrame():
            return _SMALL + value.size * _FRAME_BYTES_PER_CELL
        case History():
            return value.status_codes.size * _HISTORY_BYTES_PER_CELL + _size(value.series)
        case dict():
            return _size(list(value.values()))
        case list() if len(value) > _SAMPLE and dataclasses.is_dataclass(value[0]):
            sample = value[:: len(value) // _SAMPLE]  # records of one kind, such as hundreds of alerts
            return _SMALL + sum(map(_size, sample)) * len(value) // len(sample)
        case list() | tuple():
            return _SMALL + sum(map(_size, value))
        case str() | bytes():
            return _SMALL + len(value)
        case _ if dataclasses.is_dataclass(value):
            return _size(list(vars(value).values()))
        case _:
            return int(getattr(value, "nbytes", _SMALL))


class Context:
    """An open store with its settings and caches: what outlives any one version of it."""

    def __init__(self, storage: Storage, settings: Settings, git: GitRepositories | None = None) -> None:
        self.storage, self.settings, self.git = storage, settings, git or GitRepositories(None, {})
        self.slices = Cache(megabytes=450)
        self.answers = Cache(megabytes=300)  # holds a year's overview and a comparison at once
        self.scans = Cache(megabytes=50)  # small and slow to redo, so kept apart from the churn of answers
        self.open_logs = Cache(megabytes=300)
        self.read_only = False
        self._newest: Snapshot | None = None
        self._lock = threading.Lock()

    def convention(self, name: str | None = None) -> Convention:
        return convention_named(name or self.settings.convention)

    def snapshot(self) -> "Snapshot":
        with self._lock:
            versions = self.storage.table.version(), self.git.version()
            if self._newest is None or (self._newest.version, self._newest.git_version) != versions:
                self._newest = Snapshot(self)
            return self._newest


class Snapshot:
    def __init__(self, context: Context, unstored: Sequence[Storage] = ()) -> None:
        """The runs of `unstored`, such as a folder given to `compare`, can be read but are not history."""
        self.context, self.settings = context, context.settings
        self._storages = [context.storage, *unstored]
        self.version = "+".join(storage.table.version() for storage in self._storages)
        self.git_version = context.git.version()  # commits take their order from git
        found = [storage.table.runs() for storage in self._storages]
        self._home = {
            run.revision: home for home, runs in zip(self._storages, found, strict=True) for run in runs
        }
        self._projects: dict[str, Project] = {}
        self.all_runs = found[0]
        runs = [run for run in self.all_runs if run.revision not in context.storage.table.damaged]
        self.runs = context.git.dated(runs)
        branches = {run.branch for run in runs} & {"main", "master"}
        if branches == {"master"} and "main_branch" not in self.settings.model_fields_set:
            self.settings = self.settings.model_copy(update={"main_branch": "master"})

    @cached_property
    def project_names(self) -> list[str]:
        return sorted({run.project for run in self.runs}, key=lambda name: (name != INDUCTOR, name))

    @cached_property
    def commits(self) -> set[str]:
        return {run.commit for run in self.runs}

    @property
    def damage(self) -> list[str]:
        damaged = self.context.storage.table.damaged
        return [words for revision, words in damaged.items() if revision in self._home]

    def holds_all_of(self, other: "Snapshot") -> bool:
        return other._home.keys() <= self._home.keys()

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        return self.context.answers.get((self.version, self.git_version, key), compute)

    def project(self, name: str) -> Project:
        if name not in self._projects:
            catalogue = self.catalogue[self.catalogue["project"] == name]
            runs = [run for run in self.runs if run.project == name]
            self._projects[name] = Project(name, catalogue, runs, self.settings)
        return self._projects[name]

    def projects(self, selection: Selection = EVERYTHING) -> list[Project]:
        wanted = selection.get("project")
        return [self.project(name) for name in self.project_names if wanted is None or name in wanted]

    def storage_of(self, run: Run) -> Storage:
        return self._home[run.revision]

    def rows(self, runs: Sequence[Run], where: Where, columns: Sequence[str]) -> pa.Table:
        """Return stored rows. They may hold secrets, which are masked here and in the catalogue."""
        if wanted := where.get("params"):  # the filter has them as they are shown
            stored = self._stored_series["params"].unique().to_pylist()
            where = {**where, "params": [text for text in stored if masked_params(text) in wanted]}
        homes = [(home, [run for run in runs if self.storage_of(run) is home]) for home in self._storages]
        parts = [home.table.rows(own, where, columns) for home, own in homes if own]
        return masked_rows(pa.concat_tables([schema_of(columns).empty_table(), *parts]))

    def failed_rows(self, run: Run, columns: Sequence[str]) -> pa.Table:
        """Return a run's failed rows. Asking for one run after another takes few queries."""
        rows = self.storage_of(run).table.rows_of(run, columns, {"status": [FAILED]})
        return masked_rows(rows.cast(schema_of(columns)))

    def provenance(self, run: Run) -> Provenance:
        """Return where a run came from. What is said of its files may quote a secret."""
        stored = self.storage_of(run).table.provenance(run)
        files = [dataclasses.replace(file, reason=masked(file.reason)) for file in stored.files]
        return Provenance(files=files, assumptions=list(map(masked, stored.assumptions)))

    def choose(self, project: Project, points: Sequence[Point], selection: Selection) -> Chosen:
        """Return the series within the filters. One on a result column keeps those that have such a row."""
        chosen = project.choose(selection)
        if not (where := selection.where(_ROW_FILTERS)):
            return chosen
        found = self.rows([run for point in points for run in point.runs], where, ["series_id"])
        keep = np.isin(project.ids[chosen.rows], found["series_id"].unique())
        return Chosen(chosen.rows[keep], None if chosen.suites is None else chosen.suites[keep])

    def history(
        self, project: Project, points: Sequence[Point], selection: Selection = EVERYTHING
    ) -> History:
        """Return the series within the filters at exactly these commits."""

        def build() -> History:
            with ThreadPoolExecutor(_READERS) as pool:
                slices = list(pool.map(self._slice_at, points))
            jobs = self.remember(("jobs", project.name, keys), lambda: jobs_at(project, points))
            return build_history(project, points, slices, jobs, self.choose(project, points, selection))

        keys = tuple(point.key for point in points)
        filters = tuple(selection.where([*DIMENSIONS, *_ROW_FILTERS]).items())
        return self.remember(("history", project.name, keys, filters), build)

    def _slice_at(self, point: Point) -> Slice:
        """Revisions never change, so a new night costs one read however long the history is."""

        def of_run(run: Run) -> Slice:
            columns = SLICE_COLUMNS + ["samples"] * run.has_samples
            return slice_of(self.storage_of(run).table.rows_of(run, columns))

        names = [run.name for run in point.runs]
        return self.context.slices.get(point.key, lambda: pooled(list(map(of_run, point.runs)), names))

    @cached_property
    def _stored_series(self) -> pa.Table:
        return pa.concat_tables(home.table.series() for home in self._storages)

    @cached_property
    def catalogue(self) -> pd.DataFrame:
        series: pd.DataFrame = masked_rows(self._stored_series).to_pandas()
        return series.sort_values("concrete", ascending=False).drop_duplicates("id")
