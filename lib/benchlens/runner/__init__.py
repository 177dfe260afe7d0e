"""Running the user's command: to measure whether a change is worse, and to find the commit behind one.

`commands.py` runs a command in checkouts and `output.py` reads what it wrote; they know nothing of the rest.
For `measure`, read `measuring.py`. It lays its runs out as `run_folders` and asks `compare` what is in doubt.
For `bisect`, read `bisecting.py`. It takes a `commit_range` and the series to follow from `subjects`, makes
the runs that `search` asks for, and stores a `record`. `search` and its `likelihood` have no I/O. `suspects`
ranks a range's commits without running any, and `ci_matrix` takes disabled jobs out of what CI is to run.
`recording` is the other side: it runs inside the user's command, and so the names here load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchlens.runner import words
    from benchlens.runner.bisecting import BisectProgress, bisect
    from benchlens.runner.ci_matrix import without_disabled
    from benchlens.runner.commands import Recipe, Runner
    from benchlens.runner.commit_range import NextCommit, next_commit
    from benchlens.runner.measurement import Measurement
    from benchlens.runner.measuring import measure
    from benchlens.runner.record import Bisection, BisectResult, Candidate, newest_bisection
    from benchlens.runner.subjects import Suggestion, suggest_command
    from benchlens.runner.suspects import Suspect, SuspectList, suspects_of
    from benchlens.runner.words import (
        alerts_json,
        bisection_markdown,
        first_suspects_table,
        which_commit_markdown,
    )

_OFFERED = {
    "bisecting": "BisectProgress bisect",
    "ci_matrix": "without_disabled",
    "commands": "Recipe Runner",
    "commit_range": "NextCommit next_commit",
    "measurement": "Measurement",
    "measuring": "measure",
    "record": "Bisection BisectResult Candidate newest_bisection",
    "subjects": "Suggestion suggest_command",
    "suspects": "Suspect SuspectList suspects_of",
    "words": "alerts_json bisection_markdown first_suspects_table which_commit_markdown",
}


def __getattr__(name: str) -> object:
    for home in (home for home, names in _OFFERED.items() if name in names.split()):
        return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
