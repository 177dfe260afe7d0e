"""The matrix, periods, summaries, model views and pivots."""

from benchlens.overview.board import Board, Matrix, what_ran
from benchlens.overview.closest_configs import ConfigPair, config_pairs
from benchlens.overview.coverage import RunState, coverage_grid
from benchlens.overview.failure_list import failed_series
from benchlens.overview.long_range import STEP_COLUMNS, stability_by_device, steps_table
from benchlens.overview.model_series import (
    closest_series,
    find_series,
    model_history,
    off_the_line,
    source_files,
)
from benchlens.overview.model_views import (
    is_backwards,
    metric_of_worst_loss,
    metrics_of,
    of_one_series,
    stability,
    with_sparks,
)
from benchlens.overview.one_model import spotlight
from benchlens.overview.one_series import series_history, series_lines
from benchlens.overview.periods import Period, period, period_of_projects
from benchlens.overview.pivots import (
    STATISTICS,
    dimension_options,
    filter_options,
    newest_first,
    newest_rows,
    pivot,
)
from benchlens.overview.range_changes import RangeChanges, since_start
from benchlens.overview.summaries import long_table, summary
from benchlens.overview.summarize_perf import perf_summary
