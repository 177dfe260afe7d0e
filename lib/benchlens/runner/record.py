"""A bisection's runs and finding. It is saved after every run, so it is also the journal to resume from.

It holds no command: nothing that is read from a store is ever run.
"""

from contextlib import suppress
from datetime import datetime
from enum import StrEnum
from statistics import median

from pydantic import BaseModel, ValidationError

from benchlens.alerts import Alert, AlertKind
from benchlens.history import Snapshot
from benchlens.runner.terms import Blank, Certainty
from benchlens.store.bisections import BisectionFiles


class BisectResult(StrEnum):
    FOUND = "found"
    RANGE = "range"
    NOT_REPRODUCED = "not_reproduced"


class Subject(BaseModel):
    """What is measured: a series of the alert, or a config's mean if its model is empty."""

    series: dict[str, str]
    metric: str = ""  # the rest is for regressions, and is what CI saw
    unit: str = ""
    before: float = 0
    after: float = 0
    noise: float = 0  # a standard deviation, relative to the level
    local: list[dict[str, str]] = []  # the series, or the mean's models, as this machine's results name them


class BisectRun(BaseModel):
    commit: str
    value: float | None = None  # in the subject's unit; for a failure, 1 if it failed and 0 if not
    blank: Blank | None = None
    signature: str = ""  # tells one way to fail from another
    remark: str = ""  # the error's line, or why nothing could be read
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
    alert: str
    kind: AlertKind
    good: str
    bad: str
    machine: str
    time: datetime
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
        return sum(run.blank != Blank.NO_BUILD for run in self.runs)

    @property
    def can_go_on(self) -> bool:
        return self.steps is None or any(step.certainty == Certainty.OUT_OF_RUNS for step in self.steps)

    @property
    def skipped(self) -> dict[str, Blank]:
        """The commits that never gave a value, each with the reason."""
        return {run.commit: run.blank for run in self.runs if run.blank and not self.values_at(run.commit)}

    def finish(self, steps: list[FoundStep], commits: list[str]) -> None:
        """`commits` are those of the range. A branch's fork point may be older, and counts as `good`."""
        place = {commit: number for number, commit in enumerate(commits, 1)}
        ends = [end for step in steps for end in (step.good, step.bad)]
        self.steps = steps
        self.positions = {
            commit: place.get(commit, 0) for commit in [*(run.commit for run in self.runs), *ends]
        }

    def values_at(self, commit: str) -> list[float]:
        return [run.value for run in self.runs if run.commit == commit and run.value is not None]

    def level_at(self, commit: str) -> float | None:
        return median(values) if (values := self.values_at(commit)) else None


def files_of(snapshot: Snapshot) -> BisectionFiles:
    return BisectionFiles(snapshot.context.storage.folder)


def parsed(record: bytes | None) -> Bisection | None:
    """A record that cannot be read is measured again. The note of its finding is kept elsewhere."""
    with suppress(ValidationError):
        return Bisection.model_validate_json(record or b"")
    return None


def bisections_of(snapshot: Snapshot, alert: Alert) -> list[Bisection]:
    """Return the alert's finished bisections, newest first."""
    records = filter(None, map(parsed, files_of(snapshot).all()))
    own = [one for one in records if one.alert in alert.known_as and one.steps is not None]
    return sorted(own, key=lambda one: one.time, reverse=True)
