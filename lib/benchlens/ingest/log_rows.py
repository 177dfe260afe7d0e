"""Rows for the failures that only a log records, such as a model whose process was killed."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from benchlens.groups import codes, distinct, first_rows, is_in
from benchlens.ingest.series_status import SEEN_IN_LOG
from benchlens.logs import Analysis, Failure, Section, Series, SeriesFinder, agrees
from benchlens.readers import NO_ROWS
from benchlens.status_codes import NOT_FAILURES
from benchlens.table import DIMENSIONS, EXECUTORCH, FAILED, INDUCTOR, OK, SCHEMA, SERIES, Stage

KNOWN_COLUMNS = [*SERIES, "status", "source"]
_CONFIG = [column for column in DIMENSIONS if column != "model"]
_BLANK = {field.name: "" for field in SCHEMA if field.type == pa.string()}


def rows_from_logs(
    analyses: Mapping[str, Analysis], known: pa.Table, project: str, overrides: Mapping[str, str]
) -> pa.Table:
    """`known` holds the run's other rows. The store drops a row that a results file makes redundant."""
    failures = [(name, *found) for name, one in analyses.items() for found in _failures(one, project)]
    if failures and project == INDUCTOR:
        # Nearly every failure has its line in a results file, and matching the others is slow.
        models = [section.model or "" for _, section, _ in failures]
        lines, _ = distinct(known.select(["model", "source"]).filter(is_in(known["model"], models)).columns)
        in_results = {(model, source.rpartition("/")[2]) for model, source in lines}
        failures = [found for found in failures if (found[1].model, found[1].output) not in in_results]
    if not failures:
        return NO_ROWS
    candidates = known.take(first_rows(codes(known.columns))).to_pylist()
    finder, rows = SeriesFinder(candidates), []
    for name, section, failure in failures:
        result = {"status": FAILED, "stage": failure.stage, "detail": SEEN_IN_LOG[section.target or ""]}
        if project == EXECUTORCH:
            found = _export_series(section, finder.of(section))
        else:
            found = _harness_series(section, analyses[name], finder, candidates)
        facts = {"model": section.model, "project": project, "source": name}
        rows += [_BLANK | series | facts | dict(overrides) | result for series in found]
    # Several logs may tell of one failure.
    once = {tuple(row[column] for column in (*SERIES, "detail")): row for row in reversed(rows)}
    return pa.Table.from_pylist(list(once.values()), SCHEMA)


def _failures(analysis: Analysis, project: str) -> Iterator[tuple[Section, Failure]]:
    """Yield the failures that can make a series fail. A model that passed on a retry has not failed."""
    passed = {section.identity for section in analysis.sections if section.passed}
    for failure in analysis.failures:
        section = failure.section
        if section is None or failure.model is None or section.result in NOT_FAILURES:
            continue
        # A device log does not name its phone, so only an export, which fails for all of them, adds a row.
        counts = section.stage == Stage.EXPORT if project == EXECUTORCH else section.stage != Stage.DEVICE
        if counts and section.identity not in passed:
            yield section, failure


def _export_series(section: Section, tied: list[Series]) -> list[dict[str, Any]]:
    if any(series["status"] == OK for series in tied):
        return []
    return _configs(tied) or [section.series | {"mode": "inference"}]


def _harness_series(
    section: Section, analysis: Analysis, finder: SeriesFinder, known: list[Series]
) -> list[dict[str, Any]]:
    """Return the one config in which the model failed: that of its own rows, its results file or its log."""
    if own := _configs(finder.of(section)):
        return own if len(own) == 1 else []  # its results speak for it
    stated = section.series
    same_file = _configs(filter(section.wrote, known))
    beside = (series for other in analysis.sections for series in finder.of(other))
    same_log = _configs(series for series in beside if agrees(stated, series))
    same_run = [] if section.output else _configs(series for series in known if agrees(stated, series))
    unambiguous = (found for found in (same_file, same_log, same_run) if len(found) == 1)
    return next(unambiguous, [stated])


def _configs(rows: Iterable[Series]) -> list[dict[str, Any]]:
    found = dict.fromkeys(tuple(row[column] for column in _CONFIG) for row in rows)
    return [dict(zip(_CONFIG, values, strict=True)) for values in found]
