"""The long table, as anyone may write it: `commit`, `model`, `metric` and `value` are enough."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens import metrics, table
from benchlens.errors import BenchlensError
from benchlens.readers import records
from benchlens.readers.facts import branch_name, trigger_name
from benchlens.readers.groups import Codes, codes, contiguous, equals, first_rows, medians, with_column
from benchlens.readers.params import is_counter, looks_measured, may_be_setting
from benchlens.readers.parsed import (
    BadLine,
    Parsed,
    canonical_params,
    column_of,
    rows_of,
    usual_unit,
    without_filler,
)
from benchlens.readers.typed_values import (
    NO_NUMBER,
    Numbers,
    Times,
    number_and_unit,
    plain_name,
    quoted,
    whole_number,
)
from benchlens.status_codes import OK_WORDS
from benchlens.table import Stage

FORMAT = "long table"
LONGEST_PAUSE = timedelta(hours=12)  # within one run

_TIME_NAMES = ("run_time", "timestamp", "date", "time")
_STATUSES = {
    **dict.fromkeys(["", "skip", "skipped"], ""),
    **dict.fromkeys([*OK_WORDS, "done", "completed", "succeeded"], table.OK),
    "planned": table.PLANNED,
}
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d([.,]\d+)?E\+\d+")
_CELL_UNIT = "unit in the cell"  # which no column of a file is called
_SAMPLES = table.SCHEMA.field("samples").type


class Columns:
    """An absent column reads as empty. Python only ever sees a column's distinct values."""

    def __init__(self, rows: pa.Table, delimiter: str = ",", lines: Codes | None = None) -> None:
        """`lines` has the line of each row, where a line of the file gave several."""
        self.lines = np.arange(len(rows)) if lines is None else lines
        self.names, self.length, self._delimiter = rows.column_names, rows.num_rows, delimiter
        self._arrays = {name: contiguous(rows[name]) for name in self.names}
        self.problems: dict[int, str] = {}  # the first one of each row

    def text(self, name: str) -> pa.Array:
        column = self._arrays.get(name)
        if column is None:
            return pa.repeat("", self.length)
        if pa.types.is_nested(column.type):
            cells = column.to_pylist()
            column = pa.array(None if cell is None else json.dumps(cell, default=str) for cell in cells)
        return column.cast(pa.string()).fill_null("")

    def converted(
        self, name: str, convert: Callable[[str], Any], kind: pa.DataType | None = None
    ) -> pa.Array:
        """Return a column with `convert` applied. The rows that it refuses are noted, and empty."""
        if name not in self._arrays:
            return pa.repeat(pa.scalar(convert(""), kind or pa.string()), self.length)
        column = self.text(name)
        distinct = column.dictionary_encode()
        cells, values, refused = distinct.dictionary.to_pylist(), [], {}
        for index, cell in enumerate(cells):
            try:
                values.append(convert(cell))
            except BenchlensError as error:
                values.append(None if kind else "")
                refused[index] = f"{name}: {error}"
        indices = distinct.indices.to_numpy()
        for row in np.flatnonzero(np.isin(indices, list(refused))).tolist():
            self.problems.setdefault(row, refused[indices[row]])
        if kind is None and values == cells:
            return column
        return pa.array(values, kind or pa.string()).take(distinct.indices)

    def results(self) -> pa.Array:
        """Return numbers: null where there is none, and not finite where a benchmark failed to give one."""
        if (column := self._plain_numbers("value")) is not None:
            return column
        cells = self.text("value")
        if pc.any(is_list := pc.starts_with(cells, "[")).as_py():
            self._arrays["samples"] = pc.if_else(is_list, cells, self.text("samples"))
            self._arrays["value"] = pc.if_else(is_list, "", cells)
        split = {cell: number_and_unit(cell) for cell in self.text("value").unique().to_pylist()}
        self._arrays[_CELL_UNIT] = self.converted("value", lambda cell: split[cell][1])
        style = Numbers.inferred_from((number for number, _ in split.values()), self._delimiter)
        return self.converted("value", lambda cell: style.result(split[cell][0]), pa.float64())

    def join_date_and_time(self) -> bool:
        """Make one `date` of a column of days and one of times of day. Return whether there were such."""
        if "date" in self.names and "time" in self.names:
            day, clock = self.text("date"), self.text("time")
            if pc.all(pc.match_substring_regex(clock, r"^(\d\d?:\d\d.*)?$")).as_py():
                day = pc.replace_substring_regex(day, r"[ T]00:00(:00(\.0+)?)?$", "")  # as Excel writes a day
                self._arrays["date"] = pc.if_else(
                    pc.equal(day, ""), "", pc.binary_join_element_wise(day, clock, " ")
                )
                self.names.remove("time")
                return True
        return False

    def times(self, name: str) -> pa.Array:
        column = self._arrays.get(name)
        if column is not None and pa.types.is_timestamp(column.type):
            return column.cast(table.TIME, safe=False)
        style = Times.inferred_from(self.text(name).unique().to_pylist())
        return self.converted(name, style.parse, table.TIME)

    def samples(self) -> pa.Array:
        column = self._arrays.get("samples")
        if column is not None and column.type == _SAMPLES and _all_finite(column.flatten()):
            return column.cast(_SAMPLES)
        return self.converted("samples", _samples, _SAMPLES)

    def refuse(self, rows: pa.Array, reason: str) -> None:
        for row in np.flatnonzero(rows.to_numpy(zero_copy_only=False)).tolist():
            self.problems.setdefault(row, reason)

    def accepted(self) -> NDArray[np.bool_]:
        rows = np.ones(self.length, dtype=bool)
        rows[list(self.problems)] = False
        return rows

    def _plain_numbers(self, name: str) -> pa.Array | None:
        column = self._arrays[name]
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            return column.cast(pa.float64(), safe=False)
        if self._delimiter == ";":  # where 1.234 may be a thousand
            return None
        column = self.text(name)
        try:
            return pc.if_else(pc.equal(column, ""), None, column).cast(pa.float64())
        except pa.ArrowInvalid:
            return None


def _all_finite(numbers: pa.Array) -> bool:
    return not numbers.null_count and pc.all(pc.is_finite(numbers)).as_py() is not False


def _samples(cell: str) -> list[float] | None:
    """Read a list of repeats. A bare number is none: other tables count their samples in this column."""
    if not cell.startswith("["):
        return None
    return records.numbers(re.findall(r"[^\s,;\[\]\"']+", cell))


def parse(columns: Columns, locate: Callable[[int, str], BadLine]) -> Parsed:
    """Return the rows that fit. `locate` tells where in the file a refused row is."""
    parsed = Parsed(FORMAT)
    has_clock_column = columns.join_date_and_time()
    time_name = next((name for name in _TIME_NAMES if name in columns.names), "run_time")
    others = {name: columns.text(name) for name in columns.names if name not in (*table.COLUMNS, time_name)}
    others = {name: cells for name, cells in others.items() if pc.any(pc.not_equal(cells, "")).as_py()}
    counters = [others.pop(name) for name in list(others) if is_counter(name)]
    if others:
        parsed.assumptions.append(
            f"these columns are not the long table's: {', '.join(map(quoted, others))}."
        )

    parsed.is_export = set(table.COLUMNS) <= set(columns.names) and not (others or counters)
    typed = _run_columns(columns, time_name) | _result_columns(columns, exported=parsed.is_export)
    kept = _kept_rows(columns, typed, parsed)
    rows = rows_of(columns.length, typed | {"settings": _settings(others), "line": pa.array(columns.lines)})
    rows = rows if kept.all() else rows.filter(kept)
    if len(rows) and not parsed.is_export:
        if has_clock_column or equals(rows["commit"], "").all():
            rows = _with_one_time_for_a_sitting(rows, [cells.filter(kept) for cells in counters])
        rows = without_filler(_with_run_ids(rows), parsed.assumptions)
    parsed.tables = [rows] if len(rows) else []
    problems = {int(columns.lines[row]): (row, reason) for row, reason in columns.problems.items()}
    parsed.bad_lines = [
        locate(line, reason)._replace(commit=typed["commit"][row].as_py())
        for line, (row, reason) in sorted(problems.items())
    ]
    return parsed


def _run_columns(columns: Columns, time_name: str) -> dict[str, pa.Array]:
    commit_time = columns.times("commit_time")
    return {
        "project": columns.converted("project", lambda cell: cell or table.DEFAULT_PROJECT),
        "commit": columns.converted("commit", _identifier),
        "run_id": columns.converted("run_id", _identifier),
        "attempt": columns.converted("attempt", whole_number, pa.int64()),
        "branch": columns.converted("branch", branch_name),
        "run_time": pc.coalesce(columns.times(time_name), commit_time),
        "commit_time": commit_time,
        "trigger": columns.converted("trigger", trigger_name),
    }


def _result_columns(columns: Columns, *, exported: bool) -> dict[str, pa.Array]:
    typed = {name: columns.text(name) for name in (*table.DIMENSIONS, "metric", "unit", "detail", "source")}
    typed |= {
        "value": columns.results(),
        "samples": columns.samples(),
        "status": columns.converted("status", _status),
        "stage": columns.converted("stage", _stage),
        "batch_size": columns.converted("batch_size", whole_number, pa.int64()),
    }
    if exported:
        return typed | {"value": pc.if_else(pc.is_finite(typed["value"]), typed["value"], None)}
    in_name = columns.converted("metric", lambda cell: metrics.usual_spelling(metrics.split_unit(cell)[1]))
    in_column = columns.converted("unit", metrics.usual_spelling)
    unit = pc.if_else(pc.equal(in_column, ""), in_name, in_column)
    disagree = pc.and_(pc.not_equal(in_name, ""), pc.not_equal(in_name, unit))
    columns.refuse(disagree, "the unit in the metric's name is not that of the unit column")
    metric = columns.converted("metric", lambda cell: metrics.split_unit(plain_name(cell))[0].strip())
    usual = columns.converted("metric", lambda cell: usual_unit(metrics.split_unit(cell)[0]))
    if "metric" not in columns.names:
        metric = columns.converted("unit", metrics.name_for_unit)
    value, unit = _in_one_unit(columns, metric, unit, pc.coalesce(typed["value"], medians(typed["samples"])))
    failed = pc.equal(typed["status"], table.FAILED)
    word = columns.converted("status", lambda cell: "" if cell.lower() == table.FAILED else cell)
    names = [name for name in table.DIMENSIONS if name != "params"]
    typed |= {name: columns.converted(name, lambda cell: plain_name(cell).strip()) for name in names}
    return typed | {
        "metric": metric,
        "value": value,
        "unit": pc.if_else(pc.equal(unit, ""), usual, unit),
        "params": columns.converted("params", _params),
        "stage": pc.if_else(pc.and_(failed, pc.equal(typed["stage"], "")), Stage.PERFORMANCE, typed["stage"]),
        "detail": pc.if_else(pc.and_(failed, pc.equal(typed["detail"], "")), word, typed["detail"]),
    }


def _in_one_unit(
    columns: Columns, metric: pa.Array, unit: pa.Array, value: pa.Array
) -> tuple[pa.Array, pa.Array]:
    """Bring `900 ms` and `1.1 s` to the unit that the table states, or else to that of the first cell."""
    names = pa.table([metric, unit, columns.text(_CELL_UNIT)], ["metric", "stated", "own"])
    kinds, seen, units, factors = codes(names.columns), defaultdict[str, list[str]](list), [], []
    for name, stated, own in map(dict.values, names.take(first_rows(kinds)).to_pylist()):
        seen[name].append(own)
        units.append(
            stated or next((one for one in seen[name] if one and own and metrics.unit_factor(own, one)), "")
        )
        factors.append(metrics.unit_factor(own, units[-1]))
    factor = pa.array(factors, pa.float64()).take(kinds)
    columns.refuse(factor.is_null(), "the unit in the cell cannot be converted to that of its column")
    return pc.multiply(value, factor), pa.array(units, pa.string()).take(kinds)


def _kept_rows(columns: Columns, typed: dict[str, pa.Array], parsed: Parsed) -> NDArray[np.bool_]:
    """Refuse the rows that lack a name, leave out those that say nothing, and call the others ok."""
    unstated = pc.equal(typed["status"], "")
    typed["status"] = pc.if_else(unstated, table.OK, typed["status"])
    if pc.any(pc.not_equal(typed["commit"], "")).as_py():
        columns.refuse(pc.equal(typed["commit"], ""), "the commit is empty")
    columns.refuse(pc.equal(typed["model"], ""), "the model is empty")
    nameless = pc.and_(pc.equal(typed["metric"], ""), pc.equal(typed["status"], table.OK))
    columns.refuse(nameless, "the metric is empty")
    says_nothing: NDArray[np.bool_] = pc.and_(unstated, typed["value"].is_null()).to_numpy(
        zero_copy_only=False
    )
    if count := int((says_nothing & columns.accepted()).sum()):
        parsed.assumptions.append(
            f"a row with no value and no status is no measurement ({count:,} left out)."
        )
    ok_without_value = pc.and_(pc.equal(typed["status"], table.OK), pc.equal(typed["detail"], ""))
    ok_without_value = pc.and_(ok_without_value, typed["value"].is_null()).to_numpy(zero_copy_only=False)
    if count := int((ok_without_value & columns.accepted() & ~says_nothing).sum()):
        parsed.assumptions.append(
            f"a row that is ok but has no value passes with no measurement ({count:,})."
        )
    return columns.accepted() & ~says_nothing


def _settings(others: dict[str, pa.Array]) -> pa.Array | None:
    """Offer the table's other columns, such as `threads`, to tell apart rows that differ only in them."""
    settings = {
        name: pc.replace_substring_regex(cells, r"^(-?\d+)[.,]00?$", r"\1")  # pandas writes 128 as 128.0
        for name, cells in others.items()
        if may_be_setting(name) and not any(map(looks_measured, cells.unique().to_pylist()))
    }
    if not settings:
        return None
    variants = codes(settings.values())
    distinct = pa.table(settings).take(first_rows(variants)).to_pylist()
    return column_of("settings", list(map(canonical_params, distinct)), variants)


def _with_one_time_for_a_sitting(rows: pa.Table, counters: list[pa.Array]) -> pa.Table:
    """Scripts stamp each row as they measure it. A run lasts until a long pause, or until a result recurs."""
    if rows["run_time"].null_count or table.is_constant(rows["run_time"]):
        return rows
    runs = codes(rows[name] for name in table.RUN_KEY)
    results = codes([runs, *counters, *(rows[name] for name in (*table.DIMENSIONS, "metric", "settings"))])
    stamps = pd.DataFrame({"run": runs, "result": results, "time": rows["run_time"].cast(pa.int64())})
    distinct = stamps.drop_duplicates().sort_values("time")
    distinct["last_time"] = distinct.groupby("result")["time"].shift(fill_value=np.iinfo(np.int64).min)
    starts: dict[tuple[int, int], int] = {}
    current, start, latest = -1, 0, 0
    for run, time, last_time in (
        distinct.groupby(["run", "time"])["last_time"].max().reset_index().to_numpy().tolist()
    ):
        if run != current or timedelta(microseconds=time - latest) > LONGEST_PAUSE or last_time >= start:
            current, start = run, time
        starts[run, time], latest = start, time
    times = [starts[stamp] for stamp in zip(runs.tolist(), stamps["time"].tolist(), strict=True)]
    return with_column(rows, "run_time", pa.array(times, table.TIME))


def _with_run_ids(rows: pa.Table) -> pa.Table:
    """A run with no id is named after its commit, and each later time of a commit is another run."""
    run_of_row = codes(rows[name] for name in ("commit", "run_id", "run_time"))
    runs = rows.select(["commit", "run_id", "run_time"]).take(first_rows(run_of_row)).to_pylist()
    first_time: dict[str, datetime] = {}
    for run in runs:
        if time := run["run_time"]:
            first_time[run["commit"]] = min(time, first_time.get(run["commit"], time))
    ids = []
    for commit, run_id, time in map(dict.values, runs):
        is_rerun = time and time != first_time[commit]
        ids.append(run_id or (f"{commit}@{time.isoformat()}".lstrip("@") if is_rerun else commit))
    return with_column(rows, "run_id", column_of("run_id", ids, run_of_row))


def _identifier(cell: str) -> str:
    if _ROUNDED_BY_A_SPREADSHEET.fullmatch(cell):
        raise BenchlensError(f"a spreadsheet turned it into the number {cell}; format the column as text")
    return cell


def _status(cell: str) -> str:
    if NO_NUMBER.fullmatch(re.split("[:(]", cell)[0].strip()):  # as in "error: no such device"
        return table.FAILED
    if cell.lower() not in _STATUSES:
        raise BenchlensError(f"{quoted(cell)} is not one of {', '.join(table.STATUSES)}")
    return _STATUSES[cell.lower()]


def _stage(cell: str) -> str:
    if cell and cell.lower() not in table.STAGES:
        raise BenchlensError(f"{quoted(cell)} is not one of {', '.join(table.STAGES)}")
    return cell.lower()


def _params(cell: str) -> str:
    try:
        settings = json.loads(
            cell or "{}", parse_float=lambda text: int(one) if (one := float(text)).is_integer() else one
        )
    except ValueError:
        settings = cell
    return canonical_params(settings if isinstance(settings, dict) else {"params": cell})
