"""Seconds per compile phase, and the harness's `*_compilation_metrics.csv` that holds them."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar

from benchlens import table
from benchlens.errors import BenchlensError
from benchlens.evidence import Evidence
from benchlens.readers.entries import Entry
from benchlens.readers.inductor import config_from_name
from benchlens.readers.limits import MAX_FILE_BYTES
from benchlens.readers.params import canonical_params
from benchlens.readers.parsed import BadFileError, NotResultsError, Parsed, RowOrigin
from benchlens.readers.sheets import Header, find_header, lines_below
from benchlens.readers.typed_values import Numbers, plain_name
from benchlens.text import decode

FORMAT, TAG = "compile phases", "tag"
FILE_NAME = re.compile(r"_compilation_metrics( ?\(\d+\)| - Copy| copy)*\.\w+$", re.IGNORECASE)

_KEYS = ("dev", "name", "batch_size")
_PADDING = ("0", "")  # the harness fills a short row with "0", and writes a real time with decimals


class PhaseTable(Evidence, frozen=True):
    """Seconds per compile phase, each including the phases inside it."""

    stored_as: ClassVar[str] = "phases"

    names: list[str]  # in the order in which the phases first began
    seconds: dict[str, list[float]]  # by model
    # False for a CSV file. Its header lists one model's phases, and other rows may not match it.
    names_are_certain: bool


class PhaseSheet(Evidence, frozen=True):
    """A CSV file of phases, as it was. Few are ever asked for, and parsing all would slow down ingesting."""

    stored_as: ClassVar[str] = "sheets"

    text: str


def is_sheet(entry: Entry) -> bool:
    return entry.suffix in (".csv", ".tsv") and bool(FILE_NAME.search(entry.base_name))


def parse(entry: Entry) -> Parsed:
    text = decode(entry.content(MAX_FILE_BYTES))
    if not text.strip() or not text[_header(text).end :].strip():
        raise NotResultsError("a file of compile phases that lists none")
    sheet = PhaseSheet(text, source=entry.name, config={})
    return Parsed(FORMAT, evidence=[(RowOrigin(entry.name, table.INDUCTOR), sheet)])


def harness_config(file_name: str, device: str, tag: str = "") -> dict[str, str]:
    """Return what the name of a harness's file, and a line of it, say about that line's config."""
    config = {"project": table.INDUCTOR, "device": device.lower(), "params": ""}
    if tag:
        config["params"] = canonical_params({TAG: tag})
    config |= config_from_name(file_name.replace("_compilation_metrics", ""))
    return {column: value for column, value in config.items() if value}


def _header(text: str) -> Header:
    header = find_header(text, lambda names: tuple(names[: len(_KEYS)]) == _KEYS)
    if header is None:
        raise BadFileError("expected a header with dev, name, batch_size and the compile phases", 1)
    return header


def tables_in(sheet: PhaseSheet) -> list[PhaseTable]:
    """Return the rows as they stand. Which of their values the header really names is judged later."""
    header = _header(sheet.text)
    first = len(_KEYS) + 1 if TAG in header.names else len(_KEYS)
    as_written = next(csv.reader(sheet.text[: header.end].splitlines()[-1:], delimiter=header.delimiter))
    names = [name.strip() for name in as_written[first:] if name.strip()]
    rows: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(dict)
    with suppress(BadFileError, csv.Error):  # the rows above a broken one are still good
        for _, cells in lines_below(sheet.text, header):
            while cells and cells[-1] in _PADDING:
                cells.pop()
            if len(cells) > first:
                tag = cells[len(_KEYS)] if first > len(_KEYS) else ""
                rows[cells[0], tag][plain_name(cells[1])] = _seconds(cells[first:], header.delimiter)
    configs = {key: harness_config(sheet.source, *key) | sheet.config for key in rows}
    return [
        PhaseTable(names, seconds, names_are_certain=False, source=sheet.source, config=configs[key])
        for key, seconds in rows.items()
    ]


def _seconds(cells: Sequence[str], delimiter: str) -> list[float]:
    """Return a row's times, or none of them if one is not a time."""
    try:
        seconds = list(map(float, cells))
    except ValueError:  # a spreadsheet may have saved it, with decimal commas
        numbers = Numbers.inferred_from(cells, delimiter)
        try:
            seconds = [math.nan if value is None else value for value in map(numbers.parse, cells)]
        except BenchlensError:
            return []
    return seconds if math.isfinite(sum(seconds)) and min(seconds) >= 0 else []
