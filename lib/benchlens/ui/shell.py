"""The script that Streamlit runs for every page: navigation, the sidebar, and then the page."""

import streamlit as st

from benchlens.errors import BenchlensError
from benchlens.hosting import current_host
from benchlens.render.html import stylesheet
from benchlens.ui import frame
from benchlens.ui.shared import draw
from benchlens.ui.sidebar import sidebar
from benchlens.verdict_types import Tone

pages = frame.pages()
page = st.navigation(pages, position="hidden")
st.set_page_config(f"{page.title} · Benchlens", frame.ICON, layout="wide", initial_sidebar_state=270)
st.html(f"<style>{stylesheet()}{frame.STYLE}</style>")

try:
    with st.spinner("Reading the results…"):
        host = current_host()
        bench = frame.workspace_for_reader(host)
    frame.navigation(pages, host)
    frame.notices(bench)
    if bench.project_names:
        st.session_state["view"] = sidebar(bench, page.url_path)
        page.run()
    else:
        frame.empty_store(bench)
except BenchlensError as error:
    draw.banner(str(error), Tone.WARN)
