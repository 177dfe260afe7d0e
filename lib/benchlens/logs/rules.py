"""The rules that name a cause: the files in patterns/, and a team's own ahead of it."""

import hashlib
import json
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

from pydantic import TypeAdapter

from benchlens.settings import Pattern
from benchlens.table import Stage

UNCLASSIFIED = "unclassified"
_FILES = ("job", "inductor", "executorch", "fallback", "frames", "harmless")
_INHERITED = ("owner", "advice", "stage")


class Rank(IntEnum):
    """How much a match says about the root cause. The lowest wins."""

    TEAM = 0
    FATAL = 1  # ends the job, whatever was going on
    SPECIFIC = 2
    GENERAL = 3
    WRAPPER = 4  # says where it failed; the exception inside says why
    SIGNAL = 5
    FALLBACK = 6  # a broad rule, which counts only for what nothing above explains
    RELAY = 7  # shows only that something failed: a child's exit status, or a traceback that is cut off
    STATUS = 8
    WORDING = 9  # no rule matches, and only its words suggest a failure


@dataclass(frozen=True)
class Rule:
    """One `cause` entry. patterns/job.toml explains the fields."""

    cause: str
    owner: str
    advice: str
    regex: str = ""
    example: str = ""
    rank: Rank = Rank.SPECIFIC
    stage: Stage | None = None
    detail: str = ""
    shown_at: str = ""
    in_source: bool = False
    in_frame: bool = False


@dataclass(frozen=True)
class Harmless:
    why: str
    regex: str
    example: str
    excuses: str = "line"
    if_it_goes_on: bool = False
    by_level: bool = False


@dataclass(frozen=True)
class Rules:
    causes: tuple[Rule, ...]
    harmless: tuple[Harmless, ...]

    def excusing(self, *scopes: str, at_the_end: bool = False) -> str:
        valid = [entry for entry in self.harmless if not (at_the_end and entry.if_it_goes_on)]
        return any_of([entry.regex for entry in valid if entry.excuses in scopes])


NO_RULE = Rule(
    UNCLASSIFIED, "product", "Read the lines above this one. If it recurs, add a pattern to benchlens.toml."
)
BY_WORDING = Rule(
    UNCLASSIFIED,
    "product",
    "Check that this is a failure. Only its wording marks it, and the log ends with no sign of success.",
    rank=Rank.WORDING,
)


@cache
def built_in_rules() -> Rules:
    tables = [tomllib.loads(file.read_text(encoding="utf-8")) for file in _pattern_files()]
    causes, defaults = [], {UNCLASSIFIED: {"owner": NO_RULE.owner, "advice": NO_RULE.advice}}
    for entry in (entry for table in tables for entry in table.get("cause", [])):
        inherited = defaults.setdefault(
            entry["cause"], {key: entry[key] for key in _INHERITED if key in entry}
        )
        causes.append(inherited | entry | {"rank": Rank[entry.get("rank", "specific").upper()]})
    harmless = [entry for table in tables for entry in table.get("harmless", [])]
    causes.sort(key=lambda entry: entry["rank"])
    return TypeAdapter(Rules).validate_python({"causes": causes, "harmless": harmless})


def team_rules(patterns: Sequence[Pattern]) -> list[Rule]:
    return [Rule(**pattern.model_dump(), rank=Rank.TEAM) for pattern in patterns]


def rules_fingerprint(patterns: Sequence[Pattern] = ()) -> str:
    """Return a cache key that changes with a team's patterns, the built-in ones and this code."""
    team = json.dumps([pattern.model_dump() for pattern in patterns])
    return hashlib.sha256(_package_digest() + team.encode()).hexdigest()[:16]


def any_of(patterns: Sequence[str]) -> str:
    return "|".join(f"(?:{pattern})" for pattern in patterns)


def _pattern_files() -> list[Traversable]:
    return [files(__package__) / "patterns" / f"{name}.toml" for name in _FILES]


@cache
def _package_digest() -> bytes:
    sources = [file for file in files(__package__).iterdir() if file.name.endswith(".py")] + _pattern_files()
    sources.append(files("benchlens") / "masking.py")
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(sources, key=str))).digest()
