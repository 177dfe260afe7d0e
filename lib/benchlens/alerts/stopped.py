"""Projects whose runs have stopped, by their own cadence and the clock."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

import pandas as pd

from benchlens import labels
from benchlens.app_folder import APP_FOLDER
from benchlens.history import Point
from benchlens.stats.cadence import has_stopped


class Stopped(NamedTuple):
    project: str
    commit: str  # the last one that ran
    last_run: datetime
    pause: pd.Timedelta

    @property
    def sentence(self) -> str:
        name, pause = labels.project_name(self.project), labels.duration(self.pause)
        return f"results stopped on {labels.day(self.last_run)}: {name} has had no run for {pause}"


def stopped(project: str, points: Sequence[Point], now: datetime) -> Stopped | None:
    """Runs on demand do not show that the schedule works, unless the project has no others."""
    regular = [point for point in points if not point.on_demand] or points
    last = regular[-1]
    last_run = max([last.time, *(run.run_time for run in last.runs if not run.time_assumed)])
    pause = pd.Timedelta(now - last_run)
    if not has_stopped([point.time for point in regular], pause) or last.commit[:7] in _sample_commits():
        return None
    return Stopped(project, last.commit, last_run, pause)


@cache
def _sample_commits() -> set[str]:
    """The sample ends on a fixed day. Its runs are named by date and by an invented commit."""
    return {run.stem.partition("_")[2] for run in (APP_FOLDER / "sample_data").glob("*/*_*")}
