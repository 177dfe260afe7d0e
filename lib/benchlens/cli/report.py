from pathlib import Path
from typing import Annotated

import typer

from benchlens.cli.options import ConventionOption, Paths, Source, with_filters, with_source
from benchlens.cli.output import save, warn
from benchlens.history import Selection


@with_filters
@with_source
def report(
    paths: Paths = None,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("report.html"),
    days: Annotated[int, typer.Option(min=1, max=3650, help="The length of the period.")] = 7,
    spotlight: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The model to show on every backend and device.")
    ] = None,
    logs: Annotated[bool, typer.Option("--logs", help="Include each open failure's log excerpt.")] = False,
    convention: ConventionOption = None,
    *,
    source: Source,
    selection: Selection,
) -> None:
    """Write one HTML file that says better, worse or flat, and opens offline.

    Example: benchlens report --store store --out report.html
    """
    from benchlens.overview.report import ReportOptions, weekly_report

    with source.opened(paths) as context:
        options = ReportOptions(days, spotlight, logs)
        page = weekly_report(context.snapshot(), selection, context.convention(convention), options)
    save(page.encode(), out)
    warn(f"Wrote {out}.")
