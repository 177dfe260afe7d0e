"""Better, worse or flat: each config's last runs against those of a period earlier."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.compare import compare_points, damage_to, doubts_in, empty_comparison, news_in
from benchlens.errors import BenchlensError
from benchlens.history import Selection, Snapshot
from benchlens.overview.board import Board, Matrix, boards
from benchlens.stats.change import ENOUGH_RUNS
from benchlens.stats.summary import Convention
from benchlens.table import CONFIG, SERIES
from benchlens.verdict_types import MOVED, Outcome, PeriodVerdict, Reason, Tone, Verdict

_COUNTS = ["broke", "fixed", "regressed", "unconfirmed"]  # of models
PERIOD_COLUMNS = [*CONFIG, "verdict", "base", "head", "overdue", *_COUNTS]

_LOOK_BACK = timedelta(days=35)  # before the period, for configs that seldom run


@dataclass(frozen=True, eq=False)
class Period:
    """`verdict` and `headline` open the report, and `rows` has PERIOD_COLUMNS for each config."""

    start: datetime
    end: datetime
    rows: pd.DataFrame
    matrix: Matrix
    changes: pd.DataFrame  # the rows of the comparisons, without what is unchanged
    means: pd.DataFrame  # their summaries
    obstacles: tuple[str, ...]  # theirs too
    stopped: bool  # the project has had no run for far longer than it usually waits
    damaged: bool  # a run of the period is left out, because its file in the store cannot be read

    @property
    def days(self) -> int:
        return max(round((self.end - self.start) / timedelta(days=1)), 1)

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
        doubts = self.stopped or self.damaged or self.obstacles or self._in_doubt.any()
        doubts = doubts or self.rows[["overdue", "broke", "regressed"]].to_numpy().any()
        return (
            Tone.GOOD
            if self.verdict in (PeriodVerdict.BETTER, PeriodVerdict.FLAT) and not doubts
            else Tone.WARN
        )

    @property
    def headline(self) -> str:
        return self.sentence("a week ago" if self.days == 7 else f"{labels.counted(self.days, 'day')} ago")

    @property
    def news(self) -> str:
        """How many models are behind the verdict. One is enough to make a config worse."""
        return labels.listed(news_in(self.changes, self.means), 9)

    def sentence(self, ago: str) -> str:
        counts = self._counts()
        in_doubt = int(self._in_doubt.sum())
        if self.verdict == PeriodVerdict.CANNOT_JUDGE:
            sentences = [
                "Cannot judge." if in_doubt else f"Cannot judge: no config has a run both now and {ago}."
            ]
        else:
            joint = "against" if self.verdict in (PeriodVerdict.FLAT, PeriodVerdict.MIXED) else "than"
            parts = labels.listed(f"{count:,} {word}" for word, count in counts.items() if count)
            word, judged = (
                self.verdict.replace("_", " ").capitalize(),
                labels.counted(counts.total(), "config"),
            )
            sentences = [f"{word} {joint} {ago}: of {judged}, {parts}."]
        if in_doubt and counts.total():
            sentences.append(f"{in_doubt:,} more cannot be judged yet.")
        if doubts := labels.listed([*doubts_in(self.changes), *self.obstacles[:1]], 9):
            sentences.append(f"{doubts[0].upper()}{doubts[1:]}.")
        elif not counts[PeriodVerdict.WORSE] and self.rows[["broke", "regressed"]].to_numpy().any():
            sentences.append("Some models got worse, though none enough to fail the gate.")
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
    return period_since(board, board.points[-1].time - timedelta(days=days))


def period_since(board: Board, cut: datetime) -> Period:
    from benchlens.alerts import watchlist

    snapshot, end, project = board.snapshot, board.points[-1].time, board.project.name
    selection = replace(board.selection, since=pd.Timestamp(cut - _LOOK_BACK))
    wide = Board(snapshot, board.project, selection, board.convention)
    rows, means, obstacles = wide.remember(("period", cut), lambda: _compared(wide, cut))
    gated = [metric.name for metric in wide.metrics if metric.gated]
    worse_means = means[means["metric"].isin(gated) & (means["verdict"] == Verdict.REGRESSED)]
    matrix = wide.matrix(cut, also=tuple(worse_means.groupby(CONFIG)["metric"].first().unique()))
    recent = [run for run in snapshot.all_runs if run.project in (project, "") and run.run_time > cut]
    return Period(
        cut,
        end,
        _verdicts(matrix.configs, rows, means, gated),
        matrix,
        rows[_is_news(rows)],
        means,
        obstacles,
        stopped=bool(watchlist(snapshot, board.selection.narrowed({"project": project})).stopped),
        damaged=bool(damage_to(snapshot, recent)),
    )


def period_of_projects(snapshot: Snapshot, selection: Selection, convention: Convention, days: int) -> Period:
    """Judge each project up to its own newest run, and count their configs together."""
    if days < 1:
        raise BenchlensError(f"A period is one day or more, not {days}.")
    parts = [period(board, days) for board in boards(snapshot, selection, convention)]
    return replace(
        max(parts, key=lambda part: (part.stopped, part.end)),
        rows=pd.concat([part.rows for part in parts], ignore_index=True),
        changes=pd.concat([part.changes for part in parts], ignore_index=True),
        obstacles=tuple(words for part in parts for words in part.obstacles),
        damaged=any(part.damaged for part in parts),
    )


def _compared(board: Board, cut: datetime) -> tuple[pd.DataFrame, pd.DataFrame, tuple[str, ...]]:
    """Return the rows, means and obstacles of each config's own comparison."""
    rows, means, obstacles = [], [], list[str]()
    for base, head, chosen in board.around(cut):
        if base:
            found = compare_points(
                board.snapshot, board.project, base, head, board.selection, board.convention
            )
            configs = board.history.configs[chosen]
            # Within a group of models, the board has the group's name as their suite.
            series = board.history.series.loc[chosen[board.history.config_of], SERIES]
            real = found.rows["suite"].isin(configs["suite"]).all() or not board.selection.get("suite")
            own = (found.rows if real else found.rows.drop(columns="suite")).merge(series)
            # One unchanged row shows that a config was checked. All of them would crowd the cache.
            checked = own[_was_checked(own)].drop_duplicates(CONFIG).index
            rows.append(own[_is_news(own) | own.index.isin(checked)])
            means.append(found.summary.merge(configs))
            obstacles += found.obstacles
    if not rows:
        return empty_comparison().rows, empty_comparison().summary, ()
    return pd.concat(rows, ignore_index=True), pd.concat(means, ignore_index=True), tuple(obstacles)


def _verdicts(
    configs: pd.DataFrame, rows: pd.DataFrame, means: pd.DataFrame, gated: list[str]
) -> pd.DataFrame:
    """A config is worse when it fails the gate or a gated mean regressed, whatever else improved."""

    def models(marked: "pd.Series[bool]", frame: pd.DataFrame = rows, column: str = "model") -> np.ndarray:
        counts = frame[marked].groupby(CONFIG)[column].nunique()
        return counts.reindex(pd.MultiIndex.from_frame(configs[CONFIG]), fill_value=0).to_numpy()

    def moved(verdict: Verdict) -> np.ndarray:
        return models(means["metric"].isin(gated) & (means["verdict"] == verdict), means, "metric")

    fixed = models(lastingly_fixed(rows))
    conditions = {
        PeriodVerdict.WORSE: models(rows["fails_gate"]) + moved(Verdict.REGRESSED),
        PeriodVerdict.CANNOT_JUDGE: models(rows["in_doubt"]),
        PeriodVerdict.BETTER: fixed + moved(Verdict.IMPROVED),
        PeriodVerdict.FLAT: models(_was_checked(rows)),
    }
    return configs.assign(
        verdict=np.select(
            [count > 0 for count in conditions.values()], list(conditions), PeriodVerdict.CANNOT_JUDGE
        ),
        broke=models((rows["outcome"] == Outcome.NEW_FAILURE) & ~rows["in_doubt"]),
        fixed=fixed,
        regressed=models((rows["verdict"] == Verdict.REGRESSED) & rows["metric"].isin(gated)),
        unconfirmed=models(rows["in_doubt"]),
    )[PERIOD_COLUMNS].reset_index(drop=True)


def _is_news(rows: pd.DataFrame) -> "pd.Series[bool]":
    return rows["in_doubt"] | rows["verdict"].isin(MOVED) | (rows["outcome"] != Outcome.COMPARED)


def _was_checked(rows: pd.DataFrame) -> "pd.Series[bool]":
    return rows["delta"].notna() | (rows["reason_code"] == Reason.PASSES)


def lastingly_fixed(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Where there are several runs, a pass in only the last one is not yet a fix."""
    return (rows["outcome"] == Outcome.FIXED) & (rows["settled"] | rows["head_runs"].isin(range(ENOUGH_RUNS)))
