"""Evidence: what a run's files say about why its numbers are what they are.

It lies beside the long table and never enters it, so it raises no alert and is in no mean. Ingest summarises
each file once and stores the summary, which is why these readers stand below `explain`, whose rules compare
the summaries. A kind of evidence is one file here, with a subclass of `Evidence` and the two functions that
`_READERS` lists. Ingest and the store need no change for it. Read `traces.py` first.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchlens.errors import BenchlensError
from benchlens.evidence import Environment, Evidence, FactGroup
from benchlens.readers.entries import DAMAGE, Entry, cause_of
from benchlens.readers.evidence import delegation, from_records, phases, torch_trace, traces
from benchlens.readers.evidence.delegation import DELEGATE_CALL, Partition, Profile, Program
from benchlens.readers.evidence.from_records import RecordEvidence, parse_twin
from benchlens.readers.evidence.torch_trace import CompileLog
from benchlens.readers.evidence.traces import IDLE, OUTSIDE_OPERATORS, OperatorTotal, Trace
from benchlens.readers.parsed import Parsed

RunEvidence = Mapping[tuple[str, str, int], list[Evidence]]  # by commit, run id and attempt

# How to tell each kind, by a file's name or its first bytes, and how to read it.
_READERS: list[tuple[Callable[[Entry], bool], Callable[[Entry], Parsed]]] = [
    (phases.is_sheet, phases.parse),
    (from_records.holds_phases, from_records.parse),
    (traces.is_trace, traces.parse),
    (torch_trace.is_torch_trace, torch_trace.parse),
    (delegation.is_profile, delegation.parse_profile),
    (delegation.is_program, delegation.parse_program),
]


def reader_of(entry: Entry) -> Callable[[Entry], Parsed] | None:
    """Return None unless it is evidence. If it is too damaged to tell, reading it as results names why."""
    with suppress(*DAMAGE):
        if not (entry.problem or entry.base_name.startswith(".")):
            return next((parse for recognises, parse in _READERS if recognises(entry)), None)
    return None


def read_profile(path: Path) -> traces.Trace | None:
    """Return the summary of a trace or an ETDump that is not to be stored, or None for any other path."""
    try:
        if not path.is_file():
            return None
        entry = Entry(path.as_posix(), path.stat().st_size, open=lambda: path.open("rb"))
        if delegation.is_profile(entry):
            return delegation.read(entry)
        return traces.summarise(traces.content_of(entry), entry.name) if traces.is_trace(entry) else None
    except (BenchlensError, *DAMAGE) as error:
        raise BenchlensError(f"Cannot read {path}: {cause_of(error)}.") from None


def evidence_by_run(
    files: Sequence[Parsed],
    runs: Sequence[Mapping[str, Any]],
    result_runs: Sequence[Mapping[str, Any]],
    environment: Mapping[str, Any],
    overrides: Mapping[str, str],
) -> RunEvidence:
    """`runs` has the run of each piece in `files`. `environment`, from run.json, goes to `result_runs`."""
    found, key = defaultdict(list), itemgetter("commit", "run_id", "attempt")
    pieces = [piece for parsed in files for _, piece in parsed.evidence]
    config = {column: value for column, value in overrides.items() if column != "model"}
    for piece, run in zip(pieces, runs, strict=True):
        found[key(run)].append(replace(piece, config=piece.config | config))
    if facts := from_records.flattened(environment):
        stated = Environment([], FactGroup.RUN_JSON, facts, source=FactGroup.RUN_JSON.value, config=config)
        for own in dict.fromkeys(map(key, result_runs)):
            found[own].append(stated)
    return found
