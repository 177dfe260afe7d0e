"""What is different at the end of the time range from how it was at the start."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.history import Point, Project, Selection, Snapshot
from benchlens.metrics import Metric
from benchlens.overview import long_range
from benchlens.overview.one_series import current_state
from benchlens.stats.history import History
from benchlens.stats.lines import sparks
from benchlens.verdict_types import Tone, Verdict

_COMMITS_AROUND = 30  # on each side of the range, so that a step near one of its ends is known as a step
_SPARK_POINTS = 30


@dataclass(frozen=True, eq=False)
class RangeChanges:
    # As `long_range.since_start`, with `unit`, `spark` and the columns of `one_series.current_state`.
    moved: pd.DataFrame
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


def since_start(snapshot: Snapshot, project: Project, selection: Selection, metric: Metric) -> RangeChanges:
    def compute() -> RangeChanges:
        points = project.regular_points(selection)
        history = snapshot.history(project, points, selection)
        around = snapshot.history(project, _around(project, selection, points), selection)
        state, values = current_state(history), history.values(metric.name)
        moved = long_range.since_start(history, metric, around).join(state)
        whole = sparks(values[moved.index], len(points))
        thinned = [line[:: -(len(line) // _SPARK_POINTS or 1)][::-1] for line in whole]
        return RangeChanges(
            moved.assign(unit=history.units[metric.name], spark=pd.Series(thinned, moved.index, object)),
            _broken(history, state),
            measured=int((~np.isnan(values)).any(axis=1).sum()),
            too_few_runs=int(long_range.too_few_runs(history, metric).sum()),
        )

    return snapshot.remember(("since start", project.name, selection, metric.name), compute)


def _around(project: Project, selection: Selection, points: list[Point]) -> list[Point]:
    every = project.regular_points(selection.at_any_time())
    before = [point for point in every if point.time < points[0].time]
    after = [point for point in every if point.time > points[-1].time]
    return [*before[-_COMMITS_AROUND:], *points, *after[:_COMMITS_AROUND]]


def _broken(history: History, state: pd.DataFrame) -> pd.DataFrame:
    found = history.series.join(state).dropna(subset=["last_passed", "failing_since"])
    newest_first: pd.DataFrame = found.sort_values("failing_since", ascending=False)
    return newest_first
