"""Find the two sides that a user named (commits, runs, branches, folders or zips), and compare them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from benchlens import labels
from benchlens.compare.commits import by_outcome, compare_points, damage_to, side_of
from benchlens.compare.comparison import FLAG_COLUMNS, ROW_COLUMNS, Comparison, Side
from benchlens.compare.reruns import rerun_commands
from benchlens.compare.verdicts import AGGREGATE_COLUMNS
from benchlens.compare.wording import worded_summary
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
    has_results,
    only_project,
    points_of,
    resolve,
    unknown_values,
    with_params_resolved,
)
from benchlens.metrics import with_own_names
from benchlens.settings import Settings
from benchlens.stats.summary import Convention
from benchlens.store import Run, Storage, open_storage
from benchlens.verdict_types import Gate

if TYPE_CHECKING:
    from benchlens.readers import Options

Name = str | os.PathLike[str]

_SPOT_CHECKS_JUDGED = 5


class Pair(NamedTuple):
    project: Project
    base: Point
    head: Point


@dataclass(eq=False)
class Source:
    """Where a side comes from: a name in the store, or files that were read into a temporary `storage`."""

    name: str | None  # None for a base that is to be chosen
    storage: Storage | None = None
    notes: list[str] = field(default_factory=list)
    points: dict[Project, Point] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Request:
    """What was asked for, with each side found in each project."""

    snapshot: Snapshot  # it can read the temporary stores too
    selection: Selection
    base: Source
    head: Source
    hints: list[str]  # about filters that match nothing

    @property
    def pairs(self) -> list[Pair]:
        bases, heads = self.base.points, self.head.points
        return [Pair(project, bases[project], heads[project]) for project in heads if project in bases]


@contextmanager
def opened_sides(
    snapshot: Snapshot,
    base: Name | None,
    head: Name,
    selection: Selection,
    options: Options | None = None,
    kept: Path | None = None,
) -> Iterator[Request]:
    """With no `base`, take head's previous run. `options` say how to read a side that is files.

    What was read stays in the folder `kept`, if given, so that a later call reads only the new files.
    """

    def side(name: Name | None, *others: Source) -> Source:
        # A path that exists goes before a name in the store.
        if name is None or (isinstance(name, str) and not os.path.exists(name)):  # noqa: PTH110
            return Source(None if name is None else str(name))
        folder = kept or stack.enter_context(TemporaryDirectory(prefix="benchlens-"))
        return _read(snapshot, Path(name), f"{folder}/{len(others)}", options, others)

    with ExitStack() as stack:
        first = side(base)
        second = side(head, first) if head and head != LATEST else Source(LATEST)
        if first.storage and second.storage and first.name == second.name:
            first.name, second.name = f"{first.name} (base)", f"{second.name} (head)"
        yield _find_sides(snapshot, first, second, selection)


def compare_stored(
    snapshot: Snapshot, base: str | None, head: str, selection: Selection, convention: Convention
) -> Comparison:
    """For names that come from the network: they mean commits, runs or branches, and never a path."""
    return compare_sides(_find_sides(snapshot, Source(base), Source(head), selection), convention)


def compare_sides(sides: Request, convention: Convention) -> Comparison:
    """Return every project's comparison as one, in frames of its own."""
    parts = [compare_points(sides.snapshot, *pair, sides.selection, convention) for pair in sides.pairs]
    whole = _joined(parts) if parts else _nothing_to_compare(sides)
    obstacles = [*whole.obstacles, *_unpaired_projects(sides)]
    if sides.head.name == LATEST and not sides.head.storage:
        obstacles += [
            words for pair in sides.pairs for words in _failing_spot_checks(sides, pair, convention)
        ]
    damage = list(dict.fromkeys([*whole.damage, *damage_to(sides.snapshot, _passed_over(sides))]))
    whole = replace(whole, obstacles=tuple(obstacles), damage=tuple(damage))
    # The headline gives the first reason why it cannot judge, and the notes give the others.
    in_headline = whole.verdict == Gate.CANNOT_JUDGE and not damage
    others = [f"{words[0].upper()}{words[1:]}." for words in obstacles[1 if in_headline else 0 :]]
    notes = [*damage[1:], *others, *sides.hints, *whole.notes, *sides.base.notes, *sides.head.notes]
    base, head = (_described(sides, side) for side in (sides.base, sides.head))
    judged = zip(sides.pairs, parts, strict=True)
    lines = tuple(line for pair, part in judged for line in rerun_commands(sides.snapshot, *pair, part.rows))
    return replace(whole, base=base, head=head, notes=tuple(dict.fromkeys(notes)), rerun_commands=lines)


def _find_sides(snapshot: Snapshot, base: Source, head: Source, selection: Selection) -> Request:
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
    sides = Request(snapshot, selection, base, head, hints)
    if LATEST in (base.name, head.name) and not unstored:
        only_project([pair.project.name for pair in sides.pairs], f"`{LATEST}`")
    return sides


def _could_mean(name: str, run: Run, settings: Settings) -> bool:
    """Whether a side of this name might be this run. A damaged run is known only by its record."""
    branch = settings.main_branch if name == LATEST else name.removeprefix("refs/heads/")
    return run.commit.startswith(name) or name == run.run_id or branch == settings.branch_of(run.branch)


def _points(
    snapshot: Snapshot, projects: list[Project], side: Source, selection: Selection, hints: list[str]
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
    if any(
        run.revision in damaged and _could_mean(name, run, snapshot.settings) for run in snapshot.all_runs
    ):
        return {}
    if name == LATEST or hints:
        where = "The main branch" if name == LATEST else repr(name)
        raise BenchlensError(" ".join([f"{where} has no results within the filters.", *hints]))
    raise UnknownCommitError(name)


def _newest(points: list[Point], side: Source) -> Point:
    points = [point for point in points if any(run.row_count for run in point.runs)] or points
    if len(points) > 1:
        commit = labels.short_commit(points[-1].commit)
        side.notes.append(f"{side.name} holds {len(points)} commits; the newest, {commit}, is compared.")
    return points[-1]


def _read(
    snapshot: Snapshot, path: Path, folder: str, options: Options | None, earlier: Sequence[Source]
) -> Source:
    """Series take the names that they have in the store and in `earlier`, which for head is base."""
    from benchlens.ingest import NothingReadableError, ingest
    from benchlens.readers import Options

    storage, context = open_storage(folder), snapshot.context
    known = [one.table for one in [context.storage, *(side.storage for side in earlier)] if one]
    side = Source(path.resolve().name, storage)
    try:
        report = ingest(
            Context(storage, snapshot.settings, context.git), [path], options or Options(), named_as_in=known
        )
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


def _joined(parts: list[Comparison]) -> Comparison:
    return replace(
        parts[0],
        rows=with_own_names(by_outcome(pd.concat(part.rows for part in parts))),
        summary=with_own_names(pd.concat([part.summary for part in parts], ignore_index=True)),
        notes=tuple(note for part in parts for note in part.notes),
        context=tuple(note for part in parts for note in part.context),
        asides=tuple(phrase for part in parts for phrase in part.asides),
        obstacles=tuple(words for part in parts if len(part.rows) for words in part.obstacles),
        damage=tuple(words for part in parts for words in part.damage),
    )


def empty_comparison() -> Comparison:
    rows = pd.DataFrame(columns=ROW_COLUMNS, dtype="str").astype(dict.fromkeys(FLAG_COLUMNS, bool))
    nothing = Side("nothing", "", None)
    return Comparison(worded_summary(pd.DataFrame(columns=AGGREGATE_COLUMNS)), rows, nothing, nothing)


def _nothing_to_compare(sides: Request) -> Comparison:
    base, head = (labels.listed(one.name for one in side.points) for side in (sides.base, sides.head))
    if not head:
        why = "head has no results"
    elif base:
        why = f"the sides share no project: base ran {base}; head ran {head}"
    else:
        why = "no earlier commit of the main branch ran what head did"
    return replace(empty_comparison(), obstacles=(why,))


def _unpaired_projects(sides: Request) -> list[str]:
    """Account for a project of one side only: what head lacks, and what fails at head."""

    def alone(side: Source, other: Source) -> dict[str, Point]:
        # A branch, or `latest`, is another commit in each project, so the other side cannot lack one.
        whole = sides.pairs and (side.storage or len({point.commit for point in side.points.values()}) == 1)
        return {one.name: point for one, point in side.points.items() if whole and one not in other.points}

    lost = labels.listed(sorted(alone(sides.base, sides.head)))
    failing = labels.listed(
        name
        for name, point in alone(sides.head, sides.base).items()
        if point.job_failed or point.has_failures
    )
    return [
        *([f"head has no results of {lost}, which base has"] if lost else []),
        *([f"head has failures in {failing}, of which base has no results"] if failing else []),
    ]


def _failing_spot_checks(sides: Request, pair: Pair, convention: Convention) -> list[str]:
    """`latest` passes over spot checks, so a newer one that regressed must not go unseen."""
    snapshot, project, selection = sides.snapshot, pair.project, sides.selection
    newer = [point for point in project.timeline(selection) if point.time > pair.head.time]
    failing = [
        labels.short_commit(point.commit)
        for point in newer[-_SPOT_CHECKS_JUDGED:]
        if has_results(snapshot, project, point, selection)
        and (base := default_base(snapshot, project, point, selection))
        and compare_points(snapshot, project, base, point, selection, convention).verdict == Gate.REGRESSED
    ]
    return (
        [f"a newer run on demand fails the gate: compare {labels.listed(failing)} by name"] if failing else []
    )


def _passed_over(sides: Request) -> list[Run]:
    """Return the runs that a side could have meant, had they been readable, and that are not before base."""
    settings, wanted = sides.snapshot.settings, sides.selection.get("project")
    oldest = {
        project.name: point.time for project, point in sides.base.points.items() if not sides.base.storage
    }
    names = [side.name or LATEST for side in (sides.base, sides.head) if not side.storage]
    projects = {project.name for side in (sides.base, sides.head) for project in side.points}
    unidentified = [run for run in sides.snapshot.all_runs if names and not run.project]
    return unidentified + [
        run
        for run in sides.snapshot.all_runs
        if run.project in (wanted or projects or [run.project])
        and any(_could_mean(name, run, settings) for name in names)
        and (run.project not in oldest or (run.commit_time or run.run_time) >= oldest[run.project])
        and sides.selection.covers(run.commit_time or run.run_time)
    ]


def _described(sides: Request, side: Source) -> Side:
    point = side.points[sides.pairs[0].project] if sides.pairs else next(iter(side.points.values()), None)
    label = side.name if side.storage else None
    return side_of(point, label) if point else Side(label or "nothing", "", None)
