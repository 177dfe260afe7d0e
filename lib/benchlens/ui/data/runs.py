"""Each run, with its files and what became of them."""

import pandas as pd

from benchlens import labels
from benchlens.ingest import runs_table
from benchlens.table import DIMENSIONS
from benchlens.ui.shared import Column, Row, View, draw, listing, url

_FILE_OUTCOMES = {"read": "Read", "not_results": "Not results", "skipped": "✕ Skipped"}


def show_runs(view: View) -> None:
    table = runs_table(view.snapshot, view.selection)
    if table.empty:
        draw.stop("No runs match these filters in this time range.")
    columns = [
        Column("run_id", "Run", link=lambda row: url.here(run=_key(row)), detail=_attempt),
        Column(
            "commit",
            "Commit",
            lambda row: labels.short_commit(row["commit"]),
            detail=lambda row: row["branch"],
        ),
        Column(
            "run_time", "Time (UTC)", lambda row: f"{labels.day(row['run_time'])}, {row['run_time']:%H:%M}"
        ),
        Column("trigger", "Trigger", lambda row: row["trigger"].replace("_", " ")),
        *(Column(name, name.title(), numeric=True) for name in ("passed", "failed", "rows", "logs")),
    ]
    listing("runs", table, columns, 8)
    if view.selection.where(DIMENSIONS):
        draw.line("The filters choose the runs. Each run's counts and files are those of the whole run.")
    runs = {
        f"{run.commit} {run.run_id} {run.attempt}": run
        for run in view.snapshot.all_runs
        if run.project == view.project.name
    }
    run = runs.get(url.get("run")) or runs[_key(labels.records(table.head(1))[0])]
    provenance = view.snapshot.storage_of(run).table.provenance(run)
    draw.heading(f"Files of run {run.run_id}, attempt {run.attempt}")
    for assumption in provenance.assumptions:
        draw.warning(assumption)
    files = pd.DataFrame(
        [file.model_dump() for file in provenance.files], columns=["name", "outcome", "line", "reason"]
    )
    columns = [
        Column("name", "File", lambda row: row["name"].rpartition("/")[2], detail=_folder),
        Column("outcome", "Outcome", lambda row: _FILE_OUTCOMES[row["outcome"]]),
        Column(
            "reason", "Why", detail=lambda row: f"Line {row['line']:.0f}" if pd.notna(row["line"]) else None
        ),
    ]
    listing("files", files.sort_values("outcome", ascending=False, kind="stable"), columns)


def _key(run: Row) -> str:
    return f"{run['commit']} {run['run_id']} {run['attempt']}"


def _attempt(run: Row) -> str | None:
    return f"Attempt {run['attempt']}" if run["attempt"] > 1 else None


def _folder(file: Row) -> str:
    return str(file["name"].rpartition("/")[0])
