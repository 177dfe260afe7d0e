"""What became of each series between two commits: one outcome, and a reason in words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchlens.analysis.history import Flags, History, Job
from benchlens.analysis.stability import flakiness
from benchlens.settings import Disabled
from benchlens.standing import State, state_of


def outcomes(history: History, base: int, head: int, disabled: Sequence[Disabled]) -> pd.DataFrame:
    """Return `outcome`, `reason`, `issue`, `flaky` and `fails_gate` for each series that has a part."""
    ok, failed, reported = history.ok, history.failed, history.reported
    issue = disabled_issues(history.series, disabled)
    listed, absent = issue != "", ~reported[:, head]
    planned = state_of(history.standing[:, head]) == State.PLANNED
    job = np.where(reported[:, base], history.job[:, head], Job.UNKNOWN)
    was_failing = np.where(reported[:, base], failed[:, base], _last_result_failed(history, head))
    rules = [
        (ok[:, base] & ok[:, head], "compared", ""),
        (failed[:, head] & was_failing, "failing", "Still fails"),
        (failed[:, head], "new_failure", "Newly fails"),
        (failed[:, base] & ok[:, head], "fixed", "Failed at base and passes now"),
        (ok[:, head], "new", "No result at base"),
        (absent & listed, "disabled", "On the disabled list"),
        (planned, "missing", "No result, though it was planned"),
        (job != Job.UNKNOWN, "missing", "No result, though its job ran"),
        (reported[:, base], "not_run", "Not run at head"),
    ]
    rule = np.select([condition for condition, _, _ in rules], range(len(rules)), -1)
    named = pd.DataFrame([words for _, *words in rules], columns=["outcome", "reason"])
    frame = named.take(rule).reset_index(drop=True)
    frame["issue"] = issue
    before = slice(0, max(base, head))
    frame["flaky"] = flakiness(ok[:, before], failed[:, before]).flaky
    frame["fails_gate"] = (frame["outcome"] == "new_failure") & ~frame["flaky"]
    frame["fails_gate"] |= (frame["outcome"] == "missing") & (planned | (job == Job.RAN_ON_SCHEDULE))
    return frame[rule >= 0]


def disabled_issues(series: pd.DataFrame, disabled: Sequence[Disabled]) -> np.ndarray:
    """Return the issue that each series is disabled for, or ""."""
    issues = np.full(len(series), "", dtype=object)
    for entry in reversed(disabled):
        matches = [(series[column] == value).to_numpy() for column, value in entry.where.items()]
        issues[np.all(matches, axis=0)] = entry.issue
    return issues


def _last_result_failed(history: History, head: int) -> Flags:
    if not head:
        return np.zeros(len(history.series), bool)
    last = head - 1 - history.reported[:, head - 1 :: -1].argmax(axis=1)
    return np.asarray(history.failed[np.arange(len(last)), last])
