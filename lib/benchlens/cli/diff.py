from typing import Annotated

import typer

from benchlens.cli.comparison_output import print_comparison
from benchlens.cli.options import (
    AllOption,
    ConventionOption,
    Format,
    FormatOption,
    Paths,
    Source,
    assignments,
    with_filters,
    with_source,
)
from benchlens.compare import AmbiguousSideError, difference
from benchlens.errors import BenchlensError
from benchlens.history import LATEST, Selection
from benchlens.table import DIMENSIONS


@with_filters
@with_source
def diff(
    dimension: Annotated[
        str, typer.Argument(help="What differs: backend, dtype, mode, device, platform, os or commit.")
    ],
    a: Annotated[str, typer.Argument(help="The base side's value.")],
    b: Annotated[str, typer.Argument(help="The head side's value.")],
    paths: Paths = None,
    base: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Narrow side A only.")
    ] = None,
    head: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Narrow side B only.")
    ] = None,
    at: Annotated[str, typer.Option(help="The commit to compare at.")] = LATEST,
    convention: ConventionOption = None,
    everything: AllOption = False,
    form: FormatOption = Format.TABLE,
    *,
    source: Source,
    selection: Selection,
) -> None:
    """Set two backends, dtypes, devices or platforms side by side, worst first.

    Example: benchlens diff backend inductor_with_cudagraphs inductor_dynamic --store store
    """
    if dimension not in [*DIMENSIONS, "commit"]:
        raise BenchlensError(f"{dimension!r} cannot differ. Choose from: commit, {', '.join(DIMENSIONS)}.")
    sides = {dimension: a} | assignments(base), {dimension: b} | assignments(head)
    with source.opened(paths) as context:
        try:
            comparison = difference(context.snapshot(), *sides, at, selection, context.convention(convention))
        except AmbiguousSideError as error:
            raise BenchlensError(f"{error} Use --{error.side} COLUMN=VALUE.") from None
    print_comparison(comparison, context.settings, form, everything=everything)
