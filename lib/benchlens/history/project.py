"""One project at one version of the store: its series, and its commits with the runs that speak for them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchlens.history.selection import Selection
from benchlens.settings import Settings
from benchlens.stats.history import Flags, Ints
from benchlens.stats.pools import resolve_pools
from benchlens.store import Run, id_of
from benchlens.table import CONFIG, DIMENSIONS, ON_DEMAND, RANGE, RUN, SERIES

_RECENT = 31
# A weekly config is in few of the recent commits, so older ones that ran it are added.
_ENOUGH_RUNS, _MOST_EXTRA, _FURTHEST = 20, 31, 400

_WHOLE_RUN = 0.9  # of the series in the regular run before


@dataclass(frozen=True, eq=False)
class Point:
    commit: str
    branch: str
    time: datetime
    title: str
    runs: tuple[Run, ...]  # oldest first
    parts: tuple["Point", ...] = ()  # the commits of a range, whose `commit` is FIRST..LAST

    @cached_property
    def key(self) -> tuple[str, ...]:
        return tuple(run.revision for run in self.runs)

    @cached_property
    def commits(self) -> set[str]:
        return {run.commit for run in self.runs}

    @property
    def each_commit(self) -> tuple["Point", ...]:
        return self.parts or (self,)

    @cached_property
    def configs(self) -> set[int]:
        """The ids of the configs that reported."""
        return {config for run in self.runs for config, counts in run.configs.items() if any(counts)}

    @property
    def each_run(self) -> list["Point"]:
        """A point for each separate run, with its attempts; only itself where no config ran twice."""
        if self.parts:
            return [run for part in self.parts for run in part.each_run]
        names = dict.fromkeys(run.name for run in self.runs)
        parts = [replace(self, runs=tuple(run for run in self.runs if run.name == name)) for name in names]
        return parts if sum(len(part.configs) for part in parts) > len(self.configs) else [self]

    @property
    def series_count(self) -> int:
        return sum(sum(counts) for run in self.runs for counts in run.configs.values())

    @property
    def on_demand(self) -> bool:
        return all(run.trigger == ON_DEMAND for run in self.runs)

    @property
    def has_failures(self) -> bool:
        return any(failed for run in self.runs for _, failed in run.configs.values())

    @property
    def job_failed(self) -> bool:
        return any(log.job_failed for run in self.runs for log in run.logs)

    def precedes(self, base: "Point", main_branch: str) -> bool:
        """Whether as head it would read backwards. A branch may well be older than a base on main."""
        return self.time < base.time and self.branch in (base.branch, main_branch)


def points_of(runs: Iterable[Run], settings: Settings) -> list[Point]:
    """Group one project's runs by commit, ordered by commit time, else by the first run's time."""
    by_commit = groupby(sorted(runs, key=lambda run: run.commit), lambda run: run.commit)
    points = [_point(list(group), settings) for _, group in by_commit]
    return sorted(points, key=lambda point: (point.time, point.runs[0].run_time))


def recent(points: Sequence[Point], configs: set[int]) -> list[Point]:
    """Return the last commits, and as many older ones as the rarer of these configs need."""
    chosen = list(points[-_RECENT:])
    runs = Counter(config for point in chosen for config in point.configs)
    for point in reversed(points[-_FURTHEST:-_RECENT]):
        rare = {config for config in configs if runs[config] < _ENOUGH_RUNS}
        if not rare or len(chosen) == _RECENT + _MOST_EXTRA:
            break
        if rare & point.configs:
            chosen.insert(0, point)
            runs.update(point.configs)
    return chosen


def as_one(points: Sequence[Point]) -> Point:
    """Return a range of commits, oldest first, as one side. Each of its runs is a measurement."""
    if len(points) == 1:
        return points[0]
    name, runs = f"{points[0].commit}{RANGE}{points[-1].commit}", [run for one in points for run in one.runs]
    return replace(points[-1], commit=name, title="", runs=tuple(runs), parts=tuple(points))


def commits_frame(points: Sequence[Point]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "commit": pd.array([point.commit for point in points], "str"),
            "branch": pd.array([point.branch for point in points], "str"),
            "time": pd.to_datetime([point.time for point in points], utc=True).as_unit("us"),
            "on_demand": pd.array([point.on_demand for point in points], bool),
        }
    )


def _point(runs: list[Run], settings: Settings) -> Point:
    def place(run: Run) -> tuple[datetime, int, str]:
        """A later attempt is newer than an earlier one, whatever its files' times say."""
        tries = [other for other in runs if other.run_id == run.run_id and other.attempt <= run.attempt]
        return max(other.run_time for other in tries), run.attempt, run.run_id

    runs = sorted(runs, key=place)
    branches = [settings.branch_of(run.branch) for run in runs]
    stated = [run.commit_time for run in runs if run.commit_time]
    return Point(
        commit=runs[0].commit,
        branch=settings.main_branch if settings.main_branch in branches else branches[0],
        time=min(stated or [run.run_time for run in runs]),
        title=next((run.title for run in runs if run.title), ""),
        runs=tuple(runs),
    )


class Chosen(NamedTuple):
    """Series by position. A model that is chosen through a group has the group's name as its suite."""

    rows: Ints
    suites: "pd.Series[str] | None" = None


class Project:
    def __init__(self, name: str, catalogue: pd.DataFrame, runs: Sequence[Run], settings: Settings) -> None:
        self.name, self.runs, self.settings = name, runs, settings
        self.catalogue = catalogue  # as stored: with pool entries, and without what only they imply
        pools = [] if catalogue["concrete"].all() else resolve_pools(catalogue)
        self.pool_ids = np.array([pool for pool, _ in pools], np.int64)
        implied = [
            covered | {"id": _id(covered, SERIES), "config_id": _id(covered, CONFIG)} for _, covered in pools
        ]
        series = catalogue[[*SERIES, "id", "config_id"]]
        if implied:
            own = series[~series["id"].isin(self.pool_ids)]
            series = pd.concat([own, pd.DataFrame(implied)]).drop_duplicates("id")
        order = pc.sort_indices(
            pa.table({column: series[column] for column in SERIES}),
            [(column, "ascending") for column in [*CONFIG, "model"]],
        )
        self.series = series.take(order.to_numpy()).reset_index(drop=True)
        self.ids = pd.Index(self.series["id"])
        # What each of `pool_ids` covers.
        self.pool_rows = self.ids.get_indexer(pd.Index([covered["id"] for covered in implied], dtype="int64"))

    @cached_property
    def points(self) -> list[Point]:
        return points_of(self.runs, self.settings)

    @cached_property
    def main(self) -> list[Point]:
        return [point for point in self.points if point.branch == self.settings.main_branch]

    @cached_property
    def spot_checks(self) -> set[str]:
        """The main branch's commits that ran only on demand, and only part of what a regular run does."""
        found, usual = set(), 0
        for point in self.main:
            if not point.on_demand:
                usual = point.series_count
            elif point.series_count < _WHOLE_RUN * usual:
                found.add(point.commit)
        return found

    @cached_property
    def configs(self) -> pd.DataFrame:
        """The config columns, indexed by config id."""
        return self.series.drop_duplicates("config_id").set_index("config_id")[CONFIG]

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """The model groups that have members here. A real suite of the same name goes first."""
        models, suites = set(self.series["model"].unique()), set(self.series["suite"].unique())
        groups = self.settings.groups.items()
        return {name: members for name, members in groups if name not in suites and models & set(members)}

    def points_in(self, selection: Selection) -> list[Point]:
        """Return the commits in range, each with only the runs that the filters allow."""
        points, where = self.points, selection.where(RUN[1:])
        if where:
            place = {point.commit: point for point in points}
            narrowed = points_of([run for run in self.runs if self._allows(where, run)], self.settings)
            points = [replace(place[point.commit], runs=point.runs) for point in narrowed]
            points.sort(key=lambda point: point.time)
        return [point for point in points if selection.covers(point.time)]

    def timeline(self, selection: Selection) -> list[Point]:
        """Return `points_in`, on the main branch unless the filters name another."""
        points = self.points_in(selection)
        if selection.where(["branch", "commit", "run_id"]):
            return points
        return [point for point in points if point.branch == self.settings.main_branch]

    def regular_points(self, selection: Selection) -> list[Point]:
        """Return the timeline without its spot checks; failing that, whatever there is."""
        timeline = self.timeline(selection)
        regular = [point for point in timeline if point.commit not in self.spot_checks]
        return regular or timeline or self.points_in(selection)

    def choose(self, selection: Selection) -> Chosen:
        allowed = matches(self.series, selection.where(DIMENSIONS[1:]))
        suites = selection.get("suite")
        if suites is None:
            return Chosen(np.flatnonzero(allowed))
        direct = self.series[allowed & self.series["suite"].isin(suites)]
        members = [
            self.series[allowed & self.series["model"].isin(self.groups[name])].assign(suite=name)
            for name in dict.fromkeys(suites)
            if name in self.groups
        ]
        chosen = pd.concat([direct, *members]).sort_values([*CONFIG, "model"])
        return Chosen(chosen.index.to_numpy(), chosen["suite"] if members else None)

    def could_run(self, where: Mapping[str, str], selection: Selection) -> bool:
        """Whether a disabled entry is about configs within the filters, though it may never have reported."""
        if any(value not in (selection.get(column) or [value]) for column, value in where.items()):
            return False
        config = {column: [value] for column, value in where.items() if column != "model"}
        series = self.series.take(self.choose(selection.without("model")).rows)
        return bool(matches(series, config or {"model": [where["model"]]}).any())

    def configs_at(self, point: Point) -> set[int]:
        """Return the ids of the configs that reported, with a failed pool's devices."""
        reported = point.configs
        if not any(run.has_pools for run in point.runs):
            return reported
        return reported | {covered for pool, covered in self._pool_configs if pool in reported}

    @cached_property
    def _pool_configs(self) -> set[tuple[int, int]]:
        pools = self.catalogue.set_index("id")["config_id"].reindex(self.pool_ids)
        return set(zip(pools.tolist(), self.series["config_id"].take(self.pool_rows).tolist(), strict=True))

    def _allows(self, where: dict[str, tuple[object, ...]], run: Run) -> bool:
        facts = vars(run) | {"branch": self.settings.branch_of(run.branch)}
        return all(facts[column] in allowed for column, allowed in where.items())


def _id(series: Mapping[str, str], columns: Sequence[str]) -> int:
    return id_of([series[column] for column in columns])


def matches(frame: pd.DataFrame, where: Mapping[str, Sequence[object]]) -> Flags:
    allowed = np.ones(len(frame), bool)
    for column, values in where.items():
        allowed &= frame[column].isin(values).to_numpy()
    return allowed
