"""Why it failed: the sections of a log, the root cause of each failure, and tensor statistics.

Read `analysis.py` first. It takes a `Log` (`text.py`), finds the lines that give it structure (`markers.py`),
splits it by model (`harness.py`, `executorch.py`), collects error lines by the rules in patterns/
(`clues.py`) and picks one for each failure (`blame.py`). `stored.py` ties the findings to a commit's series.
"""

from benchlens.logs import log_text
from benchlens.logs.analysis import analyse
from benchlens.logs.browser import (
    MOST_MATCHES,
    command_for,
    logs_under,
    only_log,
    pattern_hits,
    same_section,
    search,
    short_names,
)
from benchlens.logs.commands import Rerun, reconstruct_command
from benchlens.logs.records import (
    Analysis,
    Failure,
    Section,
    Series,
    SeriesFinder,
    agrees,
    config_of,
    is_from_file,
)
from benchlens.logs.review import Review, failure_table, logs_at, review_commit, review_files, review_stored
from benchlens.logs.rules import UNCLASSIFIED
from benchlens.logs.stored import (
    BrowsedLog,
    causes_at,
    failures_at,
    keep_analysis,
    logs_of,
    open_log,
    rerun_command,
)
from benchlens.logs.tensors import NO_STATISTICS, STATISTICS, ranges_by_launch, read_dump
from benchlens.logs.text import Line, Log, spans
