import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from benchlens.cli.options import Paths, Source, with_filters, with_source
from benchlens.cli.output import save
from benchlens.errors import BenchlensError
from benchlens.export import write_table
from benchlens.history import Selection, with_commits_resolved
from benchlens.overview import long_table


class TableFormat(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"
    JSONL = "jsonl"
    JSON = "json"


@with_filters
@with_source
def export(
    paths: Paths = None,
    out: Annotated[Path | None, typer.Option(help="The file to write, in place of stdout.")] = None,
    form: Annotated[
        TableFormat | None, typer.Option("--format", help="By default, what --out ends in, else csv.")
    ] = None,
    *,
    source: Source,
    selection: Selection,
) -> None:
    """Write the long table, in a form that `ingest` reads back unchanged.

    Example: benchlens export --store store --model resnet50 --out resnet50.parquet
    """
    by_suffix = {f".{one}": one for one in TableFormat}
    form = form or by_suffix.get(out.suffix.lower() if out else "", TableFormat.CSV)
    if form == TableFormat.PARQUET and not out and sys.stdout.isatty():
        raise BenchlensError("Parquet is not text. Name a file with --out.")
    with source.opened(paths) as context:
        snapshot = context.snapshot()
        rows = long_table(snapshot, with_commits_resolved(snapshot, selection))
    save(write_table(rows, form), out)
