"""A bisection's runs and finding, kept as a JSON file beside the notes. Ingesting and pruning leave it alone.

It holds no command: nothing that is read from a store is ever run.
"""

import platform
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from statistics import median
from typing import Annotated

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, ValidationError

from benchlens.alerts import Alert
from benchlens.history import Snapshot
from benchlens.masking import masked
from benchlens.runner.search import Certainty, SkipReason

_LONGEST_REMARK = 300


class BisectResult(StrEnum):
    FOUND = "found"
    RANGE = "range"
    NOT_REPRODUCED = "not_reproduced"


class Subject(BaseModel):
    """What is measured: a series, or a config's mean if its model is empty."""

    series: dict[str, str]
    metric: str = ""  # the rest is for regressions, and is the change that was first seen
    unit: str = ""
    before: float = 0
    after: float = 0
    local: list[dict[str, str]] = []  # the series, or the mean's models, as this machine's results name them


class BisectRun(BaseModel):
    commit: str
    value: float | None = None  # in the subject's unit; for a failure, 1 if it failed and 0 if not
    skipped: SkipReason | None = Field(None, validation_alias=AliasChoices("skipped", "blank"))
    # The error's line, or why nothing could be read.
    remark: Annotated[str, AfterValidator(lambda text: masked(text)[:_LONGEST_REMARK])] = ""
    seconds: float = 0
    build_seconds: float = 0


class Candidate(BaseModel):
    commit: str
    title: str
    author: str
    pull_request: str | None


class FoundStep(BaseModel):
    good: str
    bad: str
    certainty: Certainty
    candidates: list[Candidate]

    @property
    def is_one_commit(self) -> bool:
        return self.certainty == Certainty.CHECKED and len(self.candidates) == 1


class Bisection(BaseModel):
    alert: str  # empty for a range that the user named
    good: str
    bad: str
    machine: str = Field(default_factory=platform.node)
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))  # of its end, once it has finished
    subject: Subject | None = None  # known once a run has given one of the alert's series
    runs: list[BisectRun] = []
    steps: list[FoundStep] | None = None  # None until it has finished
    positions: dict[str, int] = {}  # of the commits that runs and steps name, counted from `good`

    @property
    def result(self) -> BisectResult:
        if not self.steps:
            return BisectResult.NOT_REPRODUCED
        return BisectResult.FOUND if self.commit else BisectResult.RANGE

    @property
    def commit(self) -> str | None:
        """A change that came in several steps has no one commit."""
        if self.steps and len(self.steps) == 1 and self.steps[0].is_one_commit:
            return self.steps[0].candidates[0].commit
        return None

    @property
    def candidates(self) -> list[Candidate]:
        return [candidate for step in self.steps or [] for candidate in step.candidates]

    @property
    def run_count(self) -> int:
        """How often the command was run."""
        return sum(run.skipped != SkipReason.NO_BUILD for run in self.runs)

    @property
    def skipped(self) -> dict[str, SkipReason]:
        """The commits that never gave a value, each with the reason."""
        measured = {run.commit for run in self.runs if run.value is not None}
        return {run.commit: run.skipped for run in self.runs if run.skipped and run.commit not in measured}

    def values_at(self, commit: str) -> list[float]:
        return [run.value for run in self.runs if run.commit == commit and run.value is not None]

    def level_at(self, commit: str) -> float | None:
        return median(values) if (values := self.values_at(commit)) else None


def records_folder(snapshot: Snapshot) -> Path:
    return snapshot.context.storage.folder / "bisections"


def newest_bisection(snapshot: Snapshot, alert: Alert) -> Bisection | None:
    """A record that cannot be read is passed over. Its finding is in the alert's notes too."""
    records = []
    for path in records_folder(snapshot).glob("*.json"):
        with suppress(FileNotFoundError, ValidationError):
            records.append(Bisection.model_validate_json(path.read_bytes()))
    finished = (one for one in records if one.alert in alert.known_as and one.steps is not None)
    return max(finished, key=lambda one: one.time, default=None)
