"""What ran: the commits with gaps, a grid of configs by commits, and each run with its files."""

from functools import partial
from operator import itemgetter

import pandas as pd

from benchlens import labels
from benchlens.overview import RunState
from benchlens.project_view import Point, Selection
from benchlens.table import CONFIG, DIMENSIONS
from benchlens.ui.shared import Column, Row, View, draw, listing, show_hidden_alerts, url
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
_COMMITS_SHOWN, _COMMITS_PER_DATE, _MOST_FILES = 60, 5, 2000
_FILE_OUTCOMES = {
    "read": "Read",
    "not_results": "Not results",
    "skipped": "✕ Skipped",
    "unreadable": "✕ Unreadable",
}


def show_coverage(view: View) -> None:
    grid, points = view.coverage(_COMMITS_SHOWN)
    shown = points[-_COMMITS_SHOWN:]
    if grid is None:
        draw.stop("No runs match these filters.")
    gaps = grid.gaps["commit"].nunique()
    draw.banner(
        f"{gaps or 'None'} of the last {labels.counted(len(shown), 'commit')} "
        "had a config that was incomplete or failed whole.",
        Tone.WARN if gaps else Tone.PLAIN,
        "Choose a custom time range for older ones" if len(points) > len(shown) else None,
    )
    show_hidden_alerts(view)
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

    telling = labels.telling_columns(view.configs)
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


def show_runs(view: View) -> None:
    table = view.runs()
    if table.empty:
        draw.stop("No runs match these filters in this time range.")
    commit = Column(
        "commit", "Commit", lambda row: labels.short_commit(row["commit"]), detail=itemgetter("branch")
    )
    columns = [
        Column("run_id", "Run", link=lambda row: url.here(open_run=_key(row)), detail=_attempt),
        commit,
        Column(
            "run_time", "Time (UTC)", lambda row: f"{labels.day(row['run_time'])}, {row['run_time']:%H:%M}"
        ),
        Column("trigger", "Trigger", lambda row: row["trigger"].replace("_", " ")),
        *(Column(name, name.title(), numeric=True) for name in ("passed", "failed", "rows", "logs")),
    ]
    listing("runs", table, columns, 25)
    filtered = "The filters choose the runs, and the counts are those of the whole run."
    draw.line("A click on a run shows its files.", filtered if view.selection.where(DIMENSIONS) else None)
    if wanted := url.get("open_run"):
        every = labels.records(view.within(Selection.of(project=view.project)).runs())
        run = next((one for one in every if _key(one) == wanted), None)
        url.dialog(f"Files of run {wanted.partition(' ')[2]}", partial(_files, view, run))


def _files(view: View, run: Row | None) -> None:
    if run is None:
        draw.stop("The store has no such run.", "It may have been pruned.")
    provenance = view.provenance(run)
    for assumption in provenance.assumptions:
        draw.warning(assumption)
    files = sorted(provenance.files, key=lambda file: file.outcome, reverse=True)
    why = [f"Line {file.line}: {file.reason}" if file.line else file.reason for file in files]
    rows = [
        [file.name, _FILE_OUTCOMES[file.outcome], reason] for file, reason in zip(files, why, strict=True)
    ]
    draw.html("table", ["File", "Outcome", "Why"], rows[:_MOST_FILES])
    if len(rows) > _MOST_FILES:
        draw.line(f"These are the first {_MOST_FILES:,} of {len(rows):,} files.")


def _key(run: Row) -> str:
    return f"{run['commit']} {run['run_id']}, attempt {run['attempt']}"


def _attempt(run: Row) -> str | None:
    return f"Attempt {run['attempt']}" if run["attempt"] > 1 else None
