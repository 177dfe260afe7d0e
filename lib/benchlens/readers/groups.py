"""Group the rows of an Arrow table without a Python call for each."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens.table import is_constant

Codes = NDArray[np.intp]
Flags = NDArray[np.bool_]


def codes(columns: Iterable[pa.Array | pa.ChunkedArray | NDArray[Any]]) -> Codes:
    """Number the distinct combinations of the columns' values, in order of first appearance."""
    combined, length = None, 0
    for column in columns:
        length = len(column)
        if (own := _numbered(column)) is not None:
            combined = own if combined is None else _numbered(combined * (own.max() + 1) + own)
    return np.zeros(length, np.intp) if combined is None else combined


def first_rows(groups: Codes) -> Codes:
    """Return the first row of each of the groups that `codes` numbered."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))


def any_in_group(groups: Codes, flags: Flags) -> Flags:
    """Return for each row whether any row of its group is flagged."""
    found = np.zeros(groups.max(initial=0) + 1, bool)
    found[groups[flags]] = True
    return found[groups]


def equals(column: pa.ChunkedArray, value: str) -> Flags:
    return np.asarray(pc.equal(column, pa.scalar(value, pa.string())))


def least_in_group(groups: Codes, values: Codes, among: Flags, default: int) -> Codes:
    """Return for each row the least value that its group has in the rows `among`, and at most `default`."""
    least = np.full(groups.max(initial=0) + 1, default)
    np.minimum.at(least, groups[among], values[among])
    return least[groups]


def first_among(groups: Codes, among: Flags) -> Codes:
    """Return for each row of `among` the first of them in its group, and for any other row itself."""
    position = np.arange(len(groups))
    return np.where(among, least_in_group(groups, position, among, len(groups)), position)


def is_in(column: pa.ChunkedArray, values: Iterable[str]) -> Flags:
    return np.asarray(pc.is_in(column, pa.array(values, pa.string())))


def ranks(column: pa.ChunkedArray, key: Callable[[str], Any]) -> Codes:
    """Number a column's values in the order of their `key`, which is asked once for each distinct value."""
    distinct = contiguous(column).dictionary_encode()
    keys = list(map(key, distinct.dictionary.to_pylist()))
    rank = {one: number for number, one in enumerate(sorted(set(keys)))}
    return np.array([rank[one] for one in keys], np.intp).take(np.asarray(distinct.indices))


def medians(samples: pa.Array) -> pa.Array:
    """Return the median of each list of numbers, and null for one that is null or empty."""
    numbers = pd.Series(samples.flatten(), dtype=float)
    of_lists = numbers.groupby(pc.list_parent_indices(samples).to_numpy()).median()
    return pa.array(of_lists.reindex(range(len(samples))), pa.float64())


def with_column(rows: pa.Table, name: str, column: Any) -> pa.Table:
    return rows.set_column(rows.schema.get_field_index(name), name, column)


def contiguous(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # which always copies


def _numbered(column: pa.Array | pa.ChunkedArray | NDArray[Any]) -> Codes | None:
    """Return None for a column of one value."""
    array = pa.array(column) if isinstance(column, np.ndarray) else column
    if is_constant(array):
        return None
    array = contiguous(array) if isinstance(array, pa.ChunkedArray) else array
    array = array.indices if isinstance(array, pa.DictionaryArray) else array
    return np.asarray(array.dictionary_encode(null_encoding="encode").indices, dtype=np.intp)
