"""Lines that no rule knows, but whose words speak of trouble.

Healthy runs print such words too, so they count only beside a failure, or at the very end of a log.
"""

import numpy as np

from benchlens.logs.notable_lines import WARNING
from benchlens.logs.rules import any_of, built_in_rules
from benchlens.logs.text import Log, Mask, Numbers, matches

_WORDS = (
    r"fail(?:s|ed|ure)?|error|exception|fatal|fault|abort(?:ed|ing)?|crash(?:ed)?|killed|died|hang|timed out"
    r"|cannot|can't|could not|couldn't|unable to|denied|refused|no such|no solution|missing"
    r"|not (?:found|supported|implemented|defined|permitted|allowed|available|installed|recognized|declared)"
    r"|un(?:supported|defined|resolved|recognized|handled|usable|satisfiable)|does not (?:exist|match)"
    r"|invalid|illegal|incorrect|incompatible|insufficient|mismatch|corrupt(?:ed)?"
    r"|overflowed|exceed(?:s|ed)|too (?:large|small|many|old)|out of (?:\w+ ){0,2}(?:memory|range|bounds)"
)
# Not inside a path, a flag or a dotted name.
_TROUBLE = rf"(?i:(?:^|[^\w/.-])(?:{_WORDS})(?:$|[^\w/.-]|\.(?:\s|\.|$)))|❌"
_HINT = rf"{_TROUBLE}|(?i:fail|error|exception|mismatch|notfound|unsuccess|assert|traceback|required)"
# Counts of nothing, measured errors, CMake's probes, and code that a compiler or traceback quotes.
_NO_TROUBLE = (
    r"(?i:\b(?:0|no|without) (?:\w+ )?(?:error|fail)|(?:error|fail)\w*\W{1,4}(?:\d+\.\d|0\b|none\b))"
    r'|(?i:\b(?:skipping|ignoring|ignored)\b)|^W: |^-- |^\s*>? *\d+ +\| |^\s*File "|\bnote: |[;{]\s*$'
    r"|[Tt]he above exception"
)
_SUCCESS = (
    r"(?i:\b(?:succe(?:ss|ssful|ssfully|eded)|passed|finished|completed?|done)\b)|^OK\b|Built target|✅"
)
_FRAME = r'^\s*File ".*", line \d'
_LAST_LINES = 40
_GAP = 3  # lines between two that belong to one complaint


def trouble_at_the_end(log: Log) -> int | None:
    """Return where the log's last complaint starts, unless a word of success follows it."""
    first = max(log.line_count - _LAST_LINES, 0) + 1
    places = np.flatnonzero(_trouble(log, first, log.line_count + 1, _harmless(at_the_end=True)))
    if not len(places) or matches(log.texts.slice(first + places[-1]), _SUCCESS).any():
        return None
    return first + _start_of_last(places)


def last_doubt(log: Log) -> int | None:
    """Return the last line that even hints at trouble, at any level, unless a word of success follows."""
    known = [one.regex for one in built_in_rules().harmless if one.excuses == "line" and not one.by_level]
    hints = log.matching(_HINT)
    hints = hints[~matches(log.take(hints), any_of([_NO_TROUBLE, *known]))]
    if not len(hints) or matches(log.texts.slice(hints[-1]), _SUCCESS).any():
        return None
    return int(hints[-1])


def trouble_before(log: Log, line: int, reach: int, *, at_any_level: bool = False) -> int | None:
    """Return where a complaint starts that ends within `reach` lines before this one."""
    first = max(line - _LAST_LINES, 1)
    places = np.flatnonzero(_trouble(log, first, line, _harmless(at_any_level=at_any_level)))
    return first + _start_of_last(places) if len(places) and line - first - places[-1] <= reach else None


def _start_of_last(places: Numbers) -> int:
    return int(places[np.diff(places, prepend=-_GAP - 1) > _GAP][-1])


def _harmless(*, at_any_level: bool = False, at_the_end: bool = False) -> str:
    scopes = "line", "traceback", "step", *([] if at_any_level else ["fallback"])
    return built_in_rules().excusing(*scopes, at_the_end=at_the_end)


def _trouble(log: Log, first: int, stop: int, harmless: str) -> Mask:
    texts = log.texts.slice(first - 1, stop - first)
    found = matches(texts, _TROUBLE)
    if found.any():  # in a short log, compiling a pattern costs more than running it
        found &= ~matches(texts, f"{_NO_TROUBLE}|{harmless}|{WARNING}")
        found[1:] &= ~matches(texts, _FRAME)[:-1]
    return found
