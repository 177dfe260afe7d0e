"""Find the runs under a path, reading nothing but run.json files and the directories of archives."""

import calendar
import hashlib
import io
import os
import stat
import time
import zipfile
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchlens.errors import BenchlensError
from benchlens.readers import limits, paths
from benchlens.readers.entries import DAMAGE, Archive, Entry, cause_of
from benchlens.readers.facts import NOTHING_STATED, RUN_JSON, Options, RunFolder

# How many folders above the named path are checked for a run's name, and for a run.json.
_LEVELS_FOR_NAMES, _LEVELS_FOR_RUN_JSON = 6, 4

_File = tuple[tuple[str, ...], Entry]  # the folders from the top of a listing down to a file, and the file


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
    parts: list[Part]  # those that are to be read
    root: str = ""  # the folder on disk that its files' names start from
    unchanged: Sequence[Part] = ()

    @property
    def entries(self) -> list[Entry]:
        return [entry for part in self.parts for entry in part.entries]

    def without(self, seen: Container[str]) -> "Location":
        """Set aside the parts that were read before, but for those that a new one must be told apart from."""
        labels: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        new = [part for part in self.parts if part.fingerprint not in seen]
        for entry in (entry for part in new for entry in part.entries if len(new) < len(self.parts)):
            labels[entry.base_name].add(paths.labels_of(entry.name))
        parts: dict[bool, list[Part]] = {True: [], False: []}
        for part in self.parts:
            differs = (labels[one.base_name] - {paths.labels_of(one.name)} for one in part.entries)
            parts[part.fingerprint not in seen or (bool(new) and any(differs))].append(part)
        return replace(self, parts=parts[True], unchanged=parts[False])


def scan(path: Path, options: Options, exclude: Path | None = None) -> list[Location]:
    """Return the run folders and zips at or under `path`, passing over the folder `exclude`."""
    try:
        path = Path(path).resolve(strict=True)
    except (OSError, RuntimeError) as error:
        raise BenchlensError(f"Cannot read {path}: {cause_of(error)}.") from None
    root, outer = path if path.is_dir() else path.parent, _home_above(path)
    if path.is_dir():
        files = list(_files_under(path, (), seen={exclude.resolve()} if exclude else set()))
        placed = list(_placed(files, _Place(path.as_posix(), 0, outer), options))
    else:
        placed = [(_Place(root.as_posix(), -1, outer), _entry(path, path.name))]
    # A part is the files of one run in one folder, or in one archive, which then stands for them.
    found: dict[tuple[RunFolder, str, str, Entry | None], list[Entry]] = defaultdict(list)
    for place, entry in placed:
        archive = entry if _is_archive(entry) else None
        for home, member in _unpacked(entry, place, options) if archive else [(place.home, entry)]:
            found[home, home.repeat, place.key, archive].append(member)
    parts = defaultdict(list)
    for (home, repeat, folder, archive), entries in found.items():
        on_disk = [archive] if archive else entries
        states = [(one.name, one.size, one.modified_ns, one.problem) for one in on_disk]
        fingerprint = hashlib.sha256(repr((folder, states, options.key, home)).encode()).hexdigest()
        parts[home].append(Part(fingerprint, entries, archive.name if archive else "", repeat))
    return [Location(home, own, root.as_posix()) for home, own in parts.items()]


def in_memory(files: Mapping[str, bytes], fingerprint: str) -> Location:
    """Return content that is in no file, such as a database's reply, as a location with these files."""
    now = time.time_ns()
    entries = [Entry(name, len(data), now, partial(io.BytesIO, data)) for name, data in sorted(files.items())]
    return Location(RunFolder(entries[0].name, entries[0].name), [Part(fingerprint, entries)])


class _Place(NamedTuple):
    """A folder, an archive, or a folder in an archive."""

    key: str  # its whole path
    depth: int  # 0 for the path that the user named
    home: RunFolder  # that of the place above it, until it is `entered`

    def child(self, name: str) -> "_Place":
        return _Place(f"{self.key}/{name}", self.depth + 1, self.home)

    def entered(self, run_json: Entry | None, *, each_folder: bool = False) -> "_Place":
        """Return this place with the run that its name, or its run.json, puts it in."""
        parent, name = (_printable(name) for name in f"/{self.key}".split("/")[-2:])
        name, home = paths.without_archive_suffix(name), self.home
        if each_folder and self.depth == 1:
            home = replace(home, key=self.key, name=name, marked=True, from_path=NOTHING_STATED)
        elif self.depth > 0 and (number := paths.run_number(name)):
            home = replace(home, repeat=f"{home.repeat}/{number}")
        home = home.enter(self.key, parent, name)
        return self._replace(home=home.described_by(run_json, self.key, name) if run_json else home)


def _placed(files: list[_File], top: _Place, options: Options) -> Iterator[tuple[_Place, Entry]]:
    """Yield the files of a folder or archive, each with the folder that it is in."""
    run_jsons = [(folder, entry) for folder, entry in files if entry.base_name.lower() == RUN_JSON]
    facts = dict(sorted(run_jsons, key=lambda file: -len(file[1].name)))  # the original wins over its copies
    places: dict[tuple[str, ...], _Place] = {}
    for folder, entry in files:
        for steps in (folder[:end] for end in range(len(folder) + 1) if folder[:end] not in places):
            place = places[steps[:-1]].child(steps[-1]) if steps else top
            places[steps] = place.entered(facts.get(steps), each_folder=options.each_folder)
        yield places[folder], entry


def _files_under(path: Path, steps: tuple[str, ...], seen: set[Path]) -> Iterator[_File]:
    if (real := path.resolve()) in seen:
        return
    seen.add(real)
    try:
        with os.scandir(path) as listing:
            # Links go last, so that a run keeps its own name and not that of a `latest` link.
            children = sorted(listing, key=lambda child: (child.is_symlink(), child.name))
    except OSError as error:
        yield steps[:-1], Entry(_printable("/".join(steps)) or ".", problem=cause_of(error))
        return
    folders = [child.name for child in children if os.path.isdir(child)]  # noqa: PTH112
    entries = [_entry(one, "/".join([*steps, one.name])) for one in children if one.name not in folders]
    yield from ((steps, entry) for entry in sorted(entries, key=_is_archive))
    for name in filter(_is_visible, folders):
        yield from _files_under(path / name, (*steps, name), seen)


def _unpacked(outermost: Entry, folder: _Place, options: Options) -> list[tuple[RunFolder, Entry]]:
    """Return the files of an archive and of the archives inside it, which share its limits."""
    count = size = 0

    def files_of(entry: Entry, around: _Place, nesting: int) -> Iterator[tuple[RunFolder, Entry]]:
        nonlocal count, size
        top = around.child(entry.name.rpartition("/")[2])
        archive = Archive((top.key, outermost.size, outermost.modified_ns), entry)
        try:
            if nesting > limits.MAX_NESTING:
                raise BenchlensError(f"archives are nested deeper than the limit of {limits.MAX_NESTING}")
            members = archive.members()
        except DAMAGE as error:
            yield around.home, _refused(entry, error)
            return
        count, size = count + len(members), size + sum(member.file_size for member in members)
        limits.check_archive(count, size)
        if not (files := list(_files_in(archive, members))):
            yield around.home, entry._replace(problem="the archive is empty")
        for place, file in _placed(files, top, options):
            yield from files_of(file, place, nesting + 1) if _is_archive(file) else [(place.home, file)]

    try:
        limits.check_size(outermost.size, limits.MAX_UNPACKED_BYTES, "the archive")
        return list(files_of(outermost, folder, nesting=1))
    except BenchlensError as error:
        return [(folder.home, _refused(outermost, error))]


def _files_in(archive: Archive, members: list[zipfile.ZipInfo]) -> Iterator[_File]:
    for info in members:
        written = info.filename.replace("\\", "/")
        steps = tuple(step for step in written.split("/") if step not in ("", ".", ".."))
        if steps and not written.endswith("/") and all(map(_is_visible, steps[:-1])):
            year, month, *_ = info.date_time
            dated = year > 1980 and 1 <= month <= 12  # 1980 is how a zip says "no date"
            modified_ns = calendar.timegm(info.date_time) * 10**9 if dated else archive.entry.modified_ns
            name, load = "/".join([archive.entry.name, *steps]), partial(archive.open, info)
            problem = "the file is encrypted" if info.flag_bits & 1 else ""
            yield steps[:-1], Entry(name, info.file_size, modified_ns, load, problem, info.CRC)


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
        home = _Place(folder.as_posix(), -1 - level, home).entered(run_json).home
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


def _refused(archive: Entry, error: Exception) -> Entry:
    damaged = f"the {archive.suffix[1:]} is damaged or incomplete: {cause_of(error)}"
    return archive._replace(problem=str(error) if isinstance(error, BenchlensError) else damaged)


def _is_archive(entry: Entry) -> bool:
    return paths.is_archive(entry.name) and not entry.problem and _is_visible(entry.base_name)


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()
