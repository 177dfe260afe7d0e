import streamlit as st

from benchlens.ui import difference, long_range, url
from benchlens.ui.model_dialog import show_open_model
from benchlens.ui.view import current_view

VIEWS = {"difference": "Difference", "since_start": "Since the range's start", "stability": "Stability"}

view = current_view()
show_open_model(view)

with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    chosen = url.segments("View", "view", VIEWS)
    dimension = difference.choose_dimension(view) if chosen == "difference" else ""

match chosen:
    case "difference":
        difference.show(view, dimension)
    case "since_start":
        long_range.show_since_start(view)
    case "stability":
        long_range.show_stability(view)
