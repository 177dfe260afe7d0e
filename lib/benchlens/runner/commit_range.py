"""An alert's last good and first bad commits, as git knows them."""

from typing import NamedTuple

from benchlens import labels
from benchlens.alerts import Alert, AlertKind
from benchlens.errors import BenchlensError
from benchlens.history import GitRepository, Point, Snapshot

MOST_COMMITS = 5000


class CommitRange(NamedTuple):
    git: GitRepository
    good: str
    bad: str
    commits: list[str]  # after `good` and up to `bad`, oldest first, those of merged branches included


def range_of(snapshot: Snapshot, alert: Alert) -> CommitRange:
    git = snapshot.context.git.of(alert.project)
    if git is None:
        raise BenchlensError(
            "Name the project's git repository with --git-repo, or `git_repo` in the settings."
        )
    if alert.last_good is None:
        raise BenchlensError(f"Alert {alert.id} has no good run in the store, so it has no range of commits.")
    good, bad = (_known(git, name) for name in (alert.last_good, alert.first_bad))
    ends = f"{labels.short_commit(good)} and {labels.short_commit(bad)}"
    if good == bad or git.between(bad, good):
        raise BenchlensError(
            f"The alert lies between {ends}, but the second does not descend from the first. "
            "The clone may be shallow, or the branch may have been rewritten."
        )
    commits = git.between(good, bad)
    if len(commits) > MOST_COMMITS:
        raise BenchlensError(f"{len(commits):,} commits lie between {ends}. The limit is {MOST_COMMITS:,}.")
    return CommitRange(git, good, bad, commits)


def range_to_bisect(snapshot: Snapshot, alert: Alert) -> CommitRange:
    check_bisectable(alert)
    return range_of(snapshot, alert)


def check_bisectable(alert: Alert) -> None:
    if alert.kind not in (AlertKind.REGRESSION, AlertKind.FAILURE):
        raise BenchlensError(
            f"Alert {alert.id} is about absent results. Only regressions and failures are bisected."
        )


def points_until_bad(snapshot: Snapshot, alert: Alert) -> list[Point]:
    """Return the main branch's commits with runs, up to and including the alert's first bad one."""
    main = snapshot.project(alert.project).main
    return main[: [point.commit for point in main].index(alert.first_bad) + 1]


def _known(git: GitRepository, name: str) -> str:
    if (commit := git.commit_named(name)) is None:
        raise BenchlensError(
            f"The git repository {git.folder.name} has no commit {labels.short_commit(name)}. "
            "Fetch it, or state each run's commit hash when you ingest it."
        )
    return commit
