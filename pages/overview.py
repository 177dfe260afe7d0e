import streamlit as st

from benchlens.ui import alerts, overview
from benchlens.ui.shared import current_view, draw, show_hidden_alerts

view = current_view()
board = view.board()
if board.is_empty:
    draw.stop("No results match these filters in this time range.", "Clear a filter or widen the range.")
watched = alerts.watchlist_of(view)
period = overview.chosen_period(board)

overview.show_headline(view, board, watched, period)
show_hidden_alerts(view)
week = st.empty()  # it takes the longest, so it is filled in after the alerts are drawn
overview.show_other_projects(view)
alerts.show_attention(view, watched)
if not period:
    with week:
        overview.show_week(board)
overview.show_matrix(view, board, watched, period)
overview.show_trends(view, board)
