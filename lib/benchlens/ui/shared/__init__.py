"""What every page uses. Read url.py first, then view.py.

The address is a page's only state. `View` is what it says to look at, and makes every link, so that the
filters and the comparison go along. listings.py orders a table for the screen and for its download alike.
"""

from benchlens.ui.shared import draw, pickers, url
from benchlens.ui.shared.listings import Column, Row, grid, listing, ordered, percent_column, ranked_heading
from benchlens.ui.shared.pickers import commit_picker, commit_words, metric_picker, named_commit
from benchlens.ui.shared.view import (
    TIME_RANGE,
    View,
    current_view,
    shared_query,
    show_hidden_alerts,
    value_name,
)
