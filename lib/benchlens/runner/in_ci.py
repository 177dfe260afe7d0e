"""Bisection by CI: the commit whose run would halve an alert's range."""

from typing import NamedTuple

from benchlens.alerts import Alert
from benchlens.history import Snapshot
from benchlens.runner.commit_range import range_to_bisect
from benchlens.runner.record import BisectResult


class NextCommit(NamedTuple):
    commit: str | None  # None when no further run can narrow the range
    candidates: list[str]  # the main branch's own commits; a merge stands for all that it brought in
    skipped: list[str]  # they were run, and the alert did not narrow

    @property
    def result(self) -> BisectResult:
        return BisectResult.FOUND if len(self.candidates) == 1 else BisectResult.RANGE


def next_commit(snapshot: Snapshot, alert: Alert) -> NextCommit:
    git, good, bad, _ = range_to_bisect(snapshot, alert)
    line = git.between(good, bad, first_parent=True)
    project = snapshot.project(alert.project)
    configs = set(project.series["config_id"][project.series["id"].isin(alert.episodes["id"])])
    # A run of other configs, on a schedule of their own, says nothing of whether this commit can be run.
    tried = [
        point.commit
        for point in project.points
        if point.on_demand or point.configs & configs or not point.configs
    ]
    ran = set(git.full_names(tried).values())
    untried = [place for place, commit in enumerate(line[:-1]) if commit not in ran]
    middle = min(untried, key=lambda place: abs(place + 1 - len(line) / 2), default=None)
    skipped = [commit for commit in line[:-1] if commit in ran]
    return NextCommit(None if middle is None else line[middle], line, skipped)
