"""What the models page shows beside a comparison: sparklines, stability and where to open."""

from collections.abc import Mapping

import pandas as pd

from benchlens.history import Point, Project, Selection, Snapshot, recent
from benchlens.metrics import Metric, in_order_of_interest
from benchlens.overview import long_range
from benchlens.stats.history import History
from benchlens.stats.lines import sparks
from benchlens.table import SERIES
from benchlens.verdict_types import Verdict

_SPARK_RUNS = 30


def with_sparks(
    snapshot: Snapshot, project: Project, head: Point, rows: pd.DataFrame, metric: str
) -> pd.DataFrame:
    """Add `spark`: each row's values on the main branch, up to and including `head`."""
    earlier = recent([point for point in project.main if point.time < head.time], head.configs)
    history = snapshot.history(project, [*earlier, head])
    places = pd.MultiIndex.from_frame(history.series[SERIES]).get_indexer(
        pd.MultiIndex.from_frame(rows[SERIES])
    )
    return rows.assign(
        spark=pd.Series(sparks(history.values(metric)[places], _SPARK_RUNS), rows.index, object)
    )


def stability(snapshot: Snapshot, project: Project, selection: Selection, metric: Metric) -> pd.DataFrame:
    def compute() -> pd.DataFrame:
        history = _in_range(snapshot, project, selection)
        frame = long_range.stability(history, metric).sort_values("flaky", ascending=False, kind="stable")
        return frame.assign(
            spark=pd.Series(sparks(history.values(metric.name)[frame.index]), frame.index, object)
        )

    return snapshot.remember(("stability", project.name, selection, metric.name), compute)


def metrics_of(snapshot: Snapshot, project: Project, selection: Selection) -> dict[str, str]:
    """Return the metrics in range with their units, in order of interest."""
    return dict(_in_range(snapshot, project, selection).units)


def is_backwards(project: Project, base: Point, head: Point) -> bool:
    """Whether head came before base. A branch as head may well be older than a base on the main branch."""
    return head.time < base.time and head.branch in (base.branch, project.settings.main_branch)


def metric_of_worst_loss(rows: pd.DataFrame) -> str | None:
    """Return the leading metric in which a comparison's worst series regressed; None when none did."""
    losses = rows[rows["verdict"] == Verdict.REGRESSED].sort_values(
        "fails_gate", ascending=False, kind="stable"
    )
    if losses.empty:
        return None
    columns = [*SERIES, "fails_gate"]
    of_worst = losses[(losses[columns] == losses[columns].iloc[0]).all(axis=1)]
    return in_order_of_interest(of_worst["metric"])[0]


def of_one_series(selection: Selection, series: Mapping[str, str]) -> Selection:
    return selection.narrowed({column: series[column] for column in SERIES})


def _in_range(snapshot: Snapshot, project: Project, selection: Selection) -> History:
    return snapshot.history(project, project.regular_points(selection), selection)
