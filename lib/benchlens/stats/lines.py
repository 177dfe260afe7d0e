"""Matrices as lines to draw: broken at gaps, and thinned without losing a step or a marked point."""

import numpy as np
import pandas as pd

from benchlens.stats import robust
from benchlens.stats.history import Flags, Floats, Ints

_BUCKETS = 40
_LARGEST_JUMPS = 6


def lines(
    values: Floats, marked: Flags | None = None, breaks: Flags | None = None, *, thin: bool = True
) -> pd.DataFrame:
    """Return `row`, `column`, `value`, `segment` and `alone` for each point worth drawing.

    A line breaks at `breaks`, and where it skips more commits than it usually does, so a config that runs
    weekly still gets a line. A point that is `alone` in its segment has to be drawn as a dot.
    """
    row, column = np.nonzero(~np.isnan(values))
    value = values[row, column]
    first = np.diff(row, prepend=-1) != 0
    skip = np.where(first, np.nan, np.diff(column, prepend=0))
    usual = pd.Series(skip).groupby(row).quantile(0.75, interpolation="lower").reindex(row).to_numpy()
    starts = first | (skip > 1.5 * usual)
    if breaks is not None:
        starts |= np.diff(np.cumsum(breaks, axis=1)[row, column], prepend=0) > 0
    ends = np.append(starts[1:], True)[: len(starts)]
    points = pd.DataFrame(
        {"row": row, "column": column, "value": value, "segment": np.cumsum(starts), "alone": starts & ends}
    )
    if not thin or values.shape[1] <= 2 * _BUCKETS:
        return points
    keep = starts | ends | _extremes_and_jumps(points, column * _BUCKETS // values.shape[1], first)
    return points.take(np.flatnonzero(keep if marked is None else keep | marked[row, column]))


def at_cells(rows: pd.DataFrame, commits: pd.DataFrame, row: Ints, column: Ints) -> pd.DataFrame:
    """Name cells of a matrix: each gets the columns of its row in `rows`, and its `commit` and `time`."""
    parts = [rows.take(row), commits[["commit", "time"]].take(column)]
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)


def sparks(values: Floats, width: int = 30) -> list[list[float]]:
    """Return each row's latest values, without its gaps."""
    return [row[~np.isnan(row)].tolist() for row in robust.latest(values, width)]


def spread_evenly(size: int, most: int, keep: Flags) -> Ints:
    """Return positions in a ranked list: an even sample, and up to `most` of `keep` from its two ends."""
    kept = np.flatnonzero(keep)
    ends = np.concatenate([kept[: most // 2], kept[-most // 2 :]])
    return np.union1d(np.linspace(0, size - 1, min(size, most)).round().astype(np.int64), ends)


def _extremes_and_jumps(points: pd.DataFrame, bucket: Ints, first: Flags) -> Flags:
    """Mark each bucket's highest and lowest point, and both sides of each line's largest jumps."""
    keep = np.zeros(len(points), bool)
    buckets = points["value"].groupby(points["row"] * _BUCKETS + bucket)
    keep[buckets.idxmin()] = keep[buckets.idxmax()] = True
    jumps = points["value"].diff().abs().mask(first)
    largest = np.flatnonzero(
        jumps.groupby(points["row"]).rank(method="first", ascending=False) <= _LARGEST_JUMPS
    )
    keep[largest] = keep[largest - 1] = True
    return keep
