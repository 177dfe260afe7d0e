"""Compare two commits of one project."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.compare.aggregates import compare_aggregates
from benchlens.compare.comparison import FLAG_COLUMNS, ROW_COLUMNS, Comparison, Side
from benchlens.compare.obstacles import damage_to, nothing_compared, renamed_configs, scattered_repeats
from benchlens.compare.reasons import hidden_by_noise, inferred_directions, worded_for_commits, worded_summary
from benchlens.compare.rows import compare_rows, outcome_rank
from benchlens.compare.source_files import SourceFiles
from benchlens.compare.verdicts import Sides
from benchlens.history import (
    EVERYTHING,
    Point,
    Project,
    Selection,
    Snapshot,
    environment_changes,
    environment_note,
    evidence_version,
    has_results,
    last_results_outside,
    matches,
    nearest_with_results,
    window_for,
)
from benchlens.logs import failures_at
from benchlens.metric_keys import name_and_unit
from benchlens.metrics import PASS_RATE, Metric
from benchlens.settings import Disabled, Settings
from benchlens.stats.cadence import overdue
from benchlens.stats.history import Floats, History
from benchlens.stats.summary import Convention
from benchlens.table import OK, SERIES
from benchlens.verdict_types import Outcome, Reason


def compare_points(
    snapshot: Snapshot,
    project: Project,
    base: Point,
    head: Point,
    selection: Selection,
    convention: Convention,
) -> Comparison:
    def compute() -> Comparison:
        sides, rows = _judge_everything(snapshot, project, base, head)
        chosen = snapshot.choose(project, [base, head], selection)
        narrowed = sides
        if len(chosen.rows) < len(project.series) or chosen.suites is not None:
            narrowed = replace(sides, history=sides.history.take(*chosen))
            rows = rows[rows.index.isin(chosen.rows)]
        metrics = metrics_in(sides.history, selection, snapshot.settings)
        summary = worded_summary(compare_aggregates(narrowed, convention, metrics))
        if selection.get("metric") is not None:
            wanted = [metric.name for metric in metrics]
            rows = rows[rows["metric"].isin(wanted) | (rows["outcome"] != Outcome.COMPARED)]
            summary = summary[summary["metric"].isin([*wanted, PASS_RATE])].reset_index(drop=True)
        files = SourceFiles.of(snapshot, base, head)
        notes = [*_absences(snapshot, project, [base, head], selection), *files.notes(rows)]
        notes += inferred_directions(rows, metrics) + hidden_by_noise(rows, metrics)
        if late := _overdue(narrowed, head, snapshot.settings):
            notes.append(f"Due and not run: {labels.listed(late)}.")
        changes = environment_changes(snapshot, project, base, head, selection)
        environment = (environment_note(changes),) if changes else ()
        obstacles = nothing_compared(rows, sides, metrics) + files.obstacles(rows, metrics)
        obstacles += renamed_configs(rows, metrics) + scattered_repeats(rows, metrics)
        own_runs = [run for run in snapshot.all_runs if run.project == project.name]
        damage = damage_to(snapshot, [run for run in own_runs if run.commit in (base.commit, head.commit)])
        if unseen := _never_reported(project, selection, alone=len(snapshot.project_names) < 2):
            rows = by_outcome(pd.concat([rows, _disabled_rows(project.name, unseen, rows)]))
        return Comparison(
            summary,
            rows.reset_index(drop=True),
            side_of(base),
            side_of(head),
            (*environment, *notes),
            environment=environment,
            overdue=len(late),
            obstacles=tuple(obstacles),
            damage=tuple(damage),
        )

    key = ("compare", project.name, base.key, head.key, selection.filters, convention.name)
    return snapshot.remember((key, evidence_version(snapshot, [base, head])), compute)


def judged_rows(snapshot: Snapshot, project: Project, base: Point, head: Point) -> pd.DataFrame:
    """Return the rows of the whole project's comparison, without its aggregates."""
    return _judge_everything(snapshot, project, base, head)[1]


def metrics_in(history: History, selection: Selection, settings: Settings) -> list[Metric]:
    wanted = selection.get("metric")
    return [
        settings.metric(key, unit)
        for key, unit in history.units.items()
        if wanted is None or name_and_unit(key)[0] in wanted
    ]


def side_of(point: Point, label: str | None = None) -> Side:
    return Side(label or labels.short_commit(point.commit), point.commit, point.time)


def by_outcome(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.take(np.argsort(outcome_rank(rows), kind="stable")).reset_index(drop=True)


def _disabled_rows(project: str, entries: Sequence[Disabled], like: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each entry, with the series columns that it does not state left blank."""
    blank = dict.fromkeys([*SERIES, "unit", "failed_side"], "") | dict.fromkeys(FLAG_COLUMNS, False)
    words = {"project": project, "outcome": Outcome.DISABLED, "reason_code": Reason.DISABLED}
    words["reason"] = labels.REASONS[Reason.DISABLED]
    rows = [blank | words | entry.where | {"issue": entry.issue} for entry in entries]
    return pd.DataFrame(rows, columns=ROW_COLUMNS).astype(like.dtypes.to_dict())


def _never_reported(project: Project, selection: Selection, *, alone: bool) -> list[Disabled]:
    """Return the disabled entries within the filters that were switched off before their first result."""

    def belongs(entry: Disabled) -> bool:
        if matches(project.series, {column: [value] for column, value in entry.where.items()}).any():
            return False
        wanted = selection.where(SERIES)
        if any(value not in wanted.get(column, [value]) for column, value in entry.where.items()):
            return False
        config = {column: [value] for column, value in entry.where.items() if column != "model"}
        if not config:
            return alone
        others = selection.without("model", "suite").where(SERIES)
        return bool(matches(project.series, {**others, **config}).any())

    return list(filter(belongs, project.settings.disabled))


def _judge_everything(
    snapshot: Snapshot, project: Project, base: Point, head: Point
) -> tuple[Sides, pd.DataFrame]:
    """Judge the whole project, so that no verdict depends on what the reader has filtered away."""

    def compute() -> tuple[Sides, pd.DataFrame]:
        window = window_for(project, base, head)
        history = snapshot.history(project, window.points)
        if older := last_results_outside(snapshot, window, history):
            window = window_for(project, base, head, older)
            history = snapshot.history(project, window.points)
        same_store = snapshot.storage_of(base.runs[0]) is snapshot.storage_of(head.runs[0])
        one_commit = same_store and base.commit == head.commit
        spread = _sample_spread(snapshot, project, [base, head])
        sides = Sides(
            history, window.base, window.head, window.past, same_commit=one_commit, sample_spread=spread
        )
        metrics = metrics_in(history, EVERYTHING, snapshot.settings)
        rows = compare_rows(sides, snapshot.settings.disabled, metrics)
        return sides, worded_for_commits(rows, failures_at(snapshot, project, head))

    return snapshot.remember(("judge", project.name, base.key, head.key), compute)


def _sample_spread(snapshot: Snapshot, project: Project, points: Sequence[Point]) -> dict[str, Floats]:
    """Return how far each series' mean may be off, going by the repeats that it was taken from."""
    runs = [run for point in points for run in point.runs if run.has_samples]
    rows = snapshot.rows(runs, {"status": [OK]}, ["series_id", "metric", "samples"]).drop_null().to_pandas()
    if rows.empty:
        return {}
    samples = rows["samples"].explode().astype(float).groupby(level=0)
    rows["error"] = samples.sem() / samples.mean().abs().replace(0, np.nan)
    worst = rows.groupby(["series_id", "metric"])["error"].max().unstack().reindex(project.ids)
    return {metric: worst[metric].to_numpy() for metric in worst.columns}


def _absences(
    snapshot: Snapshot, project: Project, points: Sequence[Point], selection: Selection
) -> list[str]:
    notes = []
    for point in points:
        commit = labels.short_commit(point.commit)
        if point.job_failed:
            notes.append(f"The logs of {commit} show a failed job.")
        if not has_results(snapshot, project, point, selection):
            nearest = nearest_with_results(snapshot, project, point, selection)
            others = labels.listed(labels.short_commit(other.commit) for other in nearest)
            offer = f" Nearest with results: {others}." if nearest else ""
            notes.append(f"{commit} has no results within the filters.{offer}")
    return notes


def _overdue(sides: Sides, head: Point, settings: Settings) -> list[str]:
    """Return the names of the configs that were due at head."""
    if head.branch != settings.main_branch or head.on_demand or sides.history.series.empty or sides.past < 2:
        return []
    late = overdue(sides.history, sides.head, settings.disabled)
    columns = labels.telling_columns(sides.history.configs)
    return [labels.config_name(config, columns) for config in labels.records(late)]
