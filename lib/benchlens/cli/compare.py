from pathlib import Path
from typing import Annotated

import typer

from benchlens.cli.comparison_output import print_comparison
from benchlens.cli.options import (
    AllOption,
    ConventionOption,
    Format,
    FormatOption,
    Source,
    temporary_store,
    with_filters,
    with_source,
)
from benchlens.compare import compare_sides, opened_sides
from benchlens.errors import BenchlensError
from benchlens.explain import why_line_between
from benchlens.history import LATEST, Selection
from benchlens.render.links import comparison_link
from benchlens.verdict_types import Gate

_EXIT_CODES = {Gate.CLEAN: 0, Gate.REGRESSED: 1, Gate.CANNOT_JUDGE: 3}


@with_filters
@with_source
def compare(
    base: Annotated[
        str, typer.Argument(help="A commit prefix, run id, branch, `latest`, folder or zip.")
    ] = LATEST,
    head: Annotated[
        str | None, typer.Argument(help="The same. Give one name only to have a base chosen for it.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 when regressed, 3 when it cannot judge.")
    ] = False,
    convention: ConventionOption = None,
    everything: AllOption = False,
    form: FormatOption = Format.TABLE,
    *,
    source: Source,
    selection: Selection,
) -> None:
    """Say what got worse between two commits or two folders of results.

    Example: benchlens compare before/ after/ --check --format markdown
    """
    if not source.store:
        _expect_two_paths(base, head)
    with source.opened() if source.store else temporary_store(source.config, source.git_repo) as context:
        snapshot, chosen = context.snapshot(), context.convention(convention)
        first, second = (None, base) if head is None else (base, head)
        with opened_sides(snapshot, first, second, selection, source.options) as sides:
            comparison = compare_sides(sides, chosen)
            why = (
                why_line_between(sides.snapshot, sides.pairs, sides.selection) if comparison.got_worse else ""
            )
    root, stored = context.settings.dashboard_url, {run.commit for run in snapshot.runs}
    dashboard = root and comparison_link(comparison, root, stored, dict(selection.filters))
    print_comparison(comparison, context.settings, form, everything=everything, dashboard=dashboard, why=why)
    if check:
        raise typer.Exit(_EXIT_CODES[comparison.verdict])


def _expect_two_paths(base: str, head: str | None) -> None:
    advice = "Name two folders of results, or commits and a store (--store or BENCHLENS_STORE)."
    if head is None:
        raise BenchlensError(advice)
    if absent := [name for name in (base, head) if not Path(name).exists()]:
        raise BenchlensError(f"There is no folder or file {absent[0]!r}. {advice}")
