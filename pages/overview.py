from benchlens.workspace.watching import watchlist

from benchlens.ui import overview
from benchlens.ui.view import current_view
from benchlens.workspace.board import Board

view = current_view()
board = Board(view.snapshot, view.project, view.selection, view.convention)
watched = watchlist(view.snapshot, view.selection)

overview.show_headline(view, board, watched)
overview.show_attention(view, watched)
if not board.is_empty:
    overview.show_matrix(view, board)
    overview.show_trends(view, board)
