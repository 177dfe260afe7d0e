"""The instruction counts of PyTorch's pr_time_benchmarks: lines of name, metric and value, with no header."""

import re
from collections.abc import Iterator

from benchlens.readers.parsed import BadLine, Config, NotResultsError, Result, measured
from benchlens.readers.records import required, result_values
from benchlens.readers.sheets import Header, lines_below, mismatch
from benchlens.readers.tools.file import ToolFile

NAME = "pr_time_benchmarks"

_FIRST_LINE = re.compile(r'\s*[^,;\t\n{]+([,;\t]) *"?\w*instruction_count"? *\1 *"?\d')


def recognises(file: ToolFile) -> bool:
    return bool(_FIRST_LINE.match(file.text))


def results(file: ToolFile) -> Iterator[Result]:
    lines = list(lines_below(file.text, Header((), _FIRST_LINE.findall(file.text[:4096])[0], 0, 0)))
    if len(list(filter(None, lines[0][1]))) == 4:  # the last is the margin that is allowed
        raise NotResultsError("a baseline of expected instruction counts, which no run measured")
    if all(file.neighbour(f"{cells[0]}.json") is not None for _, cells in lines):
        raise NotResultsError("the CSV twin of the JSON files beside it, which also give each backend")
    for number, cells in lines:
        if len(cells) < 3 or any(cells[3:]):
            file.bad_lines.append(BadLine(number, mismatch(cells, 3)))
            continue
        with file.reading(f"line {number}"):
            yield measured(Config(NAME), required(cells[0], "benchmark"), cells[1], result_values(cells[2]))
