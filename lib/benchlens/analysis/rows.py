"""The table of a comparison: a row per series and metric, failures first, then worst to best."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.analysis.outcomes import outcomes
from benchlens.analysis.verdicts import Sides, judge_metric
from benchlens.metrics import Metric
from benchlens.settings import Settings
from benchlens.table import ACCURACY_NOT_CHECKED, SERIES

FAILURE_COLUMNS = ["stage", "detail", "cause", "log", "line"]
ROW_COLUMNS = [
    *(*SERIES, "outcome", "reason", "metric", "unit", "base", "head", "delta", "change", "verdict"),
    *("threshold", "noise", "runs", "noisy", "flaky", "fails_gate", "issue", *FAILURE_COLUMNS),
]
_NO_EXPLANATION = {"", "0.0000", "pass", "pass_due_to_skip", "eager_variation", ACCURACY_NOT_CHECKED}
_VERDICT_ORDER = {"regressed": 0, "improved": 2, "not_comparable": 3, "not_reported": 3}


def compare_rows(
    sides: Sides, settings: Settings, failures: pd.DataFrame, metrics: Sequence[Metric]
) -> pd.DataFrame:
    """Return ROW_COLUMNS, indexed by each series' position in the history.

    `failures` has FAILURE_COLUMNS for the series that failed at head, indexed by series id.
    """
    history = sides.history
    fates = outcomes(history, sides.base, sides.head, settings.disabled)
    judged = [
        judge_metric(sides, metric).assign(metric=metric.name, unit=history.units[metric.name])
        for metric in metrics
    ]
    has_row = np.zeros(len(history.series), bool)
    for frame in judged:
        has_row[frame.index] = True
    others = _one_row_each(sides, fates[~has_row[fates.index]], failures, metrics)
    rows = pd.concat([others, *judged])
    fate = fates.loc[rows.index]
    rank = pd.Index(labels.OUTCOMES).get_indexer(fates["outcome"])[fates.index.get_indexer(rows.index)]
    verdict_rank = np.ones(len(rows))
    for verdict, place in _VERDICT_ORDER.items():
        verdict_rank[(rows["verdict"] == verdict).to_numpy()] = place
    order = np.lexsort([rows.index, -rows["worse"].fillna(0).to_numpy(), verdict_rank, rank])
    rows = pd.concat(
        [history.series[SERIES].take(rows.index), fate[["outcome", "issue", "flaky"]], rows], axis=1
    )
    rows = rows.reindex(columns=ROW_COLUMNS).take(order)
    rows["noisy"] = rows["noisy"].fillna(False).astype(bool)
    return rows.astype(
        {"runs": "Int64", "line": "Int64"} | dict.fromkeys(["metric", "verdict", "issue"], "str")
    )


def _one_row_each(
    sides: Sides, fates: pd.DataFrame, failures: pd.DataFrame, metrics: Sequence[Metric]
) -> pd.DataFrame:
    """Give the series with nothing to compare one row each, with their leading metric as context."""
    history, count = sides.history, len(fates)
    values, leading = np.full((count, 2), np.nan), np.full(count, -1)
    for position, metric in enumerate(metrics):
        if (leading >= 0).all():
            break
        found = history.values(metric.name)[fates.index][:, [sides.base, sides.head]]
        first = (leading < 0) & ~np.isnan(found).all(axis=1)
        values[first], leading[first] = found[first], position
    names = [metric.name for metric in metrics]
    rows = fates[["reason", "fails_gate"]].assign(
        metric=pd.array([*names, None], "str")[leading],
        unit=pd.array([*(history.units[name] for name in names), ""], "str")[leading],
        base=values[:, 0],
        head=values[:, 1],
        verdict=pd.array(np.where(fates["outcome"] == "compared", "unchanged", None), "str"),
        noisy=False,
        worse=np.nan,
    )
    rows.loc[fates["outcome"] == "compared", "reason"] = "Passes on both sides"
    evidence = failures.reindex(history.series["id"].to_numpy()[fates.index]).set_axis(fates.index)
    failed = fates["outcome"].isin(["new_failure", "failing"])
    rows.loc[failed, "reason"] = list(map(failure_reason, evidence[failed].to_dict("records")))
    return pd.concat([rows, evidence[FAILURE_COLUMNS]], axis=1)


def failure_reason(failure: Mapping[Any, Any]) -> str:
    """Say where a series failed and, if a log or the producer tells, why."""
    where = labels.STAGES.get(failure["stage"], "fails").capitalize()
    known = [failure[column] for column in ("cause", "detail") if isinstance(failure[column], str)]
    why = next((words for words in known if words not in _NO_EXPLANATION), "")
    return f"{where}: {why}" if why else where
