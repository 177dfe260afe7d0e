"""The script that Streamlit runs for every page: navigation, notices, the sidebar, and then the page."""

from pathlib import Path
from typing import Any

import streamlit as st

from benchlens.app_folder import APP_FOLDER
from benchlens.errors import BenchlensError
from benchlens.hosting import Host, current_host
from benchlens.project_view import EVERYTHING, PinnedWorkspace
from benchlens.render.html import stylesheet
from benchlens.table import DEFAULT_PROJECT
from benchlens.ui import data
from benchlens.ui.shared import View, draw, shared_query
from benchlens.ui.sidebar import sidebar
from benchlens.verdict_types import Tone

ICON = str(Path(__file__).with_name("icon.svg"))
STYLE = Path(__file__).with_name("streamlit.css").read_text(encoding="utf-8")
_PAGES = {
    "overview": "dashboard",
    "alerts": "notifications",
    "commits": "compare_arrows",
    "models": "sort",
    "logs": "subject",
    "data": "table",
}
_POLL_SECONDS = 10


def _navigation(all_pages: list[Any], host: Host) -> None:
    """Draw links that carry the reader's filters and commits, which Streamlit's own menu would drop."""
    st.logo(str(Path(__file__).with_name("logo.svg")), icon_image=ICON)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="navigation"):
        for page, icon in zip(all_pages, _PAGES.values(), strict=True):
            st.page_link(page, icon=f":material/{icon}:", query_params=shared_query())
        if host.is_sample:
            st.space("stretch")
            st.badge(
                "Synthetic sample data", color="violet", help="Open your own with `benchlens serve PATH`."
            )


def _empty_store(bench: PinnedWorkspace) -> None:
    draw.banner(
        "This store has no results yet.", Tone.PLAIN, "Add CI artifacts as folders, zips or single files."
    )
    st.code(
        "benchlens ingest artifacts/ --store STORE\nbenchlens serve --store STORE --watch incoming/", "bash"
    )
    draw.line("CI can also send zips to /api/runs, and “benchlens pull” reads them from ClickHouse.")
    draw.heading("Or compare two sets of files now")
    data.compare_files(View(bench, DEFAULT_PROJECT, EVERYTHING, bench.convention(None)))


@st.fragment(run_every=_POLL_SECONDS)
def _offer_new_data(bench: PinnedWorkspace) -> None:
    if bench.is_newest():
        return
    if not bench.project_names:
        st.rerun()
    with st.container(key="new-data"):
        if st.button("New results have arrived. Show them", type="primary", icon=":material/refresh:"):
            del st.session_state["bench"]
            st.rerun()


# The pages have no icon: Streamlit would fetch it from another host, for the browser's tab.
pages = [
    st.Page(APP_FOLDER / "pages" / f"{name}.py", title=name.title(), default=name == "overview")
    for name in _PAGES
]
page = st.navigation(pages, position="hidden")
st.set_page_config(f"{page.title} · Benchlens", ICON, layout="wide", initial_sidebar_state=270)
st.html(f"<style>{stylesheet()}{STYLE}</style>")

try:
    with st.spinner("Reading the results…"):
        host = current_host()
        # A reader keeps the version of the store that they opened, so that the page does not shift.
        bench = st.session_state["bench"] = host.pinned(st.session_state.get("bench"))
    _navigation(pages, host)
    with st.container(key="notices"):
        _offer_new_data(bench)
    for damage in bench.damage:
        draw.warning(damage)
    if bench.project_names:
        st.session_state["view"] = sidebar(bench, page.url_path)
        page.run()
    else:
        _empty_store(bench)
except BenchlensError as error:
    draw.banner(str(error), Tone.WARN)
