"""Bisections and suspects in words: for the terminal, the page, the issue text and JSON."""

import math
from collections.abc import Sequence
from statistics import mean
from typing import Any

import pandas as pd

from benchlens import labels
from benchlens.alerts import Alert, alert_records
from benchlens.history import Snapshot
from benchlens.render.links import commit_link
from benchlens.render.markdown import escape, link, markdown_table
from benchlens.runner.commit_range import NextCommit
from benchlens.runner.record import (
    Bisection,
    BisectResult,
    BisectRun,
    Candidate,
    FoundStep,
    Subject,
    newest_bisection,
)
from benchlens.runner.search import Activity, Certainty, RunRequest, SkipReason, runs_left
from benchlens.runner.suspects import Suspect, suspects_of
from benchlens.settings import Settings
from benchlens.verdict_types import Tone

TONES = {BisectResult.FOUND: Tone.BAD, BisectResult.RANGE: Tone.WARN, BisectResult.NOT_REPRODUCED: Tone.WARN}
_SKIP_REASONS = {
    SkipReason.NO_BUILD: "does not build",
    SkipReason.NO_RESULT: "gave no result",
    SkipReason.TIMED_OUT: "ran out of time",
    SkipReason.OTHER_FAILURE: "fails in another way",
}
_WHY_NO_CLOSER = {
    Certainty.CHECKED: "Skipped commits keep them from being told apart.",
    Certainty.OUT_OF_RUNS: "The runs were used up before it was sure. Raise --max-runs to go on.",
    Certainty.UNMEASURABLE: "They cannot be measured here, and the other commits do not differ.",
    Certainty.GRADUAL: "The change builds up over them, and no one commit shows it.",
}
_ORDINALS = ["first", "second", "third"]
_REASONS_SHOWN, _ROWS_IN_ISSUE, _CANDIDATES_LISTED, _ALERTS_WITH_SUSPECTS = 2, 10, 20, 10
_FOLDED_CHARACTERS = 35_000  # of the 65,536 that GitHub takes for the whole issue
_LONGEST_TITLE = 100


def which_commit_markdown(snapshot: Snapshot, alert: Alert) -> list[str]:
    """Return sections for the issue text; none without a bisection or a git repository."""
    settings, repository = snapshot.settings, snapshot.settings.repository_of(alert.project)
    bisection, (suspects, problem) = newest_bisection(snapshot, alert), suspects_of(snapshot, alert)
    sections = [bisection_markdown(bisection, settings, repository)] if bisection else []
    if suspects or problem:
        sections += ["## Suspects", _suspects_markdown(suspects, repository) if suspects else escape(problem)]
    return sections


def alerts_json(snapshot: Snapshot, alerts: Sequence[Alert]) -> list[dict[str, Any]]:
    """Return the alerts' records with the keys `bisection` and `suspects`, each only if it is known."""
    records = alert_records(alerts)
    for record, alert in zip(records, alerts, strict=True):
        if bisection := newest_bisection(snapshot, alert):
            record["bisection"] = bisection_json(bisection)
        if suspects := suspects_of(snapshot, alert).suspects:
            record["suspects"] = [suspect.model_dump(mode="json") for suspect in suspects]
    return records


def first_suspects_table(snapshot: Snapshot, alerts: Sequence[Alert]) -> pd.DataFrame:
    """Return a row for each of the first alerts whose range git can list."""
    rows = []
    for alert in alerts[:_ALERTS_WITH_SUSPECTS]:
        if suspects := suspects_of(snapshot, alert).suspects:
            first = suspects[0]
            named = f"{labels.short_commit(first.commit)} {first.title[:_LONGEST_TITLE]}", reasons(first)
            if not first.reasons and len(suspects) > 1:
                named = "", "Nothing singles one out"
            rows.append((alert.id, len(suspects), *named))
    return pd.DataFrame(rows, columns=["Id", "Commits", "First suspect", "Why"])


def bisection_markdown(bisection: Bisection, settings: Settings, repository: str | None) -> str:
    items = [f"- {_commit_markdown(one, repository)}: {escape(one.title)}" for one in bisection.candidates]
    parts = [
        "## Bisection",
        escape(" ".join(finding(bisection, settings))),
        "\n".join(items) if len(items) <= _CANDIDATES_LISTED else "",
        markdown_table(measurements_table(bisection, settings)),
    ]
    return "\n\n".join(filter(None, parts))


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
        other = next((run.remark for run in bisection.runs if run.skipped == SkipReason.OTHER_FAILURE), "")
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
        said = (f"{labels.short_commit(commit)} ({_SKIP_REASONS[why]})" for commit, why in skipped.items())
        lines.append(f"Skipped: {labels.listed(said, 5)}.")
    what = f": {subject_name(bisection.subject, settings)}" if bisection.subject else ""
    return [*lines, f"Measured in {labels.counted(bisection.run_count, 'run')} on {bisection.machine}{what}."]


def measurements_table(bisection: Bisection, settings: Settings) -> pd.DataFrame:
    """Return a row per commit that was tried, oldest first."""
    said: dict[str, list[str]] = {}
    for run in sorted(bisection.runs, key=lambda run: bisection.positions[run.commit]):
        said.setdefault(run.commit, []).append(outcome(run, bisection, settings))
    rows = [(labels.short_commit(one), bisection.positions[one], ", ".join(said[one])) for one in said]
    return pd.DataFrame(rows, columns=["Commit", "Place", "Runs"])


def outcome(run: BisectRun, bisection: Bisection, settings: Settings) -> str:
    if run.value is None:
        return _SKIP_REASONS[run.skipped or SkipReason.NO_RESULT]
    return _level(run.value, bisection, settings)


def progress_line(
    so_far: Bisection, commit: str, request: RunRequest, run: BisectRun | None, most: int, settings: Settings
) -> str:
    """With no `run`, it is about to start."""
    done, commits = so_far.runs, request.bracket.bad - request.bracket.good
    doing = {
        Activity.REPRODUCING: "comparing the ends",
        Activity.SEARCHING: labels.counted(commits, "likely commit"),
        Activity.CHECKING: "checking the last pair",
    }[request.activity]
    said = labels.short_commit(commit) + (f": {outcome(run, so_far, settings)}" if run else " is running")
    remark = f" ({run.remark})" if run and run.skipped and run.remark else ""
    left = min(runs_left(request), most - len(done))
    to_go = f"about {labels.counted(left, 'run')}"
    if run_times := [one.seconds for one in done if one.seconds]:
        build_time = mean([one.build_seconds for one in done if one.build_seconds] or [0])
        to_go += f", {rough_time(left * mean(run_times) + math.ceil(math.log2(commits)) * build_time)}"
    return (f"{len(done):>3}. " if run else "") + f"{said}{remark}  [{doing}; {to_go} to go]"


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
    return f"{left} left: {names}. No further run can narrow the alert to one of them."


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
            run.model_dump(include={"commit", "value", "skipped"}) | {"seconds": round(run.seconds, 3)}
            for run in bisection.runs
        ],
    }


def reasons(suspect: Suspect) -> str:
    words = "; ".join(reason.text for reason in suspect.reasons[:_REASONS_SHOWN])
    return words[:1].upper() + words[1:]


def pull_request_name(address: str) -> str:
    return f"PR {address.rpartition('/')[2]}"


def suspects_headline(suspects: Sequence[Suspect]) -> str:
    likely = sum(bool(suspect.reasons) for suspect in suspects)
    if len(suspects) == 1:
        return "One commit lies between the last good run and the first bad one."
    between = f"{labels.counted(len(suspects), 'commit')} lie between the last good run and the first bad one"
    if bisected := sum(suspect.is_bisected for suspect in suspects):
        return f"{between}. The bisection narrowed them to {bisected:,}."
    if not likely:
        return f"{between}. Nothing singles one out."
    return f"{between}. There is a reason to suspect {likely:,}, but only a bisection can tell."


def _suspects_markdown(suspects: Sequence[Suspect], repository: str | None) -> str:
    def table(some: Sequence[Suspect]) -> str:
        rows = [
            {
                "Commit": _commit_markdown(suspect, repository),
                "Title": suspect.title[:_LONGEST_TITLE],
                "Author": suspect.author,
                "Why suspect it": reasons(suspect),
                "Paths": labels.listed(suspect.paths, 2),
            }
            for suspect in some
        ]
        return markdown_table(pd.DataFrame(rows), already_markdown=["Commit"])

    parts = [suspects_headline(suspects), table(suspects[:_ROWS_IN_ISSUE])]
    if rest := suspects[_ROWS_IN_ISSUE:]:
        whole = table(rest)
        folded = f"{whole}\n"[:_FOLDED_CHARACTERS].rpartition("\n")[0]
        parts += [f"<details><summary>{len(rest):,} more</summary>", folded]
        if left_out := whole.count("\n") - folded.count("\n"):
            parts.append(f"The last {left_out:,} are only in the dashboard and in the JSON.")
        parts.append("</details>")
    return "\n\n".join(parts)


def _commit_markdown(one: Candidate, repository: str | None) -> str:
    short, pull = labels.short_commit(one.commit), one.pull_request
    address = commit_link(repository, one.commit)
    own = link(short, address) if address else escape(short)
    return f"{own}, {link(pull_request_name(pull), pull)}" if pull else own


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
    before, after, said = bisection.level_at(good), bisection.level_at(bad), []
    if before is None or after is None:
        return ""
    is_failure = not (bisection.subject and bisection.subject.metric)
    for commit, level in ((good, before), (bad, after)):
        values, at = bisection.values_at(commit), f"at {labels.short_commit(commit)}"
        runs, median = labels.counted(len(values), "run"), _level(level, bisection, settings)
        said.append(f"{sum(values):.0f} of {runs} {at}" if is_failure else f"{median} {at} ({runs})")
    if is_failure:
        return f"It failed {said[0]}, and {said[1]}."
    change = f", a change of {labels.percent((after - before) / abs(before))}" if before else ""
    return f"The median is {said[0]} and {said[1]}{change}."


def _level(value: float, bisection: Bisection, settings: Settings) -> str:
    if (subject := bisection.subject) and subject.metric:
        return labels.quantity(value, settings.metric(subject.metric), subject.unit)
    return "fails" if value else "passes"


def rough_time(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
