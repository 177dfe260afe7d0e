"""An alert in words: a title of one clause, and where the problem lives. Each is true of all it names."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from benchlens import labels
from benchlens.alerts.episodes import AlertKind, Episodes, Family
from benchlens.alerts.onsets import MOST
from benchlens.alerts.priority import impact_of
from benchlens.settings import Settings
from benchlens.stats.history import Flags, Ints
from benchlens.stats.levels import NO_COMMIT
from benchlens.table import Stage

_NAMING_ORDER = ["backend", "platform", "device", "os", "dtype", "mode", "suite", "params"]
_PHONE = ["platform", "device", "os"]  # a device comes with its platform and OS
_NAMED = 3  # more models are counted
_FAR_MORE = 3  # times the typical size; the title then names the worst model too
_PLURAL = {"fails": "fail", "was": "were"}
_BULK = 0.9  # of an alert's impact
_CUDA_GRAPHS = r"inductor(_dynamic|_max_autotune)?|(?!.*no_cudagraphs).*cudagraphs.*"


def title_of(own: Episodes, configs: pd.DataFrame, settings: Settings) -> str:
    kind, models = own["kind"][0], models_of(own)
    if kind == AlertKind.REGRESSION:
        return _regression(own.take(leading_episodes(own)), configs, settings)
    if kind == AlertKind.STALE:
        return f"{labels.counted(len(set(own['config'])), 'config')} stopped reporting{_place(own, configs)}"
    if kind == AlertKind.MISSING:
        return f"No result for {_who(models)}"
    stage = own["stage"][0] if len(set(own["stage"])) == 1 else ""
    verb, _, rest = labels.STAGES.get(stage, "fails").partition(" ")
    what = f"{_who(models)} {verb if len(models) == 1 else _PLURAL.get(verb, verb)} {rest}".rstrip()
    return f"{what}, never seen passing" if (own["good"] == NO_COMMIT).all() else what


def leading_episodes(own: Episodes) -> Flags:
    """Mark what a regression's title is about: the metric that weighs most, in series or else in means."""
    single = own["count"] == 0
    chosen = single if _FAR_MORE * impact_of(own.take(single)) >= impact_of(own.take(~single)) else ~single
    names = dict.fromkeys(own["metric"][chosen])
    name = max(names, key=lambda one: own["weight"][chosen & (own["metric"] == one)].sum())
    return np.asarray(chosen & (own["metric"] == name))


def sibling_groups(series: pd.DataFrame) -> dict[str, Ints]:
    """For each naming column, number the series so that those which differ only in it share a number."""
    groups: dict[str, Ints] = {}
    for column in _NAMING_ORDER:
        axis = _PHONE if column in ("platform", "device") else [column]
        like = [name for name in ["model", *_NAMING_ORDER] if name not in axis]
        groups[column] = np.asarray(series.groupby(like, sort=False).ngroup(), np.int64)
    return groups


def location_of(own: Episodes, series: pd.DataFrame, groups: Mapping[str, Ints], passing: Flags) -> str:
    """`passing` marks the project's series that gave a good result at the alert's commits."""
    if not len(own := own.take(own["count"] == 0)):
        return ""
    hit = own.take(np.sort(np.unique(own["row"], return_index=True)[1]))
    in_eager = np.isin(hit["row"], own["row"][own["in_eager"] | (own["stage"] == Stage.EAGER)])
    spared = np.setdiff1d(np.flatnonzero(passing), hit["row"], assume_unique=True)
    said = []
    if _share(hit, hit["gives_back"]) > 0.5:
        words = "back at the level from before another regression"
        said.append(words + (_only_for(hit, hit["gives_back"]) or ", which was fixed here"))
    on_eager_backend = pd.Index(hit["model"], dtype=object).isin(hit["model"][hit["backend"] == "eager"])
    if _share(hit, in_eager) > 0.5:
        said.append("also in eager" + (_only_for(hit, in_eager) or ", so not the compiler"))
    elif _share(hit, on_eager_backend) > 0.5 and any(name.startswith("inductor") for name in hit["backend"]):
        said.append("also on the eager backend" + (_only_for(hit, on_eager_backend) or ", so not Inductor"))
    could_be_machine, devices = own["family"][0] in ("", Family.SPEED), series["device"].array[spared]
    if could_be_machine and (machine := _whole_device(hit, devices, in_eager=in_eager.mean() >= MOST)):
        return "; ".join([*said, machine])
    siblings = {name: spared[np.isin(group[spared], group[hit["row"]])] for name, group in groups.items()}
    return "; ".join(said + _shared_values(hit, series, siblings))


def _regression(lead: Episodes, configs: pd.DataFrame, settings: Settings) -> str:
    models, label, middle = models_of(lead), settings.metric(lead["metric"][0]).label, len(lead) // 2
    worst, typical, least = (_size(lead, row) for row in (0, middle, -1))
    size = typical if worst == least else f"about {typical}"
    rose = lead["after"][0] > lead["before"][0]
    verb = "rose" if rose else "fell"
    if lead["gradual"][0]:
        verb = "crept up" if rose else "crept down"
    elif lead["parent"][0]:
        verb = "is still up" if rose else "is still down"
    if not models:
        return f"Mean {label.lower()} {verb} {size}{_place(lead, configs)}"
    stands_out = lead["weight"][0] > _FAR_MORE * lead["weight"][middle]
    return f"{label} {verb} {size} for {_who(models)}" + (f" (worst: {worst})" if stands_out else "")


def _whole_device(hit: Episodes, spared_devices: ExtensionArray, *, in_eager: bool) -> str:
    """With one device only, a slower compiler looks the same, unless eager slowed down too."""
    device = hit["device"][0]
    here, others = hit["device"] == device, np.asarray(spared_devices == device)
    total, many = here.sum() + others.sum(), len(set(hit["model"][here])) >= _NAMED
    if not (device and many and here.sum() >= MOST * total and _share(hit, here) >= _BULK):
        return ""
    which = f"{here.sum():,} of the {total:,} series" if others.any() else "every model"
    return (
        f"{which} on this device ({device}), so suspect the machine" if in_eager or not others.all() else ""
    )


def _shared_values(hit: Episodes, series: pd.DataFrame, siblings: Mapping[str, Ints]) -> list[str]:
    """Name a value only if the same model was spared in a config that differs in nothing else."""

    def spared(differing: str, column: str) -> set[str]:
        return set(series[column].array[siblings[differing]].unique())

    said, named = [], dict[str, str]()
    graphs = np.array([bool(re.fullmatch(_CUDA_GRAPHS, name)) for name in hit["backend"]])
    if _share(hit, graphs) >= _BULK and re.search(
        "no_cudagraphs|default", " ".join(spared("backend", "backend"))
    ):
        said.append(("with CUDA graphs", graphs))
    for column in (name for name in _NAMING_ORDER if name != "suite" and not (said and name == "backend")):
        value = next((one for one in set(hit[column]) if _share(hit, hit[column] == one) >= _BULK), "")
        if value and len(siblings[column]) and spared(column, column) - {value}:
            if column == "device":
                if hit["platform"][0] not in spared(column, "platform"):
                    continue  # the platform says it
                named.pop("platform", None)
            named[column] = value
    if named:
        place = " · ".join(_name(column, value) for column, value in named.items())
        said.append(
            (f"on {place}", np.all([hit[column] == value for column, value in named.items()], axis=0))
        )
    return [f"only {words}" if there.all() else words + _only_for(hit, there) for words, there in said]


def _share(hit: Episodes, chosen: Flags) -> float:
    weight = hit["weight"].clip(1e-9)
    return float(weight[chosen].sum() / weight.sum())


def _only_for(hit: Episodes, chosen: Flags) -> str:
    """Return "" if all are chosen, else " for 4 of 15 models"; in series if a model has both kinds."""
    inside, outside = set(hit["model"][chosen]), set(hit["model"][~chosen])
    if inside & outside:
        return f" for {chosen.sum():,} of {len(chosen):,} series"
    return f" for {len(inside):,} of {len(inside | outside):,} models" if outside else ""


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
