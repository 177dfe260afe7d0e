"""Tables for programs: the long table, its summaries and its failures.

A summary should load no reader, so the two functions that need one import late.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchlens.errors import BenchlensError
from benchlens.history import EVERYTHING, Context, Project, Selection, Snapshot, UnknownCommitError, resolve
from benchlens.metrics import name_and_unit, with_own_names
from benchlens.stats.summary import SUMMARY_COLUMNS, Convention, summarize
from benchlens.store import Provenance, Run
from benchlens.table import COLUMNS, DIMENSIONS, INDUCTOR, RESULT, SCHEMA, SERIES, FileNote

_FAILURE_COLUMNS = [
    *("commit", *SERIES, "stage", "detail", "source"),
    *("cause", "owner", "advice", "text", "log", "line", "command", "reconstructed"),
]
_PERFORMANCE_FILES = r"_performance\.csv$"
_PERF_COMPARE_FILES = r"(^|/)training_[^/]+\.csv$"
_PERF_COMPARE_LABELS = {"backend": "inductor", "dtype": "float32", "device": "cuda", "platform": "cuda"}


def long_table(snapshot: Snapshot, selection: Selection) -> pa.Table:
    """Return the rows within the filters, as stored, commit by commit."""
    tables = [SCHEMA.empty_table()]
    for project in snapshot.projects(selection):
        runs = [run for point in project.points_in(selection) for run in point.runs]
        tables.append(rows_of(snapshot, project, runs, selection))
    return pa.concat_tables(tables)


def rows_of(snapshot: Snapshot, project: Project, runs: Sequence[Run], selection: Selection) -> pa.Table:
    where = selection.where([*DIMENSIONS, *RESULT])
    members = [model for name in where.get("suite", ()) for model in project.groups.get(name, [])]
    suites = where.pop("suite") if members else ()
    if members and set(suites) <= set(project.groups):
        where.setdefault("model", tuple(members))
    rows = snapshot.rows(runs, where, COLUMNS)
    if members:
        rows = rows.filter(pc.field("suite").isin(suites) | pc.field("model").isin(members))
    branch = pc.if_else(pc.equal(rows["branch"], ""), snapshot.settings.branch_of(""), rows["branch"])
    return rows.set_column(COLUMNS.index("branch"), "branch", branch)


def summary(snapshot: Snapshot, selection: Selection, convention: Convention) -> pd.DataFrame:
    """Return the pass rates and means of the same values that the judge compares."""
    wanted, frames = selection.get("metric"), []
    for project in sorted(snapshot.projects(selection), key=lambda project: project.name):
        history = snapshot.history(project, project.points_in(selection), selection)
        if history.status_codes.size:
            keys = dict.fromkeys(["speedup", *history.units])
            metrics = [key for key in keys if wanted is None or name_and_unit(key)[0] in wanted]
            frames.append(summarize(history, convention, snapshot.settings, metrics))
    if not frames:
        return pd.DataFrame(columns=SUMMARY_COLUMNS)
    whole = with_own_names(pd.concat(frames))
    return (whole if wanted is None else whole[whole["metric"].isin(wanted)]).reset_index(drop=True)


def failed_series(snapshot: Snapshot, selection: Selection, commit: str) -> pd.DataFrame:
    """Return the series that failed at a commit. `latest` means each project's own latest."""
    from benchlens.logs import failures_at

    frames = [
        project.series.take(snapshot.choose(project, [point], selection).rows)
        .drop_duplicates("id")
        .join(failures_at(snapshot, project, point), "id", "inner")
        .assign(commit=point.commit, command=lambda rows: rows["reproduce"])
        for project in snapshot.projects(selection)
        if (point := resolve(snapshot, project, commit, selection))
    ]
    if not frames:
        raise UnknownCommitError(commit)
    return pd.concat(frames, ignore_index=True)[_FAILURE_COLUMNS]


def perf_summary(
    context: Context, folder: Path, *, perf_compare: bool
) -> tuple[pd.DataFrame, list[FileNote]]:
    """Summarise a folder's performance files as one run, as PyTorch's summarize_perf.py does.

    Of a model that is in several runs, the newest counts. Also return the files that were skipped.
    """
    from benchlens import readers
    from benchlens.ingest import add_to_run

    options = readers.Options(series=_PERF_COMPARE_LABELS if perf_compare else {})
    readings = [readers.read(place, options) for place in readers.scan(folder, options)]
    skipped = [note for one in readings for note in one.files if note.outcome == "skipped"]
    rows = pa.concat_tables([SCHEMA.empty_table(), *(one.rows for one in readings)])
    rows = rows.filter(
        pc.match_substring_regex(rows["source"], _PERF_COMPARE_FILES if perf_compare else _PERFORMANCE_FILES)
    )
    if not pc.any(pc.equal(rows["metric"], "speedup")).as_py():
        wanted = "training_<suite>.csv" if perf_compare else "*_performance.csv"
        raise BenchlensError(f"{folder} holds no readable {wanted} with a speedup column.")
    origins = rows.select([*SERIES, "run_time", "source"]).to_pandas().sort_values(["run_time", "source"])
    newest = origins["source"] == origins.groupby(SERIES)["source"].transform("last")
    run = Run(project=INDUCTOR, commit=folder.name, run_id=folder.name, attempt=1, run_time=datetime.now(UTC))
    add_to_run(context.storage.table, run, rows.filter(newest.sort_index().to_numpy()), Provenance())
    return summary(context.snapshot(), EVERYTHING, context.convention("summarize_perf")), skipped
