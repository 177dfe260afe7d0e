"""Compare two configs, such as two backends or two phones."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchlens import labels
from benchlens.compare.commits import failures_of, metrics_in, side_of
from benchlens.compare.comparison import ROW_COLUMNS, Comparison
from benchlens.compare.outcomes import compare_rows
from benchlens.compare.sides import compare_stored
from benchlens.compare.verdicts import compare_aggregates
from benchlens.compare.window import Window
from benchlens.compare.wording import (
    inferred_directions,
    nothing_compared,
    unpaired_configs,
    with_failures,
    worded_summary,
)
from benchlens.errors import BenchlensError
from benchlens.history import (
    EVERYTHING,
    LATEST,
    Point,
    Project,
    Selection,
    Snapshot,
    UnknownCommitError,
    latest,
    only_project,
    recent,
    resolve,
    unknown_values,
    with_params_resolved,
)
from benchlens.metrics import LATENCY, SPEEDUP
from benchlens.settings import Settings
from benchlens.stats.history import Floats, History, Ints
from benchlens.stats.noise import estimate_noise
from benchlens.stats.summary import Convention
from benchlens.table import CONFIG, DIMENSIONS, SERIES
from benchlens.verdict_types import Outcome, Reason, Verdict

Filters = Mapping[str, Any]

_BETWEEN_CONFIGS = {
    **dict.fromkeys([Reason.ABSENT_AT_HEAD, Reason.NOT_AT_HEAD], "Only on the base side"),
    **dict.fromkeys([Reason.FIRST_RESULT, Reason.NOT_AT_BASE], "Only on the head side"),
}
SPEEDS = {"throughput", "token_per_sec", "tokens_per_second", "tok/s", "requests_per_second"}
SET_UP_TIMES = {
    **dict.fromkeys(["compilation_latency", "compilation_time"], " to compile"),
    **dict.fromkeys(["model_load_time", "llm_model_load_time"], " to load"),
}


def difference(
    snapshot: Snapshot, base: Filters, head: Filters, at: str, selection: Selection, convention: Convention
) -> Comparison:
    """Judge `head` against `base`, each at its newest commit that is not after `at`."""
    if set(base) == set(head) == {"commit"}:
        return compare_stored(snapshot, str(base["commit"]), str(head["commit"]), selection, convention)
    wanted = [_narrowed(snapshot, selection, base, head), _narrowed(snapshot, selection, head, base)]
    if wanted[0] == wanted[1]:
        raise BenchlensError(f"Both sides are {_spelled(base) or 'everything'}. Name two different ones.")
    project = _project_with(snapshot, wanted, [base, head])
    timeline = up_to(snapshot, project, at, selection)
    points = []
    for filters, narrowed in zip([base, head], wanted, strict=True):
        own = project.points_in(narrowed) if {"commit", "branch", "run_id"} & set(filters) else timeline
        named = own[-1:] if at != LATEST else []
        point = latest(snapshot, project, named, narrowed) or latest(snapshot, project, own, narrowed)
        if not point:
            raise BenchlensError(
                f"Nothing has results for {_spelled(filters)}" + ("." if at == LATEST else f" up to {at}.")
            )
        points.append(point)
    newest = max(point.time for point in points)
    earlier = [point for point in project.main if point.time < newest]
    past = recent(earlier, points[0].configs | points[1].configs)
    columns = sorted({point.key: point for point in [*past, *points]}.values(), key=lambda point: point.time)
    repeats = [part for point in points if len(point.each_run) > 1 for part in point.each_run]
    history, keys = snapshot.history(project, columns + repeats), [one.key for one in columns + repeats]
    halves = []
    for point, narrowed in zip(points, wanted, strict=True):
        column, chosen = keys.index(point.key), np.unique(snapshot.choose(project, [point], narrowed).rows)
        runs = [keys.index(part.key) for part in point.each_run]
        halves.append(Half(chosen[history.reported[chosen, column]], column, runs))
    varied = [column for column in DIMENSIONS if wanted[0].get(column) != wanted[1].get(column)]
    window, dropped = pair(history, halves[0], halves[1], varied, len(columns))
    window = replace(window, of_ranges=any(point.parts for point in points))
    metrics = metrics_in(history, selection, snapshot.settings)
    everyone = np.ones(len(window.history.series), bool)  # neither config owes the other a result
    # Latency words a speedup too, so a filter on the metric applies only afterwards.
    rows = compare_rows(window, [], metrics_in(history, EVERYTHING, snapshot.settings), everyone)
    latency = rows[rows["metric"] == LATENCY]
    rows = rows.assign(slower=latency["head"] / latency["base"], in_doubt=False)
    rows = rows[rows["metric"].isin([one.name for one in metrics]) | (rows["outcome"] != Outcome.COMPARED)]
    ran = (history.series.take(half.rows) for half in halves)
    obstacles = unpaired_configs(window, *ran) or nothing_compared(rows, window, metrics)
    failures = [failures_of(snapshot, project, point) for point in points]
    rows, evidence = _under_own_names(rows.reset_index(drop=True), history.series, *failures)
    worded = _worded(rows, evidence, snapshot.settings)
    (base_label, base_phone), (head_label, head_phone) = _names(base, head), _names(head, base)
    return Comparison(
        worded_summary(compare_aggregates(window, convention, metrics)),
        worded,
        side_of(points[0], base_label),
        side_of(points[1], head_label),
        (*base_phone, *head_phone, *_notes(points, dropped), *inferred_directions(worded, metrics)),
        of_commits=False,
        obstacles=tuple(obstacles),
    )


def _worded(rows: pd.DataFrame, failures: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Between two configs a model is slower, but has not regressed. `failures` are those of either side."""
    rows = with_failures(rows, failures, rows["failed_side"] != "", labels.REASONS | _BETWEEN_CONFIGS)
    moved = rows["verdict"].isin([Verdict.REGRESSED, Verdict.IMPROVED])
    if words := [_difference_in(row, settings) for row in labels.records(rows[moved])]:
        rows.loc[moved, ["reason_code", "reason"]] = words
    return rows[ROW_COLUMNS]


def _difference_in(row: dict[str, Any], settings: Settings) -> tuple[Reason, str]:
    metric, sides = settings.metric(row["metric"], row["unit"]), (row["base"], row["head"])
    code = Reason.HIGHER if row["delta"] > 0 else Reason.LOWER
    word: str = code
    speed = Reason.SLOWER if row["verdict"] == Verdict.REGRESSED else Reason.FASTER
    if metric.name in SET_UP_TIMES:
        word = speed + SET_UP_TIMES[metric.name]
    elif metric.kind == "time" or metric.name in SPEEDS:
        code = word = speed
    elif metric.name == SPEEDUP and (row["slower"] - 1) * row["delta"] < 0:
        # Each side's speedup is against its own eager time, so only the latencies tell how much slower it is.
        code, word, sides = speed, speed, (1, row["slower"])
    low, high = sorted(sides)
    if low <= 0:
        return code, f"{labels.number(high - low)} {word}"
    return code, f"{high / low:.{1 if high / low >= 1.95 else 2}f}× {word}"


def _under_own_names(
    rows: pd.DataFrame, series: pd.DataFrame, base_failures: pd.DataFrame, head_failures: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give base's config to what failed or ran on base alone. Return the rows, and their failures."""
    on_base = (rows["failed_side"] == "base") | (rows["head_row"] < 0)
    own = series.take(rows["base_row"].where(on_base, rows["head_row"]).to_numpy()).set_axis(rows.index)
    failures = pd.concat([base_failures[base_failures.index.isin(own.loc[on_base, "id"])], head_failures])
    return rows.assign(**own[[*CONFIG, "id"]]), failures[~failures.index.duplicated()]


def _narrowed(snapshot: Snapshot, selection: Selection, own: Filters, other: Filters) -> Selection:
    """A filter that only the other side can meet, such as its phone, is meant for that side alone."""

    def exists(side: Filters, column: str) -> bool:
        wanted = Selection.of(**selection.where([column])).narrowed(side)
        return any(len(project.choose(wanted).rows) for project in snapshot.projects(selection))

    columns = selection.where(["device", "os", "platform"])
    meant_for_other = [one for one in columns if exists(other, one) and not exists(own, one)]
    return with_params_resolved(snapshot, selection.without(*meant_for_other).narrowed(own))


def _project_with(snapshot: Snapshot, wanted: list[Selection], given: list[Filters]) -> Project:
    candidates = snapshot.projects(wanted[0])
    for selection, filters in zip(wanted, given, strict=True):
        candidates = [project for project in candidates if len(project.choose(selection).rows)]
        if not candidates:
            hints = unknown_values(snapshot.projects(), selection)
            raise BenchlensError(
                " ".join([f"Nothing has results for {_spelled(filters)} within the filters.", *hints])
            )
    only_project([project.name for project in candidates], "This difference")
    return candidates[0]


def up_to(snapshot: Snapshot, project: Project, at: str, selection: Selection) -> list[Point]:
    if at == LATEST:
        return project.timeline(selection)
    if (end := resolve(snapshot, project, at, selection)) is None:
        raise UnknownCommitError(at)
    return [end] if end.parts else [*(point for point in project.main if point.time < end.time), end]


def _notes(points: list[Point], dropped: list[str]) -> list[str]:
    notes = []
    if points[0].commit != points[1].commit:
        base, head = (f"{labels.short_commit(point.commit)} ({labels.day(point.time)})" for point in points)
        notes.append(f"The two sides come from different commits: {base} and {head}.")
    if dropped:
        notes.append(f"The two sides also differ in {labels.listed(dropped, len(dropped))}.")
    return notes


def _names(own: Filters, other: Filters) -> tuple[str, list[str]]:
    """Return a side's label. A phone that only narrows the side is left to a note, for brevity."""
    differing = Selection.of(**{column: value for column, value in own.items() if other.get(column) != value})
    words = {column: "+".join(map(str, values)) for column in own if (values := differing.get(column))}
    phone = [words.pop(column) for column in list(words)[1:] if column in ("device", "os")]
    label = " · ".join(words.values()) or "all"
    return label, [f"The {label} side ran on {', '.join(phone)}."] if phone else []


def _spelled(filters: Filters) -> str:
    return ", ".join(f"{column}={value!r}" for column, value in filters.items())


class AmbiguousSideError(BenchlensError):
    """One side has several series for a model, and only the user can say which one is meant."""

    def __init__(self, side: str, choices: list[dict[str, str]]) -> None:
        self.side, self.choices = side, choices
        options = "; ".join(
            ", ".join(f"{key}={value!r}" for key, value in choice.items()) for choice in choices
        )
        super().__init__(f"The {side} side is ambiguous. Narrow it to one of: {options}.")


class Half(NamedTuple):
    """One side of a difference: series of a history, by position, at one of its commits."""

    rows: Ints
    column: int
    runs: list[int]  # the columns of that commit's separate runs


def pair(
    history: History, base: Half, head: Half, varied: Collection[str], commits: int
) -> tuple[Window, list[str]]:
    """Return the pairs, and the further columns in which the sides differ.

    The first `commits` columns of the history are whole commits, and show each series' noise.
    A pair has head's names. `base_row` and `head_row` are its positions in `history`, or -1.
    """
    left, right = (history.series.take(half.rows).assign(row=half.rows) for half in (base, head))
    free = [column for column in DIMENSIONS if column not in varied]
    dropped = [column for column in free if column != "model" and not left[column].isin(right[column]).any()]
    key = ["project", *(column for column in free if column not in dropped)]
    _refuse_ambiguity("base", left, right, key)
    _refuse_ambiguity("head", right, left, key)
    matched = right.merge(left[[*key, "row"]].rename(columns={"row": "base_row"}), on=key, how="left")
    alone = left[~left["row"].isin(matched["base_row"])].rename(columns={"row": "base_row"})
    # What ran on the base side alone still belongs to the config that the rest of its models pair with.
    shared = [column for column in key if column != "model"]
    partners = matched.dropna(subset="base_row")[CONFIG].drop_duplicates(shared)
    renamed = alone[[*shared, "model", "id", "base_row"]].merge(partners, on=shared)
    alone = pd.concat([renamed, alone[~alone["id"].isin(renamed["id"])]])
    pairs = pd.concat([matched, alone]).sort_values([*CONFIG, "model"], ignore_index=True)
    base_rows, head_rows = pairs[["base_row", "row"]].fillna(-1).to_numpy(np.int64).T

    columns = [base.column, head.column, *base.runs, *head.runs]
    rows = np.column_stack(
        [base_rows, head_rows, *[base_rows] * len(base.runs), *[head_rows] * len(head.runs)]
    )

    def picked(matrix: NDArray[Any], absent: float) -> NDArray[Any]:
        return np.where(rows < 0, absent, matrix[rows, columns])

    def error(metric: str) -> Floats:
        return np.where(rows < 0, np.nan, estimate_noise(history.values(metric)[:, :commits])[rows])

    paired = History(
        history.project,
        pairs[SERIES].assign(base_row=base_rows, head_row=head_rows),
        history.commits.take(columns).reset_index(drop=True),
        picked(history.status_codes, 0),
        np.zeros(rows.shape, np.int8),
        history.units,
        measured=lambda metric: picked(history.measured(metric), np.nan),
        setup=lambda metric: picked(history.setup(metric), 0),
        error=error,
    )
    split = 2 + len(base.runs)
    return Window(
        paired, 0, 1, [*range(2, split)], [*range(split, len(columns))], 0, of_commits=False
    ), dropped


def _refuse_ambiguity(side: str, own: pd.DataFrame, other: pd.DataFrame, key: list[str]) -> None:
    paired = own.merge(other[key].drop_duplicates(), on=key)
    several = paired[paired.duplicated(key, keep=False)]
    if not several.empty:
        differing = [column for column in DIMENSIONS if column not in key and several[column].nunique() > 1]
        choices = several[differing].drop_duplicates().sort_values(differing).to_dict("records")
        raise AmbiguousSideError(side, [{str(name): value for name, value in one.items()} for one in choices])
