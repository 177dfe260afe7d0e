"""Small things that every page draws. Whatever may hold users' text is escaped here."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import pandas as pd
import streamlit as st

from benchlens.export import spreadsheet_csv
from benchlens.render.charts import Spec
from benchlens.render.html import fragment
from benchlens.render.markdown import escape
from benchlens.table import DIMENSIONS
from benchlens.ui.shared import url
from benchlens.verdict_types import Tone

Part = str | tuple[str, str | None] | None  # a text, or a text and its address


def html(macro: str, *arguments: Any) -> None:
    st.html(fragment(macro, *arguments))


def banner(sentence: str, tone: Tone = Tone.PLAIN, *details: Part) -> None:
    html("banner", sentence, tone, [part for part in details if part])


def line(*parts: Part, style: str = "quiet small") -> None:
    html("line", parts, style)


def warning(*parts: Part) -> None:
    line(*parts, style="warn small")


def heading(text: str, explanation: str | None = None) -> None:
    st.subheader(escape(text), anchor=False, help=explanation, width="content")


def hidden(sentence: str) -> None:
    """Say what bad news lies outside the filters, so that a calm answer is not taken for the whole."""
    clear = "Clear filters", url.here(**dict.fromkeys(DIMENSIONS))
    line(f"Outside these filters: {sentence}", clear, style="warn")


def stop(sentence: str, *details: Part, ways_out: Mapping[str, Mapping[str, url.Value]] = {}) -> NoReturn:
    """End the page with why there is nothing more. A way out is a button that sets parameters of the URL."""
    banner(sentence, Tone.WARN, *details)
    with st.container(horizontal=True):
        for label, sets in ways_out.items():
            url.button(label, sets)
    st.stop()


def command(text: str, *, reconstructed: bool) -> None:
    with st.container(gap=None):
        origin = " (reconstructed from its config, not from a log)" if reconstructed else ""
        line(f"Reproduce this one model{origin}")
        st.code(text, None, wrap_lines=True)


def chart(data: pd.DataFrame, spec: Spec, height: int, description: str, **options: Any) -> None:
    st.vega_lite_chart(data, spec, width="stretch", height=height, alt=description, **options)


def csv_button(name: str, frame: Callable[[], pd.DataFrame]) -> None:
    download("CSV", name, lambda: spreadsheet_csv(frame()), "text/csv")


def download(label: str, name: str, data: Callable[[], str | bytes], mime: str, **options: Any) -> None:
    """`data` is called only on a click."""
    options |= {"key": f"download:{name}", "icon": ":material/download:", "on_click": "ignore"}
    st.download_button(label, data, name, mime, **options)


def folded(label: str, key: str, contents: Callable[[], None], *, expanded: bool = False) -> None:
    """`contents` is drawn only while the fold is open, so that a closed one costs nothing."""
    is_open, bound = url.flag(f"fold_{key}", default=expanded)
    with st.expander(escape(label), expanded=is_open, **bound), st.container(gap="xsmall"):
        if is_open:
            contents()
