"""One project's results as matrices: a row per series, a column per commit, oldest first."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchlens.status_codes import Codes, has_reported, is_failed, is_ok
from benchlens.table import CONFIG

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]

BATCH_SIZE_BITS = 32  # a setup holds the batch size in its low bits, and a number for the unit above them


class JobStatus(IntEnum):
    """What a commit's runs say about a series' job, apart from any plan."""

    UNKNOWN = 0
    RAN = 1
    RAN_ON_SCHEDULE = 2


@dataclass(frozen=True, eq=False)
class History:
    """Each cell is the series' median at that commit, with device pools already resolved."""

    project: str
    series: pd.DataFrame  # the series columns and `id`; sorted by config, then model; indexed from 0
    commits: pd.DataFrame  # `commit`, `branch`, `time`, `on_demand` (every run of it was); indexed from 0
    status_codes: Codes
    job: NDArray[np.int8]  # a JobStatus per series and commit
    units: Mapping[str, str]  # by the measured metrics' keys (see `metrics.key_for`), in order of interest
    # A new matrix on each call, in the metric's unit. Measurements of failed series are included.
    measured: Callable[[str], Floats]
    # Two cells of a series can be compared when these are equal or one is 0 (batch size and unit).
    setup: Callable[[str], NDArray[Any]]
    # The relative standard error of each cell, from its samples and separate runs. None without any.
    error: Callable[[str], Floats | None] = lambda _: None

    @cached_property
    def ok(self) -> Flags:
        return is_ok(self.status_codes)

    @cached_property
    def failed(self) -> Flags:
        return is_failed(self.status_codes)

    @cached_property
    def reported(self) -> Flags:
        return has_reported(self.status_codes)

    @cached_property
    def config_of(self) -> Ints:
        """Each series' row in `configs`."""
        return np.asarray(np.cumsum(~self.series.duplicated(CONFIG).to_numpy()) - 1)

    @cached_property
    def config_starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.config_of, prepend=-1))

    @cached_property
    def configs(self) -> pd.DataFrame:
        return self.series[CONFIG].iloc[self.config_starts].reset_index(drop=True)

    @cached_property
    def ran(self) -> Flags:
        """Whether each config has any result at each commit."""
        return self.per_config(self.reported) > 0

    def values(self, metric: str) -> Floats:
        """Return the measurements that count: NaN where the series failed or is absent."""
        values = self.measured(metric)
        values[~self.ok] = np.nan
        return values

    def take(self, rows: Ints, suites: "pd.Series[str] | None" = None) -> "History":
        """Return some of the series, which must stay sorted, optionally under other suite names."""
        series = self.series.take(rows).reset_index(drop=True)
        if suites is not None:
            series["suite"] = suites.array

        def part(whole: Floats | None) -> Floats | None:
            return None if whole is None else whole[rows]

        return replace(
            self,
            series=series,
            status_codes=self.status_codes[rows],
            job=self.job[rows],
            measured=lambda metric: self.measured(metric)[rows],
            setup=lambda metric: self.setup(metric)[rows],
            error=lambda metric: part(self.error(metric)),
        )

    def per_config(self, cells: NDArray[Any], where: Flags | None = None) -> NDArray[Any]:
        """Add up the rows of each config, or only the cells that `where` marks."""
        kind = np.int32 if cells.dtype == np.bool_ else cells.dtype
        if where is not None:
            cells = np.where(where, cells, 0)
        return np.add.reduceat(cells.T, self.config_starts, axis=-1, dtype=kind).T
