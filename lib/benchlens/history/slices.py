"""One commit's results as arrays: the unit that is read from a store and kept in memory."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens.metrics import unit_factor
from benchlens.stats import robust
from benchlens.stats.history import Flags, Floats, Ints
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
    # These two lack a metric of which no series was measured more than once.
    errors: dict[Column, Floats] = field(default_factory=dict)  # as `History.error`
    run_counts: dict[Column, Floats] = field(default_factory=dict)


def slice_of(rows: pa.Table) -> Slice:
    """Turn one run's rows, in SLICE_COLUMNS and with any `samples`, into a slice."""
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
    names = [(metrics[pair // len(units)], units[pair % len(units)]) for pair in pairs.tolist()]
    cells = (np.cumsum(present) - 1)[pair_of] * (len(ids) + 1) + series

    def by_metric(numbers: Floats) -> dict[Column, Floats]:
        matrix = np.full((len(pairs), len(ids) + 1), np.nan)
        matrix.ravel()[cells] = numbers[measured]  # faster than indexing by row and column
        return dict(zip(names, matrix, strict=True))

    if "samples" not in arrays.column_names:
        return Slice(ids, status_codes, batch, by_metric(value))
    median, error = _of_samples(arrays["samples"])
    return Slice(
        ids, status_codes, batch, by_metric(np.where(np.isnan(error), value, median)), by_metric(error)
    )


def _of_samples(samples: pa.ListArray) -> tuple[Floats, Floats]:
    """Return each row's median and its relative standard error; NaN with fewer than two samples."""
    row, values = samples.value_parent_indices().to_numpy(), pd.Series(samples.flatten().to_pandas())
    median, count = (
        values.groupby(row).agg(name).reindex(range(len(samples))) for name in ("median", "count")
    )
    distance = (values - median.to_numpy()[row]).abs().groupby(row).median().reindex(median.index)
    return median.to_numpy(), robust.error_of_median(*(one.to_numpy() for one in (median, distance, count)))


def pooled(slices: Sequence[Slice], runs: Sequence[Hashable]) -> Slice:
    """Join the slices of one side, oldest first. Those with the same entry in `runs` are attempts of a run.

    A series has its newest status. Its value is the median of the runs in which it passed.
    """
    if len(slices) == 1:
        return slices[0]
    ids = pd.unique(np.concatenate([piece.ids for piece in slices]))
    sources = [np.append(pd.Index(piece.ids).get_indexer(pd.Index(ids)), -1) for piece in slices]
    codes = np.stack([piece.status_codes[source] for piece, source in zip(slices, sources, strict=True)])
    age, everyone = np.arange(1, len(slices) + 1)[:, None], np.arange(len(ids) + 1)
    newest = ((codes != 0) * age + has_reported(codes) * len(slices)).argmax(axis=0)
    # A retry of the timings alone does not mend a failed accuracy check.
    last_checked = ((accuracy_of(codes) != Accuracy.NO_ROW) * age).argmax(axis=0)
    checked = codes[last_checked, everyone]
    newest = np.where(is_failed(checked) & (accuracy_of(checked) == Accuracy.OTHER), last_checked, newest)
    counts = np.where(is_ok(codes).any(axis=0), is_ok(codes), age - 1 == newest)
    batches = np.stack([piece.batch[source] for piece, source in zip(slices, sources, strict=True)])
    batch = batches[((batches != 0) * counts * age).argmax(axis=0), everyone]
    counts &= (batches == batch) | (batches == 0)
    whole = Slice(ids, codes[newest, everyone], batch, {})
    for column, (values, errors) in _in_common_units(slices, sources).items():
        found = _last_attempts(counts & ~np.isnan(values), runs)
        values, errors = np.where(found, values, np.nan).T, np.where(found, errors, np.nan).T
        whole.values[column] = median = robust.median(values)
        error, count = robust.median(errors), robust.count(values)
        if (count > 1).any():
            distance = robust.median(np.abs(values - median[:, None]))
            error = np.fmax(
                error / np.sqrt(np.maximum(count, 1)), robust.error_of_median(median, distance, count)
            )
            whole.run_counts[column] = count.astype(float)
        if not np.isnan(error).all():
            whole.errors[column] = error
    return whole


def _last_attempts(found: Flags, runs: Sequence[Hashable]) -> Flags:
    """Keep, of each run's attempts, the last that has a result."""
    replaced: dict[Hashable, Flags] = {}
    for place in reversed(range(len(runs))):
        later = replaced.setdefault(runs[place], np.zeros(found.shape[1], bool))
        found[place] &= ~later
        later |= found[place]
    return found


def _in_common_units(slices: Sequence[Slice], sources: Sequence[NDArray[np.intp]]) -> dict[Column, Floats]:
    """Return each metric's values and errors by run and series, in the newest run's unit."""
    stacked: dict[Column, Floats] = {}
    for run, (piece, source) in reversed(list(enumerate(zip(slices, sources, strict=True)))):
        for (metric, unit), values in piece.values.items():
            fitting = (known for known in stacked if known[0] == metric and unit_factor(unit, known[1]))
            if (column := next(fitting, (metric, unit))) not in stacked:
                stacked[column] = np.full((2, len(slices), len(source)), np.nan)
            own = stacked[column][:, run]
            own[0] = np.fmax(own[0], values[source] * (unit_factor(unit, column[1]) or 1))
            if (metric, unit) in piece.errors:
                own[1] = np.fmax(own[1], piece.errors[metric, unit][source])
    return stacked
