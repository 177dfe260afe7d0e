"""Add a delivery of rows and logs to a run of any store, or take a file's rows back."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import inf
from pathlib import PurePosixPath
from uuid import uuid4

import numpy as np
import pyarrow as pa

from benchlens.groups import Codes, distinct, is_in, with_column
from benchlens.history import Context
from benchlens.ingest.attempts import MERGED_COLUMNS, may_need_merging, merge, replaced_by, with_ids
from benchlens.ingest.pruning import remove_runs
from benchlens.ingest.report import IngestReport, replacement_sentences
from benchlens.ingest.series_status import counts_of, to_stored_rows
from benchlens.readers import attempt_of, constant, dispute_note, without_attempt
from benchlens.store import STORED_SCHEMA, Batch, Provenance, Run, RunName, Store
from benchlens.table import RUN, FileNote

_MERGED_SCHEMA = pa.schema(STORED_SCHEMA.field(column) for column in MERGED_COLUMNS)
_NO_ROWS = _MERGED_SCHEMA.empty_table()
_MOST_ROWS_AT_ONCE = 200_000  # preparing all runs of a file doubles its memory
_STATED_ONCE = ("branch", "trigger", "commit_time", "title")
_REPLACES_DAMAGED = "An earlier copy of this run was damaged. It now holds only the files listed here."


def as_new_runs(rows: pa.Table, sizes: Codes) -> Sequence[pa.Table | None]:
    """Return each of many small runs as `to_stored_rows` does, or None for all if any may need merging.

    Done one by one, a run of a few rows costs as much as one of a thousand, and a history has thousands.
    """
    if len(sizes) < 2 or len(rows) > _MOST_ROWS_AT_ONCE or may_need_merging(rows):
        return [None] * len(sizes)
    stored = to_stored_rows(with_ids(rows), np.repeat(np.arange(len(sizes)), sizes))
    return list(map(stored.slice, np.cumsum(sizes) - sizes, sizes))


def add_to_run(
    store: Batch | Store,
    run: Run,
    rows: pa.Table,
    provenance: Provenance,
    report: IngestReport | None = None,
    if_new: pa.Table | None = None,
) -> list[Run]:
    """Merge `rows`, and `run`'s facts and logs, into the store. Return the attempts that changed.

    `if_new` is the run's table from `as_new_runs`, with its facts.
    """
    report, written = report or IngestReport(), []
    with store.writing():
        attempts = {old.attempt: old for old in store.runs(run.name)}
        if if_new and not attempts and len(if_new) == len(rows):
            report.rows += len(rows)
            return [_write(store, _joined_facts(None, run, {}), if_new, provenance)]
        known = {number: old for number, old in attempts.items() if number >= run.attempt}
        stored = {number: _rows_of(store, old) for number, old in attempts.items()}
        had = {number: store.provenance(old) for number, old in attempts.items()}
        # A file that comes again has only the faults that it has now.
        has = had | {number: _without_files(had[number], provenance.files) for number in known}
        merged = merge(stored, rows, run.attempt) if len(rows) else {}
        for number in sorted(merged) or [_attempt_for_logs(run, known)]:
            old, before = known.get(number), stored.get(number, _NO_ROWS)
            facts = _joined_facts(old, run.model_copy(update={"attempt": number}), known)
            after = with_facts(to_stored_rows(merged.get(number, before)), facts)
            stored[number] = after.select(MERGED_COLUMNS)
            # Rows that came from a log may only repeat what the results say.
            is_changed = facts != old or not stored[number].equals(before)
            older = [stored[one] for one in sorted(stored, reverse=True) if one < number and stored[one]]
            replaced = [replaced_by(stored[number], before, older)] if older and len(after) else []
            disputes = [one for some in replaced for one in _disputes(some)] if number > run.attempt else []
            earlier = has.get(number, Provenance())
            if old and is_changed and old.revision in store.damaged:
                earlier = Provenance(assumptions=[_REPLACES_DAMAGED])
            said = earlier.assumptions + provenance.assumptions + replacement_sentences(replaced)
            files = earlier.files + provenance.files + disputes
            has[number] = Provenance(files=files, assumptions=list(dict.fromkeys(said)))
            if is_changed:
                attempts[number], had[number] = _write(store, facts, after, has[number]), has[number]
                written.append(attempts[number])
                store.damaged.pop(old.revision if old else "", None)
                report.rows += max(len(after) - len(before), 0)
                report.skipped += disputes
                report.add_replaced(replaced)
        for number, own in _without_mended_faults(has).items():
            if _skipped(own) != _skipped(had[number]) and attempts[number].revision not in store.damaged:
                _rewrite(store, attempts[number], stored[number], own)
    return written


def update_faults(batch: Batch, name: RunName, files: list[FileNote]) -> list[FileNote]:
    """Tell a run of its folder's files that were skipped whole, and of those that it lacked and have come.

    Return the first of these.
    """
    attempts = sorted(batch.runs(name), key=lambda run: run.attempt)
    lacked = [file for run in attempts for file in _skipped(batch.provenance(run))]
    read, bad = ({file.name for file in files if file.outcome == one} for one in ("read", "skipped"))
    lost = [file for file in files if file.name in bad and file.name not in read]
    others = (file for file in files if file.name not in bad)
    come = [file for file in others if any(_stands_for(file.name, old) for old in lacked)]
    if attempts and (lost or come):
        add_to_run(batch, attempts[0], _NO_ROWS, Provenance(files=lost + come))
    return lost


def withdraw(context: Context, name: RunName, sources: Collection[str], up_to: float = inf) -> None:
    """Take the newest delivery of some files out of a run, because they turn out to belong to another."""
    store, names = context.storage.table, set(sources)
    with store.writing():
        runs = [run for run in store.runs(name) if run.attempt <= up_to]
        for run in sorted(runs, key=lambda run: -run.attempt):
            rows, provenance = _rows_of(store, run), store.provenance(run)
            files = [file for file in provenance.files if file.name in names]
            going = is_in(rows["source"], names)
            if not (files or going.any()) or run.revision in store.damaged:
                continue
            rest = run.model_copy(update={"logs": [log for log in run.logs if log.name not in names]})
            names -= set(rows["source"].unique().to_pylist())
            if rest.logs or not going.all():
                _rewrite(store, rest, rows.filter(~going), _without_files(provenance, files))
            else:
                remove_runs(context, [run])


def _rows_of(store: Batch | Store, run: Run) -> pa.Table:
    return store.rows_of(run, MERGED_COLUMNS).cast(_MERGED_SCHEMA)


def _rewrite(store: Batch | Store, run: Run, rows: pa.Table, provenance: Provenance) -> None:
    _write(store, run, with_facts(to_stored_rows(rows), run), provenance)


def _write(store: Batch | Store, run: Run, rows: pa.Table, provenance: Provenance) -> Run:
    # A revision sorts after the one that it replaces, whatever the clock has done since.
    moment = max(time.time_ns(), int(run.revision.partition("-")[0] or "0", 16) + 1)
    revised = {"revision": f"{moment:016x}-{uuid4().hex[:8]}", "checksum": None}
    store.write(run := run.model_copy(update=revised | counts_of(rows)), rows, provenance)
    return run


def _disputes(replaced: pa.Table) -> list[FileNote]:
    """Name each file that overrules another's measurements without being it, or a later attempt at it."""
    measured = replaced.filter(replaced["value"].is_valid())
    return [
        dispute_note(old, new)
        for old, new in distinct([measured["source"], measured["new_source"]])[0]
        if attempt_of(new) <= attempt_of(old)
        and without_attempt(PurePosixPath(old).name) != without_attempt(PurePosixPath(new).name)
    ]


def _skipped(provenance: Provenance) -> set[FileNote]:
    return {file for file in provenance.files if file.outcome == "skipped"}


def _without_files(provenance: Provenance, files: list[FileNote]) -> Provenance:
    """An archive that could not be opened goes too, once a file from inside it comes."""
    names = {file.name.rsplit("/", cut)[0] for file in files for cut in range(file.name.count("/") + 1)}
    return provenance.model_copy(update={"files": [one for one in provenance.files if one.name not in names]})


def _stands_for(name: str, file: FileNote) -> bool:
    """Whether a file is some attempt at another, or is inside one where that is an archive."""
    return f"{without_attempt(name)}/".startswith(f"{without_attempt(file.name)}/")


def _without_mended_faults(attempts: dict[int, Provenance]) -> dict[int, Provenance]:
    """A file that was skipped hides nothing once a later attempt has delivered it whole."""
    if not any(map(_skipped, attempts.values())):
        return attempts
    whole = [
        (number, name)
        for number, own in attempts.items()
        for name in {file.name for file in own.files if file.outcome == "read"}
        - {file.name for file in _skipped(own)}
    ]

    def as_it_stands(file: FileNote, number: int) -> FileNote:
        is_mended = file.outcome == "skipped" and any(
            (attempt_of(name), later) > (attempt_of(file.name), number) and _stands_for(name, file)
            for later, name in whole
        )
        reason = f"{file.reason}; a later attempt has the file whole"
        return replace(file, outcome="unreadable", reason=reason) if is_mended else file

    return {
        number: own.model_copy(update={"files": [as_it_stands(file, number) for file in own.files]})
        for number, own in attempts.items()
    }


def _attempt_for_logs(run: Run, known: dict[int, Run]) -> int:
    """Return where logs go when no row is new: to the attempt that has one of them already, if any."""
    digests = {log.digest for log in run.logs}
    holders = [number for number, old in known.items() if digests & {log.digest for log in old.logs}]
    return max(holders, default=run.attempt)


def _joined_facts(old: Run | None, new: Run, attempts: dict[int, Run]) -> Run:
    """Combine the stored and the new facts of one run, so that the order of their arrival does not matter."""
    elsewhere = {log.digest for other in attempts.values() if other is not old for log in other.logs}
    logs = [log for log in new.logs if log.digest not in elsewhere]
    if old is None:
        return new.model_copy(update={"logs": sorted(logs, key=lambda log: log.name)})
    # Two phones may print the same, and a log's folders depend on the path that was ingested.
    named = {(log.digest, PurePosixPath(log.name).name): log for log in [*logs, *old.logs]}
    timed = min(old, new, key=lambda run: (run.time_assumed, run.run_time))
    facts = {name: getattr(old, name) or getattr(new, name) for name in _STATED_ONCE}
    facts |= {"run_time": timed.run_time, "time_assumed": timed.time_assumed}
    facts["logs"] = sorted({*old.logs, *named.values()}, key=lambda log: log.name)
    return old.model_copy(update=facts)


def with_facts(rows: pa.Table, run: Run, names: Sequence[str] = RUN) -> pa.Table:
    for name in names:
        rows = with_column(rows, name, constant(name, getattr(run, name), len(rows)))
    return rows
