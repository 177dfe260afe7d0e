"""Decide what failed in a log: models, checker rows and the job itself."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from benchlens.logs.blame import describe, last_doubt, root_cause, trouble_at_the_end, was_survived
from benchlens.logs.clues import Clue, Clues
from benchlens.logs.executorch import executorch_sections
from benchlens.logs.harness import harness_sections
from benchlens.logs.markers import Kind, Marker, find_markers
from benchlens.logs.records import Analysis, Failure, Section
from benchlens.logs.rules import NO_RULE, Rank, Rule, built_in_rules, first_rules
from benchlens.logs.tensors import Finding, find_origin, read_tensors
from benchlens.logs.text import Log
from benchlens.settings import Pattern
from benchlens.table import EXECUTORCH, INDUCTOR, Stage

_PROJECT_SIGNS = {
    EXECUTORCH: r"executorch:\w+\.\w+:\d|[A-Z] ExecuTorch ?:|Qnn ExecuTorch|(?:-packages|pytorch)/executorch/"
    r"|^\[\w+\.cpp:\d+\] |PyTorchObserver",
    INDUCTOR: r"torch[/.]_(?:dynamo|inductor)|benchmarks/dynamo/|before_launch"
    r"|^Complete job name: .*(?:inductor|dynamo)",
}
# With these results nothing raised, so an exception in the section was caught.
_MISMATCHES = ("fail_accuracy", "not_bitwise_equivalent", "fail_batch_invariance")
_SELF_EXPLAINING = ("timeout", "TIMEOUT", "eager_two_runs_differ")
# TORCH_TRACE writes a record of each compilation, which quotes errors that Dynamo handled.
_TORCH_TRACE = re.compile(rb'V\d{4} [\d:.]+ +\d+ \S+:\d+\] \{"')
_LINES_BEFORE_EXIT = 20
_NOT_OUTPUT = ("##[error]Process completed", "Error: Process completed", "##[end", "+")


def analyse(log: Log, patterns: Sequence[Pattern] = ()) -> Analysis:
    """Split a log into sections and give each failure one root cause."""
    if _TORCH_TRACE.match(log.data):
        return Analysis(INDUCTOR, is_torch_trace=True)
    markers, in_script = find_markers(log)
    inductor = harness_sections(markers, log.line_count)
    executorch = executorch_sections(markers, log.line_count)
    sections = sorted([*inductor, *executorch], key=lambda section: section.first_line)
    job = _Job(log, markers, sections)
    rows = [marker for marker in markers if marker.kind == Kind.CHECKER]

    spans = [section.lines for section in sections if not section.passed or section.stage == Stage.DEVICE]
    spans += [job.after_last_model(step, sections) for step in job.suspects]
    spans += [range(row.line, row.line + 1) for row in rows]
    clues = Clues(log, spans, in_script, [Rule(**one.model_dump(), rank=Rank.TEAM) for one in patterns])

    failures = list(filter(None, (_section_failure(log, section, clues) for section in sections)))
    judged = {failure.section.first_line: failure.section for failure in failures if failure.section}
    sections = [judged.get(section.first_line, section) for section in sections]
    failures += _checker_failures(log, rows, sections, clues)
    doubt = None if failures or job.shows_outcome else last_doubt(log)
    if clue := job.cause(sections, clues):
        if not job.last_benchmark and was_survived(log, clues.within(log.numbers)):
            doubt = clue.line
        else:
            failures.append(describe(log, clue, clue.stage, None, None))
    failures.sort(key=lambda failure: failure.line)
    by_signs = (project for project, signs in _PROJECT_SIGNS.items() if log.matching(signs).size)
    project = EXECUTORCH if executorch else INDUCTOR if job.last_benchmark else next(by_signs, "")
    return Analysis(
        project, sections, failures, dict(_tensors(log, markers, sections)), doubt=None if failures else doubt
    )


def _tensors(
    log: Log, markers: list[Marker], sections: list[Section]
) -> Iterator[tuple[int, Finding | None]]:
    """Read each model's statistics apart. Those outside every model's run are read together."""
    seen: list[range] = []
    for line, kind, _ in markers:
        if kind == Kind.TENSOR and not (seen and line in seen[-1]):
            own = (section.lines for section in sections if line in section.lines)
            stop = next((one.first_line for one in sections if one.first_line > line), log.line_count + 1)
            seen.append(next(own, range(seen[-1].stop if seen else 1, stop)))
            yield line, find_origin(read_tensors(log, seen[-1]))


def _section_failure(log: Log, section: Section, clues: Clues) -> Failure | None:
    if section.passed:
        return _load_failure(log, section, clues) if section.stage == Stage.DEVICE else None
    seen = (_consistent_with(section, clue) for clue in clues.within(section.lines, excused=True))
    found = [clue for clue in seen if clue]
    counted = [clue for clue in found if not clue.excused]
    clue = root_cause(counted)
    if section.passed is None:
        # With no verdict, only an error shows that it failed. The job may have been cut short instead.
        if clue is None or clue.rank in (Rank.FATAL, Rank.STATUS):
            return None
        if all(one.rank == Rank.FALLBACK and one.is_weak for one in counted):
            return None
        section = replace(section, passed=False)
    if clue is None or clue.rank == Rank.RELAY:
        # A result word that is glued to other output names a cause as it does on a line of its own.
        rule = first_rules(pa.array([section.result]), built_in_rules().causes).get(0)
        line = section.result_line or section.first_line
        clue = root_cause(found) or (Clue(line, rule) if rule else _last_output(log, line))
    earlier = (clue.stage, section.stage) in ((Stage.LOAD, Stage.DEVICE), (Stage.EAGER, Stage.ACCURACY))
    return describe(log, clue, clue.stage if earlier else section.stage, section, section.model)


def _load_failure(log: Log, section: Section, clues: Clues) -> Failure | None:
    """The benchmark app records a model that does not load as a result, so its test still passes."""
    clue = root_cause([clue for clue in clues.within(section.lines) if clue.stage == Stage.LOAD])
    if clue is None:
        return None
    failure = describe(log, clue, Stage.LOAD, replace(section, passed=False, result="failed"), section.model)
    return failure if re.search(_PROJECT_SIGNS[EXECUTORCH], failure.text) else None  # logcat is noisy


def _consistent_with(section: Section, clue: Clue) -> Clue | None:
    """Drop a clue that the section's result rules out, such as an exception in a mere mismatch."""
    rule = clue.rule
    if clue.rank == Rank.TEAM or clue.line == section.result_line:
        return clue
    if section.result in _SELF_EXPLAINING:
        return None
    if section.result.startswith(_MISMATCHES):
        return clue if rule.stage == Stage.ACCURACY and not clue.chain else None
    if rule.stage == Stage.EAGER and rule.rank == Rank.GENERAL and section.stage != Stage.EAGER:
        # The eager run worked, so this is no eager fault.
        return replace(clue, rule=NO_RULE) if clue.chain else None
    return clue


def _checker_failures(
    log: Log, rows: list[Marker], sections: list[Section], clues: Clues
) -> Iterator[Failure]:
    explained = {section.model for section in sections if section.passed is False}
    for line, _, (model,) in rows:
        if model in explained:
            continue
        explained.add(model)
        clue = root_cause([clue for clue in clues.within(range(line, line + 1)) if clue.rank != Rank.TEAM])
        clue = clue or Clue(line)
        earlier = (s for s in reversed(sections) if s.model == model and s.first_line < line)
        yield describe(log, clue, clue.stage, next(earlier, None), model)


class _Step(NamedTuple):
    """One step of a CI job. A log that marks no steps is a single one."""

    span: range
    error_line: int | None
    finished: bool  # false at the end of a log that does not say how it ended


class _Job:
    """Decides whether the job itself failed, apart from its models, and at which line."""

    def __init__(self, log: Log, markers: list[Marker], sections: list[Section]) -> None:
        self._log = log
        last = {marker.kind: marker.line for marker in markers}
        of_harness = [last.get(kind, 0) for kind in (Kind.LAUNCH, Kind.CHECKER, Kind.SUMMARY)]
        self.last_benchmark = max([*of_harness, *(section.first_line for section in sections)])
        self._last_success = last.get(Kind.SUCCESS, 0)
        steps = list(_steps(markers, log.line_count))
        has_verdict = sections[-1].passed is not None if sections else self.last_benchmark
        self.shows_outcome = has_verdict or self._last_success or steps[-1].finished or Kind.TENSOR in last
        # A script can swallow the benchmark's exit code, so its step is read even if CI calls it a success.
        self.suspects = [
            step
            for step in steps
            if step.span.stop > self.last_benchmark
            and (step.error_line or not step.finished or self.last_benchmark in step.span)
        ]

    def cause(self, sections: list[Section], clues: Clues) -> Clue | None:
        """Blame the first step that really failed. What fails after it is a consequence."""
        unexplained = None
        for step in self.suspects:
            span = self.after_last_model(step, sections)
            benchmarked = self.last_benchmark in step.span
            if not benchmarked and self._log.matching(built_in_rules().excusing("step"), span).size:
                continue
            found = [clue for clue in clues.within(span) if clue.rank != Rank.STATUS]
            if self.last_benchmark and not benchmarked:
                # Many steps after the benchmarks may fail freely. Only a fault of CI itself loses results.
                found = [clue for clue in found if clue.rank == Rank.TEAM or clue.rule.stage == Stage.JOB]
            # A model's failure or a checker's verdict may be why the step failed.
            failed = any(one.passed is False and one.first_line >= step.span.start for one in sections)
            explained = benchmarked and (
                failed or any(c.rank == Rank.STATUS for c in clues.within(step.span))
            )
            succeeded = step.finished and not step.error_line
            weak_until = span.stop if explained or succeeded else self._last_success
            if clue := root_cause([clue for clue in found if not clue.is_weak or clue.line > weak_until]):
                return clue
            if step.error_line and benchmarked:
                return None if explained else _last_output(self._log, step.error_line)
            if step.error_line and not self.last_benchmark:
                unexplained = unexplained or step.error_line
        if unexplained:
            return _last_output(self._log, unexplained)
        if self.shows_outcome or (sections and clues.within(sections[-1].lines)):
            return None
        guess = trouble_at_the_end(self._log)
        return guess if guess and guess.line >= self.last_benchmark else None

    def after_last_model(self, step: _Step, sections: list[Section]) -> range:
        """Return the step's lines after its last model. The job carried on after any earlier error."""
        ends = [
            (section.result_line or section.last_line) + 1 if section.passed else section.last_line + 1
            for section in sections[-1:]
            if section.passed is not None
        ]
        return range(max([step.span.start, self.last_benchmark, *ends]), step.span.stop)


def _last_output(log: Log, line: int) -> Clue:
    """Return this line or, when it only gives an exit code, the last line of output before it."""
    for earlier in reversed(log.window(line - _LINES_BEFORE_EXIT, line)):
        if earlier.text.strip() and not earlier.text.startswith(_NOT_OUTPUT):
            return Clue(earlier.number)
    return Clue(line)


def _steps(markers: list[Marker], line_count: int) -> Iterator[_Step]:
    first, error, cleaning_up = 1, None, False
    for line, kind, fields in markers:
        if kind == Kind.ERROR:
            error = error or line
        elif kind == Kind.STEP:
            yield _Step(range(first, line), error, finished=True)
            first, error, cleaning_up = line, None, cleaning_up or not fields[0]
    yield _Step(range(first, line_count + 1), error, finished=cleaning_up)
