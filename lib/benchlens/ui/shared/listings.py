"""Tables: listings whose rows lead somewhere, and spreadsheets.

A table's order lives in the URL as `sort_<table>=<column>`, with a minus in front for descending.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.ui.shared import draw, url

Row = dict[str, Any]

_ROW_HEIGHT, _LETTER_WIDTH, _CELL_PADDING, _WIDEST_COLUMN = 35, 7, 18, 2000  # pixels
_MORE_ROWS, _MOST_ROWS = 100, 2000
_LISTS = ["spark", "samples"]  # columns that hold lists, which have no order


def ordered(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows as the table `name` shows them. Those without a value go last in either direction."""
    given = url.get(f"sort_{name}")
    if (column := given.removeprefix("-")) not in frame or column in _LISTS:
        return frame
    return frame.sort_values(column, ascending=given == column, kind="stable", key=_caseless)


def ranked_heading(name: str, noun: str, ranking: str) -> None:
    """A heading names the table's own order only until the reader chooses another."""
    draw.heading(noun if url.get(f"sort_{name}") else f"{noun}, {ranking}")


def _header(name: str, column: str) -> tuple[str, dict[str, str | None]]:
    """Return a header's arrow, and what a click on it sets: ascending, then descending, then unsorted."""
    states = {column: (" ↑", f"-{column}"), f"-{column}": (" ↓", None)}
    arrow, following = states.get(url.get(f"sort_{name}"), ("", column))
    return arrow, {f"sort_{name}": following}


def _caseless(values: pd.Series) -> pd.Series:
    return values.str.lower() if values.dtype == "str" else values


def _nothing(_: Row) -> None:
    return None


@dataclass(frozen=True)
class Column:
    field: str  # what a click on the title sorts by, and what is shown unless `words` is given
    title: str
    words: Callable[[Row], str] | None = None
    link: Callable[[Row], str | None] = _nothing
    detail: Callable[[Row], str | None] = _nothing  # a second, smaller line
    tone: Callable[[Row], str | None] = _nothing
    explanation: str = ""
    numeric: bool = False
    sparkline: bool = False  # the field holds a list of numbers

    def text(self, row: Row) -> str:
        if self.words:
            return self.words(row)
        return labels.NO_VALUE if pd.isna(row[self.field]) else str(row[self.field])


def percent_column(field: str, title: str, explanation: str = "", *, signed: bool = True) -> Column:
    write = labels.percent if signed else labels.share
    return Column(field, title, lambda row: write(row[field]), explanation=explanation, numeric=True)


def listing(
    name: str,
    frame: pd.DataFrame,
    columns: Sequence[Column],
    first_rows: int = 12,
    complete: Callable[[pd.DataFrame], pd.DataFrame] = lambda rows: rows,
) -> None:
    """Draw the first rows, with a link to more. `complete` adds costly columns to those rows alone."""
    if frame.empty:
        return
    shown = ordered(name, frame).head(min(url.number(f"rows_{name}") or first_rows, _MOST_ROWS))
    clicks = [_header(name, column.field) for column in columns]
    headers = [
        (column, arrow, url.here(**sets)) for column, (arrow, sets) in zip(columns, clicks, strict=True)
    ]
    extent: list[draw.Part] = []
    if len(shown) < len(frame):
        more = f"Show {min(len(frame) - len(shown), _MORE_ROWS):,} more"
        address = url.here(**{f"rows_{name}": len(shown) + _MORE_ROWS})
        extent = [
            f"{len(shown):,} of {len(frame):,} rows",
            (more, address) if len(shown) < _MOST_ROWS else "Narrow the filters to see the others",
        ]
    draw.html("listing.listing", name, headers, labels.records(complete(shown)), extent)


def grid(frame: pd.DataFrame, columns: Mapping[str, Any], most_rows: int = 12, name: str = "") -> None:
    """Draw a spreadsheet of these columns. With a `name`, its order lives in the URL."""
    titled = {}
    for field, given in columns.items():
        column: Any = st.column_config.Column(given) if isinstance(given, str) else given
        title = column["label"] + _header(name, field)[0]
        titled[field] = column | {"label": title, "width": _width(title, frame[field])}
    st.dataframe(
        ordered(name, frame)[list(columns)],
        column_config=titled,
        hide_index=True,
        height=(min(len(frame), most_rows) + 1) * _ROW_HEIGHT + 3,
        row_height=_ROW_HEIGHT,
        placeholder="–",
        **(_sorting_by_header(name) if name else {}),
    )


def _width(title: str, values: pd.Series) -> int:
    """A grid would size a column by its first rows, and cut a longer name or number."""
    if values.dtype == "str":
        longest = values.str.len().max()
    elif pd.api.types.is_numeric_dtype(values):
        largest = values.abs().replace(math.inf, 0).max()
        longest = len(f"{-largest:.4f}") if pd.notna(largest) else 0
    else:
        longest = len("2026-01-01 00:00:00+00:00")
    return int(min(_LETTER_WIDTH * max(len(title) + 2, longest) + _CELL_PADDING, _WIDEST_COLUMN))


def _sorting_by_header(name: str) -> dict[str, Any]:
    """Streamlit does not tell how a grid is sorted. It does tell which header was clicked to select it."""
    key = f"grid:{name}"

    def clicked() -> None:
        for column in st.session_state[key]["selection"]["columns"]:
            url.put(**_header(name, column)[1])
        st.session_state[key] = {"selection": {"columns": []}}

    return {"key": key, "on_select": clicked, "selection_mode": "single-column"}
