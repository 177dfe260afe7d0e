"""Numbers and times as people and spreadsheets write them.

A value with two meanings, such as 1,234, is read only when the rest of its file shows which one holds.
"""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from dateutil import parser as date_parser  # type: ignore[import-untyped, unused-ignore]

from benchlens import metrics
from benchlens.errors import BenchlensError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NO_VALUE = frozenset({"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"})

# The benchmark ran, and this is what it wrote in place of a number.
NO_NUMBER = re.compile(
    r"[-+]?(nan|inf|infinity)|#(div/0|num|value)!|(cuda )?(oom|out.of.memory)|timed?.?out|segfault|exception"
    r"|(fail|error|crash|kill|abort)(ed|ure)?",
    re.IGNORECASE,
)

_GROUP_GAP = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_WITH_UNIT = re.compile(r"([-+−]?[.,]?\d[\d.,']*(?:\s\d{3}[\d.,]*)*(?:[eE][-+]?\d+)?)\s*([^\d\s.,]\D*)")
_OTHER_SPACE = re.compile(r"[\u00a0\u2007\u202f]")
_TWO_MEANINGS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_DECIMAL = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d)")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_ISO_ADVICE = "write it as 2024-01-31 or 2024-01-31T18:00:00Z"


@dataclass(frozen=True)
class Numbers:
    """Reads the numbers of one file."""

    decimal: str | None = "."  # what the mark in 1.234 or 1,234 is taken for; None when unknown
    grouping: bool = False  # whether the other mark is then known to group thousands

    @classmethod
    def inferred_from(cls, cells: Iterable[str], delimiter: str = ",") -> "Numbers":
        readings = (_decimal_marks(_compact(cell)) for cell in cells)
        proven = {marks[0] for marks in readings if len(marks) == 1}
        if len(proven) == 1:
            mark = proven.pop()
            return cls(mark, grouping=mark != delimiter)
        # Semicolons come from the countries that write a thousand as 1.000.
        return cls(None if proven or delimiter == ";" else ".")

    def parse(self, cell: str) -> float | None:
        """Return the number, or None for a cell that says there is none."""
        text = _compact(cell)
        if text.lower() in NO_VALUE:
            return None
        marks = _decimal_marks(text)
        if not marks:
            raise BenchlensError(f"{quoted(cell)} is not a number")
        mark = self._choose(text) if _TWO_MEANINGS.fullmatch(text) else marks[0]
        number = float(text.replace("," if mark == "." else ".", "").replace(",", "."))
        if not math.isfinite(number):
            raise BenchlensError(f"{quoted(cell)} is too large")
        return number

    def result(self, cell: str) -> float | None:
        """Return a benchmark's result, which is NaN where it ran and gave no number."""
        return math.nan if NO_NUMBER.fullmatch(cell.strip()) else self.parse(cell)

    def _choose(self, text: str) -> str:
        if self.decimal and (self.grouping or self.decimal in text):
            return self.decimal
        whole, rest = re.split("[.,]", text)
        raise BenchlensError(
            f"{quoted(text)} can mean {whole}{rest} or {whole}.{rest}0; write whichever of those is right"
        )


@dataclass(frozen=True)
class Times:
    """Reads the times of one file. A time with no zone is in UTC."""

    day_first: bool | None = None

    @classmethod
    def inferred_from(cls, cells: Iterable[str]) -> "Times":
        dates = filter(None, (_DAY_AND_MONTH.search(cell) for cell in cells if not cell[:4].isdigit()))
        proven = {_day_is_first(date) for date in dates} - {None}
        return cls(proven.pop() if len(proven) == 1 else None)

    def parse(self, cell: str) -> datetime | None:
        text = cell.strip()
        if text.lower() in NO_VALUE:
            return None
        try:
            return in_utc(self._parse(text))
        except BenchlensError:
            raise
        except (ValueError, ArithmeticError):
            raise BenchlensError(f"{quoted(cell)} is not a time; {_ISO_ADVICE}") from None

    def _parse(self, text: str) -> datetime:
        if re.fullmatch(r"(?!(19|20)\d{6}(\d{6})?$)\d+([.,]\d+)?(e\+\d+)?", text):
            return _time_from_number(float(text.replace(",", ".")))
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        date = None if text[:4].isdigit() else _DAY_AND_MONTH.search(text)
        return _written_time(text, day_first=self._order(date) if date else False)

    def _order(self, date: re.Match[str]) -> bool:
        own = _day_is_first(date)
        day_first = self.day_first if own is None else own
        year_may_lead = date[2] == "-" and len(date[4]) == 2
        if year_may_lead or (day_first is None and int(date[1]) != int(date[3])):
            raise BenchlensError(f"{quoted(date[0])} does not say which part is the day; {_ISO_ADVICE}")
        return bool(day_first)


def number_and_unit(cell: str) -> tuple[str, str]:
    """Split `90 ms`. What follows `1.2k` is no unit, so that cell stays whole and is no number."""
    match = _WITH_UNIT.fullmatch(cell.strip())
    if match and (match[2] in ("%", "x", "×") or metrics.name_for_unit(match[2]) != "value"):
        return match[1], metrics.usual_spelling(match[2].strip("x×"))
    return cell, ""


def in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def whole_number(cell: str) -> int | None:
    """Return a batch size or an attempt. Producers write 0 for "unknown"."""
    text = _compact(cell)
    if _TWO_MEANINGS.fullmatch(text) and not text.endswith("000"):  # only one of them is whole
        text = re.sub("[.,]", "", text)
    number = Numbers(None).parse(text)
    if number and not (0 < number < 2**53 and number == int(number)):
        raise BenchlensError(f"{number:g} is not a positive whole number")
    return int(number) if number else None


def is_exactly_whole(number: float) -> bool:
    """Whether this is an id that pandas or a spreadsheet wrote as 1001.0, with no digit lost."""
    return number.is_integer() and 1000 <= number < 2**53


def plain_name(name: str) -> str:
    """Return one form of names that look the same: composed accents, and ordinary spaces."""
    return name if name.isascii() else _OTHER_SPACE.sub(" ", unicodedata.normalize("NFC", name))


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 60 else cell[:60] + "...")


def _compact(cell: str) -> str:
    return _GROUP_GAP.sub("", cell.strip().lstrip("'").replace("−", "-"))


def _decimal_marks(text: str) -> list[str]:
    return [mark for mark, pattern in _WITH_DECIMAL.items() if pattern.fullmatch(text)]


def _day_is_first(date: re.Match[str]) -> bool | None:
    if int(date[3]) > 12:
        return False
    return True if int(date[1]) > 12 or date[2] == "." else None


def _time_from_number(number: float) -> datetime:
    if 30_000 <= number < 80_000:  # a spreadsheet's count of days, 1982 to 2119
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / per_second < 1e10:
            return EPOCH + timedelta(seconds=number / per_second)
    raise ValueError(number)


def _written_time(text: str, *, day_first: bool) -> datetime:
    text = re.sub(r"(UTC|GMT)(?=[+-]\d)", "", text)  # dateutil would turn the sign of GMT+2 around
    readings: list[datetime] = [
        date_parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone_offset)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    ]
    if readings[0] != readings[1]:  # a missing year, month or day was filled in from the default
        raise ValueError(text)
    return readings[0]


def _zone_offset(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:  # CST and IST each name several zones
        raise ValueError(name)
    return offset
