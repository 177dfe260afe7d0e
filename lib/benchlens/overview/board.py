"""The overview: every config's newest numbers with their change, its trends, and one model across them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from benchlens.compare import FLIPS, Window, compare_aggregates, window_for
from benchlens.errors import BenchlensError
from benchlens.history import Point, Project, Selection, Snapshot, as_one, previous_run
from benchlens.metrics import PASS_RATE, Metric
from benchlens.overview.coverage import Coverage, coverage
from benchlens.stats.cadence import overdue
from benchlens.stats.history import Flags, Floats, History, Ints
from benchlens.stats.lines import at_cells, lines, sparks
from benchlens.stats.robust import last_marked
from benchlens.stats.summary import (
    Convention,
    like_for_like,
    mean_in,
    mean_per_config,
    ratio,
    roles_in,
    summarize,
    terms,
)
from benchlens.table import CONFIG

_LEADING_METRICS = 3
_STEADY = 0.9  # of a config's runs, for a model to be in its fixed set
WEEK = timedelta(days=7)
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Matrix:
    """`configs` has `base`, `head`, `time`, `reported`, `usual`, `incomplete` and `overdue`.

    `cells` has a row per config and metric: a summary's columns, `change`, `verdict`, `count`, `spark`,
    and beside a pass rate the numbers of models that `broke` and were `fixed`.
    """

    configs: pd.DataFrame
    cells: pd.DataFrame
    metrics: list[Metric]


class Sides(NamedTuple):
    """What some configs are compared on. They have no `base` if they did not run on both sides."""

    base: Point | None
    head: Point
    configs: Flags


class Board:
    """One project's regular runs on the main branch, within the filters and the time range."""

    def __init__(
        self, snapshot: Snapshot, project: Project, selection: Selection, convention: Convention
    ) -> None:
        self.snapshot, self.project = snapshot, project
        self.selection, self.convention = selection, convention
        self.points = project.regular_points(selection)
        self.history = snapshot.history(project, self.points, selection)

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        return self.snapshot.remember((self.project.name, self.selection, self.convention.name, key), compute)

    @property
    def is_empty(self) -> bool:
        return not self.history.reported.any()

    @property
    def metrics(self) -> list[Metric]:
        return [
            self.snapshot.settings.metric(*named) for named in [(PASS_RATE, ""), *self.history.units.items()]
        ]

    def coverage(self) -> Coverage:
        return self.remember("coverage", lambda: coverage(self.history))

    def matrix(self, cut: datetime | None = None, also: tuple[str, ...] = ()) -> Matrix:
        """Set each config's last run against the one before, or its runs after `cut` against those up to it.

        `also` names metrics to show after the leading ones.
        """
        key = "matrix", cut, also
        return self.remember(key, lambda: self._matrix(self.around(cut) if cut else self._last_two(), also))

    def trend_lines(self, metric: Metric, *, fixed_models: bool, complete_only: bool) -> pd.DataFrame:
        """Return the points to draw, with config columns, `commit`, `time`, `models` and `incomplete`."""

        def compute() -> pd.DataFrame:
            values, counted = _trend(self.history, self.convention, metric, fixed_models=fixed_models)
            ran = self.coverage()
            values = np.where(ran.incomplete & complete_only, np.nan, values)
            points = lines(values, marked=ran.incomplete, breaks=self.history.ran & np.isnan(values))
            row, column = points["row"].to_numpy(), points["column"].to_numpy()
            frame = points.reset_index(drop=True).join(
                at_cells(self.history.configs, self.history.commits, row, column)
            )
            return frame.assign(models=counted[row, column], incomplete=ran.incomplete[row, column])

        return self.remember(("trend", metric.name, fixed_models, complete_only), compute)

    def _last_two(self) -> list[Sides]:
        ran = self.history.ran
        head, place = last_marked(ran), {point.commit: column for column, point in enumerate(self.points)}

        def before(config: int) -> int:
            def ran_at(point: Point) -> bool:
                return point.commit in place and bool(ran[config, place[point.commit]])

            found = previous_run(self.snapshot, self.project, self.points[head[config]], ran_at)
            return place[found.commit] if found else -1

        base = np.array([before(config) for config in range(len(head))], np.int64)
        return self._sides(base, base, head, head)

    def around(self, cut: datetime) -> list[Sides]:
        """Return the last runs against those up to `cut`: a week of each, if there is that much since.

        A side reaches further back for a config that it would otherwise lack.
        """
        ran, times = self.history.ran, self.history.commits["time"]
        end, split = times.iloc[-1], int((times <= cut).sum())
        span, last, last_before = min(end - cut, WEEK), last_marked(ran), last_marked(ran[:, :split])
        base, head = (int((times <= time - span).sum()) for time in (cut, end))
        base_start = np.where(last >= split, np.minimum(last_before, base), -1)
        return self._sides(
            base_start,
            np.where(base_start >= 0, split - 1, -1),
            np.where(base_start >= 0, np.minimum(last, head), last),
            np.where(base_start >= 0, len(times) - 1, last),
        )

    def _sides(self, *ends: Ints) -> list[Sides]:
        """`ends` are, for each config, the first and last position in `points` of base and of head, or -1."""
        spans, which = np.unique(ends, axis=1, return_inverse=True)
        points = self.points
        return [
            Sides(
                as_one(points[first : last + 1]) if first >= 0 else None,
                as_one(points[start : end + 1]),
                which.ravel() == at,
            )
            for at, (first, last, start, end) in enumerate(spans.T)
            if end >= 0
        ]

    def _matrix(self, compared: list[Sides], also: tuple[str, ...]) -> Matrix:
        history, ran = self.history, self.coverage()
        head = last_marked(history.ran)
        rows = np.arange(len(head))
        late = overdue(history, len(self.points) - 1, self.snapshot.settings.disabled)
        configs = history.configs.assign(
            base="",
            head="",
            time=history.commits["time"].array[head],
            reported=ran.reported[rows, head],
            usual=ran.usual[rows, head],
            incomplete=ran.incomplete[rows, head],
            overdue=np.isin(rows, late["config"]),
        )
        for sides in compared:
            configs.loc[sides.configs, ["base", "head"]] = [
                sides.base.commit if sides.base else "",
                sides.head.commit,
            ]
        metrics = self._leading_metrics(head)
        metrics += [metric for metric in self.metrics if metric.name in also and metric not in metrics]
        cells = [self._cells(sides, head, metrics) for sides in compared]
        return Matrix(configs[head >= 0], pd.concat(cells, ignore_index=True), metrics)

    def _leading_metrics(self, head: np.ndarray) -> list[Metric]:
        """Return the pass rate and the first metrics that these configs have."""
        newest = self.snapshot.history(
            self.project, [self.points[at] for at in np.unique(head[head >= 0])], self.selection
        )
        present = (metric for metric in self.metrics[1:] if not np.isnan(newest.measured(metric.name)).all())
        return [self.metrics[0], *islice(present, _LEADING_METRICS)]

    def _cells(self, compared: Sides, last: Ints, metrics: list[Metric]) -> pd.DataFrame:
        """Give these configs' `last` numbers, their change as a comparison has it, and their sparklines."""
        config_of, parts = self.history.config_of, []
        for at in np.unique(last[compared.configs]):
            newest = self.snapshot.history(self.project, [self.points[at]], self.selection)
            newest = newest.take(np.flatnonzero((compared.configs & (last == at))[config_of]))
            names = [metric.name for metric in metrics if metric.name in newest.units]
            parts.append(summarize(newest, self.convention, self.snapshot.settings, names))
        cells = pd.concat(parts)
        if compared.base is None:
            return cells.assign(change=np.nan, verdict="", count=0, spark=None, broke=0, fixed=0)
        sides = window_for(self.snapshot, self.project, compared.base, compared.head, self.selection)
        sides = sides.take(np.flatnonzero(compared.configs[config_of]))
        changes = compare_aggregates(
            sides, self.convention, [metric for metric in metrics if metric.name in sides.history.units]
        )
        cells = cells.merge(changes[[*CONFIG, "metric", "change", "verdict", "count", *FLIPS]], how="left")
        return cells.merge(pd.concat(self._sparks(sides, metric) for metric in metrics), how="left")

    def _sparks(self, window: Window, metric: Metric) -> pd.DataFrame:
        recent, head = window.timeline
        values, _ = _trend(recent, self.convention, metric, fixed_models=True)
        shown = np.flatnonzero(~recent.commits["on_demand"].to_numpy()[: head + 1])
        drawn = pd.Series(sparks(values[:, shown]), recent.configs.index)
        return recent.configs.assign(metric=metric.name, spark=drawn)


def boards(snapshot: Snapshot, selection: Selection, convention: Convention) -> list[Board]:
    """Return a board for each project that has results within the filters."""
    every = [Board(snapshot, project, selection, convention) for project in snapshot.projects(selection)]
    if not (found := [board for board in every if not board.is_empty]):
        raise BenchlensError("No results match these filters, so there is nothing to report.")
    return found


def _trend(
    history: History, convention: Convention, metric: Metric, *, fixed_models: bool
) -> tuple[Floats, Ints]:
    """Return each config's pass rate or mean at each commit, and how many models it rests on.

    With `fixed_models`, a mean is over the models that count in nearly all of the config's runs.
    """
    roles = roles_in(history, convention)
    if metric.name == PASS_RATE:
        total = history.per_config(roles.in_total)
        return ratio(history.per_config(roles.passed), total), total
    mean = mean_in(history, convention, metric)
    cells = terms(history.measured(metric.name), roles, mean)
    if not fixed_models:
        return mean_per_config(history, cells, mean)
    present = ~np.isnan(cells)
    runs = present.sum(axis=1)
    most = np.maximum.reduceat(runs, history.config_starts)[history.config_of]
    typical = ratio(cells.sum(axis=1, where=present), runs)
    return like_for_like(history, cells, np.where(runs >= _STEADY * most, typical, np.nan), mean)


@dataclass(frozen=True, eq=False)
class Spotlight:
    model: str
    metric: Metric
    unit: str
    rows: pd.DataFrame  # the series columns, `time`, and `value`, which is null where the model failed


def spotlight(board: Board, model: str | None = None) -> Spotlight | None:
    """Without a name, take the model that has passed in the most configs."""
    history = board.history
    passed = history.series["model"].take(np.flatnonzero(history.ok.any(axis=1)))
    model = model or (passed.mode().iloc[0] if len(passed) else "")
    named = (history.series["model"] == model).to_numpy()
    own = history.take(np.flatnonzero(named & history.reported.any(axis=1)))
    measured = [metric for metric in board.metrics[1:] if not np.isnan(own.values(metric.name)).all()]
    if not measured:
        return None
    metric = measured[0]
    newest = last_marked(own.reported)
    cells = np.arange(len(newest)), newest
    rows = own.series.assign(value=own.values(metric.name)[cells], time=own.commits["time"].array[newest])
    rows = rows[rows["value"].notna() | own.failed[cells]]
    return Spotlight(
        model, metric, own.units[metric.name], rows.sort_values("value", ascending=metric.sign <= 0)
    )
