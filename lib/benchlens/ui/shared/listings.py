"""Tables: listings whose rows lead somewhere, and spreadsheets.

A table's order lives in the URL as `sort_<table>=<column>`, with a minus in front for descending.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import pandas as pd
import streamlit as st

from benchlens import labels
from benchlens.ui.shared import draw, url

Row = dict[str, Any]

_ROW_HEIGHT, _LETTER_WIDTH, _CELL_PADDING, _WIDEST_COLUMN = 35, 6.6, 18, 280  # pixels
_MORE_ROWS, _MOST_ROWS = 100, 2000


class Order(NamedTuple):
    parameter: str
    column: str | None  # None keeps the order that the rows came in
    descending: bool

    @classmethod
    def of(cls, table: str, sortable: Collection[str]) -> Self:
        given = url.get(f"sort_{table}")
        column = given.removeprefix("-")
        return cls(f"sort_{table}", column if column in sortable else None, given.startswith("-"))

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Rows without a value go last in either direction."""
        if self.column is None:
            return frame
        return frame.sort_values(self.column, ascending=not self.descending, kind="stable", key=_caseless)

    def after_click(self, column: str) -> dict[str, str | None]:
        """Return the URL's next value: a header goes from ascending to descending to unsorted."""
        if column != self.column:
            return {self.parameter: column}
        return {self.parameter: None if self.descending else f"-{column}"}

    def arrow(self, column: str) -> str:
        if column != self.column:
            return ""
        return " ↓" if self.descending else " ↑"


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
    order = Order.of(name, [column.field for column in columns if not column.sparkline])
    shown = order.apply(frame).head(min(url.number(f"rows_{name}") or first_rows, _MOST_ROWS))
    headers = [
        (
            column,
            order.arrow(column.field),
            None if column.sparkline else url.here(**order.after_click(column.field)),
        )
        for column in columns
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
    order = Order.of(name, [field for field in columns if name and frame[field].dtype != object])
    frame, titled = order.apply(frame), {}
    for field, given in columns.items():
        column: Any = st.column_config.Column(given) if isinstance(given, str) else given
        title = column["label"]
        titled[field] = column | {"label": title + order.arrow(field), "width": _width(title, frame[field])}
    options = _sorting_by_header(order) if name else {}
    height = (min(len(frame), most_rows) + 1) * _ROW_HEIGHT + 3
    st.dataframe(
        frame[list(columns)],
        column_config=titled,
        hide_index=True,
        height=height,
        row_height=_ROW_HEIGHT,
        placeholder="–",
        **options,
    )


def _width(title: str, values: pd.Series) -> int:
    """A grid would size a column by its first rows, and cut the leading digits of a longer number."""
    if values.dtype == "str":
        longest = values.str.len().max()
    elif pd.api.types.is_numeric_dtype(values):
        largest = values.abs().replace(math.inf, 0).max()
        longest = len(f"{-largest:.4f}") if pd.notna(largest) else 0
    else:
        longest = len("2026-01-01 00:00:00+00:00")
    return int(min(_LETTER_WIDTH * max(len(title) + 2, longest) + _CELL_PADDING, _WIDEST_COLUMN))


def _sorting_by_header(order: Order) -> dict[str, Any]:
    """Streamlit does not tell how a grid is sorted. It does tell which header was clicked to select it."""
    key = f"grid:{order.parameter}"

    def clicked() -> None:
        for column in st.session_state[key]["selection"]["columns"]:
            url.put(**order.after_click(column))
        st.session_state[key] = {"selection": {"columns": []}}

    return {"key": key, "on_select": clicked, "selection_mode": "single-column"}
