"""The disabled list: how old its entries are, and the entries that would switch off a broken series."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.settings import Disabled
from benchlens.stats.cadence import disabled_issues
from benchlens.stats.history import History, Ints

LONG_FAILING = pd.Timedelta(days=7)
# Those that a CI matrix states come first, so that `benchlens plan` can skip the job.
_NARROWING = ["backend", "platform", "device", "dtype", "mode", "suite", "os", "params"]


class DisabledEntry(NamedTuple):
    name: str
    issue: str
    last_result: pd.Timestamp | None  # None when the store has no result of it
    age: pd.Timedelta  # since its last result; without one, the span of the store
    still_reports: bool

    @property
    def status(self) -> str:
        pause = f"{'' if self.last_result else 'at least '}{labels.duration(self.age)}"
        return "still reports" if self.still_reports else f"no result for {pause}"


def disabled_entry(history: History, entry: Disabled) -> DisabledEntry:
    times = history.commits["time"]
    seen = times[history.reported[disabled_issues(history.series, [entry]) != ""].any(axis=0)]
    last, newest = seen.iloc[-1] if len(seen) else None, times.iloc[-1]
    name = " · ".join(value for column, value in entry.where.items() if column != "project")
    age = newest - (last or times.iloc[0])
    return DisabledEntry(name or history.project, entry.issue, last, age, last == newest)


def shortest_entries(series: pd.DataFrame, rows: Ints) -> list[dict[str, str]]:
    """Return entries that match these series and no other, each with as few columns as that takes."""
    peers = series[series["model"].isin(series["model"].take(rows))]
    broken = peers.index.isin(rows)
    columns = {name: peers[name].to_numpy() for name in ["project", "model", *_NARROWING]}
    entries, left = [], broken.copy()
    while left.any():
        own = {name: values[left.argmax()] for name, values in columns.items()}
        entry = {name: own[name] for name in ("project", "model")}
        matched = columns["model"] == own["model"]
        for name in _NARROWING:
            same = columns[name] == own[name]
            if np.any(matched & ~broken & ~same):
                entry[name], matched = own[name], matched & same
        entries.append(entry)
        left &= ~matched
    return entries
