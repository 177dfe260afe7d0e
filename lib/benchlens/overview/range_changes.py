"""What is different at the end of the time range from how it was at the start."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.compare import judge_ends
from benchlens.metrics import Metric
from benchlens.overview.board import Board
from benchlens.overview.long_range import between
from benchlens.stats import robust
from benchlens.stats.change import relative_change, verdict_of_move
from benchlens.stats.history import History
from benchlens.stats.levels import HOLDS, SeriesRuns, levels_of
from benchlens.stats.lines import sparks
from benchlens.stats.noise import WINDOW
from benchlens.stats.steps import since_when, step_of_each_move
from benchlens.verdict_types import Tone, Verdict

_COMMITS_AROUND = 30  # on each side of the range, so that a step near one of its ends is known as a step
_SPARK_POINTS = 30
_END = 7  # runs at each end of a range


@dataclass(frozen=True, eq=False)
class RangeChanges:
    moved: pd.DataFrame  # as `_moves`, with `unit`, `spark` and the columns of `_current_state`
    broken: pd.DataFrame  # the series that have passed in the range and fail now, with `failing_since`
    measured: int  # the series that have the metric
    too_few_runs: int  # those of them in which a drift could not be told from noise

    @property
    def worse(self) -> pd.DataFrame:
        return self.moved[self.moved["verdict"] != Verdict.IMPROVED]

    def headline(self, metric: Metric) -> tuple[str, list[str]]:
        """Return the answer as a sentence, and remarks to go below it."""
        confirmed = self.worse[~self.worse["unconfirmed"]]
        worse, drifting = confirmed["model"].nunique(), confirmed.loc[confirmed["drift"], "model"].nunique()
        moved = (
            f"{metric.label} is {'worse' if metric.sign else 'different'} than at the start of the range for"
        )
        if worse:
            slowly = f", {drifting:,} of them by slow drift" if drifting else ""
            sentences = [f"{moved} {labels.counted(worse, 'model')}{slowly}."]
        elif self.too_few_runs == self.measured:
            sentences = [
                f"There are too few runs in this range to tell how {metric.label.lower()} has changed."
            ]
        else:
            sentences = [f"{moved} no model."]
        if late := self.worse.loc[self.worse["unconfirmed"], "model"].nunique():
            sentences.append(f"{labels.counted(late, 'model')} got worse in the last run, unconfirmed.")
        if broken := self.broken["model"].nunique():
            fail = "fails" if broken == 1 else "fail"
            sentences.append(f"{labels.counted(broken, 'model')} passed earlier and now {fail}.")
        better = self.moved.loc[self.moved["verdict"] == Verdict.IMPROVED, "model"].nunique()
        too_few = f"Too few runs to find a drift in {self.too_few_runs:,} of {self.measured:,} series"
        improved = f"{labels.counted(better, 'model')} improved"
        remarks = [improved if better else "", too_few if self.too_few_runs else ""]
        return " ".join(sentences), list(filter(None, remarks))

    @property
    def tone(self) -> Tone:
        doubts = len(self.worse) or len(self.broken) or self.too_few_runs or not self.measured
        return Tone.WARN if doubts else Tone.GOOD


def since_start(board: Board, metric: Metric) -> RangeChanges:
    def compute() -> RangeChanges:
        history, values = board.history, board.history.values(metric.name)
        every = board.project.regular_points(board.selection.at_any_time())
        first, last = (sum(one.time < board.points[end].time for one in every) for end in (0, -1))
        points = every[max(first - _COMMITS_AROUND, 0) : last + 1 + _COMMITS_AROUND]
        state, runs = _current_state(history), robust.count(values)
        moved = _moves(history, metric, board.snapshot.history(board.project, points, board.selection))
        whole = sparks(values[moved.index], len(board.points))
        thinned = [line[:: -(len(line) // _SPARK_POINTS or 1)][::-1] for line in whole]
        broken = history.series.join(state).dropna(subset=["last_passed", "failing_since"])
        return RangeChanges(
            moved.join(state).assign(
                unit=history.units[metric.name], spark=pd.Series(thinned, moved.index, object)
            ),
            broken.sort_values("failing_since", ascending=False),
            measured=int((runs > 0).sum()),
            too_few_runs=int(((runs > 0) & (runs < HOLDS)).sum()),
        )

    return board.remember(("since start", metric.name), compute)


def _moves(history: History, metric: Metric, around: History) -> pd.DataFrame:
    """Return each series that ends beyond noise from where it began, worst first, and since when.

    It is judged as two ranges: a series' runs around the start, and its last ones. `around` has the same
    series over a longer time. `commit` is that of the largest step that lasted, or the first of a `drift`.
    """
    values = around.values(metric.name)
    runs, inside = SeriesRuns(values), around.commits["commit"].isin(history.commits["commit"]).to_numpy()
    first = robust.count(values[:, : inside.argmax()])
    length = robust.count(values[:, inside])
    last, middle, place = first + length - 1, first + (length + 1) // 2, np.arange(runs.values.shape[1])
    early = first - _END // 2
    cuts = [
        early - WINDOW,
        early,
        np.minimum(early + _END, middle),
        np.maximum(last + 1 - _END, middle),
        last + 1,
    ]
    spans = [
        robust.latest(np.where((place >= low[:, None]) & (place < high[:, None]), runs.values, np.nan), width)
        for (low, high), width in zip(pairwise(cuts), [WINDOW, _END, WINDOW, _END], strict=True)
    ]
    found = judge_ends(history, metric, spans)
    differs = np.abs(relative_change(found["start"].to_numpy(), found["end"].to_numpy())) > metric.min_effect
    setup, series = history.setup(metric.name), np.arange(len(values))
    same_setup = setup[series, (setup != 0).argmax(axis=1)] == setup[series, robust.last_marked(setup != 0)]
    found = found[(found["moved"] | found["unconfirmed"] | differs) & same_setup]

    rows, start, end = found.index.to_numpy(), found["start"].to_numpy(), found["end"].to_numpy()
    sizes = robust.relative(np.column_stack([start, end])) @ [-1, 1]
    scaled = robust.relative(runs.values[rows])
    levels = levels_of(scaled)
    steps = step_of_each_move(scaled, levels, metric.min_effect)
    run, drift, stepped = last[rows], np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    for at, row in enumerate(rows):
        own = slice(first[row], last[row] + 1)
        rise = np.sign(sizes[at]) * (np.stack([levels[at, own], scaled[at, own]]) - levels[at, own.start])
        level, back = rise[0], np.flatnonzero(rise[1] < abs(sizes[at]) / 2)
        if level[-1] <= abs(sizes[at]) / 2 and len(back):  # most of it is too young to be a level
            run[at] = min(own.start + back[-1] + 1, last[row])
        elif level[-1] > 0:
            run[at], drift[at] = since_when(level, steps[at, own] - own.start)
            # The whole history can show a step that the few runs at its ends cannot.
            run[at], stepped[at] = run[at] + own.start, not drift[at] and runs.length[row] >= HOLDS
    frame = history.series.join(found, how="right").assign(
        change=relative_change(start, end),
        verdict=verdict_of_move(start, end, metric),
        drift=drift,
        **between(around, runs.column(rows, run - 1), runs.column(rows, run)),
    )
    frame = frame[frame.pop("moved") | frame["unconfirmed"] | stepped]
    return frame.sort_values("change", ascending=metric.sign >= 0, kind="stable")


def _current_state(history: History) -> pd.DataFrame:
    """Return, per series, when it `last_passed`, and `failing_since` when its newest result is a failure.

    `is_current` tells whether it passed in the newest run of its config.
    """
    times, last_passed = history.commits["time"].array, robust.last_marked(history.ok)
    later = history.failed & (np.arange(len(times)) > last_passed[:, None])
    return pd.DataFrame(
        {
            "last_passed": times.take(last_passed, allow_fill=True),
            "failing_since": times.take(
                np.where(later.any(axis=1), later.argmax(axis=1), -1), allow_fill=True
            ),
            "is_current": last_passed == robust.last_marked(history.ran)[history.config_of],
        }
    )
