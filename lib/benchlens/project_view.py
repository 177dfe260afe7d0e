"""The part of the workspace that only pages use: one version of the store, and one project within filters.

Pages get the types `Point` and `Selection`, and the conventions, from here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from benchlens import alerts, compare, explain, history, ingest, logs, overview, runner
from benchlens.compare import Best, Comparison
from benchlens.history import EVERYTHING, LATEST, Context, Point, Selection
from benchlens.metrics import Metric
from benchlens.overview.report import ReportOptions, weekly_report
from benchlens.readers import as_runs
from benchlens.stats.summary import CONVENTIONS, Convention
from benchlens.store import Provenance
from benchlens.table import RANGE, SERIES
from benchlens.workspace import AppWorkspace

__all__ = ["CONVENTIONS", "EVERYTHING", "PinnedWorkspace", "Point", "ProjectView", "Selection", "as_runs"]

Series = Mapping[str, str]


class PinnedWorkspace(AppWorkspace):
    def __init__(self, context: Context, seen: "PinnedWorkspace | None" = None) -> None:
        """Stay on the version that a reader has `seen`, until one of its runs is replaced or removed."""
        snapshot = context.snapshot()
        if seen and seen._snapshot().runs and snapshot.holds_all_of(seen._snapshot()):
            snapshot = seen._snapshot()
        super().__init__(context, pinned=snapshot)
        self.project_names, self.damage = snapshot.project_names, snapshot.damage

    def is_newest(self) -> bool:
        return self._context.storage.table.version() == self._snapshot().version


@dataclass(eq=False)
class ProjectView:
    bench: PinnedWorkspace
    project: str
    selection: Selection
    convention: Convention

    def __post_init__(self) -> None:
        self._snapshot = self.bench._snapshot()
        self._project = project = self._snapshot.project(self.project)
        self._where, self.settings = (self._snapshot, project), self.bench.settings
        # What the project has, whatever the filters.
        self.points, self.main = project.points, project.main
        self.series, self.configs, self.groups = project.series, project.configs, project.groups

    def within(self, selection: Selection) -> Self:
        return replace(self, selection=selection)

    def of_series(self, series: Series) -> Self:
        return self.within(self.selection.narrowed({column: series[column] for column in SERIES}))

    def commit(self, name: str) -> Point | None:
        """The name comes from an address, so it is a commit, run or branch, and never a path."""
        return history.resolve(*self._where, name, EVERYTHING)

    def what_ran(self) -> dict[str, str]:
        """Return, by commit, a few words on what it ran."""
        return self._snapshot.remember(
            ("what ran", self.project),
            lambda: {point.commit: overview.what_ran(self._project, point) for point in self.points},
        )

    # Choosing commits and configs

    def filter_choices(self) -> dict[str, list[str]]:
        key = "filter choices", self.project, self.selection.filters
        return self._snapshot.remember(key, lambda: overview.dimension_options(self._project, self.selection))

    def values_of(self, column: str) -> list[str]:
        return list(self.series[column].take(self._project.choose(self.selection).rows).unique())

    def in_range(self) -> list[Point]:
        return self._project.points_in(self.selection)

    def week_up_to(self, last: Point) -> str:
        """Name the range of the week that ends with this commit, or else of it and the one before."""
        earlier = [one for one in self.points if one.branch == last.branch and one.time < last.time]
        first = next((one for one in earlier if last.time - one.time < overview.WEEK), [last, *earlier][-1])
        return f"{first.commit}{RANGE}{last.commit}"

    def newest_commit(self) -> Point | None:
        found = history.resolve(*self._where, LATEST, self.selection)
        return found or history.latest(*self._where, self.points, self.selection)

    def default_base(self, head: Point) -> Point | None:
        return history.default_base(*self._where, head, self.selection)

    def instead_of(self, point: Point) -> list[Point]:
        """Return the nearest commits with results, if this one has none."""
        if history.has_results(*self._where, point, self.selection):
            return []
        return history.nearest_with_results(*self._where, point, self.selection)

    def config_pairs(self, at: Point, column: str, *sides: tuple[str, ...]) -> list[overview.ConfigPair]:
        return self._snapshot.remember(
            ("config pairs", self.selection.filters, at.key, column, sides),
            lambda: overview.config_pairs(self._project, self.selection, at, column, *sides),
        )

    # What got worse, and why

    def compare(self, base: Point, head: Point) -> Comparison:
        return compare.compare_points(*self._where, base, head, self.selection, self.convention)

    def judged_rows(self, base: Point, head: Point) -> pd.DataFrame:
        return compare.judged_rows(*self._where, base, head)

    def separate_runs(self, base: Point, head: Point, rows: pd.DataFrame) -> pd.DataFrame:
        return compare.separate_runs(*self._where, base, head, rows)

    def diff(self, base: Series, head: Series, at: Point) -> Comparison:
        return compare.difference(self._snapshot, base, head, at.commit, self.selection, self.convention)

    def best(self, by: str, at: Point) -> Best:
        asked = by, at.commit, self.selection
        [best] = self._snapshot.remember(
            ("best", asked), lambda: compare.best_configs(self._snapshot, *asked)
        )
        return best

    def source_files(self, point: Point, series: Series, metric: str) -> list[str]:
        """Return the names of the files that gave this metric of a series, or any when it is empty."""
        where = {column: [series[column]] for column in SERIES} | ({"metric": [metric]} if metric else {})
        sources = self._snapshot.rows(point.runs, where, ["source"])["source"].unique().to_pylist()
        return sorted(source.rpartition("/")[2] for source in sources)

    def why_line(self, base: Point, head: Point) -> str:
        return explain.why_line_between(self._snapshot, [(self._project, base, head)], self.selection)

    def explain_commits(self, base: Point, head: Point) -> explain.Explanation:
        return explain.explain_pairs(self._snapshot, [(self._project, base, head)], self.selection)

    def explain_alert(self, alert: alerts.Alert) -> explain.Explanation:
        return explain.explain_alert(self._snapshot, alert)

    def downloads(self, point: Point, series: Series) -> explain.Downloads:
        return explain.downloads_for(*self._where, point, series)

    def review_logs(self, point: Point, base: Point | None) -> logs.Review:
        return logs.review_commit(*self._where, point, base, self.selection)

    # Since when

    def watchlist(self) -> alerts.Watchlist:
        return alerts.watchlist(self._snapshot, self.selection)

    def log_excerpt(self, alert: alerts.Alert) -> Sequence[logs.Line]:
        return alerts.log_excerpt(self._snapshot, alert)

    def bisection(self, alert: alerts.Alert) -> runner.Bisection | None:
        return runner.newest_bisection(self._snapshot, alert)

    def suspects(self, alert: alerts.Alert) -> runner.SuspectList:
        return runner.suspects_of(self._snapshot, alert)

    def board(self) -> overview.Board:
        return overview.Board(*self._where, self.selection, self.convention)

    def report(self, days: int, *, synthetic: bool) -> str:
        options = ReportOptions(days, synthetic=synthetic)
        return weekly_report(self._snapshot, self.selection.without("project"), self.convention, options)

    def metrics(self) -> dict[str, str]:
        return dict(self.board().history.units)

    def since_start(self, metric: Metric) -> overview.RangeChanges:
        return overview.since_start(self.board(), metric)

    def stability(self, metric: Metric) -> pd.DataFrame:
        return overview.stability(self.board(), metric)

    def with_sparks(self, head: Point, metric: str, rows: pd.DataFrame) -> pd.DataFrame:
        return overview.with_sparks(*self._where, head, rows, metric)

    def model_history(self, model: str, *compared: Point) -> overview.ModelHistory:
        return overview.ModelHistory(*self._where, model, self.selection, *compared)

    # The data itself

    def coverage(self, most: int) -> tuple[overview.CoverageGrid | None, list[Point]]:
        """Return the grid of the last `most` commits, if anything ran in them, and all commits in range."""
        points = self._project.timeline(self.selection)
        if not self._snapshot.history(self._project, points[-most:], self.selection).status_codes.any():
            return None, points
        return overview.coverage_grid(*self._where, points[-most:], self.selection), points

    def runs(self) -> pd.DataFrame:
        return ingest.runs_table(self._snapshot, self.selection)

    def provenance(self, row: Mapping[str, Any]) -> Provenance:
        """`row` is one of `runs`."""
        wanted = {key: row[key] for key in ("project", "commit", "run_id", "attempt")}.items()
        return self._snapshot.provenance(
            next(run for run in self._snapshot.all_runs if wanted <= vars(run).items())
        )

    def table_choices(self) -> dict[str, list[str]]:
        return overview.filter_options(*self._where, self.selection)

    def newest_rows(self, filters: Mapping[str, Any]) -> tuple[pa.Table, int]:
        selection = history.with_commits_resolved(self._snapshot, self.selection.narrowed(filters))
        return overview.newest_rows(*self._where, selection)
