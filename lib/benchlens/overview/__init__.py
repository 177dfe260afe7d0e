"""How things stand: the matrix of configs, the period's verdict, summaries, pivots and the report.

All of it reads the matrices of series by commit that `history` builds. Means come from stats/summary.py and
every verdict from `compare`, so no view can disagree with the gate. Read board.py first: periods.py judges a
`Board` and report/ draws it. The other files each serve one table or view.
"""

from benchlens.overview.board import WEEK, Board, Matrix, boards, spotlight
from benchlens.overview.coverage import CoverageGrid, RunState, coverage_grid, what_ran
from benchlens.overview.long_range import STEP_COLUMNS, stability, stability_by_device, steps_table
from benchlens.overview.model_series import ModelHistory
from benchlens.overview.model_views import ConfigPair, config_pairs, metric_of_worst_loss, with_sparks
from benchlens.overview.periods import Period, lastingly_fixed, period, period_of_projects, period_since
from benchlens.overview.pivots import (
    STATISTICS,
    dimension_options,
    filter_options,
    newest_first,
    newest_rows,
    pivot,
)
from benchlens.overview.range_changes import RangeChanges, since_start
from benchlens.overview.summaries import failed_series, long_table, perf_summary, summary
