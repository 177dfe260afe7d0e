"""The logs page."""

from benchlens.ui.logs.causes import show_causes, show_failed_series, show_headline
from benchlens.ui.logs.source import choose_source
from benchlens.ui.logs.viewer import show_viewer
