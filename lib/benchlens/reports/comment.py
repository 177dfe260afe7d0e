"""A comparison as sections of tables, and as Markdown that fits a GitHub comment."""

from typing import NamedTuple

import pandas as pd

from benchlens import labels
from benchlens.analysis.comparison import Comparison
from benchlens.reports.markdown import escape, link, markdown_table
from benchlens.reports.tables import MOVED, aggregate_table, change_table, outcome_table, with_config_names
from benchlens.settings import Settings

GITHUB_LIMIT = 65_536
_MARKS = {"regressed": "❌", "clean": "✅", "cannot_judge": "❔"}
_OPEN_ROWS, _FOLDED_ROWS = 15, 200


class Section(NamedTuple):
    title: str
    table: pd.DataFrame  # at most the first `most` rows
    size: int
    is_news: bool


def sections(comparison: Comparison, settings: Settings, most: int) -> list[Section]:
    """Return what there is to tell, the worst first. What fails the gate leads its section."""
    rows = with_config_names(comparison).sort_values("fails_gate", ascending=False, kind="stable")

    def outcome(name: str, *, is_news: bool = False) -> Section:
        chosen = rows[rows["outcome"] == name]
        return Section(comparison.outcome_names[name], outcome_table(chosen.head(most)), len(chosen), is_news)

    def changes(title: str, verdicts: list[str], *, is_news: bool = False) -> Section:
        chosen = rows[rows["verdict"].isin(verdicts)]
        return Section(title, change_table(chosen.head(most), comparison, settings), len(chosen), is_news)

    configs = aggregate_table(comparison, settings)
    found = [
        outcome("new_failure", is_news=True),
        outcome("missing", is_news=True),
        changes("Worse", MOVED[:1], is_news=True),
        changes("Better", MOVED[1:2]),
        changes("Changed, neither better nor worse", MOVED[2:]),
        changes("Not comparable, or on one side only", ["not_comparable", "not_reported"]),
        *map(outcome, ["fixed", "failing", "disabled", "new"]),
        Section("Configs, on the models that count on both sides", configs.head(most), len(configs), False),
    ]
    return [section for section in found if section.size]


def coverage_line(comparison: Comparison) -> str:
    not_run = comparison.counts["not_run"]
    hidden = (
        f"; {labels.counted(not_run, 'series', 'series')} not run"
        if not_run and comparison.of_commits
        else ""
    )
    return f"{comparison.head.label} against {comparison.base.label}, on {comparison.coverage}{hidden}."


def comment(comparison: Comparison, settings: Settings, dashboard: str | None = None) -> str:
    mark = _MARKS[comparison.verdict] if comparison.of_commits else ""
    opening = [f"### {mark} {escape(comparison.headline)}", escape(coverage_line(comparison))]
    if dashboard:
        opening[-1] += f" {link('Open in Benchlens', dashboard)}"
    opening += [f"> {escape(note[:500])}" for note in comparison.notes[:10]]
    found, most = sections(comparison, settings, _FOLDED_ROWS), _FOLDED_ROWS
    while True:
        text = "\n\n".join([*opening, *(_written(section, most) for section in found)])
        if len(text.encode()) < GITHUB_LIMIT or not most:
            return text
        most //= 2


def _written(section: Section, most: int) -> str:
    title, table = f"{escape(section.title)} ({section.size:,})", section.table.head(most)
    shown = min(len(table), _OPEN_ROWS) if section.is_news else 0
    parts = [f"#### {title}", markdown_table(table.head(shown))] if shown else []
    if section.size > shown:
        left_out = (
            f"\n\n{section.size - len(table):,} more are left out." if section.size > len(table) else ""
        )
        body = (markdown_table(table.iloc[shown:]) if len(table) > shown else "") + left_out
        summary = f"{section.size - shown:,} more" if shown else title
        parts.append(f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>")
    return "\n\n".join(parts)
