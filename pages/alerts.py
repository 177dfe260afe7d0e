from benchlens.workspace.watching import watchlist

from benchlens.ui import alerts
from benchlens.ui.view import current_view

view = current_view()
watched = watchlist(view.snapshot, view.selection)

alerts.show_linked(view, watched)
alerts.show_headline(watched)
alerts.show_lists(view, watched)
