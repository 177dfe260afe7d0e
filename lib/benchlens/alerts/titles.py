"""An alert in words: a title of one clause, and where the problem lives."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.alerts.episodes import Episodes
from benchlens.alerts.impact import impact_of
from benchlens.alerts.kinds import AlertKind
from benchlens.alerts.location import Location, Sign
from benchlens.alerts.series_runs import NO_COMMIT
from benchlens.settings import Settings
from benchlens.stats.history import Flags

_NAMING_ORDER = ["backend", "platform", "device", "os", "dtype", "mode", "suite", "params"]
_NAMED = 3  # more models are counted
_ENOUGH_MODELS = 1 / 3  # of a mean's move, for the models to lead the title
_PLURAL = {"fails": "fail", "was": "were"}
_SIGNS = {
    Sign.GIVES_BACK: "back at the level from before another regression, which was fixed here",
    Sign.EAGER: "also in eager, so not the compiler",
    Sign.EAGER_BACKEND: "also on the eager backend, so not Inductor",
    Sign.MACHINE: "every model on this device ({value}), so suspect the machine",
    Sign.CUDA_GRAPHS: "{only} with CUDA graphs",
    Sign.VALUE: "{only} on {value}",
}


def title_of(own: Episodes, configs: pd.DataFrame, settings: Settings) -> str:
    kind, models = own["kind"][0], models_of(own)
    if kind == AlertKind.REGRESSION:
        return _regression(own, configs, settings)
    if kind == AlertKind.STALE:
        return f"{labels.counted(len(set(own['config'])), 'config')} stopped reporting{_place(own, configs)}"
    if kind == AlertKind.MISSING:
        return f"No result for {_who(models)}"
    verb, _, rest = labels.STAGES.get(own["stage"][0], "fails").partition(" ")
    what = f"{_who(models)} {verb if len(models) == 1 else _PLURAL.get(verb, verb)} {rest}".rstrip()
    return f"{what}, never seen passing" if (own["good"] == NO_COMMIT).all() else what


def location_of(locations: Sequence[Location]) -> str:
    values = [one for one in locations if one.sign == Sign.VALUE]
    signs = [one for one in locations if one.sign != Sign.VALUE]
    if values:
        name = " · ".join(_name(one.column, one.value) for one in values)
        signs.append(Location(Sign.VALUE, value=name, only=all(one.only for one in values)))
    return "; ".join(
        _SIGNS[one.sign].format(only="only" if one.only else "mostly", value=one.value) for one in signs
    )


def leading_episodes(own: Episodes) -> Flags:
    """Mark what a regression's title is about: the metric that weighs most, in series or else in means."""
    single = own["count"] == 0
    chosen = single if impact_of(own, single) >= _ENOUGH_MODELS * impact_of(own, ~single) else ~single
    names = dict.fromkeys(own["metric"][chosen])
    name = max(names, key=lambda one: own["weight"][chosen & (own["metric"] == one)].sum())
    return np.asarray(chosen & (own["metric"] == name))


def _regression(own: Episodes, configs: pd.DataFrame, settings: Settings) -> str:
    leading = leading_episodes(own)
    lead = {column: values[leading] for column, values in own.items()}
    models, label = models_of(lead), settings.metric(lead["metric"][0]).label
    sizes = [_size(lead, row) for row in (0, len(lead["row"]) // 2, -1)]
    size = sizes[0] if sizes[0] == sizes[-1] else f"about {sizes[1]}"
    # A typical size would mislead when most of the harm is in a few series that moved far more.
    if lead["weight"][lead["weight"] > 3 * np.median(lead["weight"])].sum() > lead["weight"].sum() / 3:
        size = f"up to {sizes[0]}"
    rose = lead["after"][0] > lead["before"][0]
    verb = "rose" if rose else "fell"
    if own["gradual"][0]:
        verb = "crept up" if rose else "crept down"
    elif own["parent"][0]:
        verb = "is still up" if rose else "is still down"
    if models:
        return f"{label} {verb} {size} for {_who(models)}"
    return f"Mean {label.lower()} {verb} {size}{_place(lead, configs)}"


def _place(own: Episodes, configs: pd.DataFrame) -> str:
    """Name what these configs share, as far as it sets them apart from the project's others."""
    mine, alike, words = configs.take(np.unique(own["config"])), configs, []
    for column in _NAMING_ORDER:
        value = mine[column].iloc[0]
        if value and (mine[column] == value).all() and (alike[column] != value).any():
            words.append(_name(column, value))
            alike = alike[alike[column] == value]
    return f" on {' · '.join(words)}" if words else ""


def _name(column: str, value: str) -> str:
    return labels.platform_name(value) if column == "platform" else value


def models_of(own: Episodes) -> list[str]:
    return list(dict.fromkeys(filter(None, own["model"])))


def _who(models: list[str]) -> str:
    return labels.listed(models) if len(models) <= _NAMED else labels.counted(len(models), "model")


def _size(own: Episodes, row: int) -> str:
    change = abs(own["change"][row])
    if np.isnan(change):
        return f"by {abs(own['after'][row] - own['before'][row]):g}"
    if change >= 1:
        return f"{1 + change:,.{0 if change >= 9 else 1}f}×"
    return f"{change:.{0 if change >= 0.0295 else 1}%}"
