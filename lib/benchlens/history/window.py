"""Choose the earlier commits that a comparison learns its noise from."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from benchlens.history.points import Point
from benchlens.history.project import Project
from benchlens.history.snapshot import Snapshot
from benchlens.stats.history import History
from benchlens.table import FAILED, OK

_RECENT, _BETWEEN = 31, 10
# A weekly config is in few of the recent commits, so older ones that ran it are added.
_ENOUGH_RUNS, _MOST_EXTRA, _FURTHEST = 20, 31, 400


class Window(NamedTuple):
    points: list[Point]
    base: int
    head: int
    past: int
    left_out: list[Point]  # the other earlier commits of the same branches


def window_for(project: Project, base: Point, head: Point, also: Collection[Point] = ()) -> Window:
    """Return history, the earlier side, some runs between, and the later side. None is later than both.

    `also` are commits to keep, out of those that the window would leave out.
    """
    stored = {run.revision for run in project.runs}
    main = project.settings.main_branch

    def order(point: Point) -> tuple[object, ...]:
        """Files come after what is stored, and a branch after the main branch."""
        in_store = (False, point.branch != main, point.time, point.runs[-1].run_time, point.key)
        return in_store if point.key[0] in stored else (True,)

    earlier, later = sorted([base, head], key=order)
    others = [
        point
        for point in project.points
        if point.branch in (main, earlier.branch) and point.commit not in (base.commit, head.commit)
    ]
    wanted = base.configs | head.configs
    before = [point for point in others if earlier.key[0] in stored and point.time <= earlier.time]
    since = [point for point in others[len(before) :] if point.time < later.time]
    # Of two folders, perhaps from another machine, the store may tell the noise but not the level.
    nearest = since[-_BETWEEN:] if earlier.key[0] in stored else recent(since, wanted)
    kept = {*recent(before, wanted), *nearest, *also}
    past, between = ([point for point in part if point in kept] for part in (before, since))
    points = [*past, earlier, *between, later]
    first, last = len(past), len(points) - 1
    left_out = [point for point in [*before, *since] if point not in kept]
    return Window(points, *((first, last) if earlier is base else (last, first)), first + 1, left_out)


def last_results_outside(snapshot: Snapshot, window: Window, history: History) -> set[Point]:
    """Return the left-out commits that tell whether a failure with no result at base is an old one."""
    if not window.left_out:
        return set()
    told = [
        column
        for column, point in enumerate(window.points)
        if column == window.base or (column < window.head and point.time >= window.left_out[-1].time)
    ]
    unknown = history.failed[:, window.head] & ~history.reported[:, told].any(axis=1)
    if not unknown.any():
        return set()
    where = {"series_id": history.series["id"][unknown].tolist(), "status": [OK, FAILED]}
    runs = [run for point in window.left_out for run in point.runs]
    place = {point.commit: number for number, point in enumerate(window.left_out)}
    found = snapshot.rows(runs, where, ["series_id", "commit"]).to_pandas()
    return {window.left_out[last] for last in found["commit"].map(place).groupby(found["series_id"]).max()}


def recent(points: Sequence[Point], configs: set[int]) -> list[Point]:
    """Return the last commits, and as many older ones as the rarer of these configs need."""
    chosen = list(points[-_RECENT:])
    runs = Counter(config for point in chosen for config in point.configs)
    for point in reversed(points[-_FURTHEST:-_RECENT]):
        rare = {config for config in configs if runs[config] < _ENOUGH_RUNS}
        if not rare or len(chosen) == _RECENT + _MOST_EXTRA:
            break
        if rare & point.configs:
            chosen.insert(0, point)
            runs.update(point.configs)
    return chosen
