"""What became of each series, and the table of a comparison: a row per series and metric."""

from collections.abc import Reversible, Sequence

import numpy as np
import pandas as pd

from benchlens.compare.gate import add_gate
from benchlens.compare.ranges import add_doubts
from benchlens.compare.verdicts import (
    Columns,
    Rule,
    first_that_applies,
    judge_series,
    series_verdicts,
    stacked,
)
from benchlens.compare.window import Window
from benchlens.history import Point
from benchlens.metrics import Metric
from benchlens.settings import Disabled
from benchlens.stats import robust
from benchlens.stats.cadence import cadences, disabled_issues, flakiness
from benchlens.stats.change import ENOUGH_RUNS, TAIL
from benchlens.stats.history import Flags, JobStatus
from benchlens.status_codes import State, state_of
from benchlens.verdict_types import Outcome, Reason, Verdict

_VERDICT_RANK = {
    Verdict.REGRESSED: -1,
    Verdict.IMPROVED: 1,
    Verdict.NOT_COMPARABLE: 2,
    Verdict.NOT_REPORTED: 2,
}
_UNGATED: Columns = {"fails_gate": False, "in_doubt": False, "settled": True, "noise_hides": False}
_UNGATED |= dict.fromkeys(["detectable", "config_detectable"], np.nan)
_OF_A_MOVE = ["delta", "change", "low", "high", "threshold", "noise", "runs", "worse"]


def compare_rows(
    window: Window, disabled: Sequence[Disabled], metrics: Sequence[Metric], excused: Flags
) -> pd.DataFrame:
    """Return the rows, indexed by their series' position: failures first, then worst to best.

    `excused` marks the series whose absence from head is accounted for.
    """
    history, by_series = window.history, _outcomes(window, disabled, excused)
    moves = {metric.name: judge_series(window, metric) for metric in metrics}
    by_metric = {name: _UNGATED | series_verdicts(window, one) for name, one in moves.items()}
    add_gate(window, moves, by_metric)
    if window.each_commit:
        add_doubts(window, moves, by_metric)
    passed, parts = history.ok[:, window.sides].all(axis=1), []
    for metric, own in zip(metrics, by_metric.values(), strict=True):
        unchecked = ~np.isnan(own["base"]) & np.isnan(own["delta"]) & metric.gated
        unchecked &= own["reason_code"] != Reason.COMPILE_CACHE  # the verdict rests on the other metrics
        own["in_doubt"] = own["in_doubt"] | unchecked & (by_series["issue"] == "") | by_series["in_doubt"]
        own["settled"] = own["settled"] & by_series["settled"]
        parts.append((by_series | own, passed & ~np.isnan(np.fmax(own["base"], own["head"]))))
    alone = pd.notna(by_series["outcome"]) & ~np.any([kept for _, kept in parts], axis=0)
    rows = stacked([(_leading_metric(window, by_metric.values()) | _UNGATED | by_series, alone), *parts])
    verdict_rank = rows["verdict"].map(_VERDICT_RANK).fillna(0)
    order = np.lexsort(np.array([rows.index, -rows["worse"].fillna(0), verdict_rank, outcome_rank(rows)]))
    return rows.take(order).join(history.series).astype({"runs": "Int64"})


def outcome_rank(rows: pd.DataFrame) -> np.ndarray:
    return pd.Index(list(Outcome)).get_indexer(pd.Index(rows["outcome"]))


def excused_at(window: Window, head: Point, disabled: Sequence[Disabled]) -> Flags:
    """Mark the series that a statement says head need not have: a plan, its trigger, or a cadence."""
    history = window.history
    ran, platform = history.reported[:, window.head], history.series["platform"]
    plans = {name for run in head.runs for name in run.planned_platforms}
    unplanned = platform.isin(plans) | bool(plans) & ~platform.isin(platform[ran])
    known = cadences(*window.timeline, disabled)
    not_due = known.loc[(known["missed"] <= 0) & ~known["every_commit"].astype(bool), "config"]
    left_out = head.on_demand | np.isin(history.config_of, not_due)
    return np.asarray(unplanned | left_out & ~history.ran[history.config_of, window.head])


def _outcomes(window: Window, disabled: Sequence[Disabled], excused: Flags) -> Columns:
    """Return an entry per series; `outcome` is null for one that has no part in the comparison.

    `last_commit` and `last_failed` describe its result at base or, without one, its last before head.
    """
    history, base, head = window.history, window.base, window.head
    ok, failed, reported = history.ok, history.failed, history.reported
    issue = disabled_issues(history.series, disabled)
    planned = state_of(history.status_codes[:, head]) == State.PLANNED
    job = np.where(reported[:, base], history.job[:, head], JobStatus.UNKNOWN)
    last = np.where(reported[:, base], base, robust.last_marked(reported[:, :head]))
    last_failed = (last >= 0) & failed[np.arange(len(last)), last]
    if window.each_commit:  # an outage in base does not excuse another, after it passed before and between
        spans = range(window.past - 1)[-ENOUGH_RUNS:], window.head_runs
        last_failed &= ~np.all([ok[:, span].sum(axis=1) >= ENOUGH_RUNS for span in spans], axis=0)
    # Where the sides are not alike, a failure with no counterpart is listed, but not held against its side.
    if window.of_commits:
        unpaired = failed[:, head] & (last < 0) & (not window.share_a_config)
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
    failures = _failures(window)
    broke = (outcome == Outcome.NEW_FAILURE) & ~failures["flaky"]
    missing, was_due = outcome == Outcome.MISSING, planned | (job == JobStatus.RAN_ON_SCHEDULE)
    if window.each_commit:
        was_due &= (window.missed > 1) | ~reported[:, window.head_runs].any(axis=1)
    fails = broke & failures["lasts"] | missing & was_due
    in_doubt = (broke | missing | failures["newly_flaky"] | (outcome == Outcome.NOT_RUN) & ~excused) & ~fails
    return {
        "outcome": outcome,
        "reason_code": reason,
        "verdict": np.where(outcome == Outcome.COMPARED, Verdict.UNCHANGED, np.array(None)),
        "issue": issue,
        "flaky": failures["flaky"] | failures["newly_flaky"],
        "fails_gate": fails,
        "in_doubt": in_doubt,
        "settled": failures["settled"] & ~in_doubt,
        "failed_runs": failed[:, window.head_runs].sum(axis=1),
        "reported_runs": reported[:, window.head_runs].sum(axis=1),
        "failed_side": np.select([failed[:, head], failed[:, base]], ["head", "base"], ""),
        "last_commit": np.array([*history.commits["commit"], None])[last],
        "last_failed": last_failed,
    }


def _failures(window: Window) -> dict[str, Flags]:
    """A failure counts by how often it occurs, and by whether it still does."""
    ok, failed, runs = window.history.ok, window.history.failed, window.head_runs
    before = [*range(window.base), *window.base_runs, *range(window.base + 1, window.head)]
    known = before + runs * (len(runs) > 1)
    flaky = flakiness(ok[:, known], failed[:, known]).flaky
    newly_flaky = flaky & ~failed[:, before].any(axis=1) & ok[:, window.base]
    newest = robust.latest(np.where(ok | failed, failed, np.nan)[:, runs], 3)
    either_failed = failed[:, [*window.base_runs, *runs]].any(axis=1)
    # Where base fails at times, head must fail for longer than chance at that rate would have it.
    reported = ok | failed
    rate = failed[:, window.base_runs].sum(axis=1) / np.maximum(reported[:, window.base_runs].sum(axis=1), 1)
    unproven = ok[:, window.base] & (rate ** failed[:, runs].sum(axis=1) > TAIL) & (rate > 0)
    return {
        "flaky": flaky & ~newly_flaky,
        "newly_flaky": newly_flaky,
        "lasts": (newest[:, -2] != 0) & ~unproven,  # the run before the last failed too, or there is none
        "settled": ~either_failed | (newest == newest[:, -1:]).all(axis=1) | flaky & ok[:, window.head],
    }


def _leading_metric(window: Window, metrics: Reversible[Columns]) -> Columns:
    """A series with nothing to compare still has a row, with its first metric as context."""
    own: Columns = {"metric": np.array(None), "unit": "", "base": np.nan, "head": np.nan}
    for metric in reversed(metrics):
        absent = np.isnan(np.fmax(metric["base"], metric["head"]))
        own = {name: np.where(absent, later, metric[name]) for name, later in own.items()}
    runs = {"base_runs": window.base_runs, "head_runs": window.head_runs}
    own |= {name: window.history.reported[:, columns].sum(axis=1) for name, columns in runs.items()}
    return own | {"noisy": False} | dict.fromkeys(_OF_A_MOVE, np.nan)
