"""Add a delivery of rows and logs to a run of any store, or take a file's rows back."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import PurePosixPath
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchlens.history import Context
from benchlens.ingest.attempts import MERGED_COLUMNS, may_need_merging, merge, replaced_by
from benchlens.ingest.pruning import remove_runs
from benchlens.ingest.report import replacement_sentences
from benchlens.ingest.series_status import to_stored_rows
from benchlens.readers import attempt_of, dispute_note, without_attempt
from benchlens.status_codes import State, is_failed, is_ok, state_of
from benchlens.store import (
    FIRST_OF_SERIES,
    STATUS_CODE,
    STORED_SCHEMA,
    Batch,
    Provenance,
    Run,
    RunName,
    Store,
    ids_of,
)
from benchlens.table import RUN, SERIES, FileNote

_MERGED_SCHEMA = pa.schema(STORED_SCHEMA.field(column) for column in MERGED_COLUMNS)
_NO_ROWS = _MERGED_SCHEMA.empty_table()
_MOST_ROWS_AT_ONCE = 200_000  # preparing all runs of a file doubles its memory
_REPLACES_DAMAGED = "An earlier copy of this run was damaged. It now holds only the files listed here."


@dataclass(frozen=True)
class Written:
    run: Run
    new_rows: int
    replaced: list[pa.Table]  # the results of earlier attempts that no longer count
    disputes: list[FileNote]


def as_new_runs(runs: Sequence[pa.Table]) -> Sequence[pa.Table | None]:
    """Return each of many small runs as `to_stored_rows` does, or None for all if any may need merging.

    Done one by one, a run of a few rows costs as much as one of a thousand, and a history has thousands.
    """
    sizes = np.array(list(map(len, runs)))
    if (
        len(runs) > 1
        and sizes.sum() <= _MOST_ROWS_AT_ONCE
        and not may_need_merging(rows := pa.concat_tables(runs))
    ):
        rows = rows.append_column("series_id", pa.array(ids_of(rows, SERIES)))
        stored = to_stored_rows(rows.append_column("run", pa.array(np.repeat(np.arange(len(runs)), sizes))))
        return list(map(stored.slice, np.cumsum(sizes) - sizes, sizes))
    return [None] * len(runs)


def add_to_run(
    store: Batch | Store, run: Run, rows: pa.Table, provenance: Provenance, if_new: pa.Table | None = None
) -> list[Written]:
    """Merge `rows`, and `run`'s facts and logs, into the store. Return the attempts that changed.

    `if_new` is the run's table from `as_new_runs`.
    """
    with store.writing():
        attempts = {old.attempt: old for old in store.runs(run.name)}
        if if_new and not attempts and len(if_new) == len(rows):
            rows = _with_facts(if_new, run := _joined_facts(None, run, {}))
            store.write(run := _revised(run, rows), rows, provenance)
            return [Written(run, len(rows), [], [])]
        known = {number: old for number, old in attempts.items() if number >= run.attempt}
        stored = {number: _rows_of(store, old) for number, old in attempts.items()}
        had = {number: store.provenance(old) for number, old in attempts.items()}
        merged = merge(stored, rows, run.attempt) if len(rows) else {}
        # A file that comes again has only the faults that it has now.
        has = had | {number: _without_files(had[number], provenance.files) for number in known}
        changed: dict[int, tuple[pa.Table, Written]] = {}
        for number in sorted(merged) or [_attempt_for_logs(run, known)]:
            old, before = known.get(number), stored.get(number, _NO_ROWS)
            facts = _joined_facts(old, run.model_copy(update={"attempt": number}), known)
            after = _with_facts(to_stored_rows(merged.get(number, before)), facts)
            stored[number] = after.select(MERGED_COLUMNS)
            # Rows that came from a log may only repeat what the results say.
            is_changed = facts != old or not stored[number].equals(before)
            older = [
                stored[other] for other in sorted(stored, reverse=True) if other < number and stored[other]
            ]
            replaced = [replaced_by(stored[number], before, older)] if older and len(after) else []
            disputes = [one for some in replaced for one in _disputes(some)] if number > run.attempt else []
            earlier = has.get(number, Provenance())
            if old and old.revision in store.damaged and is_changed:
                earlier = Provenance(assumptions=[_REPLACES_DAMAGED])
            has[number] = Provenance(
                files=[*earlier.files, *provenance.files, *disputes],
                assumptions=list(
                    dict.fromkeys(
                        [*earlier.assumptions, *provenance.assumptions, *replacement_sentences(replaced)]
                    )
                ),
            )
            if is_changed:
                changed[number] = (
                    after,
                    Written(_revised(facts, after), max(len(after) - len(before), 0), replaced, disputes),
                )
        for number, own in sorted(_without_mended_faults(has).items()):
            if number in changed:
                after, written = changed[number]
                store.write(written.run, after, own)
                store.damaged.pop(known[number].revision if number in known else "", None)
            elif _skipped(own) != _skipped(had[number]) and attempts[number].revision not in store.damaged:
                _rewrite(store, attempts[number], stored[number], own)
        return [written for _, written in changed.values()]


def update_faults(batch: Batch, name: RunName, files: list[FileNote]) -> list[FileNote]:
    """Tell a run of its folder's files that were skipped whole, and of those that it lacked and have come.

    Return the first of these.
    """
    attempts = sorted(batch.runs(name), key=lambda run: run.attempt)
    lacked = [file for run in attempts for file in _skipped(batch.provenance(run))]
    read, bad = ({file.name for file in files if file.outcome == one} for one in ("read", "skipped"))
    lost = [file for file in files if file.name in bad and file.name not in read]
    come = [
        file for file in files if file.name not in bad and any(_stands_for(file.name, old) for old in lacked)
    ]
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
            going = pc.is_in(rows["source"], pa.array(names, pa.string()))
            if not (files or pc.any(going).as_py()) or run.revision in store.damaged:
                continue
            logs = [log for log in run.logs if log.name not in names]
            names -= set(rows["source"].unique().to_pylist())
            if len(staying := rows.filter(pc.invert(going))) or logs:
                _rewrite(
                    store, run.model_copy(update={"logs": logs}), staying, _without_files(provenance, files)
                )
            else:
                remove_runs(context, [run])


def _rows_of(store: Batch | Store, run: Run) -> pa.Table:
    return store.rows_of(run, MERGED_COLUMNS).cast(_MERGED_SCHEMA)


def _rewrite(store: Batch | Store, run: Run, rows: pa.Table, provenance: Provenance) -> None:
    rows = _with_facts(to_stored_rows(rows), run)
    store.write(_revised(run, rows), rows, provenance)


def _disputes(replaced: pa.Table) -> list[FileNote]:
    """Name each file that overrules another's measurements without being it, or a later attempt at it."""
    measured = replaced.filter(replaced["value"].is_valid())
    pairs = dict.fromkeys(
        zip(measured["source"].to_pylist(), measured["new_source"].to_pylist(), strict=True)
    )
    return [
        dispute_note(old, new)
        for old, new in pairs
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
    distinct = {(log.digest, PurePosixPath(log.name).name): log for log in [*logs, *old.logs]}
    timed = min(old, new, key=lambda run: (run.time_assumed, run.run_time))
    facts = {
        name: getattr(old, name) or getattr(new, name)
        for name in ("branch", "trigger", "commit_time", "title")
    }
    return old.model_copy(
        update=facts
        | {"run_time": timed.run_time, "time_assumed": timed.time_assumed}
        | {"logs": sorted({*old.logs, *distinct.values()}, key=lambda log: log.name)}
    )


def _with_facts(rows: pa.Table, run: Run) -> pa.Table:
    columns = [
        pa.repeat(pa.scalar(getattr(run, field.name), field.type), len(rows))
        if field.name in RUN
        else rows[field.name]
        for field in STORED_SCHEMA
    ]
    return pa.table(columns, schema=STORED_SCHEMA)


def _revised(run: Run, rows: pa.Table) -> Run:
    """Return the run's record for these rows, with what would otherwise take a scan of them."""
    status_codes, first = rows[STATUS_CODE].to_numpy(), np.asarray(rows[FIRST_OF_SERIES])
    configs, config_of = np.unique(rows["config_id"].to_numpy()[first], return_inverse=True)
    passed, failed = (
        np.bincount(config_of[test(status_codes[first])], minlength=len(configs))
        for test in (is_ok, is_failed)
    )
    planned = state_of(status_codes) == State.PLANNED
    # A revision sorts after the one that it replaces, whatever the clock has done since.
    moment = max(time.time_ns(), int(run.revision.partition("-")[0] or "0", 16) + 1)
    return run.model_copy(
        update={
            "revision": f"{moment:016x}-{uuid4().hex[:8]}",
            "checksum": None,
            "row_count": len(rows),
            "configs": dict(
                zip(configs.tolist(), zip(passed.tolist(), failed.tolist(), strict=True), strict=True)
            ),
            "planned_platforms": sorted(pc.unique(rows["platform"].filter(planned)).to_pylist()),
            "has_pools": bool((state_of(status_codes) >= State.JOB_FAILED).any()),
            "has_samples": rows["samples"].null_count < len(rows),
        }
    )
