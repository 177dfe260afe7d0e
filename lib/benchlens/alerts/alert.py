"""An alert: one problem, with its evidence and what people have said about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import tomli_w

from benchlens import labels
from benchlens.alerts.episodes import Episodes
from benchlens.alerts.impact import total_impact
from benchlens.alerts.kinds import Action, AlertKind, AlertState, Family, Priority
from benchlens.alerts.series_runs import NEVER
from benchlens.alerts.titles import models_of
from benchlens.logs import Rerun
from benchlens.store.notes import AlertNote
from benchlens.table import CONFIG, SERIES
from benchlens.verdict_types import Tone

_MOVE = ["metric", "unit", "before", "after", "change", "threshold"]
MEMBER_COLUMNS = [
    *SERIES,
    *_MOVE,
    "stage",
    "detail",
    "last_good",
    "first_bad",
    "bad_runs",
    "log",
    "line",
    "confirmed",
]
AGGREGATE_COLUMNS = [*CONFIG, *_MOVE, "count"]
KIND_NAMES = {
    AlertKind.FAILURE: "✕ Failure",
    AlertKind.REGRESSION: "▼ Regression",
    AlertKind.MISSING: "○ No result",
    AlertKind.STALE: "◷ Overdue",
}
_DONE: dict[str, str] = {
    Action.ACKNOWLEDGE: "acknowledged",
    Action.ACCEPT: "accepted",
    Action.REOPEN: "reopened",
    Action.NOTE: "noted",
    Action.DISMISS: "marked as not real",
    Action.PRIORITIZE: "set high priority",
    Action.DEPRIORITIZE: "set low priority",
}
_ISSUE_TO_FILL_IN = 'issue = ""  # required: the link to the issue\n'


@dataclass(frozen=True, eq=False)
class Alert:
    id: str
    project: str
    kind: AlertKind
    family: Family | None  # of a regression
    priority: Priority
    episodes: Episodes = field(repr=False)  # `members` and `aggregates` are the readable form
    last_good: str | None  # None when there never was a good run
    first_bad: str
    since: pd.Timestamp
    lasted: pd.Timedelta
    as_of: pd.Timestamp  # the time of the project's newest commit
    bad_runs: int
    confirmed: bool
    state: AlertState
    recovered_at: pd.Timestamp | None
    is_new: bool  # first bad or newly confirmed in the newest data
    newly_recovered: bool
    gradual: bool  # a drift across its range, and no step at one commit
    withdrawn: bool  # later runs showed that it was noise; its state is then "recovered"
    parent: str  # the id of the recovered broad regression that these series were part of, or ""
    outside_filters: Episodes | None = field(repr=False)
    closed_episodes: Episodes | None = field(repr=False)  # of an open alert; the members leave them out
    notes: Sequence[AlertNote] = field(repr=False)
    # A year has thousands of alerts, of which few are looked at, so these are worked out on first use.
    make_title: Callable[[], str] = field(repr=False)
    make_location: Callable[[], str] = field(repr=False)
    make_known_as: Callable[[], frozenset[str]] = field(repr=False)
    make_run_id: Callable[[], str] = field(repr=False)
    make_rerun: Callable[[], Rerun] = field(repr=False)
    to_disable: Callable[[], Sequence[Mapping[str, str]]] = field(repr=False)
    cause: str = ""
    owner: str = ""
    advice: str = ""
    text: str = ""
    log: str = ""  # the log's digest
    line: int | None = None
    log_commit: str = ""

    @cached_property
    def title(self) -> str:
        return self.make_title()

    @cached_property
    def models(self) -> list[str]:
        """The worst comes first."""
        return models_of(self.episodes)

    @cached_property
    def impact(self) -> float:
        return total_impact(self.episodes)

    @cached_property
    def gives_back(self) -> bool:
        """Whether most of it only takes back a gain that came with another regression."""
        weight = self.episodes["weight"]
        return bool(weight @ self.episodes["gives_back"] > weight.sum() / 2)

    @cached_property
    def run_id(self) -> str:
        """The run with the worst series' first bad result, or ""."""
        return self.make_run_id()

    @cached_property
    def location(self) -> str:
        """Where the problem lives, such as "only with CUDA graphs"; "" when the configs show no pattern."""
        return self.make_location()

    @cached_property
    def known_as(self) -> frozenset[str]:
        """Every id that leads to this alert, its own too."""
        return self.make_known_as()

    @property
    def command(self) -> str:
        return self._rerun.command

    @property
    def command_reconstructed(self) -> bool:
        return self._rerun.reconstructed

    @cached_property
    def _rerun(self) -> Rerun:
        return self.make_rerun()

    @cached_property
    def members(self) -> pd.DataFrame:
        """A row per series and metric: the title's metric first, worst first. While open, the bad ones."""
        frame = self._frame(self.episodes["count"] == 0, MEMBER_COLUMNS)
        return frame.assign(line=frame["line"].astype("Int64"), confirmed=frame["confirmed"] < NEVER)

    @cached_property
    def aggregates(self) -> pd.DataFrame:
        """The configs whose geometric mean moved, on `count` models."""
        return self._frame(self.episodes["count"] > 0, AGGREGATE_COLUMNS)

    @property
    def is_open(self) -> bool:
        return self.state in (AlertState.OPEN, AlertState.ACKNOWLEDGED)

    @property
    def is_gap(self) -> bool:
        """Whether it is about results that did not come."""
        return self.kind in (AlertKind.MISSING, AlertKind.STALE)

    @property
    def is_about_means(self) -> bool:
        """Whether its title names configs' means, as no single series says enough."""
        return bool(self.episodes["count"][0])

    @property
    def kind_name(self) -> str:
        return KIND_NAMES[self.kind]

    @property
    def tone(self) -> Tone:
        if self.state == AlertState.OPEN:
            return Tone.BAD if self.confirmed else Tone.WARN
        return Tone.GOOD if self.state == AlertState.RECOVERED else Tone.PLAIN

    @property
    def assignee(self) -> str:
        """Who acknowledged it, unless that was taken back."""
        turns = [
            note
            for note in self.notes
            if note.action in (Action.ACKNOWLEDGE, Action.REOPEN) and not note.partial
        ]
        held = turns and turns[-1].action == Action.ACKNOWLEDGE and self.state != AlertState.OPEN
        return turns[-1].author if held else ""

    @property
    def status(self) -> str:
        """How old it is and where it stands, such as "for 3 days, acknowledged by on-call"."""
        if self.withdrawn:
            return "withdrawn: the runs around it show that it was noise"
        if self.recovered_at:
            return f"recovered {labels.day(self.recovered_at)}, after {labels.duration(self.lasted)}"
        age = f"for {labels.duration(self.lasted)}" if self.lasted else "in the newest run"
        if self.is_new:
            age = "newly confirmed" if self.confirmed and self.lasted else "new"
        state = {
            AlertState.ACKNOWLEDGED: f"acknowledged by {self.assignee or 'someone'}",
            AlertState.ACCEPTED: "accepted",
            AlertState.DISMISSED: "not real",
        }.get(self.state, "")
        doubt = "may be recovering with the rest" if self.parent else "unconfirmed"
        return ", ".join(filter(None, [age, "" if self.confirmed else doubt, state]))

    @property
    def issue(self) -> str:
        """The issue that was linked last, or ""."""
        return next((note.issue for note in reversed(self.notes) if note.issue), "")

    @property
    def disable_entry(self) -> str:
        """TOML for benchlens.toml that switches off exactly these series, once they have long been broken."""
        issue = tomli_w.dumps({"issue": self.issue}) if self.issue else _ISSUE_TO_FILL_IN
        return "\n".join(f"[[disabled]]\n{tomli_w.dumps(entry)}{issue}" for entry in self.to_disable())

    def _frame(self, chosen: np.ndarray, columns: list[str]) -> pd.DataFrame:
        parts = {name: self.episodes[name][chosen] for name in columns}
        return pd.DataFrame(
            {name: pd.array(part, "str") if part.dtype == object else part for name, part in parts.items()}
        )


def what_was_done(note: AlertNote) -> str:
    """Such as "accepted", or "accepted 2 of its series"."""
    done = _DONE.get(note.action, note.action)
    if not note.partial:
        return done
    some = f"{len({seen.series for seen in note.scope or ()}):,} of its series"
    return f"marked {some} as not real" if note.action == Action.DISMISS else f"{done} {some}"
