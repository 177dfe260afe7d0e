"""Plans and job failures name a pool of devices. This finds the series that each stands for."""

import re
from typing import Any, NamedTuple

import pandas as pd

from benchlens.table import DIMENSIONS, PHONE_PLATFORMS, SERIES

_ACCESS_WORDS = re.compile(r"_(private|public|rooted)(?=_|$)")
_OS_IN_POOL = re.compile(r"[_+](ios|android)_(\d+)")
_CUT_SHORT = re.compile(r"\.\.\..*")  # CI cuts long job names, and the pool's name with them


class Phone(NamedTuple):
    device: str
    os: str
    platform: str


def resolve_pools(series: pd.DataFrame) -> list[tuple[int, dict[str, str]]]:
    """Return each pool entry's id with each series that it covers. One that covers none is not listed."""
    concrete, entries = series[series["concrete"]], series[~series["concrete"]]
    on_phones = concrete.loc[concrete["platform"].isin(PHONE_PLATFORMS), list(Phone._fields)]
    phones = [Phone(*row) for row in on_phones.drop_duplicates().to_numpy()]
    by_model: dict[str, list[dict[Any, str]]] = {}
    for known in concrete.loc[concrete["model"].isin(entries["model"]), SERIES].to_dict("records"):
        by_model.setdefault(known["model"], []).append(known)
    return [
        (entry["id"], covered)
        for entry in entries.to_dict("records")
        for covered in _covered(entry, phones, by_model.get(entry["model"], []))
    ]


def covers(pool: str, phone: Phone) -> bool:
    name, device = _words(_CUT_SHORT.sub("", pool)), _words(phone.device)
    if ("_private" in name) != ("_private" in device):
        return False
    if (os := _OS_IN_POOL.search(name)) and not f"{_words(phone.os)}_".startswith(f"{os[1]}_{os[2]}_"):
        return False
    return device.startswith(_ACCESS_WORDS.sub("", _OS_IN_POOL.sub("", name)))


def _covered(entry: dict[Any, Any], phones: list[Phone], known: list[dict[Any, str]]) -> list[dict[str, str]]:
    own = {column: entry[column] for column in SERIES}
    if entry["platform"] not in PHONE_PLATFORMS or not entry["device"]:
        return _matching(own, known)
    versioned = any(character.isdigit() for character in entry["os"])
    on_each_phone = [
        own | phone._asdict()
        for phone in phones
        if phone.platform == entry["platform"]
        and covers(entry["device"], phone)
        and (phone.os == entry["os"] or not versioned)
    ]
    return [found for wanted in on_each_phone for found in _matching(wanted, known) or [wanted]]


def _matching(wanted: dict[str, str], known: list[dict[Any, str]]) -> list[dict[str, str]]:
    """A plan leaves blank what it does not know, and a blank matches anything."""
    stated = [column for column in DIMENSIONS if wanted[column]]
    return [series for series in known if all(series[column] == wanted[column] for column in stated)]


def _words(name: str) -> str:
    return re.sub(r"[^a-z0-9+]+", "_", name.lower()).strip("_")
