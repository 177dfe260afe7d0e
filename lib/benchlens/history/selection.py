"""The filters that every reading method takes."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, date, datetime
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from benchlens.errors import BenchlensError
from benchlens.metrics import split_unit
from benchlens.table import COLUMNS, SCHEMA, TIME


class ParamsWith(frozenset[tuple[str, str]]):
    """A filter on single keys of `params`. Values are held as text, so that 16 and "16" are one."""

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> Self:
        return cls((key, json.dumps(value, default=str).strip('"').lower()) for key, value in params.items())

    def allows(self, params: str) -> bool:
        return params.startswith("{") and self <= self.of(json.loads(params))


@dataclass(frozen=True)
class Selection:
    """Allowed values per column of the long table, and a range of commit times."""

    filters: tuple[tuple[str, tuple[Any, ...]], ...] = ()
    since: pd.Timestamp | None = None
    until: pd.Timestamp | None = None

    @classmethod
    def of(cls, /, since: Any = None, until: Any = None, **filters: Any) -> Self:
        """Read keywords as users give them: a value or a list of values, and None for no filter."""
        if unknown := [name for name in filters if name not in COLUMNS or name == "samples"]:
            known = ", ".join(name for name in COLUMNS if name != "samples")
            raise BenchlensError(f"Cannot filter by {unknown[0]!r}. Filters are since, until, {known}.")
        allowed = {name: _values(name, given) for name, given in filters.items() if given is not None}
        first = None if since is None else moment(since)
        return cls(
            tuple(sorted(allowed.items())), first, None if until is None else moment(until, whole_day=True)
        )

    def where(self, columns: Iterable[str]) -> dict[str, tuple[Any, ...]]:
        given = dict(self.filters)
        return {column: given[column] for column in columns if column in given}

    def get(self, column: str) -> tuple[Any, ...] | None:
        return dict(self.filters).get(column)

    def narrowed(self, filters: Mapping[str, Any]) -> Self:
        """Return this selection with these filters in place of its own on the same columns."""
        replaced = dict(self.filters) | dict(self.of(**filters).filters)
        return type(self)(tuple(sorted(replaced.items())), self.since, self.until)

    def without(self, *columns: str) -> Self:
        kept = tuple(item for item in self.filters if item[0] not in columns)
        return type(self)(kept, self.since, self.until)

    def at_any_time(self) -> Self:
        return type(self)(self.filters)

    def covers(self, time: datetime) -> bool:
        return (self.since is None or time >= self.since) and (self.until is None or time <= self.until)


EVERYTHING = Selection()


def _values(column: str, given: Any) -> tuple[Any, ...]:
    values = list(given) if pd.api.types.is_list_like(given) and not isinstance(given, Mapping) else [given]
    if column == "params":
        return tuple(ParamsWith.of(value) if isinstance(value, Mapping) else str(value) for value in values)
    kind = SCHEMA.field(column).type
    if kind == TIME:
        return tuple(map(moment, values))
    if kind == pa.string():
        return tuple(split_unit(str(value))[0] if column == "metric" else str(value) for value in values)
    try:
        return tuple(pa.array(map(float if column == "value" else int, values), kind).to_pylist())
    except (TypeError, ValueError, OverflowError):
        typed = ", ".join(repr(str(value)) for value in values)
        raise BenchlensError(f"The filter {column} takes numbers, not {typed}.") from None


def moment(given: Any, *, whole_day: bool = False) -> pd.Timestamp:
    try:
        time = pd.to_datetime(given if isinstance(given, date) else str(given), format="ISO8601", utc=True)
    except (ValueError, OverflowError):
        time = None
    if time is None or pd.isna(time) or not MINYEAR <= time.year <= MAXYEAR:
        raise BenchlensError(f"{given!r} is not a time. Write it as 2026-03-30 or 2026-03-30T08:00.")
    if whole_day and len(str(given)) <= len("2026-03-30"):
        return time.replace(hour=23, minute=59, second=59, microsecond=999_999)
    return time
