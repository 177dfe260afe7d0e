"""The rules that name a cause: the files in patterns/, and a team's own ahead of it."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from importlib.resources import files

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from benchlens.logs.text import matches
from benchlens.table import Stage

UNCLASSIFIED = "unclassified"
_FILES = ("job", "inductor", "executorch", "fallback", "frames", "harmless")
_INHERITED = ("owner", "advice", "stage")
_PATTERNS_PER_PASS = 30  # larger alternations overflow RE2's state cache and run many times slower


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
    shown_before: str = ""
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
        return "|".join(entry.regex for entry in valid if entry.excuses in scopes)


NO_RULE = Rule(
    UNCLASSIFIED,
    "product",
    "Read the lines above this one. If it recurs, add a pattern to benchlens.toml.",
    rank=Rank.FALLBACK,
)


@cache
def built_in_rules() -> Rules:
    folder = files(__package__) / "patterns"
    tables = [tomllib.loads((folder / f"{name}.toml").read_text(encoding="utf-8")) for name in _FILES]
    causes, defaults = [], {UNCLASSIFIED: {"owner": NO_RULE.owner, "advice": NO_RULE.advice}}
    for entry in (entry for table in tables for entry in table.get("cause", [])):
        inherited = defaults.setdefault(
            entry["cause"], {key: entry[key] for key in _INHERITED if key in entry}
        )
        causes.append(inherited | entry | {"rank": Rank[entry.get("rank", "specific").upper()]})
    harmless = [entry for table in tables for entry in table.get("harmless", [])]
    causes.sort(key=lambda entry: entry["rank"])
    return TypeAdapter(Rules).validate_python({"causes": causes, "harmless": harmless})


def first_rules(messages: pa.Array, rules: Sequence[Rule]) -> dict[int, Rule]:
    """Return the first rule that each message matches, by position. Rules are tried in batches, for speed."""
    found: dict[int, Rule] = {}
    for start in range(0, len(rules), _PATTERNS_PER_PASS):
        batch = rules[start : start + _PATTERNS_PER_PASS]
        positions = np.flatnonzero(matches(messages, "|".join(rule.regex for rule in batch)))
        hits = messages.take(positions).dictionary_encode()
        best = np.full(len(hits.dictionary), -1)
        for index, rule in enumerate(batch):
            if (best >= 0).all():  # in a short log, compiling a pattern costs more than running it
                break
            best[(best < 0) & matches(hits.dictionary, rule.regex)] = index
        for position, index in zip(positions.tolist(), best[hits.indices.to_numpy()].tolist(), strict=True):
            found.setdefault(position, batch[index])
    return found
