"""Read files into a store, once or whenever they arrive in a folder."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchlens import readers
from benchlens.errors import BenchlensError
from benchlens.history import Context
from benchlens.ingest.delivery import StoredNames, deliver
from benchlens.ingest.report import FAULTS, IngestReport, describe
from benchlens.ingest.run_updates import withdraw
from benchlens.readers import Entry, FileNote, Location, Options, Part
from benchlens.store import Batch, RunName, Storage, Store

logger = logging.getLogger("benchlens")

Progress = Callable[[int, int], None]  # how much is done, and how much there is
Work = tuple[Location, list[Part]]  # a run's folder or zip, and those of its parts that are to be read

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
    every_part = [part for place in locations for part in place.parts]
    seen = set() if force else storage.already_ingested([part.fingerprint for part in every_part])
    fresh = [(place, place.parts_to_read(seen)) for place in locations]
    total, done = sum(len(part.entries) for _, parts in fresh for part in parts), 0
    report.files_unchanged = sum(len(part.entries) for part in every_part) - total
    passed_over: list[FileNote] = []
    for parts, files in ingest_each(context, fresh, options, report, named_as_in):
        passed_over += [file for file in files if file.outcome != "read" and not report.files_read]
        done += sum(len(part.entries) for part in parts)
        if progress:
            progress(done, total)
    if not report.files_read and not report.files_unchanged:
        raise NothingReadableError(paths, passed_over)
    return report


def ingest_each(
    context: Context,
    work: Iterable[Work],
    options: Options,
    report: IngestReport,
    named_as_in: Sequence[Store] = (),
) -> Iterator[tuple[list[Part], list[FileNote]]]:
    """Store each piece of work and add it to `report`, then yield its parts and what became of its files."""
    check_writable(context)
    storage, work = context.storage, [(place, parts) for place, parts in work if parts]
    _withdraw_for_late_run_json(context, work, options)
    repeats: dict[RunName, set[str]] = defaultdict(set)
    with Batch(storage.table) as batch:
        names = StoredNames(storage.table, batch, named_as_in)
        for place, parts in work:
            notes, files = _ingest_one(context, batch, place, parts, options, names, report)
            for repeat in {part.repeat for part in parts} - {""}:
                for name in (name for name in files if name.run_id.endswith(repeat)):
                    parent = name._replace(run_id=name.run_id.removesuffix(repeat))
                    repeats[parent] |= {
                        one.name for part in parts if part.repeat == repeat for one in part.entries
                    }
            yield parts, notes
    for name, paths in repeats.items():  # a file is in one run: a numbered folder's, not also its parent's
        withdraw(context, name, paths)


def check_writable(context: Context) -> None:
    if context.read_only:
        raise BenchlensError("The store is read-only, so nothing was added.")


def _ingest_one(
    context: Context,
    batch: Batch,
    place: Location,
    parts: list[Part],
    options: Options,
    names: StoredNames,
    report: IngestReport,
) -> tuple[list[FileNote], dict[RunName, set[str]]]:
    """Read and deliver some parts of a run folder, and remember them once they are stored."""
    seen, reading = context.storage.seen, readers.read(place, parts, options, names.series)
    has_skipped = any(file.outcome == "skipped" for file in reading.files)
    # A skipped file concerns all runs of its folder. They are remembered, to be told when it is mended.
    told = f"skipped in {place.home.key}"
    beside = {
        run for _, run in seen.among([told, *(part.fingerprint for part in place.parts if has_skipped)])
    }
    replaced = report.results_replaced
    files = deliver(context, batch, reading, options, names, report, beside)
    if has_skipped:
        if report.results_replaced > replaced:  # or the removal of a stray copy would go unnoticed
            batch.once_stored(partial(seen.forget, set(files)))
        batch.once_stored(partial(seen.add, [told], beside | files.keys()))
    # A part with a bad file is read again next time, so that the file is named again.
    bad = {file.name for file in reading.files if file.outcome in FAULTS}
    whole = [part.fingerprint for part in parts if not any(entry.name in bad for entry in part.entries)]
    batch.once_stored(partial(seen.add, whole, set(files)))
    if not place.home.has_run_json:
        batch.once_stored(partial(_mark_without_run_json, context.storage, parts, options, files))
    return reading.files, files


def _mark(part: Part, entry: Entry, name: str, options: Options) -> str:
    """Return a text for a file that was stored under `name`. It changes with the file, not with its run."""
    return repr((part.path_of(entry), entry.size, entry.modified_ns, options.key, name))


def _mark_without_run_json(
    storage: Storage, parts: list[Part], options: Options, files: dict[RunName, set[str]]
) -> None:
    """Remember the runs that files went into, in case a run.json comes later and says otherwise."""
    runs_of_file, marks = defaultdict(set), defaultdict(list)
    for run, names in files.items():
        for name in names:
            runs_of_file[name].add(run)
    for part in (part for part in parts if part.path):
        for entry in part.entries:
            marks[frozenset(runs_of_file[entry.name])].append(_mark(part, entry, entry.name, options))
    for runs, own in marks.items():
        storage.seen.add(own, runs)


def _withdraw_for_late_run_json(context: Context, work: list[Work], options: Options) -> None:
    marked = {}
    for place, parts in (piece for piece in work if piece[0].home.has_run_json):
        for part, entry in [(own, entry) for own in parts for entry in own.entries]:
            steps = part.path_of(entry).split("/")  # its name depends on which folder above it was ingested
            for name in ("/".join(steps[start:]) for start in range(len(steps))):
                marked[_mark(part, entry, name, options)] = name, place.home.from_path.attempt
    sources = defaultdict(set)
    for mark, run in context.storage.seen.among(list(marked)) if marked else []:
        name, attempt = marked[mark]
        sources[run, attempt].add(name)
    for (run, attempt), names in sources.items():
        withdraw(context, run, names, attempt)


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
        self._polls_unchanged = {one: self._polls_unchanged.get(one, -1) + 1 for one in found}
        self._done &= found
        if not (waiting := found - self._done):
            return
        self._done |= storage.already_ingested(waiting)
        fresh = [(place, place.parts_to_read(self._done)) for place in locations]
        work = [(place, parts) for place, parts in fresh if all(map(self._is_complete, parts))]
        for parts, files in ingest_each(self._context, work, self._options, IngestReport()):
            self._done.update(part.fingerprint for part in parts)
            for file in files:
                if file.outcome in FAULTS:
                    logger.warning("Skipped %s", describe(file))

    def _is_complete(self, part: Part) -> bool:
        polls = self._polls_unchanged[part.fingerprint]
        if not polls or polls >= _POLLS_FOR_AN_OPEN_LINE:
            return bool(polls)
        return not any(entry.suffix == ".csv" and entry.ends_inside_a_line() for entry in part.entries)
