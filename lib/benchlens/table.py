"""The long table: one row per run, series and metric.

Text columns are never null: an absent text is "". An absent number or time is null.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

RUN_KEY = ["project", "commit", "run_id", "attempt"]
RUN = ["project", "run_id", "attempt", "commit", "branch", "commit_time", "run_time", "trigger"]
DIMENSIONS = ["suite", "model", "backend", "dtype", "mode", "device", "platform", "os", "params"]
SERIES = ["project", *DIMENSIONS]
CONFIG = [column for column in SERIES if column != "model"]
RESULT = ["metric", "value", "samples", "unit", "status", "stage", "detail", "batch_size", "source"]
COLUMNS = [*RUN, *DIMENSIONS, *RESULT]

TIME = pa.timestamp("us", tz="UTC")
_NOT_TEXT = {
    "attempt": pa.int64(),
    "commit_time": TIME,
    "run_time": TIME,
    "value": pa.float64(),
    "samples": pa.list_(pa.float64()),
    "batch_size": pa.int64(),
}
SCHEMA = pa.schema([(column, _NOT_TEXT.get(column, pa.string())) for column in COLUMNS])

INDUCTOR, EXECUTORCH, DEFAULT_PROJECT = "inductor", "executorch", "benchmarks"
PLATFORMS = ("cuda", "cpu", "rocm", "xpu", "mps", "hpu", "xla", "mtia", "npu", "tpu")
PHONE_PLATFORMS = ("android", "ios")

OK, FAILED, PLANNED = "ok", "failed", "planned"
STATUSES = (OK, FAILED, PLANNED)
SCHEDULED, ON_DEMAND = "scheduled", "on_demand"


class Stage(StrEnum):
    """Where a series failed, earliest first. One that failed in several ways takes the earliest."""

    EAGER = "eager"
    EXPORT = "export"
    LOAD = "load"
    ACCURACY = "accuracy"
    PERFORMANCE = "performance"
    DEVICE = "device"
    JOB = "job"


STAGES = tuple(stage.value for stage in Stage)

RANGE = ".."  # between the first and the last commit of a range; git allows it in no name
SHORTEST_HASH = 7
COMMIT_HASH = re.compile(rf"[0-9a-f]{{{SHORTEST_HASH},64}}", re.IGNORECASE)

OUTPUT_VARIABLE = "BENCHLENS_OUTPUT"  # names the folder that a benchmark command writes its results into
UNKNOWN_MODEL = "(unknown model)"  # of a failed job whose record does not say what it ran
ACCURACY_NOT_CHECKED = "accuracy not checked"


@dataclass(frozen=True)
class FileNote:
    """What became of a file. One that was read has a further note for each bad line.

    What is "skipped" may hide results. What is "unreadable", such as a broken trace, cannot.
    """

    name: str
    outcome: Literal["read", "not_results", "skipped", "unreadable"]
    reason: str = ""
    line: int | None = None
    unended_model: str = ""  # the model on a last line that has no line end, and so may be cut short
    commit: str = ""  # of a bad line that names one


@lru_cache(maxsize=256)
def inductor_platform(device: str) -> str:
    """Return `cuda` for `cuda_h100` or `cuda:0`, `cpu` for `cpu_x86`, and so on."""
    return re.split("[_:]", device.lower())[0]


def is_constant(column: pa.ChunkedArray) -> bool:
    """Most columns of a run are, and finding that out costs far less than any other work on them."""
    return len(column) < 2 or bool(column[1:].equals(column[:-1]))


def stretch_starts(rows: pa.Table, columns: Sequence[str]) -> NDArray[np.bool_]:
    """Mark the first row, and each that differs from the one above it in these columns."""
    starts: NDArray[np.bool_] = np.arange(len(rows)) == 0
    for values in (rows[column] for column in columns if not is_constant(rows[column])):
        starts[1:] |= np.asarray(pc.not_equal(values[1:], values[:-1]))
    return starts
