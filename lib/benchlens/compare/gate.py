"""Compare two named sides across projects, and doubt any that the store may have chosen wrongly."""

from dataclasses import replace

import pandas as pd

from benchlens import labels
from benchlens.compare.aggregates import AGGREGATE_COLUMNS
from benchlens.compare.commits import by_outcome, compare_points, side_of
from benchlens.compare.comparison import FLAG_COLUMNS, ROW_COLUMNS, Comparison, Side
from benchlens.compare.obstacles import damage_to
from benchlens.compare.reasons import worded_summary
from benchlens.compare.sides import NamedSide, OpenedSides, Pair, could_mean, find_sides
from benchlens.history import LATEST, Selection, Snapshot, default_base, has_results
from benchlens.metric_keys import with_own_names
from benchlens.stats.summary import Convention
from benchlens.store.base import Run
from benchlens.verdict_types import Gate

_SPOT_CHECKS_JUDGED = 5


def compare_stored(
    snapshot: Snapshot, base: str | None, head: str, selection: Selection, convention: Convention
) -> Comparison:
    """For names that come from the network: they mean commits, runs or branches, and never a path."""
    return compare_sides(find_sides(snapshot, NamedSide(base), NamedSide(head), selection), convention)


def compare_sides(sides: OpenedSides, convention: Convention) -> Comparison:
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
    return replace(whole, base=base, head=head, notes=tuple(dict.fromkeys(notes)))


def _joined(parts: list[Comparison]) -> Comparison:
    return replace(
        parts[0],
        rows=with_own_names(by_outcome(pd.concat(part.rows for part in parts))),
        summary=with_own_names(pd.concat([part.summary for part in parts], ignore_index=True)),
        notes=tuple(note for part in parts for note in part.notes),
        environment=tuple(note for part in parts for note in part.environment),
        overdue=sum(part.overdue for part in parts),
        obstacles=tuple(words for part in parts if len(part.rows) for words in part.obstacles),
        damage=tuple(words for part in parts for words in part.damage),
    )


def _nothing_to_compare(sides: OpenedSides) -> Comparison:
    rows = pd.DataFrame(columns=ROW_COLUMNS, dtype="str").astype(dict.fromkeys(FLAG_COLUMNS, bool))
    base, head = (labels.listed(one.name for one in side.points) for side in (sides.base, sides.head))
    if not head:
        why = "head has no results"
    elif base:
        why = f"the sides share no project: base ran {base}; head ran {head}"
    else:
        why = "no earlier commit of the main branch ran what head did"
    nothing = Side("nothing", "", None)
    return Comparison(
        worded_summary(pd.DataFrame(columns=AGGREGATE_COLUMNS)), rows, nothing, nothing, obstacles=(why,)
    )


def _unpaired_projects(sides: OpenedSides) -> list[str]:
    """Of two folders, one may hold results that were read as another project's."""
    base, head = ({project.name for project in side.points} for side in (sides.base, sides.head))
    if not (sides.pairs and sides.base.storage and sides.head.storage and base - head):
        return []
    return [f"head has no results of {labels.listed(sorted(base - head))}, which base has"]


def _failing_spot_checks(sides: OpenedSides, pair: Pair, convention: Convention) -> list[str]:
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


def _passed_over(sides: OpenedSides) -> list[Run]:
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
        and any(could_mean(name, run, settings) for name in names)
        and (run.project not in oldest or (run.commit_time or run.run_time) >= oldest[run.project])
        and sides.selection.covers(run.commit_time or run.run_time)
    ]


def _described(sides: OpenedSides, side: NamedSide) -> Side:
    point = side.points[sides.pairs[0].project] if sides.pairs else next(iter(side.points.values()), None)
    label = side.name if side.storage else None
    return side_of(point, label) if point else Side(label or "nothing", "", None)
