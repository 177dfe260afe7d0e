"""Add a delivery of rows and logs to a run of any store."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchlens.ingest.attempts import MERGED_COLUMNS, merge, needs_merging, replaced_by
from benchlens.ingest.report import replacement_sentences
from benchlens.ingest.series_status import to_stored_rows, without_run_facts
from benchlens.status_codes import State, is_failed, is_ok, state_of
from benchlens.store import ids_of
from benchlens.store.base import STORED_SCHEMA, Provenance, Run, Store
from benchlens.store.batch import Batch
from benchlens.table import RUN, SERIES

Attempts = dict[int, pa.Table]

_MERGED_SCHEMA = pa.schema(STORED_SCHEMA.field(column) for column in MERGED_COLUMNS)
_NO_ROWS = _MERGED_SCHEMA.empty_table()
_REPLACES_DAMAGED = "An earlier copy of this run was damaged. It now holds only the files listed here."


@dataclass(frozen=True)
class Written:
    run: Run
    rows: pa.Table  # all of them, as stored
    new_rows: int
    replaced: list[pa.Table]  # the results of earlier attempts that no longer count


def changed_attempts(stored: Attempts, rows: pa.Table, attempt: int) -> Attempts:
    """Return each attempt that `rows` would change, as `to_stored_rows` does. It needs no store or lock."""
    merged = merge(stored, rows, attempt) if len(rows) else {}
    return {number: to_stored_rows(table) for number, table in merged.items()}


def first_attempts(runs: Sequence[pa.Table]) -> list[pa.Table]:
    """Return small new runs of one project as `to_stored_rows` does. One that needs merging has no rows.

    Done one by one, a run of a few rows costs as much as one of a thousand.
    """
    rows = without_run_facts(pa.concat_tables(runs)).combine_chunks()
    rows = rows.append_column("series_id", pa.array(ids_of(rows, SERIES)))
    rows = rows.append_column("run", pa.array(np.repeat(np.arange(len(runs)), list(map(len, runs)))))
    if (left_out := needs_merging(rows)).any():
        rows = rows.filter(~left_out)
    stored, sizes = to_stored_rows(rows), np.bincount(rows["run"].to_numpy(), minlength=len(runs))
    return list(map(stored.slice, np.cumsum(sizes) - sizes, sizes))


def add_to_run(
    store: Batch | Store, run: Run, rows: pa.Table, provenance: Provenance, if_new: Attempts | None = None
) -> list[Written]:
    """Merge `rows`, and `run`'s facts and logs, into the store. Return the attempts that changed.

    `if_new` is `changed_attempts` for a run that is not stored yet, where the caller has it ready.
    """
    with store.writing():
        attempts = {old.attempt: old for old in store.runs(run.name)}
        known = {number: old for number, old in attempts.items() if number >= run.attempt}
        stored = {
            number: store.rows_of(old, MERGED_COLUMNS).cast(_MERGED_SCHEMA)
            for number, old in attempts.items()
        }
        changed = if_new if if_new and not known else changed_attempts(stored, rows, run.attempt)
        written = []
        for number in sorted(changed) or [_attempt_for_logs(run, known)]:
            old, before = known.get(number), stored.get(number, _NO_ROWS)
            facts = _joined_facts(old, run.model_copy(update={"attempt": number}), known)
            if facts == old and number not in changed:
                continue
            after = _with_facts(changed[number] if number in changed else to_stored_rows(before), facts)
            if facts == old and after.select(MERGED_COLUMNS).equals(before):
                continue  # the new rows came from a log, and repeat what the results say
            record = _with_statistics(facts, after)
            older = [
                stored[other] for other in sorted(stored, reverse=True) if other < number and stored[other]
            ]
            stored[number] = after.select(MERGED_COLUMNS)
            replaced = [replaced_by(stored[number], before, older)] if older and len(after) else []
            earlier = store.provenance(old) if old else Provenance()
            if old and old.revision in store.damaged:
                earlier = Provenance(assumptions=[_REPLACES_DAMAGED])
            store.write(
                record, after, _joined_provenance(earlier, provenance, replacement_sentences(replaced))
            )
            store.damaged.pop(old.revision if old else "", None)
            written.append(Written(record, after, max(len(after) - len(before), 0), replaced))
        return written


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
    by_digest = {log.digest: log for log in [*logs, *old.logs]}
    timed = min(old, new, key=lambda run: (run.time_assumed, run.run_time))
    facts = {
        name: getattr(old, name) or getattr(new, name)
        for name in ("branch", "trigger", "commit_time", "title")
    }
    return old.model_copy(
        update=facts
        | {"run_time": timed.run_time, "time_assumed": timed.time_assumed}
        | {"logs": sorted(by_digest.values(), key=lambda log: log.name)}
    )


def _with_facts(rows: pa.Table, run: Run) -> pa.Table:
    columns = [
        pa.repeat(pa.scalar(getattr(run, field.name), field.type), len(rows))
        if field.name in RUN
        else rows[field.name]
        for field in STORED_SCHEMA
    ]
    return pa.table(columns, schema=STORED_SCHEMA)


def _with_statistics(run: Run, rows: pa.Table) -> Run:
    """Put into the run's record what would otherwise take a scan of its rows."""
    status_codes, lead = rows["standing"].to_numpy(), np.asarray(rows["lead"])
    configs, config_of = np.unique(rows["config_id"].to_numpy()[lead], return_inverse=True)
    passed, failed = (
        np.bincount(config_of[test(status_codes[lead])], minlength=len(configs))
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


def _joined_provenance(old: Provenance, new: Provenance, notes: list[str]) -> Provenance:
    renewed = {file.name for file in new.files}
    return Provenance(
        files=[*(file for file in old.files if file.name not in renewed), *new.files],
        assumptions=list(dict.fromkeys([*old.assumptions, *new.assumptions, *notes])),
    )
