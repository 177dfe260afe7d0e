"""Tell measurements from what producers write when they have none: a time of 0, NaN, `pass` = 0."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens import metrics, table
from benchlens.readers.groups import any_in_group, codes, equals, with_column
from benchlens.table import Stage

_PASS_FLAGS = ("pass", "passed", "success")


def without_filler(rows: pa.Table, assumptions: list[str]) -> pa.Table:
    """Turn filler into failures. A series does not fail for a side metric with no number: that row goes."""
    values, valid = rows["value"].to_numpy(), np.asarray(rows["value"].is_valid())
    no_number = valid & ~np.isfinite(values)
    suspect = np.flatnonzero(no_number | (values <= 0))
    if not len(suspect):
        return rows
    zero_fails, is_gated = _rules(rows.select(["metric", "unit"]), suspect)
    series = codes(rows[name] for name in (*table.RUN_KEY, *table.DIMENSIONS))
    has_nothing = ~any_in_group(series, np.isfinite(values) & (values != 0))
    fails = np.where(no_number, is_gated | has_nothing, zero_fails | (is_gated & has_nothing))
    fails &= equals(rows["status"], table.OK)
    kept = ~(no_number & ~fails & equals(rows["status"], table.OK))

    fault = pc.if_else(no_number, "gave no number", pc.if_else(values < 0, "is negative", "is 0"))
    cause = pc.binary_join_element_wise(rows["metric"], fault, " ")
    rows = with_column(rows, "detail", pc.if_else(fails, cause, rows["detail"]))
    rows = with_column(rows, "status", pc.if_else(fails, table.FAILED, rows["status"]))
    rows = with_column(rows, "stage", pc.if_else(fails, Stage.PERFORMANCE.value, rows["stage"]))
    rows = with_column(rows, "value", pc.if_else(fails | no_number, None, rows["value"]))
    for metric, count in Counter(rows["metric"].filter(~kept).to_pylist()).items():
        assumptions.append(f"{metric} is left out where it gave no number ({count:,}).")
    return rows.filter(kept)


def _rules(names: pa.Table, suspect: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return for each suspect row whether a 0 in its metric is a failure, and whether its metric is gated."""
    chosen = names.take(suspect)
    _, first, metric_of_row = np.unique(codes(chosen.columns), return_index=True, return_inverse=True)
    of_metric = [
        (
            name.lower() in _PASS_FLAGS or metrics.zero_is_filler(name, unit),
            (metrics.METRICS.get(name) or metrics.inferred_metric(name, unit)).gated,
        )
        for name, unit in zip(*chosen.take(first).to_pydict().values(), strict=True)
    ]
    rules = np.zeros((len(names), 2), bool)
    rules[suspect] = np.array(of_metric)[metric_of_row]
    return rules.T
