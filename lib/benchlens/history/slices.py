"""One commit's results as arrays, which is what is kept in memory, and such slices side by side."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens.history.project import Chosen, Point, Project, commits_frame
from benchlens.metrics import in_order_of_interest, key_for, name_and_unit, unit_factor, usual_spelling
from benchlens.settings import Settings
from benchlens.stats import robust
from benchlens.stats.history import BATCH_SIZE_BITS, Flags, Floats, History, Ints, JobStatus
from benchlens.status_codes import (
    Accuracy,
    Codes,
    State,
    accuracy_of,
    has_reported,
    is_failed,
    is_ok,
    state_of,
)
from benchlens.store import FIRST_OF_SERIES, STATUS_CODE
from benchlens.table import INDUCTOR, ON_DEMAND, SCHEDULED, SERIES

SLICE_COLUMNS = ["series_id", STATUS_CODE, FIRST_OF_SERIES, "metric", "unit", "value", "batch_size"]

Column = tuple[str, str]  # a metric and its unit


@dataclass(frozen=True, eq=False)
class Slice:
    """Every array but `ids` ends with an extra "absent" entry, which a failed look-up (-1) selects."""

    ids: Ints
    status_codes: Codes
    batch: NDArray[np.int32]
    values: dict[Column, Floats]
    errors: dict[Column, Floats]  # as `History.error`, but for metrics that no series measured more than once


def slice_of(rows: pa.Table) -> Slice:
    """Turn one run's rows, in SLICE_COLUMNS and with any `samples`, into a slice."""
    if not len(rows):
        return Slice(np.zeros(0, np.int64), np.zeros(1, np.int16), np.zeros(1, np.int32), {}, {})
    [arrays] = rows.combine_chunks().to_batches()
    numbered = arrays["series_id"].dictionary_encode()
    series, ids = numbered.indices.to_numpy(), numbered.dictionary.to_numpy()
    piece = Slice(ids, np.zeros(len(ids) + 1, np.int16), np.zeros(len(ids) + 1, np.int32), {}, {})
    firsts = pc.indices_nonzero(arrays[FIRST_OF_SERIES]).to_numpy()
    piece.status_codes[series[firsts]] = arrays[STATUS_CODE].to_numpy()[firsts]
    value, batch = (
        arrays["value"].to_numpy(zero_copy_only=False),
        arrays["batch_size"].fill_null(0).to_numpy(),
    )
    numbers = [(piece.values, value)]
    if "samples" in arrays.column_names:
        median, error = _of_samples(arrays["samples"])
        numbers = [(piece.values, np.where(np.isnan(error), value, median)), (piece.errors, error)]
    for column, span, chosen in _measurements(arrays, ~np.isnan(value)):
        own = series[span][chosen].astype(np.intp)
        piece.batch[own] = np.maximum(batch[span][chosen], 0)
        for kept, given in numbers:
            kept.setdefault(column, np.full(len(ids) + 1, np.nan))[own] = given[span][chosen]
    return piece


def _measurements(rows: pa.RecordBatch, measured: Flags) -> Iterator[tuple[Column, slice, Flags]]:
    """Rows are stored metric by metric. Yield each such span once for each unit, with the rows in that."""
    metric, unit = (rows[name].dictionary_encode() for name in ("metric", "unit"))
    metrics, units = metric.indices.to_numpy(), unit.indices.to_numpy()
    for start, stop in pairwise([0, *np.flatnonzero(metrics[1:] != metrics[:-1]) + 1, len(rows)]):
        span = slice(start, stop)
        left = measured[span].copy()
        while left.any():
            first = start + left.argmax()
            chosen = left & (units[span] == units[first])
            yield (metric[first].as_py(), unit[first].as_py()), span, chosen
            left &= ~chosen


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
    whole = Slice(ids, codes[newest, everyone], batch, {}, {})
    for column, (values, errors) in _in_common_units(slices, sources).items():
        found = _last_attempts(counts & ~np.isnan(values), runs)
        values, errors = np.where(found, values, np.nan), np.where(found, errors, np.nan)
        # Most series are in one run of a commit only, and need no median.
        median, error, several = np.fmax.reduce(values), np.fmax.reduce(errors), found.sum(axis=0) > 1
        if several.any():
            median[several], error[several] = _of_runs(values[:, several].T, errors[:, several].T)
        whole.values[column] = median
        if not np.isnan(error).all():
            whole.errors[column] = error
    return whole


def _of_runs(values: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Return each row's median, and its error: from the runs' own, or their scatter if that is more."""
    median, count = robust.median(values), robust.count(values)
    scatter = robust.error_of_median(median, robust.median(np.abs(values - median[:, None])), count)
    return median, np.fmax(robust.median(errors) / np.sqrt(count), scatter)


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


def build_history(
    project: Project, points: Sequence[Point], slices: Sequence[Slice], jobs: NDArray[np.int8], chosen: Chosen
) -> History:
    rows = chosen.rows
    # Built commit by commit and handed out transposed, so that each commit is one contiguous write.
    source = np.empty((len(points), len(rows)), np.int32)
    status_codes = np.empty((len(points), len(rows)), np.int16)
    for column, piece in enumerate(slices):
        if not column or not np.array_equal(piece.ids, slices[column - 1].ids):
            position = _positions(project, piece)
        source[column] = position[rows]
        status_codes[column] = _with_pools(project, piece, piece.status_codes.take(position))[rows]
    columns = list(dict.fromkeys(column for piece in reversed(slices) for column in piece.values))
    units = _units_of(columns, project.settings)

    def gather(column: Column, *, errors: bool = False, factor: float = 1) -> Floats:
        matrix = np.full(source.shape, np.nan)
        for at, piece in enumerate(slices):
            if (numbers := (piece.errors if errors else piece.values).get(column)) is not None:
                numbers.take(source[at], out=matrix[at], mode="wrap")
        return matrix if factor == 1 else matrix * factor

    def columns_of(key: str) -> dict[Column, float | None]:
        """Return the metric's columns, each with its factor to the key's unit if it has one."""
        metric = name_and_unit(key)[0]
        return {one: unit_factor(one[1], units.get(key, "")) for one in columns if one[0] == metric}

    def numbers(key: str, *, errors: bool = False) -> Floats:
        own = columns_of(key)
        each = (
            gather(one, errors=errors, factor=1 if errors else factor or 1) for one, factor in own.items()
        )
        matrix: Floats = reduce(np.fmax, each) if own else np.full(source.shape, np.nan)
        keys = np.array([key_for(*column, units) for column in own])
        if (keys != key).any():  # a series belongs to the key of the unit in which it last reported
            age = np.arange(1, len(points) + 1)[:, None]
            newest = np.argmax([(age * ~np.isnan(gather(column))).max(axis=0) for column in own], axis=0)
            matrix[:, keys[newest] != key] = np.nan
        return matrix.T

    def error(key: str) -> Floats | None:
        own = columns_of(key).keys()
        return numbers(key, errors=True) if any(own & piece.errors.keys() for piece in slices) else None

    @cache
    def batch_sizes() -> NDArray[np.int32]:
        sizes = np.empty(source.shape, np.int32)
        for column, piece in enumerate(slices):
            piece.batch.take(source[column], out=sizes[column], mode="wrap")
        sizes.flags.writeable = False
        return sizes

    def setup(key: str) -> NDArray[Any]:
        if not (foreign := [column for column, factor in columns_of(key).items() if not factor]):
            return batch_sizes().T
        unit = 1 + sum(number * ~np.isnan(gather(column)) for number, column in enumerate(foreign, 1))
        return np.asarray(batch_sizes() + (unit << BATCH_SIZE_BITS)).T

    series = project.series[[*SERIES, "id"]].take(rows).reset_index(drop=True)
    if chosen.suites is not None:
        series["suite"] = chosen.suites.array
    config_of = project.configs.index.get_indexer(pd.Index(project.series["config_id"].take(rows)))
    commits, job = commits_frame(points), jobs[:, config_of].T
    return History(project.name, series, commits, status_codes.T, job, units, numbers, setup, error)


def _units_of(columns: Iterable[Column], settings: Settings) -> dict[str, str]:
    """Return each key's unit, in order of interest: the table's if it fits, else the first one given."""
    given: dict[str, list[str]] = {}
    for metric, unit in columns:
        given.setdefault(metric, []).append(unit)
    units = {}
    for metric in in_order_of_interest(given):
        usual, stated = settings.metric(metric).unit, list(filter(None, given[metric])) or [""]
        fits = usual and any(unit_factor(unit, usual) for unit in stated)
        units[metric] = usual if fits else usual_spelling(stated[0])
        for unit in stated:
            units.setdefault(key_for(metric, unit, units), usual_spelling(unit))
    return units


def _positions(project: Project, piece: Slice) -> NDArray[np.int32]:
    """Return where each of the project's series is in the slice, or -1."""
    position = np.full(len(project.ids) + 1, -1, np.int32)
    position[project.ids.get_indexer(pd.Index(piece.ids))] = np.arange(len(piece.ids))
    return position[:-1]


def _with_pools(project: Project, piece: Slice, status_codes: Codes) -> Codes:
    """Let plans, then job failures, speak for the covered series that did not report."""
    if not len(project.pool_ids):
        return status_codes
    said = piece.status_codes[pd.Index(piece.ids).get_indexer(pd.Index(project.pool_ids))]
    silent = ~has_reported(status_codes[project.pool_rows])
    for state in (State.PLANNED, State.JOB_FAILED):
        status_codes[project.pool_rows[silent & (state_of(said) == state)]] = state
    return status_codes


def jobs_at(project: Project, points: Sequence[Point]) -> NDArray[np.int8]:
    """Return a JobStatus per commit and config. Where a run has a plan, only the plan speaks."""
    configs = project.configs
    platform = configs["platform"].to_numpy(str)
    device = configs.groupby(["device", "os", "platform"], sort=False).ngroup().to_numpy()
    jobs = np.zeros((len(points), len(configs)), np.int8)
    among = cache(configs.index.isin)  # most runs have the same configs
    for column, point in enumerate(points):
        for run in point.runs:
            if run.trigger == ON_DEMAND or (project.name != INDUCTOR and run.trigger != SCHEDULED):
                continue
            ran = among(tuple(config for config, counts in run.configs.items() if any(counts)))
            if project.name != INDUCTOR:
                ran = np.isin(device, device[ran])
            if run.planned_platforms:
                ran = ran & ~np.isin(platform, run.planned_platforms)
            said = JobStatus.RAN_ON_SCHEDULE if run.trigger == SCHEDULED else JobStatus.RAN
            jobs[column, ran] = np.maximum(jobs[column, ran], said)
    return jobs
