"""What is known about a run from outside its result files: options, run.json and the path."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from benchlens import table
from benchlens.errors import BenchlensError
from benchlens.readers.entries import DAMAGE, Entry, cause_of
from benchlens.readers.limits import MAX_RUN_JSON_BYTES
from benchlens.readers.typed_values import Times, is_exactly_whole, quoted
from benchlens.text import decode

RUN_JSON = "run.json"

# The trigger of a run of code that is not merged. It is stored as on demand, and never on the main branch.
PULL_REQUEST = "pull_request"

# GitHub's events. Those that follow a branch say nothing; with any other, somebody asked for the run.
_ROUTINE_EVENTS = "push create delete release deployment deployment_status workflow_call workflow_run"
_PULL_REQUEST_EVENTS = """
    pull_request pull_request_target pull_request_review pull_request_review_comment pull_request_comment
    merge_group
"""
_REQUESTED_EVENTS = """
    workflow_dispatch repository_dispatch issue_comment issues label milestone discussion discussion_comment
    check_run check_suite status branch_protection_rule fork gollum image_version page_build project
    project_card project_column public registry_package watch dynamic
"""
_TRIGGERS = {
    **dict.fromkeys(["", "unknown", *_ROUTINE_EVENTS.split()], ""),
    **dict.fromkeys(["scheduled", "schedule"], table.SCHEDULED),
    **dict.fromkeys(["on_demand", *_REQUESTED_EVENTS.split()], table.ON_DEMAND),
    **dict.fromkeys(_PULL_REQUEST_EVENTS.split(), PULL_REQUEST),
}
_NIGHTLY = re.compile(r"day_(\d{1,3})_\d\d_\d\d_(\d\d)(_.*)?")
_WORKFLOW_AND_ATTEMPT = re.compile(r"(?!(?:19|20)\d\d/)(\d{4,})/([1-9]\d{0,2})")  # not a year and month


def branch_name(ref: str) -> str:
    return ref.removeprefix("refs/heads/")


def trigger_name(word: str) -> str:
    trigger = _TRIGGERS.get(re.sub("[ -]", "_", word.strip().lower()))
    if trigger is None:
        raise BenchlensError(f"{quoted(word)} is not a trigger; use scheduled, on_demand or a GitHub event")
    return trigger


def _identifier(value: Any) -> Any:
    if isinstance(value, float) and is_exactly_whole(value):
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | str):
        return value
    return str(value).strip().encode(errors="replace").decode() or None


def _branch(value: Any) -> Any:
    return _identifier(branch_name(value) if isinstance(value, str) else value)


def _trigger(value: Any) -> Any:
    return trigger_name(value) or None if isinstance(value, str) else value


def _time(value: Any) -> datetime | None:
    return None if value is None else Times().parse(str(value))


def _environment(value: Any) -> Any:
    return value if isinstance(value, Mapping) else {"environment": value}


class RunFacts(BaseModel):
    """The keys of run.json, which are also the options of an ingest."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    commit: Annotated[str | None, BeforeValidator(_identifier)] = None
    branch: Annotated[str | None, BeforeValidator(_branch)] = None
    time: Annotated[datetime | None, BeforeValidator(_time)] = None
    commit_time: Annotated[datetime | None, BeforeValidator(_time)] = None
    trigger: Annotated[str | None, BeforeValidator(_trigger)] = None
    run_id: Annotated[str | None, BeforeValidator(_identifier)] = None
    attempt: Annotated[int | None, Field(ge=1, lt=2**31)] = None
    # Evidence, not a fact that decides the run: it is left out of `Stated` and of fingerprints.
    environment: Annotated[dict[str, Any], BeforeValidator(_environment), Field(exclude=True)] = {}


@dataclass(frozen=True)
class Options:
    facts: RunFacts = field(default_factory=RunFacts)
    series: Mapping[str, str] = field(default_factory=dict)  # overrides what the files say
    each_folder: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)  # a table's own names, and what each stands for

    def __post_init__(self) -> None:
        for column in self.series:
            if column not in table.SERIES:
                raise BenchlensError(f"Cannot set {column!r}. Choose from: {', '.join(table.SERIES)}.")

    @cached_property
    def key(self) -> str:
        """With another key, the same files give other rows."""
        facts = self.facts.model_dump_json()
        return repr((facts, sorted(self.series.items()), *sorted(self.columns.items())))


class Stated(NamedTuple):
    """The run facts that one source states. Unlike `RunFacts`, cheap enough to make for each record."""

    commit: str = ""
    run_id: str = ""
    attempt: int | None = None
    branch: str = ""
    run_time: datetime | None = None
    commit_time: datetime | None = None
    trigger: str = ""

    @classmethod
    def by(cls, facts: RunFacts) -> "Stated":
        return cls(**facts.model_dump(exclude_none=True, exclude={"time"}), run_time=facts.time)

    def over(self, other: "Stated") -> "Stated":
        """Return these facts, with the gaps filled from `other`."""
        return Stated._make(ours or theirs for ours, theirs in zip(self, other, strict=True))


NOTHING_STATED = Stated()


@dataclass(frozen=True)
class RunFolder:
    """The folder or zip whose run a file belongs to, and what it says about that run."""

    key: str  # tells run folders of the same name apart
    name: str
    marked: bool = False  # False for the path that the user named, when nothing says that it is a run
    run_json: Stated = NOTHING_STATED
    from_path: Stated = NOTHING_STATED
    problem: str = ""  # why its run.json cannot be used
    remarks: tuple[str, ...] = ()
    has_run_json: bool = False
    repeat: str = field(default="", compare=False)  # "/run2" in a numbered folder below it
    environment: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def enter(self, key: str, parent: str, name: str) -> "RunFolder":
        """Return the run folder for a subfolder: itself if its name is that of a run, else this one."""
        # Early nightly folders put the month first, so only the day of the year can be trusted.
        if (match := _NIGHTLY.fullmatch(name)) and 1 <= int(match[1]) <= 366:
            night = datetime(2000 + int(match[2]), 1, 1, tzinfo=UTC) + timedelta(int(match[1]) - 1)
            return RunFolder(key, name, True, from_path=Stated(f"{night:%Y-%m-%d}", name, run_time=night))
        if match := _WORKFLOW_AND_ATTEMPT.fullmatch(f"{parent}/{name}"):
            facts = Stated(run_id=match[1], attempt=int(match[2]))
            return replace(self, key=key, name=match[0], marked=True, from_path=facts, repeat="")
        return self

    def described_by(self, run_json: Entry, key: str, name: str) -> "RunFolder":
        """Return the run folder that the run.json of a subfolder describes."""
        try:
            if not isinstance(content := json.loads(decode(run_json.content(MAX_RUN_JSON_BYTES))), dict):
                raise ValueError("it must hold one JSON object")
            known = {fact: content[fact] for fact in RunFacts.model_fields if fact in content}
            facts = RunFacts.model_validate(known)
        except DAMAGE as error:
            return RunFolder(key, name, True, problem=f"{name}/{RUN_JSON} cannot be used: {cause_of(error)}")
        unknown = ", ".join(map(quoted, sorted(content.keys() - known.keys())))
        remarks = (f"{name}/{RUN_JSON} has keys that are not used: {unknown}.",) if unknown else ()
        home = RunFolder(key, self.name if key == self.key else name, True, Stated.by(facts), self.from_path)
        return replace(home, remarks=remarks, has_run_json=True, environment=facts.environment)
