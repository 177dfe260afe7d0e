"""Group the rows of an Arrow table without a Python call for each."""

from collections.abc import Callable, Iterable
from itertools import starmap
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens.table import is_constant

Codes = NDArray[np.intp]
Flags = NDArray[np.bool_]
Column: TypeAlias = pa.Array | pa.ChunkedArray | NDArray[Any]


def codes(columns: Iterable[Column]) -> Codes:
    """Number the distinct combinations of the columns' values, in order of first appearance."""
    arrays = list(map(_in_arrow, columns))
    combined = np.zeros(len(arrays[0]), np.intp)
    for array in (contiguous(array) for array in arrays if not is_constant(array)):
        plain = array.indices if isinstance(array, pa.DictionaryArray) else array
        own = plain.dictionary_encode(null_encoding="encode")
        if combined.max() >= 2**31:  # the product would overflow
            combined = pd.factorize(combined)[0]
        combined = combined * len(own.dictionary) + own.indices.to_numpy()
    return pd.factorize(combined)[0]


def distinct(columns: Iterable[Column]) -> tuple[list[tuple[Any, ...]], Codes]:
    """Return the distinct combinations of the columns' values, and the place of each row's among them."""
    arrays = list(map(_in_arrow, columns))
    first = pa.array(first_rows(groups := codes(arrays)))
    return list(zip(*(array.take(first).to_pylist() for array in arrays), strict=True)), groups


def mapped(function: Callable[..., str], columns: Iterable[Column]) -> pa.Array:
    """Return `function` of each row's cells. It is called once for each distinct combination."""
    cells, groups = distinct(columns)
    return pa.array(starmap(function, cells), pa.string()).take(groups)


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
    encoded = contiguous(column).dictionary_encode()
    keys = list(map(key, encoded.dictionary.to_pylist()))
    rank = {one: number for number, one in enumerate(sorted(set(keys)))}
    return np.array([rank[one] for one in keys], np.intp).take(np.asarray(encoded.indices))


def medians(samples: pa.Array) -> pa.Array:
    """Return the median of each list of numbers, and null for one that is null or empty."""
    numbers = pd.Series(samples.flatten(), dtype=float)
    of_lists = numbers.groupby(pc.list_parent_indices(samples).to_numpy()).median()
    return pa.array(of_lists.reindex(range(len(samples))), pa.float64())


def with_column(rows: pa.Table, name: str, column: Any) -> pa.Table:
    return rows.set_column(rows.schema.get_field_index(name), name, column)


def with_cells(rows: pa.Table, chosen: Flags, **cells: Any) -> pa.Table:
    """Return the rows with other cells in the chosen ones. Each is a value, or a column to pick from."""
    for name, new in cells.items() if chosen.any() else ():
        rows = with_column(rows, name, pc.if_else(chosen, new, rows[name]))
    return rows


def contiguous(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # which always copies


def _in_arrow(column: Column) -> pa.Array | pa.ChunkedArray:
    return pa.array(column) if isinstance(column, np.ndarray) else column
