"""Weigh grouped episodes, and add each one's series and the facts of its alert."""

from typing import Any

import numpy as np
import pandas as pd

from benchlens.alerts.episodes import Episodes
from benchlens.alerts.kinds import AlertKind
from benchlens.alerts.series_runs import NEVER, NO_COMMIT
from benchlens.metrics import METRICS
from benchlens.settings import Settings
from benchlens.stats.change import relative_change
from benchlens.stats.history import Flags, Floats, History
from benchlens.table import SERIES, Stage

# Impact counts in broken series. One that runs 65% longer weighs as much.
PER_LOG_SLOWDOWN = 2.0
_NO_RESULT, _NEVER_PASSED, _BROKEN_IN_EAGER = 0.3, 0.1, 0.02


def describe(history: History, grouped: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Return the episodes that are shown, worst first, each with its series and the facts of its alert.

    Those facts are decided here, on the whole project, so that no filter can change them.
    """
    whole = grouped.groupby("alert")
    frame = grouped.assign(
        start=whole["start"].transform("min"),
        alert_end=whole["end"].transform("max"),
    )
    # A step lies in every series' range, so the newest good commit counts. A drift lies across them all.
    good = frame["good"].where(frame["good"] < frame["start"]).groupby(frame["alert"])
    frame["alert_good"] = good.transform("max").where(~frame["gradual"], good.transform("min")).astype(int)
    frame = frame[(frame["end"] == NEVER) | (frame["alert_end"] < NEVER)].reset_index(drop=True)
    commits = np.array([*history.commits["commit"], None], object)  # NO_COMMIT picks the last
    series = history.series[[*SERIES, "id"]].take(frame["row"].to_numpy()).reset_index(drop=True)
    frame = pd.concat([series, frame.rename(columns={"mean_of": "count"})], axis=1)
    frame.loc[frame["count"] > 0, "model"] = ""
    frame["after"] = frame["after"].where(frame["alert_end"] == NEVER, _at_peak(frame))
    frame = frame.assign(
        config=history.config_of[frame["row"]],
        unit=frame["metric"].map({"": "", **history.units}).astype("str"),
        change=relative_change(frame["before"].to_numpy(), frame["after"].to_numpy()),
        last_good=pd.array(commits[frame["good"]], "str"),
        first_bad=pd.array(commits[frame["first"]], "str"),
        weight=weights(
            frame, frame["size"].where(frame["alert_end"] == NEVER, frame["peak"]), frame["count"], settings
        ),
    )
    return frame.sort_values(["weight", "row"], ascending=[False, True], ignore_index=True)


def _at_peak(frame: pd.DataFrame) -> "pd.Series[float]":
    """A recovered alert shows how bad it was, not what was left of it."""
    scalable = (frame["before"] > 0) & (frame["after"] > 0) & (frame["size"] != frame["peak"])
    factor = (frame["after"] / frame["before"]).where(scalable) ** (frame["peak"] / frame["size"])
    return (frame["before"] * factor).where(scalable, frame["after"])


def weights(
    frame: pd.DataFrame, size: "pd.Series[float]", count: "pd.Series[int]", settings: Settings
) -> Floats:
    # A metric whose smallest notable move is larger than that of speed weighs less per percent.
    speed = METRICS["speedup"].min_effect
    scale = {name: speed / max(settings.metric(name).min_effect, speed) for name in frame["metric"].unique()}
    rules: list[tuple[Any, Any]] = [
        (
            frame["kind"] == AlertKind.REGRESSION,
            PER_LOG_SLOWDOWN * size * frame["metric"].map(scale).astype(float),
        ),
        (frame.get("stage", "") == Stage.EAGER, _BROKEN_IN_EAGER),
        (frame["good"] == NO_COMMIT, _NEVER_PASSED),
        (frame["kind"] == AlertKind.FAILURE, 1.0),
    ]
    weight = np.select([when for when, _ in rules], [weight for _, weight in rules], _NO_RESULT)
    return np.asarray(weight * np.maximum(count, 1))


def impact_of(own: Episodes, chosen: Flags) -> float:
    """Add up the weights of some episodes. Each series counts once, by its worst metric."""
    weight = own["weight"][chosen]
    if len(weight) > 1:
        weight = weight[np.unique(own["row"][chosen], return_index=True)[1]]
    return float(weight.sum())


def total_impact(own: Episodes, chosen: Flags | bool = True) -> float:
    """A config's mean counts only if it weighs more than the single series."""
    single = own["count"] == 0
    return max(impact_of(own, single & chosen), impact_of(own, ~single & chosen))
