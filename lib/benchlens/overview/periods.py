"""Better, worse or flat: each config now, against where the previous period left it."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.compare import compare_points, damage_to
from benchlens.errors import BenchlensError
from benchlens.history import Selection, Snapshot
from benchlens.overview.board import Board, Matrix
from benchlens.stats.summary import Convention
from benchlens.table import CONFIG
from benchlens.verdict_types import Outcome, PeriodVerdict, Reason, Tone, Verdict

# The last three count models: those that newly fail, that are fixed, and that are worse in a gated metric.
PERIOD_COLUMNS = [*CONFIG, "verdict", "base", "head", "overdue", "broke", "fixed", "regressed"]

_LOOK_BACK = timedelta(days=35)  # before the period, for configs that seldom run


@dataclass(frozen=True, eq=False)
class Period:
    """`verdict` and `headline` open the report, and `rows` has PERIOD_COLUMNS for each config."""

    days: int
    end: datetime
    rows: pd.DataFrame
    matrix: Matrix
    stopped: bool  # the project has had no run for far longer than it usually waits
    damaged: bool  # a run of the period is left out, because its file in the store cannot be read

    @property
    def verdict(self) -> PeriodVerdict:
        counts = self._counts()
        worse, better = counts[PeriodVerdict.WORSE], counts[PeriodVerdict.BETTER]
        if worse and better:
            mostly = PeriodVerdict.MOSTLY_WORSE if worse > better else PeriodVerdict.MOSTLY_BETTER
            return PeriodVerdict.MIXED if worse == better else mostly
        return next((verdict for verdict, count in counts.items() if count), PeriodVerdict.CANNOT_JUDGE)

    @property
    def tone(self) -> Tone:
        if self.verdict in (PeriodVerdict.WORSE, PeriodVerdict.MOSTLY_WORSE):
            return Tone.BAD
        if self.verdict == PeriodVerdict.CANNOT_JUDGE:
            return Tone.PLAIN
        doubts = self.stopped or self.damaged or self._in_doubt.any()
        doubts = doubts or self.rows[["overdue", "broke", "regressed"]].to_numpy().any()
        return (
            Tone.GOOD
            if self.verdict in (PeriodVerdict.BETTER, PeriodVerdict.FLAT) and not doubts
            else Tone.WARN
        )

    @property
    def headline(self) -> str:
        ago = "a week ago" if self.days == 7 else f"{labels.counted(self.days, 'day')} ago"
        counts = self._counts()
        in_doubt = int(self._in_doubt.sum())
        if self.verdict == PeriodVerdict.CANNOT_JUDGE:
            sentences = [
                "Cannot judge."
                if in_doubt
                else f"Cannot judge: no config has a complete run both now and {ago}."
            ]
        else:
            joint = "against" if self.verdict in (PeriodVerdict.FLAT, PeriodVerdict.MIXED) else "than"
            parts = labels.listed(f"{count:,} {word}" for word, count in counts.items() if count)
            word, judged = (
                self.verdict.replace("_", " ").capitalize(),
                labels.counted(counts.total(), "config"),
            )
            sentences = [f"{word} {joint} {ago}: of {judged}, {parts}."]
        if not counts[PeriodVerdict.WORSE] and self.rows[["broke", "regressed"]].to_numpy().any():
            sentences.append("Some models got worse, though none enough to fail the gate.")
        if in_doubt:
            sentences.append(
                f"{labels.counted(in_doubt, 'config lacks', 'configs lack')} a result or a rerun."
            )
        if late := int(self.rows["overdue"].sum()):
            sentences.append(f"{labels.counted(late, 'config is', 'configs are')} overdue.")
        if self.damaged:
            sentences.append("A run is left out, because its file in the store is damaged.")
        if self.stopped:
            sentences.append(f"Nothing has run since {labels.day(self.end)}.")
        return " ".join(sentences)

    @property
    def _in_doubt(self) -> "pd.Series[bool]":
        return (self.rows["verdict"] == PeriodVerdict.CANNOT_JUDGE) & (self.rows["base"] != "")

    def _counts(self) -> Counter[PeriodVerdict]:
        judged = (PeriodVerdict.WORSE, PeriodVerdict.BETTER, PeriodVerdict.FLAT)
        return Counter({verdict: int((self.rows["verdict"] == verdict).sum()) for verdict in judged})


def period(board: Board, days: int) -> Period:
    """Judge the `days` that end with the board's newest run, however short its time range."""
    from benchlens.alerts import watchlist

    end, project = board.points[-1].time, board.project.name
    cut = end - timedelta(days=days)
    selection = replace(board.selection, since=pd.Timestamp(cut - _LOOK_BACK))
    wide = Board(board.snapshot, board.project, selection, board.convention)
    base, head = wide.around(cut)
    pairs = [pair for pair in dict.fromkeys(zip(base, head, strict=True)) if pair[0] >= 0]
    judged = [_judged(wide, one, other, (base == one) & (head == other)) for one, other in pairs]
    configs = pd.concat(judged) if judged else pd.DataFrame(columns=[*CONFIG, "worst_metric"])
    matrix = wide.matrix(cut, also=tuple(configs["worst_metric"].dropna().unique()))
    rows = matrix.configs.merge(configs, "left", CONFIG).reindex(columns=PERIOD_COLUMNS)
    counts = ["broke", "fixed", "regressed"]
    rows[counts] = rows[counts].fillna(0).astype(int)
    rows["verdict"] = rows["verdict"].astype("str").fillna(PeriodVerdict.CANNOT_JUDGE)
    stopped = bool(watchlist(board.snapshot, board.selection.narrowed({"project": project})).stopped)
    recent = [run for run in board.snapshot.all_runs if run.project in (project, "") and run.run_time > cut]
    return Period(days, end, rows, matrix, stopped, bool(damage_to(board.snapshot, recent)))


def period_of_projects(snapshot: Snapshot, selection: Selection, convention: Convention, days: int) -> Period:
    """Judge each project up to its own newest run, and count their configs together."""
    if days < 1:
        raise BenchlensError(f"A period is one day or more, not {days}.")
    boards = [Board(snapshot, project, selection, convention) for project in snapshot.projects(selection)]
    if not (parts := [period(board, days) for board in boards if not board.is_empty]):
        raise BenchlensError("No results match these filters, so there is no period to judge.")
    rows, damaged = (
        pd.concat([part.rows for part in parts], ignore_index=True),
        any(part.damaged for part in parts),
    )
    return replace(max(parts, key=lambda part: (part.stopped, part.end)), rows=rows, damaged=damaged)


def _judged(board: Board, base: int, head: int, chosen: np.ndarray) -> pd.DataFrame:
    """A config is worse when it fails the gate or a gated mean regressed, whatever else improved."""
    sides = board.points[base], board.points[head]
    comparison = compare_points(board.snapshot, board.project, *sides, board.selection, board.convention)
    gated = [metric.name for metric in board.metrics if metric.gated]
    rows, means = comparison.rows, comparison.summary[comparison.summary["metric"].isin(gated)]
    if (suites := board.selection.get("suite")) and not rows["suite"].isin(suites).all():
        rows = rows.merge(
            board.history.series[["model", "suite"]].drop_duplicates(), on="model", suffixes=("_own", "")
        )
    configs = board.history.configs[chosen]

    def models(marked: "pd.Series[bool]", frame: pd.DataFrame = rows, column: str = "model") -> np.ndarray:
        counts = frame[marked].groupby(CONFIG)[column].nunique()
        return counts.reindex(pd.MultiIndex.from_frame(configs), fill_value=0).to_numpy()

    worse_means = means["verdict"] == Verdict.REGRESSED
    fixed = models(rows["outcome"] == Outcome.FIXED)
    conditions = {
        PeriodVerdict.WORSE: models(rows["fails_gate"]) + models(worse_means, means, "metric"),
        PeriodVerdict.CANNOT_JUDGE: models(rows["in_doubt"]),
        PeriodVerdict.BETTER: fixed + models(means["verdict"] == Verdict.IMPROVED, means, "metric"),
        PeriodVerdict.FLAT: models(rows["delta"].notna() | (rows["reason_code"] == Reason.PASSES)),
    }
    return configs.assign(
        verdict=np.select(
            [count > 0 for count in conditions.values()], list(conditions), PeriodVerdict.CANNOT_JUDGE
        ),
        broke=models(rows["outcome"] == Outcome.NEW_FAILURE),
        fixed=fixed,
        regressed=models((rows["verdict"] == Verdict.REGRESSED) & rows["metric"].isin(gated)),
    ).merge(means[worse_means].groupby(CONFIG)["metric"].first().rename("worst_metric"), "left", CONFIG)
