"""One commit's results as arrays: the unit that is read from a store and kept in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens.metrics import unit_factor
from benchlens.stats.history import Floats, Ints
from benchlens.stats.summary import ratio
from benchlens.status_codes import Accuracy, Codes, accuracy_of, has_reported, is_failed, is_ok

SLICE_COLUMNS = ["series_id", "standing", "lead", "metric", "unit", "value", "batch_size"]

Column = tuple[str, str]  # a metric and its unit


@dataclass(frozen=True, eq=False)
class Slice:
    """Every array but `ids` ends with an extra "absent" entry, which a failed look-up (-1) selects."""

    ids: Ints
    status_codes: Codes
    batch: NDArray[np.int32]
    values: dict[Column, Floats]
    spread: dict[Column, Floats] = field(default_factory=dict)


def slice_of(rows: pa.Table) -> Slice:
    """Turn one run's rows, in SLICE_COLUMNS, into a slice."""
    if not len(rows):
        return Slice(np.zeros(0, np.int64), np.zeros(1, np.int16), np.zeros(1, np.int32), {})
    [arrays] = rows.combine_chunks().to_batches()
    numbered = arrays["series_id"].dictionary_encode()
    series, ids = numbered.indices.to_numpy().astype(np.intp), numbered.dictionary.to_numpy()
    leads = pc.indices_nonzero(arrays["lead"]).to_numpy()
    status_codes = np.zeros(len(ids) + 1, np.int16)
    status_codes[series[leads]] = arrays["standing"].to_numpy()[leads]
    value = arrays["value"].to_numpy(zero_copy_only=False)
    measured = ~np.isnan(value)
    series = series[measured]
    batch = np.zeros(len(ids) + 1, np.int32)
    batch[series] = np.maximum(arrays["batch_size"].fill_null(0).to_numpy()[measured], 0)
    metric, unit = (
        names if pa.types.is_dictionary(names.type) else names.dictionary_encode()
        for names in (arrays["metric"], arrays["unit"])
    )
    metrics, units = metric.dictionary.to_pylist(), unit.dictionary.to_pylist()
    pair_of = (metric.indices.to_numpy() * len(units) + unit.indices.to_numpy())[measured].astype(np.intp)
    present = np.zeros(len(metrics) * len(units), bool)
    present[pair_of] = True
    pairs = np.flatnonzero(present)
    values = np.full((len(pairs), len(ids) + 1), np.nan)
    row_starts = (np.cumsum(present) - 1) * (len(ids) + 1)
    values.ravel()[row_starts[pair_of] + series] = value[measured]  # faster than indexing by row and column
    names = [(metrics[pair // len(units)], units[pair % len(units)]) for pair in pairs.tolist()]
    return Slice(ids, status_codes, batch, dict(zip(names, values, strict=True)))


def newest_of(slices: Sequence[Slice]) -> Slice:
    """Give each series its newest result among a commit's runs, and keep how much the runs differ."""
    if len(slices) == 1:
        return slices[0]
    ids = pd.unique(np.concatenate([piece.ids for piece in slices]))
    if len(ids) == sum(len(piece.ids) for piece in slices):
        return _end_to_end(ids, slices)
    sources = [np.append(pd.Index(piece.ids).get_indexer(pd.Index(ids)), -1) for piece in slices]
    status_codes = np.stack(
        [piece.status_codes[source] for piece, source in zip(slices, sources, strict=True)]
    )
    age = np.arange(1, len(slices) + 1)[:, None]
    newest = ((status_codes != 0) * age + has_reported(status_codes) * len(slices)).argmax(axis=0)
    # A retry of the timings alone does not mend a failed accuracy check.
    last_checked = ((accuracy_of(status_codes) != Accuracy.NO_ROW) * age).argmax(axis=0)
    checked = np.take_along_axis(status_codes, last_checked[None], axis=0)[0]
    newest = np.where(is_failed(checked) & (accuracy_of(checked) == Accuracy.OTHER), last_checked, newest)
    everyone = np.arange(len(ids) + 1)
    # A metric that the newest run left out may come from an earlier one, if both passed.
    usable = (age - 1 == newest) | is_ok(status_codes) & is_ok(status_codes[newest, everyone])
    batches = np.stack([piece.batch[source] for piece, source in zip(slices, sources, strict=True)])
    batch = batches[((batches != 0) * usable * age).argmax(axis=0), everyone]
    values, spread = {}, {}
    for column, runs in _in_common_units(slices, sources).items():
        found = usable & ~np.isnan(runs)
        values[column] = np.where(found, runs, np.nan)[(found * age).argmax(axis=0), everyone]
        repeats = np.where(is_ok(status_codes) & (batches == batch), runs, np.nan)
        if (again := (~np.isnan(repeats)).sum(axis=0) > 1).any():
            size = np.abs(np.nanmean(repeats[:, again], axis=0))
            spread[column] = np.full(len(everyone), np.nan)
            spread[column][again] = ratio(np.nanstd(repeats[:, again], axis=0, ddof=1), size)
    return Slice(ids, status_codes[newest, everyone], batch, values, spread)


def _end_to_end(ids: Ints, slices: Sequence[Slice]) -> Slice:
    """Join runs that share no series, such as one per dtype."""
    starts = np.cumsum([0, *(len(piece.ids) for piece in slices)])
    status_codes, batch = np.zeros(len(ids) + 1, np.int16), np.zeros(len(ids) + 1, np.int32)
    columns = dict.fromkeys(column for piece in reversed(slices) for column in piece.values)
    values = dict(zip(columns, np.full((len(columns), len(ids) + 1), np.nan), strict=True))
    for piece, start in zip(slices, starts, strict=False):
        place = slice(start, start + len(piece.ids))
        status_codes[place], batch[place] = piece.status_codes[:-1], piece.batch[:-1]
        for column, own in piece.values.items():
            values[column][place] = own[:-1]
    return Slice(ids, status_codes, batch, values)


def _in_common_units(slices: Sequence[Slice], sources: Sequence[NDArray[np.intp]]) -> dict[Column, Floats]:
    """Return a run-by-series matrix per metric, in the unit of the newest run that has it."""
    stacked: dict[Column, Floats] = {}
    for run in reversed(range(len(slices))):
        for (metric, unit), values in slices[run].values.items():
            fitting = (known for known in stacked if known[0] == metric and unit_factor(unit, known[1]))
            column = next(fitting, (metric, unit))
            matrix = stacked.setdefault(column, np.full((len(slices), len(sources[run])), np.nan))
            matrix[run] = np.fmax(matrix[run], values[sources[run]] * (unit_factor(unit, column[1]) or 1))
    return stacked
