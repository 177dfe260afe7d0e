"""What the analysis of a log finds, and which series that is about. Line numbers count from 1."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from benchlens.logs.tensors import Origin
from benchlens.readers import config_from_name
from benchlens.table import Stage, inductor_platform

Series = Mapping[Any, Any]  # the series columns, and `source` where a results file is known


@dataclass(frozen=True)
class Section:
    """One model in one harness invocation, export job or device run."""

    model: str | None  # None when the process died before it named its model
    first_line: int
    last_line: int
    passed: bool | None = None  # None when the log gives no verdict
    result: str = ""
    target: Stage | None = None  # accuracy or performance, when the log says which run this is
    output: str = ""  # the name of the results file
    config: dict[str, str] = field(default_factory=dict)
    command: str = ""
    plan_id: str = ""  # ExecuTorch's `<model>_<config>`
    result_line: int | None = None
    stage: Stage = Stage.JOB  # how far it got

    @property
    def lines(self) -> range:
        return range(self.first_line, self.last_line + 1)

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for sections that run the same model in the same way."""
        return self.model, self.output, self.target, self.stage == Stage.EXPORT, *sorted(self.config.items())


@dataclass(frozen=True)
class Failure:
    line: int
    text: str
    model: str | None
    cause: str
    owner: str
    advice: str
    signature: str
    stage: Stage
    section: Section | None = None
    certain: bool = True  # False when only a line's wording suggests it

    @property
    def command(self) -> str:
        return self.section.command if self.section else ""


@dataclass(frozen=True)
class Analysis:
    project: str
    sections: list[Section]
    failures: list[Failure]
    has_tensors: bool = False
    bad_tensor: Origin | None = None  # where its tensor statistics first show NaN or infinity
    is_torch_trace: bool = False
    doubt: int | None = None  # in a log with no outcome and no failure, a line that hints at one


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


def plan_id(model: str, backend: str) -> str:
    """Return the name under which the device farm knows a model in one config."""
    return re.sub(r"[^A-Za-z0-9._-]", "_", f"{model}_{backend}")
