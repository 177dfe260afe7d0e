"""What got worse: two sides, their outcomes and the gate."""

from benchlens.compare.aggregates import compare_aggregates
from benchlens.compare.comment import comment, coverage_line, sections
from benchlens.compare.commits import compare_points, judged_rows, metrics_in
from benchlens.compare.comparison import Comparison
from benchlens.compare.configs import difference
from benchlens.compare.gate import compare_sides, compare_stored
from benchlens.compare.obstacles import damage_to
from benchlens.compare.pairing import AmbiguousSideError
from benchlens.compare.sides import OpenedSides, opened_sides
from benchlens.compare.tables import (
    change_table,
    explain_move,
    grouped_table,
    summary_table,
    with_config_names,
)
from benchlens.compare.verdicts import Sides, fixed_thresholds, moved_by_eager
