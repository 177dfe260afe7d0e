"""What became of each series between two commits, or between two configs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchlens.compare.verdicts import Rule, Sides, first_that_applies
from benchlens.settings import Disabled
from benchlens.stats.cadence import disabled_issues
from benchlens.stats.history import JobStatus
from benchlens.stats.stability import flakiness
from benchlens.status_codes import State, state_of
from benchlens.verdict_types import Outcome, Reason


def outcomes(sides: Sides, disabled: Sequence[Disabled]) -> pd.DataFrame:
    """Return a row per series that has a part in the comparison, indexed by its position.

    `last_commit` and `last_failed` describe its result at base or, without one, its last before head.
    """
    history, base, head = sides.history, sides.base, sides.head
    ok, failed, reported = history.ok, history.failed, history.reported
    issue = disabled_issues(history.series, disabled)
    planned = state_of(history.status_codes[:, head]) == State.PLANNED
    job = np.where(reported[:, base], history.job[:, head], JobStatus.UNKNOWN)
    last_before_head = np.where(reported[:, :head], np.arange(head), -1).max(axis=1, initial=-1)
    last = np.where(reported[:, base], base, last_before_head)
    last_failed = (last >= 0) & failed[np.arange(len(last)), last]
    # Where the sides are not alike, a failure with no counterpart is listed, but not held against its side.
    if sides.of_commits:
        unpaired = failed[:, head] & (last < 0) & (not sides.share_a_config)
    else:
        unpaired = (failed[:, base] | failed[:, head]) & ~(reported[:, base] & reported[:, head])
    rules: list[Rule] = [
        (ok[:, base] & ok[:, head], Outcome.COMPARED, Reason.PASSES),
        (unpaired, Outcome.FAILING, Reason.UNPAIRED_FAILURE),
        (failed[:, head] & last_failed, Outcome.FAILING, Reason.FAILS),
        (failed[:, head], Outcome.NEW_FAILURE, Reason.FAILS),
        (failed[:, base] & ok[:, head], Outcome.FIXED, Reason.FIXED),
        (ok[:, head] & (last >= 0), Outcome.NEW, Reason.ABSENT_AT_BASE),
        (ok[:, head], Outcome.NEW, Reason.FIRST_RESULT),
        (issue != "", Outcome.DISABLED, Reason.DISABLED),
        (planned, Outcome.MISSING, Reason.PLANNED),
        (job != JobStatus.UNKNOWN, Outcome.MISSING, Reason.JOB_RAN),
        (reported[:, base], Outcome.NOT_RUN, Reason.ABSENT_AT_HEAD),
    ]
    outcome, reason = first_that_applies(rules)
    flaky = flakiness(ok[:, : max(base, head)], failed[:, : max(base, head)]).flaky
    was_due = planned | (job == JobStatus.RAN_ON_SCHEDULE)
    return pd.DataFrame({"outcome": outcome, "reason_code": reason, "issue": issue, "flaky": flaky}).assign(
        fails_gate=(outcome == Outcome.NEW_FAILURE) & ~flaky | (outcome == Outcome.MISSING) & was_due,
        failed_side=pd.array(np.where(failed[:, head], "head", np.where(failed[:, base], "base", "")), "str"),
        last_commit=history.commits["commit"].array.take(last, allow_fill=True),
        last_failed=last_failed,
    )[pd.notna(outcome)]
