"""`runs`: list, remove and prune."""

from typing import Annotated

import pandas as pd
import typer

from benchlens import labels
from benchlens.cli.options import Filters, FormatOption, Store
from benchlens.cli.output import Format, print_frame, warn
from benchlens.workspace import Removal

_Project = Annotated[str | None, typer.Option(help="Only runs of this project.")]
_DryRun = Annotated[bool, typer.Option("--dry-run", help="List what would go, and remove nothing.")]


def list_runs(
    form: FormatOption = Format.TABLE,
    *,
    source: Store,
    filters: Filters,
) -> None:
    """List the runs and their attempts, newest first.

    Example: benchlens runs list --store store --project executorch
    """
    print_frame(source.open().runs(**filters), form, _for_people)


def remove(
    names: Annotated[list[str], typer.Argument(help="Run ids, or commits with all their runs.")],
    project: _Project = None,
    attempt: Annotated[int | None, typer.Option(help="Only this attempt.")] = None,
    dry_run: _DryRun = False,
    form: FormatOption = Format.TABLE,
    *,
    source: Store,
) -> None:
    """Remove runs with their logs. Notes stay.

    Example: benchlens runs remove 3f2a91c --store store
    """
    removal = source.open().remove(names, dry_run=dry_run, project=project, attempt=attempt)
    _print_removal(removal, form, dry_run=dry_run)


def prune(
    older_than: Annotated[str, typer.Option(metavar="AGE", help="Counted back from now: 36h, 90d, 12w, 1y.")],
    project: _Project = None,
    dry_run: _DryRun = False,
    form: FormatOption = Format.TABLE,
    *,
    source: Store,
) -> None:
    """Remove the runs that are older than an age, with their logs. Notes stay, as do runs that alerts need.

    Example: benchlens runs prune --older-than 90d --store store --dry-run
    """
    _print_removal(source.open().prune(older_than, dry_run=dry_run, project=project), form, dry_run=dry_run)


runs = {"list": list_runs, "remove": remove, "prune": prune}


def _print_removal(removal: Removal, form: Format, *, dry_run: bool) -> None:
    print_frame(removal.runs, form, _for_people)
    verb = "Would remove" if dry_run else "Removed"
    warn(f"{verb} {len(removal.runs):,} of {labels.counted(removal.stored, 'run')}.")
    if removal.kept:
        warn(f"Kept {labels.counted(removal.kept, 'older run')}, for alerts that have not recovered.")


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
