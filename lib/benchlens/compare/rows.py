"""The table of a comparison: a row per series and metric, failures first, then worst to best."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchlens.compare.outcomes import outcomes
from benchlens.compare.verdicts import Sides, judge_metric
from benchlens.metrics import Metric
from benchlens.settings import Disabled
from benchlens.verdict_types import Outcome, Verdict

_VERDICT_RANK = {
    Verdict.REGRESSED: -1,
    Verdict.IMPROVED: 1,
    Verdict.NOT_COMPARABLE: 2,
    Verdict.NOT_REPORTED: 2,
}


def compare_rows(sides: Sides, disabled: Sequence[Disabled], metrics: Sequence[Metric]) -> pd.DataFrame:
    """Return the columns of `outcomes`, `judge_metric` and the series, indexed by the series' position."""
    by_series = outcomes(sides, disabled)
    judged = [judge_metric(sides, metric) for metric in metrics]
    with_metrics = np.concatenate([[], *(part.index for part in judged)])
    rows = pd.concat([_one_row_each(sides, by_series[~by_series.index.isin(with_metrics)], metrics), *judged])
    rows = rows.join(by_series.drop(columns=["reason_code", "fails_gate"]))
    verdict_rank = rows["verdict"].map(_VERDICT_RANK).fillna(0)
    rows = rows.take(
        np.lexsort(np.array([rows.index, -rows["worse"].fillna(0), verdict_rank, outcome_rank(rows)]))
    )
    return rows.join(sides.history.series).astype({"runs": "Int64"})


def outcome_rank(rows: pd.DataFrame) -> np.ndarray:
    return pd.Index(list(Outcome)).get_indexer(pd.Index(rows["outcome"]))


def _one_row_each(sides: Sides, chosen: pd.DataFrame, metrics: Sequence[Metric]) -> pd.DataFrame:
    """Give the series with nothing to compare one row each, with their leading metric as context."""
    history, both, series = sides.history, [sides.base, sides.head], chosen.index.to_numpy()
    values, leading = np.full((len(series), 2), np.nan), np.full(len(series), -1)
    has_passed = history.ok[series][:, both].any(axis=1)
    for position, metric in enumerate(metrics):
        if (leading[has_passed] >= 0).all():
            break
        found = history.values(metric.name)[series][:, both]
        first = (leading < 0) & ~np.isnan(found).all(axis=1)
        values[first], leading[first] = found[first], position
    names = [metric.name for metric in metrics]
    return chosen[["reason_code", "fails_gate"]].assign(
        metric=pd.array([*names, None], "str")[leading],
        unit=pd.array([*(history.units[name] for name in names), ""], "str")[leading],
        base=values[:, 0],
        head=values[:, 1],
        verdict=chosen["outcome"].map({Outcome.COMPARED: Verdict.UNCHANGED}).astype("str"),
        noisy=False,
        **dict.fromkeys(["delta", "change", "threshold", "noise", "runs", "worse"], np.nan),
    )
