"""The runs that a comparison looks at: its two sides, and the earlier commits that show the noise."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from benchlens.errors import BenchlensError
from benchlens.history import EVERYTHING, Point, Project, Selection, Snapshot, recent
from benchlens.labels import short_commit
from benchlens.stats import robust
from benchlens.stats.cadence import overdue
from benchlens.stats.change import ENOUGH_RUNS
from benchlens.stats.history import Floats, History, Ints
from benchlens.table import FAILED, OK

_BETWEEN = 10


@dataclass(frozen=True, eq=False)
class Window:
    """Columns of a history: the past, the earlier side, some runs between, and the later side.

    A side that ran several times also has a column for each of its runs, after all of those.
    """

    history: History
    base: int
    head: int
    base_runs: list[int]
    head_runs: list[int]
    past: int  # the columns before this one are the level that the earlier side came from
    same_commit: bool = False
    of_commits: bool = True
    warmer: Mapping[int, int] = field(default_factory=dict)  # by series id; see `warmer_sides`
    of_ranges: bool = False
    each_commit: History | None = None  # where a side is a range: its commits, and those before, up to head

    @property
    def sides(self) -> list[int]:
        return [self.base, self.head]

    @property
    def timeline(self) -> tuple[History, int]:
        """Return a history with a column for each commit, and head's last column in it."""
        if self.each_commit:
            return self.each_commit, len(self.each_commit.commits) - 1
        return self.history, self.head

    @cached_property
    def missed(self) -> Ints:
        """How many of its config's regular runs each series has missed since its last result."""
        history, head = self.timeline
        reported, regular = history.reported[:, : head + 1], ~history.commits["on_demand"][: head + 1]
        ran = history.ran[history.config_of, : head + 1] & regular.to_numpy()
        return np.asarray((ran & (np.arange(head + 1) > robust.last_marked(reported)[:, None])).sum(axis=1))

    def take(self, rows: Ints, suites: "pd.Series[str] | None" = None) -> "Window":
        each_commit = self.each_commit and self.each_commit.take(rows, suites)
        return replace(self, history=self.history.take(rows, suites), each_commit=each_commit)

    @cached_property
    def siblings(self) -> Ints:
        return np.asarray(self.history.series.groupby(["suite", "model"], sort=False).ngroup(), np.int64)

    @cached_property
    def share_a_config(self) -> bool:
        return bool(self.history.ran[:, self.sides].all(axis=1).any())

    def split(self, values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the past, the earlier side, the runs between, and the later side.

        Judging in order of time is what makes swapped sides mirror each other.
        """
        earlier, later = sorted((self.base, self.head))
        between = [column for column in range(self.past, later) if column != earlier]
        return values[:, : self.past], values[:, earlier], values[:, between], values[:, later]


def window_for(
    snapshot: Snapshot, project: Project, base: Point, head: Point, selection: Selection = EVERYTHING
) -> Window:
    """No run that is later than both sides is used."""
    if base.commits & head.commits and base.commits != head.commits:
        names = " and ".join(short_commit(side.commit) for side in (base, head))
        raise BenchlensError(f"{names} overlap. Let one end before the other begins.")
    stored, main = {run.revision for run in project.runs}, project.settings.main_branch

    def order(point: Point) -> tuple[object, ...]:
        """Files come after what is stored, and a branch after the main branch."""
        in_store = (False, point.branch != main, point.time, point.runs[-1].run_time, point.key)
        return in_store if point.key[0] in stored else (True,)

    earlier, later = sorted([base, head], key=order)
    own = base.commits | head.commits
    others = [one for one in project.points if one.branch in (main, earlier.branch) and one.commit not in own]
    before = [point for point in others if earlier.key[0] in stored and point.time <= earlier.time]
    since = [point for point in others[len(before) :] if point.time < later.time]
    wanted = base.configs | head.configs
    # Of two folders, perhaps from another machine, the store may tell the noise but not the level.
    nearest = since[-_BETWEEN:] if earlier.key[0] in stored else recent(since, wanted)
    same_store = snapshot.storage_of(base.runs[0]) is snapshot.storage_of(head.runs[0])

    def build(kept: Collection[Point]) -> tuple[Window, list[Point]]:
        past, between = ([point for point in part if point in kept] for part in (before, since))
        points = [*past, earlier, *between, later]
        places = [len(past), len(points) - 1][:: 1 if earlier is base else -1]
        runs = []
        for side, place in zip((base, head), places, strict=True):
            parts = side.each_run if len(side.each_run) > 1 else []
            runs.append([*range(len(points), len(points) + len(parts))] or [place])
            points += parts
        history = snapshot.history(project, points, selection)
        history = _passing_if_mostly(history, places, runs, reruns=not (base.parts or head.parts))
        one_commit = same_store and base.commits == head.commits
        return Window(history, places[0], places[1], runs[0], runs[1], len(past) + 1, one_commit), points

    # The commits of a range show the noise too, so fewer earlier ones are read.
    kept = {*recent([*before, *earlier.parts, *later.parts], wanted), *before[-_BETWEEN:], *nearest}
    window, points = build(kept)
    older = _last_results(snapshot, window, points, [one for one in [*before, *since] if one not in kept])
    window = build(kept | older)[0] if older else window
    if not (base.parts or head.parts):
        return window
    others = [one for one in {*kept, *base.each_commit} if one.time < head.each_commit[0].time]
    commits = [*sorted(others, key=order), *head.each_commit]
    window = replace(window, of_ranges=True, each_commit=snapshot.history(project, commits, selection))
    return _without_what_stopped(window, project)


def _without_what_stopped(window: Window, project: Project) -> Window:
    """A series that ran early in head's range and has since vanished has no result, like any other."""
    timeline, last = window.timeline
    late = overdue(timeline, last, project.settings.disabled)["config"]
    codes, gone = window.history.status_codes.copy(), (window.missed > 0) | np.isin(timeline.config_of, late)
    codes[gone, window.head] = timeline.status_codes[gone, last]
    return replace(window, history=replace(window.history, status_codes=codes))


def _passing_if_mostly(
    history: History, places: list[int], runs: list[list[int]], *, reruns: bool
) -> History:
    """One unlucky last run must not keep a flaky series' numbers from being compared.

    Base counts as passing if it mostly did. Among `reruns` of a commit nothing breaks, so it also does if
    both sides passed at times; and head does if it passed lately, and base fails at times too.
    """
    passed, failed = (history.ok[:, runs[0]].sum(axis=1), history.failed[:, runs[0]].sum(axis=1))
    lately = robust.latest(np.where(history.reported, history.ok, np.nan)[:, runs[1]], ENOUGH_RUNS) == 1
    works = (passed >= failed) | reruns & (passed > 0) & history.ok[:, runs[1]].any(axis=1)
    excused = [works, reruns & works & (failed > 0) & lately.any(axis=1)]
    for place, own, may_pass in zip(places, runs, excused, strict=True):
        if (unlucky := history.failed[:, place] & may_pass).any():
            codes = history.status_codes.copy()
            codes[unlucky, place] = codes[unlucky, np.take(own, history.ok[unlucky][:, own].argmax(axis=1))]
            history = replace(history, status_codes=codes)
    return history


def _last_results(
    snapshot: Snapshot, window: Window, points: Sequence[Point], left_out: Sequence[Point]
) -> set[Point]:
    """Return the left-out commits that tell whether a failure with no result at base is an old one."""
    if not left_out:
        return set()
    history = window.history
    told = [window.base, *(at for at in range(window.head) if points[at].time >= left_out[-1].time)]
    unknown = history.failed[:, window.head] & ~history.reported[:, told].any(axis=1)
    if not unknown.any():
        return set()
    where = {"series_id": history.series["id"][unknown].tolist(), "status": [OK, FAILED]}
    runs = [run for point in left_out for run in point.runs]
    place = {point.commit: number for number, point in enumerate(left_out)}
    found = snapshot.rows(runs, where, ["series_id", "commit"]).to_pandas()
    return {left_out[last] for last in found["commit"].map(place).groupby(found["series_id"]).max()}
