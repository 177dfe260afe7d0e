"""Split what was read into runs, and write each with its logs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchlens.history import Context
from benchlens.ingest.log_rows import KNOWN_COLUMNS, rows_from_logs
from benchlens.ingest.report import replacement_sentences
from benchlens.ingest.run_updates import Attempts, Written, add_to_run, changed_attempts, first_attempts
from benchlens.ingest.stored_names import StoredNames
from benchlens.logs import Analysis, keep_analysis
from benchlens.readers import LogFile, Options, Reading, codes, first_rows
from benchlens.store.base import Provenance, Run, RunName, SourceFile, StoredLog
from benchlens.store.batch import Batch
from benchlens.table import DEFAULT_PROJECT, RUN, RUN_KEY, SCHEMA

_MOST_ROWS_AT_ONCE = 200_000  # preparing all runs of a file doubles its memory


class Delivered(NamedTuple):
    files: list[SourceFile]
    runs: set[RunName]
    written: list[Written]


@dataclass
class _Delivery:
    """What one reading holds for one run."""

    facts: dict[str, Any]
    rows: pa.Table
    if_new: Attempts | None = None
    logs: list[tuple[LogFile, Analysis]] = field(default_factory=list)


_Deliveries = dict[tuple[Any, ...], _Delivery]  # by RUN_KEY


class Analysed(NamedTuple):
    reading: Reading
    analyses: Sequence[Analysis]  # those of its logs, in their order


class Prepared(NamedTuple):
    reading: Reading
    analyses: Sequence[Analysis]
    deliveries: _Deliveries


def prepare(readings: Sequence[Analysed]) -> list[Prepared]:
    """Do all that needs no store, so that it can go on while another run is written."""
    prepared = [Prepared(*one, _split(one.reading.rows)) for one in readings]
    deliveries = [delivery for one in prepared for delivery in one.deliveries.values()]
    if len(deliveries) == 1:
        [only] = deliveries
        only.if_new = changed_attempts({}, only.rows, only.facts["attempt"])
    elif sum(len(one.rows) for one in deliveries) <= _MOST_ROWS_AT_ONCE:
        for project in {one.facts["project"] for one in deliveries}:
            own = [one for one in deliveries if one.facts["project"] == project]
            for one, rows in zip(own, first_attempts([one.rows for one in own]), strict=True):
                one.if_new = {one.facts["attempt"]: rows} if rows else None
    return prepared


def deliver(
    context: Context, batch: Batch, prepared: Prepared, options: Options, names: StoredNames
) -> Delivered:
    """Write each run of a reading."""
    if (renamed := prepared.reading.named_as_in(names.series)) is not prepared.reading:
        [prepared] = prepare([Analysed(renamed, prepared.analyses)])
    reading, analyses, deliveries = prepared
    names.series.add(reading.rows)
    files = {(note.name, note.line, note.outcome): SourceFile(**vars(note)) for note in reading.files}
    for log, analysis in zip(reading.logs, analyses, strict=True):
        if project := log.run["project"] or _project_of(batch, log, analysis, deliveries):
            facts = log.run | {"project": project}
            key = tuple(facts[column] for column in RUN_KEY)
            if key not in deliveries:
                deliveries[key] = _Delivery(facts, SCHEMA.empty_table())
            deliveries[key].logs.append((log, analysis))
        else:
            reason = "text with no benchmark run, failure or tensor statistics in it"
            files[log.name, None, "read"] = SourceFile(name=log.name, outcome="not_results", reason=reason)
    # The longest first, so that a short and a full hash that come together are stored as the full one.
    named = sorted({RunName(*key[:3]) for key in deliveries}, key=lambda name: -len(name.commit))
    runs = {name: names.run(name) for name in named}
    written = []
    assumptions = [*reading.assumptions, *replacement_sentences(reading.replaced)]
    for delivery, own in _with_files(list(deliveries.values()), files.values()):
        delivery.facts |= runs[RunName(*(delivery.facts[column] for column in RunName._fields))]._asdict()
        provenance = Provenance(files=own, assumptions=assumptions)
        written += _write(context, batch, delivery, provenance, options, time_assumed=reading.time_assumed)
    stored_as = {given[1:]: name for given, name in runs.items()}
    for one in reading.evidence:
        _, one.commit, one.run_id = stored_as.get((one.commit, one.run_id), ("", one.commit, one.run_id))
    return Delivered(list(files.values()), set(runs.values()), written)


def _split(rows: pa.Table) -> _Deliveries:
    if not len(rows):
        return {}
    run_of_row = codes(rows[column] for column in RUN_KEY)
    facts = rows.select(RUN).take(first_rows(run_of_row)).to_pylist()
    if (np.diff(run_of_row) < 0).any():
        rows = rows.take(np.argsort(run_of_row, kind="stable"))
    sizes = np.bincount(run_of_row).tolist()
    starts = accumulate(sizes, initial=0)
    runs = [
        _Delivery(one, rows.slice(start, size))
        for one, start, size in zip(facts, starts, sizes, strict=False)
    ]
    runs.sort(key=lambda run: run.facts["attempt"])
    return {tuple(run.facts[column] for column in RUN_KEY): run for run in runs}


def _with_files(
    deliveries: list[_Delivery], files: Iterable[SourceFile]
) -> Iterator[tuple[_Delivery, list[SourceFile]]]:
    """Give each run the files that it came from. The last one also lists those that gave nothing."""
    by_name: dict[str, list[SourceFile]] = {}
    for file in files:
        by_name.setdefault(file.name, []).append(file)
    unclaimed = set(by_name)
    for delivery in deliveries:
        own = {*pc.unique(delivery.rows["source"]).to_pylist(), *(log.name for log, _ in delivery.logs)}
        unclaimed -= own
        if delivery is deliveries[-1]:
            own |= unclaimed
        yield delivery, [file for name in sorted(own) for file in by_name.get(name, [])]


def _project_of(batch: Batch, log: LogFile, analysis: Analysis, deliveries: _Deliveries) -> str:
    """Return the project of a log with no results beside it; "" for text that says nothing understood."""
    understood = analysis.sections or any(failure.certain for failure in analysis.failures)
    if understood and analysis.project:
        return analysis.project
    name, runs = (log.run["commit"], log.run["run_id"]), batch.runs()
    known = [run.project for run in runs if (run.commit, run.run_id) == name]
    if not (known or understood or analysis.has_tensors):
        return ""
    beside = [key[0] for key in deliveries if key[1:3] == name]
    projects = {run.project for run in runs}
    only = projects if len(projects) == 1 else set()
    return analysis.project or next(iter([*known, *beside, *only]), DEFAULT_PROJECT)


def _write(
    context: Context,
    batch: Batch,
    delivery: _Delivery,
    provenance: Provenance,
    options: Options,
    *,
    time_assumed: bool,
) -> list[Written]:
    rows = delivery.rows
    run = Run(**delivery.facts, time_assumed=time_assumed)
    if context.git:
        [run] = context.git.dated([run])
    with batch.writing():  # or a removal could take a log between its writing and its run's
        logs = [_keep(context, log, analysis) for log, analysis in delivery.logs]
        if failed := {log.name: analysis for log, analysis in delivery.logs if analysis.failures}:
            known = rows.select(KNOWN_COLUMNS)
            earlier = [batch.rows_of(old, KNOWN_COLUMNS) for old in batch.runs(run.name)]
            known = pa.concat_tables([known, *(table.cast(known.schema) for table in earlier)])
            rows = pa.concat_tables([rows, rows_from_logs(failed, known, run.project, options.series)])
        if_new = delivery.if_new if len(rows) == len(delivery.rows) else None
        return add_to_run(batch, run.model_copy(update={"logs": logs}), rows, provenance, if_new)


def _keep(context: Context, log: LogFile, analysis: Analysis) -> StoredLog:
    digest = context.storage.logs.put(log.data)
    keep_analysis(context.storage.logs, digest, analysis, context.settings)
    job_failed = any(failure.section is None and failure.certain for failure in analysis.failures)
    return StoredLog(name=log.name, digest=digest, job_failed=job_failed)
