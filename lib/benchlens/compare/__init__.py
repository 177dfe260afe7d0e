"""What got worse: two sides, what became of each series, and the gate.

A side is a set of measurements: a commit with all its runs, a range of commits, or a folder. sides.py finds
what a user named, and commits.py compares one project; read that first. It lays the sides beside their
history (window.py), judges each move (verdicts.py), weighs the moves (gate.py), and accounts for every series
(outcomes.py). The answer is a `Comparison`. levels.py and ranges.py add what only ranges need. configs.py
compares two configs with the same parts, and best.py all of them.
"""

from benchlens.compare.best import BEST_COLUMNS, CHOICES, WINNER_COLUMNS, Best, best_configs
from benchlens.compare.comment import RERUN_ADVICE, comment, comparison_link, coverage_line, sections
from benchlens.compare.commits import compare_points, damage_to, judged_rows, metrics_in, separate_runs
from benchlens.compare.comparison import Comparison, doubts_in, news_in
from benchlens.compare.configs import AmbiguousSideError, difference
from benchlens.compare.gate import PATIENCE
from benchlens.compare.ranges import judge_ends
from benchlens.compare.reruns import command_into_folder
from benchlens.compare.sides import Request, compare_sides, compare_stored, empty_comparison, opened_sides
from benchlens.compare.tables import explain_move, summary_table, with_config_names
from benchlens.compare.verdicts import FLIPS, compare_aggregates, fixed_thresholds, moved_by_eager
from benchlens.compare.window import Window, window_for
from benchlens.stats.change import ENOUGH_RUNS
