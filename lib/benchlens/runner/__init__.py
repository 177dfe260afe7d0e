"""Running the user's command: to measure whether a change is worse, and to find the commit behind one.

`commands.py` runs a command in checkouts and `output.py` reads what it wrote; they know nothing of the rest.
For `measure`, read `measuring.py`. It lays its runs out as `run_folders` and asks `compare` what is in doubt.
For `bisect`, read `bisecting.py`. It takes a `commit_range` and the series to follow from `subjects`, makes
the runs that `search` asks for, and stores a `record`. `search` and its `likelihood` have no I/O. `suspects`
ranks a range's commits without running any, and `ci_matrix` takes disabled jobs out of what CI is to run.
"""

from benchlens.runner import words
from benchlens.runner.bisecting import bisect
from benchlens.runner.ci_matrix import without_disabled
from benchlens.runner.commands import Recipe
from benchlens.runner.commit_range import NextCommit, next_commit
from benchlens.runner.measuring import Measurement, measure
from benchlens.runner.record import Bisection, BisectResult, Candidate, Subject, newest_bisection
from benchlens.runner.subjects import suggest_command
from benchlens.runner.suspects import Suspect, SuspectList, suspects_of
from benchlens.runner.words import alerts_json, first_suspects_table, which_commit_markdown
