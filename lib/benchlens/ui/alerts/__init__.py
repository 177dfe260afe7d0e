"""The alerts page, the dialog of one alert, and the overview's few alerts."""

from benchlens.ui.alerts.dialog import show_linked
from benchlens.ui.alerts.lists import show_attention, show_headline, show_lists, watchlist_of
