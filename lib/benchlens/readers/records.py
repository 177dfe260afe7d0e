"""Lenient access to JSON records, whose producers disagree on every type."""

import json
import math
from collections.abc import Sequence
from typing import Any

from benchlens.errors import BenchlensError
from benchlens.readers.facts import Stated, branch_name
from benchlens.readers.spelling import Numbers, Times, quoted, whole_number

Record = dict[str, Any]


def text(value: Any) -> str:
    """Return a scalar as text, and "" for anything else."""
    if value is None or isinstance(value, dict | list):
        return ""
    return str(value).strip().encode(errors="replace").decode()  # JSON can hold half a surrogate pair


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
    value = unpacked(value)
    if isinstance(value, list):
        return dict(zip(fields, value, strict=False))
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    value = unpacked(value)
    return value if isinstance(value, list) else [] if value is None else [value]


def number(value: Any) -> float | None:
    """Return a finite number, or None where there is none."""
    if isinstance(value, dict | list):
        raise BenchlensError(f"{quoted(json.dumps(value))} is not a number")
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return float(value) if isinstance(value, bool) else Numbers().parse(text(value))


def numbers(value: Any) -> list[float]:
    return [found for found in map(number, listed(value)) if found is not None]


def required(value: Any, what: str) -> str:
    if found := text(value):
        return found
    raise BenchlensError(f"the record names no {what}")


def run_of(record: Record, extra: Record | None = None) -> Stated:
    """Return the run that the uploader, or the CUDA benchmark in its `extra_info`, wrote down."""
    extra = extra or {}
    return Stated(
        commit=text(record.get("head_sha")) or text(extra.get("git_sha")),
        run_id=_given(record.get("workflow_id")) or _given(extra.get("workflow_run_id")),
        attempt=whole_number(text(record.get("run_attempt"))),
        branch=branch_name(text(record.get("head_branch"))),
        time=Times().parse(_given(record.get("timestamp"))),
    )


def _given(value: Any) -> str:
    return "" if text(value) == "0" else text(value)  # ClickHouse exports an absent integer as 0
