import streamlit as st

from benchlens.ui import log_causes, log_source, log_viewer, url
from benchlens.ui.view import current_view

view = current_view()
source = log_source.choose(view)

# On a phone, a link to a line puts the log above the causes.
with st.container(key="linked-line" if url.get("line") else None):
    causes, viewer = st.columns([1, 2.4], gap="medium")
with causes:
    failures = log_causes.show(view, source)
with viewer:
    log_viewer.show(view, source, failures)
