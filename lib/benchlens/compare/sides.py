"""Find the two sides that `compare` or `explain` was given: commits, runs, branches, folders or zips."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchlens import labels
from benchlens.errors import BenchlensError
from benchlens.history import (
    LATEST,
    Context,
    Point,
    Project,
    Selection,
    Snapshot,
    UnknownCommitError,
    default_base,
    only_project,
    points_of,
    resolve,
    unknown_values,
    with_params_resolved,
)
from benchlens.ingest import NothingReadableError, ingest
from benchlens.readers import Options
from benchlens.settings import Settings
from benchlens.store.base import Run
from benchlens.store.storage import Storage, open_storage

Name = str | os.PathLike[str]


class Pair(NamedTuple):
    project: Project
    base: Point
    head: Point


@dataclass(eq=False)
class NamedSide:
    """A name in the store, or files that were read into a temporary `storage` of their own."""

    name: str | None  # None for a base that is to be chosen
    storage: Storage | None = None
    notes: list[str] = field(default_factory=list)
    points: dict[Project, Point] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class OpenedSides:
    snapshot: Snapshot  # it can read the temporary stores too
    selection: Selection
    base: NamedSide
    head: NamedSide
    hints: list[str]  # about filters that match nothing

    @property
    def pairs(self) -> list[Pair]:
        bases, heads = self.base.points, self.head.points
        return [Pair(project, bases[project], heads[project]) for project in heads if project in bases]


@contextmanager
def opened_sides(
    snapshot: Snapshot, base: Name | None, head: Name, selection: Selection, options: Options | None = None
) -> Iterator[OpenedSides]:
    """With no `base`, take head's previous run. `options` say how to read a side that is files."""

    def side(name: Name | None, *others: NamedSide) -> NamedSide:
        if name is None or not _is_path(snapshot, name):
            return NamedSide(None if name is None else str(name))
        folder = stack.enter_context(TemporaryDirectory(prefix="benchlens-"))
        return _read(snapshot, Path(name), folder, options or Options(), others)

    with ExitStack() as stack:
        first = side(base)
        second = side(head or LATEST, first)
        if first.storage and second.storage and first.name == second.name:
            first.name, second.name = f"{first.name} (base)", f"{second.name} (head)"
        yield find_sides(snapshot, first, second, selection)


def find_sides(snapshot: Snapshot, base: NamedSide, head: NamedSide, selection: Selection) -> OpenedSides:
    """Find each side's commit in each project within the filters."""
    if unstored := [side.storage for side in (base, head) if side.storage]:
        snapshot = Snapshot(snapshot.context, unstored)
    selection = with_params_resolved(snapshot, selection)
    names = sorted({*snapshot.project_names, *(run.project for one in unstored for run in one.table.runs())})
    hints = unknown_values(list(map(snapshot.project, names)), selection)
    projects = [snapshot.project(name) for name in names if name in (selection.get("project") or names)]
    if base.name is not None:
        base.points = _points(snapshot, projects, base, selection, hints)
    head.points = _points(snapshot, projects, head, selection, hints)
    if base.name is None:
        found = {one: default_base(snapshot, one, point, selection) for one, point in head.points.items()}
        base.points = {project: point for project, point in found.items() if point}
    sides = OpenedSides(snapshot, selection, base, head, hints)
    if LATEST in (base.name, head.name) and not unstored:
        only_project([pair.project.name for pair in sides.pairs], f"`{LATEST}`")
    return sides


def could_mean(name: str, run: Run, settings: Settings) -> bool:
    """Whether a side of this name might be this run. A damaged run is known only by its record."""
    branch = settings.main_branch if name == LATEST else name.removeprefix("refs/heads/")
    return run.commit.startswith(name) or name == run.run_id or branch == settings.branch_of(run.branch)


def _points(
    snapshot: Snapshot, projects: list[Project], side: NamedSide, selection: Selection, hints: list[str]
) -> dict[Project, Point]:
    name = side.name or ""
    if side.storage:
        runs = {
            one: [run for run in side.storage.table.runs() if run.project == one.name] for one in projects
        }
        return {one: _newest(points_of(own, snapshot.settings), side) for one, own in runs.items() if own}
    if found := {one: point for one in projects if (point := resolve(snapshot, one, name, selection))}:
        return found
    damaged = snapshot.context.storage.table.damaged
    if any(run.revision in damaged and could_mean(name, run, snapshot.settings) for run in snapshot.all_runs):
        return {}
    if name == LATEST or hints:
        where = "The main branch" if name == LATEST else repr(name)
        raise BenchlensError(" ".join([f"{where} has no results within the filters.", *hints]))
    raise UnknownCommitError(name)


def _newest(points: list[Point], side: NamedSide) -> Point:
    points = [point for point in points if any(run.row_count for run in point.runs)] or points
    if len(points) > 1:
        commit = labels.short_commit(points[-1].commit)
        side.notes.append(f"{side.name} holds {len(points)} commits; the newest, {commit}, is compared.")
    return points[-1]


def _read(
    snapshot: Snapshot, path: Path, folder: str, options: Options, earlier: Sequence[NamedSide]
) -> NamedSide:
    """Series take the names that they have in the store and in `earlier`, which for head is base."""
    storage, context = open_storage(folder), snapshot.context
    known = [one.table for one in [context.storage, *(side.storage for side in earlier)] if one]
    side = NamedSide(path.resolve().name, storage)
    try:
        report = ingest(Context(storage, snapshot.settings, context.git), [path], options, named_as_in=known)
        if report.replaced:
            pairs = ((one["new_source"], one["source"]) for one in report.replaced)
            files = labels.listed(
                f"a later line of {new}" if new == old else f"{new} over {old}" for new, old in pairs
            )
            replaced = labels.counted(report.results_replaced, "result was", "results were")
            side.notes.append(f"In {side.name}, {replaced} replaced by a retry: {files}.")
    except NothingReadableError as error:
        # A broken file is bad input. A head that merely holds no result is an answer: it cannot be judged.
        if not earlier or error.has_bad_files:
            raise
        side.notes += [line.strip() for line in str(error).splitlines()]
    return side


def _is_path(snapshot: Snapshot, name: Name) -> bool:
    """A name that the store knows goes before a folder of that name."""
    known = (
        name in (run.commit, run.run_id, snapshot.settings.branch_of(run.branch), LATEST)
        for run in snapshot.all_runs
    )
    return not isinstance(name, str) or (not any(known) and os.path.exists(name))  # noqa: PTH110
