"""Find all of a project's episodes: failures, missing results, overdue configs and regressions."""

import numpy as np
import pandas as pd

from benchlens.alerts import episodes
from benchlens.alerts.kinds import AlertKind
from benchlens.alerts.regressions import regressions
from benchlens.settings import Settings
from benchlens.stats.cadence import disabled_issues
from benchlens.stats.history import History

BROAD = 20  # models


def find_episodes(history: History, settings: Settings, since: int) -> pd.DataFrame:
    """Return the episodes of any age, but for those of configs that reported again before commit `since`."""
    confirm_after = settings.alerts.confirm_after
    missing = episodes.absences(history, confirm_after)
    stale = episodes.overdue_configs(history, settings.disabled, confirm_after, since)
    # A planned result that never came is reported as missing, and not a second time as overdue.
    also_missing = pd.MultiIndex.from_frame(stale[["row", "end"]]).isin(
        pd.MultiIndex.from_frame(missing[["row", "end"]])
    )
    metrics = [settings.metric(name, unit) for name, unit in history.units.items()]
    failures, worse = episodes.failures(history, confirm_after), regressions(history, metrics, confirm_after)
    found = pd.concat([failures, missing, stale[~also_missing], worse], ignore_index=True)
    found = found[~_switched_off(history, found, settings)]
    found["model_number"] = (
        history.series.groupby(["suite", "model"], sort=False).ngroup().to_numpy()[found["row"]]
    )
    # A gain that a fix takes back is the price of the fix. It is news only when many models pay it.
    models = found.groupby(["gives_back", "first", "family"])["model_number"].transform("nunique")
    found = found[~found["gives_back"] | (models >= BROAD)]
    ended = found["end"].where(~found["withdrawn"], np.minimum(found["end"], found["first"]))
    return found.assign(end=ended).reset_index(drop=True)


def still_shown(found: pd.DataFrame, since: int) -> pd.DataFrame:
    """Return the episodes that can be in an open alert, or one that recovered from commit `since` on."""
    return found[found.groupby(["kind", "first"])["end"].transform("max") >= since].reset_index(drop=True)


def _switched_off(history: History, found: pd.DataFrame, settings: Settings) -> np.ndarray:
    """A disabled series is watched only while it still reports."""
    listed = disabled_issues(history.series, settings.disabled) != ""
    ran = history.per_config(history.reported) > 0
    newest = ran.shape[1] - 1 - ran[:, ::-1].argmax(axis=1)
    reports = history.reported[np.arange(len(listed)), newest[history.config_of]]
    row = found["row"].to_numpy()
    silent = ~reports[row] | found["kind"].isin([AlertKind.MISSING, AlertKind.STALE]).to_numpy()
    return np.asarray(listed[row] & silent & (found["mean_of"] == 0))
