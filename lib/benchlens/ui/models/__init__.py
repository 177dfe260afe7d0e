"""The models page, and the dialog of one model."""

from benchlens.ui.models.best import show_best
from benchlens.ui.models.dialog import show_course, show_history, show_open_model
from benchlens.ui.models.difference import choose_dimension, show_difference
from benchlens.ui.models.over_range import show_since_start, show_stability
