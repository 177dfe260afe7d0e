from benchlens.ui import alerts
from benchlens.ui.shared import current_view

view = current_view()
watched = alerts.watchlist_of(view)

alerts.show_linked(view, watched)
alerts.show_headline(view, watched)
alerts.show_lists(view, watched)
