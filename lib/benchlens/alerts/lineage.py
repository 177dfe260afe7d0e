"""Which of today's episodes an earlier id, note or announcement was about.

Ids come from the data, so they change when a run narrows a range, a log names a cause, or a release groups
series differently. What was stored with its series is found by them; anything else by the ids that each
episode can have been shown under.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from benchlens.alerts.episodes import Episodes
from benchlens.alerts.ids import Part, alert_id, leftover_id
from benchlens.alerts.kinds import AlertKind
from benchlens.alerts.series_runs import NO_COMMIT
from benchlens.history import Point
from benchlens.store.notes import Scope, SeenSeries

_NARROWINGS = 20  # commits; a bisection of a million adds no more than this to a range
_KEY = ["kind", "signature", "family", "part"]


def scope_of(own: Episodes) -> Scope:
    columns = [own[name].tolist() for name in ("kind", "id", "metric", "last_good", "first_bad", "after")]
    return tuple(
        SeenSeries._make(None if pd.isna(cell) else cell for cell in row)
        for row in zip(*columns, strict=True)
    )


def keep_first_ids(project: str, episodes: pd.DataFrame, points: Sequence[Point]) -> pd.DataFrame:
    """Let an alert keep its id when runs that were made later, of earlier commits, narrow its range."""
    run_times = [min(run.run_time for run in point.runs) for point in points]
    alerts = episodes[(episodes["kind"] != AlertKind.STALE) & (episodes["parent"] == "")].drop_duplicates(
        "alert"
    )
    taken, renamed = set(episodes["alert"]), {}
    for alert, start, end, *key in alerts[["alert", "start", "alert_end", *_KEY]].itertuples(index=False):
        first = min(
            range(start, min(start + _NARROWINGS, end, len(points))), key=run_times.__getitem__, default=start
        )
        if first != start and (id := alert_id(project, points[first].commit, *key)) not in taken:
            renamed[alert] = id
            taken.add(id)
    return episodes.assign(alert=episodes["alert"].replace(renamed))


class Lineage:
    """Episodes are named by their position in a project's frame of them."""

    def __init__(self, project: str, episodes: pd.DataFrame, points: Sequence[Point]) -> None:
        self._project, self._episodes, self._points = project, episodes, points
        self._position = {point.commit: place for place, point in enumerate(points)}

    def of_scope(self, scope: Scope) -> dict[int, SeenSeries]:
        """Return the episodes that these series were in: those that begin within the range that was shown."""
        found = {}
        for seen in scope:
            for place, good, first in self._by_series.get((seen.kind, seen.series, seen.metric), ()):
                shown_good = self._position.get(seen.last_good or "", NO_COMMIT)
                if good == shown_good or shown_good < first <= self._position.get(seen.first_bad, NO_COMMIT):
                    found[place] = seen
        return found

    def of_anchor(self, anchor: str) -> list[int]:
        """Return the episodes of the alert that holds the failure "series@commit"."""
        series, _, commit = anchor.partition("@")
        known = self._by_series.get((AlertKind.FAILURE, int(series), ""), ()) if commit else ()
        alerts = self._episodes["alert"]
        homes = [alerts.iat[place] for place, _, first in known if self._points[first].commit == commit]
        return np.flatnonzero(alerts == homes[0]).tolist() if homes else []

    @cached_property
    def of_id(self) -> dict[str, list[int]]:
        """The episodes that can have been shown under each id."""
        own: dict[str, list[int]] = defaultdict(list)
        narrowed: dict[str, list[int]] = defaultdict(list)
        alerts = self._episodes["alert"].to_numpy()
        columns = ["alert", "released_start", "anchor", "alert_end", "former_signatures", *_KEY]
        alike = defaultdict(list)
        for place, key in enumerate(zip(*(self._episodes[name].tolist() for name in columns), strict=True)):
            alike[key].append(place)
        for (_, released, anchor, end, formers, kind, signature, family, part), places in alike.items():
            first = anchor if kind == AlertKind.STALE or part == Part.DRIFT else released
            later = [] if kind == AlertKind.STALE else self._ingested_before(first, end)
            signatures = {signature, *formers.splitlines()}
            for commit in {first, anchor, *later}:
                for id in self._ids_at(commit, kind, signatures, family, part):
                    (own if commit == first else narrowed)[id] += places
        for id, more in narrowed.items():
            homes = set(alerts[own[id]])
            own[id] += [place for place in more if not homes or alerts[place] in homes]
        return dict(own)

    def _ids_at(self, commit: int, kind: str, signatures: set[str], family: str, part: str) -> Iterator[str]:
        splits = (
            {(family, part)}
            if part == Part.DRIFT
            else {("", ""), (family, Part.MAIN), (family, Part.UNRELATED)}
        )
        names = self._project, self._points[commit].commit, kind
        for id in {alert_id(*names, signature, *split) for signature in signatures for split in splits}:
            yield from (id, leftover_id(id))

    def _ingested_before(self, start: int, end: int) -> list[int]:
        """Return the later commits that were once the first bad one, as those before them came afterwards."""
        found, earliest = [], self._revisions[start]
        for commit in range(start + 1, min(start + _NARROWINGS, end, len(self._points))):
            if self._revisions[commit] < earliest:
                found.append(commit)
                earliest = self._revisions[commit]
        return found

    @cached_property
    def _revisions(self) -> list[str]:
        return [min(point.key) for point in self._points]

    @cached_property
    def _by_series(self) -> dict[tuple[str, int, str], list[tuple[int, int, int]]]:
        found = defaultdict(list)
        columns = [self._episodes[name].tolist() for name in ("kind", "id", "metric", "good", "first")]
        for place, (kind, series, metric, good, first) in enumerate(zip(*columns, strict=True)):
            found[kind, series, metric].append((place, good, first))
        return found
