"""The long table and its summaries, with filters and sums left to the store where it can do them."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchlens.history import Project, Selection, Snapshot
from benchlens.metric_keys import name_and_unit, with_own_names
from benchlens.stats.conventions import Convention
from benchlens.stats.summary import SUMMARY_COLUMNS, summarize
from benchlens.store.base import Run
from benchlens.table import COLUMNS, DIMENSIONS, RESULT, SCHEMA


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
