from benchlens.ui import alerts
from benchlens.ui.alert_dialog import show_linked
from benchlens.ui.view import current_view
from benchlens.workspace.watching import watchlist

view = current_view()
watched = watchlist(view.snapshot, view.selection)

show_linked(view, watched)
alerts.show_headline(watched)
alerts.show_lists(view, watched)
