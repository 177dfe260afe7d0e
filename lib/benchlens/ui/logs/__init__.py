"""The logs page."""

from benchlens.ui.logs.causes import choose_logs, show_causes, show_failed_series, show_headline
from benchlens.ui.logs.viewer import show_viewer
