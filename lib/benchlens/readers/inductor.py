"""Inductor's benchmark harness: the config in a file's name, and the rows that its lines give."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, repeat
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from benchlens import table
from benchlens.errors import BenchlensError
from benchlens.groups import Flags
from benchlens.metrics import COUNTERS, METRICS
from benchlens.readers.params import canonical_params, is_counter, settings_in
from benchlens.readers.parsed import BadLine, Parsed, column_of, rows_of, usual_unit
from benchlens.readers.paths import plain_file_name
from benchlens.readers.typed_values import NO_NUMBER, NO_VALUE, Numbers, plain_name, quoted, whole_number
from benchlens.status_codes import NOT_FAILURES
from benchlens.table import Stage, inductor_platform

ACCURACY, PERFORMANCE = "accuracy", "performance"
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

_UNNAMED = dict.fromkeys(table.SERIES, "") | {"project": table.INDUCTOR, "backend": DEFAULT_BACKEND}
_NOT_METRICS = {*KEYS, "tag", ACCURACY, "eager_latency", ""}
_GAVE_NO_NUMBER = np.inf  # NaN stands for an empty cell
_WORD = re.compile(r"[A-Za-z_]\w*")
_BROKEN_IN_EAGER = re.compile(r"model_fail_to_load|eager_fail_to_run|eager_(1st|2nd)_run_.*", re.IGNORECASE)
_ZERO = re.compile(r"0([.,]0*)?")

_Cells = dict[str, Sequence[str]]  # the lines below one header, column by column
_Numbers = dict[str, NDArray[np.float64]]  # and the same for its metrics


def config_from_name(name: str) -> dict[str, str]:
    """Return those series columns that a file's name or path gives: none for `try3.csv`."""
    return dict(_config_and_target(_stem(name))[0])


def target_from_name(name: str) -> str:
    """Return "accuracy", "performance", or "" when the name says neither."""
    return _config_and_target(_stem(name))[1]


def is_named_in_full(name: str) -> bool:
    """Whether only the harness's results can have this name."""
    config, target = _config_and_target(_stem(name))
    return bool(target) and "device" in config


def label_from_name(name: str) -> str:
    """Return what tells a freely named file from its siblings: `try3` for `try3_accuracy.csv`."""
    return _TARGET.sub("", _stem(name))


def _stem(name: str) -> str:
    return _ENDING.sub("", plain_file_name(name.replace("\\", "/").rpartition("/")[2]))


@lru_cache(maxsize=1024)  # every night has the same names
def _config_and_target(stem: str) -> tuple[dict[str, str], str]:
    stem = stem.replace("-", "_") if re.search(f"-{_MODE}-", stem) else stem  # Intel's files use hyphens
    stem, target, *_ = *_TARGET.split(stem), ""
    match = next(filter(None, (form.fullmatch(stem) for form in _FORMS)), None)
    config = {column: value for column, value in match.groupdict().items() if value} if match else {}
    if "suite" in config:
        config["suite"] = _SUITE_ALIASES.get(config["suite"], config["suite"])
    if "device" in config:
        config["platform"] = inductor_platform(config["device"])
    return config, target


def is_word(cell: str) -> bool:
    return bool(_WORD.fullmatch(cell)) and cell.lower() not in (*NO_VALUE, "inf")


class HarnessLines:
    """The lines of any number of files. Their rows are made together, which is much faster."""

    def __init__(self) -> None:
        self._of_lines: dict[str, list[Any]] = defaultdict(list)  # by column of the long table
        self._metrics: list[str] = []
        self._rows: list[tuple[NDArray[Any], ...]] = []  # each one's place in those two, and its value

    def add(
        self,
        parsed: Parsed,
        columns: Sequence[str],
        lines: Sequence[tuple[int | None, Sequence[str]]],
        shared: Mapping[str, Any],
        has_timed_sibling: bool,
        delimiter: str = ",",
        settings: Sequence[str] = (),
    ) -> None:
        """Read the lines below one header, each with its number and a cell for every column.

        `shared` has the file and config of them all. A timed sibling is a performance file of that config.
        """
        cells: _Cells = dict(zip(columns, zip(*(line for _, line in lines), strict=True), strict=True))
        count, blank, is_accuracy = len(lines), [""] * len(lines), "speedup" not in cells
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
        if len(problems) == count:
            return
        if added and not settings:  # a column such as `threads` may be all that tells two lines apart
            settings = [settings_in({name: cells[name][row] for name in added}) for row in range(count)]

        numbers = {ACCURACY: np.full(count, np.nan), **numbers} if is_accuracy else _timings(numbers)
        values = np.array(list(numbers.values())).T
        outcomes = list(map(_outcome, words, (values[:, 0] > 0).tolist(), repeat(is_accuracy)))
        is_row = _real_cells(values, list(numbers), outcomes)
        is_row[list(problems)] = False
        line, metric = is_row.nonzero()
        self._rows.append((line + len(self._of_lines["model"]), metric + len(self._metrics), values[is_row]))
        self._metrics += numbers
        parsed.has_lines = True

        own: dict[str, Any] = {name: [value] * count for name, value in (_UNNAMED | dict(shared)).items()}
        if "device" not in shared:  # the name knows it better than `dev`, which says cuda on ROCm too
            own["device"] = list(map(str.lower, cells.get("dev", blank)))
        own["platform"] = map(inductor_platform, own["device"])
        own["model"], own["settings"] = map(plain_name, cells["name"]), settings or blank
        own["batch_size"] = map(_batch_size, cells.get("batch_size", blank))
        own["params"] = [tag and canonical_params({"tag": tag}) for tag in cells.get("tag", blank)]
        own["status"], own["stage"], own["detail"] = zip(*outcomes, strict=True)
        for name, of_lines in own.items():
            self._of_lines[name] += of_lines

    def tables(self) -> list[pa.Table]:
        if not self._rows:
            return []
        line, metric, value = map(np.concatenate, zip(*self._rows, strict=True))
        columns = {name: column_of(name, values, line) for name, values in self._of_lines.items()}
        columns["metric"] = column_of("metric", self._metrics, metric)
        columns["unit"] = column_of("unit", list(map(usual_unit, self._metrics)), metric)
        columns["value"], columns["line"] = pa.array(value, from_pandas=True), pa.array(line)
        return [rows_of(len(line), columns)]


def _words_and_numbers(
    cells: _Cells, metrics: list[str], delimiter: str
) -> tuple[Sequence[str], _Numbers, dict[int, str]]:
    """Return each line's outcome word, the numbers, and why some lines are bad."""
    count, is_accuracy = len(cells["name"]), "speedup" not in cells
    words, problems = cells[ACCURACY] if is_accuracy else [""] * count, dict[int, str]()
    flat = None
    if delimiter == ",":  # with other delimiters, 1.234 may be a thousand
        with suppress(ValueError):
            flat = np.fromiter(map(float, chain.from_iterable(cells[name] for name in metrics)), float)
            flat[np.isnan(flat)] = _GAVE_NO_NUMBER
    if flat is None:
        if not is_accuracy:
            words = [cell if is_word(cell) else "" for cell in cells["speedup"]]
            cells["speedup"] = ["0" if is_word(cell) else cell for cell in cells["speedup"]]
        style = Numbers.inferred_from(set(chain.from_iterable(cells.values())), delimiter)
        flat = np.array([_typed_numbers(name, cells[name], style, problems) for name in metrics])
    numbers = dict(zip(metrics, flat.reshape(-1, count), strict=True))
    if is_accuracy:
        problems |= {row: "the accuracy is empty" for row, word in enumerate(words) if not word}
    for row, speedup in enumerate([] if is_accuracy else numbers["speedup"].tolist()):
        if not (speedup >= 0 or speedup == -np.inf):
            problems.setdefault(row, f"the speedup is {'negative' if speedup < 0 else 'empty'}")
    return words, numbers, problems


def _typed_numbers(name: str, cells: Sequence[str], style: Numbers, problems: dict[int, str]) -> list[float]:
    numbers = [np.nan] * len(cells)
    for row, cell in enumerate(cells):
        try:
            if (number := _GAVE_NO_NUMBER if NO_NUMBER.fullmatch(cell) else style.parse(cell)) is not None:
                numbers[row] = number
        except BenchlensError as error:
            problems.setdefault(row, f"{name}: {error}")
    return numbers


def _holds_numbers(name: str, cells: Sequence[str], parsed: Parsed) -> bool:
    """The harness gains columns, so an unknown one is a metric if it holds numbers."""
    if not (filled := [cell for cell in cells if cell.lower() not in (*NO_VALUE, "inf")]):
        return False
    is_numeric = all(re.fullmatch(r"[-+.,\d]+([eE][-+]?\d+)?", cell) for cell in filled)
    fate = "it is read as a metric" if is_numeric else "it holds text, which is left out"
    parsed.assumptions.append(f"the column {quoted(name)} is new to Benchlens; {fate}.")
    return is_numeric


def _timings(numbers: _Numbers) -> _Numbers:
    """Return a performance file's numbers with the speedup first, and with the latency of eager."""
    speedup, latency = numbers["speedup"], numbers.get("abs_latency", np.nan)
    # A model takes some time, so without a time or a speedup it has failed, as a speedup of 0 says.
    speedup[np.isinf(speedup) | np.isinf(latency) | (latency <= 0)] = 0
    with np.errstate(over="ignore", invalid="ignore"):
        return {"speedup": speedup, **numbers, "eager_latency": speedup * latency}


def _real_cells(values: NDArray[np.float64], metrics: list[str], outcomes: list[tuple[str, ...]]) -> Flags:
    """Clear the filler in lines of values, and return the cells that are rows. A line's first always is."""
    # The harness fills with zeros. A zero is real only in a count, of a model that the compiler ran.
    is_row: Flags = np.isfinite(values) & (values != 0)
    compiled = [
        status == table.OK and (has_numbers or detail == "pass")
        for (status, _, detail), has_numbers in zip(outcomes, np.any(is_row, axis=1).tolist(), strict=True)
    ]
    may_be_zero = [name in COUNTERS or name not in METRICS for name in metrics]
    is_row |= (values == 0) & np.outer(compiled, may_be_zero)
    values[~is_row] = np.nan
    is_row[:, 0] = True
    return is_row


@lru_cache(maxsize=256)
def _outcome(word: str, timed: bool, is_accuracy: bool) -> tuple[str, ...]:
    """Return a line's status, stage and detail."""
    if not is_accuracy:
        return (table.OK, "", "") if timed else (table.FAILED, Stage.PERFORMANCE, word)
    if word.lower() in NOT_FAILURES:
        return table.OK, "", word.lower()
    stage = Stage.EAGER if _BROKEN_IN_EAGER.fullmatch(word) else Stage.ACCURACY
    return table.FAILED, stage, "0.0000" if _ZERO.fullmatch(word) else word  # a spreadsheet shortens it to 0


@lru_cache(maxsize=256)
def _batch_size(cell: str) -> int | None:
    with suppress(BenchlensError):  # it can be a list of shapes
        return whole_number(cell)
    return None
