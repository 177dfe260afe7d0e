"""Compare two commits of one project."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.compare.comparison import FAILURE_COLUMNS, FLAG_COLUMNS, ROW_COLUMNS, Comparison, Side
from benchlens.compare.outcomes import compare_rows, excused_at, outcome_rank
from benchlens.compare.verdicts import compare_aggregates
from benchlens.compare.window import Window, window_for
from benchlens.compare.wording import (
    file_remarks,
    inferred_directions,
    left_out,
    noise_notes,
    nothing_compared,
    sensitivity,
    unsteady_runs,
    worded_for_commits,
    worded_summary,
)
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
    matches,
    nearest_with_results,
    warmer_sides,
)
from benchlens.metrics import PASS_RATE, Metric, name_and_unit
from benchlens.settings import Disabled, Settings
from benchlens.stats.cadence import overdue
from benchlens.stats.history import History
from benchlens.stats.summary import Convention
from benchlens.store import Run
from benchlens.table import SERIES, FileNote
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
        whole, rows = _judge_everything(snapshot, project, base, head)
        chosen, window = snapshot.choose(project, [base, head], selection), whole
        if len(chosen.rows) < len(project.series) or chosen.suites is not None:
            window = whole.take(*chosen)
            rows = rows[rows.index.isin(chosen.rows)]
        metrics = metrics_in(whole.history, selection, snapshot.settings)
        summary = worded_summary(compare_aggregates(window, convention, metrics))
        if selection.get("metric") is not None:
            wanted = [metric.name for metric in metrics]
            rows = rows[rows["metric"].isin(wanted) | (rows["outcome"] != Outcome.COMPARED)]
            summary = summary[summary["metric"].isin([*wanted, PASS_RATE])].reset_index(drop=True)

        about_files, unread = file_remarks(rows, _files_of(snapshot, base), _files_of(snapshot, head))
        itself = ["both sides are the same runs"] if base.key == head.key else []
        hidden, noisy = noise_notes(rows, metrics)
        notes = [
            *_backwards(base, head, snapshot.settings),
            *_absences(snapshot, project, [base, head], selection),
            *about_files,
        ]
        notes += inferred_directions(rows, metrics) + unsteady_runs(rows, window) + hidden
        if late := _overdue(window, head, snapshot.settings):
            notes.append(f"Due and not run: {labels.listed(late)}.")
        changes = environment_changes(snapshot, project, base, head, selection)
        environment = [environment_note(changes)] if changes else []
        own_runs = [run for run in snapshot.all_runs if run.project == project.name]
        shown = rows[ROW_COLUMNS]
        if unseen := _never_reported(project, selection, alone=len(snapshot.project_names) < 2):
            shown = by_outcome(pd.concat([shown, _disabled_rows(project.name, unseen, shown)]))
        return Comparison(
            summary,
            shown.reset_index(drop=True),
            side_of(base),
            side_of(head),
            notes=(*environment, *notes, *noisy),
            context=(*environment, *noisy),
            asides=tuple(left_out(rows, len(late))),
            of_ranges=whole.of_ranges,
            sensitivity=sensitivity(rows),
            obstacles=(*itself, *nothing_compared(rows, whole, metrics), *unread),
            damage=tuple(
                damage_to(snapshot, [run for run in own_runs if run.commit in base.commits | head.commits])
            ),
        )

    key = ("compare", project.name, base.key, head.key, selection.filters, convention.name)
    return snapshot.remember((key, evidence_version(snapshot, [base, head])), compute)


def judged_rows(snapshot: Snapshot, project: Project, base: Point, head: Point) -> pd.DataFrame:
    """Return the rows of the whole project's comparison, without its aggregates."""
    return _judge_everything(snapshot, project, base, head)[1]


def separate_runs(
    snapshot: Snapshot, project: Project, base: Point, head: Point, rows: pd.DataFrame
) -> pd.DataFrame:
    """Return the `side` and `value` of each run behind some of a comparison's rows, under their index."""
    window, _ = _judge_everything(snapshot, project, base, head)
    found = rows.reset_index(names="row").merge(window.history.series.reset_index(names="place"), on=SERIES)
    runs = [
        (row, side, value)
        for row, metric, place in found[["row", "metric", "place"]].to_numpy()
        for side, own in [("Base", window.base_runs), ("Head", window.head_runs)]
        for value in window.history.values(metric)[place, own]
    ]
    return pd.DataFrame(runs, columns=["row", "side", "value"]).set_index("row").dropna()


def metrics_in(history: History, selection: Selection, settings: Settings) -> list[Metric]:
    wanted = selection.get("metric")
    return [
        settings.metric(key, unit)
        for key, unit in history.units.items()
        if wanted is None or name_and_unit(key)[0] in wanted
    ]


def side_of(point: Point, label: str | None = None) -> Side:
    return Side(label or labels.short_commit(point.commit), point.commit, point.time)


def damage_to(snapshot: Snapshot, runs: Collection[Run]) -> list[str]:
    """Return a sentence for each of these runs whose file in the store is damaged."""
    damaged = snapshot.context.storage.table.damaged
    return [damaged[run.revision] for run in runs if run.revision in damaged]


def failures_of(snapshot: Snapshot, project: Project, point: Point) -> pd.DataFrame:
    """Return the failed series' evidence by id. Where all passed, the rules for logs are not even loaded."""
    if not point.has_failures:
        return pd.DataFrame(columns=list(FAILURE_COLUMNS)).astype(FAILURE_COLUMNS)
    from benchlens.logs import failures_at

    return failures_at(snapshot, project, point)


def by_outcome(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.take(np.argsort(outcome_rank(rows), kind="stable")).reset_index(drop=True)


def _disabled_rows(project: str, entries: Sequence[Disabled], like: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each entry, with the series columns that it does not state left blank."""
    blank = dict.fromkeys([*SERIES, "unit", "failed_side"], "") | dict.fromkeys(FLAG_COLUMNS, False)
    words = {"project": project, "outcome": Outcome.DISABLED, "reason_code": Reason.DISABLED, "settled": True}
    words |= {"base_runs": 0, "head_runs": 0}
    words["reason"] = labels.REASONS[Reason.DISABLED]
    rows = [blank | words | entry.where | {"issue": entry.issue} for entry in entries]
    return pd.DataFrame(rows, columns=ROW_COLUMNS).astype(like.dtypes.to_dict())


def _never_reported(project: Project, selection: Selection, *, alone: bool) -> list[Disabled]:
    """Return the disabled entries within the filters that were switched off before their first result."""

    def belongs(entry: Disabled) -> bool:
        if matches(project.series, {column: [value] for column, value in entry.where.items()}).any():
            return False
        # An entry that names only a model cannot say which project it is of.
        if entry.where.keys() == {"model"}:
            return alone and entry.where["model"] in (selection.get("model") or [entry.where["model"]])
        return project.could_run(entry.where, selection)

    return list(filter(belongs, project.settings.disabled))


def _judge_everything(
    snapshot: Snapshot, project: Project, base: Point, head: Point
) -> tuple[Window, pd.DataFrame]:
    """Judge the whole project, so that no verdict depends on what the reader has filtered away."""

    def compute() -> tuple[Window, pd.DataFrame]:
        window, disabled = window_for(snapshot, project, base, head), snapshot.settings.disabled
        window = replace(window, warmer=warmer_sides(snapshot, project, base, head))
        metrics = metrics_in(window.history, EVERYTHING, snapshot.settings)
        rows = compare_rows(window, disabled, metrics, excused_at(window, head, disabled))
        return window, worded_for_commits(rows, failures_of(snapshot, project, head))

    key = ("judge", project.name, base.key, head.key, evidence_version(snapshot, [base, head]))
    return snapshot.remember(key, compute)


def _files_of(snapshot: Snapshot, point: Point) -> list[FileNote]:
    """Return the files of each run. One that a later attempt delivered again counts as it was then."""

    def read() -> list[FileNote]:
        files: dict[object, list[FileNote]] = {}
        for run in point.runs:
            own: dict[object, list[FileNote]] = {}
            for one in snapshot.provenance(run).files:
                own.setdefault((run.name, one.name), []).append(one)
            files |= own
        return [one for same in files.values() for one in same]

    return snapshot.remember(("source files", point.key), read)


def _backwards(base: Point, head: Point, settings: Settings) -> list[str]:
    """A time that was only taken from a file says nothing of the order."""
    dated = not any(run.time_assumed for run in (*base.runs, *head.runs))
    if not (dated and head.precedes(base, settings.main_branch)):
        return []
    older = f"Head ({labels.day(head.time)}) is older than base ({labels.day(base.time)})"
    return [f"{older}, so what reads as fixed or improved got worse between them."]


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


def _overdue(window: Window, head: Point, settings: Settings) -> list[str]:
    """Return the names of the configs that were due at head."""
    regular = head.branch == settings.main_branch and not head.on_demand
    if not regular or window.history.series.empty or window.past < 2:
        return []
    late = overdue(*window.timeline, settings.disabled)
    columns = labels.telling_columns(window.history.configs)
    return [labels.config_name(config, columns) for config in labels.records(late)]
