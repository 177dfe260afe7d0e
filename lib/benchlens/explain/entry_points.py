"""Explain two commits, folders or traces, or an alert."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchlens import labels
from benchlens.alerts import Alert, AlertKind
from benchlens.compare import OpenedSides, opened_sides
from benchlens.errors import BenchlensError
from benchlens.explain.explanation import Explanation, in_order
from benchlens.explain.findings import ComponentChanges, Findings, Move
from benchlens.explain.gathering import TwoCommits, with_traces
from benchlens.explain.operators import busy_time
from benchlens.history import EVERYTHING, Point, Project, Selection, Snapshot, evidence_version
from benchlens.metrics import Metric
from benchlens.readers import Options, is_trace_file, read_trace_file
from benchlens.store import id_of
from benchlens.table import CONFIG, SERIES

Name = str | os.PathLike[str]

_CONTROL_MODELS = 30  # enough for a steady median
_TRACED_TIME = Metric("traced_time", "Traced time", "ms", "lower")


def explain_named(
    snapshot: Snapshot, base: Name | None, head: Name, selection: Selection, options: Options | None = None
) -> Explanation:
    """The sides are named as for `compare`, or are two profiler traces."""
    traces = [name for name in (base, head) if name is not None and is_trace_file(Path(name))]
    if traces and base is not None:
        return _explain_traces(Path(base), Path(head))
    if traces:
        raise BenchlensError("One trace explains nothing by itself. Name the trace of the base before it.")
    with opened_sides(snapshot, base, head, selection, options) as sides:
        return explain_sides(sides)


def explain_sides(sides: OpenedSides) -> Explanation:
    parts = [explain_points(sides.snapshot, *pair, sides.selection) for pair in sides.pairs]
    notes = [*sides.hints, *sides.base.notes, *sides.head.notes]
    if sides.base.name is None:
        notes += [f"Compared with {labels.short_commit(pair.base.commit)}." for pair in sides.pairs]
    return Explanation(
        in_order([one for part in parts for one in part.findings]),
        notes,
        broken=[model for part in parts for model in part.broken],
    )


def explain_points(
    snapshot: Snapshot, project: Project, base: Point, head: Point, selection: Selection
) -> Explanation:
    commits = _two_commits(snapshot, project, base, head)
    moves = _moves_within(snapshot, project, [base, head], commits, selection)
    return Explanation(in_order(commits.findings(moves)), broken=commits.broken_models(moves))


def explain_alert(snapshot: Snapshot, alert: Alert, selection: Selection = EVERYTHING) -> Explanation:
    """Explain each of the alert's series between its own last good and first bad commit."""
    if alert.kind != AlertKind.REGRESSION:
        cause = f" Its cause: {alert.cause}." if alert.cause else ""
        return Explanation([], instead=f"Alert {alert.id} is not about a number that got worse.{cause}")
    project = snapshot.project(alert.project)
    chosen = set(project.choose(selection).rows.tolist())
    findings: list[Findings] = []
    controls: list[ComponentChanges] = []
    for (base, head), moves in _steps_of(snapshot, project, alert).items():
        if wanted := {place: own for place, own in moves.items() if place in chosen}:
            commits = _two_commits(snapshot, project, base, head)
            findings += (found := commits.findings(wanted))
            # An alert on the eager backend holds no series with a scheduler, but its models have one.
            controls += commits.component_changes(
                [one.model for one in found if one.phases][:_CONTROL_MODELS]
            )
    return Explanation(in_order(findings), controls=controls)


def why_line(snapshot: Snapshot, alert: Alert) -> str:
    """Return the alert's causes in one line of plain text, or "" when none is known."""
    return explain_alert(snapshot, alert).line


def why_line_between(
    snapshot: Snapshot, pairs: Sequence[tuple[Project, Point, Point]], selection: Selection
) -> str:
    """Return the causes of what got worse from each base to its head, in one line of plain text."""
    findings = []
    for project, base, head in pairs:
        commits = _two_commits(snapshot, project, base, head)
        moves = _moves_within(snapshot, project, [base, head], commits, selection)
        findings += commits.findings(
            {place: own for place, own in moves.items() if any(move.is_worse for move in own)}
        )
    return Explanation(in_order(findings)).line


def _moves_within(
    snapshot: Snapshot, project: Project, points: Sequence[Point], commits: TwoCommits, selection: Selection
) -> dict[int, list[Move]]:
    places = snapshot.choose(project, points, selection).rows.tolist()
    return {place: commits.judged_moves(place, selection.get("metric")) for place in places}


def _two_commits(snapshot: Snapshot, project: Project, base: Point, head: Point) -> TwoCommits:
    key = ("explain", project.name, base.key, head.key, evidence_version(snapshot, [base, head]))
    return snapshot.remember(key, lambda: TwoCommits(snapshot, project, base, head))


def _steps_of(
    snapshot: Snapshot, project: Project, alert: Alert
) -> dict[tuple[Point, Point], dict[int, list[Move]]]:
    """Return the alert's series by their place, each with its moves, under the commits to compare."""
    members = labels.records(alert.members)
    if not members:  # only a config's mean moved, so all of its models have a part in it
        means = alert.aggregates.assign(last_good=alert.last_good, first_bad=alert.first_bad)
        members = labels.records(means.merge(project.series[SERIES], on=CONFIG))
    points = project.main
    column_of = {point.commit: column for column, point in enumerate(points)}
    passed = snapshot.history(project, points).ok
    places = project.ids.get_indexer([id_of(member[column] for column in SERIES) for member in members])
    steps: dict[tuple[Point, Point], dict[int, list[Move]]] = defaultdict(lambda: defaultdict(list))
    for member, place in zip(members, places.tolist(), strict=True):
        # A run of one model can narrow the range to commits at which the others have no result.
        columns = np.flatnonzero(passed[place])
        before = columns[columns <= column_of.get(member["last_good"], -1)]
        after = columns[columns >= column_of.get(member["first_bad"], len(points))]
        if len(before) and len(after):
            move = Move(snapshot.settings.metric(member["metric"]), member["before"], member["after"])
            steps[points[before[-1]], points[after[0]]][place].append(move)
    return steps


def _explain_traces(base: Path, head: Path) -> Explanation:
    if others := [path for path in (base, head) if not is_trace_file(path)]:
        raise BenchlensError(f"{others[0]} is not a profiler trace. Name two traces, or two sets of results.")
    old, new = read_trace_file(base), read_trace_file(head)
    findings = with_traces(Findings(dict.fromkeys(SERIES, "")), old, new)
    if findings.operators:  # one sample of the total is no verdict, unless a part of it stands out
        findings = replace(findings, run_move=Move(_TRACED_TIME, busy_time(old), busy_time(new)))
    return Explanation([findings])
