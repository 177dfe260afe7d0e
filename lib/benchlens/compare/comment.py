"""A comparison as sections of tables, and as Markdown that fits a GitHub comment."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import pandas as pd

from benchlens import labels
from benchlens.compare.comparison import Comparison
from benchlens.compare.tables import (
    aggregate_table,
    change_table,
    grouped_table,
    one_sided_table,
    outcome_table,
    with_config_names,
)
from benchlens.render.links import page_link
from benchlens.render.markdown import code_block, escape, html_text, link, markdown_table
from benchlens.settings import Settings
from benchlens.table import DIMENSIONS, RANGE, SERIES
from benchlens.verdict_types import Gate, Outcome, Verdict

GITHUB_LIMIT = 65_536
RERUN_ADVICE = "To settle it, run this twice on each side, each time into a new folder run-N, and compare:"
_HEADROOM = 200  # for a marker that a workflow adds, to find its own comment again
_MARKS = {Gate.REGRESSED: "❌", Gate.CLEAN: "✅", Gate.CANNOT_JUDGE: "❔"}
_OPEN_LINES, _NOTES, _LONGEST_TEXT, _LONGEST_LINK = 15, 10, 400, 4000
_COMMANDS, _LONGEST_COMMAND = 3, 1000
# Lines for each section of news, and for each other one. The first pair that fits is taken.
_BUDGETS = [(300, 100), (300, 25), (150, 25), (75, 10), (30, 5), (10, 0), (3, 0), (0, 0)]


class ComparisonSection(NamedTuple):
    title: str
    size: int  # of the results that it tells of
    table: pd.DataFrame  # the first lines
    lines: int  # how many there are in all
    is_news: bool = False
    commands: str = ""  # shell lines that reproduce the first failures


def sections(comparison: Comparison, settings: Settings, most: int | None) -> list[ComparisonSection]:
    """Return what there is to tell, the worst first. What fails the gate leads its section.

    With no limit on a section's lines, what did not change or run is listed too.
    """
    rows, names = with_config_names(comparison), comparison.outcome_names
    if comparison.of_commits:
        rows = rows.sort_values("fails_gate", ascending=False, kind="stable")

    def news(outcome: str) -> ComparisonSection:
        chosen = rows[rows["outcome"] == outcome]
        table = outcome_table(chosen[:most], comparison)
        return ComparisonSection(names[outcome], len(chosen), table, len(chosen), True, _commands(chosen))

    def changes(title: str, chosen: pd.DataFrame, *, is_news: bool = False) -> ComparisonSection:
        table = change_table(chosen[:most], comparison, settings)
        return ComparisonSection(title, len(chosen), table, len(chosen), is_news)

    def whole(title: str, count: int, table: pd.DataFrame) -> ComparisonSection:
        return ComparisonSection(title, count, table[:most], len(table))

    def grouped(outcome: str, listed: "pd.Series[bool] | bool" = True) -> ComparisonSection:
        chosen = rows[(rows["outcome"] == outcome) & listed]
        table = grouped_table(chosen, by_config=outcome in (Outcome.NEW, Outcome.NOT_RUN))
        return whole(names[outcome], len(chosen), table)

    doubted, everything = rows["in_doubt"] & rows["delta"].notna(), most is None
    verdict, unchanged = rows["verdict"].mask(doubted), rows["metric"].notna() & everything
    one_sided = rows[rows["verdict"] == Verdict.NOT_REPORTED]
    listed = rows[(rows["issue"] != "") & (rows["outcome"] != Outcome.DISABLED)].drop_duplicates(SERIES)
    configs = aggregate_table(comparison, settings)
    found = [
        news(Outcome.NEW_FAILURE),
        news(Outcome.MISSING),
        changes("Worse", rows[verdict == Verdict.REGRESSED], is_news=True),
        changes(comparison.doubts_name, rows[doubted], is_news=True),
        changes("Better", rows[verdict == Verdict.IMPROVED]),
        changes("Changed, neither better nor worse", rows[verdict == Verdict.CHANGED]),
        changes("Not comparable", rows[verdict == Verdict.NOT_COMPARABLE]),
        whole("Measured on one side only", len(one_sided), one_sided_table(one_sided, settings)),
        *map(grouped, [Outcome.FIXED, Outcome.FAILING, Outcome.DISABLED, Outcome.NEW]),
        grouped(Outcome.NOT_RUN, rows["in_doubt"] | (everything or not comparison.of_commits)),
        whole("Still on the disabled list", len(listed), grouped_table(listed.assign(reason="It ran"))),
        whole("By config, on the models that count on both sides", len(configs), configs),
        changes("No change beyond noise", rows[unchanged & (verdict == Verdict.UNCHANGED)]),
    ]
    return [section for section in found if section.size]


def coverage_line(comparison: Comparison) -> str:
    base, head, not_run = comparison.base, comparison.head, comparison.counts[Outcome.NOT_RUN]
    if not comparison.of_commits:
        return f"On {comparison.coverage}" + (
            f", at {labels.short_commit(head.commit)}." if base.commit == head.commit else "."
        )
    hidden = f"; {labels.counted(not_run, 'series', 'series')} not run" if not_run else ""
    return f"{head.label} against {base.label}, on {comparison.coverage}{hidden}."


def comparison_link(
    comparison: Comparison, root: str, stored: Collection[str], filters: Mapping[str, Any]
) -> str:
    """Link to a comparison, or to the overview when a side is a folder that the dashboard has not seen."""
    projects = comparison.rows["project"].unique()
    query = {column: filters[column] for column in DIMENSIONS if column in filters}
    query["project"] = projects[0] if len(projects) else None
    if all(end in stored for side in (comparison.base, comparison.head) for end in side.commit.split(RANGE)):
        return page_link("commits", root, base=comparison.base.commit, head=comparison.head.commit, **query)
    return page_link("", root, **query)


def comment(comparison: Comparison, settings: Settings, dashboard: str | None = None, why: str = "") -> str:
    mark = f"{_MARKS[comparison.verdict]} " if comparison.of_commits else ""
    opening = [f"### {mark}{_cut(comparison.headline)}", _cut(coverage_line(comparison))]
    if dashboard and len(dashboard) < _LONGEST_LINK:
        opening[-1] += f" {link('Open in Benchlens', dashboard)}"
    opening += [f"**Why:** {escape(why[:_LONGEST_LINK])}"] if why else []
    notes = comparison.notes_beside(why)
    opening += [f"> {_cut(note)}" for note in notes[:_NOTES]]
    if len(notes) > _NOTES:
        opening.append(f"> {len(notes) - _NOTES:,} more notes are left out.")
    found = sections(comparison, settings, max(news for news, _ in _BUDGETS))
    commands = "\n".join(line for line in comparison.rerun_commands if len(line) <= _LONGEST_COMMAND)
    closing = [escape(RERUN_ADVICE), code_block(commands, "sh")] if commands else []
    for news, others in _BUDGETS:
        parts = (_written(section, news if section.is_news else others) for section in found)
        text = "\n\n".join([*opening, *parts, *(closing if news else [])])
        if len(text.encode()) < GITHUB_LIMIT - _HEADROOM:
            break
    return text


def _commands(failures: pd.DataFrame) -> str:
    """Return one command for each of the first few different causes."""
    known = failures[failures["reproduce"].str.len() <= _LONGEST_COMMAND].drop_duplicates("reason")
    return "\n".join(
        row["reproduce"]
        + ("  # reconstructed: no log has the launch command" if row["reconstructed"] else "")
        for row in labels.records(known.head(_COMMANDS))
    )


def _cut(text: str) -> str:
    return escape(_short(text))


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _written(section: ComparisonSection, most: int) -> str:
    title, table = f"{_cut(section.title)} ({section.size:,})", section.table.head(most).map(_short)
    if "Issue" in table:
        table["Issue"] = [
            issue and link(issue.rpartition("/")[2], issue) for issue in section.table["Issue"][:most]
        ]
    shown = min(len(table), _OPEN_LINES) if section.is_news else 0
    parts = [f"#### {title}", markdown_table(table.head(shown), ["Issue"])] if shown else []
    if section.lines > shown:
        body = [markdown_table(table.iloc[shown:], ["Issue"])] if len(table) > shown else []
        if section.lines > len(table):
            body.append(f"{section.lines - len(table):,} more are left out.")
        summary = f"{section.lines - shown:,} more" if shown else html_text(_short(section.title))
        summary += "" if shown else f" ({section.size:,})"
        parts.append("\n\n".join([f"<details><summary>{summary}</summary>", *body, "</details>"]))
    if section.commands:
        parts += ["To reproduce:", code_block(section.commands, "sh")]
    return "\n\n".join(parts)
