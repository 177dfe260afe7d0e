"""What ran: the commits with gaps, and a grid of configs by commits."""

import pandas as pd

from benchlens import labels
from benchlens.history import Point
from benchlens.overview import RunState, coverage_grid
from benchlens.table import CONFIG
from benchlens.ui.shared import Column, Row, View, draw, listing
from benchlens.verdict_types import Tone

_WORDS: dict[str, str] = {
    RunState.ALL_PASSED: "All passed",
    RunState.SOME_FAILED: "Some failed (how many)",
    RunState.INCOMPLETE: "Incomplete",
    RunState.PLANNED: "Planned, no result",
    RunState.ALL_FAILED: "All failed",
    RunState.NOT_STARTED: "Not started",
}
_MARKS: dict[str, str] = {RunState.INCOMPLETE: "◐", RunState.PLANNED: "○", RunState.ALL_FAILED: "✕"}
_COMMITS_SHOWN, _COMMITS_PER_DATE = 60, 5


def show_coverage(view: View) -> None:
    points = view.project.timeline(view.selection)
    shown = points[-_COMMITS_SHOWN:]
    if not view.snapshot.history(view.project, shown, view.selection).status_codes.any():
        draw.stop("No runs match these filters.")
    grid = coverage_grid(view.snapshot, view.project, shown, view.selection)
    gaps = grid.gaps["commit"].nunique()
    draw.banner(
        f"{gaps or 'None'} of the last {labels.counted(len(shown), 'commit')} "
        "had a config that was incomplete or failed whole.",
        Tone.WARN if gaps else Tone.PLAIN,
        "Choose a custom time range for older ones" if len(points) > len(shown) else None,
    )
    if gaps:
        _gap_list(view, grid.gaps)
    cells = grid.cells.assign(config=labels.config_names(grid.cells))
    rows = [
        (name, list(map(_cell, labels.records(own)))) for name, own in cells.groupby("config", sort=False)
    ]
    draw.html("listing.coverage_legend", _WORDS, _MARKS)
    draw.html("listing.coverage", _dates(shown), rows)


def _gap_list(view: View, gaps: pd.DataFrame) -> None:
    def what(rows: pd.DataFrame) -> str:
        kinds = [("No result", rows[~rows["failed"]]), ("Failed", rows[rows["failed"]])]
        return ". ".join(f"{words}: {labels.listed(own['model'], 6)}" for words, own in kinds if len(own))

    def where(rows: pd.DataFrame) -> str:
        configs = labels.records(rows[CONFIG].drop_duplicates())
        return labels.listed((labels.config_name(config, telling) for config in configs), 2)

    telling = labels.telling_columns(view.project.configs)
    by_commit = pd.DataFrame(
        {"commit": commit, "time": rows["time"].iloc[0], "what": what(rows), "where": where(rows)}
        for commit, rows in gaps.groupby("commit")
    )
    commit = Column(
        "time",
        "Commit",
        lambda row: labels.short_commit(row["commit"]),
        lambda row: view.link("commits", base=None, head=row["commit"]),
        lambda row: labels.day(row["time"]),
    )
    columns = [commit, Column("what", "What is missing"), Column("where", "In")]
    listing("gaps", by_commit.sort_values("time", ascending=False), columns, 5)


def _cell(cell: Row) -> dict[str, str]:
    counts = f"{cell['passed']} passed, {cell['failed']} failed, {cell['missing']} missing"
    return {
        "state": cell["state"],
        "mark": _MARKS.get(cell["state"]) or str(cell["failed"] or ""),
        "words": f"{labels.short_commit(cell['commit'])}, {labels.day(cell['time'])}: {counts}",
    }


def _dates(points: list[Point]) -> list[tuple[str, int]]:
    """Return a date for every few commits and how many it spans, so that the newest commit has one."""
    ends = range(len(points), 0, -_COMMITS_PER_DATE)
    dates = [
        (f"{points[end - 1].time.day} {points[end - 1].time:%b}", min(end, _COMMITS_PER_DATE)) for end in ends
    ]
    return dates[::-1]
