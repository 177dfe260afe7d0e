"""Ingest with progress and warnings on stderr."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from benchlens.cli.output import warn
from benchlens.history import Context
from benchlens.ingest import IngestReport, describe, ingest
from benchlens.readers import Options

_ASSUMPTIONS_SHOWN = 10


def ingest_aloud(
    context: Context, paths: Sequence[Path], options: Options, *, force: bool = False
) -> IngestReport:
    with progress_bar("Reading files") as progress:
        report = ingest(context, paths, options, force=force, progress=progress)
    warn_of(report)
    return report


@contextmanager
def progress_bar(words: str) -> Iterator[Callable[[int, int], None]]:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(words, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def warn_of(report: IngestReport) -> None:
    for file in report.skipped:
        warn(f"Skipped {describe(file)}")
    for assumption in report.assumptions[:_ASSUMPTIONS_SHOWN]:
        warn(assumption)
    if (more := len(report.assumptions) - _ASSUMPTIONS_SHOWN) > 0:
        warn(f"{more} more assumptions are listed with their runs, on the Data page.")
