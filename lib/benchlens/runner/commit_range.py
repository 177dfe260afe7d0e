"""The commits between a good and a bad one, and the one among them that CI should run next."""

import re
from typing import NamedTuple

from benchlens import labels
from benchlens.alerts import Alert, AlertKind
from benchlens.errors import BenchlensError
from benchlens.history import GitCommit, GitRepository, Point, Selection, Snapshot
from benchlens.runner.record import BisectResult, Candidate
from benchlens.table import DEFAULT_PROJECT

MOST_COMMITS = 5000
_TOO_SHALLOW = "The clone is too shallow: deepen it with git fetch --unshallow."
_PULL_REQUEST_TRAILER = re.compile(r"^Pull[ -]Request(?: resolved)?: (https://\S+/pull/\d+)\s*$", re.M | re.I)
_PULL_REQUEST_NUMBER = re.compile(r"\(#(\d+)\)$|^Merge pull request #(\d+)")


class CommitRange(NamedTuple):
    git: GitRepository
    good: str
    bad: str
    commits: list[str]  # after `good` and up to `bad`, oldest first, those of merged branches included
    repository: str | None  # its web address

    def candidate(self, commit: GitCommit) -> Candidate:
        number = _PULL_REQUEST_NUMBER.search(commit.title)
        link = f"{self.repository}/pull/{number[1] or number[2]}" if number and self.repository else None
        if trailer := _PULL_REQUEST_TRAILER.search(commit.body):
            link = trailer[1]
        return Candidate(commit=commit.hash, title=commit.title, author=commit.author, pull_request=link)


class NextCommit(NamedTuple):
    commit: str | None  # None when no further run can narrow the range
    candidates: list[str]  # the main branch's own commits; a merge stands for all that it brought in

    @property
    def result(self) -> BisectResult:
        return BisectResult.FOUND if len(self.candidates) == 1 else BisectResult.RANGE


def project_of(selection: Selection) -> str:
    """Return the project whose repository is meant where there is no alert to say."""
    return str((selection.get("project") or [DEFAULT_PROJECT])[0])


def range_of(snapshot: Snapshot, alert: Alert) -> CommitRange:
    if alert.last_good is None:
        raise BenchlensError(f"Alert {alert.id} has no good run in the store, so it has no range of commits.")
    return range_between(snapshot, alert.project, alert.last_good, alert.first_bad)


def range_between(snapshot: Snapshot, project: str, good: str, bad: str) -> CommitRange:
    if (git := snapshot.context.git.of(project)) is None:
        raise BenchlensError("Name the git repository with --git-repo, or `git_repo` in the settings.")
    good, bad = known_commit(git, good), known_commit(git, bad)
    ends = f"{labels.short_commit(good)} and {labels.short_commit(bad)}"
    if git.is_cut_between(good, bad):
        raise BenchlensError(f"Some of the commits between {ends} are missing. {_TOO_SHALLOW}")
    if good == bad or git.between(bad, good):
        raise BenchlensError(
            f"The range lies between {ends}, but the second does not descend from the first."
        )
    commits = git.between(good, bad)
    if len(commits) > MOST_COMMITS:
        raise BenchlensError(f"{len(commits):,} commits lie between {ends}. The limit is {MOST_COMMITS:,}.")
    return CommitRange(git, good, bad, commits, snapshot.settings.repository_of(project))


def next_commit(snapshot: Snapshot, alert: Alert) -> NextCommit:
    """Return the commit whose run would halve the alert's range."""
    check_bisectable(alert)
    git, good, bad, commits, _ = range_of(snapshot, alert)
    line, configs = git.line_of_descent(good, bad)[1:], configs_of(snapshot, alert)
    # A run of other configs, on a schedule of their own, says nothing of whether this commit can be run.
    points = snapshot.project(alert.project).points
    tried = [one.commit for one in points if one.on_demand or one.configs & configs or not one.configs]
    ran = set(git.full_names(tried).values())
    untried = [place for place, commit in enumerate(line[:-1]) if commit not in ran]
    middle = min(untried, key=lambda place: abs(place + 1 - len(line) / 2), default=None)
    # If `good` came in by a merge, main's own commits before that merge may be to blame too.
    beside = set(git.between(good, bad, first_parent=True))
    candidates = [commit for commit in commits if commit in beside or commit in line]
    return NextCommit(None if middle is None else line[middle], candidates)


def configs_of(snapshot: Snapshot, alert: Alert) -> set[int]:
    series = snapshot.project(alert.project).series
    return set(series["config_id"][series["id"].isin(alert.episodes["id"])])


def check_bisectable(alert: Alert) -> None:
    if alert.kind not in (AlertKind.REGRESSION, AlertKind.FAILURE):
        raise BenchlensError(
            f"Alert {alert.id} is about absent results. Only regressions and failures are bisected."
        )


def points_until_bad(snapshot: Snapshot, alert: Alert) -> list[Point]:
    """Return the main branch's commits with runs, up to and including the alert's first bad one."""
    main = snapshot.project(alert.project).main
    return main[: [point.commit for point in main].index(alert.first_bad) + 1]


def known_commit(git: GitRepository, name: str) -> str:
    if (commit := git.commit_named(name)) is None:
        advice = _TOO_SHALLOW if git.is_shallow() else "Fetch it, or give its real hash."
        short = labels.short_commit(name)
        raise BenchlensError(f"The git repository {git.folder.name} has no commit {short}. {advice}")
    return commit
