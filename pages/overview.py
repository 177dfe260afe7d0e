from benchlens.ui import alerts, overview
from benchlens.ui.shared import current_view, draw

view = current_view()
board = view.board()
if board.is_empty:
    draw.stop("No results match these filters in this time range.", "Clear a filter or widen the range.")
watched = alerts.watchlist_of(view)
period = overview.chosen_period(board)

overview.show_headline(view, board, watched, period)
overview.show_other_projects(view)
alerts.show_attention(view, watched)
overview.show_matrix(view, board, watched, period)
overview.show_trends(view, board)
