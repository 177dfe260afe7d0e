"""Inductor's benchmark harness: the config in a file's name, and the rows that its lines give."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any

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


def add_lines(
    parsed: Parsed,
    columns: Sequence[str],
    lines: Sequence[tuple[int | None, Sequence[str]]],
    named: Mapping[str, Any],
    *,
    has_timed_sibling: bool,
    delimiter: str = ",",
    settings: Sequence[str] = (),
) -> None:
    """Add the rows of the lines below one header, each with its number and a cell for every column.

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
        problems |= {
            row: f"the line names no {what}" for row, cell in enumerate(cells.get(column, ())) if not cell
        }
    parsed.bad_lines += [BadLine(lines[row][0], reason) for row, reason in problems.items()]

    metrics, values = _with_eager_latency(metrics, numbers)
    timed = values[:, metrics.index("speedup")] > 0
    outcomes = list(map(_outcome, words, timed.tolist(), [is_accuracy] * len(lines)))
    status, stage, detail = zip(*outcomes, strict=True)
    # The harness fills with zeros. A zero is real only in a count, of a model that the compiler ran.
    is_row = np.isfinite(values) & (values != 0)
    compiled = timed | (np.array(status) == table.OK) & ((np.array(detail) == "pass") | is_row.any(axis=1))
    may_be_zero = np.array([metric in COUNTERS or metric not in METRICS for metric in metrics])
    is_row |= (values == 0) & may_be_zero & compiled[:, np.newaxis]
    values[~is_row] = np.nan
    is_row[:, metrics.index(ACCURACY if is_accuracy else "speedup")] = True
    is_row[list(problems)] = False
    line_of_row, metric_of_row = np.nonzero(is_row)

    # The name knows the device better than `dev`, which says cuda on ROCm too.
    devices = [named.get("device", dev.lower()) for dev in cells.get("dev", blank)]
    if added and not settings:  # a column such as `threads` may be all that tells two lines of a model apart
        settings = [settings_in({name: cells[name][row] for name in added}) for row in range(len(lines))]
    by_line: dict[str, Sequence[Any]] = {
        "model": list(map(plain_name, cells["name"])),
        "batch_size": list(map(_batch_size, cells.get("batch_size", blank))),
        "device": devices,
        "platform": list(map(inductor_platform, devices)),
        "params": [canonical_params({"tag": tag} if tag else {}) for tag in cells.get("tag", blank)],
        "settings": settings or blank,
        **{"status": status, "stage": stage, "detail": detail},
    }
    row_columns = {"project": table.INDUCTOR, "backend": DEFAULT_BACKEND, **named} | {
        "metric": pa.array(metrics, pa.string()).take(metric_of_row),
        "unit": pa.array(map(usual_unit, metrics), pa.string()).take(metric_of_row),
        "value": pa.array(values[is_row], from_pandas=True),
        "line": pa.array(line_of_row),
        **{name: column_of(name, own, line_of_row) for name, own in by_line.items()},
    }
    if len(line_of_row):
        parsed.tables.append(rows_of(len(line_of_row), row_columns))


def _words_and_numbers(
    cells: dict[str, Sequence[str]], metrics: list[str], delimiter: str
) -> tuple[Sequence[str], NDArray[np.float64], dict[int, str]]:
    """Return each line's outcome word, a row of numbers for each metric, and why some lines are bad."""
    count, is_accuracy = len(cells["name"]), "speedup" not in cells
    words = cells[ACCURACY] if is_accuracy else [""] * count
    numbers, problems = None, dict[int, str]()
    if delimiter == ",":  # with other delimiters, 1.234 may be a thousand
        with suppress(ValueError):
            numbers = np.array([cells[name] for name in metrics], dtype=float).reshape(-1, count)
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
    given: list[str], numbers: NDArray[np.float64]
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


@lru_cache(maxsize=1024)
def _batch_size(cell: str) -> int | None:
    with suppress(BenchlensError):  # it can be a list of shapes
        return whole_number(cell)
    return None
