"""Group episodes into alerts: one commit range, one cause or family of metrics, one problem."""

import numpy as np
import pandas as pd

from benchlens.alerts.finding import BROAD
from benchlens.alerts.ids import Part, alert_id, leftover_id
from benchlens.alerts.kinds import AlertKind
from benchlens.alerts.series_runs import NEVER, NO_COMMIT
from benchlens.stats.history import Flags, History, Ints

_MOST = 0.8  # a broad regression is over when this much of it is
_INCIDENT = 10  # models; from this many on, a group has a pattern that a series can fall outside of
_FAR_SMALLER = 8  # times
_FEW = 0.05  # of an incident's series
_ALIKE = 4  # times; two sizes further apart than this are not one regression


def group(history: History, found: pd.DataFrame, confirm_after: int) -> pd.DataFrame:
    """Add `alert`, its first bad commit as `start`, and `parent` for what a broad regression left behind.

    `found` needs a `signature`, which is equal for failures with one cause.
    """
    found = found.assign(start=found["first"], released_start=found["first"], parent="")
    if (found["first"] > found["good"] + 1).any():
        found = _join_wide_ranges(history, found)
    found["start"] = _drift_starts(found)
    found["part"] = np.select(
        [found["gradual"], _unrelated(history, found)], [Part.DRIFT, Part.UNRELATED], Part.MAIN
    )
    # An overdue config's id uses its last result, because its due date moves as its cadence is learned.
    anchor = np.where(found["kind"] == AlertKind.STALE, found["good"], found["start"])
    found["anchor"] = anchor
    commits = history.commits["commit"].to_numpy()[anchor]
    keys = list(
        zip(commits, *(found[name].tolist() for name in ("kind", "signature", "family", "part")), strict=True)
    )
    ids = {key: alert_id(history.project, *key) for key in set(keys)}
    found["alert"] = pd.array([ids[key] for key in keys], "str")
    # What was only noise is left out of an alert that has anything else, and so is a single bad run
    # out of an alert that has lasted.
    found = found[~found["withdrawn"] | found.groupby("alert")["withdrawn"].transform("all")]
    lasted = found["confirmed"] < NEVER
    counts = lasted | (found["end"] == NEVER) | ~lasted.groupby(found["alert"]).transform("any")
    return _split_off_leftovers(found[counts], confirm_after)


def _join_wide_ranges(history: History, found: pd.DataFrame) -> pd.DataFrame:
    """Move `start` back for series that skipped commits. Earlier releases used `released_start`."""
    pairs = _same_model_in_range(found)
    alike = ~(np.abs(np.log((pairs["peak"] / pairs["peak_other"]).abs())) > np.log(_ALIKE))
    start = np.minimum(_earliest(found, pairs[alike]), _narrowed_starts(history, found))
    return found.assign(start=start, released_start=_earliest(found, pairs))


def _same_model_in_range(found: pd.DataFrame) -> pd.DataFrame:
    """A config that runs less often sees a break later. Pair it with the same model's break in its range."""
    keyed = found[_has_range(found) & (found["mean_of"] == 0)].reset_index(names="place")
    same = ["kind", "model_number", "metric", "signature"]
    late = keyed.loc[keyed["first"] > keyed["good"] + 1, [*same, "good", "first", "peak", "place"]]
    return _in_range(late.merge(keyed[[*same, "first", "end", "peak"]], on=same, suffixes=("", "_other")))


def _narrowed_starts(history: History, found: pd.DataFrame) -> Ints:
    """A run from inside a range may hold only some of the series. What it shows narrows the range of all.

    Such a run is on demand, or is of a config in which other series broke across the same range.
    """
    ranged = found[_has_range(found) & (found["good"] > NO_COMMIT) & ~found["withdrawn"]]
    ranged = ranged.assign(config=history.config_of[ranged["row"]]).reset_index(names="place")
    same = ["kind", "family", "signature"]
    block = [*same, "good", "first"]
    late = ranged[ranged["first"] > ranged["good"] + 1]
    early = ranged[[*same, "config", "good", "first", "end"]].drop_duplicates()
    on_demand = history.commits["on_demand"].to_numpy()[early["first"]]
    pairs = pd.concat(
        [
            late[block].drop_duplicates().merge(early[on_demand], on=same, suffixes=("", "_other")),
            late[[*block, "config"]]
            .drop_duplicates()
            .merge(early, on=[*same, "config"], suffixes=("", "_other")),
        ]
    )
    narrowest = _in_range(pairs).groupby(block, as_index=False)["first_other"].min()
    return _earliest(found, late[[*block, "place"]].merge(narrowest))


def _has_range(found: pd.DataFrame) -> "pd.Series[bool]":
    return (found["kind"] != AlertKind.STALE) & ~found["gradual"]


def _in_range(pairs: pd.DataFrame) -> pd.DataFrame:
    """Keep the pairs whose other episode began inside the range, and was still bad at its end."""
    inside = (pairs["first_other"] > pairs["good"]) & (pairs["first_other"] < pairs["first"])
    return pairs[inside & (pairs["end"] > pairs["first"])]


def _earliest(found: pd.DataFrame, pairs: pd.DataFrame) -> Ints:
    joined = pairs.groupby("place")["first_other"].min()
    return joined.reindex(found.index).fillna(found["first"]).to_numpy(int)


def _drift_starts(found: pd.DataFrame) -> "pd.Series[int]":
    """Series of one drift pass the gate's size on different days. Each joins the first that it overlaps."""
    start = found["start"].copy()
    for _, drifts in found[found["gradual"]].sort_values("first").groupby("family"):
        leaders: list[tuple[int, int]] = []
        for place, good, first, end in drifts[["good", "first", "end"]].itertuples():
            joined = next((crossed for crossed, over in leaders if good < crossed and first < over), None)
            if joined is None:
                leaders.append((first, end))
            else:
                start[place] = joined
    return start


def _unrelated(history: History, found: pd.DataFrame) -> Flags:
    """Mark the series that moved on the night of a large incident, but do not fit its pattern.

    They moved far less than its typical series, or on a backend that it spares and in a model that it spares.
    """
    if found["model_number"].nunique() < _INCIDENT:
        return np.zeros(len(found), bool)
    steps = found[(found["kind"] == AlertKind.REGRESSION) & ~found["gradual"] & ~found["withdrawn"]]
    key = ["start", "family"]
    series = steps[steps["mean_of"] == 0]
    series = series[series.groupby(key)["model_number"].transform("nunique") >= _INCIDENT]
    series = series.assign(backend=pd.factorize(history.series["backend"])[0][series["row"]])
    groups = series.groupby(key)["peak"]
    small = series.groupby([*key, "row"])["peak"].transform("max") < groups.transform("median") / _FAR_SMALLER
    aside = series.groupby([*key, "backend"])["peak"].transform("size") < _FEW * groups.transform("size")
    alone = aside.groupby([series[name] for name in [*key, "model_number"]]).transform("all")
    return found.index.isin(series.index[small | alone])


def _split_off_leftovers(found: pd.DataFrame, confirm_after: int) -> pd.DataFrame:
    """Close a broad regression when most of it is undone. What is still worse goes on as a new alert."""
    if found["model_number"].nunique() < BROAD:
        return found.reset_index(drop=True)
    lasting = found[(found["kind"] == AlertKind.REGRESSION) & (found["confirmed"] < NEVER)]
    lasting = lasting[(lasting["mean_of"] == 0) & ~lasting["withdrawn"]]
    lasting = lasting[["alert", "model_number", "eased", "peak"]].sort_values("eased")
    alerts = lasting.groupby("alert")
    undone = alerts["peak"].cumsum() >= _MOST * alerts["peak"].transform("sum")
    over = (
        lasting[undone & (alerts["model_number"].transform("nunique") >= BROAD)]
        .groupby("alert")["eased"]
        .min()
    )
    closed = found["alert"].map(over).fillna(NEVER).astype(int)
    left = found[(found["end"] > closed) & (found["confirmed"] < NEVER)]
    # It may be recovering just a run later than the rest, so it has to be confirmed anew.
    anew = np.maximum(left["confirmed"], closed[left.index] + confirm_after - 1)
    left = left.assign(
        parent=left["alert"],
        alert=left["alert"].map(leftover_id).astype("str"),
        confirmed=np.where(anew <= left["last"], anew, NEVER),
    )
    found = found.assign(end=np.minimum(found["end"], closed), last=np.minimum(found["last"], closed - 1))
    return pd.concat([found[found["first"] < closed], left], ignore_index=True)
