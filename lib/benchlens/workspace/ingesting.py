"""Read files into a store."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchlens import labels, readers
from benchlens.errors import BenchlensError
from benchlens.logs import Analysis, Log, analyse, read_tensors
from benchlens.readers import Location, LogFile, Options, Part, Reading
from benchlens.store.base import Provenance, Run, RunName, SourceFile, StoredLog
from benchlens.store.writer import add_to_run
from benchlens.table import DEFAULT_PROJECT, RUN, RUN_KEY, SCHEMA
from benchlens.workspace.findings import keep_analysis
from benchlens.workspace.log_rows import KNOWN_COLUMNS, rows_from_logs
from benchlens.workspace.snapshot import Context

Progress = Callable[[int, int], None]  # files done, files in all

_NAMED_IN_ERROR = 10


class NothingReadableError(BenchlensError):
    def __init__(self, paths: Sequence[Path], passed_over: Sequence[SourceFile]) -> None:
        self.has_bad_files = any(file.outcome == "skipped" for file in passed_over)
        bad_first = sorted(passed_over, key=lambda file: file.outcome != "skipped")
        reasons = "".join(f"\n  {describe(file)}" for file in bad_first[:_NAMED_IN_ERROR])
        names = ", ".join(path.resolve().name for path in paths)
        super().__init__(f"No results or logs were found in {names}.{reasons}")


@dataclass
class IngestReport:
    """What an ingest did. `skipped` lists the files and lines that could not be read."""

    runs: int = 0
    rows: int = 0
    files_read: int = 0
    files_unchanged: int = 0
    files_not_results: int = 0
    skipped: list[SourceFile] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        others = {"unchanged": self.files_unchanged, "not results": self.files_not_results}
        others["skipped"] = len({file.name for file in self.skipped})
        rest = "".join(f", {count:,} {words}" for words, count in others.items() if count)
        added = f"{labels.counted(self.rows, 'row')} in {labels.counted(self.runs, 'run')}"
        return f"Added {added}. Files: {self.files_read:,} read{rest}."

    def to_dict(self) -> dict[str, Any]:
        skipped = [{"file": file.name, "line": file.line, "reason": file.reason} for file in self.skipped]
        return asdict(self) | {"skipped": skipped}


@dataclass
class _Delivery:
    """What one reading holds for one run."""

    facts: dict[str, Any]
    rows: pa.Table
    logs: list[tuple[LogFile, Analysis]] = field(default_factory=list)


def ingest(
    context: Context,
    paths: Sequence[Path],
    options: Options,
    *,
    force: bool = False,
    progress: Progress | None = None,
) -> IngestReport:
    storage, report = context.storage, IngestReport()
    locations = [found for path in paths for found in readers.scan(path, options, exclude=storage.folder)]
    seen = set() if force else storage.seen.fingerprints()
    fresh = [(place, [part for part in place.parts if part.fingerprint not in seen]) for place in locations]
    fresh = [(place, parts) for place, parts in fresh if parts]
    total, done = sum(part.file_count for _, parts in fresh for part in parts), 0
    report.files_unchanged = sum(part.file_count for place in locations for part in place.parts) - total
    passed_over: list[SourceFile] = []
    for parts, reading in _read_ahead(fresh, options):
        files, names = store_reading(context, reading, options, report)
        passed_over += [file for file in files if file.outcome != "read" and not report.files_read]
        # A part with a bad file is read again next time, so that the file is named again.
        if not any(file.outcome == "skipped" for file in files):
            storage.seen.add([part.fingerprint for part in parts], names)
        done += sum(part.file_count for part in parts)
        if progress:
            progress(done, total)
    if not report.files_read and not report.files_unchanged:
        raise NothingReadableError(paths, passed_over)
    return report


def store_reading(
    context: Context, reading: Reading, options: Options, report: IngestReport
) -> tuple[list[SourceFile], set[RunName]]:
    """Write each run of a reading, and add to `report`. Return the files' fates and the runs' names."""
    deliveries = {tuple(one.facts[column] for column in RUN_KEY): one for one in _split(reading.rows)}
    files = {(note.name, note.line, note.outcome): SourceFile(**asdict(note)) for note in reading.files}
    for log in reading.logs:
        if not _attach(context, log, deliveries):
            reason = "text with no benchmark run, failure or tensor statistics in it"
            files[log.name, None, "read"] = SourceFile(name=log.name, outcome="not_results", reason=reason)
    by_name: dict[str, list[SourceFile]] = {}
    for file in files.values():
        by_name.setdefault(file.name, []).append(file)
    unclaimed = dict(by_name)
    for number, delivery in enumerate(deliveries.values(), 1):
        sources = [*pc.unique(delivery.rows["source"]).to_pylist(), *(log.name for log, _ in delivery.logs)]
        own = {name: by_name[name] for name in sources if name in by_name}
        for name in own:
            unclaimed.pop(name, None)
        if number == len(deliveries):
            own |= unclaimed
        provenance = Provenance(
            files=[file for name in sorted(own) for file in own[name]], assumptions=reading.assumptions
        )
        _store_run(context, delivery, provenance, options, report, time_assumed=reading.time_assumed)
    report.files_read += len({file.name for file in files.values() if file.outcome == "read"})
    report.files_not_results += sum(file.outcome == "not_results" for file in files.values())
    report.skipped += [file for file in files.values() if file.outcome == "skipped"]
    report.assumptions = list(dict.fromkeys([*report.assumptions, *reading.assumptions]))
    return list(files.values()), {RunName(*key[:3]) for key in deliveries}


def describe(file: SourceFile) -> str:
    return f"{file.name}{f', line {file.line}' if file.line else ''}: {file.reason}"


def _read_ahead(
    fresh: list[tuple[Location, list[Part]]], options: Options
) -> Iterator[tuple[list[Part], Reading]]:
    """Parse the next run while the caller writes this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = [pool.submit(readers.read, *first, options) for first in fresh[:1]]
        for number, (_, parts) in enumerate(fresh, 1):
            coming += [
                pool.submit(readers.read, *following, options) for following in fresh[number : number + 1]
            ]
            yield parts, coming.pop(0).result()


def _split(rows: pa.Table) -> Iterator[_Delivery]:
    if not len(rows):
        return
    if all(pc.all(pc.equal(rows[column], rows[column][0])).as_py() for column in RUN_KEY):
        parts: Iterable[pa.Table] = [rows]
    else:
        numbered = rows.select(RUN_KEY).append_column("row", pa.array(np.arange(len(rows))))
        runs = numbered.group_by(RUN_KEY, use_threads=False).aggregate([("row", "list")]).sort_by("attempt")
        rows = rows.combine_chunks()
        parts = (rows.take(positions.values) for positions in runs["row_list"])
    for part in parts:
        yield _Delivery(part.select(RUN).slice(0, 1).to_pylist()[0], part)


def _attach(context: Context, log: LogFile, deliveries: dict[tuple[Any, ...], _Delivery]) -> bool:
    """Give a log to its run. Text that stands alone and says nothing that is understood is no run."""
    text = Log(log.data)
    analysis = analyse(text, context.settings.patterns)
    facts = dict(log.run)
    if not facts["project"]:
        runs = context.storage.table.runs()
        known = [
            run.project for run in runs if (run.commit, run.run_id) == (facts["commit"], facts["run_id"])
        ]
        if not (known or analysis.sections or analysis.failures or len(read_tensors(text))):
            return False
        beside = [key[0] for key in deliveries if key[1:3] == (facts["commit"], facts["run_id"])]
        only = {run.project for run in runs} if len({run.project for run in runs}) == 1 else set()
        facts["project"] = analysis.project or next(iter([*known, *beside, *only]), DEFAULT_PROJECT)
    key = tuple(facts[column] for column in RUN_KEY)
    deliveries.setdefault(key, _Delivery(facts, SCHEMA.empty_table())).logs.append((log, analysis))
    return True


def _store_run(
    context: Context,
    delivery: _Delivery,
    provenance: Provenance,
    options: Options,
    report: IngestReport,
    *,
    time_assumed: bool,
) -> None:
    storage, rows, logs = context.storage, delivery.rows, []
    for log, analysis in delivery.logs:
        digest = storage.logs.put(log.data)
        keep_analysis(storage.logs, digest, analysis, context.settings)
        job_failed = any(failure.section is None for failure in analysis.failures)
        logs.append(StoredLog(name=log.name, digest=digest, job_failed=job_failed))
    run = Run(**delivery.facts, time_assumed=time_assumed, logs=logs)
    if context.git:
        [run] = context.git.dated([run])
    if failed := {log.name: analysis for log, analysis in delivery.logs if analysis.failures}:
        earlier = storage.table.rows(storage.table.runs(run.name), {}, KNOWN_COLUMNS)
        known = pa.concat_tables(
            [rows.select(KNOWN_COLUMNS), earlier.cast(rows.select(KNOWN_COLUMNS).schema)]
        )
        distinct = known.group_by(KNOWN_COLUMNS, use_threads=False).aggregate([]).to_pandas()
        rows = pa.concat_tables([rows, rows_from_logs(failed, distinct, run.project, options.series)])
    written = add_to_run(storage.table, run, rows, provenance)
    report.runs += len(written)
    report.rows += sum(max(one.new_rows, 0) for one in written)
