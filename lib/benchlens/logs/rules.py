"""The rules that name a cause: the files in patterns/, and a team's own ahead of it."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from importlib.resources import files

import numpy as np
import pyarrow as pa

from benchlens.logs.text import matches
from benchlens.table import Stage

UNCLASSIFIED = "unclassified"
_FILES = ("job", "inductor", "executorch", "fallback", "frames", "harmless")
_INHERITED = ("owner", "advice", "stage")
_PATTERNS_PER_PASS = 30  # larger alternations overflow RE2's state cache and run many times slower
_FEW_BYTES = 5000  # Arrow compiles a pattern anew at each call, which takes as long as `re` needs for these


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
    causes, first = [], {UNCLASSIFIED: NO_RULE}
    for entry in (entry for table in tables for entry in table.get("cause", [])):
        earlier = first.get(entry["cause"])
        given = {key: getattr(earlier, key) for key in _INHERITED if earlier} | entry
        rank = Rank[given.get("rank", "specific").upper()]
        causes.append(Rule(**given | {"rank": rank, "stage": given.get("stage") and Stage(given["stage"])}))
        first.setdefault(entry["cause"], causes[-1])
    harmless = [Harmless(**entry) for table in tables for entry in table.get("harmless", [])]
    return Rules(tuple(sorted(causes, key=lambda rule: rule.rank)), tuple(harmless))


def first_rules(messages: pa.Array, rules: Sequence[Rule]) -> dict[int, Rule]:
    """Return the first rule that each message matches, by position."""
    coded = messages.dictionary_encode()
    texts, best = coded.dictionary, np.full(len(coded.dictionary), -1)
    if texts.nbytes < _FEW_BYTES:
        patterns = [re.compile(rule.regex, re.ASCII) for rule in rules]
        for at, text in enumerate(texts.to_pylist()):
            best[at] = next((index for index, pattern in enumerate(patterns) if pattern.search(text)), -1)
    else:
        for start in range(0, len(rules), _PATTERNS_PER_PASS):
            batch = [rule.regex for rule in rules[start : start + _PATTERNS_PER_PASS]]
            hits = np.flatnonzero(matches(texts, "|".join(batch)) & (best < 0))
            for index, regex in enumerate(batch if hits.size else [], start):
                best[hits[matches(texts.take(hits), regex) & (best[hits] < 0)]] = index
    found = best[coded.indices.to_numpy()]
    return {at: rules[found[at]] for at in np.flatnonzero(found >= 0).tolist()}
