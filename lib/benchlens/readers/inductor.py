"""Inductor's benchmark harness: the config in a file's name, and the rows that its lines give."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from benchlens import table
from benchlens.errors import BenchlensError
from benchlens.metrics import COUNTERS, METRICS
from benchlens.readers.params import is_counter, settings_in
from benchlens.readers.parsed import BadLine, Parsed, canonical_params, column_of, rows_of, usual_unit
from benchlens.readers.paths import plain_file_name
from benchlens.readers.typed_values import NO_NUMBER, NO_VALUE, Numbers, plain_name, quoted, whole_number
from benchlens.status_codes import NOT_FAILURES
from benchlens.table import Stage, inductor_platform

T = TypeVar("T")

ACCURACY, PERFORMANCE = "accuracy", "performance"
OUTCOME_COLUMN = {ACCURACY: ACCURACY, PERFORMANCE: "speedup"}
KEYS = ("dev", "name", "batch_size")
DEFAULT_BACKEND = "inductor"

_SUITE_ALIASES = {"timm": "timm_models", "hf": "huggingface"}
_SUITE = "(?P<suite>torchbench|huggingface|timm_models|timm|hf)"
_MODE = "(?P<mode>training|inference)"
_DTYPE = r"(?P<dtype>amp(?:_[a-z]+16)?|b?float\d+|quant|notset)"
_COMPILER = (
    "(?P<backend>inductor(?:_(?:no_|with_)?cudagraphs|_dynamic|_cpp_wrapper|_aot_inductor|_max_autotune)?"
    "|aot_eager|eager|[^_]+)"
)
_FORMS = [
    re.compile(form)
    for form in (
        f"(?P<backend>.+?)_{_SUITE}_(?P<dtype>.+?)_{_MODE}_(?P<device>.+)",
        f"{_SUITE}_(?P<dtype>.+?)_{_MODE}_(?P<device>.+)",
        f"{_COMPILER}_(?P<suite>.+?)_{_DTYPE}_{_MODE}_(?P<device>.+)",  # a team's own suite
        f"(?P<backend>.+?)_{_DTYPE}_{_MODE}_(?P<device>.+)",
        f"(?:(?P<backend>.+?)_)?{_MODE}_{_SUITE}",
        f"(?:(?P<backend>.+?)_)?{_SUITE}(?:_{_DTYPE})?(?:_{_MODE})?",
        "(?:speedup|accuracy)_(?:None|(?P<backend>.+))",
        "(?P<backend>(?:inductor|eager|aot|torchao)(?:_.+)?|export|xla)",
    )
]
_TARGET = re.compile(rf"(?:^|_)({ACCURACY}|{PERFORMANCE})$")
_ENDING = re.compile(r"\.(csv|tsv|jsonl?|txt|log)$", re.IGNORECASE)

_NOT_METRICS = {*KEYS, "tag", ACCURACY, "eager_latency", ""}
_GAVE_NO_NUMBER = np.inf  # NaN stands for an empty cell
_WORD = re.compile(r"[A-Za-z_]\w*")
_BROKEN_IN_EAGER = re.compile(r"model_fail_to_load|eager_fail_to_run|eager_(1st|2nd)_run_.*", re.IGNORECASE)
_ZERO = re.compile(r"0([.,]0*)?")


def config_from_name(name: str) -> dict[str, str]:
    """Return those series columns that a file's name or path gives: none for `try3.csv`."""
    return dict(_config(_TARGET.sub("", _underscored(name))))


def target_from_name(name: str) -> str:
    """Return "accuracy", "performance", or "" when the name says neither."""
    match = _TARGET.search(_underscored(name))
    return match[1] if match else ""


def label_from_name(name: str) -> str:
    """Return what tells a freely named file from its siblings: `try3` for `try3_accuracy.csv`."""
    return _TARGET.sub("", _stem(name))


@lru_cache(maxsize=1024)  # every night has the same names
def _config(stem: str) -> dict[str, str]:
    match = next(filter(None, (form.fullmatch(stem) for form in _FORMS)), None)
    config = {column: value for column, value in match.groupdict().items() if value} if match else {}
    if "suite" in config:
        config["suite"] = _SUITE_ALIASES.get(config["suite"], config["suite"])
    if "device" in config:
        config["platform"] = inductor_platform(config["device"])
    return config


def _stem(name: str) -> str:
    return _ENDING.sub("", plain_file_name(name.replace("\\", "/").rpartition("/")[2]))


def _underscored(name: str) -> str:
    stem = _stem(name)
    return stem.replace("-", "_") if re.search(f"-{_MODE}-", stem) else stem  # Intel's files use hyphens


def is_word(cell: str) -> bool:
    return bool(_WORD.fullmatch(cell)) and cell.lower() not in (*NO_VALUE, "inf")


class ReadLines(NamedTuple):
    """The lines below one header, column by column."""

    parsed: Parsed  # of their file
    shared: Mapping[str, Any]  # columns of the long table with one value for all lines
    own: Mapping[str, Sequence[Any]]  # and those with a value for each
    layout: tuple[bool, tuple[str, ...]]  # whether they are of an accuracy run, and their metrics
    words: Sequence[str]
    numbers: NDArray[np.float64]  # a row for each metric
    bad: list[int]  # those that give no rows


def read_lines(
    parsed: Parsed,
    columns: Sequence[str],
    lines: Sequence[tuple[int | None, Sequence[str]]],
    named: Mapping[str, Any],
    *,
    has_timed_sibling: bool,
    delimiter: str = ",",
    settings: Sequence[str] = (),
) -> ReadLines:
    """Read the lines below one header, each with its number and a cell for every column.

    `named` has the columns that all rows share. A timed sibling is a performance file of the same config.
    """
    cells: dict[str, Sequence[str]] = dict(
        zip(columns, zip(*(line for _, line in lines), strict=True), strict=True)
    )
    blank, is_accuracy = [""] * len(lines), "speedup" not in cells
    # An accuracy run's timings are not those of a performance run, whose counters go first too.
    known = METRICS if not is_accuracy else () if has_timed_sibling else COUNTERS
    added = [name for name in cells if name not in _NOT_METRICS and name not in METRICS]
    added = [name for name in added if not name.endswith(".csv") and not is_counter(name)]
    metrics = [name for name in cells if name in known and name not in _NOT_METRICS]
    metrics += [name for name in added if _holds_numbers(name, cells[name], parsed)]
    words, numbers, problems = _words_and_numbers(cells, metrics, delimiter)
    for column, what in (("dev", "device"), ("name", "model")):
        if "" in (names := cells.get(column, ())):
            problems |= {row: f"the line names no {what}" for row, cell in enumerate(names) if not cell}
    parsed.bad_lines += [BadLine(lines[row][0], reason) for row, reason in problems.items()]
    if added and not settings:  # a column such as `threads` may be all that tells two lines of a model apart
        settings = [settings_in({name: cells[name][row] for name in added}) for row in range(len(lines))]
    own = {
        "model": cells["name"],
        "batch_size": cells.get("batch_size", blank),
        # The name knows the device better than `dev`, which says cuda on ROCm too.
        "device": [named["device"]] * len(lines)
        if "device" in named
        else list(map(str.lower, cells.get("dev", blank))),
        "tag": cells.get("tag", blank),
        "settings": settings or blank,
    }
    shared = {"project": table.INDUCTOR, "backend": DEFAULT_BACKEND, **named}
    return ReadLines(parsed, shared, own, (is_accuracy, tuple(metrics)), words, numbers, list(problems))


def add_rows(groups: Sequence[ReadLines]) -> None:
    """Give each file its rows. Those of one layout are made together, which is much faster."""
    alike = defaultdict(list)
    for lines in groups:
        alike[lines.layout].append(lines)
    tables = {layout: _tables(own, *layout) for layout, own in alike.items()}
    for lines in groups:
        if len(rows := next(tables[lines.layout])):
            lines.parsed.tables.append(rows)


def _tables(groups: Sequence[ReadLines], is_accuracy: bool, given: Sequence[str]) -> Iterator[pa.Table]:
    sizes = [len(lines.words) for lines in groups]
    starts, group_of_line = np.cumsum([0, *sizes]), np.repeat(np.arange(len(groups)), sizes)
    metrics, values = _with_eager_latency(given, np.hstack([lines.numbers for lines in groups]))
    timed = values[:, metrics.index("speedup")] > 0
    words = chain.from_iterable(lines.words for lines in groups)
    outcomes, outcome_of_line = _distinct(zip(words, timed.tolist(), strict=True))
    status, stage, detail = np.array([_outcome(*one, is_accuracy) for one in outcomes], object).T

    # The harness fills with zeros. A zero is real only in a count, of a model that the compiler ran.
    is_row = np.isfinite(values) & (values != 0)
    passed, plainly = (status == table.OK)[outcome_of_line], (detail == "pass")[outcome_of_line]
    compiled = timed | passed & (plainly | is_row.any(axis=1))
    may_be_zero = np.array([metric in COUNTERS or metric not in METRICS for metric in metrics])
    is_row |= (values == 0) & may_be_zero & compiled[:, np.newaxis]
    values[~is_row] = np.nan
    is_row[:, metrics.index(ACCURACY if is_accuracy else "speedup")] = True
    is_row[[start + row for lines, start in zip(groups, starts, strict=False) for row in lines.bad]] = False
    line, metric = np.nonzero(is_row)

    columns = {"value": pa.array(values[is_row], from_pandas=True), "line": pa.array(line)}
    for name in {name for lines in groups for name in lines.shared} - _FROM_CELLS.keys():
        columns[name] = column_of(name, [lines.shared.get(name, "") for lines in groups], group_of_line[line])
    for name, (column, convert) in _FROM_CELLS.items():
        cells, cell_of_line = _distinct(chain.from_iterable(lines.own[column] for lines in groups))
        columns[name] = column_of(name, list(map(convert, cells)), cell_of_line[line])
    for name, own in (("status", status), ("stage", stage), ("detail", detail)):
        columns[name] = column_of(name, list(own), outcome_of_line[line])
    for name, names in (("metric", metrics), ("unit", list(map(usual_unit, metrics)))):
        columns[name] = column_of(name, names, metric)
    rows = rows_of(len(line), columns)
    return (rows.slice(first, end - first) for first, end in pairwise(np.searchsorted(line, starts)))


def _distinct(items: Iterable[T]) -> tuple[list[T], NDArray[np.intp]]:
    """Return the distinct items, and the place of each item among them."""
    places: dict[T, int] = defaultdict(lambda: len(places))
    of_item = np.fromiter(map(places.__getitem__, items), np.intp)
    return list(places), of_item


def _words_and_numbers(
    cells: dict[str, Sequence[str]], metrics: list[str], delimiter: str
) -> tuple[Sequence[str], NDArray[np.float64], dict[int, str]]:
    """Return each line's outcome word, a row of numbers for each metric, and why some lines are bad."""
    count, is_accuracy = len(cells["name"]), "speedup" not in cells
    words = cells[ACCURACY] if is_accuracy else [""] * count
    numbers, problems = None, dict[int, str]()
    if delimiter == ",":  # with other delimiters, 1.234 may be a thousand
        with suppress(ValueError):
            every_cell = chain.from_iterable(cells[name] for name in metrics)
            numbers = np.fromiter(map(float, every_cell), float).reshape(-1, count)
            numbers[np.isnan(numbers)] = _GAVE_NO_NUMBER
    if numbers is None:
        if not is_accuracy:
            words = [cell if is_word(cell) else "" for cell in cells["speedup"]]
            cells["speedup"] = ["0" if is_word(cell) else cell for cell in cells["speedup"]]
        style = Numbers.inferred_from(set(chain.from_iterable(cells.values())), delimiter)
        numbers = np.array([_typed_numbers(name, cells[name], style, problems) for name in metrics]).reshape(
            -1, count
        )
    if is_accuracy:
        problems |= {row: "the accuracy is empty" for row, word in enumerate(words) if not word}
    else:
        speedups = numbers[metrics.index("speedup")]
        for row in np.flatnonzero(np.isnan(speedups) | ((speedups < 0) & np.isfinite(speedups))).tolist():
            problems.setdefault(row, f"the speedup is {'negative' if speedups[row] < 0 else 'empty'}")
    return words, numbers, problems


def _holds_numbers(name: str, cells: Sequence[str], parsed: Parsed) -> bool:
    """The harness gains columns, so an unknown one is a metric if it holds numbers."""
    if not (filled := [cell for cell in cells if cell.lower() not in (*NO_VALUE, "inf")]):
        return False
    is_numeric = all(re.fullmatch(r"[-+.,\d]+([eE][-+]?\d+)?", cell) for cell in filled)
    fate = "it is read as a metric" if is_numeric else "it holds text, which is left out"
    parsed.assumptions.append(f"the column {quoted(name)} is new to Benchlens; {fate}.")
    return is_numeric


def _with_eager_latency(
    given: Sequence[str], numbers: NDArray[np.float64]
) -> tuple[list[str], NDArray[np.float64]]:
    """Return all metrics that a line can have, and a number for each line and metric: NaN for none."""
    metrics = list(dict.fromkeys([ACCURACY, "speedup", "abs_latency", *given, "eager_latency"]))
    values = np.full((numbers.shape[1], len(metrics)), np.nan)
    values[:, list(map(metrics.index, given))] = numbers.T
    # A model takes some time, so without a time or a speedup it has failed, as a speedup of 0 says.
    speedup, latency = values[:, 1], values[:, 2]
    speedup[np.isinf(speedup) | np.isinf(latency) | (latency <= 0)] = 0
    with np.errstate(over="ignore", invalid="ignore"):
        values[:, -1] = speedup * latency
    return metrics, values


def _outcome(word: str, timed: bool, is_accuracy: bool) -> tuple[str, str, str]:
    """Return a line's status, stage and detail."""
    if not is_accuracy:
        return (table.OK, "", "") if timed else (table.FAILED, Stage.PERFORMANCE, word)
    if word.lower() in NOT_FAILURES:
        return table.OK, "", word.lower()
    stage = Stage.EAGER if _BROKEN_IN_EAGER.fullmatch(word) else Stage.ACCURACY
    return table.FAILED, stage, "0.0000" if _ZERO.fullmatch(word) else word  # a spreadsheet shortens it to 0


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


def _batch_size(cell: str) -> int | None:
    with suppress(BenchlensError):  # it can be a list of shapes
        return whole_number(cell)
    return None


# Columns of the long table, each with the column of `ReadLines.own` that it is made from, and how.
_FROM_CELLS: dict[str, tuple[str, Callable[[str], object]]] = {
    "model": ("model", plain_name),
    "batch_size": ("batch_size", _batch_size),
    "device": ("device", str),
    "platform": ("device", inductor_platform),
    "params": ("tag", lambda tag: canonical_params({"tag": tag} if tag else {})),
    "settings": ("settings", str),
}
