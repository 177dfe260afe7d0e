"""Turn the cells of the harness's lines into words and numbers, whether they came as CSV or as JSON."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchlens import table
from benchlens.errors import BenchlensError
from benchlens.metrics import COUNTERS, METRICS
from benchlens.readers.facts import NOTHING_STATED, Stated
from benchlens.readers.inductor.names import ACCURACY, PERFORMANCE
from benchlens.readers.parsed import BadLine, Config, HarnessLines, Parsed, RowSettings, canonical_params
from benchlens.readers.platforms import inductor_platform
from benchlens.readers.settings_of_rows import settings_in
from benchlens.readers.typed_values import NO_NUMBER, NO_VALUE, Numbers, plain_name, quoted, whole_number

DEFAULT_BACKEND = "inductor"
KEYS = ("dev", "name", "batch_size")
OUTCOME_COLUMN = {ACCURACY: ACCURACY, PERFORMANCE: "speedup"}

_NOT_METRICS = {*KEYS, "tag", ACCURACY, "eager_latency", ""}
_GAVE_NO_NUMBER = np.inf  # NaN stands for an empty cell
_WORD = re.compile(r"[A-Za-z_]\w*")


class HarnessTable(NamedTuple):
    """The lines below one header, each with its number in the file and a cell for every column."""

    target: str
    columns: Sequence[str]
    lines: Sequence[tuple[int | None, Sequence[str]]]
    named: Mapping[str, str]  # the series columns that the file's name or the user gives
    has_timed_sibling: bool  # whether a performance file gives this config's counters
    delimiter: str = ","
    run: Stated = NOTHING_STATED
    settings: Sequence[RowSettings] = ()


def is_word(cell: str) -> bool:
    return bool(_WORD.fullmatch(cell)) and cell.lower() not in (*NO_VALUE, "inf")


def add_lines(source: HarnessTable, parsed: Parsed) -> None:
    """Add the lines to `parsed`, grouped by config."""
    columns = zip(*map(itemgetter(1), source.lines), strict=True)
    cells: dict[str, Sequence[str]] = dict(zip(source.columns, columns, strict=True))
    problems: dict[int, str] = {}
    words, metrics, numbers = _words_and_numbers(source, cells, problems, parsed)
    for column, what in (("dev", "device"), ("name", "model")):
        if not all(cells.get(column, ())):
            problems |= {
                row: f"the line names no {what}" for row, cell in enumerate(cells[column]) if not cell
            }
    parsed.bad_lines += [BadLine(source.lines[row][0], reason) for row, reason in problems.items()]
    blank = [""] * len(words)
    models = cells["name"] if "".join(cells["name"]).isascii() else list(map(plain_name, cells["name"]))
    sizes = list(map(_batch_size, cells.get("batch_size", blank)))
    settings = source.settings or _added_columns(cells, len(words))
    configs = list(zip(cells.get("dev", blank), cells.get("tag", blank), strict=True))
    distinct = dict.fromkeys(configs)
    for dev, tag in distinct:
        config = _config_of(source.named, dev.lower(), tag)
        lines = HarnessLines(
            source.target, config, models, sizes, words, metrics, numbers, source.run, settings
        )
        if problems or len(distinct) > 1:
            lines = lines.only(
                [row for row, own in enumerate(configs) if own == (dev, tag) and row not in problems]
            )
        if lines.models:
            parsed.lines.append(lines)


def _added_columns(cells: Mapping[str, Sequence[str]], count: int) -> list[RowSettings]:
    """A column that a team added, such as `threads`, may be all that tells two lines of a model apart."""
    names = [
        name
        for name in cells
        if name not in _NOT_METRICS and name not in METRICS and not name.endswith(".csv")
    ]
    if not names:
        return [dict] * count
    return [partial(settings_in, {name: cells[name][row] for name in names}) for row in range(count)]


def _config_of(named: Mapping[str, str], dev: str, tag: str) -> Config:
    """The name knows the device better than `dev`, which says cuda on ROCm too."""
    device = named.get("device", dev)
    params = canonical_params({"tag": tag} if tag else {})
    columns = {"project": table.INDUCTOR, "backend": DEFAULT_BACKEND, "params": params, **named}
    columns.pop("model", None)
    return Config(**columns | {"device": device, "platform": inductor_platform(device)})


def _words_and_numbers(
    source: HarnessTable, cells: dict[str, Sequence[str]], problems: dict[int, str], parsed: Parsed
) -> tuple[Sequence[str], list[str], NDArray[np.float64]]:
    """Return each line's outcome word, the metrics, and a row of numbers for each metric."""
    metrics = _metric_columns(source, cells, parsed)
    count = len(source.lines)
    words = cells[ACCURACY] if source.target == ACCURACY else [""] * count
    numbers = None
    if source.delimiter == ",":  # with other delimiters, 1.234 may be a thousand
        with suppress(ValueError):
            numbers = np.array([cells[name] for name in metrics], dtype=float).reshape(-1, count)
            numbers[np.isnan(numbers)] = _GAVE_NO_NUMBER
    if numbers is None:
        if source.target == PERFORMANCE:
            words = [cell if is_word(cell) else "" for cell in cells["speedup"]]
            cells["speedup"] = ["0" if is_word(cell) else cell for cell in cells["speedup"]]
        style = Numbers.inferred_from(set(chain.from_iterable(cells.values())), source.delimiter)
        columns = [_typed_numbers(name, cells[name], style, problems) for name in metrics]
        numbers = np.array(columns).reshape(-1, count)
    if source.target == ACCURACY:
        problems |= {row: "the accuracy is empty" for row, word in enumerate(words) if not word}
    else:
        speedups = numbers[metrics.index("speedup")]
        for row in np.flatnonzero(np.isnan(speedups) | ((speedups < 0) & np.isfinite(speedups))).tolist():
            fault = "negative" if speedups[row] < 0 else "empty"
            problems.setdefault(row, f"the speedup is {fault}")
    return words, metrics, numbers


def _metric_columns(source: HarnessTable, cells: Mapping[str, Sequence[str]], parsed: Parsed) -> list[str]:
    """Return the columns to read. The harness gains columns, so unknown ones count if they hold numbers."""
    metrics = []
    for name in (name for name in cells if name not in _NOT_METRICS and not name.endswith(".csv")):
        if name in METRICS:
            # An accuracy run's timings are not those of a performance run, whose counters go first too.
            if source.target == PERFORMANCE or (name in COUNTERS and not source.has_timed_sibling):
                metrics.append(name)
        elif filled := [cell for cell in cells[name] if cell.lower() not in (*NO_VALUE, "inf")]:
            is_numeric = all(re.fullmatch(r"[-+.,\d]+([eE][-+]?\d+)?", cell) for cell in filled)
            metrics += [name] if is_numeric else []
            fate = "it is read as a metric" if is_numeric else "it holds text, which is left out"
            parsed.assumptions.append(f"the column {quoted(name)} is new to Benchlens; {fate}.")
    return metrics


def _typed_numbers(name: str, cells: Sequence[str], style: Numbers, problems: dict[int, str]) -> list[float]:
    numbers = [np.nan] * len(cells)
    for row, cell in enumerate(cells):
        try:
            if NO_NUMBER.fullmatch(cell):
                numbers[row] = _GAVE_NO_NUMBER
            elif (number := style.parse(cell)) is not None:
                numbers[row] = number
        except BenchlensError as error:
            problems.setdefault(row, f"{name}: {error}")
    return numbers


@lru_cache(maxsize=1024)
def _batch_size(cell: str) -> int | None:
    with suppress(BenchlensError):  # it can be a list of shapes
        return whole_number(cell)
    return None
