"""Whether an alert deserves a message of its own. See docs/alerts.md for the rule and its measured yield."""

import math

import numpy as np
import pandas as pd

from benchlens.alerts.episodes import Episodes
from benchlens.alerts.impact import PER_LOG_SLOWDOWN, total_impact, weights
from benchlens.alerts.kinds import AlertKind
from benchlens.alerts.series_runs import NEVER, NO_COMMIT
from benchlens.settings import AlertSettings, Settings
from benchlens.stats.history import Flags, Floats, History

_QUIET_BAR = PER_LOG_SLOWDOWN * math.log(1.2)  # one series that takes 20% longer
_ALWAYS_HIGH = PER_LOG_SLOWDOWN * math.log(2)  # one series that takes twice as long
_USUAL_DAYS = 3  # a high alert weighs as much as all that gets worse in this many usual days
_DAYS_LEARNED, _FEWEST_DAYS = 28, 3
_MANY_BROKEN = 3.0  # series; this many are high before a second run confirms them


def impact_bars(history: History, found: pd.DataFrame, settings: Settings) -> Floats:
    """Return, per commit, the impact from which a regression that begins there is high.

    It rests on the days before that commit only, so an alert's priority does not move with later ones.
    """
    if settings.alerts.high_impact is not None:
        return np.full(len(history.commits), settings.alerts.high_impact)
    day = pd.factorize(history.commits["time"].dt.floor("D"))[0]
    worse = found[(found["kind"] == AlertKind.REGRESSION) & (found["confirmed"] < NEVER)]
    worse = worse[(worse["mean_of"] == 0) & ~worse["withdrawn"]]
    worse = worse.assign(weight=weights(worse, worse["peak"], worse["mean_of"], settings))
    per_series = worse.groupby(["first", "row", "family"], as_index=False)["weight"].max()
    per_day = pd.Series(np.bincount(day[per_series["first"]], per_series["weight"], day.max() + 1))
    usual = per_day.rolling(_DAYS_LEARNED, _FEWEST_DAYS).median().shift().to_numpy()
    return np.asarray(np.fmax(_USUAL_DAYS * usual, _QUIET_BAR)[day])


def is_high(own: Episodes, chosen: Flags, settings: AlertSettings) -> bool:
    """Judge some of an alert's episodes, which have their commit's `bar`."""
    if settings.high_models and np.isin(own["model"][chosen], settings.high_models).any():
        return True
    impact = total_impact(own, chosen)
    if own["kind"][0] != AlertKind.REGRESSION:
        lasting = chosen & (own["confirmed"] < NEVER) & (own["good"] != NO_COMMIT)
        return bool(lasting.any() or impact >= _MANY_BROKEN)
    worst = own["weight"][chosen & (own["count"] == 0)].max(initial=0)
    return bool(impact >= own["bar"][0] or (settings.high_impact is None and worst >= _ALWAYS_HIGH))
