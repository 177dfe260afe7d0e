"""Which series a section of a log is about."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from benchlens.logs.executorch import plan_id
from benchlens.logs.records import Section
from benchlens.readers import config_from_name, inductor_platform

Series = Mapping[Any, Any]  # the series columns, and `source` where a results file is known


class SeriesFinder:
    """Ties sections to these series."""

    def __init__(self, candidates: Iterable[Series]) -> None:
        self._by_model: dict[str | None, list[Series]] = {}
        self._by_plan: dict[str, list[Series]] = {}
        for series in candidates:
            self._by_model.setdefault(series["model"], []).append(series)
            self._by_plan.setdefault(plan_id(series["model"], series["backend"]), []).append(series)

    def of(self, section: Section) -> list[Series]:
        if section.plan_id:
            platform = section.config.get("platform")
            planned = self._by_plan.get(section.plan_id, [])
            return [series for series in planned if not platform or series["platform"] in (platform, "")]
        same_model = self._by_model.get(section.model, [])
        by_file = [series for series in same_model if is_from_file(series, section.output)]
        config = config_of(section)
        return by_file or [series for series in same_model if agrees(config, series)]


def config_of(section: Section) -> dict[str, str]:
    """Return the series columns that a section states. The results file's name overrides the flags."""
    named = config_from_name(section.output) if section.output else {}
    config = named if named.get("backend") else section.config | named
    if "device" in config and "platform" not in config:
        config["platform"] = inductor_platform(config["device"])
    return config


def agrees(config: Mapping[str, str], series: Series) -> bool:
    """Whether the series has each stated value or none. A flag says cuda where a series says cuda_h100."""
    return all(
        series.get(column, "") in (value, "")
        or (column == "device" and series[column].startswith(f"{value}_"))
        for column, value in config.items()
    )


def is_from_file(series: Series, name: str) -> bool:
    return bool(name) and series.get("source", "").rpartition("/")[2] == name


def name_match(device: str, log_name: str) -> float:
    """Return the share of a log name's words that are the device's. A phone's log names it nowhere else."""
    of_device, of_log = (set(re.findall(r"[a-z]+|\d+", name.lower())) for name in (device, log_name))
    return len(of_device & of_log) / max(len(of_log), 1)
