"""A point in a project's history: one commit, and the runs that speak for it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import groupby

import pandas as pd

from benchlens.settings import Settings
from benchlens.store.base import Run
from benchlens.table import ON_DEMAND

_RECENT = 31
# A weekly config is in few of the recent commits, so older ones that ran it are added.
_ENOUGH_RUNS, _MOST_EXTRA, _FURTHEST = 20, 31, 400


@dataclass(frozen=True, eq=False)
class Point:
    commit: str
    branch: str
    time: datetime
    title: str
    runs: tuple[Run, ...]  # oldest first

    @cached_property
    def key(self) -> tuple[str, ...]:
        return tuple(run.revision for run in self.runs)

    @cached_property
    def commits(self) -> set[str]:
        return {run.commit for run in self.runs}

    @cached_property
    def configs(self) -> set[int]:
        """The ids of the configs that reported."""
        return {config for run in self.runs for config, counts in run.configs.items() if any(counts)}

    @property
    def each_run(self) -> list["Point"]:
        """A point for each separate run, with its attempts; only itself where no config ran twice."""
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
    def job_failed(self) -> bool:
        return any(log.job_failed for run in self.runs for log in run.logs)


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
