"""Read files into a store, once or whenever they arrive in a folder."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path

from benchlens import readers
from benchlens.errors import BenchlensError
from benchlens.history import Context
from benchlens.ingest.delivery import Deliverer
from benchlens.ingest.origins import Origins
from benchlens.ingest.report import FAULTS, IngestReport, describe
from benchlens.ingest.run_updates import update_faults, withdraw
from benchlens.readers import Location, Options, Part
from benchlens.store import Batch, RunName, Store
from benchlens.table import FileNote

logger = logging.getLogger("benchlens")

Progress = Callable[[int, int], None]  # how much is done, and how much there is

_NAMED_IN_ERROR = 10
# A writer that stalls inside a CSV's last number leaves a file that can be read, with a wrong value.
_POLLS_FOR_AN_OPEN_LINE = 30


class NothingReadableError(BenchlensError):
    def __init__(self, paths: Sequence[Path], passed_over: Sequence[FileNote]) -> None:
        self.has_bad_files = any(file.outcome in FAULTS for file in passed_over)
        bad_first = sorted(passed_over, key=lambda file: file.outcome not in FAULTS)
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
    fingerprints = [part.fingerprint for place in locations for part in place.parts]
    seen = set() if force else storage.already_ingested(fingerprints)
    fresh = [place.without(seen) for place in locations]
    total, done = sum(len(place.entries) for place in fresh), 0
    report.files_unchanged = sum(len(place.entries) for place in locations) - total
    passed_over: list[FileNote] = []
    for place, files in ingest_each(context, fresh, options, report, named_as_in):
        passed_over += [file for file in files if file.outcome != "read" and not report.files_read]
        done += len(place.entries)
        if progress:
            progress(done, total)
    if not report.files_read and not report.files_unchanged:
        raise NothingReadableError(paths, passed_over)
    return report


def ingest_each(
    context: Context,
    places: Sequence[Location],
    options: Options,
    report: IngestReport,
    named_as_in: Sequence[Store] = (),
) -> Iterator[tuple[Location, list[FileNote]]]:
    """Store each location and add it to `report`, then yield it with what became of its files."""
    check_writable(context)
    origins = Origins(context, options)
    origins.withdraw_moved(places)
    if not (places := [place for place in places if place.parts or origins.deleted(place)]):
        return
    repeats: dict[RunName, set[str]] = defaultdict(set)
    with Batch(context.storage.table) as batch:
        deliverer = Deliverer(context, batch, options, report, named_as_in)
        for place in places:
            notes, runs = _store(deliverer, origins, place)
            for part, run in product(place.parts, runs):
                if part.repeat and run.run_id.endswith(part.repeat):
                    parent = run._replace(run_id=run.run_id.removesuffix(part.repeat))
                    repeats[parent] |= {entry.name for entry in part.entries}
            yield place, notes
    for name, paths in repeats.items():  # a file is in one run: a numbered folder's, not also its parent's
        withdraw(context, name, paths)


def check_writable(context: Context) -> None:
    if context.read_only:
        raise BenchlensError("The store is read-only, so nothing was added.")


def _store(deliverer: Deliverer, origins: Origins, place: Location) -> tuple[list[FileNote], list[RunName]]:
    """Read and deliver a location, and remember its files once they are stored."""
    batch, report, seen = deliverer.batch, deliverer.report, deliverer.context.storage.seen
    reading = readers.read(place, deliverer.options, deliverer.names.series)
    replaced = report.results_replaced
    filed = deliverer.deliver(reading)
    notes, own = [*reading.files, *origins.deleted(place)], list(filed)
    has_skipped, marked = any(file.outcome == "skipped" for file in notes), origins.runs_with_skipped(place)
    if has_skipped or marked:  # a skipped file concerns all runs of its folder
        for name in (origins.runs_of(place) - filed.keys()) | (marked & filed.keys()):
            filed.setdefault(name, [(file, 1) for file in update_faults(batch, name, notes)])
    if has_skipped and report.results_replaced > replaced:
        batch.once_stored(partial(seen.forget, own))  # or the removal of a stray copy would go unnoticed
    # A part with a bad file is read again next time, so that the file is named again.
    bad = {file.name for file in notes if file.outcome in FAULTS}
    whole = [part.fingerprint for part in place.parts if bad.isdisjoint(one.name for one in part.entries)]
    batch.once_stored(partial(seen.add, product(whole, own)))
    batch.once_stored(partial(origins.remember, place, notes, filed))
    return reading.files, own


class Watcher:
    """Ingests what arrives in a folder, once it has stopped changing."""

    def __init__(self, context: Context, folder: Path, options: Options) -> None:
        self.folder, self._context, self._options = folder, context, options
        self._polls_unchanged: dict[str, int] = {}  # how many polls each fingerprint has lasted
        self._done: set[str] = set()  # those that were read, well or not

    def poll(self) -> None:
        """Read each run whose files are all as they were at the last poll."""
        storage = self._context.storage
        locations = readers.scan(self.folder, self._options, exclude=storage.folder)
        found = {part.fingerprint for location in locations for part in location.parts}
        has_lost_files = bool(self._polls_unchanged.keys() - found)
        self._polls_unchanged = {one: self._polls_unchanged.get(one, -1) + 1 for one in found}
        self._done &= found
        if not (waiting := found - self._done) and not has_lost_files:
            return
        self._done |= storage.already_ingested(waiting)
        fresh = [place.without(self._done) for place in locations]
        complete = [place for place in fresh if all(map(self._is_complete, place.parts))]
        for place, files in ingest_each(self._context, complete, self._options, IngestReport()):
            self._done.update(part.fingerprint for part in place.parts)
            for file in files:
                if file.outcome in FAULTS:
                    logger.warning("Skipped %s", describe(file))

    def _is_complete(self, part: Part) -> bool:
        polls = self._polls_unchanged[part.fingerprint]
        if not polls or part.archive or polls >= _POLLS_FOR_AN_OPEN_LINE:
            return bool(polls)
        return not any(entry.ends_inside_a_line() for entry in part.entries)
