"""Keep each large run's slice on disk, from where it is read far faster than from the run's rows."""

import json
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from benchlens.history.slices import Slice
from benchlens.store.base import Run
from benchlens.store.cache_files import code_digest
from benchlens.store.storage import Storage


def keep_slice(storage: Storage, run: Run, piece: Slice) -> None:
    values = {json.dumps(column): numbers for column, numbers in piece.values.items()}
    ids = np.append(piece.ids, 0)  # to the length of the others, which end with the "absent" entry
    table = pa.table({"ids": ids, "status_codes": piece.status_codes, "batch": piece.batch} | values)
    storage.cache.put(_name(run), _inputs(run), table)


def kept_slice(storage: Storage, run: Run) -> Slice | None:
    if not run.is_large or (table := storage.cache.get(_name(run), _inputs(run))) is None:
        return None
    ids, status_codes, batch, *values = (column.chunk(0).to_numpy() for column in table.columns)
    columns = [(metric, unit) for metric, unit in map(json.loads, table.column_names[3:])]
    return Slice(ids[:-1], status_codes, batch, dict(zip(columns, values, strict=True)))


def remove_slices(storage: Storage, runs: Iterable[Run]) -> None:
    storage.cache.remove(map(_name, runs))


def _inputs(run: Run) -> str:
    return run.revision + code_digest("history/slice*.py")


def _name(run: Run) -> str:
    """Without the revision, so that a run's new slice takes the place of its old one."""
    return json.dumps(["slice", *run.name, run.attempt])
