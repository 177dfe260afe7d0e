"""How steadily results come: overdue configs, stopped projects, and flaky series."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchlens.settings import Disabled
from benchlens.stats import robust
from benchlens.stats.history import Flags, Floats, History, Ints
from benchlens.stats.noise import WINDOW

BRIEF_RUNS = 2  # a break that lasts longer was probably fixed by someone
MIN_BLIPS = 2
_GAPS = 10
_RECENT = pd.Timedelta(days=14)  # long enough to hold a weekend, however many commits a day has
_SHORTEST_STOP = pd.Timedelta(days=1)
_STOP_WITHOUT_CADENCE = pd.Timedelta(days=30)


def overdue(history: History, at: int, disabled: Sequence[Disabled]) -> pd.DataFrame:
    """Return the configs that were due by commit `at` and have not reported since."""
    found = cadences(history, at, disabled)
    return found[found["missed"] > 0].reset_index(drop=True)


def cadences(history: History, at: int, disabled: Sequence[Disabled]) -> pd.DataFrame:
    """Return the configs that have run regularly up to commit `at`.

    Beside the config's columns: `config` and `last_seen` (positions), `usual_gap`, `missed` turns,
    and whether it runs on `every_commit`.
    """
    commits = history.commits.iloc[: at + 1]
    regular = np.flatnonzero(~commits["on_demand"].to_numpy())
    enabled = disabled_issues(history.series, disabled) == ""
    reported = history.per_config(history.reported[:, : at + 1] & enabled[:, None]) > 0
    seconds = ((commits["time"] - commits["time"].iloc[0]) / pd.Timedelta(seconds=1)).to_numpy()
    rows = []
    for config, row in enumerate(reported):
        seen = np.flatnonzero(row[regular])[-_GAPS - 1 :]
        if len(seen) < 2 or row[regular[seen[-1]] + 1 :].any():
            continue
        gap = _usual(np.diff(seconds[regular[seen]]))
        # A config of every commit is due with the next one. Others run at their own hour, and get slack.
        in_step = len(seen) >= 0.8 * (seen[-1] - seen[0] + 1)
        turns = (seconds[regular[-1]] - seconds[regular[seen[-1]]]) / gap if gap > 0 else 0
        missed = int(turns + (0.25 if in_step else -0.1))
        rows.append((config, regular[seen[-1]], pd.Timedelta(seconds=gap), missed, in_step))
    found = pd.DataFrame(rows, columns=["config", "last_seen", "usual_gap", "missed", "every_commit"])
    return pd.concat(
        [history.configs.take(found["config"].to_numpy(int)).reset_index(drop=True), found], axis=1
    )


def has_stopped(times: Sequence[datetime], pause: pd.Timedelta) -> bool:
    """Whether a pause after runs at these times is far longer than any of their recent ones."""
    recent = max(sum(time >= times[-1] - _RECENT for time in times), _GAPS + 1)
    gaps = [later - earlier for earlier, later in pairwise(times[-recent:])]
    return bool(
        pause > max(2 * max(gaps), _SHORTEST_STOP) if len(gaps) >= 2 else pause >= _STOP_WITHOUT_CADENCE
    )


def disabled_issues(series: pd.DataFrame, disabled: Sequence[Disabled]) -> np.ndarray:
    """Return the issue that each series is disabled for, or ""."""
    issues = np.full(len(series), "", dtype=object)
    for entry in reversed(disabled):
        matches = [(series[column] == value).to_numpy() for column, value in entry.where.items()]
        issues[np.all(matches, axis=0)] = entry.issue
    return issues


def _usual(gaps: Floats) -> float:
    """A pause that came twice, such as a weekend, is part of the cadence; a single outage is not."""
    return float(np.sort(gaps)[-2] if len(gaps) >= 4 else np.median(gaps))


class Flakiness(NamedTuple):
    """An entry per series, over its latest reported runs."""

    flips: Ints  # changes between passing and failing
    flaky: Flags


def flakiness(ok: Flags, failed: Flags) -> Flakiness:
    """Find the series that keep breaking briefly and recovering. Runs without a result are skipped."""
    outcomes = robust.latest(np.where(ok | failed, failed, np.nan), WINDOW)
    turns = np.diff(outcomes, axis=1)
    breaks, recoveries = turns > 0, turns < 0
    just_broke = np.zeros_like(breaks)
    for age in range(1, BRIEF_RUNS + 1):
        just_broke[:, age:] |= breaks[:, :-age]
    blips = (recoveries & just_broke).sum(axis=1)
    # A series that has now failed for longer than a blip is broken, whatever it did before.
    stuck = (outcomes[:, -BRIEF_RUNS - 1 :] == 1).all(axis=1)
    return Flakiness(flips=(breaks | recoveries).sum(axis=1), flaky=(blips >= MIN_BLIPS) & ~stuck)
