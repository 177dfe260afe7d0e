"""Fetch runs in groups for a caller that asks for them one by one, so that many runs take few queries."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import LRUCache

from benchlens.store.base import STORED_SCHEMA, Provenance, Run, Store, StoreChangedError
from benchlens.table import FAILED, RUN_KEY

T = TypeVar("T")

Fetch = Callable[[Sequence[Run]], list[T]]  # gives a result for each run

# A failed series has several rows. Counting it as many more keeps a group quick for one who wants one run.
_ROWS_PER_FAILURE = 50


class ReadAhead(Generic[T]):
    def __init__(self, groups: Iterable[Sequence[Run]], fetch: Fetch[T], *, groups_kept: int = 4) -> None:
        """Asking for a run fetches its whole group. A run that is in none is fetched alone."""
        self._groups, self._fetch, self._lock = list(groups), fetch, threading.Lock()
        self._place = {
            run.revision: (number, position)
            for number, group in enumerate(self._groups)
            for position, run in enumerate(group)
            if len(group) > 1
        }
        self._fetched: LRUCache[int, list[T]] = LRUCache(groups_kept)

    def get(self, run: Run) -> T:
        if run.revision not in self._place:
            return self._fetch([run])[0]
        number, position = self._place[run.revision]
        with self._lock:
            if number not in self._fetched:
                self._fetched[number] = self._fetch(self._groups[number])
            return self._fetched[number][position]


def rows_ahead(store: Store, runs: Sequence[Run], columns: Sequence[str]) -> ReadAhead[pa.Table]:
    """Give each run's rows, with these columns. A damaged run has none."""

    def fetch(group: Sequence[Run]) -> list[pa.Table]:
        rows = store.rows(group, {}, columns)
        tables, start = [], 0
        for run in group:
            count = 0 if run.revision in store.damaged else run.row_count
            tables.append(rows.slice(start, count))
            start += count
        if start != len(rows):
            raise StoreChangedError
        return tables

    return ReadAhead(_by_rows(store, runs), fetch)


def provenances_ahead(store: Store, runs: Sequence[Run]) -> ReadAhead[Provenance]:
    return ReadAhead(_by_rows(store, runs), store.provenances)


def failed_rows_ahead(store: Store, runs: Sequence[Run], columns: Sequence[str]) -> ReadAhead[pa.Table]:
    """Give each run's rows whose status is failed, with these columns, as plain text."""
    schema = pa.schema(STORED_SCHEMA.field(column) for column in columns)

    def failures(run: Run) -> int:
        return sum(failed for _, failed in run.configs.values())

    def fetch(group: Sequence[Run]) -> list[pa.Table]:
        if len(group) == 1:
            rows = store.rows_of(group[0], list({"status", *columns}))
            return [rows.filter(pc.equal(rows["status"], FAILED)).select(columns).cast(schema)]
        rows = store.rows(group, {"status": [FAILED]}, list({*RUN_KEY, *columns}))
        counts = Counter(zip(*(rows[column].to_pylist() for column in RUN_KEY), strict=True))
        sizes = [counts[*run.name, run.attempt] for run in group]
        rows, starts = rows.select(columns).cast(schema), np.cumsum([0, *sizes[:-1]])
        return list(map(rows.slice, starts, sizes))

    failing = list(filter(failures, runs)) if store.rows_per_query else []
    groups = in_groups(failing, store.rows_per_query // _ROWS_PER_FAILURE, failures)
    return ReadAhead(groups, fetch, groups_kept=32)  # these are asked for in any order


def _by_rows(store: Store, runs: Sequence[Run]) -> Iterator[list[Run]]:
    return in_groups(runs, store.rows_per_query, lambda run: run.row_count)


def in_groups(items: Sequence[T], limit: int, size: Callable[[T], int]) -> Iterator[list[T]]:
    """Split items, in order, into groups of at most `limit` in size. A larger item is a group of its own."""
    group: list[T] = []
    total = 0
    for item in items:
        if group and total + size(item) > limit:
            yield group
            group, total = [], 0
        group.append(item)
        total += size(item)
    if group:
        yield group
