"""Choose the earlier commits that a comparison learns its noise from."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from benchlens.workspace.points import Point
from benchlens.workspace.project import Project

_RECENT, _BETWEEN = 31, 10
# A weekly config is in few of the recent commits, so older ones that ran it are added.
_ENOUGH_RUNS, _MOST_EXTRA, _FURTHEST = 20, 31, 400


class Window(NamedTuple):
    points: list[Point]
    base: int
    head: int
    past: int


def window_for(project: Project, base: Point, head: Point) -> Window:
    """Return history, the earlier side, some runs between, and the later side. None is later than both."""
    stored = {run.revision for run in project.runs}
    main = project.settings.main_branch

    def order(point: Point) -> tuple[object, ...]:
        is_guest = point.key[0] not in stored
        return (
            (True,)
            if is_guest
            else (False, point.branch != main, point.time, point.runs[-1].run_time, point.key)
        )

    earlier, later = sorted([base, head], key=order)
    others = [
        point
        for point in project.points
        if point.branch in (main, earlier.branch) and point.commit not in (base.commit, head.commit)
    ]
    wanted = base.configs | head.configs
    if earlier.key[0] in stored:
        past = recent([point for point in others if point.time <= earlier.time], wanted)
        between = [point for point in others if earlier.time < point.time < later.time][-_BETWEEN:]
    else:  # two folders, perhaps from another machine: the store may tell their noise, but not their level
        past, between = [], recent([point for point in others if point.time < later.time], wanted)
    points = [*past, earlier, *between, later]
    first, last = len(past), len(points) - 1
    return Window(points, *((first, last) if earlier is base else (last, first)), past=first + 1)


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
