"""Lay commits' slices side by side as a History."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchlens.history.points import Point, commits_frame
from benchlens.history.project import Chosen, Project
from benchlens.history.slices import Column, Slice
from benchlens.metric_keys import key_for, name_and_unit
from benchlens.metrics import in_order_of_interest, unit_factor, usual_spelling
from benchlens.settings import Settings
from benchlens.stats.history import BATCH_SIZE_BITS, Floats, History, JobStatus
from benchlens.status_codes import Codes, State, has_reported, state_of
from benchlens.table import INDUCTOR, ON_DEMAND, SCHEDULED, SERIES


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
    units = units_of(columns, project.settings)
    in_several_units = {name for name, own_unit in map(name_and_unit, units) if own_unit}

    def gather(key: str, arrays: Callable[[Slice], dict[Column, Floats]], *, convert: bool) -> Floats:
        metric, matrix = name_and_unit(key)[0], np.full(source.shape, np.nan)
        for number, pair in enumerate(column for column in columns if column[0] == metric):
            own = np.full(source.shape, np.nan) if number else matrix
            for column, piece in enumerate(slices):
                if (values := arrays(piece).get(pair)) is not None:
                    values.take(source[column], out=own[column], mode="wrap")
            if convert and (factor := unit_factor(pair[1], units[key]) or 1) != 1:
                own *= factor
            if number:
                np.fmax(matrix, own, out=matrix)
        if metric in in_several_units:
            matrix[:, newest_keys(metric) != key] = np.nan
        return matrix.T

    @cache
    def newest_keys(metric: str) -> NDArray[Any]:
        """Return, for each series, the key of the unit in which it last reported this metric."""
        keys = np.full(len(rows), metric, object)
        for column, piece in enumerate(slices):
            for (name, unit), values in piece.values.items():
                if name == metric:
                    keys[~np.isnan(values[source[column]])] = key_for(metric, unit, units)
        return keys

    @cache
    def batch_sizes() -> NDArray[np.int32]:
        sizes = np.empty(source.shape, np.int32)
        for column, piece in enumerate(slices):
            piece.batch.take(source[column], out=sizes[column], mode="wrap")
        sizes.flags.writeable = False
        return sizes

    def setup(key: str) -> NDArray[Any]:
        batch, metric = batch_sizes(), name_and_unit(key)[0]
        foreign = [pair for pair in columns if pair[0] == metric and not unit_factor(pair[1], units[key])]
        if not foreign:
            return batch.T
        marked = batch.astype(np.int64) + (1 << BATCH_SIZE_BITS)
        for number, pair in enumerate(foreign, 1):
            for column, piece in enumerate(slices):
                if pair in piece.values:
                    marked[column, ~np.isnan(piece.values[pair][source[column]])] += number << BATCH_SIZE_BITS
        return marked.T

    def of_repeats(key: str, arrays: Callable[[Slice], dict[Column, Floats]]) -> Floats | None:
        repeated = any(name == name_and_unit(key)[0] for piece in slices for name, _ in arrays(piece))
        return gather(key, arrays, convert=False) if repeated else None

    series = project.series[[*SERIES, "id"]].take(rows).reset_index(drop=True)
    if chosen.suites is not None:
        series["suite"] = chosen.suites.array
    config_of = project.configs.index.get_indexer(pd.Index(project.series["config_id"].take(rows)))
    return History(
        project.name,
        series,
        commits_frame(points),
        status_codes.T,
        jobs[:, config_of].T,
        units,
        measured=lambda metric: gather(metric, lambda piece: piece.values, convert=True),
        setup=setup,
        error=lambda metric: of_repeats(metric, lambda piece: piece.errors),
        run_counts=lambda metric: of_repeats(metric, lambda piece: piece.run_counts),
    )


def units_of(columns: Iterable[Column], settings: Settings) -> dict[str, str]:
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
