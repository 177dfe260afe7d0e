"""One bisection of an alert on this machine, from its start or from where it was interrupted."""

import hashlib
import json
import platform
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from platformdirs import user_cache_path

from benchlens import labels
from benchlens.alerts import Alert, AlertKind
from benchlens.errors import BenchlensError
from benchlens.history import Snapshot
from benchlens.logs import failures_at
from benchlens.runner.commit_range import CommitRange, points_until_bad, range_to_bisect
from benchlens.runner.measuring import BisectProgress, Measurer
from benchlens.runner.record import Bisection, FoundStep, Subject, files_of, parsed
from benchlens.runner.subjects import subjects_of
from benchlens.runner.terms import Blank, NoUsableEndError
from benchlens.runner.walk import HistoryWalk
from benchlens.runner.worktrees import OUTPUT_VARIABLE, Recipe, Worktrees


def bisect_alert(
    snapshot: Snapshot,
    alert: Alert,
    recipe: Recipe,
    *,
    max_runs: int,
    work_folder: Path | None = None,
    fresh: bool = False,
    report: Callable[[BisectProgress], None],
) -> Bisection:
    """Go on with this recipe's unfinished bisection of the range, if there is one, and save the result."""
    commit_range, subjects = range_to_bisect(snapshot, alert), subjects_of(snapshot, alert)
    files, key = files_of(snapshot), _key(snapshot, alert, commit_range, recipe)
    home = work_folder or user_cache_path("benchlens") / "bisect"
    worktrees = Worktrees(commit_range.git, home.expanduser().resolve() / key, recipe)
    with worktrees.held():
        bisection = None if fresh else parsed(files.get(key))
        if bisection is None or not bisection.can_go_on or not _follows(bisection, subjects):
            worktrees.clear()
            bisection = _new_bisection(alert, commit_range)

        def save() -> None:
            bisection.time = datetime.now(UTC)
            files.put(key, bisection.model_dump_json().encode())

        save()  # a store that cannot be written is found out before the first build
        cause, settings = _cause_in_ci(snapshot, alert), snapshot.settings
        measurer = Measurer(bisection, subjects, cause, settings, recipe, worktrees, max_runs, save, report)
        steps = _steps(HistoryWalk(commit_range.git, measurer, settings.repository_of(alert.project)))
        if steps is None:
            files.remove(key)
        else:
            bisection.finish(steps, commit_range.commits)
            save()
    if steps is None:
        raise _cannot_measure(bisection, alert)
    return bisection


def _new_bisection(alert: Alert, commit_range: CommitRange) -> Bisection:
    return Bisection(
        alert=alert.id,
        kind=alert.kind,
        good=commit_range.good,
        bad=commit_range.bad,
        machine=platform.node(),
        time=datetime.now(UTC),
    )


def _steps(walk: HistoryWalk) -> list[FoundStep] | None:
    """Return None when the command does not work, which must not pass for "not reproduced"."""
    bisection = walk.measurer.bisection
    try:
        steps = walk.steps(bisection.good, bisection.bad)
    except NoUsableEndError:
        another_failure = all(run.blank == Blank.OTHER_FAILURE for run in bisection.runs)
        if bisection.kind != AlertKind.FAILURE or not another_failure:
            return None
        steps = []
    return steps if steps or bisection.subject else None


def _key(snapshot: Snapshot, alert: Alert, commit_range: CommitRange, recipe: Recipe) -> str:
    """Runs are reused only for the same question, asked in the same way on the same machine."""
    question = [str(snapshot.context.storage.folder), alert.id, commit_range.good, commit_range.bad]
    way = [list(recipe.command), recipe.build, sorted(recipe.series.items()), platform.node()]
    return hashlib.sha256(json.dumps([question, way]).encode()).hexdigest()[:16]


def _follows(bisection: Bisection, subjects: list[Subject]) -> bool:
    """Whether the series that it measures is still within the user's filters."""
    own = bisection.subject
    return own is None or any((one.series, one.metric) == (own.series, own.metric) for one in subjects)


def _cause_in_ci(snapshot: Snapshot, alert: Alert) -> str:
    failures = failures_at(snapshot, snapshot.project(alert.project), points_until_bad(snapshot, alert)[-1])
    return next(iter(failures["cause"][failures.index.isin(alert.episodes["id"])].dropna()), "")


def _cannot_measure(bisection: Bisection, alert: Alert) -> BenchlensError:
    last = bisection.runs[-1]
    bad_end_works = bisection.subject and any(run.value is not None for run in bisection.runs)
    end, commit = ("good", bisection.good) if bad_end_works else ("bad", bisection.bad)
    match last.blank:
        case Blank.NO_BUILD:
            advice = "--build failed."
        case Blank.TIMED_OUT:
            advice = "The command ran out of time. Raise --timeout."
        case Blank.OTHER_FAILURE if bisection.subject:
            advice = "The series fails there."
        case _:
            metrics = labels.listed(filter(None, alert.episodes["metric"])) or "a result"
            models = labels.listed(alert.models) or "the alert's config"
            advice = (
                f"The command must write {metrics} for {models} into the folder ${OUTPUT_VARIABLE}. "
                "It runs in a checkout of the commit, with no shell: use sh -c '...' to expand the variable."
            )
    said = f"\n  {last.remark}" if last.remark else ""
    where = f"the {end} commit, {labels.short_commit(commit)}, or those next to it"
    return BenchlensError(f"Cannot measure {where}. {advice}{said}")
