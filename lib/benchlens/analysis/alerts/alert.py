"""An alert: one problem, with its evidence and what people have said about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from benchlens.analysis.alerts.disabling import as_toml
from benchlens.table import CONFIG, SERIES

OPEN, ACKNOWLEDGED, ACCEPTED, RECOVERED = "open", "acknowledged", "accepted", "recovered"
STATE_AFTER = {"acknowledge": ACKNOWLEDGED, "accept": ACCEPTED, "reopen": OPEN}
ACTIONS = (*STATE_AFTER, "note")

Episodes = Mapping[str, np.ndarray]  # the columns of one alert's episodes, worst first

_MOVE = ["metric", "unit", "before", "after", "change", "threshold"]
MEMBER_COLUMNS = [*SERIES, *_MOVE, "stage", "detail", "last_good", "first_bad", "bad_runs", "log", "line"]
AGGREGATE_COLUMNS = [*CONFIG, *_MOVE, "count"]


class Note(Protocol):
    @property
    def author(self) -> str: ...
    @property
    def time(self) -> datetime: ...
    @property
    def action(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def issue(self) -> str: ...


@dataclass(frozen=True, eq=False)
class Alert:
    id: str
    project: str
    kind: str
    title: str
    models: list[str]  # worst first
    episodes: Episodes = field(repr=False)  # `members` and `aggregates` are the readable form
    last_good: str | None  # None when there never was a good run
    first_bad: str
    since: pd.Timestamp
    lasted: pd.Timedelta
    as_of: pd.Timestamp  # the time of the project's newest commit
    bad_runs: int
    confirmed: bool
    state: str
    recovered_at: pd.Timestamp | None
    is_new: bool  # first bad or newly confirmed in the newest data
    newly_recovered: bool
    impact: float
    parent: str = ""  # the broad regression that left this one behind
    cause: str = ""
    owner: str = ""
    advice: str = ""
    text: str = ""
    log: str = ""  # a digest
    line: int | None = None
    log_commit: str = ""
    command: str = ""
    command_reconstructed: bool = False
    to_disable: Callable[[], Sequence[Mapping[str, str]]] = field(default=list, repr=False)
    notes: Sequence[Note] = ()

    @cached_property
    def members(self) -> pd.DataFrame:
        """A row per series and metric, worst first. While the alert is open, those that are still bad."""
        return self._frame(self.episodes["count"] == 0, MEMBER_COLUMNS).astype({"line": "Int64"})

    @cached_property
    def aggregates(self) -> pd.DataFrame:
        """The configs whose geometric mean moved, on `count` models."""
        return self._frame(self.episodes["count"] > 0, AGGREGATE_COLUMNS)

    @property
    def issue(self) -> str:
        """The issue that was linked last, or ""."""
        return next((note.issue for note in reversed(self.notes) if note.issue), "")

    @property
    def disable_entry(self) -> str:
        """TOML for benchlens.toml that switches off exactly these series, once they have long been broken."""
        return as_toml(self.to_disable(), self.issue)

    def with_notes(self, notes: Sequence[Note]) -> "Alert":
        """`notes` are oldest first, and the last action decides. Nobody can keep a recovered alert open."""
        states = [self.state, *(STATE_AFTER[note.action] for note in notes if note.action in STATE_AFTER)]
        return replace(self, notes=tuple(notes), state=RECOVERED if self.state == RECOVERED else states[-1])

    def _frame(self, chosen: np.ndarray, columns: list[str]) -> pd.DataFrame:
        parts = {name: self.episodes[name][chosen] for name in columns}
        return pd.DataFrame(
            {name: pd.array(part, "str") if part.dtype == object else part for name, part in parts.items()}
        )
