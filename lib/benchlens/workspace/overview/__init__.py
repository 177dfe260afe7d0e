"""The matrix, periods, summaries, model views and pivots."""

from typing import TYPE_CHECKING

from benchlens.lazy import on_first_use

if TYPE_CHECKING:
    from benchlens.workspace.overview.board import Board, Matrix, what_ran
    from benchlens.workspace.overview.closest_configs import ConfigPair, config_pairs
    from benchlens.workspace.overview.coverage import RunState, coverage_grid
    from benchlens.workspace.overview.failure_list import failed_series
    from benchlens.workspace.overview.model_series import (
        closest_series,
        find_series,
        model_history,
        off_the_line,
        source_files,
    )
    from benchlens.workspace.overview.model_views import (
        is_backwards,
        metric_of_worst_loss,
        metrics_of,
        of_one_series,
        stability,
        with_sparks,
    )
    from benchlens.workspace.overview.one_model import spotlight
    from benchlens.workspace.overview.periods import Period, period, period_of_projects
    from benchlens.workspace.overview.pivots import (
        STATISTICS,
        dimension_options,
        filter_options,
        newest_first,
        newest_rows,
        pivot,
    )
    from benchlens.workspace.overview.range_changes import RangeChanges, since_start
    from benchlens.workspace.overview.summaries import long_table, summary
    from benchlens.workspace.overview.summarize_perf import perf_summary
else:
    __getattr__ = on_first_use(__name__)
