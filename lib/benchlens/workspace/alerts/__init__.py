"""Alerts: finding them, notes on them, and notifications."""

from typing import TYPE_CHECKING

from benchlens.lazy import on_first_use

if TYPE_CHECKING:
    from benchlens.analysis.alerts.kinds import Action, AlertKind, AlertState, Family, Priority
    from benchlens.workspace.alerts.actions import act, act_on
    from benchlens.workspace.alerts.alert import Alert, what_was_done
    from benchlens.workspace.alerts.notifications import Event, News, notify
    from benchlens.workspace.alerts.records import ALERT_COLUMNS, alert_records
    from benchlens.workspace.alerts.stopped import Stopped
    from benchlens.workspace.alerts.summary import Watchlist
    from benchlens.workspace.alerts.titles import models_of
    from benchlens.workspace.alerts.triage import RECOVERED_KEPT, log_excerpt, watchlist
else:
    __getattr__ = on_first_use(__name__)
