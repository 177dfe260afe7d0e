"""Alerts as tables, issue texts and webhook messages."""

from benchlens.alerts.messages import webhook
from benchlens.alerts.messages.alert_text import (
    aggregates_table,
    alerts_table,
    commits_of,
    full_title,
    issue_text,
    members_table,
    others_held,
    run_link,
)
