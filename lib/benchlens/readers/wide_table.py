"""Tell what the columns of someone's own table mean. One that has a column for each metric is made long."""

import re
from collections.abc import Collection, Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchlens import metrics, table
from benchlens.readers.groups import Codes
from benchlens.readers.params import looks_measured
from benchlens.readers.parsed import BadFileError, NotResultsError
from benchlens.readers.sheets import column_name
from benchlens.readers.typed_values import NO_NUMBER, number_and_unit, quoted

ColumnMap = Mapping[str, str]  # a file's own name for a column -> the long table's, or a metric's

_OTHER_NAMES = {
    "model": ("model_name", "benchmark", "benchmark_name", "test", "test_name", "name"),
    "commit": ("commit_hash", "commit_id", "commit_sha", "git_commit", "git_sha", "sha"),
}
_OF_A_PROFILE = {"calls", "#_of_calls", "instances", "percentage_(%)"}  # whose names are operators
_TIME_OR_METRIC = ("time", "run_time")
_SECONDS = re.compile(r"\d{1,8}([.,]\d+)?(e-\d+)?", re.IGNORECASE)  # too few to be a Unix time
_RESULT = re.compile(rf"\[?[-+]?([\d\s.,']|e[-+]?\d)*\]?|{NO_NUMBER.pattern}", re.IGNORECASE)  # not a date
_UNIT_AT_THE_END = re.compile(r".*_([nuµμm]?s|sec|seconds|[kmg]i?b|bytes)")


def standard_names(names: Iterable[str], mapped: ColumnMap) -> list[str]:
    """Return the names as the user mapped them, and with the long table's word for a `name` or a `sha`."""
    found = _renamed(names, mapped)
    for name, others in _OTHER_NAMES.items() if _OF_A_PROFILE.isdisjoint(found) else ():
        if name not in found and (other := next((one for one in others if one in found), None)):
            found[found.index(other)] = name
    return found


def is_long(names: Collection[str]) -> bool:
    return "model" in names and "value" in names and ("metric" in names or "unit" in names)


def names_a_metric(name: str) -> bool:
    metric, unit = metrics.split_unit(_metric_name(name))
    return bool(unit or metric in metrics.METRICS or metrics.inferred_metric(metric).better)


def why_not_results(own_names: Iterable[str], mapped: ColumnMap) -> Exception:
    """Return what to say of a table whose columns cannot be told. One that comes close may hide results."""
    names = list(filter(None, map(column_name, own_names)))
    found = ", ".join(map(quoted, names[:12])) + (", ..." if len(names) > 12 else "")
    reason = (
        f"its columns ({found or 'none'}) are not those of results: a table needs model, and either "
        "metric and value or a column for each metric; map yours, as in --column 'YOURS=model' or "
        "--column 'YOURS=latency(ms)'"
    )
    is_close = len({"commit", "model", "metric", "value"}.intersection(_renamed(names, mapped))) >= 2
    return BadFileError(reason) if is_close else NotResultsError(reason)


def metric_columns(cells: Mapping[str, pa.Array], mapped: ColumnMap) -> list[str]:
    """Return the columns that are metrics by their name or unit, and beside those any that were measured."""
    chosen, plain, measured = set(map(column_name, mapped.values())), [], []
    for name in cells:
        if name in table.COLUMNS and name not in ("value", *_TIME_OR_METRIC):
            continue
        distinct = cells[name].slice(0, 10_000).unique().to_pylist()
        numbers, units = zip(*map(number_and_unit, distinct or [""]), strict=True)
        filled = [number for number in numbers if number] or [""]
        is_result = _SECONDS if name in _TIME_OR_METRIC else _RESULT
        is_plain = name in chosen or (names_a_metric(name) and any(map(is_result.fullmatch, filled)))
        if is_plain or any(metrics.name_for_unit(unit) in ("time", "throughput") for unit in units):
            plain.append(name)
        elif list(numbers) != distinct or any(map(looks_measured, distinct)):
            measured.append(name)
    return plain and plain + measured


def unpivoted(cells: Mapping[str, pa.Array], names: list[str]) -> tuple[pa.Table, Codes]:
    """Return a row for each filled cell of these columns, and the row that each came from."""
    filled = np.stack([np.asarray(pc.not_equal(cells[name], "")) for name in names], axis=1)
    filled[:, 0] |= ~filled.any(axis=1)  # a line with no number may still tell of a failure
    row, column = np.nonzero(filled)
    values = pa.concat_arrays([cells[name] for name in names]).take(column * len(filled) + row)
    shared = cells.keys() - {*names, "samples", "unit" if len(names) > 1 else ""}
    long = {"unit": pa.array(map(_unit_at_the_end, names)).take(column)}
    long |= {name: own.take(row) for name, own in cells.items() if name in shared}
    return pa.table(long | {"metric": pa.array(map(_metric_name, names)).take(column), "value": values}), row


def _renamed(names: Iterable[str], mapped: ColumnMap) -> list[str]:
    wanted = {column_name(own): column_name(name) for own, name in mapped.items()}
    return [wanted.get(name, name) for name in map(column_name, names)]


def _metric_name(column: str) -> str:
    return re.sub(r"_*[(\[\uff08](.+)[)\]\uff09]$", r"(\1)", column)


def _unit_at_the_end(column: str) -> str:
    """Return the `ms` of `median_ms`, but not the `s` of `tokens_per_s`."""
    match = _UNIT_AT_THE_END.fullmatch(column)
    return match[1] if match and metrics.inferred_metric(column).better == "lower" else ""
