"""Hold the evidence of two commits against each other, series by series."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property

from benchlens import labels
from benchlens.compare import judged_rows
from benchlens.evidence import EnvironmentChange, FactGroup, PhaseTable, TraceSummary
from benchlens.explain.findings import Availability, ComponentChanges, Findings, Move
from benchlens.explain.operators import operator_changes
from benchlens.explain.phase_rows import named_times
from benchlens.explain.phases import PhaseComparison, shared_moves
from benchlens.history import Point, Project, Snapshot, changes_by_series, differences, evidence_at
from benchlens.metrics import in_order_of_interest
from benchlens.store.evidence_files import EvidenceFiles
from benchlens.table import SERIES
from benchlens.verdict_types import MOVED, Outcome, Verdict

COMPILE_METRICS = ("compilation_latency", "compilation_time")

_LATENCY, _EAGER_LATENCY = "abs_latency", "eager_latency"
_NOT_RUN_TIME = ("compression_ratio", "compile_time_instruction_count")


class _Side:
    """A commit's evidence by series id. Where several of its runs have some, the newest counts."""

    def __init__(self, snapshot: Snapshot, project: Project, point: Point) -> None:
        self.phases: dict[int, tuple[PhaseTable, str]] = {}
        self._traces: dict[int, tuple[EvidenceFiles, TraceSummary]] = {}
        for run in evidence_at(snapshot, project, point):
            self.phases |= run.phases()
            self._traces |= {series: (run.files, trace) for series, trace in run.traces().items()}

    def trace(self, series: int) -> TraceSummary | None:
        if series not in self._traces:
            return None
        files, trace = self._traces[series]
        return files.with_operators(trace)


class TwoCommits:
    def __init__(self, snapshot: Snapshot, project: Project, base: Point, head: Point) -> None:
        self._snapshot, self._project, self._points = snapshot, project, (base, head)
        self._base, self._head = _Side(snapshot, project, base), _Side(snapshot, project, head)
        self._environment = changes_by_series(snapshot, project, base, head)
        rows = judged_rows(snapshot, project, base, head)
        self._rows = rows[rows["outcome"] == Outcome.COMPARED]  # indexed by the place in project.series
        self._broken = set(rows.index[rows["outcome"].isin([Outcome.NEW_FAILURE, Outcome.MISSING])].tolist())
        self._comparison = cache(self._compare_phases)
        self._config_wide = cache(self._shared_moves)

    def judged_moves(self, place: int, metrics: Collection[str] | None = None) -> list[Move]:
        """Return what the comparison says moved in the series at this place of the project's series."""
        moves = self._moves.get(place, {})
        return [move for name, move in moves.items() if metrics is None or name in metrics]

    def findings(self, moves: Mapping[int, Sequence[Move]]) -> list[Findings]:
        """Explain these moves of the series at these places, where they passed on both sides."""
        places = [place for place in moves if place in self._compared]
        series = labels.records(self._project.series.take(places))
        found = []
        for place, columns in zip(places, series, strict=True):
            one = self._with_moves({column: columns[column] for column in SERIES}, place, moves[place])
            one = replace(one, environment=self._environment.get(columns["id"], []))
            one = self._with_operators(one, columns["id"])
            found.append(self._with_phases(one, columns["id"], columns["config_id"]))
        return found

    def broken_models(self, places: Collection[int]) -> list[str]:
        """Return the models that newly fail or have no result, and so have no time to explain."""
        return self._project.series["model"].take(sorted(self._broken.intersection(places))).tolist()

    def component_changes(self, models: Collection[str]) -> list[ComponentChanges]:
        """Return how the parts of the compiler moved in these models, in all of their configs."""
        ids = self._project.series.loc[self._project.series["model"].isin(models), "id"]
        return [one.component_changes() for series in ids.tolist() if (one := self._comparison(series))]

    @cached_property
    def _compared(self) -> set[int]:
        return set(self._rows.index.tolist())

    @cached_property
    def _incomparable(self) -> dict[int, str]:
        rows = self._rows[self._rows["verdict"] == Verdict.NOT_COMPARABLE]
        return dict(zip(rows.index.tolist(), rows["reason"].tolist(), strict=True))

    @cached_property
    def _moves(self) -> dict[int, dict[str, Move]]:
        moved = self._rows[self._rows["verdict"].isin(MOVED)]
        metrics = {name: self._snapshot.settings.metric(name) for name in moved["metric"].unique()}
        columns = (moved[name].tolist() for name in ("metric", "base", "head"))
        moves: dict[int, dict[str, Move]] = defaultdict(dict)
        for place, name, base, head in zip(moved.index.tolist(), *columns, strict=True):
            moves[place][name] = Move(metrics[name], base, head)
        return moves

    def _with_moves(self, columns: dict[str, str], place: int, moves: Sequence[Move]) -> Findings:
        every = self._moves.get(place, {})
        counters = [every[name] for name in in_order_of_interest(every) if every[name].metric.kind == "count"]
        counters.sort(key=lambda move: not move.is_worse)
        news = [move for move in moves if move.metric.sign and move.metric.kind != "count"]
        news.sort(key=lambda move: not move.is_worse)
        compile_move = next((move for move in news if move.metric.name in COMPILE_METRICS), None)
        of_the_run = [
            move
            for move in news
            if move.metric.gated and move.metric.name not in (*COMPILE_METRICS, *_NOT_RUN_TIME)
        ]
        run_move = min(
            of_the_run, key=lambda move: (not move.is_worse, move.metric.name != _LATENCY), default=None
        )
        return Findings(
            columns,
            compile_move,
            run_move,
            other_moves=[move for move in news if move != compile_move and move not in of_the_run][:1],
            eager_move=every.get(_EAGER_LATENCY),
            counters=counters,
            incomparable=self._incomparable.get(place, ""),
            points=self._points,
        )

    def _with_operators(self, one: Findings, series: int) -> Findings:
        base, head = self._base.trace(series), self._head.trace(series)
        if base is None or head is None:
            return replace(one, trace_state=_absence(base, head))
        return with_traces(one, base, head)

    def _with_phases(self, one: Findings, series: int, config: int) -> Findings:
        base, head = self._base.phases.get(series), self._head.phases.get(series)
        if base is None or head is None:
            return replace(one, phases_state=_absence(base, head))
        if (comparison := self._comparison(series)) is None:
            return replace(one, phases_state=Availability.UNNAMED)
        changes = comparison.changes(self._config_wide(config))
        return replace(
            one,
            phases=changes,
            phases_state=Availability.COMPARED if changes or comparison.is_whole else Availability.UNNAMED,
            component_changes=comparison.component_changes(),
            sources=[head[0].source, *one.sources],
        )

    def _compare_phases(self, series: int) -> PhaseComparison | None:
        tables = self._base.phases.get(series), self._head.phases.get(series)
        base, head = (named_times(*table) if table else {} for table in tables)
        return PhaseComparison(base, head, self._compile_deltas.get(series, 0.0)) if base and head else None

    def _shared_moves(self, config: int) -> dict[str, float]:
        """Take all models of a config, so that no answer depends on what the reader has filtered away."""
        ids = self._project.series.loc[self._project.series["config_id"] == config, "id"]
        return shared_moves([one for series in ids.tolist() if (one := self._comparison(series))])

    @cached_property
    def _compile_deltas(self) -> dict[int, float]:
        deltas = self._rows.loc[self._rows["metric"] == COMPILE_METRICS[0], "delta"].dropna()
        return dict(zip(self._project.ids[deltas.index].tolist(), deltas.tolist(), strict=True))

    @property
    def nbytes(self) -> int:
        """An estimate for the cache."""
        return 200 * len(self._rows) + 10_000 * len(self._head.phases)


def with_traces(one: Findings, base: TraceSummary, head: TraceSummary) -> Findings:
    """Add what two traces show: their operators, and the GPU and driver that they were taken on."""
    machine: list[EnvironmentChange] = differences(*({FactGroup.RUNNER: t.environment} for t in (base, head)))
    return replace(
        one,
        operators=operator_changes(base, head),
        environment=list(dict.fromkeys([*one.environment, *machine])),
        trace_state=Availability.COMPARED,
        sources=[*one.sources, head.source],
    )


def _absence(base: object, head: object) -> Availability:
    if base is None:
        return Availability.ABSENT if head is None else Availability.ABSENT_AT_BASE
    return Availability.ABSENT_AT_HEAD
