"""Find the lines that may explain a failure: exceptions and matches of a rule, unless known as harmless.

Arrow picks out the few lines that matter. `_Reader` then follows them in order, as a person reads tracebacks.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchlens.logs.markers import MODEL_BANNER
from benchlens.logs.rules import NO_RULE, UNCLASSIFIED, Rank, Rule, built_in_rules, first_rules
from benchlens.logs.text import Log, Mask, Numbers, change_matching, matches, remove, shorten
from benchlens.table import Stage

# What loggers and launchers put before a message, and the banner that shared its line in early 2023.
_PROCESS = r"\(\S+ pid=\d+[^)]*\)|\[(?:rank|default)\d+\]:"
_LAUNCHER = rf"^(?:{MODEL_BANNER} +)?(?:##\[error\]|(?:(?:{_PROCESS}) ?)*)"
_DATED = r" \d\d-\d\d [\d:.]+ \[\S+\] ?"
PREFIX = (
    rf"{_LAUNCHER}(?:[DIWEFV]\d{{4}} [\d:.]+ +\d+ \S+:\d+\] ?(?:\[[\d/_!]+\] ?)?|[A-Z]+{_DATED}"
    r"|\[\d{4}-[\d :,-]+\] (?:\[[\d/_]+\] )?[\w.]+: \[[A-Z]+\] ?|(?:ERROR|CRITICAL):[\w.]+:"
    r"|(?:  )+\| |E {3,})?"  # the margins of an exception group's members, and of pytest's exceptions
)
_MAY_HAVE_PREFIX = rf"^(?:[\[(#]|[A-Z]\d{{4}} |[A-Z]{{4}}| +\| |E   |{MODEL_BANNER})"
_MILD = r"(?:WARNING|INFO|DEBUG)"
WARNING = rf"{_LAUNCHER}(?:[DIWV]\d{{4}} |\[\d{{4}}-.*: \[{_MILD}\]|{_MILD}{_DATED})"
_ERROR_LEVEL = (
    r"(?:^|: ?)\[?[EF]\d{3,4} \d\d:\d\d:\S+ .*\] +\S|\[[EF] \w+\.cpp:|^(?:ERROR|CRITICAL):[\w.]+:\S"
    rf"|^E [\d:.]+ executorch:|{_LAUNCHER}ERROR{_DATED} *\S"
)
# Work that has gone well: a model's run, a search for a kernel, or a step of training.
PROGRESS = (
    r"PyTorchObserver |Model executed|AUTOTUNE benchmarking takes|(?i:\b(?:step|iter|epoch).*\bloss\W+\d)"
)
_HEADER = re.compile(r"^Traceback \(most recent call last\)|Traceback \(most recent call last\):\s*$")
_LINK = re.compile(r"^\s*(?:The above exception was the direct cause|During handling of the above exception)")
_FRAME = re.compile(r'^\s+File "')
_WORKER_FRAME = re.compile(r'(?:threading|multiprocessing.process)\.py", line \d+, in run$')
_EXCEPTION = re.compile(
    r"^\s*(?:(?:[a-z_]\w*\.)+_?[A-Z]\w*: |[\w.]*[a-zA-Z](?:Error|Exception)(?::|$)|Exception: )"
)
_ANY_NAME = re.compile(r"\s*[A-Za-z_][\w.]*(?::|$)")  # it is an exception when it ends a traceback
_DEATHS = (Rank.WRAPPER, Rank.SIGNAL)
_LONGEST_FRAME = 12  # lines, up to the exception
# These only pass on the failure of a process whose own traceback came first.
_RELAY = re.compile(
    r"CalledProcessError|ChildFailedError|^SystemExit|^EOFError$|Error: Command .* failed with exit code"
    r"|gloo.*(?:closed|reset) by peer"
    r"|(?i:\b(?:see|check)\b.{0,30}\b(?:root cause|stack ?trace|above)\b|(?:engine|actor)(?:dead|died)error"
    r"|(?:worker|engine|process).{0,60}\b(?:died|exited unexpectedly|failed to start|terminated with exit))"
)


@dataclass(frozen=True)
class Clue:
    line: int
    rule: Rule = NO_RULE
    chain: int | None = None  # for an exception: the line where its chain of tracebacks begins
    excused: bool = False  # it seems to have been handled, so it counts only when nothing else does
    process: str = ""  # of an exception, where a launcher says which

    @property
    def rank(self) -> Rank:
        return self.rule.rank

    @property
    def stage(self) -> Stage:
        return self.rule.stage or Stage.JOB

    @property
    def is_weak(self) -> bool:
        """Whether a healthy run might print it too, or it only echoes another failure."""
        return self.rank == Rank.RELAY or (self.rank == Rank.FALLBACK and self.chain is None)


class Clues:
    """The clues in some spans of a log. Reading many spans at once keeps the work in Arrow."""

    def __init__(self, log: Log, spans: Iterable[range], in_script: Mask, team: Sequence[Rule]) -> None:
        wanted, starts = np.zeros((2, log.line_count + 2), bool)
        for span in spans:
            wanted[span.start : span.stop] = starts[span.start] = True
        numbers, span_of = np.flatnonzero(wanted[:-1] & ~in_script), np.cumsum(starts)
        texts = log.texts.take(numbers - 1)
        found = [Clue(line, rule) for rule in team for line in numbers[matches(texts, rule.regex)].tolist()]
        for _, lines in groupby(_notable_lines(log, numbers, texts), lambda line: span_of[line.number]):
            found += _Reader().read(lines)
        self._clues = sorted(found, key=lambda clue: clue.line)

    def within(self, span: range, *, excused: bool = False) -> list[Clue]:
        first, stop = (
            bisect_left(self._clues, at, key=lambda one: one.line) for at in (span.start, span.stop)
        )
        return [clue for clue in self._clues[first:stop] if excused or not clue.excused]


class _Line(NamedTuple):
    number: int
    message: str  # without a logger's prefix
    process: str
    rule: Rule | None
    code_rule: Rule | None  # if it is a traceback's frame or source, this names the exception below
    is_excuse: bool  # a harmless message, which may introduce a traceback
    ignored: bool
    routine: bool  # below the level of errors, so no broad rule applies
    at_error_level: bool
    is_progress: bool

    @property
    def indent(self) -> int:
        return len(self.message) - len(self.message.lstrip())


def _notable_lines(log: Log, numbers: Numbers, texts: pa.Array) -> Iterator[_Line]:
    rules = built_in_rules()
    messages = change_matching(texts, _MAY_HAVE_PREFIX, lambda lines: remove(lines, PREFIX))
    # pip and CMake indent a child's whole traceback.
    unindented = change_matching(messages, rf"^\s{_EXCEPTION.pattern[1:]}", pc.utf8_ltrim_whitespace)
    is_frame = matches(messages, _FRAME.pattern)
    of_messages = [rule for rule in rules.causes if not (rule.in_source or rule.in_frame)]
    found = first_rules(pc.if_else(is_frame, "", unindented), of_messages)
    is_excuse, at_error_level = matches(texts, rules.excusing("traceback")), matches(texts, _ERROR_LEVEL)
    of_traceback = matches(messages, "|".join(part.pattern for part in (_HEADER, _LINK, _EXCEPTION)))
    notable = is_excuse | at_error_level | of_traceback
    notable[list(found)] = True
    notable[np.add.outer(np.flatnonzero(is_frame), np.arange(_LONGEST_FRAME)).clip(max=len(texts) - 1)] = True
    is_progress = matches(texts, PROGRESS)
    progress = np.flatnonzero(is_progress)  # only the first after an error matters
    notable[progress[np.diff(np.cumsum(at_error_level)[progress], prepend=0) > 0]] = True

    places = np.flatnonzero(notable)
    texts, messages = texts.take(places), messages.take(places)
    of_code = first_rules(messages, [rule for rule in rules.causes if rule.in_source or rule.in_frame])
    ignored = is_excuse[places] | matches(texts, WARNING) | matches(messages, rules.excusing("line", "step"))
    routine = matches(texts, rules.excusing("fallback"))
    flags = is_excuse[places], ignored, routine, at_error_level[places], is_progress[places]
    processes = pc.extract_regex(log.raw.take(numbers[places] - 1), f"(?P<tag>{_PROCESS})").field(0)
    by_rule = map(found.get, places.tolist()), map(of_code.get, range(len(places)))
    return map(_Line, numbers[places].tolist(), shorten(messages), processes.to_pylist(), *by_rule, *flags)


class _Reader:
    """Knows where it is in a chain of tracebacks, and whether a harmless message introduced the chain."""

    def __init__(self) -> None:
        self.clues: list[Clue] = []
        self.chain = self.raised_at = self.frame_end = 0  # line numbers
        self.linked = self.excused = self.in_worker = False
        self.process = ""
        self.logged: list[int] = []  # places in `clues` of errors that their process may yet get over
        self.excuse: _Line | None = None
        self.header: _Line | None = None  # of a traceback that has yet to reach its exception
        self.frame: _Line | None = None  # the frame that goes on up to the line before this one
        self.source_rule: Rule | None = None

    def read(self, lines: Iterable[_Line]) -> list[Clue]:
        for line in lines:
            self.frame = self.frame if line.number == self.frame_end + 1 else None
            count = len(self.clues)
            self._read(line)
            self._forgive(line, self.clues[count:])
            self.excuse = line if line.is_excuse else None
        if self.header and not self.header.ignored:  # the traceback is cut off
            self.clues.append(Clue(self.header.number, replace(NO_RULE, rank=Rank.RELAY), None, self.excused))
        return self.clues

    def _read(self, line: _Line) -> None:
        introduced = self.excuse is not None and self.excuse.number == line.number - 1
        if _LINK.match(line.message):
            self.linked = True
        elif _HEADER.search(line.message):
            # The error that directly follows a worker's comes of waiting for it, so they are one chain.
            if not (self.linked or (self.in_worker and line.number == self.raised_at + 1)):
                self.chain, self.process = line.number, line.process
                self.excused = introduced or line.is_excuse
            self.header, self.linked, self.in_worker = line, False, False
        elif _FRAME.match(line.message):
            self.frame, self.frame_end, self.source_rule = line, line.number, None
            self.in_worker |= bool(_WORKER_FRAME.search(line.message))
        elif self.frame and line.indent >= self.frame.indent:  # its source, or carets below that
            self.frame_end = line.number
            if line.code_rule and line.code_rule.in_source:
                self.source_rule = line.code_rule
        elif self._is_exception(line):
            if not self.header and line.number > self.raised_at + 1:
                self.excused = introduced
            self.chain, self.raised_at, self.header = self.chain or line.number, line.number, None
            if not line.ignored:
                self.clues.append(self._exception(line))
        elif (line.rule or line.at_error_level) and not line.ignored:
            # It may carry on a harmless message, or the exception that one introduced.
            goes_on = introduced and self.excuse is not None and self.excuse.message.rstrip().endswith(":")
            excused = goes_on or (self.excused and line.number == self.raised_at + 1)
            clue = Clue(line.number, line.rule or NO_RULE, excused=excused)
            if not (line.routine and clue.is_weak):
                self.clues.append(clue)

    def _forgive(self, line: _Line, new: list[Clue]) -> None:
        """A logged error was handled if work goes well after it, and no process dies in between."""
        if any(clue.rank in _DEATHS or (clue.chain and not line.at_error_level) for clue in new):
            self.logged = []
        elif new and line.at_error_level and new[0].stage != Stage.LOAD:
            self.logged.append(len(self.clues) - 1)
        while line.is_progress and not new and self.logged:
            at = self.logged.pop()
            self.clues[at] = replace(self.clues[at], excused=True)

    def _is_exception(self, line: _Line) -> bool:
        if self.header and self.frame:
            return bool(_ANY_NAME.match(line.message))
        return bool((self.frame or not line.indent) and _EXCEPTION.match(line.message))

    def _exception(self, line: _Line) -> Clue:
        rule = (self.frame and self.source_rule) or line.rule or NO_RULE
        if rule.rank >= Rank.FALLBACK and _RELAY.search(line.message.lstrip()):
            return Clue(line.number, replace(rule, rank=Rank.RELAY), excused=self.excused)
        if rule.cause == UNCLASSIFIED and self.frame:
            rule = self.frame.code_rule or rule
        return Clue(line.number, rule, self.chain, self.excused, self.process)
