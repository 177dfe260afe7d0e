"""Explain two commits, folders or traces, or an alert: find the series' moves, and apply the rules."""

import gzip
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from benchlens import labels
from benchlens.compare import judged_rows, opened_sides
from benchlens.errors import BenchlensError
from benchlens.evidence import Evidence
from benchlens.explain import causes
from benchlens.explain.delegation import add_delegation
from benchlens.explain.explanation import Explanation
from benchlens.explain.findings import Area, Findings, Move
from benchlens.explain.phases import PhasesOfCommits
from benchlens.explain.profiles import add_profiles
from benchlens.history import EVERYTHING, Point, Project, Selection, Snapshot, run_evidence
from benchlens.metrics import Metric, in_order_of_interest
from benchlens.readers import Options
from benchlens.readers.evidence import DAMAGE, delegation, read_profile, torch_trace, traces
from benchlens.store import id_of
from benchlens.table import CONFIG, SERIES
from benchlens.verdict_types import MOVED, Outcome, Reason

if TYPE_CHECKING:
    from benchlens.alerts import Alert

E = TypeVar("E", bound=Evidence)
Name = str | os.PathLike[str]
Pairs = Sequence[tuple[Project, Point, Point]]

_NOT_RUN_TIME = "compression_ratio"
_TRACED_TIME = Metric("traced_time", "Traced time", "ms", "lower")
_LATENCY, _EAGER_LATENCY = "abs_latency", "eager_latency"


def explain_named(
    snapshot: Snapshot, base: Name | None, head: Name, selection: Selection, options: Options | None = None
) -> Explanation:
    """The sides are named as for `compare`, or are two profiler traces."""
    paths = [Path(name) for name in (base, head) if name is not None]
    if any(profiles := list(map(read_profile, paths))):
        if base is None:
            raise BenchlensError("One trace explains nothing by itself. Name that of the base before it.")
        if None in profiles:
            other = paths[profiles.index(None)]
            raise BenchlensError(f"{other} is not a profiler trace. Name two traces, or two sets of results.")
        one = Findings(dict.fromkeys(SERIES, ""))
        dumps = [it for it in profiles if isinstance(it, delegation.Profile)]
        add_profiles(one, *profiles)
        add_delegation(one, dumps if dumps[1:] else [], [], [])
        one.moves[Area.RUN] = Move(_TRACED_TIME, *one.totals[Area.RUN])
        if not one.has_cause:  # one sample of a total is no move unless something stands out
            one.moves.clear()
        return Explanation([one])
    with opened_sides(snapshot, base, head, selection, options) as sides:
        found = explain_pairs(sides.snapshot, sides.pairs, sides.selection)
        chosen = [f"Compared with {labels.short_commit(pair.base.commit)}." for pair in sides.pairs]
        found.notes = [*sides.hints, *sides.base.notes, *sides.head.notes, *(chosen if base is None else [])]
    return found


def explain_pairs(
    snapshot: Snapshot, pairs: Pairs, selection: Selection, *, only_worse: bool = False
) -> Explanation:
    """Explain the series within the filters, from each base to its head."""
    findings, broken, metrics = [], [], selection.get("metric")
    for project, base, head in pairs:
        commits = _two_commits(snapshot, project, base, head)
        places = snapshot.choose(project, (base, head), selection).rows.tolist()
        every = ((place, commits.moves.get(place, {})) for place in places)
        moves = {at: [own[name] for name in own if not metrics or name in metrics] for at, own in every}
        if only_worse:
            moves = {place: own for place, own in moves.items() if any(move.is_worse for move in own)}
        findings += commits.findings(moves)
        broken += project.series["model"].take(sorted(commits.broken.intersection(places))).tolist()
    return Explanation(findings, broken=broken)


def why_line_between(snapshot: Snapshot, pairs: Pairs, selection: Selection) -> str:
    return explain_pairs(snapshot, pairs, selection, only_worse=True).line


def explain_alert(snapshot: Snapshot, alert: "Alert", selection: Selection = EVERYTHING) -> Explanation:
    """Explain each of the alert's series between its own last good and first bad commit."""
    from benchlens.alerts import AlertKind  # late, as a comparison needs no alerts

    if alert.kind != AlertKind.REGRESSION:
        cause = f" Its cause: {alert.cause}." if alert.cause else ""
        return Explanation([], instead=f"Alert {alert.id} is not about a number that got worse.{cause}")
    project = snapshot.project(alert.project)
    steps = _steps_of(snapshot, project, alert, set(project.choose(selection).rows.tolist()))
    found = (_two_commits(snapshot, project, *ends).findings(moves) for ends, moves in steps.items())
    return Explanation([one for own in found for one in own])


class _TwoCommits:
    """The judged results and the evidence of two commits. Series go by their place in `Project.series`."""

    def __init__(self, snapshot: Snapshot, project: Project, base: Point, head: Point) -> None:
        self._project, self._points = project, (base, head)
        rows = judged_rows(snapshot, project, base, head)
        self.broken = set(rows.index[rows["outcome"].isin([Outcome.NEW_FAILURE, Outcome.MISSING])].tolist())
        rows = rows[rows["outcome"] == Outcome.COMPARED]
        self._incomparable = rows.loc[rows["reason_code"] == Reason.OTHER_SETUP, "reason"].to_dict()
        cached = rows.loc[rows["reason_code"] == Reason.COMPILE_CACHE, ["base", "head"]]
        self._cached = {place: causes.warm_cache(*times) for place, *times in cached.itertuples()}
        self.moves: dict[int, dict[str, Move]] = {place: {} for place in rows.index.unique().tolist()}
        moved = rows.loc[rows["verdict"].isin(MOVED), ["metric", "base", "head"]]
        metrics = {name: snapshot.settings.metric(name) for name in rows["metric"].dropna().unique()}
        for place, name, before, after in moved.itertuples():
            self.moves[place][name] = Move(metrics[name], before, after)

        runs = [run_evidence.evidence_at(snapshot, project, point) for point in self._points]
        self._environment = run_evidence.changes_by_series(snapshot, project, base, head)
        self._stored = cache(lambda kind: [run_evidence.by_file_name(side, kind) for side in runs])
        compile_times = [name for name, one in metrics.items() if one.of_compiling and one.kind == "time"]
        deltas = rows.loc[rows["metric"].isin(compile_times), "delta"].dropna()
        by_id = dict(zip(project.ids[deltas.index], deltas, strict=True))
        self._phases = PhasesOfCommits(runs, partial(self._both, torch_trace.CompileLog), by_id)
        self.nbytes = 10_000 * len(self.moves)  # an estimate for the cache

    def findings(self, moves: Mapping[int, Sequence[Move]]) -> list[Findings]:
        """Explain these moves, where the series passed on both sides, by a rule for each kind of evidence."""
        places, series = [place for place in moves if place in self.moves], self._project.series
        rows = labels.records(series.take(places))
        # All models of a config, so that no answer depends on what the reader has filtered away.
        ids = cache(lambda config: tuple(series["id"][series["config_id"] == config]))
        found = []
        for place, row in zip(places, rows, strict=True):
            one, own = self._judged(row, place, moves[place]), row["id"]
            if logs := self._both(torch_trace.CompileLog, own):
                causes.add_compile_logs(one, *logs)
            kinds = zip(self._stored(traces.Trace), self._stored(delegation.Profile), strict=True)
            add_profiles(one, *(_whole(first.get(own) or second.get(own, [])) for first, second in kinds))
            exports = self._both(delegation.Partition, own), self._both(delegation.Program, own)
            add_delegation(one, self._both(delegation.Profile, own), *exports)
            if not one.cache:
                self._phases.add_to(one, own, ids(row["config_id"]))
            causes.add_from_results(one)
            found.append(one)
        return found

    def _both(self, kind: type[E], series: int) -> list[E]:
        """Return base's and head's, if both have one. Of several runs, the last counts."""
        both = [side[series][-1].piece for side in self._stored(kind) if series in side]
        return both if both[1:] else []

    def _judged(self, row: Mapping[str, Any], place: int, moves: Sequence[Move]) -> Findings:
        """Sort the moves by what could account for them. Of each sort, what got worse comes first."""
        every = self.moves[place]
        counters = [every[name] for name in in_order_of_interest(every) if every[name].metric.kind == "count"]
        news = [move for move in moves if move.metric.sign and move.metric.kind != "count"]
        news.sort(key=lambda it: (not it.metric.gated, it.metric.of_compiling, it.metric.name != _LATENCY))
        by_area: dict[Area, Move] = {}
        for move in sorted(news, key=lambda move: not move.is_worse):
            area = Area.RUN if move.metric.gated and move.metric.name != _NOT_RUN_TIME else Area.OTHER
            by_area.setdefault(Area.COMPILE if move.metric.of_compiling else area, move)
        return Findings(
            {column: row[column] for column in SERIES},
            by_area,
            cache=self._cached.get(place),
            eager_move=every.get(_EAGER_LATENCY),
            counters=sorted(counters, key=lambda move: not move.is_worse),
            environment=self._environment.get(row["id"], []),
            incomparable=self._incomparable.get(place, ""),
            points=self._points,
        )


def _whole(stored: Sequence[run_evidence.Stored[traces.Trace]]) -> traces.Trace | None:
    """Return the newest trace with its operators."""
    for piece, files in stored[-1:]:
        if piece.operators:
            return piece
        if piece.time:
            operators = files.records(piece.file("operators"), traces.OperatorTotal)
            return replace(piece, operators=operators) if operators else None
        with suppress(BenchlensError, *DAMAGE):
            return traces.summarise(gzip.decompress(files.attachment(piece.file("trace"))), piece.source)
    return None


def _two_commits(snapshot: Snapshot, project: Project, base: Point, head: Point) -> _TwoCommits:
    key = ("explain", project.name, base.key, head.key, run_evidence.evidence_version(snapshot, [base, head]))
    return snapshot.remember(key, lambda: _TwoCommits(snapshot, project, base, head))


def _steps_of(
    snapshot: Snapshot, project: Project, alert: "Alert", chosen: set[int]
) -> dict[tuple[Point, Point], dict[int, list[Move]]]:
    """Return the alert's `chosen` series by their place, with their moves, under the commits to compare."""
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
        if place in chosen and len(before) and len(after):
            move = Move(snapshot.settings.metric(member["metric"]), member["before"], member["after"])
            steps[points[before[-1]], points[after[0]]][place].append(move)
    return steps


class Download(NamedTuple):
    name: str
    content: Callable[[], bytes]


class Downloads(NamedTuple):
    trace: Download | None  # gzipped
    torch_traces: list[Download]


def downloads_for(snapshot: Snapshot, project: Project, point: Point, series: Mapping[str, str]) -> Downloads:
    """Return a series' trace for Perfetto, and its logs for tlparse."""
    series_id, config_id = (id_of(series[column] for column in columns) for columns in (SERIES, CONFIG))
    runs, trace = run_evidence.evidence_at(snapshot, project, point), None
    for piece, files in run_evidence.by_file_name(runs, traces.Trace).get(series_id, [])[-1:]:
        name = f"{PurePosixPath(piece.source).name.removesuffix('.gz')}.gz"
        trace = Download(name, partial(files.attachment, piece.file("trace")))
    logs: list[tuple[PurePosixPath, Callable[[], bytes]]] = [
        (PurePosixPath(log.source), partial(log.content, run.files.attachment))
        for run in runs
        for log in run.files.read(torch_trace.CompileLog)
    ]
    logs += [  # a store may also hold them among its logs
        (PurePosixPath(log.name), partial(snapshot.storage_of(run).logs.get, log.digest))
        for run in point.runs
        for log in run.logs
        if config_id in run.configs and torch_trace.FILE_NAME in log.name
    ]
    # The file names no model, but a job that keeps them apart puts each in a folder named after one.
    models = {model.replace("/", "_") for model in project.series["model"].unique()}
    own = [log for log in logs if series["model"].replace("/", "_") in log[0].parts]
    own = own or [log for log in logs if models.isdisjoint(log[0].parts)]
    return Downloads(trace, [Download(path.name.removesuffix(".gz"), content) for path, content in own])
