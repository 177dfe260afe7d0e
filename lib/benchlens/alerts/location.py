"""Where a problem lives, from the configs that have it and the like configs that do not."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchlens.alerts.episodes import Episodes
from benchlens.alerts.kinds import AlertKind, Family
from benchlens.table import Stage

# What can differ between two configs of one model. A device comes with its platform and OS.
_AXES = {
    "backend": ["backend"],
    "platform": ["platform", "device", "os"],
    "device": ["platform", "device", "os"],
    "os": ["os"],
    "dtype": ["dtype"],
    "mode": ["mode"],
    "params": ["params"],
}
_COLUMNS = ["suite", "model", *_AXES]
_BULK = 0.9  # of an alert's impact
_WHOLE_DEVICE, _FEWEST_ON_DEVICE = 0.8, 3  # of its series; models
_CUDA_GRAPHS_BY_DEFAULT = ("inductor", "inductor_dynamic", "inductor_max_autotune")


class Sign(Enum):
    GIVES_BACK = auto()
    EAGER = auto()
    EAGER_BACKEND = auto()
    MACHINE = auto()
    CUDA_GRAPHS = auto()
    VALUE = auto()


class Location(NamedTuple):
    sign: Sign
    column: str = ""
    value: str = ""
    only: bool = True  # else nearly all of it is there


def locate(own: Episodes, passing: pd.DataFrame) -> list[Location]:
    """`passing` is the project's series that gave a good result at the alert's commits, by position."""
    single = own["count"] == 0
    if not single.any():
        return []
    hit = pd.DataFrame(
        {name: own[name][single] for name in [*_COLUMNS, "row", "weight", "in_eager", "gives_back"]}
    )
    hit["in_eager"] |= own["stage"][single] == Stage.EAGER
    hit = hit.assign(in_eager=hit.groupby("row")["in_eager"].transform("any")).drop_duplicates("row")
    spared = passing[~passing.index.isin(own["row"][single])]
    in_eager = _share(hit, hit["in_eager"]) > 0.5
    found = [Location(Sign.GIVES_BACK)] if _share(hit, hit["gives_back"]) > 0.5 else []
    on_eager_backend = hit["model"].isin(hit.loc[hit["backend"] == "eager", "model"])
    if in_eager:
        found.append(Location(Sign.EAGER))
    elif _share(hit, on_eager_backend) > 0.5 and hit["backend"].str.startswith("inductor").any():
        found.append(Location(Sign.EAGER_BACKEND))
    could_be_machine = own["kind"][0] != AlertKind.REGRESSION or own["family"][0] == Family.SPEED
    if could_be_machine and (device := _whole_device(hit, spared, in_eager=in_eager)):
        return [*found, Location(Sign.MACHINE, "device", device)]
    return found + _shared_values(hit, spared[spared["model"].isin(hit["model"])])


def _whole_device(hit: pd.DataFrame, spared: pd.DataFrame, *, in_eager: bool) -> str:
    """With one device only, a slower compiler looks the same, unless eager slowed down too."""
    device = str(hit["device"].iloc[0])
    here, others = hit["device"] == device, spared["device"] == device
    everything = here.sum() >= _WHOLE_DEVICE * (here.sum() + others.sum())
    many = hit.loc[here, "model"].nunique() >= _FEWEST_ON_DEVICE
    return (
        device
        if everything and many and _share(hit, here) >= _BULK and (in_eager or not others.all())
        else ""
    )


def _shared_values(hit: pd.DataFrame, spared: pd.DataFrame) -> list[Location]:
    """Name a value only if the same model was spared in a config that differs in nothing else."""
    found: list[Location] = []
    for column, axis in _AXES.items():
        value = str(hit.groupby(column)["weight"].sum().idxmax())
        here = hit[column] == value
        if column == "backend":
            with_graphs = hit["backend"].map(_has_cuda_graphs)
            if _share(hit, with_graphs) >= _BULK:
                without = spared[spared["backend"].str.contains("no_cudagraphs|default")]
                if len(_siblings(hit, without, axis)):
                    found.append(Location(Sign.CUDA_GRAPHS, only=bool(with_graphs.all())))
                    continue
        if not value or _share(hit, here) < _BULK:
            continue
        siblings = _siblings(hit, spared, axis) if (spared[column] != value).any() else spared
        if (siblings[column] != value).any():
            if column == "device" and not (siblings["platform"] == hit["platform"].iloc[0]).any():
                continue  # the platform says it
            found = [one for one in found if column != "device" or one.column != "platform"]
            found.append(Location(Sign.VALUE, column, value, only=bool(here.all())))
    return found


def _siblings(hit: pd.DataFrame, spared: pd.DataFrame, axis: list[str]) -> pd.DataFrame:
    """Return the spared series that differ from one that was hit only along this axis."""
    like = [name for name in _COLUMNS if name not in axis]
    wanted = set(zip(*(hit[name].tolist() for name in like), strict=True))
    own = zip(*(spared[name].tolist() for name in like), strict=True)
    return spared[np.array([key in wanted for key in own], bool)]


def _has_cuda_graphs(backend: str) -> bool:
    return backend in _CUDA_GRAPHS_BY_DEFAULT or ("cudagraphs" in backend and "no_cudagraphs" not in backend)


def _share(hit: pd.DataFrame, chosen: "pd.Series[bool]") -> float:
    return float(np.average(chosen, weights=hit["weight"].clip(lower=1e-9)))
