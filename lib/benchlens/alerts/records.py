"""Alerts as plain records, for JSON, CSV and the library."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from benchlens.alerts.alert import Alert

ALERT_COLUMNS = [
    *("id", "project", "kind", "title", "models", "last_good", "first_bad", "since", "bad_runs", "confirmed"),
    *("state", "recovered_at", "is_new", "impact", "cause", "owner", "text", "command"),
    *("command_reconstructed", "issue", "priority", "family", "location", "gradual", "assignee", "run_id"),
]
_NOTE_FIELDS = ["author", "time", "action", "text", "issue"]


def alert_records(alerts: Iterable[Alert]) -> list[dict[str, Any]]:
    """Return a record per alert: ALERT_COLUMNS, and the lists `members`, `aggregates` and `notes`."""
    return [
        {name: getattr(alert, name) for name in ALERT_COLUMNS}
        | {
            "impact": round(alert.impact, 3),
            "members": pa.Table.from_pandas(alert.members, preserve_index=False).to_pylist(),
            "aggregates": pa.Table.from_pandas(alert.aggregates, preserve_index=False).to_pylist(),
            "notes": [{name: getattr(note, name) for name in _NOTE_FIELDS} for note in alert.notes],
        }
        for alert in alerts
    ]
