"""A bisection in words: its progress, its finding and its measurements."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from benchlens import labels
from benchlens.alerts import AlertKind
from benchlens.runner.in_ci import NextCommit
from benchlens.runner.measuring import BisectProgress
from benchlens.runner.record import Bisection, BisectResult, BisectRun, FoundStep, Subject
from benchlens.runner.terms import Activity, Blank, Certainty
from benchlens.settings import Settings
from benchlens.verdict_types import Tone

TONES = {BisectResult.FOUND: Tone.BAD, BisectResult.RANGE: Tone.WARN, BisectResult.NOT_REPRODUCED: Tone.WARN}
_BLANKS = {
    Blank.NO_BUILD: "does not build",
    Blank.NO_RESULT: "gave no result",
    Blank.TIMED_OUT: "ran out of time",
    Blank.OTHER_FAILURE: "fails in another way",
}
_WHY_NO_CLOSER = {
    Certainty.CHECKED: "Skipped commits keep them from being told apart.",
    Certainty.OUT_OF_RUNS: "The runs were used up before it was sure. Raise --max-runs to go on.",
    Certainty.UNMEASURABLE: "They cannot be measured here, and the other commits do not differ.",
    Certainty.GRADUAL: "The change builds up over them, and no one commit shows it.",
}
_ORDINALS = ["first", "second", "third"]


def subject_name(subject: Subject, settings: Settings) -> str:
    """Name what is measured, with the config that this machine's results gave it."""
    series = subject.local[0] if subject.local else subject.series
    what = subject.series["model"] or f"the mean of {labels.counted(len(subject.local), 'model')}"
    if not subject.series["model"] and not subject.local:
        what = "the mean of all models"
    has_config = any(value for column, value in series.items() if column not in ("project", "model"))
    name = f"{what} ({labels.config_name(series)})" if has_config else what
    return f"{settings.metric(subject.metric).label} of {name}" if subject.metric else name


def finding(bisection: Bisection, settings: Settings) -> list[str]:
    """Return the answer, and then the sentences that support it."""
    steps = bisection.steps or []
    if not steps:
        ends = _levels(bisection, bisection.good, bisection.bad, settings)
        other = next((run.remark for run in bisection.runs if run.blank == Blank.OTHER_FAILURE), "")
        lines = ["Not reproduced on this machine.", ends or f"It fails in another way: {other}"]
    elif len(steps) == 1:
        lines = _step(bisection, steps[0], "The change", settings)
    else:
        names = [*(f"The {word} step" for word in _ORDINALS), *["A further step"] * len(steps)]
        lines = [f"The change came in {len(steps)} steps."]
        if all(step.certainty == Certainty.UNMEASURABLE for step in steps):
            lines, names = ["The change is at one end of the range, or at neither."], ["It"] * len(steps)
        for step, name in zip(steps, names, strict=False):
            lines += _step(bisection, step, name, settings)
    if error := next((run.remark for run in bisection.runs if run.value and run.remark), ""):
        lines.append(f"The failure here is “{error}”.")
    if skipped := bisection.skipped:
        said = (f"{labels.short_commit(commit)} ({_BLANKS[why]})" for commit, why in skipped.items())
        lines.append(f"Skipped: {labels.listed(said, 5)}.")
    what = f": {subject_name(bisection.subject, settings)}" if bisection.subject else ""
    return [*lines, f"Measured in {labels.counted(bisection.run_count, 'run')} on {bisection.machine}{what}."]


def measurements_table(bisection: Bisection, settings: Settings) -> pd.DataFrame:
    """Return a row per commit that was tried, oldest first."""
    rows = [
        {
            "Commit": labels.short_commit(commit),
            "Place": position,
            "Runs": ", ".join(
                outcome(run, bisection, settings) for run in bisection.runs if run.commit == commit
            ),
        }
        for commit, position in sorted(bisection.positions.items(), key=lambda pair: pair[1])
        if any(run.commit == commit for run in bisection.runs)
    ]
    return pd.DataFrame(rows, columns=["Commit", "Place", "Runs"])


def outcome(run: BisectRun, bisection: Bisection, settings: Settings) -> str:
    if run.value is None:
        return _BLANKS[run.blank or Blank.NO_RESULT]
    if bisection.kind == AlertKind.FAILURE:
        return "fails" if run.value else "passes"
    return _quantity(run.value, bisection, settings)


def progress_line(progress: BisectProgress, settings: Settings) -> str:
    doing = {
        Activity.REPRODUCING: "comparing the ends",
        Activity.SEARCHING: labels.counted(progress.commits_left, "likely commit"),
        Activity.CHECKING: "checking the last pair",
    }[progress.activity]
    run, commit = progress.run, labels.short_commit(progress.commit)
    number = len(progress.bisection.runs) + (run is None)
    said = f"{commit}: {outcome(run, progress.bisection, settings)}" if run else f"{commit} is running"
    remark = f" ({run.remark})" if run and run.blank and run.remark else ""
    time = "" if progress.seconds_left is None else f", {_rough_time(progress.seconds_left)}"
    to_go = f"about {labels.counted(progress.runs_left, 'run')}{time} to go"
    return f"{number:>3}. {said}{remark}  [{doing}; {to_go}]"


def next_commit_sentence(advice: NextCommit) -> str:
    left = labels.counted(len(advice.candidates), "commit")
    if advice.commit:
        return f"{left} left. Run {labels.short_commit(advice.commit)} next, and ingest its results."
    if advice.result == BisectResult.FOUND:
        return (
            f"The range is down to one commit, {advice.candidates[0]}. "
            "Run it and its parent again before you blame it: each step may rest on one run."
        )
    names = labels.listed(map(labels.short_commit, advice.candidates), 10)
    return f"{left} left: {names}. Those before the last were run, and their runs did not narrow the alert."


def bisection_json(bisection: Bisection) -> dict[str, Any]:
    steps = bisection.steps or []
    return {
        "result": bisection.result,
        "commit": bisection.commit,
        "candidates": [candidate.commit for candidate in bisection.candidates],
        "runs": bisection.run_count,
        "steps": [
            {
                "candidates": [candidate.commit for candidate in step.candidates],
                "certainty": step.certainty,
                "before": bisection.level_at(step.good),
                "after": bisection.level_at(step.bad),
            }
            for step in steps
        ],
        "series": bisection.subject and bisection.subject.series,
        "metric": (bisection.subject and bisection.subject.metric) or None,
        "machine": bisection.machine,
        "measurements": [
            {"commit": run.commit, "value": run.value, "skipped": run.blank, "seconds": round(run.seconds, 3)}
            for run in bisection.runs
        ],
    }


def _step(bisection: Bisection, step: FoundStep, name: str, settings: Settings) -> list[str]:
    first, last = step.candidates[0], step.candidates[-1]
    levels = _levels(bisection, step.good, step.bad, settings)
    if step.is_one_commit:
        blamed = f"{name} came with {labels.short_commit(last.commit)}, “{last.title}” by {last.author}."
        return list(filter(None, [blamed, levels]))
    where = f"is probably {labels.short_commit(last.commit)}"
    if len(step.candidates) > 1:
        ends = f"{labels.short_commit(first.commit)} to {labels.short_commit(last.commit)}"
        where = f"is among {len(step.candidates):,} commits, from {ends}"
    return list(filter(None, [f"{name} {where}.", _WHY_NO_CLOSER[step.certainty], levels]))


def _levels(bisection: Bisection, good: str, bad: str, settings: Settings) -> str:
    """Say what two commits gave; nothing if one of them has no result."""
    before, after = bisection.level_at(good), bisection.level_at(bad)
    if before is None or after is None:
        return ""
    (good, good_runs), (bad, bad_runs) = (
        (labels.short_commit(commit), bisection.values_at(commit)) for commit in (good, bad)
    )
    if bisection.kind == AlertKind.FAILURE:
        return f"It failed {_share(good_runs)} at {good}, and {_share(bad_runs)} at {bad}."
    change = f", a change of {labels.percent((after - before) / abs(before))}" if before else ""
    return (
        f"The median is {_quantity(before, bisection, settings)} at {good} "
        f"({labels.counted(len(good_runs), 'run')}) and {_quantity(after, bisection, settings)} at {bad} "
        f"({labels.counted(len(bad_runs), 'run')}){change}."
    )


def _share(failed: Sequence[float]) -> str:
    return f"{sum(failed):.0f} of {labels.counted(len(failed), 'run')}"


def _quantity(value: float, bisection: Bisection, settings: Settings) -> str:
    subject = bisection.subject or Subject(series={})
    return labels.quantity(value, settings.metric(subject.metric), subject.unit)


def _rough_time(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
