"""Print data to stdout and everything else to stderr."""

import re
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from benchlens.errors import BenchlensError
from benchlens.readers import spreadsheet_csv
from benchlens.reports.json_text import json_text, records
from benchlens.reports.markdown import markdown_table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a name must not be able to steer a terminal
_NUMBER = re.compile(r"([▼▲◆] )?[-+−–\d][^A-Za-z]*(e[-+]\d+| [A-Za-z/]+)?( \(.*%\)| \d+)?|-?inf|nan|")
_GAP = "  "


def say(text: str = "") -> None:
    print(_CONTROL.sub("?", text))


def warn(text: str) -> None:
    print(_CONTROL.sub("?", text), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json_text(value))


def print_frame(
    frame: pd.DataFrame, form: str, for_people: Callable[[pd.DataFrame], pd.DataFrame] | None = None
) -> None:
    """Print all of `frame` for machines, or what `for_people` makes of it as a table or Markdown."""
    if form == "json":
        print_json(records(frame))
    elif form == "csv":
        sys.stdout.write(spreadsheet_csv(frame))
    elif frame.empty:
        warn("Nothing matches.")
    else:
        readable = for_people(frame) if for_people else frame
        say(markdown_table(readable)) if form == "markdown" else print_table(readable)


def print_table(frame: pd.DataFrame) -> None:
    """Align the cells, a line per row. Only a terminal that is too narrow gets them wrapped."""
    columns = [
        [_one_line(cell) for cell in [name, *cells.astype(object).where(cells.notna(), "")]]
        for name, cells in frame.items()
    ]
    numeric = [all(map(_NUMBER.fullmatch, column[1:])) for column in columns]
    widths = [max(map(cell_len, column)) for column in columns]
    header, *rows = zip(*columns, strict=True)
    if (
        sys.stdout.isatty()
        and sum(widths) + len(_GAP) * (len(widths) - 1) > shutil.get_terminal_size().columns
    ):
        _print_wrapped(header, rows, numeric)
        return

    def pad(cell: str, width: int, right: bool) -> str:
        space = " " * (width - cell_len(cell))
        return space + cell if right else cell + space

    for row in [header, tuple("─" * width for width in widths), *rows]:
        print(_GAP.join(map(pad, row, widths, numeric)).rstrip())


def _print_wrapped(header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Sequence[bool]) -> None:
    columns = [
        Column(Text(name), justify="right" if right else "left", no_wrap=right, overflow="fold")
        for name, right in zip(header, numeric, strict=True)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)


def _one_line(cell: object) -> str:
    return _CONTROL.sub("?", " ".join(str(cell).split()))


def save(data: bytes, out: Path | None) -> None:
    """Write to the file, or to stdout when there is none."""
    if out is None:
        sys.stdout.buffer.write(data)
        return
    try:
        out.write_bytes(data)
    except OSError as error:
        raise BenchlensError(f"Cannot write {out}: {error.strerror}.") from None
