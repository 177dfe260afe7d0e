"""What every format's parser hands back: rows of the long table, as far as their file states them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import starmap
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens import metrics, table
from benchlens.errors import BenchlensError
from benchlens.evidence import Evidence
from benchlens.groups import any_in_group, codes, distinct, equals, with_cells
from benchlens.readers.facts import NOTHING_STATED, Stated

# A run column is empty until runs.py has filled it. `settings` is a JSON object of text that may tell two
# results apart. Rows of a table with the same `line` count together or not at all.
_REPEATED_TEXT = pa.dictionary(pa.int32(), pa.string())
ROWS = pa.schema(
    [*table.SCHEMA, ("settings", _REPEATED_TEXT), ("file", _REPEATED_TEXT), ("line", pa.int64())]
)

_PASS_FLAGS = ("pass", "passed", "success")


class BadFileError(BenchlensError):
    """A file that should hold results but cannot be read."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


class NotResultsError(Exception):
    """A file that was never meant to hold results."""


class BadLine(NamedTuple):
    line: int | None
    reason: str
    commit: str = ""


class Config(NamedTuple):
    project: str
    suite: str = ""
    backend: str = ""
    dtype: str = ""
    mode: str = ""
    device: str = ""
    platform: str = ""
    os: str = ""
    params: str = ""


class Result(NamedTuple):
    """One row, with what its record says about the run."""

    config: Config
    model: str
    metric: str = ""
    value: float | None = None
    status: str = table.OK
    stage: str = ""
    detail: str = ""
    unit: str = ""
    samples: Sequence[float] | None = None
    run: Stated = NOTHING_STATED
    settings: str = ""
    is_optional: bool = False  # a 0 that only says "not measured", if its series has other numbers

    @property
    def series_in_run(self) -> tuple[object, ...]:
        return self.run.commit, self.run.run_id, self.run.attempt, self.config, self.model


class RowOrigin(NamedTuple):
    """All that decides which run a row belongs to."""

    source: str
    project: str
    platform: str = ""
    stated: Stated = NOTHING_STATED


@dataclass
class Parsed:
    """The outcome of one file. A parser gives `results` one by one, or whole `tables` in the schema ROWS."""

    format: str  # in the words of the file's note
    results: list[Result] = field(default_factory=list)
    tables: list[pa.Table] = field(default_factory=list)
    bad_lines: list[BadLine] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    evidence: list[tuple[RowOrigin, Evidence]] = field(default_factory=list)
    has_lines: bool = False  # of the harness, whose rows are made with those of other files
    unended_model: str = ""  # the model on the last line, if that has no line end
    is_export: bool = False  # our own export is taken as it is


def measured(config: Config, model: str, name: str, repeats: Sequence[float], unit: str = "") -> Result:
    """Return one metric's result. `name` may end in its unit. One repeat that is filler spoils them all."""
    metric, unit = _metric_and_unit(name, unit)
    if not all(map(math.isfinite, repeats)):
        return Result(config, model, metric, math.nan, unit=unit)
    if min(repeats) <= 0 and metrics.zero_is_filler(metric, unit):
        return Result(config, model, metric, 0.0, unit=unit)
    samples, value = (repeats, median(repeats)) if len(repeats) > 1 else (None, repeats[0])
    return Result(config, model, metric, value, unit=unit, samples=samples)


@lru_cache(maxsize=1024)
def _metric_and_unit(name: str, stated: str) -> tuple[str, str]:
    metric, unit = metrics.split_unit(name)
    return metric, metrics.usual_spelling(unit or stated) or usual_unit(metric)


def failure(config: Config, model: str, stage: table.Stage, detail: str) -> Result:
    return Result(config, model, status=table.FAILED, stage=stage, detail=detail)


def usual_unit(metric: str) -> str:
    return metrics.METRICS[metric].unit if metric in metrics.METRICS else ""


def rows_of(length: int, columns: Mapping[str, pa.Array]) -> pa.Table:
    """Return a table in the schema ROWS. Columns that are left out are empty."""
    given = {"line": pa.array(np.arange(length)), **columns}
    arrays = [given[name] if name in given else constant(name, None, length) for name in ROWS.names]
    return pa.Table.from_arrays(arrays, schema=ROWS)


def column_of(name: str, values: Sequence[Any], index_of_row: NDArray[np.intp]) -> pa.Array:
    """Return `values[index]` for each row. Most columns hold one value, and repeating it is much faster."""
    if name != "samples" and len(set(values)) == 1:
        return constant(name, values[0], len(index_of_row))
    return pa.array(values, ROWS.field(name).type).take(index_of_row)


def constant(name: str, value: Any, length: int) -> pa.Array:
    return pa.repeat(_scalar(name, value), length)


@lru_cache(maxsize=1024)  # making one takes longer than repeating it for a whole file
def _scalar(column: str, value: Any) -> pa.Scalar:
    kind = ROWS.field(column).type
    return pa.scalar("" if value is None and kind in (pa.string(), _REPEATED_TEXT) else value, kind)


def table_of(results: Sequence[Result], assumptions: list[str]) -> pa.Table:
    """Return the results as rows, without their filler."""
    cells = dict(zip(Result._fields, zip(*results, strict=True), strict=True))
    cells |= zip(Config._fields, zip(*cells["config"], strict=True), strict=True)
    cells |= zip(Stated._fields, zip(*cells["run"], strict=True), strict=True)
    each = np.arange(len(results))
    columns = {name: column_of(name, cells[name], each) for name in cells.keys() & ROWS.names}
    return without_filler(rows_of(len(results), columns), assumptions)


def without_filler(rows: pa.Table, assumptions: list[str]) -> pa.Table:
    """Turn what producers write when they have no measurement into failures: a time of 0, NaN, `pass` = 0.

    A series does not fail for a side metric with no number: that row goes.
    """
    values, is_ok = rows["value"].to_numpy(), equals(rows["status"], table.OK)
    no_number = np.asarray(rows["value"].is_valid()) & ~np.isfinite(values)
    if not (suspect := no_number | (values <= 0)).any():
        return rows
    names, name_of_row = distinct([rows["metric"], rows["unit"]])
    zero_fails, is_gated = np.array(list(starmap(_filler_rules, names)))[name_of_row].T
    series = codes(rows[name] for name in (*table.RUN_KEY, *table.DIMENSIONS))
    has_nothing = ~any_in_group(series, np.isfinite(values) & (values != 0))
    would_fail = np.where(no_number, is_gated | has_nothing, zero_fails | (is_gated & has_nothing))
    fails = suspect & is_ok & would_fail

    fault = pc.if_else(no_number, "gave no number", pc.if_else(values < 0, "is negative", "is 0"))
    cause = pc.binary_join_element_wise(rows["metric"], fault, " ")
    rows = with_cells(rows, fails, detail=cause, status=table.FAILED, stage=table.Stage.PERFORMANCE.value)
    left_out = no_number & is_ok & ~fails
    for metric, count in Counter(rows["metric"].filter(left_out).to_pylist()).items():
        assumptions.append(f"{metric} is left out where it gave no number ({count:,}).")
    return with_cells(rows, fails | no_number, value=None).filter(~left_out)


def _filler_rules(name: str, unit: str) -> tuple[bool, bool]:
    """Return whether a 0 in a metric is a failure, and whether the metric is gated."""
    metric = metrics.METRICS.get(name) or metrics.inferred_metric(name, unit)
    zero_fails = name.lower() in _PASS_FLAGS or metrics.zero_is_filler(name, unit)
    return zero_fails, metric.gated and name != metrics.COST
