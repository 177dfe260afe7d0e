"""The names that a store already has for commits and series, so that new results continue their history."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from benchlens.readers import BATCH_SIZE, PATH, KnownSeries, SeriesKey
from benchlens.store import id_of
from benchlens.store.base import Run, RunName, Store
from benchlens.store.batch import Batch
from benchlens.table import SERIES

_SHORTEST_HASH = 7
_HASH = re.compile(rf"[0-9a-f]{{{_SHORTEST_HASH},64}}", re.IGNORECASE)
_FULL_LENGTHS = (40, 64)


class StoredNames:
    """Asks the stores once, and adds what one ingest writes after that."""

    def __init__(self, store: Store, batch: Batch, others: Sequence[Store]) -> None:
        self._stores, self._batch = [*others, store], batch

    @cached_property
    def series(self) -> KnownSeries:
        known = KnownSeries(self._last_seen)
        for store in self._stores:
            known.add(store.series())
        return known

    def run(self, name: RunName) -> RunName:
        """Return a run's name with its commit as it is known already, by a shorter or a longer hash."""
        given = name.commit
        if not _HASH.fullmatch(given):
            return name
        alike = self._hashes[name.project, given[:_SHORTEST_HASH].lower()]
        same = [known for known in alike if _is_same_commit(known, given)]
        if given in alike or len(same) != 1:
            alike.add(given)
            return name
        return RunName(name.project, same[0], same[0] if name.run_id == given else name.run_id)

    @cached_property
    def _hashes(self) -> dict[tuple[str, str], set[str]]:
        hashes = defaultdict(set)
        for run in (run for store in self._stores for run in store.runs()):
            if _HASH.fullmatch(run.commit):
                hashes[run.project, run.commit[:_SHORTEST_HASH].lower()].add(run.commit)
        return hashes

    def _last_seen(self, keys: Sequence[SeriesKey]) -> dict[SeriesKey, dict[object, str]]:
        found: dict[SeriesKey, dict[object, str]] = {}
        key_of, model = {id_of(key): key for key in keys}, SERIES.index("model")
        configs = {id_of(key[:model] + key[model + 1 :]) for key in keys}
        sources: list[Store | Batch] = [*self._stores[:-1], self._batch]
        for store in sources if keys else []:
            runs = sorted(store.runs(), key=_age)
            newest = {config: run for run in runs for config in configs & run.configs.keys()}
            for run in sorted({run.revision: run for run in newest.values()}.values(), key=_age):
                rows = store.rows_of(run, ["series_id", "source", "batch_size", "value"])
                rows = rows.filter(pc.is_in(rows["series_id"], pa.array(key_of, pa.int64())))
                # Measurements go last, to win: an accuracy check has a batch size of its own.
                for row in sorted(rows.to_pylist(), key=lambda row: row["value"] is not None):
                    found[key_of[row["series_id"]]] = {
                        PATH: row["source"],
                        BATCH_SIZE: str(row["batch_size"]),
                    }
        return found


def _age(run: Run) -> tuple[object, ...]:
    return run.run_time, run.attempt


def _is_same_commit(one: str, other: str) -> bool:
    short, long = sorted((one.lower(), other.lower()), key=len)
    # Build numbers such as 1234567 and 12345678 look like hashes, and are not one commit.
    return long.startswith(short) and (len(long) in _FULL_LENGTHS or not short.isdigit())
