"""Print a comparison, of commits or of configs, in any format."""

import sys
from textwrap import indent

from benchlens.cli.options import Format
from benchlens.cli.output import print_frame, print_json, print_table, say, warn
from benchlens.compare import (
    Comparison,
    change_table,
    comment,
    coverage_line,
    grouped_table,
    sections,
    with_config_names,
)
from benchlens.render.json_text import comparison_json
from benchlens.settings import Settings
from benchlens.verdict_types import Outcome, Verdict

_ROWS, _MINOR_ROWS = 25, 10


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
        print_json(comparison_json(comparison))
    else:
        print_frame(comparison.rows, form)
    for note in comparison.notes:
        warn(note)


def _print_tables(comparison: Comparison, settings: Settings, why: str, *, everything: bool) -> None:
    opening = [comparison.headline, coverage_line(comparison), why and f"Why: {why}"]
    say("\n".join(filter(None, [*opening, *comparison.notes_beside(why)])))
    for section in sections(comparison, settings, sys.maxsize if everything else _ROWS):
        say(f"\n{section.title} ({section.size:,})")
        table = section.table if everything or section.is_news else section.table.head(_MINOR_ROWS)
        print_table(table)
        if section.lines > len(table):
            say(f"{section.lines - len(table):,} more; --all lists them.")
        if section.commands:
            say(f"To reproduce:\n{indent(section.commands, '  ')}")
    if not everything:
        return
    rows = with_config_names(comparison)
    if len(unchanged := rows[(rows["verdict"] == Verdict.UNCHANGED) & rows["metric"].notna()]):
        say(f"\nNo change beyond noise ({len(unchanged):,})")
        print_table(change_table(unchanged, comparison, settings))
    if comparison.of_commits and len(not_run := rows[rows["outcome"] == Outcome.NOT_RUN]):
        say(f"\nNot run ({len(not_run):,})")
        print_table(grouped_table(not_run, by_config=True))
