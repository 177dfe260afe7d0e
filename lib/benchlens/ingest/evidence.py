"""Store the evidence of a reading, and add it to runs that were ingested before evidence was kept."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from benchlens.readers import Part, Reading
from benchlens.store.base import RunName
from benchlens.store.evidence_files import EvidenceFiles
from benchlens.store.storage import Storage


class KeptEvidence(NamedTuple):
    runs: set[RunName]  # the stored runs that it belongs to
    remarks: list[str]


def keep_evidence(storage: Storage, reading: Reading, delivered: Collection[RunName] = ()) -> KeptEvidence:
    """`delivered` are the runs that the reading's results went into. No row and no run is written."""
    kept = KeptEvidence(set(), [])
    if not reading.evidence:
        return kept
    with storage.table.writing():
        for one in reading.evidence:
            files = EvidenceFiles(storage.folder, one.commit, one.run_id)
            files.add(one.attempt, one.pieces)
    wanted, known = {(one.commit, one.run_id) for one in reading.evidence}, set(delivered)
    if not wanted <= {(name.commit, name.run_id) for name in known}:
        known |= {run.name for run in storage.table.runs()}
    kept.runs.update(name for name in known if (name.commit, name.run_id) in wanted)
    for commit, run_id in sorted(wanted - {(name.commit, name.run_id) for name in kept.runs}):
        kept.remarks.append(
            f"Run {run_id} of commit {commit} has no results yet. Its phases and traces are kept for them."
        )
    return kept


def evidence_marks(parts: Iterable[Part]) -> list[str]:
    """Return what is noted, beside its fingerprint, of a part whose evidence has been read."""
    return [f"evidence:{part.fingerprint}" for part in parts]


def lacking_evidence(storage: Storage, seen: Sequence[Part]) -> set[str]:
    """Return the fingerprints of those parts that only a release without evidence has read."""
    marks = evidence_marks(seen)
    marked = {mark for mark, _ in storage.seen.among(marks)} if seen else set()
    return {part.fingerprint for part, mark in zip(seen, marks, strict=True) if mark not in marked}
