"""Ingest what arrives in a folder, once it has stopped changing."""

import logging
from pathlib import Path

from benchlens import readers
from benchlens.history import Context
from benchlens.ingest.files import ingest_each
from benchlens.ingest.report import IngestReport, describe
from benchlens.readers import Options

logger = logging.getLogger("benchlens")

# A writer that stalls inside a CSV's last number leaves a file that can be read, with a wrong value.
_POLLS_FOR_AN_OPEN_LINE = 30


class Watcher:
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
                if file.outcome == "skipped":
                    logger.warning("Skipped %s", describe(file))

    def _is_complete(self, part: readers.Part) -> bool:
        polls = self._polls_unchanged[part.fingerprint]
        if not polls or polls >= _POLLS_FOR_AN_OPEN_LINE:
            return bool(polls)
        return not any(entry.suffix == ".csv" and entry.ends_inside_a_line() for entry in part.entries)
