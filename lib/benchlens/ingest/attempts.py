"""Fit incoming rows into a run's attempts: add what is new, ignore what is known, keep what changed."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens.groups import Flags, codes, equals, first_rows, is_in, least_in_group, ranks
from benchlens.ingest.series_status import SEEN_IN_LOG
from benchlens.metrics import COUNTERS
from benchlens.readers import attempt_of, differ, replacements
from benchlens.store import ids_of
from benchlens.table import COLUMNS, FAILED, INDUCTOR, PLANNED, SERIES

MERGED_COLUMNS = [*COLUMNS, "series_id"]


def with_ids(rows: pa.Table) -> pa.Table:
    return rows.append_column("series_id", pa.array(ids_of(rows, SERIES)))


def merge(attempts: dict[int, pa.Table], incoming: pa.Table, attempt: int) -> dict[int, pa.Table]:
    """Return the attempts that change, each with all its rows in MERGED_COLUMNS."""
    incoming, changed = with_ids(incoming), dict[int, pa.Table]()
    if incoming["project"][0].as_py() == INDUCTOR:
        stored = attempts.get(attempt)
        both = [rows for rows in (incoming, stored) if rows]
        incoming = _without_accuracy_counters(incoming, both)
        if stored and len(kept := _without_accuracy_counters(stored, both)) < len(stored):
            changed[attempt] = kept
    # A series' later try never goes before its earlier one, even if it equals an attempt that is older.
    # Nor does a result go before the dispute that it settles.
    reached = [(number, _disputed(rows)) for number, rows in attempts.items()]
    for rows in _tries(incoming):
        number = attempt
        while len(rows):
            ids, stored = rows["series_id"].to_numpy(), changed.get(number, attempts.get(number))
            reached.append((number, ids))
            if not stored:
                changed[number] = rows
                break
            new, later = _classify(stored, rows)
            later |= np.isin(ids, np.concatenate([ids[:0], *(some for at, some in reached if at > number)]))
            if (new & ~later).any():
                changed[number] = pa.concat_tables([stored, rows.filter(new & ~later)])
            rows, number = rows.filter(later), number + 1
    return changed


def may_need_merging(rows: pa.Table) -> bool:
    """Even in a new run they may, if they are the harness's, a log's, or of several tries."""
    from_log, is_retry = is_in(rows["detail"], SEEN_IN_LOG.values()), ranks(rows["source"], attempt_of) > 0
    return bool((equals(rows["project"], INDUCTOR) | from_log | is_retry).any())


def replaced_by(rows: pa.Table, had: pa.Table, earlier: list[pa.Table]) -> pa.Table:
    """Return the results of earlier attempts, newest first, that an attempt's added rows override."""
    added, older = rows.filter(_matches(had, rows) < 0), pa.concat_tables(earlier)
    match = _matches(older, added)
    # A failure record has no metric, so it is paired with the first row of its series.
    ids, old_ids = added["series_id"].to_numpy(), older["series_id"].to_numpy()
    turned = np.flatnonzero((match < 0) & np.isin(ids, _failed_on_one_side(older, added)))
    turned = turned[np.unique(ids[turned], return_index=True)[1]]
    distinct, first = np.unique(old_ids, return_index=True)
    match[turned] = first[np.searchsorted(distinct, ids[turned])]
    return replacements(older.take(match[match >= 0]), added.filter(match >= 0))


def _without_accuracy_counters(rows: pa.Table, whole_run: list[pa.Table]) -> pa.Table:
    """Keep the performance file's counters. The accuracy file's may differ, and look like a re-run."""
    accuracy = equals(rows["metric"], "accuracy")
    counters = _from_files_with(rows, accuracy) & ~accuracy
    if not counters.any():
        return rows
    timed = pa.concat_tables(
        one.select(["series_id", "metric"]).filter(_from_files_with(one, equals(one["metric"], "speedup")))
        for one in whole_run
    )
    counters &= ~_from_files_with(rows, equals(rows["metric"], "speedup"))
    counters &= is_in(rows["metric"], [*COUNTERS, *filter(None, timed["metric"].unique().to_pylist())])
    timed_series = timed["series_id"].to_numpy()[equals(timed["metric"], "speedup")]
    return rows.filter(~(counters & np.isin(rows["series_id"].to_numpy(), timed_series)))


def _from_files_with(rows: pa.Table, chosen: Flags) -> Flags:
    return np.asarray(pc.is_in(rows["source"], rows["source"].filter(chosen).unique()))


def _keys(rows: pa.Table) -> NDArray[np.intp]:
    """Identify each row by its series and metric, or by its status and detail where it has no metric."""
    no_metric = equals(rows["metric"], "") | equals(rows["status"], PLANNED)
    said = [pc.if_else(no_metric, rows[name], "") for name in ("status", "detail") if no_metric.any()]
    return codes([rows["series_id"], rows["metric"], *said])


def _tries(rows: pa.Table) -> Iterator[pa.Table]:
    """Split rows into each series' first try, its second and so on, as their paths declare them."""
    declared, series = ranks(rows["source"], attempt_of), codes([rows["series_id"]])
    left = np.ones(len(rows), bool)
    while left.any():
        now = left & (declared == least_in_group(series, declared, left, declared.max()))
        yield rows if now.all() else rows.filter(now)
        left &= ~now


def _disputed(rows: pa.Table) -> NDArray[np.int64]:
    """Return the series on which two files disagreed: they have numbers, and no value."""
    return np.asarray(rows["series_id"].filter(pc.and_(rows["value"].is_null(), rows["samples"].is_valid())))


def _matches(stored: pa.Table, rows: pa.Table) -> NDArray[np.intp]:
    """Return for each row the first stored row with its key, or -1."""
    keys = _keys(pa.concat_tables([stored, rows]))
    first = first_rows(keys)[keys[len(stored) :]]
    return np.where(first < len(stored), first, -1)


def _classify(stored: pa.Table, rows: pa.Table) -> tuple[Flags, Flags]:
    """Return which rows are new here, and which belong to a series whose result differs."""
    match = _matches(stored, rows)
    known, counterpart = match >= 0, stored.take(np.maximum(match, 0))
    differs = differ(counterpart, rows)
    differs |= equals(rows["status"], FAILED) & ~equals(counterpart["status"], FAILED)
    ids = rows["series_id"].to_numpy()
    return ~known, np.isin(ids, np.concatenate([ids[known & differs], _failed_on_one_side(stored, rows)]))


def _failed_on_one_side(one: pa.Table, other: pa.Table) -> NDArray[np.int64]:
    """Return the series that one table measures, while the other has only a failure record of them."""
    measured = [rows["series_id"].filter(rows["value"].is_valid()).to_numpy() for rows in (one, other)]
    failed = [rows["series_id"].to_numpy()[_is_failure_record(rows)] for rows in (one, other)]
    return np.concatenate(
        [np.intersect1d(np.setdiff1d(failed[side], measured[side]), measured[1 - side]) for side in (0, 1)]
    )


def _is_failure_record(rows: pa.Table) -> Flags:
    from_log = is_in(rows["detail"], SEEN_IN_LOG.values())
    return equals(rows["metric"], "") & equals(rows["status"], FAILED) & ~from_log
