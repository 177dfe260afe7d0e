"""Decide what failed in a log: models, checker rows and the job itself."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from benchlens.logs.blame import describe, root_cause
from benchlens.logs.clues import Clue, Clues
from benchlens.logs.content import is_torch_trace
from benchlens.logs.executorch import executorch_sections
from benchlens.logs.harness import harness_sections
from benchlens.logs.job_steps import JobSteps, last_output
from benchlens.logs.markers import Kind, Marker, find_markers
from benchlens.logs.notable_lines import first_rules
from benchlens.logs.origin import find_origin
from benchlens.logs.records import Analysis, Failure, Section
from benchlens.logs.rules import Rank, built_in_rules, team_rules
from benchlens.logs.tensors import read_tensors
from benchlens.logs.text import Log
from benchlens.logs.wording import last_doubt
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


def analyse(log: Log, patterns: Sequence[Pattern] = ()) -> Analysis:
    """Split a log into sections and give each failure one root cause."""
    if is_torch_trace(log.utf8):
        return Analysis(INDUCTOR, [], [], is_torch_trace=True)
    markers, in_script = find_markers(log)
    inductor = harness_sections(markers, log.line_count)
    executorch = executorch_sections(markers, log.line_count)
    sections = sorted([*inductor, *executorch], key=lambda section: section.first_line)
    job = JobSteps(log, markers, sections)
    rows = [marker for marker in markers if marker.kind == Kind.CHECKER]

    spans = [section.lines for section in sections if not section.passed or section.stage == Stage.DEVICE]
    spans += [*job.spans(sections), *(range(row.line, row.line + 1) for row in rows)]
    clues = Clues(log, spans, in_script, team_rules(patterns))

    failures = list(filter(None, (_section_failure(log, section, clues) for section in sections)))
    judged = {failure.section.first_line: failure.section for failure in failures if failure.section}
    sections = [judged.get(section.first_line, section) for section in sections]
    failures += _checker_failures(log, rows, sections, clues)
    if clue := job.cause(sections, clues):
        failures.append(describe(log, clue, clue.stage, None, None))
    failures.sort(key=lambda failure: failure.line)
    project = EXECUTORCH if executorch else INDUCTOR if job.benchmark_lines else _guess_project(log)
    has_tensors = any(marker.kind == Kind.TENSOR for marker in markers)
    bad_tensor = find_origin(read_tensors(log)) if has_tensors else None
    doubt = None if failures or job.shows_outcome else last_doubt(log)
    return Analysis(project, sections, failures, has_tensors, bad_tensor, doubt=doubt)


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
        clue = root_cause(found) or _result_as_clue(log, section)
    earlier = (clue.stage, section.stage) in ((Stage.LOAD, Stage.DEVICE), (Stage.EAGER, Stage.ACCURACY))
    return describe(log, clue, clue.stage if earlier else section.stage, section, section.model)


def _load_failure(log: Log, section: Section, clues: Clues) -> Failure | None:
    """The benchmark app records a model that does not load as a result, so its test still passes."""
    clue = root_cause([clue for clue in clues.within(section.lines) if clue.stage == Stage.LOAD])
    if clue is None:
        return None
    failure = describe(log, clue, Stage.LOAD, replace(section, passed=False, result="failed"), section.model)
    return failure if re.search(_PROJECT_SIGNS[EXECUTORCH], failure.text) else None  # logcat is noisy


def _result_as_clue(log: Log, section: Section) -> Clue:
    """A result word that is glued to other output names a cause as it does on a line of its own."""
    rule = first_rules(pa.array([section.result]), built_in_rules().causes).get(0)
    line = section.result_line or section.first_line
    return Clue(line, rule) if rule else last_output(log, line)


def _consistent_with(section: Section, clue: Clue) -> Clue | None:
    """Drop a clue that the section's result rules out, such as an exception in a mere mismatch."""
    rule = clue.rule
    if clue.rank == Rank.TEAM or clue.line == section.result_line:
        return clue
    if section.result in _SELF_EXPLAINING:
        return None
    if section.result.startswith(_MISMATCHES):
        return clue if rule and rule.stage == Stage.ACCURACY and not clue.chain else None
    if rule and rule.stage == Stage.EAGER and rule.rank == Rank.GENERAL and section.stage != Stage.EAGER:
        return (
            replace(clue, rule=None) if clue.chain else None
        )  # the eager run worked, so this is no eager fault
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
        clue = clue or Clue(line, None)
        earlier = (s for s in reversed(sections) if s.model == model and s.first_line < line)
        yield describe(log, clue, clue.stage, next(earlier, None), model)


def _guess_project(log: Log) -> str:
    return next((project for project, signs in _PROJECT_SIGNS.items() if log.matching(signs).size), "")
