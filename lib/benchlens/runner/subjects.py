"""Which series to bisect, the command that would run it, and its value in what a run wrote."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import geometric_mean

import numpy as np

from benchlens import labels
from benchlens.alerts import Alert, AlertKind
from benchlens.compare import command_into_folder
from benchlens.history import Selection, Snapshot
from benchlens.metrics import unit_factor
from benchlens.runner.commit_range import check_bisectable, points_until_bad
from benchlens.runner.output import Output, SeriesResult
from benchlens.runner.record import Subject
from benchlens.settings import Settings
from benchlens.stats.history import History
from benchlens.stats.noise import estimate_noise
from benchlens.table import CONFIG, SERIES

_RECENT_RUNS = 30
_USUAL_NOISE = 0.02  # for a series with too short a history
_STARTUP_SECONDS, _TIMED_CALLS = 20, 60  # a rough run of the harness, besides compiling
_CALL_TIMES = ["abs_latency", "eager_latency", "avg_inference_latency", "latency"]
_NOISE_THAT_DOUBLES_RUNS = 0.25  # as a share of the step
_OF_THE_MACHINE = {"project", "device", "platform", "os"}  # these may well be named otherwise here

_Values = dict[tuple[tuple[tuple[str, str], ...], str], list[tuple[float, str]]]


def of_alert(snapshot: Snapshot, alert: Alert) -> list[Subject]:
    """Return the alert's series, those that would be bisected soonest first, and then its means."""
    check_bisectable(alert)
    project = snapshot.project(alert.project)
    points = points_until_bad(snapshot, alert)[-_RECENT_RUNS:]
    history = snapshot.history(project, points, Selection.of(model=alert.models or None))
    row_of = {key: row for row, key in enumerate(history.series[SERIES].itertuples(index=False, name=None))}
    seconds = _seconds_per_run(history)
    noise = {
        metric: np.nan_to_num(estimate_noise(history.values(metric)), nan=_USUAL_NOISE)
        for metric in set(alert.members["metric"]) & history.units.keys()
    }

    ranked = []
    for member in labels.records(alert.members):
        series = {column: member[column] for column in SERIES}
        row = row_of[tuple(series.values())]
        subject, effort = Subject(series=series), seconds[row]
        if alert.kind == AlertKind.REGRESSION:
            subject = Subject.model_validate(member | {"series": series})
            own_noise = noise[subject.metric][row] if subject.metric in noise else _USUAL_NOISE
            effort *= 1 + (own_noise / step_of(subject) / _NOISE_THAT_DOUBLES_RUNS) ** 2
        # A series that went bad on another night may have another cause.
        ranked.append(((member["first_bad"] != alert.first_bad, effort), subject))
    means = [
        Subject.model_validate(mean | {"series": {"model": ""} | {column: mean[column] for column in CONFIG}})
        for mean in labels.records(alert.aggregates)
    ]
    return [subject for _, subject in sorted(ranked, key=lambda pair: pair[0])] + means


def clearest_change(
    good: Sequence[Output], bad: Sequence[Output], settings: Settings, selection: Selection
) -> Subject | None:
    """Return what to follow, given a few runs of each end: a new failure, or else the clearest worsening.

    It is only a choice. Whether the ends really differ in it is for the search to say, on runs of its own.
    """
    before, after = _measured(good, selection), _measured(bad, selection)
    ranked = []
    for (names, key), old in before.items():
        series, new, unit = dict(names), after.get((names, key), []), old[0][1]
        subject = Subject(series=series, local=[series])
        if not key and len(old) == len(good) and len(new) < len(bad) / 2:
            return subject
        metric = settings.metric(key, unit)
        # On this scale larger is worse.
        olds, news = (-metric.sign * np.array(_in_unit(one, unit)) for one in (old, new))
        if key and new and (scale := np.abs([np.median(olds), np.median(news)]).max()) > 0:
            gap = (news.min() - olds.max()) / scale  # what even the kindest pair of runs shows
            step = max(np.median(news) - np.median(olds), metric.threshold * scale)
            subject.metric, subject.unit, subject.before = key, unit, -metric.sign * float(np.median(olds))
            subject.after = subject.before - metric.sign * float(step)
            ranked.append(((metric.gated and gap >= metric.min_effect, gap / metric.threshold), subject))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _measured(outputs: Sequence[Output], selection: Selection) -> _Values:
    """Gather the values of each series and metric. The empty metric has one for each run that passed."""
    values: _Values = defaultdict(list)
    where, metrics = selection.where(SERIES), selection.get("metric")
    for one in (one for output in outputs for one in output.series if not one.failure):
        if all(one.columns[column] in allowed for column, allowed in where.items()):
            wanted = {key: value for key, value in one.values.items() if not metrics or key in metrics}
            for key, value in ({"": (0.0, "")} | wanted).items():
                values[tuple(one.columns.items()), key].append(value)
    return values


def _in_unit(values: Iterable[tuple[float, str]], unit: str) -> list[float]:
    return [value * (unit_factor(own, unit) or math.nan) for value, own in values]


def badness(subject: Subject, value: float) -> float:
    """Rescale a value so that larger is worse and a difference is a relative change; NaN if it cannot be."""
    direction = math.copysign(1, subject.after - subject.before)
    if min(subject.before, subject.after) <= 0:
        return direction * value / max(abs(subject.before), abs(subject.after))
    return direction * math.log(value) if value > 0 else math.nan


def step_of(subject: Subject) -> float:
    return max(badness(subject, subject.after) - badness(subject, subject.before), 1e-3)


def suggest_command(snapshot: Snapshot, alert: Alert) -> tuple[Subject, str]:
    """Return the best series to bisect, and a shell's command for it if one is known."""
    subject = of_alert(snapshot, alert)[0]
    members = labels.records(alert.members)
    stages = (member["stage"] for member in members if subject.series.items() <= member.items())
    stage = next(stages, "")
    project, points = snapshot.project(alert.project), points_until_bad(snapshot, alert)
    return subject, command_into_folder(snapshot, project, points, subject.series, stage)


def best_match(subjects: Sequence[Subject], output: Output) -> Subject | None:
    """Return the best of the alert's series that the run has, tied to its name in these results."""
    pairs = [
        (subject, series)
        for subject in subjects
        for series in output.series
        if subject.series["model"] in ("", series.columns["model"])
        and (not subject.metric or subject.metric in series.values or series.failure)
    ]
    if not pairs:
        return None

    def distance(pair: tuple[Subject, SeriesResult]) -> tuple[int, bool, int]:
        subject, series = pair
        conflicts = _conflicts(subject.series, series.columns)
        # The bad end runs first. There a failure's series should fail, and a regression's should not.
        is_unlike_ci = series.failure is not None if subject.metric else series.failure is None
        return len(conflicts - _OF_THE_MACHINE), is_unlike_ci, len(conflicts)

    subject, series = min(pairs, key=distance)
    local = [series.columns]
    if not subject.series["model"]:
        measured = (other.columns for same, other in pairs if same is subject and not other.failure)
        local = [columns for columns in measured if not _conflicts(series.columns, columns)] or local
    return subject.model_copy(update={"local": local})


def results_of(subject: Subject, output: Output) -> list[SeriesResult]:
    """Never a sibling, such as the model with another backend, whose level would pass for a change."""
    found = []
    for columns in subject.local:
        same_model = (one for one in output.series if one.columns["model"] == columns["model"])
        compatible = [one for one in same_model if not _conflicts(one.columns, columns)]
        found += [one for one in compatible if one.columns == columns] or compatible[:1]
    return found


def value_of(subject: Subject, results: Sequence[SeriesResult]) -> float | None:
    """A mean needs all of its models, or it would move with their number."""
    measured = (one.values.get(subject.metric) for one in results if one.columns in subject.local)
    values = _in_unit(filter(None, measured), subject.unit)
    if len(values) < len(subject.local) or not all(math.isfinite(badness(subject, one)) for one in values):
        return None
    return values[0] if len(values) == 1 else geometric_mean(values)


def _conflicts(one: Mapping[str, str], other: Mapping[str, str]) -> set[str]:
    """A column that either leaves empty is no conflict: a failure that only a log tells of has gaps."""
    return {column for column in CONFIG if one[column] and other[column] and one[column] != other[column]}


def _seconds_per_run(history: History) -> np.ndarray:
    seconds = np.full(len(history.series), float(_STARTUP_SECONDS))
    for metric, times in {"compilation_latency": 1, **dict.fromkeys(_CALL_TIMES, _TIMED_CALLS)}.items():
        if metric in history.units:
            longest = np.fmax.reduce(history.values(metric), axis=1, initial=0)
            seconds += times * longest * (unit_factor(history.units[metric] or "ms", "s") or 0)
    return seconds
