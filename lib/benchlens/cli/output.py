"""Print data to stdout and everything else to stderr."""

import re
import shutil
import sys
import textwrap
from collections.abc import Callable
from enum import StrEnum
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich.cells import cell_len

from benchlens.export import spreadsheet_csv
from benchlens.render.json_text import json_text, records
from benchlens.render.markdown import markdown_table

if TYPE_CHECKING:
    from benchlens.ingest import IngestReport

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a name must not be able to steer a terminal
_NUMBER = re.compile(r"([▼▲◆] )?[-+−–\d][^A-Za-z]*(e[-+]\d+| [A-Za-z/]+)?( \(.*%\)| \d+)?|-?inf|nan|")
_GAP, _NARROWEST = "  ", 6
_ASSUMPTIONS_SHOWN = 10


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"


def say(text: str = "") -> None:
    print(_CONTROL.sub("?", text))


def warn(text: str) -> None:
    print(_CONTROL.sub("?", text), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json_text(value))


def print_frame(
    frame: pd.DataFrame, form: Format, for_people: Callable[[pd.DataFrame], pd.DataFrame] | None = None
) -> None:
    """Print all of `frame` for machines, or what `for_people` makes of it as a table or Markdown."""
    if form == Format.JSON:
        print_json(records(frame))
    elif form == Format.CSV:
        sys.stdout.write(spreadsheet_csv(frame))
    elif frame.empty:
        warn("Nothing matches.")
    else:
        readable = for_people(frame) if for_people else frame
        say(markdown_table(readable)) if form == Format.MARKDOWN else print_table(readable)


def print_table(frame: pd.DataFrame) -> None:
    """Align the cells, a line per row. Only a terminal that is too narrow gets them wrapped."""
    columns = [
        [_one_line(cell) for cell in [name, *cells.astype(object).where(cells.notna(), "")]]
        for name, cells in frame.items()
    ]
    numeric = [all(map(_NUMBER.fullmatch, column[1:])) for column in columns]
    widths = [max(map(cell_len, column)) for column in columns]
    room = (
        shutil.get_terminal_size().columns - len(_GAP) * (len(widths) - 1)
        if sys.stdout.isatty()
        else sum(widths)
    )
    words = [place for place, is_number in enumerate(numeric) if not is_number]
    for _ in range(sum(widths) - room if words else 0):
        widest = max(words, key=widths.__getitem__)
        widths[widest] = max(widths[widest] - 1, _NARROWEST)
    header, *rows = zip(*columns, strict=True)
    for row in [header, tuple("─" * width for width in widths), *rows]:
        for line in zip_longest(*map(_wrapped, row, widths), fillvalue=""):
            print(_GAP.join(map(_padded, line, widths, numeric)).rstrip())


def _wrapped(cell: str, width: int) -> list[str]:
    return [cell] if cell_len(cell) <= width else textwrap.wrap(cell, width)


def _padded(cell: str, width: int, right: bool) -> str:
    space = " " * (width - cell_len(cell))
    return space + cell if right else cell + space


def _one_line(cell: object) -> str:
    return _CONTROL.sub("?", " ".join(str(cell).split()))


def ingest_aloud(ingest: Callable[..., "IngestReport"], words: str = "Reading files") -> "IngestReport":
    """Call `ingest` with a progress bar, and warn of what it skipped and assumed."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from benchlens.ingest import describe

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(words, total=None)
        report = ingest(progress=lambda done, total: bar.update(task, completed=done, total=total))
    for file in report.skipped:
        warn(f"Skipped {describe(file)}")
    for assumption in report.assumptions[:_ASSUMPTIONS_SHOWN]:
        warn(assumption)
    if (more := len(report.assumptions) - _ASSUMPTIONS_SHOWN) > 0:
        warn(f"{more} more assumptions are listed with their runs, on the Data page.")
    return report
