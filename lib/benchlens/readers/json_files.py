"""JSON in any container (an array, an object, lines, a ClickHouse reply), sent to its shape's parser."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from benchlens import table
from benchlens.errors import BenchlensError
from benchlens.readers import evidence, executorch, inductor_files, v3
from benchlens.readers.limits import ROW_BYTES
from benchlens.readers.parsed import BadFileError, BadLine, NotResultsError, Parsed, Result
from benchlens.readers.records import Record, listed, mapping, text, unpacked
from benchlens.readers.table_files import Tables, plain_keys

# The formats of records besides v3: how to tell a record, and the results that it gives. Add a new one here.
_FORMATS: dict[str, tuple[Callable[[Record], bool], Callable[[Record], Iterable[Result]]]] = {
    executorch.APP_RESULTS: (executorch.is_from_app, executorch.app_results),
    "v2 records": (executorch.is_v2, executorch.v2_results),
    "plan": (executorch.is_plan, executorch.plan_results),
}
_HUD_KEYS = {"granularity_bucket", "groupInfo", "group_info", "total_raw_rows", "event_time"}
_SHARED = (*table.RUN, *table.SERIES, "date", "timestamp")  # by all the records that an object holds
_INDENTED = re.compile(r"\s*[\[{][\s{]*\n")
_BYTES_FOR_A_TOKEN = 55  # measured: a quarter of what a key or a value takes, as an Allowance counts
_DECODER = json.JSONDecoder()
_NOT_SPACE = re.compile(r"\S")

# A record's line, its place such as "record 3: " where the line does not tell it, and the record itself.
_Located = tuple[int | None, str, Record]


def object_bytes(content: str) -> int:
    """As Python objects, records take far more memory than their rows will, but only until those are made."""
    return len(content) + _BYTES_FOR_A_TOKEN * (content.count(":") + content.count(","))


def parse(content: str, name: str, tables: Tables, overrides: Mapping[str, str]) -> Parsed:
    tables.allowance.check(len(content) + ROW_BYTES * content.count("\n{"))
    if regular := tables.parse_regular_lines(content):
        return regular
    tables.allowance.check(object_bytes(content))
    bad_lines: list[BadLine] = []
    found = [located for line, value in _values(content, bad_lines) for located in _records(line, value)]
    _refuse_known_shapes(first := found[0][2] if found else {})
    if len(found) == 1 and (inner := _unwrapped(first, tables)):
        found = _records(None, inner)
    records = [record for _, _, record in found]
    headers = {tuple(plain_keys(record)) for record in records[:100]}
    format = "" if any(map(tables.is_long, headers)) else next(filter(None, map(_format_of, records)), "")
    if format:
        parsed = _parse_records(found, Parsed(format), name, overrides)
    elif any(map(tables.has_model, headers)):
        parsed = tables.parse_records(records, lambda row, why: BadLine(found[row][0], found[row][1] + why))
    elif any({"benchmark", "workflow_id", "metric"} & record.keys() for record in records):
        raise BadFileError("no record holds a metric with a value")
    elif bad_lines:
        raise BadFileError(bad_lines[0].reason, bad_lines[0].line)
    else:
        raise tables.why_not_results(records[0] if records else ())
    parsed.bad_lines += bad_lines
    return parsed


def _values(content: str, bad_lines: list[BadLine]) -> list[tuple[int | None, Any]]:
    """Return the top-level values, each with its line."""
    if content.startswith("["):
        with suppress(msgspec.DecodeError):  # it is much faster, but takes one value only, and no NaN
            return [(None if "\n" in content.rstrip() else 1, msgspec.json.decode(content))]
    try:
        return _documents(content)
    except json.JSONDecodeError as error:
        if _INDENTED.match(content) or content.split("\n", 1)[0].rstrip().endswith(","):
            raise BadFileError(_syntax(error), error.lineno) from None
    values: list[tuple[int | None, Any]] = []
    for number, line in enumerate(content.split("\n"), 1):
        try:
            values += [(number, value) for _, value in _documents(line.lstrip("\ufeff"))]
        except json.JSONDecodeError as error:
            bad_lines.append(BadLine(number, _syntax(error)))
    return values


def _documents(content: str) -> list[tuple[int | None, Any]]:
    documents: list[tuple[int | None, Any]] = []
    line, position = 1, 0
    while start := _NOT_SPACE.search(content, position):
        line += content.count("\n", position, start.start())
        value, position = _DECODER.raw_decode(content, start.start())
        spanned = content.count("\n", start.start(), position)
        documents.append((None if spanned and isinstance(value, list) else line, value))
        line += spanned
    return documents


def _syntax(error: json.JSONDecodeError) -> str:
    return f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}"


def _records(line: int | None, value: Any) -> list[_Located]:
    if isinstance(value, dict) and "meta" in value and isinstance(value.get("data"), list):
        columns = [text(mapping(column).get("name")) for column in listed(value["meta"])]
        line, value = None, [mapping(row, columns) for row in value["data"]]  # ClickHouse's FORMAT JSON
    if not isinstance(value, list):
        return [(line, "", mapping(value))]
    flat = [item for items in value for item in listed(items) or [None]]  # `jq -s` makes an array of arrays
    return [(line, f"record {index}: ", mapping(item)) for index, item in enumerate(flat, 1)]


def _unwrapped(outer: Record, tables: Tables) -> list[Record]:
    """Return the records that an object holds under its keys, with what it says of all, such as a commit."""
    keys = plain_keys(outer)
    is_result = bool(_format_of(outer)) or ("model" in keys and tables.is_header(keys))
    if is_result or {"metric", "workflow_id"} & outer.keys():
        return []
    shared = {key: outer[key] for key, name in zip(keys, tables.names(keys), strict=True) if name in _SHARED}
    lists = ([shared | mapping(item) for item in own] for own in outer.values() if isinstance(own, list))
    found = [own for own in lists if own and own[0] != shared]
    known = [own for own in found if _format_of(own[0]) or tables.is_header(list(own[0]))]
    return [record for own in known or found[:1] for record in own]


def _refuse_known_shapes(record: Record) -> None:
    keys = record.keys()
    if (keys | mapping(record.get("data")).keys()) & _HUD_KEYS or keys == {"private", "public"}:
        raise BadFileError("a reply of the HUD's API, which is not read; use the v3 records behind it")
    if "throughput_mean" in keys:
        raise BadFileError("the CUDA summary, which is not read; benchmark_results_v3.json holds its numbers")
    if keys & {"git_job_name", "s3_url"}:
        raise NotResultsError("a device farm's list of artifacts")
    if {"git_sha", "num_runs"} <= keys:
        raise NotResultsError("the CUDA benchmark's metadata")


def _format_of(record: Record) -> str:
    if isinstance(unpacked(record.get("metric")), dict | list):
        return v3.FORMAT
    return next((name for name, (is_one, _) in _FORMATS.items() if is_one(record)), "")


def _parse_records(found: list[_Located], parsed: Parsed, name: str, overrides: Mapping[str, str]) -> Parsed:
    harness, why = inductor_files.InductorRecords(name, overrides), evidence.RecordEvidence(name)
    results: list[Result] = []
    for line, place, record in found:
        try:
            if not (format := _format_of(record)):
                raise BenchlensError("the record holds no metric")
            if format != v3.FORMAT:
                results += list(_FORMATS[format][1](record))
            elif (whole := v3.V3Record.of(record)).producer == inductor_files.PRODUCER:
                if not why.is_phase(whole):
                    harness.add(whole, line)
                why.add_harness(whole)
            else:
                results.append(v3.result_of(whole))
                why.add_result(whole, results[-1])
        except BenchlensError as error:
            parsed.bad_lines.append(BadLine(line, f"{place}{error}", text(record.get("head_sha"))))
    parsed.results = v3.without_void_results(executorch.apply_load_status(results), parsed.assumptions)
    harness.finish(parsed)
    parsed.evidence = why.pieces()
    return parsed
