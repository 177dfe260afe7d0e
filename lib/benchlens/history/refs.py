"""Find what a user's names mean, and choose a commit when they name none."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from difflib import get_close_matches
from itertools import chain

from benchlens import labels
from benchlens.errors import BenchlensError
from benchlens.history.project import Point, Project, as_one
from benchlens.history.selection import EVERYTHING, ParamsWith, Selection, moment
from benchlens.history.snapshot import Snapshot
from benchlens.table import DIMENSIONS, RANGE, RESULT, SERIES, SHORTEST_HASH

LATEST = "latest"
_DATE = re.compile(r"\d{4}-\d\d-\d\d(T.+)?")

_OFFERED = 8


class UnknownCommitError(BenchlensError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"No run lies in the range {name!r}. Its ends are commits, or dates such as 2026-03-30."
            if RANGE in name.strip(".") and "/" not in name
            else f"No commit, run, branch or path is called {name!r}. `benchlens runs list` lists the runs."
        )


def resolve(snapshot: Snapshot, project: Project, name: str, selection: Selection) -> Point | None:
    """Return what a commit, its prefix, a run id, a branch, a range or `latest` means in this project."""
    if not name:
        return None
    if name == LATEST:
        return latest(snapshot, project, project.timeline(selection), selection)
    points = project.points_in(selection.at_any_time().without("branch", "commit"))
    if exact := [point for point in points if point.commit == name]:
        return exact[0]
    for point in reversed(points):
        if runs := tuple(run for run in point.runs if run.run_id == name):
            return replace(point, runs=runs)
    if RANGE in name:
        return _range(snapshot, project, name, selection)
    branch = name.removeprefix("refs/heads/")
    on_branch = [point for point in points if branch in (point.branch, *(run.branch for run in point.runs))]
    if on_branch:
        return latest(snapshot, project, on_branch, selection) or on_branch[-1]
    starting = [point for point in points if point.commit.lower().startswith(name.lower())]
    if len(starting) > 1:
        raise BenchlensError(
            f"{name!r} could be {labels.listed(point.commit for point in starting)}. Give more of it."
        )
    git = snapshot.context.git.of(project.name)
    if not starting and git and (full := git.commit_named(name)):
        starting = [
            point for point in points if len(point.commit) >= SHORTEST_HASH and full.startswith(point.commit)
        ]
    return starting[0] if starting else None


def _range(snapshot: Snapshot, project: Project, name: str, selection: Selection) -> Point | None:
    """FIRST..LAST, of commits or dates, with both ends included. It lies on the branch of its last commit."""
    first, _, last = name.partition(RANGE)
    branch, place = snapshot.settings.main_branch, {one.commit: at for at, one in enumerate(project.points)}
    bounds: list[tuple[datetime, int]] = []
    for end, outermost in (first, -1), (last or LATEST, len(place)):
        if _DATE.fullmatch(end):
            bounds.append((moment(end, whole_day=outermost > 0), outermost))
        elif RANGE not in end and (point := _commit_or_tag(snapshot, project, end, selection)):
            branch = point.branch
            bounds.append((point.time, place[point.commit]))  # commits may share a time
        else:
            return None
    if bounds[0] > bounds[1]:
        raise BenchlensError(f"The range {name} ends before it begins. Write the earlier end first.")
    on_branch = project.regular_points(selection.at_any_time().narrowed({"branch": branch}))
    points = [point for point in on_branch if bounds[0] <= (point.time, place[point.commit]) <= bounds[1]]
    return as_one(points) if points else None


def _commit_or_tag(snapshot: Snapshot, project: Project, name: str, selection: Selection) -> Point | None:
    """A release is seldom cut at a commit that ran. Its nearest ancestor that did then stands for it."""
    if point := resolve(snapshot, project, name, selection):
        return point
    git, main = snapshot.context.git.of(project.name), {point.commit: point for point in project.main}
    return next((main[commit] for commit in git.ancestors(name, list(main))), None) if git else None


def end_of(snapshot: Snapshot, name: str, selection: Selection) -> datetime:
    """Return the time of a commit or tag, in whichever project has it, or the last moment before a date."""
    for project in [*snapshot.projects(selection), *snapshot.projects()]:
        if point := _commit_or_tag(snapshot, project, name, EVERYTHING):
            return point.time
    if not _DATE.fullmatch(name):
        raise BenchlensError(
            f"{name!r} is no commit that ran, no tag of --git-repo, and no date such as 2026-03-30."
        )
    return moment(name) - timedelta(microseconds=1)


def with_params_resolved(snapshot: Snapshot, selection: Selection) -> Selection:
    """Replace each filter on single keys of `params` with the whole values that it allows."""
    wanted = selection.get("params") or ()
    if not (by_key := [one for one in wanted if isinstance(one, ParamsWith)]):
        return selection
    allowed = [
        text for text in snapshot.catalogue["params"].unique() if any(one.allows(text) for one in by_key)
    ]
    return selection.narrowed({"params": [*allowed, *(one for one in wanted if isinstance(one, str))]})


def with_commits_resolved(snapshot: Snapshot, selection: Selection) -> Selection:
    """Let the commit filter take `latest` and prefixes, as `compare` does. Unknown names match nothing."""
    selection = with_params_resolved(snapshot, selection)
    if (names := selection.get("commit")) is None:
        return selection
    others, commits = selection.without("commit"), list(names)
    for name in [name for name in names if name not in snapshot.commits]:
        found = {one.name: resolve(snapshot, one, name, others) for one in snapshot.projects(selection)}
        points = {project: point for project, point in found.items() if point}
        if name == LATEST:
            only_project(list(points), f"`{LATEST}`")
        if name == LATEST or RANGE in name or len(name) >= SHORTEST_HASH:
            commits += [commit for point in points.values() for commit in sorted(point.commits)]
    return selection.narrowed({"commit": commits})


def latest(
    snapshot: Snapshot, project: Project, points: Sequence[Point], selection: Selection
) -> Point | None:
    """Return the last of these commits with results. A spot check counts only when nothing else does."""
    spot_checks_first = sorted(points, key=lambda point: point.commit not in project.spot_checks)
    found = (one for one in reversed(spot_checks_first) if has_results(snapshot, project, one, selection))
    return next(found, None)


def has_results(snapshot: Snapshot, project: Project, point: Point, selection: Selection) -> bool:
    """Whether the commit has anything to say within the filters, if only that its job failed."""
    if not selection.where([*DIMENSIONS, *RESULT]):
        # Loose logs that only happen to be newer must not become the latest commit.
        dated_failure = point.job_failed and not all(run.time_assumed for run in point.runs)
        return dated_failure or any(run.row_count for run in point.runs)
    if not configs_within(snapshot, project, selection) & project.configs_at(point):
        return False
    if not selection.where(["model", "suite", *RESULT]):
        return True
    return bool(snapshot.history(project, [point], selection).reported.any())


def configs_within(snapshot: Snapshot, project: Project, selection: Selection) -> set[int]:
    return snapshot.remember(
        ("configs", project.name, selection.filters),
        lambda: set(project.series["config_id"].take(project.choose(selection).rows).tolist()),
    )


def default_base(snapshot: Snapshot, project: Project, head: Point, selection: Selection) -> Point | None:
    """Return the previous run of the configs that `head` ran within the filters.

    For a range, that is as many commits before it.
    """
    if head.parts:
        regular = project.regular_points(selection.at_any_time())
        before = [one for one in regular if one.time <= head.parts[0].time and one.commit not in head.commits]
        return as_one(before[-len(head.parts) :]) if before else None
    within = configs_within(snapshot, project, selection)
    wanted = within & project.configs_at(head) or within

    def share_run(point: Point) -> float:
        shared = wanted & project.configs_at(point)
        return len(shared) / len(wanted) if shared and has_results(snapshot, project, point, selection) else 0

    return previous_run(snapshot, project, head, share_run)


def previous_run(
    snapshot: Snapshot, project: Project, head: Point, share_run: Callable[[Point], float]
) -> Point | None:
    """Return the nearest regular commit before `head` that ran most of what is wanted, else any of it."""
    earlier = snapshot.remember(
        ("earlier", project.name, head.key), lambda: _earlier(snapshot, project, head)
    )
    regular = (
        point for point in earlier if point.commit not in project.spot_checks and share_run(point) > 0.5
    )
    return next(chain(regular, filter(share_run, earlier)), None)


def _earlier(snapshot: Snapshot, project: Project, head: Point) -> list[Point]:
    """Return the main branch's commits before `head`, nearest first: its ancestors, where git knows them."""
    others = {point.commit: point for point in project.main if point.commit != head.commit}
    git = snapshot.context.git.of(project.name)
    ancestors = git.ancestors(head.commit, list(others)) if git else []
    by_time = [point for point in reversed(others.values()) if point.time <= head.time]
    # A branch may be older than all that is stored of the main branch.
    oldest_first = list(others.values()) if head.branch != snapshot.settings.main_branch else []
    return [others[commit] for commit in ancestors] or by_time or oldest_first


def nearest_with_results(
    snapshot: Snapshot, project: Project, around: Point, selection: Selection
) -> list[Point]:
    """Return the closest commits before and after `around` that have results within the filters."""
    before = [point for point in project.main if point.time < around.time]
    after = [point for point in reversed(project.main) if point.time > around.time]
    return [found for side in (before, after) if (found := latest(snapshot, project, side, selection))]


def only_project(names: Sequence[str], what: str) -> None:
    if len(names) > 1:
        raise BenchlensError(
            f"{what} could mean the projects {', '.join(names)}. Choose one with the project filter."
        )


def unknown_values(projects: Sequence[Project], selection: Selection) -> list[str]:
    """Return a sentence for each filter value that no series has, with the values that come closest."""
    hints = []
    for column, values in selection.where(SERIES).items():
        known = {value for project in projects for value in project.series[column].unique()}
        known |= {name for project in projects for name in project.groups if column == "suite"}
        names = sorted(filter(None, known))
        for value in (value for value in values if value not in known):
            close = get_close_matches(value, names) if len(names) > _OFFERED else names
            offer = f" Did you mean {' or '.join(close)}?" if close else ""
            hints.append(f"No {column} is called {value!r}.{offer}")
    return hints
