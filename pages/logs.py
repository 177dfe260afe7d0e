import streamlit as st

from benchlens.ui import logs
from benchlens.ui.shared import current_view, url

view = current_view()
review = logs.choose_logs(view)
logs.show_headline(review)

if review.logs:
    # On a phone, a link to a line puts the log above the causes.
    with st.container(key="linked-line" if url.get("line") else None):
        causes, viewer = st.columns([1, 2.4], gap="medium")
    with causes:
        failures = logs.show_causes(review)
    with viewer:
        logs.show_viewer(review, failures)
logs.show_failed_series(view, review)
