"""Lenient access to JSON records, whose producers disagree on every type."""

import json
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from benchlens.errors import BenchlensError
from benchlens.readers.facts import Stated, branch_name
from benchlens.readers.typed_values import Numbers, Times, is_exactly_whole, plain_name, quoted, whole_number

Record = dict[str, Any]


def text(value: Any) -> str:
    """Return a scalar as text, and "" for anything else."""
    if isinstance(value, str) and value.isascii():
        return value.strip()
    if value is None or isinstance(value, (dict, list)):
        return ""
    if isinstance(value, float) and is_exactly_whole(value):
        return str(int(value))
    # JSON can hold half a surrogate pair.
    return plain_name(str(value).strip().encode(errors="replace").decode())


def unpacked(value: Any) -> Any:
    """Return the object or list that a string holds, as ClickHouse stores nested values."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return json.loads(value)
        except ValueError:
            return value
    return value


def mapping(value: Any, fields: Sequence[str] = ()) -> Record:
    """Return an object. With `fields`, a list is a ClickHouse tuple that was exported by position."""
    if isinstance(value, dict):
        return value
    value = unpacked(value)
    if isinstance(value, list):
        return dict(zip(fields, value, strict=False))
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    value = unpacked(value)
    return value if isinstance(value, list) else [] if value is None else [value]


def number(value: Any) -> float | None:
    """Return a finite number, or None where there is none."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict | list):
        raise BenchlensError(f"{quoted(json.dumps(value))} is not a number")
    return float(value) if isinstance(value, int) and abs(value) < 2**63 else Numbers().parse(text(value))


def numbers(value: Any) -> list[float]:
    return [found for found in map(number, listed(value)) if found is not None]


def result_values(value: Any) -> list[float]:
    """Return a benchmark's results, of which a failed one is not finite. Strict JSON writes NaN as null."""
    return [one if type(one) is float else _result_value(one) for one in listed(value)]


def _result_value(value: Any) -> float:
    found = Numbers().result(value) if isinstance(value, str) else number(value)
    return math.nan if found is None else found


def required(value: Any, what: str) -> str:
    if found := text(value):
        return found
    raise BenchlensError(f"the record names no {what}")


def run_of(record: Record, extra: Record | None = None) -> Stated:
    """Return the run that the uploader, or the CUDA benchmark in its `extra_info`, wrote down."""
    extra = extra or {}
    return _stated(
        text(record.get("head_sha")) or text(extra.get("git_sha")),
        _given(record.get("workflow_id")) or _given(extra.get("workflow_run_id")),
        text(record.get("run_attempt")),
        text(record.get("head_branch")),
        _given(record.get("timestamp")),
    )


@lru_cache(maxsize=256)  # the records of a file nearly all say the same
def _stated(commit: str, run_id: str, attempt: str, branch: str, time: str) -> Stated:
    return Stated(commit, run_id, whole_number(attempt), branch_name(branch), Times().parse(time))


def _given(value: Any) -> str:
    return "" if (given := text(value)) == "0" else given  # ClickHouse exports an absent integer as 0
