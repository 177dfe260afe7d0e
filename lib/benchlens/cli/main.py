"""The `benchlens` command."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from benchlens.cli import (
    alerts,
    compare,
    diff,
    export,
    ingest,
    logs,
    plan,
    pull,
    report,
    runs,
    serve,
    summarize_perf,
    summary,
    tensors,
)
from benchlens.cli.output import warn
from benchlens.errors import BenchlensError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    serve.serve,
    ingest.ingest,
    pull.pull,
    summary.summary,
    summarize_perf.summarize_perf,
    export.export,
    compare.compare,
    diff.diff,
    logs.logs,
    tensors.tensors,
    alerts.alerts,
    plan.plan,
    report.report,
):
    app.command()(command)
app.add_typer(runs.app, name="runs")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("benchlens"))
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """What really got worse in PyTorch benchmarks, since when, and why."""


def main() -> None:
    try:
        app()
    except BenchlensError as error:
        warn(f"Error: {error}")
        sys.exit(2)
