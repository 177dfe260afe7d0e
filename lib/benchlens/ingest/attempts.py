"""Fit incoming rows into a run's attempts: add what is new, ignore what is known, keep what changed."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens.ingest.series_status import SEEN_IN_LOG, Flags, index_in
from benchlens.metrics import COUNTERS
from benchlens.readers import (
    any_in_group,
    codes,
    differ,
    equals,
    first_rows,
    labels_of,
    replacements,
    try_order,
)
from benchlens.store import ids_of
from benchlens.table import COLUMNS, FAILED, INDUCTOR, PLANNED, SERIES, stretch_starts

MERGED_COLUMNS = [*COLUMNS, "series_id"]


def merge(attempts: dict[int, pa.Table], incoming: pa.Table, attempt: int) -> dict[int, pa.Table]:
    """Return the attempts that change, each with all its rows in MERGED_COLUMNS."""
    incoming = incoming.append_column("series_id", pa.array(ids_of(incoming, SERIES)))
    changed: dict[int, pa.Table] = {}
    if incoming["project"][0].as_py() == INDUCTOR:
        stored = attempts.get(attempt)
        both = [rows for rows in (incoming, stored) if rows]
        incoming = _without_accuracy_counters(incoming, both)
        if stored and len(kept := _without_accuracy_counters(stored, both)) < len(stored):
            changed[attempt] = kept
    # A series' later try never goes before its earlier one, even if it equals an attempt that is older.
    reached: dict[int, list[NDArray[np.int64]]] = defaultdict(list)
    for rows in _tries(incoming):
        number = attempt
        while len(rows):
            ids, stored = rows["series_id"].to_numpy(), changed.get(number, attempts.get(number))
            if not stored:
                changed[number] = rows
                reached[number].append(ids)
                break
            new, later = _classify(stored, rows)
            later |= np.isin(ids, np.concatenate([ids[:0], *reached[number + 1]]))
            if (new & ~later).any():
                changed[number] = pa.concat_tables([stored, rows.filter(new & ~later)])
            reached[number].append(ids)
            rows, number = rows.filter(later), number + 1
    return changed


def needs_merging(rows: pa.Table) -> Flags:
    """Return the rows of the new runs, numbered in the column `run`, that cannot be stored as they are."""
    run = rows["run"].to_numpy()
    # A file's rows follow each other, so only the first of each stretch needs its long name hashed.
    starts = stretch_starts(rows, ["run", "source"])
    file = codes(rows.select(["run", "source"]).filter(starts).columns)[np.cumsum(starts) - 1]
    accuracy, speedup = equals(rows["metric"], "accuracy"), equals(rows["metric"], "speedup")
    # Only these can be the counters of an accuracy file that a performance file overrides.
    counters = ~accuracy & any_in_group(file, accuracy) & ~any_in_group(file, speedup)
    counters &= any_in_group(run, speedup)
    keys = codes(rows[name] for name in ("run", "series_id", "metric"))
    is_special = (index_in(rows["detail"], list(SEEN_IN_LOG.values())) >= 0) | _is_failure_record(rows)
    return any_in_group(run, counters | is_special | (np.bincount(keys)[keys] > 1))


def replaced_by(rows: pa.Table, had: pa.Table, earlier: list[pa.Table]) -> pa.Table:
    """Return the results of earlier attempts, newest first, that an attempt's added rows override."""
    added, older = rows.filter(~_keys(rows).isin(_keys(had))), pa.concat_tables(earlier)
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
    if not accuracy.any():
        return rows
    counters = _from_files_with(rows, accuracy) & ~accuracy
    if not counters.any():
        return rows
    timed = pa.concat_tables(
        one.select(["series_id", "metric"]).filter(_from_files_with(one, equals(one["metric"], "speedup")))
        for one in whole_run
    )
    counters &= ~_from_files_with(rows, equals(rows["metric"], "speedup"))
    counters &= (
        index_in(rows["metric"], [*COUNTERS, *filter(None, timed["metric"].unique().to_pylist())]) >= 0
    )
    timed_series = timed["series_id"].to_numpy()[equals(timed["metric"], "speedup")]
    return rows.filter(~(counters & np.isin(rows["series_id"].to_numpy(), timed_series)))


def _from_files_with(rows: pa.Table, chosen: Flags) -> Flags:
    return np.asarray(pc.is_in(rows["source"], rows["source"].filter(chosen).unique()))


def _keys(rows: pa.Table) -> pd.MultiIndex:
    """Identify each row by its series and metric, or by its status and detail where it has no metric."""
    no_metric = pc.or_(pc.equal(rows["metric"], ""), pc.equal(rows["status"], PLANNED))
    said = pc.binary_join_element_wise(rows["status"], rows["metric"], rows["detail"], "\x1f")
    return pd.MultiIndex.from_arrays(
        [rows["series_id"].to_numpy(), pc.if_else(no_metric, said, rows["metric"]).to_pandas()]
    )


def _tries(rows: pa.Table) -> Iterator[pa.Table]:
    """Split rows into each series' first try, its second and so on. What one file says stays together."""
    has_record = _is_failure_record(rows).any()
    if not has_record and codes([rows["series_id"], rows["metric"]]).max() + 1 == len(rows):
        yield rows
        return
    sources = sorted(rows["source"].unique().to_pylist(), key=try_order)
    rows = rows.take(np.argsort(index_in(rows["source"], sources), kind="stable"))
    while len(rows):
        keys, file = _keys(rows), codes([rows["series_id"], rows["source"]])
        repeated = np.asarray(keys.duplicated())
        in_own_file = pd.DataFrame({"file": file, "key": keys.codes[1]}).duplicated().to_numpy()
        retried = (repeated & ~in_own_file) | (has_record and _ends_otherwise(rows, file))
        later = repeated | any_in_group(file, retried)
        yield rows.filter(~later)
        rows = rows.filter(later)


def _ends_otherwise(rows: pa.Table, file: NDArray[np.intp]) -> Flags:
    """Return the rows that measure what an earlier try of the same job recorded as failed, or the reverse."""
    measures = any_in_group(file, np.asarray(rows["value"].is_valid()))
    has_outcome = measures | any_in_group(file, _is_failure_record(rows))
    sources = rows["source"].combine_chunks().dictionary_encode()
    jobs = pa.array("/".join(labels_of(source)) for source in sources.dictionary.to_pylist()).take(
        sources.indices
    )
    tries = codes([rows["series_id"], jobs, has_outcome])
    return np.asarray(has_outcome & (measures != measures[first_rows(tries)[tries]]))


def _matches(stored: pa.Table, rows: pa.Table) -> NDArray[np.intp]:
    """Return for each row the first stored row with its key, or -1."""
    stored_keys = _keys(stored)
    first = np.flatnonzero(~stored_keys.duplicated())
    return np.append(first, -1)[stored_keys[first].get_indexer(_keys(rows))]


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
    record = equals(rows["metric"], "")
    if record.any():
        record = (
            record
            & equals(rows["status"], FAILED)
            & (index_in(rows["detail"], list(SEEN_IN_LOG.values())) < 0)
        )
    return record
