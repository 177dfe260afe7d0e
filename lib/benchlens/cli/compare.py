"""`compare`, `diff` and `best`: two sides or more, printed in any format."""

from textwrap import indent
from typing import Annotated

import typer

from benchlens import labels
from benchlens.cli.options import (
    AllOption,
    ConventionOption,
    Filters,
    FormatOption,
    Paths,
    Source,
    assignments,
)
from benchlens.cli.output import Format, print_frame, print_json, print_table, say, warn
from benchlens.compare import (
    CHOICES,
    RERUN_ADVICE,
    WINNER_COLUMNS,
    AmbiguousSideError,
    Comparison,
    comment,
    comparison_link,
    coverage_line,
    sections,
)
from benchlens.errors import BenchlensError
from benchlens.render.markdown import escape
from benchlens.settings import Settings
from benchlens.table import DIMENSIONS
from benchlens.verdict_types import Gate
from benchlens.workspace import LATEST

EXIT_CODES = {Gate.CLEAN: 0, Gate.REGRESSED: 1, Gate.CANNOT_JUDGE: 3}
CheckOption = Annotated[
    bool, typer.Option("--check", help="Exit with 1 when regressed, 3 when it cannot judge.")
]
_ROWS, _MINOR_ROWS = 25, 10


def compare(
    base: Annotated[
        str,
        typer.Argument(help="A commit prefix, run id, branch, `latest`, range FIRST..LAST, folder or zip."),
    ] = LATEST,
    head: Annotated[
        str | None, typer.Argument(help="The same. Give one name only to have a base chosen for it.")
    ] = None,
    check: CheckOption = False,
    convention: ConventionOption = None,
    everything: AllOption = False,
    form: FormatOption = Format.TABLE,
    *,
    source: Source,
    filters: Filters,
) -> None:
    """Say what got worse between two commits or two folders of results.

    Example: benchlens compare before/ after/ --check --format markdown
    """
    first, second = (None, base) if head is None else (base, head)
    with source.for_sides(base, head, "two folders of results") as bench:
        if form in (Format.TABLE, Format.MARKDOWN):
            comparison, why = bench.compare_with_why(first, second, convention=convention, **filters)
        else:
            comparison, why = bench.compare(first, second, convention=convention, **filters), ""
        root = bench.settings.dashboard_url
        dashboard = root and comparison_link(comparison, root, bench.commits, filters)
    print_comparison(comparison, bench.settings, form, everything=everything, dashboard=dashboard, why=why)
    if check:
        raise typer.Exit(EXIT_CODES[comparison.verdict])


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
    at: Annotated[str, typer.Option(help="The commit, or range FIRST..LAST, to compare at.")] = LATEST,
    convention: ConventionOption = None,
    everything: AllOption = False,
    form: FormatOption = Format.TABLE,
    *,
    source: Source,
    filters: Filters,
) -> None:
    """Set two backends, dtypes, devices or platforms side by side, worst first.

    Example: benchlens diff backend inductor_with_cudagraphs inductor_dynamic --store store
    """
    if dimension not in [*DIMENSIONS, "commit"]:
        raise BenchlensError(f"{dimension!r} cannot differ. Choose from: commit, {', '.join(DIMENSIONS)}.")
    sides = {dimension: a} | assignments(base), {dimension: b} | assignments(head)
    with source.opened(paths) as bench:
        try:
            comparison = bench.diff(*sides, at=at, convention=convention, **filters)
        except AmbiguousSideError as error:
            raise BenchlensError(f"{error} Use --{error.side} COLUMN=VALUE.") from None
    print_comparison(comparison, bench.settings, form, everything=everything)


def best(
    paths: Paths = None,
    by: Annotated[str, typer.Option(help=f"What to choose: {', '.join(CHOICES)}.")] = "backend",
    at: Annotated[str, typer.Option(help="A commit, or a range FIRST..LAST.")] = LATEST,
    form: FormatOption = Format.TABLE,
    *,
    source: Source,
    filters: Filters,
) -> None:
    """Say which backend, dtype or device is fastest for each model, and when compiling pays off.

    Example: benchlens best --by backend --at 2026-03-24..2026-03-30 --store store
    """
    with source.opened(paths) as bench:
        if form in (Format.CSV, Format.JSON):
            print_frame(bench.best(by, at, **filters), form)
            return
        for number, one in enumerate(bench.best_by_project(by, at, **filters)):
            lines = [escape(line) if form == Format.MARKDOWN else line for line in (one.headline, one.scope)]
            say("\n".join([""] * bool(number) + lines + [""]))
            named = ["model", *one.other_columns]
            print_frame(one.winners[[*named, *WINNER_COLUMNS]].rename(columns=labels.COLUMNS), form)


def print_comparison(
    comparison: Comparison,
    settings: Settings,
    form: Format,
    *,
    everything: bool,
    dashboard: str | None = None,
    why: str = "",
) -> None:
    if form == Format.MARKDOWN:
        say(comment(comparison, settings, dashboard, why))
        return
    if form == Format.TABLE:
        _print_tables(comparison, settings, why, everything=everything)
        return
    if form == Format.JSON:
        print_json(comparison.to_dict())
    else:
        print_frame(comparison.rows, form)
    for note in comparison.notes:
        warn(note)


def _print_tables(comparison: Comparison, settings: Settings, why: str, *, everything: bool) -> None:
    opening = [comparison.headline, coverage_line(comparison), why and f"Why: {why}"]
    say("\n".join(filter(None, [*opening, *comparison.notes_beside(why)])))
    for section in sections(comparison, settings, None if everything else _ROWS):
        say(f"\n{section.title} ({section.size:,})")
        table = section.table if everything or section.is_news else section.table.head(_MINOR_ROWS)
        print_table(table)
        if section.lines > len(table):
            say(f"{section.lines - len(table):,} more; --all lists them.")
        if section.commands:
            say(f"To reproduce:\n{indent(section.commands, '  ')}")
    if comparison.rerun_commands:
        say("\n  ".join([f"\n{RERUN_ADVICE}", *comparison.rerun_commands]))
