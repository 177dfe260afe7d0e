"""An episode is one series' unbroken stretch of bad runs. Those found here need only status, no value."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from benchlens.settings import Disabled
from benchlens.stats.cadence import BRIEF_RUNS, flakiness, overdue
from benchlens.stats.history import History, Ints, JobStatus
from benchlens.stats.levels import NEVER, SeriesRuns, stretches
from benchlens.stats.noise import WINDOW
from benchlens.status_codes import State, state_of


class AlertKind(StrEnum):
    FAILURE = "failure"
    REGRESSION = "regression"
    MISSING = "missing"
    STALE = "stale"


class Family(StrEnum):
    """Metrics that tell of one kind of problem. A regression alert holds one family."""

    SPEED = "speed"
    COMPILE = "compile"
    MEMORY = "memory"
    OTHER = "other"


# Every column of an episode, with its value where it does not apply. Commits are positions in the history.
EPISODE: dict[str, Any] = {
    "kind": "",
    "row": 0,  # the series; for a config's mean, its first series
    "count": 0,  # how many models a config's mean rests on; 0 for a single series
    "good": 0,  # the last good commit, or NO_COMMIT
    "first": 0,  # the first bad one
    "last": 0,  # the newest bad one
    "confirmed": NEVER,
    "eased": NEVER,  # where most of a regression was undone
    "end": NEVER,  # the first good one afterwards
    "bad_runs": 0,
    "metric": "",
    "family": "",
    "before": np.nan,
    "after": np.nan,
    "threshold": np.nan,
    "peak": np.nan,  # a regression's size when it began, on a logarithmic scale
    "size": np.nan,  # what is left of it
    "gradual": False,  # a drift: `good` is where it set out, and `first` where it passed the gate's size
    "withdrawn": False,  # the runs around it show that it was noise
    "in_eager": False,  # the model slowed down without the compiler too
    "returned": False,  # it only ends a good excursion
    "gives_back": False,  # it only takes back a gain that came with another regression
}
_DUE_AFTER = 0.75  # of a config's usual gap


class Episodes:
    """Some of a project's episodes, worst first. A column is cut out on first use, as few are needed."""

    def __init__(self, columns: Mapping[str, np.ndarray], places: Ints) -> None:
        self._columns, self.places, self._cut = columns, places, dict[str, np.ndarray]()

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._cut:
            self._cut[name] = self._columns[name][self.places]
        return self._cut[name]

    def __len__(self) -> int:
        return len(self.places)

    def take(self, chosen: np.ndarray) -> "Episodes":
        return Episodes(self._columns, self.places[chosen])


def episodes_frame(**columns: Any) -> pd.DataFrame:
    return pd.DataFrame(EPISODE | columns)


def failures(history: History, confirm_after: int) -> pd.DataFrame:
    """A series that was already flaky gets an episode only once it fails for longer than usual."""
    rows = np.flatnonzero(history.failed.any(axis=1))
    runs = SeriesRuns(np.where(history.reported[rows], history.failed[rows], np.nan))
    row, start, stop = stretches(runs.values == 1)
    past = runs.window(row, start - WINDOW, WINDOW)
    needed_runs = np.where(flakiness(past == 0, past == 1).flaky, BRIEF_RUNS + 1, 1)
    commits = timeline(runs, row, start, stop, np.maximum(needed_runs, confirm_after))
    return episodes_frame(kind=AlertKind.FAILURE, row=rows[row], **commits)[stop - start >= needed_runs]


def absences(history: History, confirm_after: int) -> pd.DataFrame:
    """A result is missing when it was planned, or when it used to come and its job ran."""
    expected = (history.job != JobStatus.UNKNOWN) & np.logical_or.accumulate(history.reported, axis=1)
    missing = (expected | (state_of(history.status_codes) == State.PLANNED)) & ~history.reported
    rows = np.flatnonzero(missing.any(axis=1))
    runs = SeriesRuns(np.where(missing[rows] | history.reported[rows], missing[rows], np.nan))
    row, start, stop = stretches(runs.values == 1)
    return episodes_frame(
        kind=AlertKind.MISSING, row=rows[row], **timeline(runs, row, start, stop, confirm_after)
    )


def overdue_configs(
    history: History, disabled: Sequence[Disabled], confirm_after: int, since: int
) -> pd.DataFrame:
    """Return an episode for each model of a config that is overdue, or was so after commit `since`."""
    times, frames = history.commits["time"], []
    for at, configs in _ends_of_pauses(history, since).items():
        rows = np.flatnonzero(np.isin(history.config_of, configs))
        late = overdue(history.take(rows), at, disabled)
        for place, seen, gap, missed in late[["config", "last_seen", "usual_gap", "missed"]].to_numpy():
            turns = [times.iloc[seen] + gap * (turn + _DUE_AFTER) for turn in (0, confirm_after - 1)]
            first, confirmed = np.minimum(times.searchsorted(turns), at)
            frames.append(
                episodes_frame(
                    kind=AlertKind.STALE,
                    row=np.flatnonzero((history.config_of == configs[place]) & history.reported[:, seen]),
                    good=seen,
                    first=first,
                    last=at,
                    confirmed=confirmed if missed >= confirm_after else NEVER,
                    end=at + 1 if at + 1 < len(times) else NEVER,
                    bad_runs=missed,
                )
            )
    return pd.concat(frames) if frames else episodes_frame(row=np.empty(0, int))


def _ends_of_pauses(history: History, since: int) -> dict[int, list[int]]:
    """Return the configs that may have been overdue, by the last commit of their pause."""
    seconds = (history.commits["time"] - history.commits["time"].iloc[0]).dt.total_seconds().to_numpy()
    pauses: dict[int, list[int]] = {}
    for config in np.flatnonzero(history.ran.any(axis=1) & ~history.ran.all(axis=1)):
        seen = np.flatnonzero(history.ran[config])
        ends = np.append(seen[1:], len(seconds)) - 1
        usual = np.median(np.diff(seconds[seen])) if len(seen) > 1 else np.inf
        long = (seconds[ends] - seconds[seen] >= usual) | (ends == len(seconds) - 1)
        for end in ends[(ends > seen) & (ends + 1 >= since) & long]:
            pauses.setdefault(int(end), []).append(int(config))
    return pauses


def timeline(
    runs: SeriesRuns, row: Ints, start: Ints, stop: Ints, confirm_after: Ints | int
) -> dict[str, Ints]:
    """Return the commits of episodes that last from run `start` up to run `stop`."""
    stop = np.minimum(stop, runs.length[row])
    confirmed = runs.column(row, start + confirm_after - 1)
    return {
        "good": runs.column(row, start - 1),
        "first": runs.column(row, start),
        "last": runs.column(row, stop - 1),
        "confirmed": np.where(stop - start >= confirm_after, confirmed, NEVER),
        "end": runs.column(row, stop),
        "bad_runs": stop - start,
    }
