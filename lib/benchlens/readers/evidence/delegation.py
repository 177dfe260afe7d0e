"""What ExecuTorch says about its delegates: an ETDump, the Inspector's table, the export log, the .pte."""

import io
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from statistics import median
from typing import ClassVar, NamedTuple

import pandas as pd

from benchlens.evidence import Evidence
from benchlens.readers.entries import Entry
from benchlens.readers.evidence.traces import OperatorTotal, Trace
from benchlens.readers.limits import MAX_FILE_BYTES
from benchlens.readers.parsed import BadFileError, Parsed, RowOrigin
from benchlens.text import decode

DELEGATE_CALL = "DELEGATE_CALL"

_WHOLE_RUN, _PORTABLE = "Method::execute", re.compile(r"native_call_(.+?)(\.\w*out\w*)?")
# A night has hundreds of these results, and their name spares opening them twice.
_OF_THE_HARNESS = re.compile(r"_(training|inference)_\w+_(performance|accuracy)\.csv$")
_MS_PER_UNIT = {"ns": 1e-6, "us": 1e-3, "ms": 1.0, "s": 1e3}
_SUMMARY_HEADER = b"occurrences_in_non_delegated_graphs"
_SUMMARY_ROW = re.compile(r"([A-Za-z_][\w.]*)[ │|]+(\d+)[ │|]+(\d+)[ │|\r]*$", re.MULTILINE)


class Profile(Trace, frozen=True):
    """The median run of a program. The calls of delegates are one operator, with their events beneath it."""

    stored_as: ClassVar[str] = "etdumps"

    backend: str = ""
    delegated: str = ""  # all that the file says about the work inside the delegates


class Partition(Evidence, frozen=True):
    stored_as: ClassVar[str] = "partitions"
    of_any_device: ClassVar[bool] = True

    nodes: dict[str, tuple[int, int]]  # for each operator, those inside a delegate and those outside


class Program(Evidence, frozen=True):
    stored_as: ClassVar[str] = "programs"
    of_any_device: ClassVar[bool] = True

    size: int


class _Span(NamedTuple):
    name: str
    ms: float
    in_delegate: bool


def is_profile(entry: Entry) -> bool:
    if entry.suffix in (".tsv", ".csv") and not _OF_THE_HARNESS.search(entry.base_name):
        return b"event_block_name" in entry.head()[:200].replace(b"\0", b"")
    return entry.suffix in (".etdump", ".etdp") or (entry.suffix == ".bin" and b"ED00" in entry.head()[:12])


def parse_profile(entry: Entry) -> Parsed:
    return _parsed("ExecuTorch profile", read(entry))


def read(entry: Entry) -> Profile:
    data = entry.content(MAX_FILE_BYTES)
    if entry.suffix in (".tsv", ".csv"):
        return _from_table(decode(data), entry.name)
    try:
        return _profile(list(_runs(data)), entry.name)
    except (struct.error, UnicodeError):
        raise BadFileError("the ETDump is damaged or cut short") from None


def is_program(entry: Entry) -> bool:
    return entry.suffix == ".pte"


def parse_program(entry: Entry) -> Parsed:
    if entry.head()[4:6] != b"ET":
        raise BadFileError("not an ExecuTorch program")
    return _parsed("ExecuTorch program", Program(entry.stated_size(), source=entry.name, config={}))


def in_log(log: bytes, source: str) -> list[tuple[RowOrigin, Evidence]]:
    """Return the last table of `get_delegation_info` in an export's log, which stays a log."""
    if (start := log.rfind(_SUMMARY_HEADER)) < 0:
        return []
    table, found_end, _ = decode(log[start : start + 500_000]).partition(" Total ")
    nodes = {
        re.sub(r"^aten[_.]|[_.](default|Tensor\w*|Scalar|dim\w*|int)$", "", name): (int(inside), int(outside))
        for name, inside, outside in _SUMMARY_ROW.findall(table)
    }
    return _parsed("", Partition(nodes, source=source, config={})).evidence if nodes and found_end else []


def _parsed(kind: str, piece: Evidence) -> Parsed:
    return Parsed(kind, evidence=[(RowOrigin(piece.source, ""), piece)])


def _profile(runs: list[list[_Span]], source: str, backend: str = "", delegated: str = "") -> Profile:
    """Totals and `OPERATOR_CALL` repeat the time of other events, and are no operators."""
    runs = [run for run in runs if any(span.name == _WHOLE_RUN and not span.in_delegate for span in run)]
    if not runs:
        raise BadFileError("it has no timed run; build the runner with EXECUTORCH_ENABLE_EVENT_TRACER")
    times: dict[tuple[str, bool], list[list[float]]] = defaultdict(lambda: [[] for _ in runs])
    for number, run in enumerate(runs):
        for span in run:
            times[re.sub(r" #\d+$", "", span.name), span.in_delegate][number].append(span.ms)
    totals = {
        key: OperatorTotal(key[0], False, median(map(len, own)), round(median(map(sum, own)), 6))
        for key, own in times.items()
    }
    inside = [total for (_, in_delegate), total in totals.items() if in_delegate]
    operators = [
        OperatorTotal(match[1], False, total.calls, total.own_ms)
        for total in totals.values()
        if (match := _PORTABLE.fullmatch(total.name))
    ]
    time = {"delegates": 0.0, "operators": sum(one.own_ms for one in operators)}
    if call := totals.get((DELEGATE_CALL, False)):
        in_its_unit = sum(one.own_ms for one in inside) <= 1.5 * call.own_ms  # QNN counts cycles
        operators.append(OperatorTotal(call.name, False, call.calls, call.own_ms, inside * in_its_unit))
        time["delegates"] = call.own_ms
    time["outside operators"] = max(totals[_WHOLE_RUN, False].own_ms - sum(time.values()), 0.0)
    delegated += " ".join(one.name for one in inside)
    return Profile(1, {}, "", operators, time, {}, backend, delegated, source=source, config={})


def _from_table(text: str, source: str) -> Profile:
    table = pd.read_csv(io.StringIO(text), sep="\t" if "\t" in text[:200] else ",", dtype=str).fillna("")
    unit = next((unit for unit in _MS_PER_UNIT if f"p50 ({unit})" in table), None)
    if unit is None or "event_name" not in table:
        raise BadFileError("the Inspector's table needs the columns event_name and p50, in a unit of time")
    rows = table.to_dict("records")
    spans = [
        _Span(
            row["event_name"],
            float(row[f"p50 ({unit})"] or 0) * _MS_PER_UNIT[unit],
            row.get("is_delegated_op", "").lower() == "true" and row["event_name"] != DELEGATE_CALL,
        )
        for row in rows
    ]
    calls = [row for row in rows if row["event_name"] == DELEGATE_CALL]
    backends = " and ".join(dict.fromkeys(filter(None, (row.get("delegate_backend_name") for row in calls))))
    return _profile([spans], source, backends, " ".join(row.get("op_types", "") for row in calls))


def _runs(data: bytes) -> Iterator[list[_Span]]:
    """Walk the FlatBuffer. The numbers are the slots of fields in ExecuTorch's etdump_schema_flatcc.fbs."""

    def number(form: str, at: int | None, default: int = 0) -> int:
        return default if at is None else int(struct.unpack_from(f"<{form}", data, at)[0])

    def field(table: int, slot: int) -> int | None:
        slots, at = table - number("i", table), 4 + 2 * slot
        offset = number("H", slots + at) if at < number("H", slots) else 0
        return table + offset if offset else None

    def target(at: int) -> int:
        return at + number("I", at)

    def tables(at: int | None) -> Iterator[int]:
        start = target(at) + 4 if at else 0
        return map(target, range(start, start + 4 * number("I", start - 4), 4) if at else ())

    def string(at: int | None) -> str:
        return (
            struct.unpack_from(f"{number('I', target(at))}s", data, target(at) + 4)[0].decode() if at else ""
        )

    if b"ED00" not in (data[4:8], data[8:12]):
        raise BadFileError("not an ETDump")
    room = len(data) // 4  # each event takes more, so a file that has more of them repeats its offsets
    for run in tables(field(target(4 * (data[8:12] == b"ED00")), 1)):
        spans = []
        for event in tables(field(run, 3)):
            if (room := room - 1) < 0:
                raise struct.error
            if at := field(event, 0):
                own = target(at)
                name, debug_name, debug_id = string(field(own, 0)), string(field(own, 4)), field(own, 3)
                nanoseconds = number("Q", field(own, 7)) - number("Q", field(own, 6))
                ms = (nanoseconds if nanoseconds >= 0 else nanoseconds % 2**32) / 1e6  # a short clock wraps
                label = debug_name or name or f"event {number('i', debug_id)}"
                spans.append(_Span(label, ms, bool(debug_name) or number("i", debug_id, -1) != -1))
        yield spans
