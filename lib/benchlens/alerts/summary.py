"""Everything that the on-call looks at, and one sentence about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from benchlens import labels
from benchlens.alerts.alert import Alert
from benchlens.alerts.decisions import CLOSED, AlertState, Priority
from benchlens.alerts.episodes import AlertKind
from benchlens.verdict_types import Tone

_NEWS = {
    AlertKind.FAILURE: ("fails", "fail"),
    AlertKind.REGRESSION: ("got worse", "got worse"),
    AlertKind.MISSING: ("has no result", "have no result"),
}


class Stopped(NamedTuple):
    project: str
    commit: str  # the last one that ran
    last_run: datetime
    pause: pd.Timedelta

    @property
    def sentence(self) -> str:
        name, pause = labels.project_name(self.project), labels.duration(self.pause)
        return f"results stopped on {labels.day(self.last_run)}: {name} has had no run for {pause}"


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


@dataclass(frozen=True, eq=False)
class Watchlist:
    alerts: list[Alert]  # withdrawn ones too, which are in none of the lists
    flaky: pd.DataFrame
    disabled: list[DisabledEntry]
    has_results: bool
    stopped: list[Stopped]  # by the clock
    warning: str  # why notes could not be read, or ""
    in_range: Callable[[datetime], bool] = field(repr=False)
    look_up: Callable[[str], list[Alert]] = field(repr=False)

    @property
    def all_clear(self) -> bool:
        gaps = any(alert.is_gap for alert in self.closed)
        return self.has_results and not (self.open or self.stopped or gaps)

    @property
    def tone(self) -> Tone:
        waiting = [alert for alert in self.open if alert.is_new and alert.state == AlertState.OPEN]
        if any(alert.priority == Priority.HIGH or alert.kind == AlertKind.FAILURE for alert in waiting):
            return Tone.BAD
        return Tone.GOOD if self.all_clear else Tone.WARN

    @cached_property
    def open(self) -> list[Alert]:
        """High priority first, then by impact; what only takes back a gain comes after the rest."""
        return ranked([alert for alert in self.alerts if alert.is_open])

    @cached_property
    def closed(self) -> list[Alert]:
        """The alerts that someone closed, and the series that were closed out of others."""
        parts = [part for alert in self.alerts for part in (alert, *alert.closed_parts)]
        return ranked([part for part in parts if part.state in CLOSED])

    @property
    def accepted(self) -> list[Alert]:
        return [alert for alert in self.closed if alert.state == AlertState.ACCEPTED]

    @property
    def dismissed(self) -> list[Alert]:
        return [alert for alert in self.closed if alert.state == AlertState.DISMISSED]

    @cached_property
    def recovered(self) -> list[Alert]:
        over = ranked([alert for alert in self.alerts if alert.recovered_at and not alert.withdrawn])
        return sorted(over, key=lambda alert: alert.since + alert.lasted, reverse=True)

    def incidents(self, after: datetime) -> list[Alert]:
        """Return the alerts that began or ended after this time, if they were real, largest first."""
        real = [alert for alert in self.alerts if not alert.withdrawn and alert.state != AlertState.DISMISSED]
        found = [alert for alert in real if (alert.recovered_at or alert.since) > after]
        return sorted(found, key=lambda alert: (alert.gives_back, -alert.impact))

    def listed(self, *, everything: bool = False) -> list[Alert]:
        """Return the open alerts, or all, that began or recovered within the time range."""
        alerts = self.open + self.closed + self.recovered if everything else self.open
        return [alert for alert in alerts if self.in_range(alert.recovered_at or alert.since)]

    def related(self, alert: Alert) -> list[Alert]:
        """Return the other alerts that began at its commit, and that lasted or are still open."""
        sudden = [one for one in self.alerts if not (one.gradual or alert.gradual or one.withdrawn)]
        same = [one for one in sudden if (one.project, one.first_bad) == (alert.project, alert.first_bad)]
        return ranked([one for one in same if one.id != alert.id and (one.confirmed or one.is_open)])

    def find(self, name: str) -> Alert:
        """Return the alert that an id, or its start, leads to; of several successors, the first."""
        return self.look_up(name)[0]

    @cached_property
    def headline(self) -> str:
        if not self.has_results:
            return "No results on the main branch to watch."
        new, older = ([alert for alert in self.open if alert.is_new == flag] for flag in (True, False))
        stops = [one.sentence for one in self.stopped]
        parts = [f"New: {labels.listed(_news(new), 4)}"] if new else []
        if older:
            parts += [_still_open(older)] if new else ["Nothing new", _still_open(older)]
        if self.open:
            parts += stops
        else:
            gaps = _news([alert for alert in self.closed if alert.is_gap])
            parts = [*stops, "all clear: no open alerts" if self.all_clear else "no open alerts"]
            parts += [f"as accepted, {labels.listed(gaps)}"] if gaps else []
        if over := sum(one.newly_recovered and one.confirmed and not one.withdrawn for one in self.alerts):
            parts.append(f"{labels.counted(over, 'alert')} recovered")
        sentence = "; ".join(parts)
        return f"{sentence[0].upper()}{sentence[1:]}."


def ranked(alerts: Sequence[Alert]) -> list[Alert]:
    return sorted(
        alerts,
        key=lambda one: (not one.is_open, one.priority != Priority.HIGH, one.gives_back, -one.impact, one.id),
    )


def _still_open(alerts: Sequence[Alert]) -> str:
    words = f"{labels.counted(len(alerts), 'earlier alert is', 'earlier alerts are')} still open"
    if 0 < (high := sum(alert.priority == Priority.HIGH for alert in alerts)) < len(alerts):
        words += f", {high:,} of high priority"
    gaps = _news([alert for alert in alerts if alert.is_gap])
    return f"{words} ({labels.listed(gaps)})" if gaps else words


def _news(alerts: Sequence[Alert]) -> list[str]:
    phrases = []
    for kind, (one, many) in _NEWS.items():
        own = [alert for alert in alerts if alert.kind == kind]
        if count := len({(alert.project, model) for alert in own for model in alert.models}):
            phrases.append(f"{labels.counted(count, 'model')} {one if count == 1 else many}")
        elif own:
            phrases.append("a suite's mean got worse")
    if late := sum(len(set(alert.episodes["config"])) for alert in alerts if alert.kind == AlertKind.STALE):
        phrases.append(f"{labels.counted(late, 'config is', 'configs are')} overdue")
    return phrases
