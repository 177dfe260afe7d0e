"""Group episodes into alerts: one commit range, one cause or family of metrics, one problem."""

from hashlib import sha256

import numpy as np
import pandas as pd

from benchlens.alerts.episodes import AlertKind
from benchlens.alerts.onsets import MOST
from benchlens.alerts.priority import weights
from benchlens.settings import Settings
from benchlens.stats.change import relative_change
from benchlens.stats.history import History
from benchlens.stats.levels import NEVER, NO_COMMIT
from benchlens.table import SERIES

BROAD = 20  # models
NAMING = ["kind", "signature", "family", "gradual"]  # with a commit, these make an id
_ALIKE = 4  # times; two sizes further apart than this are not one regression


def alert_id(project: str, commit: str, kind: str, signature: str, family: str, gradual: bool) -> str:
    """An id is a digest of the facts that group the series, so it is the same in any copy of a store."""
    return digest(project, kind, commit, signature + family + ("drift" if gradual else ""))


def digest(*parts: str) -> str:
    return sha256("\0".join(parts).encode()).hexdigest()[:8]


def group(history: History, found: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Return the episodes that are shown, worst first, each with its series and the facts of its alert.

    `found` needs a `signature`, which is equal for failures with one cause. It gains `alert`, the commit
    that names it (`anchor`), its range and end, and `parent` for what a broad regression left behind.
    """
    found = found.assign(start=_narrowed_starts(history, found), parent="")
    _join_drifts(found)
    # An overdue config's id uses its last result, because its due date moves as its cadence is learned.
    found["anchor"] = found["start"].mask(found["kind"] == AlertKind.STALE, found["good"])
    commits = history.commits["commit"].to_numpy()[found["anchor"]]
    facts = [found[name].tolist() for name in NAMING]
    found["alert"] = pd.array(
        [alert_id(history.project, *key) for key in zip(commits, *facts, strict=True)], "str"
    )
    # What was only noise is left out of an alert that has anything else, and so is a single bad run
    # out of an alert that has lasted.
    found = found[~found["withdrawn"] | found.groupby("alert")["withdrawn"].transform("all")]
    lasted = found["confirmed"] < NEVER
    found = found[lasted | (found["end"] == NEVER) | ~lasted.groupby(found["alert"]).transform("any")]
    found = _end_means_with_their_series(history, found)
    return _described(history, _split_off_leftovers(found, settings.alerts.confirm_after), settings)


def _narrowed_starts(history: History, found: pd.DataFrame) -> "pd.Series[int]":
    """A series that skipped commits joins a break that was seen inside its range, and still held at its end.

    That break is of the same model, as a daily config sees it before a weekly one. Or it is from a run
    that held only some series: one on demand, or of a config in which others broke across the same range.
    """
    ranged = found[(found["kind"] != AlertKind.STALE) & ~found["gradual"]]
    ranged = ranged.assign(config=history.config_of[ranged["row"]]).reset_index(names="place")
    late, same = ranged[ranged["first"] > ranged["good"] + 1], ["kind", "family", "signature"]

    def inside(wide: pd.DataFrame, others: pd.DataFrame, on: list[str], *more: str) -> pd.DataFrame:
        seen = others[[*on, "first", "end", *more]].drop_duplicates().rename(columns={"end": "until"})
        pairs = wide.merge(seen, on=on, suffixes=("", "_seen"))
        within = pairs["first_seen"].between(pairs["good"], pairs["first"], "neither")
        return pairs[within & (pairs["until"] > pairs["first"])]

    single = [part[part["count"] == 0] for part in (late, ranged)]
    of_model = inside(single[0], single[1], [*same, "model_number", "metric"], "peak")
    of_model = of_model[~(np.abs(np.log((of_model["peak"] / of_model["peak_seen"]).abs())) > np.log(_ALIKE))]
    late, ranged = (part[(part["good"] > NO_COMMIT) & ~part["withdrawn"]] for part in (late, ranged))
    block, on_demand = [*same, "good", "first"], history.commits["on_demand"].to_numpy()[ranged["first"]]
    blocks = late[[*block, "config"]].drop_duplicates()
    of_block = pd.concat([inside(blocks, ranged[on_demand], same), inside(blocks, ranged, [*same, "config"])])
    of_block = late.merge(of_block.groupby(block, as_index=False)["first_seen"].min())
    earliest = pd.concat([of_model, of_block]).groupby("place")["first_seen"].min()
    return earliest.reindex(found.index).fillna(found["first"]).astype(int)


def _join_drifts(found: pd.DataFrame) -> None:
    """Series of one drift pass the gate's size on different days. Each joins the first that it overlaps."""
    for _, drifts in found[found["gradual"]].sort_values("first").groupby("family"):
        leaders: list[tuple[int, int]] = []
        for place, good, first, end in drifts[["good", "first", "end"]].itertuples():
            start = next((at for at, over in leaders if good < at and first < over), first)
            if start == first:
                leaders.append((first, end))
            found.loc[place, "start"] = start


def _end_means_with_their_series(history: History, found: pd.DataFrame) -> pd.DataFrame:
    """A mean that some series moved is over when they are. Others that keep it up have their own alerts."""
    single, alike = found["count"] == 0, [found["alert"], history.config_of[found["row"]], found["metric"]]
    series = found[["peak", "end"]].where(single).groupby(alike)
    made_it = ~single & (series["peak"].transform("sum") > MOST * found["peak"] * found["count"])
    over = series["end"].transform("max").where(made_it, NEVER).astype(int)
    return found.assign(end=np.minimum(found["end"], over))


def _split_off_leftovers(found: pd.DataFrame, confirm_after: int) -> pd.DataFrame:
    """Close a broad regression when most of it is undone. What is still worse goes on as a new alert."""
    lasting = found[(found["kind"] == AlertKind.REGRESSION) & (found["confirmed"] < NEVER)]
    lasting = lasting[(lasting["count"] == 0) & ~lasting["withdrawn"]].sort_values("eased")
    alerts = lasting.groupby("alert")
    undone = alerts["peak"].cumsum() >= MOST * alerts["peak"].transform("sum")
    broad = alerts["model_number"].transform("nunique") >= BROAD
    over = lasting[undone & broad].groupby("alert")["eased"].min()
    closed = found["alert"].map(over).fillna(NEVER).astype(int)
    left = found[(found["end"] > closed) & (found["confirmed"] < NEVER)]
    # It may be recovering just a run later than the rest, so it has to be confirmed anew.
    anew = np.maximum(left["confirmed"], closed[left.index] + confirm_after - 1)
    left = left.assign(
        parent=left["alert"],
        alert=left["alert"].map(digest).astype("str"),
        confirmed=np.where(anew <= left["last"], anew, NEVER),
    )
    found = found.assign(end=np.minimum(found["end"], closed), last=np.minimum(found["last"], closed - 1))
    return pd.concat([found[found["first"] < closed], left], ignore_index=True)


def _described(history: History, found: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """An alert's facts are decided here, on the whole project, so that no filter can change them."""
    whole = found.groupby("alert")
    found = found.assign(start=whole["start"].transform("min"), alert_end=whole["end"].transform("max"))
    # A step lies in every series' range, so the newest good commit counts. A drift lies across them all.
    good = found["good"].where(found["good"] < found["start"]).groupby(found["alert"])
    found["alert_good"] = good.transform("max").where(~found["gradual"], good.transform("min")).astype(int)
    found = found[(found["end"] == NEVER) | (found["alert_end"] < NEVER)].reset_index(drop=True)
    series = history.series[[*SERIES, "id"]].take(found["row"].to_numpy()).reset_index(drop=True)
    # A recovered alert shows how bad it was, not what was left of it.
    size = found["size"].where(found["alert_end"] == NEVER, found["peak"])
    before, after = found["before"], found["after"]
    scalable = (before > 0) & (after > 0) & (size != found["size"])
    after = after.mask(scalable, before * (after / before).where(scalable) ** (size / found["size"]))
    commits = np.array([*history.commits["commit"], None], object)  # NO_COMMIT picks the last
    found = pd.concat([series, found], axis=1).assign(
        model=series["model"].mask(found["count"] > 0, ""),
        config=history.config_of[found["row"]],
        unit=found["metric"].map({"": "", **history.units}).astype("str"),
        after=after,
        change=relative_change(before.to_numpy(), after.to_numpy()),
        last_good=pd.array(commits[found["good"]], "str"),
        first_bad=pd.array(commits[found["first"]], "str"),
        weight=weights(found, size, settings),
    )
    return found.sort_values(["weight", "row"], ascending=[False, True], ignore_index=True)
