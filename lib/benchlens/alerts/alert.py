"""An alert: one problem, with its evidence and what people have said about it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import tomli_w

from benchlens import labels
from benchlens.alerts.decisions import Action, AlertState, Decisions, Priority
from benchlens.alerts.episodes import AlertKind, Episodes, Family
from benchlens.alerts.priority import impact_of, is_high
from benchlens.alerts.titles import leading_episodes, location_of, models_of, title_of
from benchlens.history import Snapshot
from benchlens.logs import Rerun, rerun_command
from benchlens.stats.history import Flags, Ints
from benchlens.stats.levels import NEVER, NO_COMMIT
from benchlens.store.notes import AlertNote, Scope
from benchlens.table import CONFIG, SERIES, Stage
from benchlens.verdict_types import Tone

ALERT_COLUMNS = [
    *("id", "project", "kind", "title", "models", "last_good", "first_bad", "since", "bad_runs", "confirmed"),
    *("state", "recovered_at", "is_new", "impact", "cause", "owner", "text", "command"),
    *("command_reconstructed", "issue", "priority", "family", "location", "gradual", "assignee", "run_id"),
]
_MOVE = ["metric", "unit", "before", "after", "change", "threshold"]
_COURSE = ["last_good", "first_bad", "bad_runs"]
MEMBER_COLUMNS = [*SERIES, *_MOVE, "stage", "detail", *_COURSE, "log", "line", "confirmed"]
AGGREGATE_COLUMNS = [*CONFIG, *_MOVE, "count"]
_NOTE_FIELDS = ["author", "time", "action", "text", "issue"]
_LONG_FAILING = pd.Timedelta(days=7)
# Those that a CI matrix states come first, so that `benchlens plan` can skip the job.
_NARROWING = ["backend", "platform", "device", "dtype", "mode", "suite", "os", "params"]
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


class Alert:
    """An alert's series within the filters. Its range, priority and location come from all of them.

    A year has thousands of alerts, of which few are looked at, so most facts are worked out on first use.
    """

    def __init__(self, snapshot: Snapshot, decisions: Decisions, whole: Episodes, shown: Flags) -> None:
        self._snapshot, self._decisions, self._scan, self._whole = snapshot, decisions, decisions.scan, whole
        own, times, points = whole.take(shown), self._scan.times, self._scan.points
        self.kind, self.project = AlertKind(own["kind"][0]), self._scan.project
        if self.kind == AlertKind.REGRESSION and len(own) > 1:
            own = own.take(np.argsort(~leading_episodes(own), kind="stable"))
        self.episodes = own  # `members` and `aggregates` are the readable form
        self.outside_filters = whole.take(~shown)  # of a closed alert, the open ones too
        self.closed_parts: list[Alert] = []  # its other series, that someone accepted or found not real
        self.id: str = own["alert"][0]
        self.notes = tuple(decisions.notes.get(self.id, ()))
        self.family = Family(own["family"][0]) if own["family"][0] else None
        self.gradual = bool(own["gradual"][0])  # a drift, and no step at one commit
        self.withdrawn = bool(own["withdrawn"][0])  # it proved to be noise; its state is then "recovered"
        self.parent: str = own["parent"][0]  # the recovered broad regression that left it behind, or ""

        good, start, end = (own[name][0] for name in ("alert_good", "start", "alert_end"))
        self.last_good = None if good == NO_COMMIT else points[good].commit
        self.first_bad: str = points[start].commit
        self.since: pd.Timestamp = times[good + 1 if self.gradual else start]
        self.as_of = times[-1]  # the time of the project's newest commit
        self.recovered_at: pd.Timestamp | None = None if end == NEVER else times[end]
        self.lasted = (self.recovered_at or self.as_of) - self.since
        self.bad_runs = int(own["bad_runs"].max())
        taken = AlertState.ACKNOWLEDGED in own["state"]
        self.state = AlertState(
            AlertState.RECOVERED if end < NEVER else AlertState.ACKNOWLEDGED if taken else own["state"][0]
        )
        confirmed, newest = self._confirmed_at(), self._scan.newest
        self.confirmed = confirmed < NEVER
        self.is_new = bool(
            end == NEVER and not self.parent and (start >= newest or newest <= confirmed < NEVER)
        )
        self.newly_recovered = bool(newest <= end < NEVER)

        self._logged = int((own["log"] != "").argmax())  # the evidence is the first log that any series has
        self.cause, self.owner, self.advice, self.text, self.log, self.log_commit = (
            str(own[name][self._logged]) for name in ("cause", "owner", "advice", "text", "log", "log_commit")
        )
        self.line = int(own["line"][self._logged]) if self.log else None

    def _confirmed_at(self) -> int:
        """One small series that lasts does not confirm large ones that have had a single bad run."""
        own = self.episodes
        lasted = own.take(own["confirmed"] < NEVER)
        some = 0 < len(lasted) < len(own)
        if (
            some
            and 2 * impact_of(lasted) < self.impact
            and not is_high(lasted, self._snapshot.settings.alerts)
        ):
            return NEVER
        return int(own["confirmed"].min())

    @cached_property
    def title(self) -> str:
        return title_of(self.episodes, self._scan.configs, self._snapshot.settings)

    @cached_property
    def models(self) -> list[str]:
        """The worst comes first."""
        return models_of(self.episodes)

    @cached_property
    def impact(self) -> float:
        return impact_of(self.episodes)

    @cached_property
    def priority(self) -> Priority:
        by_rule = Priority.HIGH if is_high(self._whole, self._snapshot.settings.alerts) else Priority.LOW
        return self._decisions.priorities.get(self.id, by_rule)

    @cached_property
    def gives_back(self) -> bool:
        """Whether most of it only takes back a gain that came with another regression."""
        weight = self.episodes["weight"]
        return bool(weight @ self.episodes["gives_back"] > weight.sum() / 2)

    @cached_property
    def location(self) -> str:
        """Where the problem lives, such as "only with CUDA graphs"; "" when the configs show no pattern."""
        if self.kind == AlertKind.STALE:
            return ""
        passing = np.asarray(self._scan.ok[:, np.unique(self._whole["first"])].any(axis=1))
        return location_of(self._whole, self._scan.series, self._scan.siblings, passing)

    @cached_property
    def run_id(self) -> str:
        """The run with the worst series' first bad result, or "" if it has no id."""
        runs, config = self._scan.points[self.episodes["first"][0]].runs, self.episodes["config_id"][0]
        return next(
            (run.run_id for run in runs[::-1] if run.run_id != run.commit and config in run.configs), ""
        )

    @cached_property
    def known_as(self) -> frozenset[str]:
        """Every id that leads to this alert, its own too."""
        return frozenset(id for id, alerts in self._decisions.leads_to.items() if self.id in alerts)

    @property
    def scope(self) -> Scope:
        """Its series and their levels, as a note keeps them."""
        return self._scan.scope_of(self.episodes.places)

    @property
    def command(self) -> str:
        return self._rerun.command

    @property
    def command_reconstructed(self) -> bool:
        return self._rerun.reconstructed

    @cached_property
    def _rerun(self) -> Rerun:
        """Take the command of the log that is shown, or else one for the worst series."""
        own, worst = self.episodes, (self.episodes["count"] == 0).argmax()
        if own["command"][self._logged] or self.kind == AlertKind.STALE:
            return Rerun(own["command"][self._logged], reconstructed=False)
        series, points = (
            {name: own[name][worst] for name in SERIES},
            self._scan.points[: own["last"][worst] + 1],
        )
        stage = Stage(own["stage"][worst]) if own["stage"][worst] in list(Stage) else None
        return rerun_command(self._snapshot, self._snapshot.project(self.project), points, series, stage)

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
        if (
            self.recovered_at
            or self.lasted < _LONG_FAILING
            or self.kind not in (AlertKind.FAILURE, AlertKind.MISSING)
        ):
            return ""
        issue = tomli_w.dumps({"issue": self.issue}) if self.issue else _ISSUE_TO_FILL_IN
        entries = _shortest_entries(self._scan.series, self.episodes["row"])
        return "\n".join(f"[[disabled]]\n{tomli_w.dumps(entry)}{issue}" for entry in entries)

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


def alert_records(alerts: Iterable[Alert]) -> list[dict[str, Any]]:
    """Return a record per alert: ALERT_COLUMNS, and the lists `members`, `aggregates` and `notes`."""
    return [
        {name: getattr(alert, name) for name in ALERT_COLUMNS}
        | {
            "impact": round(alert.impact, 3),
            "members": pa.Table.from_pandas(alert.members, preserve_index=False).to_pylist(),
            "aggregates": pa.Table.from_pandas(alert.aggregates, preserve_index=False).to_pylist(),
            "notes": [{name: getattr(note, name) for name in _NOTE_FIELDS} for note in alert.notes],
        }
        for alert in alerts
    ]


def _shortest_entries(series: pd.DataFrame, rows: Ints) -> list[dict[str, str]]:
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
