"""The long table and its summaries, with filters and sums left to the store where it can do them."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchlens.history import Point, Project, Selection, Snapshot, commits_frame, units_of
from benchlens.metric_keys import with_own_names
from benchlens.stats.conventions import Convention
from benchlens.stats.summary import SUMMARY_COLUMNS, summarize_totals, totals_of
from benchlens.store.base import Run
from benchlens.table import COLUMNS, DIMENSIONS, RESULT, SCHEMA, SERIES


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
    projects = [project for project in snapshot.projects(selection) if len(project.choose(selection).rows)]
    if not projects:
        return pd.DataFrame(columns=SUMMARY_COLUMNS)
    projects.sort(key=lambda project: project.name)
    whole = pd.concat(_summary_of(snapshot, project, selection, convention) for project in projects)
    whole = with_own_names(whole)
    if (wanted := selection.get("metric")) is not None:
        whole = whole[whole["metric"].isin(wanted)]
    return whole.reset_index(drop=True)


def _summary_of(
    snapshot: Snapshot, project: Project, selection: Selection, convention: Convention
) -> pd.DataFrame:
    points, chosen = project.points_in(selection), project.choose(selection)
    # The store knows no model groups, and would apply a filter such as `status` to rows, not to series.
    plain_filters = chosen.suites is None and not selection.where(RESULT[1:])
    in_store = [point for point in points if plain_filters and _store_can_sum(point)]
    in_memory = [point for point in points if not (plain_filters and _store_can_sum(point))]
    history, commits = snapshot.history(project, in_memory, selection), commits_frame(points)
    totals = totals_of(history, list(history.units))
    totals["commit"] = pd.Index(commits["commit"]).get_indexer(history.commits["commit"])[totals["commit"]]
    runs = [run for point in in_store for run in point.runs]
    if found := snapshot.context.storage.table.totals(runs, selection.where(SERIES[1:])):
        stored = found.to_pandas(strings_to_categorical=True)
        commit_of = {revision: column for column, point in enumerate(points) for revision in point.key}
        config_ids = pd.Index(project.series["config_id"].take(chosen.rows[history.config_starts]))
        stored["commit"] = stored["revision"].map(commit_of).astype(int)
        stored["config"] = config_ids.get_indexer(stored["config_id"])
        totals = pd.concat([totals, stored], ignore_index=True) if len(totals) else stored
    # A speedup that is only ever a placeholder still gets its rows, with no value.
    last_commit = totals["commit"].where((totals["value_count"] > 0) | (totals["metric"] == "speedup"))
    last_commit = last_commit.groupby([totals["metric"], totals["unit"]], sort=False).max().dropna()
    units = units_of(last_commit.sort_values(ascending=False, kind="stable").index, snapshot.settings)
    return summarize_totals(totals, history.configs, commits, units, convention, snapshot.settings)


def _store_can_sum(point: Point) -> bool:
    """Whether plain sums of the rows are right: no series ran twice, and no device pool needs resolving."""
    no_overlap = len(point.runs) == 1 or sum(len(run.configs) for run in point.runs) == len(point.configs)
    return no_overlap and not any(run.has_pools for run in point.runs)
