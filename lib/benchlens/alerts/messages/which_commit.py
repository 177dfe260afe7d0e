"""What an alert's issue text and JSON say of its commits: the newest bisection, and the suspects."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from benchlens.alerts import Alert, alert_records
from benchlens.history import Snapshot
from benchlens.render.markdown import escape, markdown_table
from benchlens.runner import (
    Bisection,
    bisection_json,
    bisections_of,
    commit_markdown,
    finding,
    first_suspect,
    measurements_table,
    suspects_json,
    suspects_markdown,
    suspects_of,
)
from benchlens.settings import Settings

_CANDIDATES_LISTED = 20
_ALERTS_WITH_SUSPECTS = 10


def which_commit_markdown(snapshot: Snapshot, alert: Alert) -> list[str]:
    """Return sections for the issue text; none without a bisection or a git repository."""
    settings, repository = snapshot.settings, snapshot.settings.repository_of(alert.project)
    sections = [bisection_markdown(one, settings, repository) for one in bisections_of(snapshot, alert)[:1]]
    suspects, problem = suspects_of(snapshot, alert)
    if suspects:
        sections.append(suspects_markdown(suspects, repository))
    elif problem:
        sections.append(f"## Suspects\n\n{escape(problem)}")
    return sections


def which_commit_json(snapshot: Snapshot, alert: Alert) -> dict[str, Any]:
    """Return the keys `bisection` and `suspects`, each only if it is known."""
    known: dict[str, Any] = {}
    if bisections := bisections_of(snapshot, alert):
        known["bisection"] = bisection_json(bisections[0])
    if suspects := suspects_of(snapshot, alert).suspects:
        known["suspects"] = suspects_json(suspects)
    return known


def alerts_json(snapshot: Snapshot, alerts: Sequence[Alert]) -> list[dict[str, Any]]:
    records = zip(alert_records(alerts), alerts, strict=True)
    return [record | which_commit_json(snapshot, alert) for record, alert in records]


def first_suspects_table(snapshot: Snapshot, alerts: Sequence[Alert]) -> pd.DataFrame:
    """Return a row for each of the first alerts whose range git can list."""
    rows = [
        (alert.id, len(suspects), *first_suspect(suspects))
        for alert in alerts[:_ALERTS_WITH_SUSPECTS]
        if (suspects := suspects_of(snapshot, alert).suspects)
    ]
    return pd.DataFrame(rows, columns=["Id", "Commits", "First suspect", "Why"])


def bisection_markdown(bisection: Bisection, settings: Settings, repository: str | None) -> str:
    candidates = [
        f"- {commit_markdown(one.commit, one.pull_request, repository)}: {escape(one.title)}"
        for one in bisection.candidates
    ]
    parts = [
        "## Bisection",
        escape(" ".join(finding(bisection, settings))),
        "\n".join(candidates) if len(candidates) <= _CANDIDATES_LISTED else "",
        markdown_table(measurements_table(bisection, settings)),
    ]
    return "\n\n".join(filter(None, parts))
