"""Decide whether the job itself failed, apart from its models, and at which line."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchlens.logs.blame import root_cause
from benchlens.logs.clues import Clue, Clues
from benchlens.logs.markers import Kind, Marker
from benchlens.logs.records import Section
from benchlens.logs.rules import BY_WORDING, Rank
from benchlens.logs.text import Log
from benchlens.logs.wording import trouble_at_the_end
from benchlens.table import Stage

_LINES_BEFORE_EXIT = 20
_NOT_OUTPUT = ("##[error]Process completed", "Error: Process completed", "##[end", "+")


@dataclass(frozen=True)
class _Step:
    """One step of a CI job. A log that marks no steps is a single one."""

    span: range
    error_line: int | None
    finished: bool  # false at the end of a log that does not say how it ended


class JobSteps:
    def __init__(self, log: Log, markers: list[Marker], sections: list[Section]) -> None:
        self._log = log
        of_harness = (Kind.LAUNCH, Kind.CHECKER, Kind.SUMMARY)
        self.benchmark_lines = [marker.line for marker in markers if marker.kind in of_harness]
        self.benchmark_lines += [section.first_line for section in sections]
        self._last_benchmark = max(self.benchmark_lines, default=0)
        self._last_success = max((one.line for one in markers if one.kind == Kind.SUCCESS), default=0)
        steps = list(_steps(markers, log.line_count))
        has_tensors = any(marker.kind == Kind.TENSOR for marker in markers)
        has_verdict = sections[-1].passed is not None if sections else self._last_benchmark
        self.shows_outcome = has_verdict or self._last_success or steps[-1].finished or has_tensors
        # A script can swallow the benchmark's exit code, so its step is read even if CI calls it a success.
        self._suspects = [
            step
            for step in steps
            if step.span.stop > self._last_benchmark
            and (step.error_line or not step.finished or self._last_benchmark in step.span)
        ]

    def spans(self, sections: list[Section]) -> list[range]:
        return [self._after_last_model(step, sections) for step in self._suspects]

    def cause(self, sections: list[Section], clues: Clues) -> Clue | None:
        """Blame the first step that really failed. What fails after it is a consequence."""
        unexplained = None
        for step in self._suspects:
            span = self._after_last_model(step, sections)
            benchmarked = self._last_benchmark in step.span
            if not benchmarked and clues.allowed_to_fail(span):
                continue
            found = [clue for clue in clues.within(span) if clue.rank != Rank.STATUS]
            if self.benchmark_lines and not benchmarked:
                # Many steps after the benchmarks may fail freely. Only a fault of CI itself loses results.
                found = [clue for clue in found if _is_fault_of_ci(clue)]
            explained = benchmarked and _models_explain(step, sections, clues)
            succeeded = step.finished and not step.error_line
            weak_until = span.stop if explained or succeeded else self._last_success
            if clue := root_cause([clue for clue in found if not clue.is_weak or clue.line > weak_until]):
                return clue
            if step.error_line and benchmarked:
                return None if explained else last_output(self._log, step.error_line)
            if step.error_line and not self.benchmark_lines:
                unexplained = unexplained or step.error_line
        if unexplained:
            return last_output(self._log, unexplained)
        if self.shows_outcome or (sections and clues.within(sections[-1].lines)):
            return None
        line = trouble_at_the_end(self._log)
        return Clue(line, BY_WORDING) if line and line >= self._last_benchmark else None

    def _after_last_model(self, step: _Step, sections: list[Section]) -> range:
        """Return the step's lines after its last model. The job carried on after any earlier error."""
        ends = [
            (section.result_line or section.last_line) + 1 if section.passed else section.last_line + 1
            for section in sections[-1:]
            if section.passed is not None
        ]
        return range(max([step.span.start, self._last_benchmark, *ends]), step.span.stop)


def last_output(log: Log, line: int) -> Clue:
    """Return this line or, when it only gives an exit code, the last line of output before it."""
    for earlier in reversed(log.window(line - _LINES_BEFORE_EXIT, line)):
        if earlier.text.strip() and not earlier.text.startswith(_NOT_OUTPUT):
            return Clue(earlier.number, None)
    return Clue(line, None)


def _steps(markers: list[Marker], line_count: int) -> Iterator[_Step]:
    first, error, cleaning_up = 1, None, False
    for line, kind, fields in markers:
        if kind == Kind.ERROR:
            error = error or line
        elif kind == Kind.STEP:
            yield _Step(range(first, line), error, finished=True)
            first, error, cleaning_up = line, None, cleaning_up or not fields[0]
    yield _Step(range(first, line_count + 1), error, finished=cleaning_up)


def _is_fault_of_ci(clue: Clue) -> bool:
    return clue.rank == Rank.TEAM or (clue.rule is not None and clue.rule.stage == Stage.JOB)


def _models_explain(step: _Step, sections: list[Section], clues: Clues) -> bool:
    """Whether a model's failure or a checker's verdict is why the step failed."""
    failed = any(section.passed is False and section.first_line >= step.span.start for section in sections)
    return failed or any(clue.rank == Rank.STATUS for clue in clues.within(step.span))
