"""What surrounds every page: navigation, notices, and the version of the store that a reader sees."""

from pathlib import Path
from typing import Any

import streamlit as st

from benchlens.app_folder import APP_FOLDER
from benchlens.history import EVERYTHING, Snapshot
from benchlens.hosting import Host
from benchlens.table import DEFAULT_PROJECT
from benchlens.ui import data
from benchlens.ui.shared import View, draw, shared_query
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


def pages() -> list[Any]:
    """The pages have no icon: Streamlit would fetch it from another host, for the browser's tab."""
    return [
        st.Page(APP_FOLDER / "pages" / f"{name}.py", title=name.title(), default=name == "overview")
        for name in _PAGES
    ]


def navigation(all_pages: list[Any], host: Host) -> None:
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


def snapshot_for_reader(host: Host) -> Snapshot:
    """Keep showing the version of the store that the reader opened, so that the page does not shift.

    They move to the newest when they ask for it, or when one of their runs is replaced or removed.
    """
    newest, seen = host.context.snapshot(), st.session_state.get("snapshot")
    if seen is None or not seen.runs or not newest.holds_all_of(seen):
        st.session_state["snapshot"] = seen = newest
    return seen


def notices(snapshot: Snapshot) -> None:
    with st.container(key="notices"):
        _offer_new_data(snapshot)
    for damage in snapshot.damage:
        draw.warning(damage)


def empty_store(host: Host, snapshot: Snapshot) -> None:
    draw.banner(
        "This store has no results yet.", Tone.PLAIN, "Add CI artifacts as folders, zips or single files."
    )
    st.code(
        "benchlens ingest artifacts/ --store STORE\nbenchlens serve --store STORE --watch incoming/", "bash"
    )
    draw.line("CI can also send zips to /api/runs, and “benchlens pull” reads them from ClickHouse.")
    draw.heading("Or compare two sets of files now")
    project = snapshot.project(DEFAULT_PROJECT)
    data.compare_files(View(host, snapshot, project, EVERYTHING, host.context.convention()))


@st.fragment(run_every=_POLL_SECONDS)
def _offer_new_data(snapshot: Snapshot) -> None:
    if snapshot.context.storage.table.version() == snapshot.version:
        return
    if not snapshot.runs:
        st.rerun()
    with st.container(key="new-data"):
        if st.button("New results have arrived. Show them", type="primary", icon=":material/refresh:"):
            del st.session_state["snapshot"]
            st.rerun()
