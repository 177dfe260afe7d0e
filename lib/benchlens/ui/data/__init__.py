"""The data page: the long table, pivots, coverage, runs and uploaded files."""

from benchlens.ui.data.runs import show_coverage, show_runs
from benchlens.ui.data.table import show_pivot, show_table
from benchlens.ui.data.uploads import compare_files, own_logs
