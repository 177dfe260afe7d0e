"""Turn a project's grouped episodes into alerts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from benchlens.alerts.alert import Alert
from benchlens.alerts.causes import EVIDENCE
from benchlens.alerts.decisions import CLOSED, Decisions
from benchlens.alerts.disabled import LONG_FAILING, shortest_entries
from benchlens.alerts.episodes import Episodes
from benchlens.alerts.impact import total_impact
from benchlens.alerts.kinds import AlertKind, AlertState, Family, Priority
from benchlens.alerts.location import locate
from benchlens.alerts.priority import is_high
from benchlens.alerts.series_runs import NEVER, NO_COMMIT
from benchlens.alerts.titles import leading_episodes, location_of, title_of
from benchlens.history import Point, Snapshot
from benchlens.logs import Rerun, rerun_command
from benchlens.stats.history import Flags, History, Ints
from benchlens.table import SERIES, Stage


class Assembler:
    """An alert's range, priority and location come from all of its series, so that no filter changes them."""

    def __init__(
        self,
        snapshot: Snapshot,
        history: History,
        points: Sequence[Point],
        decisions: Decisions,
        known_as: Callable[[str], frozenset[str]],
    ) -> None:
        # Cached alerts call back for their words, so this must not hold on to the whole history.
        self._project, self._series, self._configs, self._ok = (
            history.project,
            history.series,
            history.configs,
            history.ok,
        )
        self._snapshot, self._settings = snapshot, snapshot.settings
        self._points, self._decisions, self._known_as = points, decisions, known_as
        self._times = history.commits["time"].tolist()
        self._newest = int(np.flatnonzero(~history.commits["on_demand"].to_numpy()).max(initial=0))
        self._columns = {name: decisions.episodes[name].to_numpy() for name in decisions.episodes.columns}
        self._is_high: dict[bytes, bool] = {}  # by the places of the episodes; the same under every filter

    def alerts(self, within_filters: Flags) -> Iterator[Alert]:
        episodes = self._decisions.episodes
        closed = episodes["state"].isin(CLOSED).to_numpy() & (self._columns["alert_end"] == NEVER)
        for places in episodes.groupby("alert", sort=False).indices.values():
            places = np.asarray(places)
            if len(chosen := places[within_filters[places]]):
                # What was closed is left out while anything else is open.
                is_closed = closed[chosen].all()
                whole = places[closed[places] == is_closed]
                outside = places[~within_filters[places] & (is_closed | ~closed[places])]
                yield self._alert(whole, within_filters[whole], chosen[closed[chosen] != is_closed], outside)

    def _alert(self, places: Ints, shown: Flags, closed: Ints, outside: Ints) -> Alert:
        whole = _Some(self._columns, places)
        own = whole if shown.all() else _Some(whole, shown)
        if own["kind"][0] == AlertKind.REGRESSION and len(own["kind"]) > 1:
            own = _Some(own, np.argsort(~leading_episodes(own), kind="stable"))
        id, start, end, good = (own[name][0] for name in ("alert", "start", "alert_end", "alert_good"))
        kind, is_open, times = AlertKind(own["kind"][0]), end == NEVER, self._times
        lasted, confirmed = times[-1 if is_open else end] - times[start], self._confirmed_at(own)
        long_failing = is_open and kind in (AlertKind.FAILURE, AlertKind.MISSING) and lasted >= LONG_FAILING
        is_news = start >= self._newest or self._newest <= confirmed < NEVER
        return Alert(
            id=id,
            project=self._project,
            kind=kind,
            family=Family(own["family"][0]) if own["family"][0] else None,
            priority=self._priority(whole, places),
            episodes=own,
            last_good=None if good == NO_COMMIT else self._points[good].commit,
            first_bad=self._points[start].commit,
            since=times[start],
            lasted=lasted,
            as_of=times[-1],
            bad_runs=int(own["bad_runs"].max()),
            confirmed=bool(confirmed < NEVER),
            state=_state(own["state"]) if is_open else AlertState.RECOVERED,
            recovered_at=None if is_open else times[end],
            is_new=bool(is_open and is_news and not own["parent"][0]),
            newly_recovered=bool(self._newest <= end < NEVER),
            gradual=bool(own["gradual"][0]),
            withdrawn=bool(own["withdrawn"][0]),
            parent=own["parent"][0],
            outside_filters=_Some(self._columns, outside) if len(outside) else None,
            closed_episodes=_Some(self._columns, closed) if len(closed) else None,
            notes=tuple(self._decisions.notes.get(id, ())),
            make_title=partial(title_of, own, self._configs, self._settings),
            make_location=partial(self._location, whole),
            make_run_id=partial(self._run_id, own),
            make_rerun=partial(self._rerun, own),
            make_known_as=partial(self._known_as, id),
            to_disable=partial(shortest_entries, self._series, own["row"]) if long_failing else list,
            **_evidence(own),
        )

    def _priority(self, whole: Episodes, places: Ints) -> Priority:
        if (key := places.tobytes()) not in self._is_high:
            self._is_high[key] = is_high(whole, np.ones(len(places), bool), self._settings.alerts)
        by_rule = Priority.HIGH if self._is_high[key] else Priority.LOW
        return self._decisions.priorities.get(whole["alert"][0], by_rule)

    def _confirmed_at(self, own: Episodes) -> int:
        """One small series that lasts does not confirm large ones that have had a single bad run."""
        lasted = own["confirmed"] < NEVER
        if lasted.all() or not lasted.any():
            return int(own["confirmed"].min())
        enough = 2 * total_impact(own, lasted) >= total_impact(own) or is_high(
            own, lasted, self._settings.alerts
        )
        return int(own["confirmed"].min()) if enough else NEVER

    def _location(self, whole: Episodes) -> str:
        if whole["kind"][0] == AlertKind.STALE:
            return ""

        def find() -> str:
            passing = np.flatnonzero(self._ok[:, np.unique(whole["first"])].any(axis=1))
            return location_of(locate(whole, self._series.take(passing)))

        # Kept across filters, which do not change it.
        episodes = (whole["alert"][0], whole["row"].tobytes(), whole["first"].tobytes())
        return self._snapshot.remember(("location", self._project, len(self._points), episodes), find)

    def _rerun(self, own: Episodes) -> Rerun:
        """Take the command of the log that is shown, or else one for the worst series."""
        best, worst = (own["log"] != "").argmax(), (own["count"] == 0).argmax()
        if own["command"][best] or own["kind"][0] == AlertKind.STALE:
            return Rerun(own["command"][best], reconstructed=False)
        series, stage = {column: own[column][worst] for column in SERIES}, own["stage"][worst]
        points = self._points[: own["last"][worst] + 1]
        return rerun_command(
            self._snapshot,
            self._snapshot.project(self._project),
            points,
            series,
            Stage(stage) if stage in list(Stage) else None,
        )

    def _run_id(self, own: Episodes) -> str:
        """Return the run that holds the first bad result of the worst series, if it has an id."""
        runs = self._points[own["first"][0]].runs
        named = (run for run in reversed(runs) if run.run_id != run.commit)
        return next((run.run_id for run in named if own["config_id"][0] in run.configs), "")


class _Some(Mapping[str, np.ndarray]):
    """Some of the episodes. A column is cut out on first use, as most alerts never need most of them."""

    def __init__(self, whole: Episodes, chosen: np.ndarray) -> None:
        self._whole, self._chosen, self._cut = whole, chosen, dict[str, np.ndarray]()

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._cut:
            self._cut[name] = self._whole[name][self._chosen]
        return self._cut[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole)

    def __len__(self) -> int:
        return len(self._whole)


def _state(of_episodes: np.ndarray) -> AlertState:
    states = set(of_episodes)
    return next(state for state in (AlertState.ACKNOWLEDGED, AlertState.OPEN, *CLOSED) if state in states)


def _evidence(own: Episodes) -> dict[str, Any]:
    """Take the first log that any episode has."""
    best = (own["log"] != "").argmax()
    if not own["log"][best]:
        return {"cause": own["cause"][best]}
    return {name: own[name][best] for name in EVIDENCE if name != "command"} | {
        "line": int(own["line"][best])
    }
