"""What the results of one project's main branch say, before any note or filter."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from benchlens import labels
from benchlens.alerts import episodes
from benchlens.alerts.episodes import AlertKind
from benchlens.alerts.grouping import BROAD, NAMING, alert_id, digest, group
from benchlens.alerts.priority import usual_days
from benchlens.alerts.regressions import regressions
from benchlens.alerts.titles import sibling_groups
from benchlens.history import Point, Project, Snapshot, warmer_sides
from benchlens.logs import UNCLASSIFIED, causes_at
from benchlens.metrics import unit_factor
from benchlens.settings import Settings
from benchlens.stats.cadence import disabled_issues, flakiness
from benchlens.stats.history import History, Ints
from benchlens.stats.levels import NEVER, NO_COMMIT
from benchlens.stats.robust import last_marked
from benchlens.store.notes import Scope, SeenSeries
from benchlens.table import SERIES

_EVIDENCE = ["cause", "owner", "advice", "text", "log", "log_commit", "command"]
_CAUSE_TEXTS = ["stage", "detail", "signature", "reason", *_EVIDENCE]
_NARROWINGS = 20  # commits; a bisection of a million adds no more than this to a range


class Scan:
    """The episodes of the alerts that were not over before commit `since`. Each is named by its place."""

    def __init__(self, snapshot: Snapshot, project: Project, points: Sequence[Point], since: int) -> None:
        history, settings = snapshot.history(project, points), snapshot.settings
        found = find_episodes(history, settings, since)
        found = found[~_by_cache(snapshot, project, points, history, found)]
        usual = usual_days(history, found, settings)
        found = found[found.groupby(["kind", "first"])["end"].transform("max") >= since].reset_index(
            drop=True
        )
        _count_reruns(snapshot, project, points, history, found)
        found = group(history, _with_causes(snapshot, project, points, history, found), settings)
        found["alert"] = found["alert"].replace(_first_ids(project.name, found, points))
        config_ids = project.series["config_id"].to_numpy()[found["row"]]
        ids = np.where(found["count"] > 0, config_ids, found["id"])
        self.episodes = found.assign(id=ids, config_id=config_ids, usual_day=usual[found["anchor"]])
        # A scan is kept for long, so it holds on to little of the history.
        self.project, self.points, self.flaky = project.name, points, _flaky_series(history)
        self.series, self.configs = history.series, history.configs
        self.ok, self.reported = history.ok, history.reported
        self.times: list[pd.Timestamp] = history.commits["time"].tolist()
        self.newest = int(np.flatnonzero(~history.commits["on_demand"].to_numpy()).max(initial=0))
        self.nbytes = int(self.episodes.memory_usage().sum()) + 2 * self.ok.nbytes

    def covered_by(self, scope: Scope) -> dict[int, SeenSeries]:
        """Return the episodes that these series were in: those that lie within the range that was shown."""
        found = {}
        for seen in scope:
            shown_good, shown_bad = (
                self._position.get(one, NO_COMMIT) for one in (seen.last_good, seen.first_bad)
            )
            for place, good, first in self._by_series.get((seen.kind, seen.series, seen.metric), ()):
                if good == shown_good or shown_good < first <= shown_bad:
                    found[place] = seen
        return found

    def scope_of(self, places: Sequence[int] | np.ndarray) -> Scope:
        """Return these episodes as a note keeps them."""
        own = self.episodes.take(np.asarray(places, int))
        rows = own[["kind", "id", "metric", "last_good", "first_bad", "after"]].itertuples(index=False)
        return tuple(SeenSeries._make(None if pd.isna(cell) else cell for cell in row) for row in rows)

    @cached_property
    def earlier_ids(self) -> dict[str, list[int]]:
        """The episodes that each id stood for, before a run narrowed them or a log told the cause."""
        ingested = [min(point.key) for point in self.points]
        own, narrowed = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        facts = ["anchor", "alert_end", "reason", *NAMING]
        for _, alike in self.episodes[facts].groupby(facts):
            anchor, end, reason, kind, signature, family, gradual = alike.iloc[0]
            # A later commit was the first bad one while those before it had not been ingested.
            firsts = [anchor]
            for column in range(anchor + 1, min(anchor + _NARROWINGS, end, len(ingested))):
                firsts += [column] if ingested[column] < ingested[firsts[-1]] else []
            for column, cause, named in product(firsts, {signature, reason}, {family, ""}):
                id = alert_id(self.project, self.points[column].commit, kind, cause, named, gradual)
                for one in id, digest(id):
                    (own if column == anchor else narrowed)[one] += alike.index.tolist()
        return dict(narrowed | own)

    @cached_property
    def siblings(self) -> dict[str, Ints]:
        return sibling_groups(self.series)

    @cached_property
    def _position(self) -> dict[str | None, int]:
        return {point.commit: place for place, point in enumerate(self.points)}

    @cached_property
    def _by_series(self) -> dict[tuple[str, int, str], list[tuple[int, int, int]]]:
        own, found = self.episodes[["kind", "id", "metric", "good", "first"]], defaultdict(list)
        for place, kind, series, metric, good, first in own.itertuples():
            found[kind, series, metric].append((place, good, first))
        return found


def find_episodes(history: History, settings: Settings, since: int) -> pd.DataFrame:
    """Return the episodes of any age, but for those of configs that reported again before commit `since`."""
    confirm_after = settings.alerts.confirm_after
    missing = episodes.absences(history, confirm_after)
    stale = episodes.overdue_configs(history, settings.disabled, confirm_after, since)
    # A planned result that never came is reported as missing, and not a second time as overdue.
    stale = stale[~stale.set_index(["row", "end"]).index.isin(missing.set_index(["row", "end"]).index)]
    metrics = [settings.metric(name, unit) for name, unit in history.units.items()]
    failures, worse = episodes.failures(history, confirm_after), regressions(history, metrics, confirm_after)
    found = pd.concat([failures, missing, stale, worse], ignore_index=True)
    found = found[~_switched_off(history, found, settings)]
    model_numbers = history.series.groupby(["suite", "model"], sort=False).ngroup().to_numpy()
    found["model_number"] = model_numbers[found["row"]]
    # The end of a brief gain is no regression, nor is the price of a fix, unless many models pay that.
    paying = found["model_number"].where(found["gives_back"]).groupby([found["first"], found["family"]])
    found["gives_back"] |= found["returned"]
    found = found[~found["gives_back"] | (paying.transform("nunique") >= BROAD)]
    return found.assign(end=found["end"].mask(found["withdrawn"], found["first"])).reset_index(drop=True)


def _switched_off(history: History, found: pd.DataFrame, settings: Settings) -> np.ndarray:
    """A disabled series is watched only while it still reports."""
    listed = disabled_issues(history.series, settings.disabled) != ""
    reports = history.reported[np.arange(len(listed)), last_marked(history.ran)[history.config_of]]
    row = found["row"].to_numpy()
    silent = ~reports[row] | found["kind"].isin([AlertKind.MISSING, AlertKind.STALE]).to_numpy()
    return np.asarray(listed[row] & silent & (found["count"] == 0))


def _by_cache(
    snapshot: Snapshot, project: Project, points: Sequence[Point], history: History, found: pd.DataFrame
) -> "pd.Series[bool]":
    """A compile time that rose as the compile cache stopped hitting is not comparable, as for the gate."""
    of_compiling = [
        name for name, unit in history.units.items() if snapshot.settings.metric(name, unit).of_compiling
    ]
    excused = pd.Series(False, found.index)
    for _, own in found[found["metric"].isin(of_compiling)].groupby(["good", "first"]):
        if warmer := warmer_sides(
            snapshot, project, *(points[own[end].iloc[0]] for end in ("good", "first"))
        ):
            colder = history.series["id"].map(warmer).to_numpy() < 0
            most = history.per_config(colder)[history.config_of[own["row"]]] > own["count"] / 2
            excused[own.index] = np.where(own["count"] > 0, most, colder[own["row"]])
    return excused


def _count_reruns(
    snapshot: Snapshot, project: Project, points: Sequence[Point], history: History, found: pd.DataFrame
) -> None:
    """A second bad run of the first bad commit confirms a series, as a bad run of the next commit would."""
    needed = snapshot.settings.alerts.confirm_after
    measurable = found["kind"].isin([AlertKind.REGRESSION, AlertKind.FAILURE]) & (found["count"] == 0)
    waiting = found[measurable & ~found["gradual"] & (found["end"] == NEVER)]
    for first, places in waiting.groupby("first").groups.items():
        point, own = points[int(str(first))], waiting.loc[places]
        if len(point.each_run) == 1:
            continue
        each = snapshot.history(project, point.each_run)
        bad = each.failed[own["row"]] & (own[["kind"]] == AlertKind.FAILURE).to_numpy()
        for metric in each.units.keys() & set(own["metric"]):
            values = each.values(metric)[own["row"]] * (
                unit_factor(each.units[metric], history.units[metric]) or 1
            )
            to_bad, to_good = (np.abs(values - own[[level]].to_numpy()) for level in ("after", "before"))
            bad |= (to_bad < to_good) & (own[["metric"]] == metric).to_numpy()
        again = pd.Series(bad.sum(axis=1), own.index).loc[lambda runs: runs > 1]
        found.loc[again.index, "bad_runs"] += again - 1
        enough = again.index[found.loc[again.index, "bad_runs"] >= needed]
        at = found.loc[enough, "last"].mask(again[enough] >= needed, found.loc[enough, "first"])
        found.loc[enough, "confirmed"] = np.minimum(found.loc[enough, "confirmed"], at)


def _with_causes(
    snapshot: Snapshot, project: Project, points: Sequence[Point], history: History, found: pd.DataFrame
) -> pd.DataFrame:
    """Add why each failure began. Where that commit has no log, the newest failure's log is shown."""
    failed = found[found["kind"] == AlertKind.FAILURE]
    ids = history.series["id"].to_numpy()[failed["row"]]

    @cache
    def failures_at(column: int) -> dict[Any, dict[Any, Any]]:
        failures, commit = causes_at(snapshot, project, points[column]), points[column].commit
        columns = {name: pa.array(failures[name]).to_pylist() for name in failures.columns}
        rows = zip(failures.index, zip(*columns.values(), strict=True), strict=True)
        return {series: dict(zip(columns, row, strict=True), log_commit=commit) for series, row in rows}

    def explain(series: int, first: int, last: int, end: int) -> dict[str, Any]:
        failure = failures_at(first).get(series) or dict.fromkeys([*_CAUSE_TEXTS, "line"])
        reason = labels.failure_reason(failure | {"cause": None})
        signature = failure["signature"] if failure["log"] else reason
        if not failure["log"] and end == NEVER and any(run.logs for run in points[last].runs):
            newest = failures_at(last).get(series, failure)
            failure = failure | {name: newest[name] for name in [*_EVIDENCE, "line"]}
        cause = reason.partition(": ")[2] if failure["cause"] in (None, UNCLASSIFIED) else failure["cause"]
        return failure | {"signature": signature, "reason": reason, "cause": cause}

    rows = list(map(explain, ids, failed["first"], failed["last"], failed["end"]))
    causes = pd.DataFrame(rows, failed.index, [*_CAUSE_TEXTS, "line"]).reindex(found.index)
    return found.join(causes[_CAUSE_TEXTS].astype("str").fillna("")).assign(line=causes["line"].astype(float))


def _first_ids(project: str, found: pd.DataFrame, points: Sequence[Point]) -> dict[str, str]:
    """An alert keeps its id when runs that were made later, of earlier commits, narrow its range."""
    run_times, renamed = [min(run.run_time for run in point.runs) for point in points], dict[str, str]()
    alerts = found[(found["kind"] != AlertKind.STALE) & (found["parent"] == "")].drop_duplicates("alert")
    for alert, start, end, *facts in alerts[["alert", "anchor", "alert_end", *NAMING]].to_numpy():
        later = range(start, min(start + _NARROWINGS, end, len(points)))
        if (first := min(later, key=run_times.__getitem__, default=start)) != start:
            id = alert_id(project, points[first].commit, *facts)
            renamed[alert] = alert if id in {*alerts["alert"], *renamed.values()} else id
    return renamed


def _flaky_series(history: History) -> pd.DataFrame:
    """Return the flaky series by position, with their `flips`, and whether the newest result is `failing`."""
    rows = np.flatnonzero(history.failed.any(axis=1))
    failed, reported = history.failed[rows], history.reported[rows]
    found = flakiness(history.ok[rows], failed)
    failing = failed[np.arange(len(rows)), last_marked(reported)]
    frame = history.series[SERIES].take(rows).assign(flips=found.flips, failing=failing)
    return frame[found.flaky].sort_values("flips", ascending=False, kind="stable")
