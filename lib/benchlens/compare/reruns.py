"""The commands that would run a series again, with its results named as they were."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import pandas as pd

from benchlens import labels
from benchlens.history import Point, Project, Snapshot
from benchlens.store import id_of
from benchlens.table import INDUCTOR, OUTPUT_VARIABLE, SERIES, Stage
from benchlens.verdict_types import Verdict

_MOST_COMMANDS = 20


def command_into_folder(
    snapshot: Snapshot,
    project: Project,
    points: Sequence[Point],
    series: Mapping[str, str],
    stage: str | None,
) -> str:
    """Return a shell command for the series, or "" if none is known. With no `stage` it is timed."""
    from benchlens.logs import rerun_command

    command, _ = rerun_command(snapshot, project, points, series, Stage(stage) if stage else None)
    if not command or project.name != INDUCTOR:
        return command
    # The harness's results name their config only through their file's name.
    where = {"series_id": [id_of([series[column] for column in SERIES])]}
    runs = (run for point in points[:-3:-1] for run in point.runs)
    found = (snapshot.storage_of(run).table.rows_of(run, ["source"], where)["source"] for run in runs)
    names = (PurePosixPath(one).with_suffix(".csv").name for sources in found for one in sources.to_pylist())
    target = "accuracy" if "--accuracy" in command else "performance"
    name = next((name for name in names if name.endswith(f"_{target}.csv")), f"inductor_{target}.csv")
    return f'{command} --output "${OUTPUT_VARIABLE}"/{shlex.quote(name)}'


def rerun_commands(
    snapshot: Snapshot, project: Project, base: Point, head: Point, rows: pd.DataFrame
) -> list[str]:
    """Return a command for each of the first series in doubt, where one is known."""
    if head.parts:  # only later commits settle a range
        return []
    doubts = rows[rows["in_doubt"] & (rows["verdict"] != Verdict.NOT_COMPARABLE)].drop_duplicates(SERIES)
    first = labels.records(doubts.head(_MOST_COMMANDS).fillna({"stage": ""}))
    known = [command_into_folder(snapshot, project, [base, head], row, row["stage"]) for row in first]
    commands = list(dict.fromkeys(filter(None, known)))
    if commands and (others := len(doubts) - len(known) + known.count("")):
        commands.append(f"# and likewise for {others:,} more")
    return commands
