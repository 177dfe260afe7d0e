"""Turn one run's results into a value for the search, or into the reason why there is none."""

import math
from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from benchlens.metrics import unit_factor
from benchlens.runner.local_results import Fault, LocalResults, LocalSeries
from benchlens.runner.record import BisectRun, Subject
from benchlens.runner.subjects import badness
from benchlens.runner.terms import Blank
from benchlens.table import CONFIG

_OF_THE_MACHINE = {"project", "device", "platform", "os"}  # these may well be named otherwise here


def match_subject(subjects: Sequence[Subject], results: LocalResults) -> Subject | None:
    """Return the best of the alert's series that the run has, tied to its name in these results."""
    pairs = [
        (subject, series)
        for subject in subjects
        for series in results.series
        if subject.series["model"] in ("", series.columns["model"])
        and (not subject.metric or subject.metric in series.values or series.fault)
    ]
    if not pairs:
        return None

    def distance(pair: tuple[Subject, LocalSeries]) -> tuple[int, bool, int]:
        subject, series = pair
        conflicts = _conflicts(subject.series, series.columns)
        # The bad end runs first. There a failure's series should fail, and a regression's should not.
        is_unlike_ci = series.fault is not None if subject.metric else series.fault is None
        return len(conflicts - _OF_THE_MACHINE), is_unlike_ci, len(conflicts)

    subject, series = min(pairs, key=distance)
    local = [series.columns]
    if not subject.series["model"]:
        measured = (other.columns for same, other in pairs if same is subject and not other.fault)
        local = [columns for columns in measured if not _conflicts(series.columns, columns)] or local
    return subject.model_copy(update={"local": local})


def judge_regression(commit: str, subject: Subject | None, results: LocalResults) -> BisectRun:
    """A mean needs all of its models, or it would move with their number."""
    found = [_same_series(columns, results) for columns in subject.local] if subject else []
    if fault := next((series.fault for series in found if series and series.fault), None):
        return BisectRun(commit=commit, blank=Blank.OTHER_FAILURE, remark=fault.text)
    values = [_value(series, subject) for series in found if subject]
    if subject is None or not all(math.isfinite(badness(subject, value)) for value in values):
        return BisectRun(commit=commit, blank=Blank.NO_RESULT)
    return BisectRun(commit=commit, value=values[0] if len(values) == 1 else geometric_mean(values))


def judge_failure(
    commit: str, subject: Subject | None, results: LocalResults, known: str | None, cause_in_ci: str
) -> BisectRun:
    """`known` is the signature that the alert's failure has on this machine, once it has been seen.

    The exit code is not asked, as the harness exits with 0 when a model fails.
    """
    series = _same_series(subject.local[0], results) if subject else None
    fault: Fault | None = series.fault if series else results.fault
    if fault is None and series:
        return BisectRun(commit=commit, value=0)
    if fault is None:
        return BisectRun(commit=commit, blank=Blank.NO_RESULT)
    # Signatures may differ between CI's machine and this one, but causes do not.
    like_ci = not (fault.cause and cause_in_ci) or fault.cause == cause_in_ci
    run = BisectRun(commit=commit, signature=fault.signature, remark=fault.text)
    is_the_alerts = like_ci if known is None else fault.signature == known
    return run.model_copy(update={"value": 1} if is_the_alerts else {"blank": Blank.OTHER_FAILURE})


def _conflicts(one: Mapping[str, str], other: Mapping[str, str]) -> set[str]:
    """A column that either leaves empty is no conflict: a failure that only a log tells of has gaps."""
    return {column for column in CONFIG if one[column] and other[column] and one[column] != other[column]}


def _same_series(columns: Mapping[str, str], results: LocalResults) -> LocalSeries | None:
    """Never a sibling, such as the model with another backend, whose level would pass for a change."""
    exact = (one for one in results.series if one.columns == columns)
    compatible = (
        one
        for one in results.series
        if one.columns["model"] == columns["model"] and not _conflicts(one.columns, columns)
    )
    return next(exact, None) or next(compatible, None)


def _value(series: LocalSeries | None, subject: Subject) -> float:
    if series is None or series.columns not in subject.local or subject.metric not in series.values:
        return math.nan
    value, unit = series.values[subject.metric]
    return value * (unit_factor(unit, subject.unit) or math.nan)
