"""Find the lines that may explain a failure: exceptions and matches of a rule, unless known as harmless."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchlens.logs.notable_lines import LOOK_BEHIND, NotableLine, notable_lines
from benchlens.logs.rules import NO_RULE, Rank, Rule, built_in_rules
from benchlens.logs.text import Log, Mask, matches
from benchlens.table import Stage

_RELAYED = replace(NO_RULE, rank=Rank.RELAY)


@dataclass(frozen=True)
class Clue:
    line: int
    rule: Rule | None
    chain: int | None = None  # for an exception: the line where its chain of tracebacks begins
    excused: bool = False  # it follows a harmless message, so it counts only when nothing else does

    @property
    def rank(self) -> Rank:
        return self.rule.rank if self.rule else Rank.FALLBACK

    @property
    def stage(self) -> Stage:
        return (self.rule and self.rule.stage) or Stage.JOB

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
        numbers = np.flatnonzero(wanted[:-1] & ~in_script)
        notable: list[NotableLine] = []
        of_team: list[Clue] = []
        self._allowed: list[int] = []
        for start, stop in log.batches(numbers):
            batch, first = numbers[max(start - LOOK_BEHIND, 0) : stop], numbers[start]
            texts, own = log.take(batch), batch >= first
            notable += [line for line in notable_lines(batch, texts, starts[batch]) if line.number >= first]
            for rule in team:
                of_team += [Clue(line, rule) for line in batch[own & matches(texts, rule.regex)].tolist()]
            self._allowed += batch[own & matches(texts, built_in_rules().excusing("step"))].tolist()
        self._clues = sorted([*_built_in_clues(notable), *of_team], key=lambda clue: clue.line)
        self._lines = [clue.line for clue in self._clues]

    def within(self, span: range, *, excused: bool = False) -> list[Clue]:
        found = self._clues[bisect_left(self._lines, span.start) : bisect_left(self._lines, span.stop)]
        return [clue for clue in found if excused or not clue.excused]

    def allowed_to_fail(self, span: range) -> bool:
        return any(line in span for line in self._allowed)


def _built_in_clues(lines: Iterable[NotableLine]) -> Iterator[Clue]:
    chain = _Chain()
    for line in lines:
        if line.starts_span:
            yield from chain.cut_off()
            chain = _Chain()
        if line.excuses_traceback:
            chain.excused_at, chain.excuse_goes_on = line.number, line.goes_on
        if line.links_tracebacks:
            chain.linked = True
        elif line.opens_traceback:
            chain.enter(line.number, ignored=line.ignored)
        elif line.is_exception or (line.may_be_exception and chain.in_frames):
            chain.raise_at(line.number)
            if not line.ignored:
                yield _exception_clue(line, chain)
        elif line.rule and not line.ignored and not (chain.in_frames and line.indented):
            yield Clue(line.number, line.rule, excused=chain.covers(line.number))
    yield from chain.cut_off()


def _exception_clue(line: NotableLine, chain: "_Chain") -> Clue:
    rule = line.source_rule or line.rule
    if line.relays_failure and (rule is None or rule.rank >= Rank.FALLBACK):
        return Clue(line.number, replace(rule or NO_RULE, rank=Rank.RELAY), excused=chain.excused)
    return Clue(line.number, rule, chain.first_line, chain.excused)


@dataclass
class _Chain:
    """Where the reader is in a chain of tracebacks, and whether a harmless message introduced it."""

    first_line: int = 0
    in_frames: bool = False
    linked: bool = False
    excused: bool = False
    excused_at: int | None = None
    excuse_goes_on: bool = False
    raised_at: int = 0
    header: int | None = None

    def enter(self, line: int, *, ignored: bool) -> None:
        self.header = None if ignored else line
        if not self.linked:
            self.first_line, self.excused = line, self._introduced(line)
        self.in_frames, self.linked = True, False

    def raise_at(self, line: int) -> None:
        if not self.in_frames and line > self.raised_at + 1:  # one without a traceback
            self.excused = self._introduced(line)
        self.first_line = self.first_line or line
        self.in_frames, self.raised_at = False, line

    def cut_off(self) -> list[Clue]:
        """Return the header of a traceback that never reached its exception."""
        return [Clue(self.header, _RELAYED, excused=self.excused)] if self.in_frames and self.header else []

    def covers(self, line: int) -> bool:
        """Whether this line carries on a harmless message, or the exception that it introduced."""
        in_message = self._introduced(line) and self.excuse_goes_on
        return in_message or (self.excused and line == self.raised_at + 1)

    def _introduced(self, line: int) -> bool:
        return self.excused_at == line - 1
