"""The long table, as anyone may write it: `commit`, `model`, `metric` and `value` are enough."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchlens import metrics, table
from benchlens.errors import BenchlensError
from benchlens.groups import Codes, Flags, codes, contiguous, distinct, equals, mapped, medians, with_column
from benchlens.readers import records
from benchlens.readers.facts import branch_name, trigger_name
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

FORMAT = "long table"
LONGEST_PAUSE = timedelta(hours=12)  # within one run

_TIME_NAMES = ("run_time", "timestamp", "date", "time")
_STATUSES = {
    **dict.fromkeys(["", "skip", "skipped"], ""),
    **dict.fromkeys([*OK_WORDS, "done", "completed", "succeeded"], table.OK),
    "planned": table.PLANNED,
}
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d([.,]\d+)?E\+\d+")

Locate = Callable[[int, str], BadLine]  # tells where in its file a row is, with the reason why it is refused


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if pa.types.is_nested(column.type):
        column = pa.array(
            None if cell is None else json.dumps(cell, default=str) for cell in column.to_pylist()
        )
    return contiguous(column).cast(pa.string()).fill_null("")


class _Columns:
    """An absent column reads as empty. Python only ever sees a column's distinct values."""

    def __init__(self, rows: pa.Table) -> None:
        self.given, self.length = {name: contiguous(rows[name]) for name in rows.column_names}, len(rows)
        self.problems: dict[int, str] = {}  # the first one of each row

    def text(self, name: str) -> pa.Array:
        return as_text(self.given[name]) if name in self.given else pa.repeat("", self.length)

    def converted(self, name: str, convert: Callable[[str], Any], into: str = "") -> pa.Array:
        """Return a column, converted for the long table's column `into`. What `convert` refuses is noted."""
        cells, cell_of_row = distinct([self.text(name)])
        values, reasons = [], [""] * len(cells)
        for index, (cell,) in enumerate(cells):
            try:
                values.append(convert(cell))
            except BenchlensError as error:
                values.append(convert(""))
                reasons[index] = f"{name}: {error}"
        for row in np.flatnonzero(np.array(reasons, object).astype(bool)[cell_of_row]).tolist():
            self.problems.setdefault(row, reasons[cell_of_row[row]])
        return column_of(into or name, values, cell_of_row)

    def refuse(self, rows: Flags, reason: str) -> None:
        self.problems = dict.fromkeys(np.flatnonzero(rows).tolist(), reason) | self.problems

    def times(self, name: str) -> pa.Array:
        if name in self.given and pa.types.is_timestamp(self.given[name].type):
            return self.given[name].cast(table.TIME, safe=False)
        return self.converted(
            name, Times.inferred_from(self.text(name).unique().to_pylist()).parse, "run_time"
        )


def parse(given: pa.Table, lines: Codes, delimiter: str, locate: Locate, parsed: Parsed) -> None:
    """Add the rows that fit to `parsed`. `lines` has the line of each row: a wide table's gives several."""
    columns = _Columns(given)
    has_clock_column = _join_date_and_time(columns)
    time_name = next((name for name in _TIME_NAMES if name in columns.given), "run_time")
    others = {name: columns.text(name) for name in columns.given if name not in (*table.COLUMNS, time_name)}
    others = {name: cells for name, cells in others.items() if not equals(cells, "").all()}
    counters = [others.pop(name) for name in list(others) if is_counter(name)]
    if others:
        parsed.assumptions.append(
            f"these columns are not the long table's: {', '.join(map(quoted, others))}."
        )
    parsed.is_export = columns.given.keys() >= set(table.COLUMNS) and not (others or counters)

    typed = {name: columns.text(name) for name in (*table.DIMENSIONS, "metric", "unit", "detail", "source")}
    typed |= {name: columns.converted(name, convert) for name, convert in _CONVERTERS.items()}
    typed["commit_time"] = columns.times("commit_time")
    typed["run_time"] = pc.coalesce(columns.times(time_name), typed["commit_time"])
    typed["value"], cell_units = _values(columns, delimiter)
    typed["samples"] = _samples(columns)
    if parsed.is_export:
        typed["value"] = pc.if_else(pc.is_finite(typed["value"]), typed["value"], None)
    else:
        typed |= _as_people_write(columns, typed) | _in_one_unit(columns, typed, cell_units)
    typed |= _settings(others) | {"line": pa.array(lines)}
    kept = _kept_rows(columns, typed, parsed.assumptions)
    rows = rows_of(len(given), typed) if kept.all() else rows_of(len(given), typed).filter(kept)
    if len(rows) and not parsed.is_export:
        if has_clock_column or equals(rows["commit"], "").all():
            rows = _with_one_time_for_a_sitting(rows, [cells.filter(kept) for cells in counters])
        rows = without_filler(_with_run_ids(rows), parsed.assumptions)
    parsed.tables = [rows] if len(rows) else []
    for line, row in sorted({int(lines[row]): row for row in columns.problems}.items()):
        parsed.bad_lines.append(
            locate(line, columns.problems[row])._replace(commit=typed["commit"][row].as_py())
        )


def _join_date_and_time(columns: _Columns) -> bool:
    """Make one `date` of a column of days and one of times of day. Return whether there were such."""
    if not columns.given.keys() >= {"date", "time"}:
        return False
    if is_clock := pc.all(pc.match_substring_regex(columns.text("time"), r"^(\d\d?:\d\d.*)?$")).as_py():
        day = pc.replace_substring_regex(columns.text("date"), r"[ T]00:00(:00(\.0+)?)?$", "")  # Excel's
        joined = pc.binary_join_element_wise(day, as_text(columns.given.pop("time")), " ")
        columns.given["date"] = pc.if_else(equals(day, ""), "", joined)
    return bool(is_clock)


def _values(columns: _Columns, delimiter: str) -> tuple[pa.Array, pa.Array]:
    """Return the numbers, which are not finite where a benchmark failed to give one, and each cell's unit."""
    cells = plain = columns.given["value"]
    if not (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)):
        cells = as_text(cells)
        plain = pc.if_else(equals(cells, ""), None, cells)
    if delimiter != ";":  # where 1.234 may be a thousand
        with suppress(pa.ArrowInvalid):
            return plain.cast(pa.float64(), safe=False), pa.repeat("", columns.length)
    if pc.any(is_list := pc.starts_with(cells, "[")).as_py():
        columns.given["samples"] = pc.if_else(is_list, cells, columns.text("samples"))
        columns.given["value"] = cells = pc.if_else(is_list, "", cells)
    split = {cell: number_and_unit(cell) for cell in ["", *cells.unique().to_pylist()]}
    style = Numbers.inferred_from((number for number, _ in split.values()), delimiter)
    numbers = columns.converted("value", lambda cell: style.result(split[cell][0]))
    return numbers, columns.converted("value", lambda cell: split[cell][1], "unit")


def _samples(columns: _Columns) -> pa.Array:
    """Read lists of repeats. A bare number is none: other tables count their samples in this column."""
    given, kind = columns.given.get("samples"), table.SCHEMA.field("samples").type
    if given is not None and given.type == kind and np.isfinite(np.asarray(given.flatten())).all():
        return given.cast(kind)
    item = re.compile(r"[^\s,;\[\]\"']+")
    return columns.converted(
        "samples", lambda cell: records.numbers(item.findall(cell)) if cell[:1] == "[" else None
    )


def _as_people_write(columns: _Columns, typed: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """Return plain names, and a stage and a detail for each failure. Its status may be a word of its own."""
    failed = equals(typed["status"], table.FAILED)
    word = columns.converted("status", lambda cell: "" if cell.lower() == table.FAILED else cell)
    return {
        name: columns.converted(name, lambda cell: plain_name(cell).strip()) for name in table.DIMENSIONS
    } | {
        "params": columns.converted("params", _params),
        "stage": pc.if_else(failed & equals(typed["stage"], ""), table.Stage.PERFORMANCE, typed["stage"]),
        "detail": pc.if_else(failed & equals(typed["detail"], ""), word, typed["detail"]),
    }


def _in_one_unit(columns: _Columns, typed: dict[str, pa.Array], cell_units: pa.Array) -> dict[str, pa.Array]:
    """Bring `900 ms` and `1.1 s` to the unit that the table states, or else to that of the first cell."""
    kinds, kind_of_row = distinct([typed["metric"], typed["unit"], cell_units])
    seen, names, units, factors, disagree = defaultdict[str, list[str]](list), [], [], [], []
    for written, in_column, own in kinds:
        name, in_name = metrics.split_unit(plain_name(written))
        name = name.strip() if "metric" in columns.given else metrics.name_for_unit(in_column)
        seen[name].append(own)
        alike = (one for one in seen[name] if one and own and metrics.unit_factor(own, one))
        unit = metrics.usual_spelling(in_column or in_name) or next(alike, "")
        names.append(name)
        units.append(unit or usual_unit(name))
        factors.append(metrics.unit_factor(own, unit))
        disagree.append(metrics.usual_spelling(in_name) not in ("", unit))
    factor = column_of("value", factors, kind_of_row)
    columns.refuse(
        np.array(disagree, bool)[kind_of_row], "the unit in the metric's name is not that of the unit column"
    )
    columns.refuse(
        np.asarray(factor.is_null()), "the unit in the cell cannot be converted to that of its column"
    )
    return {
        "metric": column_of("metric", names, kind_of_row),
        "unit": column_of("unit", units, kind_of_row),
        "value": pc.multiply(pc.coalesce(typed["value"], medians(typed["samples"])), factor),
    }


def _kept_rows(columns: _Columns, typed: dict[str, pa.Array], assumptions: list[str]) -> Flags:
    """Refuse the rows that lack a name, leave out those that say nothing, and call the others ok."""
    unstated, is_ok, no_commit = (
        equals(typed["status"], ""),
        equals(typed["status"], table.OK),
        equals(typed["commit"], ""),
    )
    typed["status"] = pc.if_else(unstated, table.OK, typed["status"])
    columns.refuse(no_commit & ~no_commit.all(), "the commit is empty")
    columns.refuse(equals(typed["model"], ""), "the model is empty")
    columns.refuse(equals(typed["metric"], "") & (is_ok | unstated), "the metric is empty")
    accepted: Flags = ~np.isin(np.arange(columns.length), list(columns.problems))
    no_value: Flags = accepted & np.asarray(typed["value"].is_null())
    if count := (no_value & unstated).sum():
        assumptions.append(f"a row with no value and no status is no measurement ({count:,} left out).")
    if count := (no_value & is_ok & equals(typed["detail"], "")).sum():
        assumptions.append(f"a row that is ok but has no value passes with no measurement ({count:,}).")
    return accepted & ~(no_value & unstated)


def _settings(others: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """Offer the table's other columns, such as `threads`, to tell apart rows that differ only in them."""
    settings = {
        name: pc.replace_substring_regex(cells, r"^(-?\d+)[.,]00?$", r"\1")  # pandas writes 128 as 128.0
        for name, cells in others.items()
        if may_be_setting(name) and not any(map(looks_measured, cells.unique().to_pylist()))
    }
    if not settings:
        return {}
    joined = mapped(
        lambda *cells: canonical_params(dict(zip(settings, cells, strict=True))), settings.values()
    )
    return {"settings": joined.dictionary_encode()}


def _with_one_time_for_a_sitting(rows: pa.Table, counters: list[pa.Array]) -> pa.Table:
    """Scripts stamp each row as they measure it. A run lasts until a long pause, or until a result recurs."""
    if rows["run_time"].null_count or table.is_constant(rows["run_time"]):
        return rows
    runs = codes(rows[name] for name in table.RUN_KEY)
    results = codes([runs, *counters, *(rows[name] for name in (*table.DIMENSIONS, "metric", "settings"))])
    stamps = pd.DataFrame({"run": runs, "result": results, "time": rows["run_time"].cast(pa.int64())})
    once = stamps.drop_duplicates().sort_values("time")
    once["last_time"] = once.groupby("result")["time"].shift(fill_value=np.iinfo(np.int64).min)
    starts: dict[tuple[int, int], int] = {}
    current, start, latest = -1, 0, 0
    moments = once.groupby(["run", "time"])["last_time"].max().reset_index()
    for run, time, last_time in moments.to_numpy().tolist():
        if run != current or timedelta(microseconds=time - latest) > LONGEST_PAUSE or last_time >= start:
            current, start = run, time
        starts[run, time], latest = start, time
    times = [starts[stamp] for stamp in zip(runs.tolist(), stamps["time"].tolist(), strict=True)]
    return with_column(rows, "run_time", pa.array(times, table.TIME))


def _with_run_ids(rows: pa.Table) -> pa.Table:
    """A run with no id is named after its commit, and each later time of a commit is another run."""
    runs, run_of_row = distinct(rows[name] for name in ("run_time", "commit", "run_id"))
    first_time = {commit: time for time, commit, _ in sorted((run for run in runs if run[0]), reverse=True)}
    ids = [
        run_id
        or (f"{commit}@{time.isoformat()}".lstrip("@") if time and time != first_time[commit] else commit)
        for time, commit, run_id in runs
    ]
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


_CONVERTERS: dict[str, Callable[[str], Any]] = {
    "project": lambda cell: cell or table.DEFAULT_PROJECT,
    "commit": _identifier,
    "run_id": _identifier,
    "attempt": whole_number,
    "branch": branch_name,
    "trigger": trigger_name,
    "status": _status,
    "stage": _stage,
    "batch_size": whole_number,
}
