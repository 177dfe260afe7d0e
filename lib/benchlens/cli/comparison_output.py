"""Print a comparison, of commits or of configs, in any format."""

from benchlens.analysis.comparison import Comparison
from benchlens.cli.options import Format
from benchlens.cli.output import print_frame, print_json, print_table, say, warn
from benchlens.reports.comment import comment, coverage_line, sections
from benchlens.reports.json_text import comparison_json
from benchlens.reports.tables import change_table, with_config_names
from benchlens.settings import Settings

_ROWS = 25


def print_comparison(
    comparison: Comparison,
    settings: Settings,
    form: Format,
    *,
    everything: bool,
    dashboard: str | None = None,
) -> None:
    if form == Format.MARKDOWN:
        say(comment(comparison, settings, dashboard))
        return
    if form == Format.TABLE:
        _print_tables(comparison, settings, everything=everything)
        return
    if form == Format.JSON:
        print_json(comparison_json(comparison))
    else:
        print_frame(comparison.rows, form)
    for note in comparison.notes:
        warn(note)


def _print_tables(comparison: Comparison, settings: Settings, *, everything: bool) -> None:
    say("\n".join([comparison.headline, coverage_line(comparison), *comparison.notes]))
    for section in sections(comparison, settings, len(comparison.rows) if everything else _ROWS):
        say(f"\n{section.title} ({section.size:,})")
        print_table(section.table)
        if section.size > len(section.table):
            say(f"{section.size - len(section.table):,} more; --all lists them.")
    if everything:
        rows = with_config_names(comparison).query("verdict == 'unchanged' and metric == metric")
        say(f"\nNo change beyond noise ({len(rows):,})")
        print_table(change_table(rows, comparison, settings))
