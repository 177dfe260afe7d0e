"""Recognise and read the files that hold evidence and no results."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from benchlens import table
from benchlens.errors import BenchlensError
from benchlens.evidence import PhaseSheet
from benchlens.readers.entries import DAMAGE, Entry
from benchlens.readers.evidence import phases
from benchlens.readers.evidence.from_records import RecordEvidence
from benchlens.readers.evidence.traces import is_trace, read_trace
from benchlens.readers.limits import MAX_FILE_BYTES
from benchlens.readers.parsed import BadLine, Format, NotResultsError, Parsed, RowOrigin
from benchlens.readers.v3 import V3Record
from benchlens.text import decode

_PHASES_FILE = re.compile(
    rf"{phases.PHASES_MARK}( ?\(\d+\)| - Copy| copy)*\.(csv|tsv|jsonl?)$", re.IGNORECASE
)


class _HarnessRecord(msgspec.Struct):
    benchmark: msgspec.Raw  # every flag of the harness, again in each record: nearly all of the file
    model: dict[str, Any]
    metric: dict[str, Any]


def is_evidence(entry: Entry) -> bool:
    if entry.problem or entry.base_name.startswith("."):
        return False
    try:
        return bool(_PHASES_FILE.search(entry.base_name)) or is_trace(entry)
    except DAMAGE:
        return False  # reading it as results will name the cause


def parse_evidence(entry: Entry) -> Parsed:
    if not _PHASES_FILE.search(entry.base_name):
        summary, packed = read_trace(entry)
        origin = RowOrigin(entry.name, "")
        return Parsed(Format.TRACE, evidence=[(origin, summary)], traces={summary.digest: packed})
    parsed, text = Parsed(Format.PHASES), decode(entry.content(MAX_FILE_BYTES))
    if entry.suffix in (".json", ".jsonl"):
        found = RecordEvidence(entry.name, only_phases=True)
        for line, record in _harness_records(text, parsed.bad_lines):
            try:
                found.add_harness(record)
            except BenchlensError as error:
                parsed.bad_lines.append(BadLine(line, str(error)))
        parsed.evidence = found.pieces()
    elif text.strip() and text[phases.phases_header(text).end :].strip():
        parsed.evidence = [(RowOrigin(entry.name, table.INDUCTOR), PhaseSheet(entry.name, {}, text))]
    if not parsed.evidence and not parsed.bad_lines:
        raise NotResultsError("a file of compile phases that lists none")
    return parsed


def parse_twin(entry: Entry) -> Parsed:
    """Return the flags in the JSON twin of a results file. Its numbers were read from the CSV."""
    found, seen = RecordEvidence(entry.name), set()
    with suppress(BenchlensError, *DAMAGE):  # the results are whole, and a broken twin costs only the flags
        for _, record in _harness_records(decode(entry.content(MAX_FILE_BYTES)), []):
            if record.model_name not in seen:
                seen.add(record.model_name)
                found.add_harness(record)
    return Parsed(Format.PHASES, evidence=found.pieces())


def _harness_records(text: str, bad_lines: list[BadLine]) -> Iterator[tuple[int | None, V3Record]]:
    """Yield the records of JSON lines or an array, decoding each distinct `benchmark` only once."""
    documents: list[tuple[int | None, Any]]
    if text.lstrip().startswith("["):
        documents = [(None, raw) for raw in msgspec.json.decode(text, type=list[msgspec.Raw])]
    else:
        documents = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    decoder, benchmarks = msgspec.json.Decoder(_HarnessRecord), {}
    for number, document in documents:
        try:
            record = decoder.decode(document)
        except msgspec.DecodeError as error:
            bad_lines.append(BadLine(number, f"not a record of the harness: {error}"))
            continue
        if (raw := bytes(record.benchmark)) not in benchmarks:
            benchmarks[raw] = msgspec.json.decode(raw)
        yield (
            number,
            V3Record.of({"benchmark": benchmarks[raw], "model": record.model, "metric": record.metric}),
        )
