"""What an alert weighs, and whether it deserves a message of its own. docs/accuracy.md has the yield."""

import math
from typing import Any

import numpy as np
import pandas as pd

from benchlens.alerts.episodes import AlertKind, Episodes
from benchlens.alerts.onsets import DOUBLED
from benchlens.metrics import METRICS
from benchlens.settings import AlertSettings, Settings
from benchlens.stats.history import Floats, History
from benchlens.stats.levels import NEVER, NO_COMMIT
from benchlens.stats.steps import MIN_RUNS as LASTING_RUNS
from benchlens.table import Stage

# Impact counts in broken series. One that runs 65% longer weighs as much.
_PER_LOG_SLOWDOWN = 2.0
_NO_RESULT, _NEVER_PASSED, _BROKEN_IN_EAGER = 0.3, 0.1, 0.02
_QUIET_BAR = _PER_LOG_SLOWDOWN * math.log(1.2)  # one series that takes 20% longer
_DAYS_LEARNED = 28
_MANY_BROKEN = 3.0  # series; this many are high before a second run confirms them


def weights(found: pd.DataFrame, size: "pd.Series[float]", settings: Settings) -> Floats:
    # A metric whose smallest notable move is larger than that of speed weighs less per percent.
    speed = METRICS["speedup"].min_effect
    scale = {name: speed / max(settings.metric(name).min_effect, speed) for name in found["metric"].unique()}
    rules: list[tuple[Any, Any]] = [
        (
            found["kind"] == AlertKind.REGRESSION,
            _PER_LOG_SLOWDOWN * size * found["metric"].map(scale).astype(float),
        ),
        (found.get("stage", "") == Stage.EAGER, _BROKEN_IN_EAGER),
        (found["good"] == NO_COMMIT, _NEVER_PASSED),
        (found["kind"] == AlertKind.FAILURE, 1.0),
    ]
    weight = np.select([when for when, _ in rules], [weight for _, weight in rules], _NO_RESULT)
    return np.asarray(weight * np.maximum(found["count"], 1))


def impact_of(own: Episodes) -> float:
    """Each series counts once, by its worst metric. Means count only if they weigh more than the series."""
    is_mean = own["count"] > 0
    worst = np.unique(2 * own["row"] + is_mean, return_index=True)[1]
    return float(np.bincount(is_mean[worst], own["weight"][worst]).max(initial=0))


def usual_days(history: History, found: pd.DataFrame, settings: Settings) -> Floats:
    """Return, per commit, the impact of all that gets worse on a usual day, noise included; NaN if unknown.

    It rests on the days before that commit only, so an alert's priority does not move with later ones.
    """
    day = pd.factorize(history.commits["time"].dt.floor("D"))[0]
    worse = found[(found["kind"] == AlertKind.REGRESSION) & (found["count"] == 0) & ~found["gradual"]]
    worse = worse.assign(weight=weights(worse, worse["peak"], settings))
    per_series = worse.groupby(["first", "row", "family"], as_index=False)["weight"].max()
    per_day = pd.Series(np.bincount(day[per_series["first"]], per_series["weight"], day.max() + 1))
    return np.asarray(per_day.rolling(_DAYS_LEARNED, LASTING_RUNS).median().shift().to_numpy()[day])


def is_high(own: Episodes, settings: AlertSettings) -> bool:
    if settings.high_models and np.isin(own["model"], settings.high_models).any():
        return True
    if own["kind"][0] != AlertKind.REGRESSION:
        broke = own.take(own["good"] != NO_COMMIT)
        return bool((broke["confirmed"] < NEVER).any() or impact_of(broke) >= _MANY_BROKEN)
    if settings.high_impact is not None:
        return impact_of(own) >= settings.high_impact
    if own["weight"][own["count"] == 0].max(initial=0) >= _PER_LOG_SLOWDOWN * DOUBLED:
        return True
    # Much that gets worse is undone within two runs, so only a large regression is not given a third.
    lasting, usual = own.take(own["bad_runs"] >= LASTING_RUNS), own["usual_day"][0]
    at_once, in_time = np.fmax([LASTING_RUNS * usual, usual], _QUIET_BAR)
    return bool(impact_of(own) >= at_once or impact_of(lasting) >= in_time)
