"""Ingest what arrives in a folder, once it has stopped changing."""

import logging
from pathlib import Path

from benchlens import readers
from benchlens.readers import Options
from benchlens.workspace.ingesting import IngestReport, describe, store_reading
from benchlens.workspace.snapshot import Context

logger = logging.getLogger("benchlens")


class Watcher:
    def __init__(self, context: Context, folder: Path, options: Options) -> None:
        self.folder, self._context, self._options = folder, context, options
        self._last: set[str] = set()
        self._tried: set[str] = set()

    def poll(self) -> None:
        """Read each run whose files are all as they were at the last poll."""
        storage = self._context.storage
        locations = readers.scan(self.folder, self._options, exclude=storage.folder)
        done = self._tried | storage.seen.fingerprints()
        for location in locations:
            parts = [part for part in location.parts if part.fingerprint not in done]
            if parts and all(part.fingerprint in self._last for part in parts):
                self._ingest(location, parts)
        self._last = {part.fingerprint for location in locations for part in location.parts}
        self._tried &= self._last

    def _ingest(self, location: readers.Location, parts: list[readers.Part]) -> None:
        report, fingerprints = IngestReport(), [part.fingerprint for part in parts]
        _, runs = store_reading(
            self._context, readers.read(location, parts, self._options), self._options, report
        )
        self._tried.update(fingerprints)
        if not report.skipped:
            self._context.storage.seen.add(fingerprints, runs)
        for file in report.skipped:
            logger.warning("Skipped %s", describe(file))
