"""Print data to stdout and everything else to stderr."""

import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from benchlens.errors import BenchlensError
from benchlens.readers import spreadsheet_csv
from benchlens.reports.json_text import json_text, records
from benchlens.reports.markdown import markdown_table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a name must not be able to steer a terminal
_NUMBER = re.compile(r"[-+−–\d][^A-Za-z]*( [A-Za-z/]+)?|")
_PIPE_WIDTH = 1000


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
    cells = frame.astype(object).where(frame.notna(), "").map(lambda cell: _CONTROL.sub("?", str(cell)))
    columns = [
        Column(
            Text(str(name)),
            justify="right" if cells[name].map(_NUMBER.fullmatch).all() else "left",
            overflow="fold",
        )
        for name in cells.columns
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in cells.to_numpy():
        table.add_row(*map(Text, row))
    Console(width=shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPE_WIDTH).print(table)


def save(data: bytes, out: Path | None) -> None:
    """Write to the file, or to stdout when there is none."""
    if out is None:
        sys.stdout.buffer.write(data)
        return
    try:
        out.write_bytes(data)
    except OSError as error:
        raise BenchlensError(f"Cannot write {out}: {error.strerror}.") from None
