"""Since when: episodes, grouping, priority, notes and notifications."""

from benchlens.alerts.actions import act, act_on
from benchlens.alerts.alert import Alert, what_was_done
from benchlens.alerts.kinds import Action, AlertKind, AlertState, Family, Priority
from benchlens.alerts.notifications import Event, News, notify
from benchlens.alerts.records import ALERT_COLUMNS, alert_records
from benchlens.alerts.stopped import Stopped
from benchlens.alerts.summary import Watchlist
from benchlens.alerts.titles import models_of
from benchlens.alerts.triage import RECOVERED_KEPT, commits_in_use, log_excerpt, watchlist
