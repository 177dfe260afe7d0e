"""Why it failed: the sections of a log, the root cause of each failure, and tensor statistics.

Read `analysis.py` first. It takes a `Log` (`text.py`), finds the lines that give it structure (`markers.py`),
splits it by model (`harness.py`, `executorch.py`), collects error lines by the rules in patterns/
(`clues.py`) and picks one for each failure (`blame.py`). `stored.py` ties the findings to a commit's series,
and `review.py` applies the filters and words the answer, for the command and the page alike.
"""

from benchlens.logs.analysis import analyse
from benchlens.logs.commands import Rerun, command_for, reconstruct_command
from benchlens.logs.files import only_log, read_logs
from benchlens.logs.records import Analysis, Failure, NamedLog, Section, Series, SeriesFinder, agrees
from benchlens.logs.review import MOST_MATCHES, Review, review_commit, review_files, review_stored
from benchlens.logs.rules import UNCLASSIFIED
from benchlens.logs.stored import causes_at, failures_at, keep_analysis, logs_of, open_log, rerun_command
from benchlens.logs.tensors import NO_STATISTICS, STATISTICS, ranges_by_launch, read_dump
from benchlens.logs.text import Line, Log, spans
