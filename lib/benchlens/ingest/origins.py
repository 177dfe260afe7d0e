"""Remember where each stored file came from, so that a change in its folder corrects its run.

A run.json that comes late or is edited moves files to another run, and a skipped file may be deleted.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from benchlens.history import Context
from benchlens.ingest.delivery import Filed
from benchlens.ingest.run_updates import withdraw
from benchlens.readers import Location, Options
from benchlens.store import RunName, id_of
from benchlens.table import FileNote

_OUTCOMES = ("read", "skipped")
_Files = dict[str, tuple[int, str]]  # by path: the `version` and the `archive` of an Origin


class Origin(NamedTuple):
    """A file as it was when it was delivered. The store keeps it as JSON, among the fingerprints."""

    outcome: str  # "read" or "skipped"
    path: str
    version: int  # changes with the file and with the options
    archive: str  # the file on disk that it is inside, if any
    folder: int  # changes with its run folder and with what the run.json says
    had_run_json: bool
    name: str
    attempt: int  # the newest that it went into


class Origins:
    def __init__(self, context: Context, options: Options) -> None:
        self._context, self._options, self._seen = context, options, context.storage.seen
        self._skipped: dict[int, list[tuple[Origin, RunName]]] = defaultdict(list)
        for origin, run in self._under("skipped", ""):
            self._skipped[origin.folder].append((origin, run))

    def remember(self, place: Location, notes: list[FileNote], filed: Filed) -> None:
        names, files, folder = {note.name for note in notes}, self._files(place), _folder(place)
        self._forget(origin for origin, _ in self._skipped[folder] if origin.name in names)
        described = place.home.has_run_json
        origins = [
            (Origin(note.outcome, path, *files[path], folder, described, note.name, attempt), run)
            for run, own in filed.items()
            for note, attempt in own
            if note.outcome in _OUTCOMES and (path := f"{place.root}/{note.name}") in files
        ]
        self._seen.add((json.dumps(origin), run) for origin, run in origins)

    def runs_with_skipped(self, place: Location) -> set[RunName]:
        return {run for _, run in self._skipped[_folder(place)]}

    def runs_of(self, place: Location) -> set[RunName]:
        """Return the runs that the folder's files went into. Those that it held before are not its own."""
        files, folder = self._files(place, whole=True), _folder(place)
        read = self._under("read", place.home.key)
        return {run for origin, run in read if origin.folder == folder and _is_among(origin, files)}

    def deleted(self, place: Location) -> list[FileNote]:
        """Return a note for each skipped file that has left its folder. A scan may cover only part of one."""
        skipped = {origin for origin, _ in self._skipped[_folder(place)]}
        files = self._files(place, whole=True) if skipped else {}
        return [
            FileNote(one.name, "not_results", "it was skipped, and has since been deleted")
            for one in skipped
            if one.path not in files
            and (one.archive in files or not os.path.lexists(one.archive or one.path))
        ]

    def withdraw_moved(self, places: Iterable[Location]) -> None:
        """Take files that are about to be read out of the runs that their run.json does not describe."""
        moved = [found for place in places for found in self._moved(place)]
        newest = {(run, one.path): one for one, run in sorted(moved, key=lambda found: found[0].attempt)}
        names = defaultdict(set)
        for (run, _), origin in newest.items():
            names[run, origin.attempt].add(origin.name)
        for (run, attempt), own in names.items():
            withdraw(self._context, run, own, attempt)
        self._forget(origin for origin, _ in moved)

    def _moved(self, place: Location) -> list[tuple[Origin, RunName]]:
        if not (place.parts and place.home.has_run_json):
            return []
        folder, files = _folder(place), self._files(place)
        stored = [found for outcome in _OUTCOMES for found in self._under(outcome, place.home.key)]
        unchanged = [(one, run) for one, run in stored if one.folder != folder and _is_among(one, files)]
        # Where results have changed along with the run.json, the folder is in use again, for the next run.
        read = {(one.folder, one.path) for one, _ in stored if one.had_run_json and one.outcome == "read"}
        reused = {old for old, _ in read - {(one.folder, one.path) for one, _ in unchanged}}
        return [(one, run) for one, run in unchanged if one.folder not in reused]

    def _files(self, place: Location, *, whole: bool = False) -> _Files:
        files, parts = {}, [*place.parts, *place.unchanged] if whole else place.parts
        for part in parts if place.root else []:
            if archive := part.archive and f"{place.root}/{part.archive}":
                files[archive] = 0, ""
            for entry in part.entries:
                version = id_of([f"{entry.size} {entry.modified_ns} {entry.checksum}", self._options.key])
                files[f"{place.root}/{entry.name}"] = version, archive
        return files

    def _under(self, outcome: str, path: str) -> list[tuple[Origin, RunName]]:
        found = self._seen.starting_with(json.dumps([outcome, path]).removesuffix('"]'))
        return [(Origin(*json.loads(text)), run) for text, run in found]

    def _forget(self, origins: Iterable[Origin]) -> None:
        self._seen.discard(map(json.dumps, origins))


def _folder(place: Location) -> int:
    return id_of([place.home.key, repr(place.home.run_json), place.home.problem])


def _is_among(origin: Origin, files: _Files) -> bool:
    return files.get(origin.path) == (origin.version, origin.archive)
