"""The sentence that opens a model's dialog. It answers the question of the list that it was chosen from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from benchlens import labels
from benchlens.compare import Comparison
from benchlens.metrics import Metric
from benchlens.project_view import Point
from benchlens.render.links import commit_link
from benchlens.table import SERIES
from benchlens.ui.comparison import basis, log_link_of
from benchlens.ui.shared import Row, View, draw
from benchlens.verdict_types import MOVED, Outcome, Tone, Verdict

VERDICT_TONES: dict[str, Tone] = {
    Verdict.REGRESSED: Tone.BAD,
    Verdict.IMPROVED: Tone.GOOD,
    Verdict.CHANGED: Tone.WARN,
}
_OUTCOME_TONES: dict[str, Tone] = {
    Outcome.NEW_FAILURE: Tone.BAD,
    Outcome.FAILING: Tone.BAD,
    Outcome.FIXED: Tone.GOOD,
    Outcome.MISSING: Tone.WARN,
}

Series = dict[str, str]


class Answer(NamedTuple):
    sentence: str
    tone: Tone
    evidence: Sequence[draw.Part] = ()
    moved_between: tuple[str, str] | None = None  # the two commits whose difference needs explaining


@dataclass(frozen=True)
class Question:
    """What a list asks of each model."""

    answer: Callable[[Series, Metric], Answer]
    metric: str = ""  # the one that the list shows
    commits: tuple[Point, Point] | None = None  # base and head, when two commits are compared
    configs: tuple[Series, Series] | None = None  # what sets base and head apart, when two configs are


def between_commits(view: View, base: Point, head: Point, series: Series, metric: Metric) -> Answer:
    commits: list[draw.Part] = [
        (f"{name} {labels.short_commit(point.commit)}", commit_link(view.repository, point.commit))
        for name, point in [("Base", base), ("Head", head)]
    ]
    row = _row_for(view.judged_rows(base, head), series, metric)
    if row is None:
        return Answer(f"Neither commit has its {metric.label.lower()}.", Tone.PLAIN, commits)
    compared = row["outcome"] == Outcome.COMPARED
    files = labels.listed(view.source_files(head, series, metric.name if compared else ""), 2)
    if not compared:
        log = view.log_link(head.commit, row["log"], row["line"])
        sentence = f"{labels.OUTCOMES[row['outcome']]}. {row['reason']}."
        tone = _OUTCOME_TONES.get(row["outcome"], Tone.PLAIN)
        return Answer(sentence, tone, [("Open log", log) if log else None, *commits, files])
    before, after = (labels.quantity(row[side], metric, row["unit"]) for side in ("base", "head"))
    move = f"{metric.label.lower()} {before} → {after} ({labels.change_of(row)})"
    sentence = f"{labels.VERDICTS[row['verdict']]}: {move}. {row['reason']}."
    sentence += " Run it again to settle it." if row["in_doubt"] else ""
    tone, moved = VERDICT_TONES.get(row["verdict"], Tone.PLAIN), row["verdict"] in MOVED
    return Answer(
        sentence, tone, [_threshold(row), *commits, files], (base.commit, head.commit) if moved else None
    )


def between_configs(
    view: View, comparison: Comparison, sides: tuple[Series, Series], series: Series, metric: Metric
) -> Answer:
    base, head = comparison.base, comparison.head
    # A pair is listed once, under the config of either side.
    is_a_side = any(side.items() <= series.items() for side in sides)
    listed_as = [series, *(series | side for side in sides if is_a_side)]
    row = next(filter(None, (_row_for(comparison.rows, one, metric) for one in listed_as)), None)
    if row is None:
        return Answer(f"This config has no part in {head.label} against {base.label}.", Tone.PLAIN)
    at = (f"At {labels.short_commit(head.commit)}", commit_link(view.repository, head.commit))
    if row["outcome"] != Outcome.COMPARED:
        log = log_link_of(view, comparison, row)
        sentence = f"{comparison.outcome_names[row['outcome']]}. {row['reason']}."
        tone = Tone.BAD if row["failed_side"] else Tone.PLAIN
        return Answer(sentence, tone, [("Open log", log) if log else None, at])
    before, after = (labels.quantity(row[side], metric, row["unit"]) for side in ("base", "head"))
    sentence = (
        f"{comparison.verdict_names[row['verdict']]}: {metric.label.lower()} {after} with {head.label}, "
        f"against {before} with {base.label} ({labels.change_of(row)})."
    )
    return Answer(
        sentence, VERDICT_TONES.get(row["verdict"], Tone.PLAIN), [row["reason"], _threshold(row), at]
    )


def _row_for(rows: pd.DataFrame, series: Series, metric: Metric) -> Row | None:
    for column in reversed(SERIES):  # the model first, which leaves few rows
        rows = rows[rows[column] == series[column]]
    own = labels.records(rows)
    return next(
        (row for row in own if row["outcome"] != Outcome.COMPARED or row["metric"] == metric.name), None
    )


def _threshold(row: Row) -> str | None:
    known = pd.notna(row["threshold"])
    return (
        ", ".join(filter(None, [f"Threshold {labels.share(row['threshold'])}", basis(row)]))
        if known
        else None
    )
