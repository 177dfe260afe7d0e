"""How the environment differs between two commits, and where it changed in a series' history."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise

import pandas as pd

from benchlens import labels
from benchlens.evidence import EnvironmentChange, FactGroup
from benchlens.history.environment_diff import Facts, differences
from benchlens.history.evidence import evidence_at
from benchlens.history.points import Point
from benchlens.history.project import Project
from benchlens.history.selection import EVERYTHING, Selection
from benchlens.history.snapshot import Snapshot
from benchlens.table import SERIES

MARK_COLUMNS = ["commit", "time", "note"]

_NAMED_IN_A_NOTE = 5
_FEW_MARKS = 4


def environment_changes(
    snapshot: Snapshot, project: Project, base: Point, head: Point, selection: Selection = EVERYTHING
) -> list[EnvironmentChange]:
    """Return what differs for the series within the filters, first what holds for most of them."""
    changes = changes_by_series(snapshot, project, base, head)
    if not changes:
        return []
    return most_common(changes.get(one, []) for one in project.ids[project.choose(selection).rows].tolist())


def changes_by_series(
    snapshot: Snapshot, project: Project, base: Point, head: Point
) -> dict[int, list[EnvironmentChange]]:
    old, new = (_facts_at(snapshot, project, point) for point in (base, head))
    return {one: differences(old[one], new[one]) for one in old.keys() & new.keys() if old[one] != new[one]}


def most_common(changes: Iterable[Sequence[EnvironmentChange]]) -> list[EnvironmentChange]:
    return [change for change, _ in Counter(change for own in changes for change in own).most_common()]


def environment_note(changes: Sequence[EnvironmentChange]) -> str:
    return f"The environment differs: {environment_words(changes)}." if changes else ""


def environment_words(changes: Sequence[EnvironmentChange]) -> str:
    words = (f"{name} {base or 'not set'} → {head or 'not set'}" for name, base, head in changes)
    return labels.listed(words, _NAMED_IN_A_NOTE)


def environment_marks(
    snapshot: Snapshot, project: Project, commits: pd.DataFrame, series: Mapping[str, str]
) -> pd.DataFrame:
    """Return MARK_COLUMNS for each of `commits` at which the series' environment is new."""
    # Looked up by its columns, as its suite may be shown as the name of a group of models.
    chosen = project.choose(Selection.of(**{column: series[column] for column in SERIES}))
    series_id, shown = next(iter(project.ids[chosen.rows].tolist()), 0), set(commits["commit"])
    known: list[tuple[Point, Facts]] = []
    for point in project.points:
        if point.commit in shown:
            facts = _facts_at(snapshot, project, point, [series["model"]]).get(series_id)
            if facts:
                # A run that says nothing of a group must not hide a change between its neighbours.
                known.append((point, {**known[-1][1], **facts} if known else facts))
    steps = [(point, differences(before, after)) for (_, before), (point, after) in pairwise(known)]
    # A nightly build of a dependency, or a pool of unlike runners, would mark every point.
    times_changed = Counter(change.name for _, changes in steps for change in changes)
    routine = {name for name, count in times_changed.items() if count > max(_FEW_MARKS, len(steps) / 2)}
    marks = [
        (point.commit, point.time, environment_words(news))
        for point, changes in steps
        if (news := [change for change in changes if change.name not in routine])
    ]
    return pd.DataFrame(marks, columns=MARK_COLUMNS).astype({"time": commits["time"].dtype})


def _facts_at(
    snapshot: Snapshot, project: Project, point: Point, models: Collection[str] | None = None
) -> Mapping[int, Facts]:
    facts: dict[int, dict[FactGroup, Mapping[str, str]]] = defaultdict(dict)
    for run in evidence_at(snapshot, project, point):
        for series, environment in run.environments(models):
            facts[series][environment.group] = environment.facts
    return facts
