"""Evidence: what a run's files say about why its numbers are what they are.

It lies beside the long table and never enters it, so it raises no alert and is in no mean. Ingest summarises
each file once and stores the summary, which is why these readers stand below `explain`, whose rules compare
the summaries. A kind of evidence is one file here, with a subclass of `Evidence` and the two functions that
`_READERS` lists. Ingest and the store need no change for it. Read `traces.py` first.
"""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from benchlens.errors import BenchlensError
from benchlens.evidence import Environment, Evidence, FactGroup
from benchlens.readers.entries import DAMAGE, Entry, cause_of
from benchlens.readers.evidence import delegation, from_records, phases, torch_trace, traces
from benchlens.readers.evidence.delegation import DELEGATE_CALL, Partition, Profile, Program
from benchlens.readers.evidence.from_records import RecordEvidence, parse_twin
from benchlens.readers.evidence.timeline import IDLE, OUTSIDE_OPERATORS, OperatorTotal
from benchlens.readers.evidence.torch_trace import CompileLog
from benchlens.readers.evidence.traces import Trace
from benchlens.readers.parsed import Parsed


class _Reader(NamedTuple):
    recognises: Callable[[Entry], bool]  # by the file's name or its first bytes
    parse: Callable[[Entry], Parsed]


_READERS = [
    _Reader(phases.is_sheet, phases.parse),
    _Reader(from_records.holds_phases, from_records.parse),
    _Reader(traces.is_trace, traces.parse),
    _Reader(torch_trace.is_torch_trace, torch_trace.parse),
    _Reader(delegation.is_profile, delegation.parse_profile),
    _Reader(delegation.is_program, delegation.parse_program),
]


def is_evidence(entry: Entry) -> bool:
    if entry.problem or entry.base_name.startswith("."):
        return False
    try:
        return any(reader.recognises(entry) for reader in _READERS)
    except DAMAGE:
        return False  # reading it as results will name the cause


def parse_evidence(entry: Entry) -> Parsed:
    return next(reader for reader in _READERS if reader.recognises(entry)).parse(entry)


def read_profile(path: Path) -> traces.Trace | None:
    """Return the summary of a trace or an ETDump that is not to be stored, or None for any other path."""
    try:
        if not path.is_file():
            return None
        entry = Entry(path.as_posix(), path.stat().st_size, open=lambda: io.BufferedReader(io.FileIO(path)))
        if delegation.is_profile(entry):
            return delegation.read(entry)
        return traces.read(entry) if traces.is_trace(entry) else None
    except (BenchlensError, *DAMAGE) as error:
        raise BenchlensError(f"Cannot read {path}: {cause_of(error)}.") from None


@dataclass
class RunEvidence:
    commit: str
    run_id: str
    attempt: int
    pieces: list[Evidence] = field(default_factory=list)


def evidence_by_run(
    files: Sequence[Parsed],
    runs: Sequence[Mapping[str, Any]],
    result_runs: Sequence[Mapping[str, Any]],
    environment: Mapping[str, Any],
    overrides: Mapping[str, str],
) -> list[RunEvidence]:
    """`runs` has the run of each piece in `files`. `environment`, from run.json, goes to `result_runs`."""
    found: dict[tuple[str, str, int], RunEvidence] = {}

    def evidence_of(run: Mapping[str, Any]) -> RunEvidence:
        key = run["commit"], run["run_id"], run["attempt"]
        return found.setdefault(key, RunEvidence(*key))

    pieces = [piece for parsed in files for _, piece in parsed.evidence]
    config = {column: value for column, value in overrides.items() if column != "model"}
    for piece, run in zip(pieces, runs, strict=True):
        evidence_of(run).pieces.append(replace(piece, config=piece.config | config))
    if facts := from_records.flattened(environment):
        stated = Environment([], FactGroup.RUN_JSON, facts, source=FactGroup.RUN_JSON.value, config=config)
        for own in map(evidence_of, result_runs):
            if stated not in own.pieces:
                own.pieces.append(stated)
    return list(found.values())
