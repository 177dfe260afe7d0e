"""The disabled list: how old its entries are, and the entries that would switch off a broken series."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.analysis.history import History, Ints
from benchlens.analysis.outcomes import disabled_issues
from benchlens.settings import Disabled

LONG_FAILING = pd.Timedelta(days=7)
# Those that a CI matrix states come first, so that `benchlens plan` can skip the job.
_NARROWING = ["backend", "platform", "device", "dtype", "mode", "suite", "os", "params"]


@dataclass(frozen=True)
class DisabledEntry:
    name: str
    where: dict[str, str]
    issue: str
    last_result: pd.Timestamp | None  # None when the store has no result of it
    age: pd.Timedelta  # since its last result; without one, at least the span of the store
    still_reports: bool

    @property
    def status(self) -> str:
        if self.still_reports:
            return "still reports"
        return f"no result for {'at least ' * (self.last_result is None)}{labels.duration(self.age)}"


def disabled_entry(history: History, entry: Disabled) -> DisabledEntry:
    rows = disabled_issues(history.series, [entry]) != ""
    times = history.commits["time"]
    seen = times[history.reported[rows].any(axis=0)]
    last = seen.iloc[-1] if len(seen) else None
    words = [value for column, value in entry.where.items() if column != "project"]
    return DisabledEntry(
        name=" · ".join(words) or history.project,
        where=entry.where,
        issue=entry.issue,
        last_result=last,
        age=times.iloc[-1] - (times.iloc[0] if last is None else last),
        still_reports=last == times.iloc[-1],
    )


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


def as_toml(entries: Sequence[Mapping[str, str]], issue: str) -> str:
    link = _quoted(issue) if issue else '""  # required: the link to the issue'
    lines = ([f"{column} = {_quoted(value)}" for column, value in entry.items()] for entry in entries)
    return "\n".join("\n".join(["[[disabled]]", *own, f"issue = {link}", ""]) for own in lines)


def _quoted(text: str) -> str:
    """A JSON string is a TOML string, but for the delete character."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
