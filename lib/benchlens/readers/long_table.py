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
from benchlens.groups import Codes, Flags, codes, contiguous, distinct, equals, medians, with_column
from benchlens.readers import params, records, typed_values
from benchlens.readers.facts import branch_name, trigger_name
from benchlens.readers.parsed import BadLine, Parsed, column_of, rows_of, usual_unit, without_filler
from benchlens.readers.typed_values import NO_NUMBER, Numbers, Times, plain_name, quoted, whole_number
from benchlens.status_codes import OK_WORDS

FORMAT = "long table"
LONGEST_PAUSE = timedelta(hours=12)  # within one run

_TIME_NAMES = ("run_time", "timestamp", "date", "time")
_TEXT = {field.name for field in table.SCHEMA if field.type == pa.string()}
_STATUSES = {
    **dict.fromkeys(["", "skip", "skipped"], ""),
    **dict.fromkeys([*OK_WORDS, "done", "completed", "succeeded"], table.OK),
    "planned": table.PLANNED,
}
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d([.,]\d+)?E\+\d+")

Locate = Callable[[int, str], BadLine]  # tells where in its file a row is, with the reason why it is refused


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if pa.types.is_nested(column.type):
        column = pa.array(None if one is None else json.dumps(one, default=str) for one in column.to_pylist())
    return contiguous(column).cast(pa.string()).fill_null("")


class _Columns(dict[str, pa.Array]):
    """A file's columns, which become the long table's in place. An absent one reads as empty."""

    def __init__(self, rows: pa.Table) -> None:
        super().__init__((name, contiguous(rows[name])) for name in rows.column_names)
        self.length, self.problems = len(rows), dict[int, str]()  # the first one of each row

    def text(self, name: str) -> pa.Array:
        return as_text(self[name]) if name in self else pa.repeat("", self.length)

    def lacks(self, name: str) -> Flags:
        return equals(self.text(name), "")

    def refuse(self, rows: Flags | pa.Array, reason: str) -> None:
        self.problems = dict.fromkeys(np.flatnonzero(rows).tolist(), reason) | self.problems

    def converted(self, name: str, convert: Callable[[str], Any], into: str = "") -> pa.Array:
        """Return a column as the long table's `into`. `convert` sees each cell once, and may refuse it."""
        cells, cell_of_row = distinct([self.text(name)])
        values, reasons = [], {}
        for index, (cell,) in enumerate(cells):
            try:
                values.append(convert(cell))
            except BenchlensError as error:
                values.append(convert(""))
                reasons[index] = f"{name}: {error}"
        for row in np.flatnonzero(np.isin(cell_of_row, list(reasons))).tolist():
            self.problems.setdefault(row, reasons[cell_of_row[row]])
        return column_of(into or name, values, cell_of_row)

    def times(self, name: str) -> pa.Array:
        if name in self and pa.types.is_timestamp(self[name].type):
            return self[name].cast(table.TIME, safe=False)
        style = Times.inferred_from(self.text(name).unique().to_pylist())
        return self.converted(name, style.parse, "run_time")


def parse(given: pa.Table, lines: Codes, delimiter: str, locate: Locate, parsed: Parsed) -> None:
    """Add the rows that fit to `parsed`. `lines` has the line of each row: a wide table's gives several."""
    columns = _Columns(given)
    has_clock_column = _join_date_and_time(columns)
    time_name = next((name for name in _TIME_NAMES if name in columns), "run_time")
    others = [name for name in columns if name not in (*table.COLUMNS, time_name)]
    others = [name for name in others if not columns.lacks(name).all()]
    counters = [columns.text(name) for name in others if params.is_counter(name)]
    if foreign := ", ".join(quoted(name) for name in others if not params.is_counter(name)):
        parsed.assumptions.append(f"these columns are not the long table's: {foreign}.")
    parsed.is_export = columns.keys() >= set(table.COLUMNS) and not others

    own = {"settings": _settings(columns, others), "line": pa.array(lines)}
    cell_units = _read_values(columns, delimiter)
    columns["samples"] = _read_samples(columns)
    if parsed.is_export:
        columns["value"] = pc.if_else(pc.is_finite(columns["value"]), columns["value"], None)
    else:
        _read_as_people_write(columns, cell_units)
    columns["commit_time"] = columns.times("commit_time")
    columns["run_time"] = pc.coalesce(columns.times(time_name), columns["commit_time"])
    columns |= {name: columns.converted(name, convert) for name, convert in _CONVERTERS.items()}
    kept = _kept_rows(columns, parsed.assumptions)
    own |= {name: columns.text(name) if name in _TEXT else columns[name] for name in table.COLUMNS}
    rows = rows_of(len(given), own) if kept.all() else rows_of(len(given), own).filter(kept)
    if len(rows) and not parsed.is_export:
        if has_clock_column or equals(rows["commit"], "").all():
            rows = _with_one_time_for_a_sitting(rows, [cells.filter(kept) for cells in counters])
        rows = without_filler(_with_run_ids(rows), parsed.assumptions)
    parsed.tables = [rows] if len(rows) else []
    for line, row in sorted({int(lines[row]): row for row in columns.problems}.items()):
        commit = columns["commit"][row].as_py()
        parsed.bad_lines.append(locate(line, columns.problems[row])._replace(commit=commit))


def _join_date_and_time(columns: _Columns) -> bool:
    """Make one `date` of a column of days and one of times of day. Return whether there were such."""
    if not columns.keys() >= {"date", "time"}:
        return False
    if is_clock := pc.all(pc.match_substring_regex(columns.text("time"), r"^(\d\d?:\d\d.*)?$")).as_py():
        day = pc.replace_substring_regex(columns.text("date"), r"[ T]00:00(:00(\.0+)?)?$", "")  # Excel's
        joined = pc.binary_join_element_wise(day, as_text(columns.pop("time")), " ")
        columns["date"] = pc.if_else(equals(day, ""), "", joined)
    return bool(is_clock)


def _read_values(columns: _Columns, delimiter: str) -> pa.Array:
    """Read `value`, which is not finite where a benchmark gave no number. Return the unit in each cell."""
    cells = columns["value"]
    if not (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)):
        cells = pc.if_else(columns.lacks("value"), None, as_text(cells))
    with suppress(pa.ArrowInvalid):
        if delimiter != ";":  # where 1.234 may be a thousand
            columns["value"] = cells.cast(pa.float64(), safe=False)
            return pa.repeat("", columns.length)
    if pc.any(is_list := pc.starts_with(as_text(cells), "[")).as_py():
        columns["samples"] = pc.if_else(is_list, cells, columns.text("samples"))
        columns["value"] = cells = pc.if_else(is_list, "", cells)
    split = {cell: typed_values.number_and_unit(cell) for cell in ["", *cells.unique().drop_null().tolist()]}
    style = Numbers.inferred_from((number for number, _ in split.values()), delimiter)
    units = columns.converted("value", lambda cell: split[cell][1], "unit")
    columns["value"] = columns.converted("value", lambda cell: style.result(split[cell][0]))
    return units


def _read_samples(columns: _Columns) -> pa.Array:
    """Read lists of repeats. A bare number is none: other tables count their samples in this column."""
    given, kind = columns.get("samples"), table.SCHEMA.field("samples").type
    if given is not None and given.type == kind and np.isfinite(np.asarray(given.flatten())).all():
        return given.cast(kind)
    items = re.compile(r"[^\s,;\[\]\"']+").findall
    return columns.converted("samples", lambda one: records.numbers(items(one)) if one[:1] == "[" else None)


def _read_as_people_write(columns: _Columns, cell_units: pa.Array) -> None:
    """Make names plain, give each failure a stage and a detail, and bring each metric to one unit."""
    failed = equals(columns.converted("status", _status), table.FAILED)
    word = columns.converted("status", lambda cell: "" if cell.lower() == table.FAILED else cell)
    for name, usual in (("stage", table.Stage.PERFORMANCE), ("detail", word)):
        columns[name] = pc.if_else(failed & columns.lacks(name), usual, columns.text(name))
    for name in columns.keys() & table.DIMENSIONS:
        columns[name] = columns.converted(name, _params if name == "params" else records.text)
    # `900 ms` and `1.1 s` get the unit that the table states, or else that of the first cell.
    kinds, kind_of_row = distinct([columns.text("metric"), columns.text("unit"), cell_units])
    seen, names, units, factors, disagree = defaultdict[str, list[str]](list), [], [], [], []
    for written, in_column, own in kinds:
        name, in_name = metrics.split_unit(plain_name(written))
        names.append(name := name.strip() if "metric" in columns else metrics.name_for_unit(in_column))
        seen[name].append(own)
        alike = (one for one in seen[name] if one and own and metrics.unit_factor(own, one))
        unit = metrics.usual_spelling(in_column or in_name) or next(alike, "")
        units.append(unit or usual_unit(name))
        factors.append(metrics.unit_factor(own, unit))
        disagree.append(metrics.usual_spelling(in_name) not in ("", unit))
    factor, is_at_odds = column_of("value", factors, kind_of_row), np.array(disagree, bool)[kind_of_row]
    columns.refuse(is_at_odds, "the unit in the metric's name is not that of the unit column")
    columns.refuse(factor.is_null(), "the unit in the cell cannot be converted to that of its column")
    columns["metric"] = column_of("metric", names, kind_of_row)
    columns["unit"] = column_of("unit", units, kind_of_row)
    columns["value"] = pc.multiply(pc.coalesce(columns["value"], medians(columns["samples"])), factor)


def _kept_rows(columns: _Columns, assumptions: list[str]) -> Flags:
    """Refuse the rows that lack a name, leave out those that say nothing, and call the others ok."""
    unstated, is_ok = columns.lacks("status"), equals(columns["status"], table.OK)
    columns["status"] = pc.if_else(unstated, table.OK, columns["status"])
    columns.refuse(columns.lacks("commit") & ~columns.lacks("commit").all(), "the commit is empty")
    columns.refuse(columns.lacks("model"), "the model is empty")
    columns.refuse(columns.lacks("metric") & (is_ok | unstated), "the metric is empty")
    accepted: Flags = ~np.isin(np.arange(columns.length), list(columns.problems))
    no_value: Flags = accepted & np.asarray(columns["value"].is_null())
    if count := (no_value & unstated).sum():
        assumptions.append(f"a row with no value and no status is no measurement ({count:,} left out).")
    if count := (no_value & is_ok & columns.lacks("detail")).sum():
        assumptions.append(f"a row that is ok but has no value passes with no measurement ({count:,}).")
    return accepted & ~(no_value & unstated)


def _settings(columns: _Columns, others: list[str]) -> pa.Array:
    """Offer the table's other columns, such as `threads`, to tell apart rows that differ only in them."""
    settings = {  # pandas writes 128 as 128.0
        name: pc.replace_substring_regex(columns.text(name), r"^(-?\d+)[.,]00?$", r"\1")
        for name in filter(params.may_be_setting, others)
        if not any(map(params.looks_measured, columns.text(name).unique().to_pylist()))
    }
    found, place_of_row = distinct(settings.values()) if settings else ([()], np.zeros(columns.length, int))
    written = [params.canonical_params(dict(zip(settings, cells, strict=True))) for cells in found]
    return column_of("settings", written, place_of_row)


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
    with suppress(ValueError):
        given = json.loads(cell or "{}", parse_float=lambda text: params.plain_number(float(text)))
        if isinstance(given, dict):
            return params.canonical_params(given)
    return params.canonical_params({"params": cell})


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
