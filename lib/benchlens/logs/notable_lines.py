"""Say what single lines are: parts of a traceback, exceptions, matches of a rule, or harmless."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchlens.logs.markers import MODEL_BANNER
from benchlens.logs.rules import NO_RULE, UNCLASSIFIED, Rank, Rule, any_of, built_in_rules
from benchlens.logs.text import Mask, Numbers, matches

LOOK_BEHIND = 3  # what a line is depends on this many lines before it

_GROUP_MARGIN = r"(?:  )+\| "  # Python draws it beside the members of an exception group
# What loggers and launchers put before a message, and the banner that shared its line in early 2023.
PREFIX = (
    rf"^(?:{MODEL_BANNER} +)?(?:##\[error\]|\[rank\d+\]: ?)?"
    r"(?:[DIWEFV]\d{4} [\d:.]+ +\d+ \S+:\d+\] ?(?:\[[\d/_!]+\] ?)?"
    r"|\[\d{4}-[\d :,-]+\] (?:\[[\d/_]+\] )?[\w.]+: \[[A-Z]+\] ?"
    rf"|(?:ERROR|CRITICAL):[\w.]+:|{_GROUP_MARGIN})?"
)
WARNING = (
    rf"^(?:{MODEL_BANNER} +)?(?:\[rank\d+\]: ?)?(?:[DIWV]\d{{4}} |\[\d{{4}}-.*: \[(?:WARNING|INFO|DEBUG)\])"
)
_TRACEBACK = r"^Traceback \(most recent call last\)|Traceback \(most recent call last\):\s*$"
_LINK = r"^\s*(?:The above exception was the direct cause|During handling of the above exception)"
_EXCEPTION = r"^(?:(?:[a-z_]\w*\.)+_?[A-Z]\w*: |[\w.]*[a-zA-Z](?:Error|Exception)(?::|$)|Exception: )"
# Any name at all is an exception when it ends a traceback.
_NAME = r"^[A-Za-z_][\w.]*(?::|$)"
_FRAME = r'^\s+File "'
_FRAME_INDENT = 2  # Python prints a frame this many columns right of its exception
# These only pass on the failure of a process whose own traceback came first.
_RELAY = r"CalledProcessError|ChildFailedError|^SystemExit|^RuntimeError: Command .* failed with exit code"
_ERROR_LEVEL = (
    r"(?:^|: ?)\[?[EF]\d{3,4} \d\d:\d\d:\S+ .*\] +\S|\[[EF] \w+\.cpp:|^(?:ERROR|CRITICAL):[\w.]+:\S"
)
_LOGGED_ERROR = replace(NO_RULE, rank=Rank.FALLBACK)
_PATTERNS_PER_PASS = 30  # larger alternations overflow RE2's state cache and run many times slower


class NotableLine(NamedTuple):
    number: int
    rule: Rule | None
    source_rule: Rule | None  # matched by the line of source that raised this exception
    starts_span: bool
    ignored: bool
    indented: bool
    excuses_traceback: bool
    goes_on: bool  # such an excuse ends with a colon, so the next line is part of its message
    opens_traceback: bool
    links_tracebacks: bool
    is_exception: bool
    may_be_exception: bool
    relays_failure: bool


def notable_lines(numbers: Numbers, texts: pa.Array, starts: Mask) -> Iterator[NotableLine]:
    """`numbers`, `texts` and `starts` each have an entry per line."""
    rules = built_in_rules()
    messages = strip_prefixes(texts)
    warning = matches(texts, WARNING)
    excuse = matches(texts, rules.excusing("traceback"))
    frame = matches(messages, _FRAME)
    messages = _unindent_quoted_exceptions(messages, frame)
    indented = matches(messages, r"^\s")
    source = indented & _shifted(frame)
    ignored = warning | excuse | frame | source | matches(messages, rules.excusing("line", "step"))
    header, link = matches(messages, _TRACEBACK), matches(messages, _LINK)
    certain = matches(messages, _EXCEPTION)
    possible = matches(messages, _NAME) & _shifted(indented)
    relay = matches(messages, _RELAY)
    by_message = _rules_by_message(texts, messages, certain | possible)
    by_source = first_rules(messages, [rule for rule in rules.causes if rule.in_source])
    raised = np.flatnonzero((certain | possible) & ~relay).tolist()
    unnamed = [at for at in raised if at not in by_message or by_message[at].cause == UNCLASSIFIED]
    by_message |= _rules_by_last_frame(messages, frame, unnamed)

    notable = starts | excuse | header | link | certain | possible
    notable[list(by_message)] = True
    goes_on = excuse.copy()
    goes_on[excuse] = matches(texts.filter(excuse), r":\s*$")
    flags = np.column_stack(
        [starts, ignored, indented, excuse, goes_on, header, link, certain, possible, relay]
    )
    for at, own_flags in zip(np.flatnonzero(notable).tolist(), flags[notable].tolist(), strict=True):
        # A line of carets may stand between the source line and its exception.
        source_rule = by_source.get(at - 1) or by_source.get(at - 2)
        yield NotableLine(int(numbers[at]), by_message.get(at), source_rule, *own_flags)


def strip_prefixes(texts: pa.Array) -> pa.Array:
    prefixed = pc.match_substring_regex(
        texts, rf"^(?:[\[#]|[A-Z]\d{{4}} |ERROR:|CRITICAL:|{_GROUP_MARGIN}|{MODEL_BANNER})"
    )
    return pc.replace_with_mask(
        texts, prefixed, pc.replace_substring_regex(texts.filter(prefixed), PREFIX, "")
    )


def first_rules(messages: pa.Array, rules: Sequence[Rule]) -> dict[int, Rule]:
    """Return the first rule that each message matches, by position. Rules are tried in batches, for speed."""
    found: dict[int, Rule] = {}
    for start in range(0, len(rules), _PATTERNS_PER_PASS):
        batch = rules[start : start + _PATTERNS_PER_PASS]
        positions = np.flatnonzero(matches(messages, any_of([rule.regex for rule in batch])))
        hits = messages.take(positions).dictionary_encode()
        best = np.full(len(hits.dictionary), -1)
        for index, rule in enumerate(batch):
            if (best >= 0).all():  # in a short log, compiling a pattern costs more than running it
                break
            best[(best < 0) & matches(hits.dictionary, rule.regex)] = index
        for position, index in zip(positions.tolist(), best[hits.indices.to_numpy()].tolist(), strict=True):
            found.setdefault(position, batch[index])
    return found


def _unindent_quoted_exceptions(messages: pa.Array, frame: Mask) -> pa.Array:
    """pip and CMake indent a child's whole traceback. Its exception still stands left of the last frame."""
    if not frame.any():
        return messages
    indent = np.asarray(pc.find_substring_regex(messages, r"\S"))
    ends_frames = np.zeros(len(messages), bool)
    for distance in range(1, LOOK_BEHIND + 1):
        outdented = indent[distance:] == indent[:-distance] - _FRAME_INDENT
        ends_frames[distance:] |= frame[:-distance] & outdented
    quoted = ends_frames & (indent > 0)
    return pc.replace_with_mask(messages, quoted, pc.utf8_ltrim_whitespace(messages.filter(quoted)))


def _rules_by_message(texts: pa.Array, messages: pa.Array, exception: Mask) -> dict[int, Rule]:
    """Outside an exception, a line's level decides whether a broad rule applies, or any is needed."""
    rules = built_in_rules()
    found = first_rules(messages, [rule for rule in rules.causes if not (rule.in_source or rule.in_frame)])
    logged = dict.fromkeys(np.flatnonzero(matches(texts, _ERROR_LEVEL) & ~exception).tolist(), _LOGGED_ERROR)
    routine = matches(texts, rules.excusing("fallback")) & ~exception
    broad = (Rank.FALLBACK, Rank.RELAY)
    return {at: rule for at, rule in (logged | found).items() if not (routine[at] and rule.rank in broad)}


def _rules_by_last_frame(messages: pa.Array, frame: Mask, exceptions: Sequence[int]) -> dict[int, Rule]:
    """Between the frame and its exception stand at most a line of source and one of carets."""
    frames = {
        at: before for at in exceptions for before in range(max(at - LOOK_BEHIND, 0), at) if frame[before]
    }
    if not frames:
        return {}
    rules = [rule for rule in built_in_rules().causes if rule.in_frame]
    found = first_rules(messages.take(list(frames.values())), rules)
    return {at: found[place] for place, at in enumerate(frames) if place in found}


def _shifted(mask: Mask) -> Mask:
    """Return whether the line before each line is in the mask."""
    return np.concatenate([[False], mask])[:-1]
