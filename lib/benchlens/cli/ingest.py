"""`ingest` and `pull`: add runs to a store."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from benchlens import labels
from benchlens.cli.options import FormatOption, Source, Store
from benchlens.cli.output import Format, ingest_aloud, print_json, say, warn
from benchlens.ingest import BATCH_ROWS, FIRST_DAYS

_PANEL = "Run facts (these go before run.json, the records and the path)"
_Fact = Annotated[str | None, typer.Option(rich_help_panel=_PANEL)]


def ingest(
    paths: Annotated[list[Path], typer.Argument(help="Folders, files, zips or tars.")],
    force: Annotated[
        bool, typer.Option("--force", help="Read files again though they are unchanged.")
    ] = False,
    form: FormatOption = Format.TABLE,
    commit: _Fact = None,
    branch: _Fact = None,
    time: _Fact = None,
    commit_time: _Fact = None,
    trigger: Annotated[
        str | None, typer.Option(help="scheduled, on_demand or a GitHub event", rich_help_panel=_PANEL)
    ] = None,
    run_id: _Fact = None,
    attempt: Annotated[int | None, typer.Option(rich_help_panel=_PANEL)] = None,
    *,
    source: Source,
) -> None:
    """Add runs to a store.

    Example: benchlens ingest artifacts/ --store store --commit 3f2a91c --trigger scheduled
    """
    facts: dict[str, Any] = {"commit": commit, "branch": branch, "time": time, "commit_time": commit_time}
    bench = source.open(create=True, trigger=trigger, run_id=run_id, attempt=attempt, **facts)
    report = ingest_aloud(partial(bench.add, paths, force=force))
    if form == Format.JSON:
        print_json(report.to_dict())
    else:
        say(str(report))


def pull(
    address: Annotated[
        str,
        typer.Option(
            "--from",
            envvar="BENCHLENS_SOURCE",
            metavar="ADDRESS",
            help="The database that has the table: clickhouse://user:password@host:port/database.",
        ),
    ],
    repo: Annotated[str, typer.Option(help="Such as pytorch/executorch.")],
    benchmark: Annotated[str, typer.Option(help="The records' benchmark.name, such as ExecuTorch.")],
    since: Annotated[
        str | None,
        typer.Option(
            metavar="DATE",
            help=f"Start here. By default, where the last pull stopped, or {FIRST_DAYS} days ago.",
        ),
    ] = None,
    batch_rows: Annotated[int, typer.Option(min=1, help="Rows to fetch at a time.")] = BATCH_ROWS,
    form: FormatOption = Format.TABLE,
    *,
    source: Store,
) -> None:
    """Add new rows from PyTorch's oss_ci_benchmark_v3 table in ClickHouse.

    Example: benchlens pull --from "$ADDRESS" --repo pytorch/executorch --benchmark ExecuTorch --store store
    """
    bench = source.open(create=True)
    fetch = partial(bench.pull, address, repo, benchmark, since, batch_rows=batch_rows)
    report = ingest_aloud(fetch, "Fetching rows")
    if not (report.files_read or report.files_unchanged or report.skipped):
        warn(f"The table has no rows of {benchmark!r} in {repo!r} for this time. Check those, and --since.")
    if form == Format.JSON:
        print_json(report.to_dict())
    else:
        added = f"{labels.counted(report.rows, 'row')} in {labels.counted(report.runs, 'run')}"
        say(f"Added {added}. Jobs: {report.files_read:,} read, {report.files_unchanged:,} unchanged.")
