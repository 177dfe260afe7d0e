"""One project at one version of the store: its series, with pools resolved, and its commits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchlens.history.points import Point, points_of
from benchlens.history.selection import Selection
from benchlens.settings import Settings
from benchlens.stats.history import Flags, Ints
from benchlens.stats.pools import resolve_pools
from benchlens.store import id_of
from benchlens.store.base import Run
from benchlens.table import CONFIG, DIMENSIONS, RUN, SERIES

_WHOLE_RUN = 0.9  # of the series in the regular run before


class Chosen(NamedTuple):
    """Series by position. A model that is chosen through a group has the group's name as its suite."""

    rows: Ints
    suites: "pd.Series[str] | None" = None


class Project:
    def __init__(self, name: str, catalogue: pd.DataFrame, runs: Sequence[Run], settings: Settings) -> None:
        self.name, self.runs, self.settings = name, runs, settings
        self.catalogue = catalogue  # as stored: with pool entries, and without what only they imply
        pools = resolve_pools(catalogue)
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

    def could_run(self, where: Mapping[str, str]) -> bool:
        """Whether a disabled entry is about this project, though its series may never have reported."""
        config = {column: [value] for column, value in where.items() if column != "model"}
        return bool(matches(self.series, config or {"model": [where["model"]]}).any())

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
