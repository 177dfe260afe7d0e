"""Alerts as tables, issue texts and webhook messages."""

from typing import TYPE_CHECKING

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

if TYPE_CHECKING:  # `requests` is loaded only for those who ask for this module
    from benchlens.alerts.messages import webhook
