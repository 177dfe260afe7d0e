"""A status code: whether a series passed in one run, how its accuracy check went, and if it has a speedup.

The three are packed into one small integer, so that a pass rate or mean needs no join. Stores keep it in
each row's `standing` column, which makes these numbers part of the store format.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.int16]


class State(IntEnum):
    ABSENT = 0
    OK = 1
    FAILED = 2
    BROKEN_IN_EAGER = 3
    JOB_FAILED = 4
    PLANNED = 5


class Accuracy(IntEnum):
    NO_ROW = 0
    PASS = 1
    PASS_DUE_TO_SKIP = 2
    EAGER_VARIATION = 3
    OTHER = 4


class Speedup(IntEnum):
    NO_ROW = 0
    PLACEHOLDER = 1
    MEASURED = 2


PASSING_WORDS = ["pass", "pass_due_to_skip", "eager_variation"]  # in the order of Accuracy
NOT_FAILURES = [*PASSING_WORDS, "eager_two_runs_differ"]
OK_WORDS = ["ok", "pass", "passed", "success"]  # what producers other than the harness write


def pack(state: NDArray[Any], accuracy: NDArray[Any], speedup: NDArray[Any]) -> Codes:
    return np.asarray(state | accuracy << 3 | speedup << 6, dtype=np.int16)


def state_of(codes: Codes) -> Codes:
    return codes & 7


def accuracy_of(codes: Codes) -> Codes:
    return codes >> 3 & 7


def speedup_of(codes: Codes) -> Codes:
    return codes >> 6


def is_ok(codes: Codes) -> NDArray[np.bool_]:
    return np.equal(state_of(codes), State.OK)


def is_failed(codes: Codes) -> NDArray[np.bool_]:
    state = state_of(codes)
    return (state >= State.FAILED) & (state <= State.JOB_FAILED)


def has_reported(codes: Codes) -> NDArray[np.bool_]:
    state = state_of(codes)
    return (state >= State.OK) & (state <= State.JOB_FAILED)
