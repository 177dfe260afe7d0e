"""Since when: the problems on the main branch, what people said about them, and their announcements.

Read `scan.py` first. It finds each series' *episodes*, its stretches of bad runs (`episodes.py`, and
`regressions.py` on top of `onsets.py`), and `grouping.py` joins those of one problem. `decisions.py` applies
people's notes, and `triage.py` narrows the result to the filters, as an `Alert` each in a `Watchlist`.
Nothing is stored but the notes (`actions.py`) and what was announced (`notifications.py`).
"""

from benchlens.alerts.actions import act, act_on
from benchlens.alerts.alert import ALERT_COLUMNS, Alert, alert_records, what_was_done
from benchlens.alerts.decisions import Action, AlertState, Priority
from benchlens.alerts.episodes import AlertKind, Family
from benchlens.alerts.notifications import Event, News, notify
from benchlens.alerts.summary import Stopped, Watchlist
from benchlens.alerts.titles import models_of
from benchlens.alerts.triage import RECOVERED_KEPT, commits_in_use, log_excerpt, watchlist
