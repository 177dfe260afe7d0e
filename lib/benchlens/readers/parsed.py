"""What every format's parser hands back, and how that becomes columns."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens import metrics, table
from benchlens.errors import BenchlensError
from benchlens.readers.facts import NOTHING_STATED, Stated

BODY = pa.schema([column for column in table.SCHEMA if column.name not in table.RUN])


class BadFileError(BenchlensError):
    """A file that should hold results but cannot be read."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


class NotResultsError(Exception):
    """A file that was never meant to hold results."""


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
    """What one line or record says about one series. It becomes a row for each of its values."""

    config: Config
    model: str
    values: Mapping[str, float | None]
    status: str = table.OK
    stage: str = ""
    detail: str = ""
    batch_size: int | None = None
    unit: str = ""  # when empty, each metric has its usual unit
    samples: Sequence[float] | None = None
    run: Stated = NOTHING_STATED

    @property
    def series_in_run(self) -> tuple[object, ...]:
        return self.run.commit, self.run.run_id, self.run.attempt, self.config, self.model


class Origin(NamedTuple):
    """All that decides which run a row belongs to."""

    source: str
    project: str
    platform: str = ""
    stated: Stated = NOTHING_STATED


class Block(NamedTuple):
    """Rows that still lack their run columns."""

    body: pa.Table
    origins: list[Origin]
    origin_of_row: NDArray[np.intp]


class BadLine(NamedTuple):
    line: int | None
    reason: str


@dataclass
class Parsed:
    """The outcome of one file. Long tables come as a block, all other formats as results."""

    format: str
    results: list[Result] = field(default_factory=list)
    block: Block | None = None
    bad_lines: list[BadLine] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)

    @property
    def has_rows(self) -> bool:
        return bool(self.results or (self.block and self.block.body.num_rows))


def measured(config: Config, model: str, name: str, repeats: Sequence[float]) -> Result:
    """Return one metric's result. `name` may end in its unit."""
    metric, unit = metrics.split_unit(name)
    samples, value = (repeats, mean(repeats)) if len(repeats) > 1 else (None, repeats[0])
    return Result(config, model, {metric: value}, unit=metrics.usual_spelling(unit), samples=samples)


def failure(config: Config, model: str, stage: str, detail: str) -> Result:
    return Result(config, model, {"": None}, table.FAILED, stage, detail)


def usual_unit(metric: str) -> str:
    return metrics.METRICS[metric].unit if metric in metrics.METRICS else ""


def canonical_params(settings: Mapping[str, Any]) -> str:
    return json.dumps(settings, sort_keys=True, separators=(",", ":")) if settings else ""


def block_of(files: Sequence[tuple[str, list[Result]]]) -> Block:
    """Return the rows of many files at once: a table for each small file would cost more than parsing it."""
    contexts: dict[tuple[str, Config, Stated], int] = {}
    context_of_result = [
        contexts.setdefault((source, result.config, result.run), len(contexts))
        for source, results in files
        for result in results
    ]
    results = [result for _, results in files for result in results]
    fields = dict(zip(Result._fields, zip(*results, strict=True), strict=True))
    result_of_row = np.repeat(np.arange(len(results)), list(map(len, fields["values"])))
    context_of_row = np.array(context_of_result)[result_of_row]

    shared = [{"source": source, **config._asdict()} for source, config, _ in contexts]
    by_context = pa.Table.from_pylist(shared).take(context_of_row)
    own = {name: pa.array(fields[name], BODY.field(name).type) for name in BODY.names if name in fields}
    by_result = pa.table(own).take(result_of_row)
    columns = {name: part[name] for part in (by_context, by_result) for name in part.column_names}

    names = pa.array(list(chain.from_iterable(fields["values"])), pa.string())
    numbers = list(chain.from_iterable(values.values() for values in fields["values"]))
    columns |= {"metric": names, "value": pa.array(numbers, pa.float64())}
    columns["unit"] = units_or_usual(columns["unit"], names)
    origins = [Origin(source, config.project, config.platform, run) for source, config, run in contexts]
    return Block(pa.table({name: columns[name] for name in BODY.names}, BODY), origins, context_of_row)


def units_or_usual(units: pa.Array, names: pa.Array) -> pa.Array:
    distinct = names.dictionary_encode()
    usual = pa.array(map(usual_unit, distinct.dictionary.to_pylist()), pa.string()).take(distinct.indices)
    return pc.if_else(pc.equal(units, ""), usual, units)
