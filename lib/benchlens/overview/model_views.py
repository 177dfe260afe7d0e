"""What the models page needs beside a comparison: where to open, and sparklines."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.history import Point, Project, Selection, Snapshot, recent
from benchlens.metrics import in_order_of_interest
from benchlens.stats.lines import sparks
from benchlens.table import CONFIG, SERIES
from benchlens.verdict_types import Verdict

# A device brings its platform and OS with it, so a difference in these counts for less than any other.
_IMPLIED_BY_DEVICE = {"platform": 0, "os": 1}
_ANY_OTHER = 2
_MOST_CONFIGS = 3000  # every two are weighed, so of more than this only those with the most models are


def with_sparks(
    snapshot: Snapshot, project: Project, head: Point, rows: pd.DataFrame, metric: str
) -> pd.DataFrame:
    """Add `spark`: each row's values on the main branch, up to and including `head`."""
    earlier = recent([point for point in project.main if point.time < head.time], head.configs)
    history = snapshot.history(project, [*earlier, head.each_commit[-1]])
    places = rows[SERIES].merge(history.series.reset_index(names="place"), "left")["place"].fillna(-1)
    return rows.assign(
        spark=pd.Series(sparks(history.values(metric)[places.astype(int)]), rows.index, object)
    )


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


class ConfigPair(NamedTuple):
    """Two values of one column, and what else has to differ between the sides for their models to meet."""

    base: str
    head: str
    base_also: tuple[tuple[str, str], ...]  # columns and their values
    head_also: tuple[tuple[str, str], ...]


def config_pairs(
    project: Project, selection: Selection, at: Point, column: str, bases: Sequence[str], heads: Sequence[str]
) -> list[ConfigPair]:
    """Choose from `bases` and `heads` the two values of `column` whose configs are closest, else the first.

    Return each way to pair them that closely, those with the most shared models first. Only configs that
    ran shortly before `at` count.
    """
    points = [*recent([point for point in project.main if point.time < at.time], at.configs), at]
    series = project.series.take(project.choose(selection).rows)
    series = series[series["config_id"].isin(set().union(*map(project.configs_at, points)))]
    series = series[series["config_id"].isin(series["config_id"].value_counts().index[:_MOST_CONFIGS])]
    has_model = pd.crosstab(series["config_id"], series["model"]).astype(np.float32)
    configs = project.configs.loc[has_model.index]
    shared = has_model.to_numpy() @ has_model.to_numpy().T
    base_rank, head_rank = (
        pd.Index(values).get_indexer(pd.Index(configs[column])) for values in (bases, heads)
    )
    allowed = (shared > 0) & _differ(configs[column]) & (base_rank >= 0)[:, None] & (head_rank >= 0)
    if not allowed.any():
        return []
    distance = np.zeros(shared.shape, np.int8)
    for name in set(CONFIG) - {column}:
        distance += _differ(configs[name]) * np.int8(_IMPLIED_BY_DEVICE.get(name, _ANY_OTHER))
    ones, others = np.nonzero(allowed & (distance == distance[allowed].min()))
    order = base_rank[ones] * len(heads) + head_rank[others]
    rows, models = labels.records(configs), Counter[ConfigPair]()
    for one, other in zip(ones[order == order.min()], others[order == order.min()], strict=True):
        models[_pair(rows[one], rows[other], column)] += int(shared[one, other])
    return [pair for pair, _ in models.most_common()]


def _differ(values: "pd.Series[str]") -> np.ndarray:
    codes = pd.factorize(values)[0]
    return np.asarray(codes[:, None] != codes)


def _pair(base: dict[str, str], head: dict[str, str], column: str) -> ConfigPair:
    others = [name for name in CONFIG if name != column and base[name] != head[name]]
    if "platform" in others and "device" in [column, *others]:
        others.remove("platform")
    base_also, head_also = (tuple((name, side[name]) for name in others) for side in (base, head))
    return ConfigPair(base[column], head[column], base_also, head_also)
