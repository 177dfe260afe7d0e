from collections.abc import Sequence
from typing import Annotated

import pandas as pd
import typer

from benchlens import labels
from benchlens.cli.commands import COMMANDS, PLAIN_HELP, SectionedCommand
from benchlens.cli.options import (
    ConfigOption,
    Format,
    FormatOption,
    StoreOption,
    existing_store,
    with_filters,
)
from benchlens.cli.output import print_frame, warn
from benchlens.history import Selection, Snapshot, with_commits_resolved
from benchlens.ingest import remove_runs, runs_named, runs_older_than, runs_table, table_of
from benchlens.store.base import Run

runs = typer.Typer(name="runs", no_args_is_help=True, help=COMMANDS["runs"], **PLAIN_HELP)

_Project = Annotated[str | None, typer.Option(help="Only runs of this project.")]
_DryRun = Annotated[bool, typer.Option("--dry-run", help="List what would go, and remove nothing.")]


@runs.command("list", cls=SectionedCommand)
@with_filters
def list_runs(
    store: StoreOption = None,
    config: ConfigOption = None,
    form: FormatOption = Format.TABLE,
    *,
    selection: Selection,
) -> None:
    """List the runs and their attempts, newest first.

    Example: benchlens runs list --store store --project executorch
    """
    snapshot = existing_store(store, config).snapshot()
    print_frame(runs_table(snapshot, with_commits_resolved(snapshot, selection)), form, _for_people)


@runs.command(cls=SectionedCommand)
def remove(
    names: Annotated[list[str], typer.Argument(help="Run ids, or commits with all their runs.")],
    store: StoreOption = None,
    config: ConfigOption = None,
    project: _Project = None,
    attempt: Annotated[int | None, typer.Option(help="Only this attempt.")] = None,
    dry_run: _DryRun = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Remove runs with their logs. Notes stay.

    Example: benchlens runs remove 3f2a91c --store store
    """
    snapshot = existing_store(store, config).snapshot()
    selection = Selection.of(project=project, attempt=attempt)
    named = {run.revision: run for name in names for run in runs_named(snapshot, name, selection)}
    _remove(snapshot, list(named.values()), form, dry_run=dry_run)


@runs.command(cls=SectionedCommand)
def prune(
    older_than: Annotated[str, typer.Option(metavar="AGE", help="Counted back from now: 36h, 90d, 12w, 1y.")],
    store: StoreOption = None,
    config: ConfigOption = None,
    project: _Project = None,
    dry_run: _DryRun = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Remove the runs that are older than an age, with their logs. Notes stay.

    Example: benchlens runs prune --older-than 90d --store store --dry-run
    """
    snapshot = existing_store(store, config).snapshot()
    old = runs_older_than(snapshot, older_than, Selection.of(project=project))
    _remove(snapshot, old, form, dry_run=dry_run)


def _remove(snapshot: Snapshot, runs: Sequence[Run], form: Format, *, dry_run: bool) -> None:
    listing = table_of(snapshot, runs)
    if runs and not dry_run:
        remove_runs(snapshot.context, runs)
    print_frame(listing, form, _for_people)
    verb = "Would remove" if dry_run else "Removed"
    warn(f"{verb} {len(runs):,} of {labels.counted(len(snapshot.all_runs), 'run')}.")


def _for_people(runs: pd.DataFrame) -> pd.DataFrame:
    shown = runs.assign(
        commit=runs["commit"].map(labels.short_commit),
        run_time=runs["run_time"].map("{:%Y-%m-%d %H:%M}".format),
        trigger=runs["trigger"].str.replace("_", " "),
        rows=runs["rows"].map("{:,}".format),
        damaged=runs["damaged"].map({True: "damaged", False: ""}),
    )
    shown = shown.loc[:, (shown != "").any()].rename(columns={"run_id": "run", "run_time": "time (UTC)"})
    return shown.rename(columns=lambda name: name[0].upper() + name[1:])
