"""What the search asks for, what it may be told, and what it concludes."""

from enum import StrEnum
from typing import NamedTuple


class Blank(StrEnum):
    """Why a try gave no value."""

    NO_BUILD = "no_build"
    NO_RESULT = "no_result"
    TIMED_OUT = "timed_out"
    OTHER_FAILURE = "other_failure"


class Activity(StrEnum):
    REPRODUCING = "reproducing"
    SEARCHING = "searching"
    CHECKING = "checking"


class Certainty(StrEnum):
    """Why a step is known no more closely than it is."""

    CHECKED = "checked"  # the commits on both sides were run in turn, and any between them are skipped
    OUT_OF_RUNS = "out_of_runs"
    UNMEASURABLE = "unmeasurable"  # it may be among commits at an end that give no result
    GRADUAL = "gradual"  # the ends differ, but no two neighbours do


class Bracket(NamedTuple):
    """Positions of two commits. The change came after `good`, and no later than `bad`."""

    good: int
    bad: int


class Located(NamedTuple):
    bracket: Bracket
    certainty: Certainty

    @property
    def is_one_commit(self) -> bool:
        return self.certainty == Certainty.CHECKED and self.bracket.bad - self.bracket.good == 1


class RunRequest(NamedTuple):
    """The run that the search wants next, and how far it has got."""

    position: int
    activity: Activity
    bracket: Bracket


class OutOfRunsError(Exception):
    """Raised in answer to a request, to make the search conclude with what it has."""


class NoUsableEndError(Exception):
    """An end of the range gives no result, and nor do the commits next to it."""
