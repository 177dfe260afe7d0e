"""Integer ids for series and configs. They are hashes, so every store and machine agrees on them."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens.status_codes import State, state_of
from benchlens.store.base import SERIES_SCHEMA
from benchlens.table import SERIES, stretch_starts

_SEPARATOR = "\x1f"


def id_of(values: Iterable[str]) -> int:
    return int.from_bytes(_digest(_SEPARATOR.join(values).encode()), "little", signed=True)


def ids_of(rows: pa.Table, columns: Sequence[str]) -> NDArray[np.int64]:
    """Return `id_of` these columns, for each row."""
    # A series' rows usually follow each other, and comparing neighbours is cheaper than building each key.
    starts = stretch_starts(rows, columns)
    keys = pc.binary_join_element_wise(*rows.select(columns).filter(starts).columns, _SEPARATOR)
    encoded = keys.cast(pa.binary()).combine_chunks().dictionary_encode()
    ids = np.frombuffer(b"".join(map(_digest, encoded.dictionary.to_pylist())), "<i8")
    return np.asarray(ids[encoded.indices.to_numpy()][np.cumsum(starts) - 1])


def series_of(rows: pa.Table) -> pa.Table:
    """Return the series of one run's stored rows, in SERIES_SCHEMA."""
    leads = rows.select(["series_id", "config_id", *SERIES, "standing"]).filter(rows["lead"])
    concrete = state_of(leads["standing"].to_numpy()) < State.JOB_FAILED
    return pa.table([*leads.columns[:-1], pa.array(concrete)], schema=SERIES_SCHEMA)


@lru_cache(maxsize=2**15)  # every night has the same series
def _digest(key: bytes) -> bytes:
    return blake2b(key, digest_size=8).digest()
