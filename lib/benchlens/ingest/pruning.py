"""List, remove and prune runs. Damaged runs are runs too: they are listed and can be removed."""

import re
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

import pandas as pd

from benchlens import labels
from benchlens.errors import BenchlensError
from benchlens.history import EVERYTHING, Context, Selection, Snapshot, configs_within, points_of
from benchlens.store import Run
from benchlens.store.evidence_files import remove_evidence
from benchlens.table import DIMENSIONS, RUN, SHORTEST_HASH

RUNS_COLUMNS = [
    *("project", "commit", "title", "branch", "run_id", "attempt", "run_time", "trigger"),
    *("rows", "passed", "failed", "logs", "damaged"),
]

_AGE = re.compile(r"(\d{1,4})\s*([hdwy])", re.IGNORECASE)
_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "y": 365 * 24}


def runs_table(snapshot: Snapshot, selection: Selection = EVERYTHING) -> pd.DataFrame:
    """Return a row per run and attempt, newest first. `passed` and `failed` count the whole run's series."""
    return table_of(snapshot, runs_within(snapshot, selection))


def table_of(snapshot: Snapshot, runs: Sequence[Run]) -> pd.DataFrame:
    damaged = snapshot.context.storage.table.damaged
    rows = [
        vars(run)
        | {
            "branch": snapshot.settings.branch_of(run.branch),
            "rows": run.row_count,
            "passed": sum(passed for passed, _ in run.configs.values()),
            "failed": sum(failed for _, failed in run.configs.values()),
            "logs": len(run.logs),
            "damaged": run.revision in damaged,
        }
        for run in runs
    ]
    return pd.DataFrame(rows, columns=RUNS_COLUMNS)


def runs_within(snapshot: Snapshot, selection: Selection) -> list[Run]:
    """Return the runs that have something within the filters, newest first."""
    projects = [snapshot.project(name) for name in snapshot.project_names]
    points = {(project.name, point.commit): point for project in projects for point in project.points}

    def is_within(run: Run) -> bool:
        # History has no point for a commit whose runs are all damaged.
        point = points.get((run.project, run.commit)) or points_of([run], snapshot.settings)[0]
        facts = vars(run) | {"branch": snapshot.settings.branch_of(run.branch)}
        if not all(facts[column] in allowed for column, allowed in selection.where(RUN).items()):
            return False
        if not selection.where(DIMENSIONS):
            return selection.covers(point.time)
        configs = configs_within(snapshot, snapshot.project(run.project), selection)
        return selection.covers(point.time) and not configs.isdisjoint(run.configs)

    runs = filter(is_within, {run.revision: run for run in [*snapshot.all_runs, *snapshot.runs]}.values())
    return sorted(runs, key=lambda run: (run.run_time, run.name, run.attempt), reverse=True)


def runs_named(snapshot: Snapshot, name: str, selection: Selection = EVERYTHING) -> list[Run]:
    """Return the attempts of one run, or all runs of one commit, which may be given by its prefix."""
    runs = runs_within(snapshot, selection)
    found = [run for run in runs if name in (run.run_id, run.commit)]
    if not found and len(name) >= SHORTEST_HASH:  # a shorter one is too easily a slip
        found = [run for run in runs if run.commit.lower().startswith(name.lower())]
    if not found:
        raise BenchlensError(
            f"No run or commit is called {name!r}; a commit's prefix needs {SHORTEST_HASH} characters. "
            "`benchlens runs list` lists the runs."
        )
    if len(projects := sorted({run.project for run in found})) > 1:
        raise BenchlensError(f"{name!r} is in the projects {', '.join(projects)}. Choose one with --project.")
    if len(commits := sorted({run.commit for run in found})) > 1:
        raise BenchlensError(f"{name!r} could mean the commits {labels.listed(commits)}. Name one in full.")
    return found


def prunable(
    snapshot: Snapshot, age: str, selection: Selection, in_use: Collection[tuple[str, str]]
) -> tuple[list[Run], list[Run]]:
    """Split the runs that are older than an age such as 90d into those that go and those `in_use`."""
    if not (match := _AGE.fullmatch(age.strip())):
        raise BenchlensError(f"{age!r} is not an age. Write it as 36h, 90d, 12w or 1y.")
    limit, now = timedelta(hours=int(match[1]) * _HOURS[match[2].lower()]), datetime.now(UTC)
    old = [run for run in runs_within(snapshot, selection) if now - run.run_time > limit]
    return [run for run in old if run.name[:2] not in in_use], [run for run in old if run.name[:2] in in_use]


def remove_runs(context: Context, runs: Sequence[Run]) -> None:
    """Remove runs with their evidence and own logs. Their files can be ingested again, and notes stay."""
    if context.read_only:
        raise BenchlensError("The store is read-only, so nothing was removed.")
    storage, keys = context.storage, {(run.name, run.attempt) for run in runs}
    with storage.table.writing():
        stored = storage.table.runs()  # a late shard may have replaced a run since it was chosen
        going = [run for run in stored if (run.name, run.attempt) in keys]
        staying = [run for run in stored if (run.name, run.attempt) not in keys]
        kept_logs = {log.digest for run in staying for log in run.logs}
        # In this order, a kill between the steps leaves nothing that points at what is gone.
        storage.seen.forget({run.name for run in going})
        storage.table.remove(going)
        storage.logs.remove({log.digest for run in going for log in run.logs} - kept_logs)
        remove_evidence(storage.folder, going, staying)
