"""The models page, and the dialog of one model."""

from benchlens.ui.models.config_picker import choose_dimension
from benchlens.ui.models.dialog import show_open_model
from benchlens.ui.models.difference import show_difference
from benchlens.ui.models.history_charts import show_history
from benchlens.ui.models.over_range import show_since_start, show_stability
