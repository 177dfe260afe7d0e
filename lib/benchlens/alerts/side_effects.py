"""A fix also takes back what the break had improved, such as memory use. That is no new regression."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchlens.alerts.series_runs import NEVER
from benchlens.metrics import Metric
from benchlens.stats import robust
from benchlens.stats.history import Floats, History


def undone_side_effects(history: History, found: pd.DataFrame, metrics: Sequence[Metric]) -> list[int]:
    """Return the regressions that began as another metric recovered, and only went back to a sound level.

    The recovery is that of the same series, or of a mean of the same backend. A sound level is the one
    from before that break, unless it was itself part of a regression.
    """
    if found["metric"].nunique() < 2 or (found["eased"] == NEVER).all():
        return []
    backend = pd.factorize(history.series["backend"])[0][found["row"]]
    found = found.assign(place=found.index, backend=backend, is_mean=found["mean_of"] > 0)
    lasting = found[found["confirmed"] < NEVER]
    fixes = lasting.assign(first=lasting["eased"], fixed=lasting["metric"], origin=lasting["good"])
    onsets = found[["place", "row", "backend", "is_mean", "metric", "first", "peak"]]
    pairs = pd.concat(
        onsets.merge(
            fixes.loc[fixes["is_mean"] == of_mean, [key, "first", "fixed", "origin"]].drop_duplicates()
        )
        for key, of_mean in [("row", False), ("backend", True)]
    )
    pairs = pairs[pairs["metric"] != pairs["fixed"]].reset_index(drop=True)
    pairs = pairs[_net_changes(history, pairs, metrics) < pairs["peak"] / 4]

    same = ["row", "is_mean", "metric"]
    earlier = pairs.merge(lasting[[*same, "place", "first", "eased"]], on=same, suffixes=("", "_earlier"))
    earlier = earlier[
        (earlier["first_earlier"] <= earlier["origin"]) & (earlier["origin"] < earlier["eased"])
    ]
    undone = set(pairs["place"].tolist())
    # In order of time, because an earlier regression may have been a side effect too.
    for place, other in earlier.sort_values("first")[["place", "place_earlier"]].to_numpy():
        if other not in undone:
            undone.discard(place)
    return list(undone)


def _net_changes(history: History, pairs: pd.DataFrame, metrics: Sequence[Metric]) -> Floats:
    """Return how much worse each onset is than its series, or its config's mean, was at `origin`."""
    net = np.full(len(pairs), np.nan)
    row, first, origin = (pairs[column].to_numpy() for column in ("row", "first", "origin"))
    for metric in metrics:
        if (own := (pairs["metric"] == metric.name).to_numpy()).any():
            values = history.values(metric.name)
            rows, place = np.unique(row[own], return_inverse=True)
            worse = -metric.sign * robust.relative(values[rows])
            net[own] = worse[place, first[own]] - worse[place, origin[own]]
            for pair in np.flatnonzero(own & pairs["is_mean"]):
                ends = values[history.config_of == history.config_of[row[pair]]][
                    :, [origin[pair], first[pair]]
                ]
                moves = np.diff(np.log(ends[(ends > 0).all(axis=1)]))
                net[pair] = -metric.sign * moves.mean() if len(moves) else np.nan
    return net
