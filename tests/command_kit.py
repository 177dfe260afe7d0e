"""Run `benchlens` in this process, and read what it printed."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from benchlens.cli.main import main


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(word):
            raise AssertionError(f"{word} is not JSON")

        return json.loads(self.out, parse_constant=refuse)

    def line_with(self, *words):
        [line] = [line for line in self.out.splitlines() if all(word in line for word in words)]
        return line


def run(*arguments):
    streams = [io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2)]
    code = 0
    with (
        patch.object(sys, "argv", ["benchlens", *map(str, arguments)]),
        redirect_stdout(streams[0]),
        redirect_stderr(streams[1]),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
    return Result(code, *(stream.buffer.getvalue().decode() for stream in streams))


def outcomes(comparison, by="model"):
    """Return each series' outcome, keyed by one column or by a tuple of several."""
    rows = comparison.rows
    keys = rows[by] if isinstance(by, str) else map(tuple, rows[list(by)].to_numpy())
    return dict(zip(keys, rows["outcome"], strict=True))


def only(frame, **where):
    """Return the one row with these values."""
    for column, value in where.items():
        frame = frame[frame[column] == value]
    [row] = frame.to_dict("records")
    return row
