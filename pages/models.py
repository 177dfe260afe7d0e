import streamlit as st

from benchlens.ui import models
from benchlens.ui.shared import current_view, url

VIEWS = {
    "difference": "Difference",
    "since_start": "Since the range's start",
    "best": "Best config",
    "stability": "Stability",
}

view = current_view()

with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    chosen = url.segments("View", "view", VIEWS)
    dimension = models.choose_dimension(view) if chosen == "difference" else ""

match chosen:
    case "since_start":
        question = models.show_since_start(view)
    case "best":
        question = models.show_best(view)
    case "stability":
        question = models.show_stability(view)
    case _:
        question = models.show_difference(view, dimension)

models.show_open_model(view, question)
