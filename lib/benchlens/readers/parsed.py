"""What every format's parser hands back, and how that becomes columns."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from benchlens import metrics, table
from benchlens.errors import BenchlensError
from benchlens.evidence import Evidence
from benchlens.readers.facts import NOTHING_STATED, Stated

BODY = pa.schema([column for column in table.SCHEMA if column.name not in table.RUN])

SeriesKey = tuple[str, ...]  # a value for each column of table.SERIES
RowSettings = Callable[[], Mapping[str, str]]  # a function, because they are seldom needed
SettingsOf = Callable[[NDArray[np.intp]], pd.DataFrame]  # for some rows, a column of text for each setting


def no_settings(rows: NDArray[np.intp]) -> pd.DataFrame:
    return pd.DataFrame(index=range(len(rows)))


def settings_frame(settings: Iterable[RowSettings]) -> pd.DataFrame:
    return pd.DataFrame([of_row() for of_row in settings], dtype=object).fillna("")


class BadFileError(BenchlensError):
    """A file that should hold results but cannot be read."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


class NotResultsError(Exception):
    """A file that was never meant to hold results."""


class Format(StrEnum):
    """What a file holds, in the words of its note."""

    INDUCTOR_ACCURACY = "Inductor accuracy CSV"
    INDUCTOR_PERFORMANCE = "Inductor performance CSV"
    V3 = "v3 records"
    V2 = "v2 records"
    APP_RESULTS = "Android app results"
    PLAN = "plan"
    LOG = "log"
    LONG_TABLE = "long table"


class Config(NamedTuple):
    project: str
    suite: str = ""
    backend: str = ""
    dtype: str = ""
    mode: str = ""
    device: str = ""
    platform: str = ""
    os: str = ""
    params: str = ""


class Result(NamedTuple):
    """One row, with what its record says about the run."""

    config: Config
    model: str
    metric: str = ""
    value: float | None = None
    status: str = table.OK
    stage: str = ""
    detail: str = ""
    unit: str = ""
    samples: Sequence[float] | None = None
    run: Stated = NOTHING_STATED
    settings: RowSettings = dict
    former: tuple[Config, str] | None = None  # the config and model under which stores may have it already
    is_optional: bool = False  # a 0 that only says "not measured", if its series has other numbers

    @property
    def series_in_run(self) -> tuple[object, ...]:
        return self.run.commit, self.run.run_id, self.run.attempt, self.config, self.model


class HarnessLines(NamedTuple):
    """The lines that one Inductor file has for one config, as columns."""

    target: str  # "accuracy" or "performance"
    config: Config
    models: Sequence[str]
    batch_sizes: Sequence[int | None]
    words: Sequence[str]
    metrics: Sequence[str]
    numbers: NDArray[np.float64]  # a row for each metric; NaN where a line has none
    run: Stated
    settings: Sequence[RowSettings]

    def only(self, rows: list[int]) -> "HarnessLines":
        by_line = ("models", "batch_sizes", "words", "settings")
        chosen: dict[str, Any] = {name: [getattr(self, name)[row] for row in rows] for name in by_line}
        return self._replace(numbers=self.numbers[:, rows], **chosen)


class RowOrigin(NamedTuple):
    """All that decides which run a row belongs to."""

    source: str
    project: str
    platform: str = ""
    stated: Stated = NOTHING_STATED


class Block(NamedTuple):
    """Rows that still lack their run columns."""

    body: pa.Table
    origins: list[RowOrigin]
    origin_of_row: NDArray[np.intp]
    settings_of: SettingsOf = no_settings
    line_of_row: NDArray[np.intp] | None = None  # for the harness, whose lines count whole or not at all
    may_collide: bool = True  # False where it is known that no two rows have the same series and metric
    is_export: bool = False  # our own export is taken as it is


class BadLine(NamedTuple):
    line: int | None
    reason: str


@dataclass
class Parsed:
    """The outcome of one file. Long tables come as a block, Inductor files as lines, the rest as results."""

    format: str  # a Format, or a kind of evidence
    results: list[Result] = field(default_factory=list)
    lines: list[HarnessLines] = field(default_factory=list)
    block: Block | None = None
    bad_lines: list[BadLine] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    evidence: list[tuple[RowOrigin, Evidence]] = field(default_factory=list)
    unended_model: str = ""  # the model on the last line, if that has no line end

    @property
    def has_rows(self) -> bool:
        return bool(self.results or self.lines or self.block)


def measured(config: Config, model: str, name: str, repeats: Sequence[float], unit: str = "") -> Result:
    """Return one metric's result. `name` may end in its unit. One repeat that is filler spoils the mean."""
    metric, unit = _metric_and_unit(name, unit)
    if not all(map(math.isfinite, repeats)):
        return Result(config, model, metric, math.nan, unit=unit)
    if min(repeats) <= 0 and metrics.zero_is_filler(metric, unit):
        return Result(config, model, metric, 0.0, unit=unit)
    samples, value = (repeats, fmean(repeats)) if len(repeats) > 1 else (None, repeats[0])
    return Result(config, model, metric, value, unit=unit, samples=samples)


@lru_cache(maxsize=1024)
def _metric_and_unit(name: str, stated: str) -> tuple[str, str]:
    metric, unit = metrics.split_unit(name)
    return metric, metrics.usual_spelling(unit or stated) or usual_unit(metric)


def failure(config: Config, model: str, stage: table.Stage, detail: str) -> Result:
    return Result(config, model, status=table.FAILED, stage=stage, detail=detail)


def usual_unit(metric: str) -> str:
    return metrics.METRICS[metric].unit if metric in metrics.METRICS else ""


def canonical_params(settings: Mapping[str, Any]) -> str:
    return json.dumps(settings, sort_keys=True, separators=(",", ":")) if settings else ""


def block_of(files: Sequence[tuple[str, list[Result]]]) -> Block:
    contexts: dict[tuple[str, Config, Stated], int] = {}
    context_of_row = [
        contexts.setdefault((source, result.config, result.run), len(contexts))
        for source, results in files
        for result in results
    ]
    results = [result for _, results in files for result in results]
    fields = dict(zip(Result._fields, zip(*results, strict=True), strict=True))
    columns = {name: pa.array(fields[name], BODY.field(name).type) for name in BODY.names if name in fields}
    columns["batch_size"] = pa.nulls(len(results), pa.int64())
    block = assemble(columns, list(contexts), np.array(context_of_row))
    return block._replace(settings_of=lambda rows: settings_frame(results[row].settings for row in rows))


def assemble(
    columns: Mapping[str, pa.Array],
    contexts: Sequence[tuple[str, Config, Stated]],
    context_of_row: NDArray[np.intp],
) -> Block:
    """Return a block of `columns` and of the source, config and run that many of its rows share."""
    cells = zip(*((source, *config) for source, config, _ in contexts), strict=True)
    shared = dict(zip(("source", *Config._fields), cells, strict=True))
    body = [
        columns[name] if name in columns else spread(shared[name], pa.string(), context_of_row)
        for name in BODY.names
    ]
    origins = [RowOrigin(source, config.project, config.platform, run) for source, config, run in contexts]
    return Block(pa.table(body, schema=BODY), origins, context_of_row)


def spread(values: Sequence[Any], kind: pa.DataType, index_of_row: NDArray[np.intp]) -> pa.Array:
    """Return `values[index]` for each row. Most columns hold one value, and repeating is much faster."""
    if len(set(values)) == 1:
        return pa.repeat(pa.scalar(values[0], kind), len(index_of_row))
    return pa.array(values, kind).take(index_of_row)
