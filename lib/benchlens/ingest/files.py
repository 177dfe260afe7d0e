"""Read files into a store."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchlens import readers
from benchlens.errors import BenchlensError
from benchlens.history import Context
from benchlens.ingest.delivery import deliver
from benchlens.ingest.evidence import evidence_marks, keep_evidence, lacking_evidence
from benchlens.ingest.read_ahead import Work, read_ahead
from benchlens.ingest.report import IngestReport, describe
from benchlens.ingest.stored_names import StoredNames
from benchlens.readers import Location, Options, Part
from benchlens.store.base import SourceFile, Store
from benchlens.store.batch import Batch

Progress = Callable[[int, int], None]  # how much is done, and how much there is

_NAMED_IN_ERROR = 10


class NothingReadableError(BenchlensError):
    def __init__(self, paths: Sequence[Path], passed_over: Sequence[SourceFile]) -> None:
        self.has_bad_files = any(file.outcome == "skipped" for file in passed_over)
        bad_first = sorted(passed_over, key=lambda file: file.outcome != "skipped")
        reasons = "".join(f"\n  {describe(file)}" for file in bad_first[:_NAMED_IN_ERROR])
        names = ", ".join(path.resolve().name for path in paths)
        super().__init__(f"No results or logs were found in {names}.{reasons}")


def ingest(
    context: Context,
    paths: Sequence[Path],
    options: Options,
    *,
    force: bool = False,
    progress: Progress | None = None,
    named_as_in: Sequence[Store] = (),
) -> IngestReport:
    """Add files to the store. Series and commits also take the names that they have in `named_as_in`."""
    check_writable(context)
    storage, report = context.storage, IngestReport()
    locations = [found for path in paths for found in readers.scan(path, options, exclude=storage.folder)]
    every_part = [part for place in locations for part in place.parts]
    seen = set() if force else storage.already_ingested([part.fingerprint for part in every_part])
    fresh = [(place, place.parts_to_read(seen)) for place in locations]
    total, done = sum(len(part.entries) for _, parts in fresh for part in parts), 0
    report.files_unchanged = sum(len(part.entries) for part in every_part) - total
    passed_over: list[SourceFile] = []
    for parts, files in ingest_each(context, fresh, options, report, named_as_in):
        passed_over += [file for file in files if file.outcome != "read" and not report.files_read]
        done += sum(len(part.entries) for part in parts)
        if progress:
            progress(done, total)
    _add_missing_evidence(context, locations, seen, options, report)
    if not report.files_read and not report.files_unchanged:
        raise NothingReadableError(paths, passed_over)
    return report


def ingest_each(
    context: Context,
    work: Iterable[Work],
    options: Options,
    report: IngestReport,
    named_as_in: Sequence[Store] = (),
) -> Iterator[tuple[list[Part], list[SourceFile]]]:
    """Store each piece of work and add it to `report`, then yield its parts and what became of its files."""
    check_writable(context)
    storage = context.storage
    with Batch(storage.table) as batch:
        names = StoredNames(storage.table, batch, named_as_in)
        for parts, prepared in read_ahead(context, work, options):
            delivered = deliver(context, batch, prepared, options, names)
            evidence = keep_evidence(storage, prepared.reading, delivered.runs)
            report.runs += len({(one.run.name, one.run.attempt) for one in delivered.written})
            report.rows += sum(one.new_rows for one in delivered.written)
            report.add_files(delivered.files, [*prepared.reading.assumptions, *evidence.remarks])
            by_attempts = [rows for one in delivered.written for rows in one.replaced]
            report.add_replaced([*prepared.reading.replaced, *by_attempts])
            # A part with a bad file is read again next time, so that the file is named again.
            bad = {file.name for file in delivered.files if file.outcome == "skipped"}
            without_faults = [part for part in parts if not any(entry.name in bad for entry in part.entries)]
            marks = [*(part.fingerprint for part in without_faults), *evidence_marks(without_faults)]
            batch.once_stored(partial(storage.seen.add, marks, delivered.runs | evidence.runs))
            del prepared  # or it would stay in memory while the next is read
            yield parts, delivered.files


def _add_missing_evidence(
    context: Context, locations: Sequence[Location], seen: set[str], options: Options, report: IngestReport
) -> None:
    """Read once more, for their evidence alone, the parts that a release without evidence has ingested."""
    storage = context.storage
    known = [part for place in locations for part in place.parts if part.fingerprint in seen]
    lacking = lacking_evidence(storage, known)
    for place in locations:
        if parts := [part for part in place.parts if part.fingerprint in lacking]:
            reading = readers.read(place, parts, options)
            keep_evidence(storage, reading)
            sources = {piece.source for one in reading.evidence for piece in one.pieces}
            read = sum(entry.name in sources for part in parts for entry in part.entries)
            report.files_read += read
            report.files_unchanged -= read
            runs = {run for _, run in storage.seen.among([part.fingerprint for part in parts])}
            storage.seen.add(evidence_marks(parts), runs)


def check_writable(context: Context) -> None:
    if context.read_only:
        raise BenchlensError("The store is read-only, so nothing was added.")
