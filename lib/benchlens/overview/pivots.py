"""Ad hoc work on the long table: its filters, its newest rows, and pivots."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchlens.errors import BenchlensError
from benchlens.history import Project, Selection, Snapshot
from benchlens.metrics import in_order_of_interest
from benchlens.overview.summaries import rows_of
from benchlens.table import DIMENSIONS, OK, SCHEMA, STAGES, STATUSES

STATISTICS = ["median", "mean", "geometric mean", "min", "max", "count"]
MOST_ROWS = 200_000
_MOST_COLUMNS = 400
_COMMITS_FOR_OPTIONS = 3
_LISTED = ["metric", "detail", "unit", "batch_size", "source"]


def dimension_options(project: Project, selection: Selection) -> dict[str, list[str]]:
    """Return each dimension that varies, with only the values that the filters on the others leave."""
    options = {}
    for column in DIMENSIONS:
        groups = project.groups if column == "suite" else {}
        if groups or selection.get(column) or project.series[column].nunique() > 1:
            rows = project.choose(selection.without(column)).rows
            models = set(project.series["model"].take(rows).unique()) if groups else set()
            options[column] = sorted(project.series[column].take(rows).unique(), key=str.lower)
            options[column] += [name for name, members in groups.items() if models & set(members)]
    return options


def filter_options(snapshot: Snapshot, project: Project, selection: Selection) -> dict[str, list[str]]:
    """Return values for the run and result columns; for the latter, those of the newest few commits."""

    def compute() -> dict[str, list[str]]:
        points = project.points_in(selection)[::-1]
        runs = [run for point in points for run in point.runs]
        facts = {
            name: [getattr(run, name) for run in runs] for name in ("commit", "run_id", "attempt", "trigger")
        }
        facts["branch"] = [point.branch for point in points]
        recent = snapshot.rows(
            [run for point in points[:_COMMITS_FOR_OPTIONS] for run in point.runs], {}, _LISTED
        )
        results = {name: sorted(recent[name].unique().drop_null().to_pylist()) for name in _LISTED}
        results |= {
            "metric": in_order_of_interest(results["metric"]),
            "status": list(STATUSES),
            "stage": list(STAGES),
        }
        return {
            name: [str(value) for value in dict.fromkeys(values) if value != ""]
            for name, values in (facts | results).items()
        }

    return snapshot.remember(("options", project.name, selection.since, selection.until), compute)


def newest_rows(snapshot: Snapshot, project: Project, selection: Selection) -> tuple[pa.Table, int]:
    """Return the rows of the newest commits, up to about MOST_ROWS, and how many commits are older."""

    def compute() -> tuple[pa.Table, int]:
        points, tables, size, step = project.points_in(selection), [SCHEMA.empty_table()], 0, 1
        while points and size < MOST_ROWS:
            points, taken = points[:-step], points[-step:]
            tables.insert(
                0, rows_of(snapshot, project, [run for point in taken for run in point.runs], selection)
            )
            size += len(tables[0])
            step = max(1, min(4 * step, (MOST_ROWS - size) * len(taken) // max(len(tables[0]), 1)))
        return pa.concat_tables(tables), len(points)

    return snapshot.remember(("rows", project.name, selection), compute)


def newest_first(table: pa.Table) -> np.ndarray:
    """Return the rows' positions for reading: the newest commit first, with its leading metrics first."""
    commits, metrics = (table[name].combine_chunks().dictionary_encode() for name in ("commit", "metric"))
    names = metrics.dictionary.to_pylist()
    interest = pd.Index(in_order_of_interest(names)).get_indexer(pd.Index(names))
    return np.lexsort([interest[metrics.indices.to_numpy()], -commits.indices.to_numpy()])


def pivot(table: pa.Table, metric: str, down: str, across: str, statistic: str) -> pd.DataFrame:
    """Combine one metric's passing values. Commits keep their order in time."""
    wanted = (pc.field("metric") == metric) & (pc.field("status") == OK) & pc.field("value").is_valid()
    rows: pd.DataFrame = table.filter(wanted).select(list({down, across, "os", "unit", "value"})).to_pandas()
    if "device" in (down, across) and "os" not in (down, across):
        rows["device"] = _phones_told_apart(rows)
    if len(units := set(rows["unit"].unique()) - {""}) > 1:
        raise BenchlensError(
            f"These values are in different units ({', '.join(sorted(units))}). Filter by unit."
        )
    if rows[across].nunique() > _MOST_COLUMNS:
        raise BenchlensError(
            f"This pivot would have over {_MOST_COLUMNS} columns. Narrow the filters, or swap its axes."
        )
    if statistic == "geometric mean":
        logs = rows["value"].where(rows["value"] > 0).map(np.log)
        cells = logs.groupby([rows[down], rows[across]]).mean().map(np.exp)
    else:
        cells = rows.groupby([down, across])["value"].agg(statistic)
    order = {
        name: rows[name].unique() if name == "commit" else sorted(rows[name].unique())
        for name in (down, across)
    }
    return cells.unstack().reindex(
        index=pd.Index(order[down], name=down), columns=pd.Index(order[across], name=across)
    )


def _phones_told_apart(rows: pd.DataFrame) -> "pd.Series[str]":
    """One model of phone with two OS versions is two phones, which must not share a cell."""
    has_twin = rows.groupby("device")["os"].transform("nunique") > 1
    return rows["device"].mask(has_twin, rows["device"] + " · " + rows["os"])
