"""Find the runs under a path, reading nothing but run.json files and the directories of archives."""

import calendar
import hashlib
import io
import os
import stat
import time
import zipfile
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchlens.errors import BenchlensError
from benchlens.readers import limits, paths
from benchlens.readers.archives import open_archive
from benchlens.readers.entries import DAMAGE, Entry, cause_of
from benchlens.readers.facts import NOTHING_STATED, RUN_JSON, Options, RunFolder
from benchlens.text import decode

# How many folders above the named path are checked for a run's name, and for a run.json.
_LEVELS_FOR_NAMES, _LEVELS_FOR_RUN_JSON = 6, 4


@dataclass(frozen=True)
class Part:
    """The loose files of one directory, or one archive: what is read again when any of it changes."""

    fingerprint: str
    entries: list[Entry]
    archive: str = ""
    repeat: str = ""  # see RunFolder


@dataclass(frozen=True)
class Location:
    """One run folder or zip."""

    home: RunFolder
    parts: list[Part]
    root: str = ""  # the folder on disk that its files' names start from

    def parts_to_read(self, seen: Container[str]) -> list[Part]:
        """Return the new parts, and those seen before that a new one must be told apart from."""
        fresh = [part for part in self.parts if part.fingerprint not in seen]
        if len(fresh) in (0, len(self.parts)):
            return fresh
        labels: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        for entry in (entry for part in fresh for entry in part.entries):
            labels[entry.base_name].add(paths.labels_of(entry.name))
        return [
            part
            for part in self.parts
            if part.fingerprint not in seen
            or any(labels[entry.base_name] - {paths.labels_of(entry.name)} for entry in part.entries)
        ]


def scan(path: Path, options: Options, exclude: Path | None = None) -> list[Location]:
    """Return the run folders and zips at or under `path`, passing over the folder `exclude`."""
    try:
        path = Path(path).resolve(strict=True)
    except (OSError, RuntimeError) as error:
        raise BenchlensError(f"Cannot read {path}: {cause_of(error)}.") from None
    walk = _Walk(options, seen={exclude.resolve()} if exclude else set())
    home = _home_above(path)
    if path.is_dir():
        walk.folder(path, "", home, depth=0)
    else:
        walk.files(path.parent, [_entry(path, path.name)], home, depth=-1)
    root = path if path.is_dir() else path.parent
    return [Location(home, parts, root.as_posix()) for home, parts in walk.parts.items()]


def in_memory(files: Mapping[str, bytes], fingerprint: str) -> Location:
    """Return content that is in no file, such as a database's reply, as a location with these files."""
    entries = [
        Entry(name, len(data), time.time_ns(), partial(io.BytesIO, data))
        for name, data in sorted(files.items())
    ]
    return Location(RunFolder(entries[0].name, entries[0].name), [Part(fingerprint, entries)])


class _Place(NamedTuple):
    """A folder, a zip, or a folder in a zip."""

    key: str  # its whole path
    depth: int  # 0 for the path that the user named

    def child(self, name: str) -> "_Place":
        return _Place(f"{self.key}/{name}", self.depth + 1)

    def home(self, outer: RunFolder, run_json: Entry | None, *, each_folder: bool = False) -> RunFolder:
        parent, name = (_printable(name) for name in f"/{self.key}".split("/")[-2:])
        name = paths.without_archive_suffix(name)
        if each_folder and self.depth == 1:
            outer = replace(outer, key=self.key, name=name, marked=True, from_path=NOTHING_STATED)
        elif self.depth > 0 and (number := paths.run_number(name)):
            outer = replace(outer, repeat=f"{outer.repeat}/{number}")
        home = outer.enter(self.key, parent, name)
        if run_json is None:
            return home
        try:
            return home.with_run_json(self.key, name, decode(run_json.content(limits.MAX_RUN_JSON_BYTES)))
        except DAMAGE as error:
            return RunFolder(
                self.key, name, True, problem=f"{name}/{RUN_JSON} cannot be used: {cause_of(error)}"
            )


class _Walk:
    def __init__(self, options: Options, seen: set[Path]) -> None:
        self.options, self.seen = options, seen
        self.parts: dict[RunFolder, list[Part]] = defaultdict(list)

    def folder(self, path: Path, prefix: str, outer: RunFolder, depth: int) -> None:
        if (real := path.resolve()) in self.seen:
            return
        self.seen.add(real)
        try:
            with os.scandir(path) as listing:
                # Links go last, so that a run keeps its own name and not that of a `latest` link.
                children = sorted(listing, key=lambda child: (child.is_symlink(), child.name))
        except OSError as error:
            self._add(outer, path, [Entry(prefix.rstrip("/") or ".", problem=cause_of(error))])
            return
        folders = [child.name for child in children if os.path.isdir(child)]  # noqa: PTH112
        entries = [_entry(child, prefix + child.name) for child in children if child.name not in folders]
        run_json = min(filter(_is_run_json, entries), key=lambda entry: len(entry.name), default=None)
        home = _Place(path.as_posix(), depth).home(outer, run_json, each_folder=self.options.each_folder)
        self.files(path, entries, home, depth)
        for name in filter(_is_visible, folders):
            self.folder(path / name, f"{prefix}{name}/", home, depth + 1)

    def files(self, folder: Path, entries: list[Entry], home: RunFolder, depth: int) -> None:
        self._add(home, folder, [entry for entry in entries if not _is_archive(entry)])
        for archive in filter(_is_archive, entries):
            path = folder / archive.name.rpartition("/")[2]
            place = _Place(path.as_posix(), depth + 1)
            found = _Archive(self.options, archive, path).list(place, home)
            for (inner_home, _), members in found.items():
                self._add(inner_home, path, members, archive)

    def _add(self, home: RunFolder, path: Path, entries: list[Entry], archive: Entry | None = None) -> None:
        if not entries:
            return
        files = [(e.name, e.size, e.modified_ns, e.problem) for e in ([archive] if archive else entries)]
        fingerprint = hashlib.sha256(repr((str(path), files, self.options.key, home)).encode()).hexdigest()
        self.parts[home].append(Part(fingerprint, entries, archive.name if archive else "", home.repeat))


class _Archive:
    """Lists one zip or tar and the archives inside it, which share its limits."""

    def __init__(self, options: Options, archive: Entry, path: Path) -> None:
        self.archive, self.path = archive, path
        self.each_folder = options.each_folder
        self.entries = self.size = 0

    def list(self, place: _Place, home: RunFolder) -> dict[tuple[RunFolder, str], list[Entry]]:
        archive, found = self.archive, defaultdict(list)
        try:
            limits.check_size(archive.size, limits.MAX_UNPACKED_BYTES, "the archive")
            opened = open_archive(archive, self._version(place), self.path)
            for inner_home, entry in self._members(archive, opened, place, home, nesting=1):
                found[inner_home, inner_home.repeat].append(entry)
        except DAMAGE as error:
            return {(home, ""): [_refused(archive, error)]}
        return found

    def _members(
        self, archive: Entry, opened: zipfile.ZipFile, place: _Place, outer: RunFolder, nesting: int
    ) -> Iterator[tuple[RunFolder, Entry]]:
        self._count(opened)
        members = [(path, _member(archive, opened, info, path)) for info, path in _member_paths(opened)]
        run_jsons = {path[:-1]: entry for path, entry in members if _is_run_json(entry)}
        homes: dict[tuple[str, ...], tuple[_Place, RunFolder]]
        homes = {(): (place, place.home(outer, run_jsons.get(()), each_folder=self.each_folder))}
        if not members:
            yield outer, archive._replace(problem="the archive is empty")
        for path, entry in members:
            for folder in (path[:end] for end in range(1, len(path)) if path[:end] not in homes):
                above, home = homes[folder[:-1]]
                here = above.child(folder[-1])
                homes[folder] = here, here.home(home, run_jsons.get(folder), each_folder=self.each_folder)
            here, home = homes[path[:-1]]
            if _is_archive(entry):
                yield from self._inner(entry, here.child(path[-1]), home, nesting + 1)
            else:
                yield home, entry

    def _inner(
        self, archive: Entry, place: _Place, home: RunFolder, nesting: int
    ) -> Iterator[tuple[RunFolder, Entry]]:
        try:
            if nesting > limits.MAX_NESTING:
                raise BenchlensError(f"archives are nested deeper than the limit of {limits.MAX_NESTING}")
            opened = open_archive(archive, self._version(place))
        except DAMAGE as error:
            yield home, _refused(archive, error)
        else:
            yield from self._members(archive, opened, place, home, nesting)

    def _version(self, place: _Place) -> object:
        return place.key, self.archive.size, self.archive.modified_ns

    def _count(self, opened: zipfile.ZipFile) -> None:
        self.entries += len(opened.infolist())
        self.size += sum(info.file_size for info in opened.infolist())
        limits.check_archive(self.entries, self.size)


def _home_above(path: Path) -> RunFolder:
    """Return the run that the named path is part of, else a run named after the path."""
    is_shard = path.name.startswith("test-reports-")  # of its folder's run
    if paths.is_archive(path.name) and not is_shard:
        name = paths.without_archive_suffix(path.name)
    else:
        name = path.name if path.is_dir() else path.parent.name
    home = RunFolder(path.as_posix(), _printable(name) or "run")
    for level, folder in reversed(list(enumerate(path.parents[:_LEVELS_FOR_NAMES]))):
        has_facts = level < _LEVELS_FOR_RUN_JSON and os.path.isfile(folder / RUN_JSON)  # noqa: PTH113
        run_json = _entry(folder / RUN_JSON, RUN_JSON) if has_facts else None
        home = _Place(folder.as_posix(), -1 - level).home(home, run_json)
    remark = f"The facts of run {home.name!r} come from a {RUN_JSON} above the path."
    return home if home.run_json == NOTHING_STATED else replace(home, remarks=(*home.remarks, remark))


def _entry(file: Path | os.DirEntry[str], name: str) -> Entry:
    name = _printable(name)
    try:
        status = file.stat()
    except OSError as error:
        return Entry(name, problem=cause_of(error))
    if not stat.S_ISREG(status.st_mode):
        return Entry(name, problem="not a regular file")
    return Entry(name, status.st_size, status.st_mtime_ns, partial(io.FileIO, os.fspath(file)))


def _member_paths(opened: zipfile.ZipFile) -> Iterator[tuple[zipfile.ZipInfo, tuple[str, ...]]]:
    for info in opened.infolist():
        written = info.filename.replace("\\", "/")
        path = tuple(step for step in written.split("/") if step not in ("", ".", ".."))
        if path and not written.endswith("/") and all(map(_is_visible, path[:-1])):
            yield info, path


def _member(archive: Entry, opened: zipfile.ZipFile, info: zipfile.ZipInfo, path: tuple[str, ...]) -> Entry:
    year, month, *_ = info.date_time
    dated = year > 1980 and 1 <= month <= 12  # 1980 is how a zip says "no date"
    modified_ns = calendar.timegm(info.date_time) * 10**9 if dated else archive.modified_ns
    problem = "the file is encrypted" if info.flag_bits & 1 else ""
    name = "/".join([archive.name, *path])
    return Entry(name, info.file_size, modified_ns, partial(opened.open, info), problem, info.CRC)


def _refused(archive: Entry, error: Exception) -> Entry:
    prefix = (
        "" if isinstance(error, BenchlensError) else f"the {archive.suffix[1:]} is damaged or incomplete: "
    )
    return archive._replace(problem=prefix + cause_of(error))


def _is_archive(entry: Entry) -> bool:
    return paths.is_archive(entry.name) and not entry.problem and _is_visible(entry.base_name)


def _is_run_json(entry: Entry) -> bool:
    return entry.base_name.lower() == RUN_JSON


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()
