"""What every page uses: the reader's view, widgets that live in the URL, and small drawings."""

from benchlens.ui.shared import draw, url
from benchlens.ui.shared.listings import Column, Row, grid, listing, percent_column
from benchlens.ui.shared.pickers import (
    at_picker,
    commit_picker,
    commit_words,
    metric_picker,
    named_commit,
    newest_commit,
)
from benchlens.ui.shared.view import TIME_RANGE, View, current_view, shared_query, value_name
