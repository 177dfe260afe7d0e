"""What the analysis of a log finds, and which series that is about. Line numbers count from 1."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from benchlens.logs.tensors import Finding
from benchlens.logs.text import Log
from benchlens.table import Stage, inductor_platform

Series = Mapping[Any, Any]  # the series columns, and `source` where a results file is known


@dataclass(frozen=True)
class Section:
    """One model in one harness invocation, export job or device run."""

    model: str | None = None  # None when the process died before it named its model
    first_line: int = 0
    last_line: int = 0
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

    @property
    def series(self) -> dict[str, str]:
        """The series columns that it states, but for the model. The results file's name overrules flags."""
        from benchlens.readers import config_from_name  # slow to import, and most answers do without it

        named = config_from_name(self.output) if self.output else {}
        config = named if named.get("backend") else self.config | named
        return {"platform": inductor_platform(config["device"])} | config if "device" in config else config

    def wrote(self, series: Series) -> bool:
        return bool(self.output) and series.get("source", "").rpartition("/")[2] == self.output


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

    @property
    def identity(self) -> object:
        return self.signature, self.model, self.section and self.section.identity


@dataclass(frozen=True)
class Analysis:
    project: str
    sections: list[Section] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    # The line where each model's tensor statistics begin, and where they first show NaN or infinity.
    tensors: dict[int, Finding | None] = field(default_factory=dict)
    is_torch_trace: bool = False
    doubt: int | None = None  # in a log with no outcome and no failure, a line that hints at one

    @property
    def bad_tensors(self) -> list[Finding]:
        return list(filter(None, self.tensors.values()))


@dataclass(frozen=True, eq=False)
class NamedLog:
    key: str  # the digest of a stored log
    name: str
    analysis: Analysis
    open: Callable[[], Log]

    def section_at(self, line: int | None) -> Section | None:
        return next((one for one in self.analysis.sections if (line or 0) in one.lines), None)

    def section_like(self, other: Section | None) -> Section | None:
        """Find where this log runs the same model in the same way."""
        same = (
            one for one in self.analysis.sections if other and one.model and one.identity == other.identity
        )
        return next(same, None)


class SeriesFinder:
    """Ties sections to these series."""

    def __init__(self, candidates: Iterable[Series]) -> None:
        self.models: dict[str | None, list[Series]] = {}
        self._by_plan: dict[str, list[Series]] = {}
        for series in candidates:
            self.models.setdefault(series["model"], []).append(series)
            self._by_plan.setdefault(plan_id(series["model"], series["backend"]), []).append(series)

    def of(self, section: Section) -> list[Series]:
        if section.plan_id:
            platform = section.config.get("platform")
            planned = self._by_plan.get(section.plan_id, [])
            return [series for series in planned if not platform or series["platform"] in (platform, "")]
        same_model = self.models.get(section.model, [])
        stated = section.series
        return list(filter(section.wrote, same_model)) or [one for one in same_model if agrees(stated, one)]


def agrees(config: Mapping[str, str], series: Series) -> bool:
    """Whether the series has each stated value or none. A flag says cuda where a series says cuda_h100."""
    return all(
        series.get(column, "") in (value, "")
        or (column == "device" and series[column].startswith(f"{value}_"))
        for column, value in config.items()
    )


def plan_id(model: str, backend: str) -> str:
    """Return the name under which the device farm knows a model in one config."""
    return re.sub(r"[^A-Za-z0-9._-]", "_", f"{model}_{backend}")
