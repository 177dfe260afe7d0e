from typing import Annotated

import typer

from benchlens import ingest, labels
from benchlens.cli.options import ConfigOption, Format, FormatOption, GitOption, StoreOption
from benchlens.cli.output import print_json, say, warn
from benchlens.cli.progress import progress_bar, warn_of
from benchlens.errors import BenchlensError
from benchlens.history import Selection
from benchlens.workspace import open_context


def pull(
    source: Annotated[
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
    store: StoreOption = None,
    config: ConfigOption = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="DATE",
            help=f"Start here. By default, where the last pull stopped, or {ingest.FIRST_DAYS} days ago.",
        ),
    ] = None,
    batch_rows: Annotated[int, typer.Option(min=1, help="Rows to fetch at a time.")] = ingest.BATCH_ROWS,
    git_repo: GitOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Add new rows from PyTorch's oss_ci_benchmark_v3 table in ClickHouse.

    Example: benchlens pull --from "$ADDRESS" --repo pytorch/executorch --benchmark ExecuTorch --store store
    """
    if store is None:
        raise BenchlensError("Name the store to add to, with --store or BENCHLENS_STORE.")
    start, context = Selection.of(since=since).since, open_context(store, config, git_repo)
    with progress_bar("Fetching rows") as progress:
        report = ingest.pull(
            context, source, repo, benchmark, since=start, batch_rows=batch_rows, progress=progress
        )
    warn_of(report)
    if not (report.files_read or report.files_unchanged or report.skipped):
        warn(f"The table has no rows of {benchmark!r} in {repo!r} for this time. Check those, and --since.")
    if form == Format.JSON:
        print_json(report.to_dict())
    else:
        added = f"{labels.counted(report.rows, 'row')} in {labels.counted(report.runs, 'run')}"
        say(f"Added {added}. Jobs: {report.files_read:,} read, {report.files_unchanged:,} unchanged.")
