"""Give each series of a run one status, from the evidence of all its rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens import table
from benchlens.readers import (
    Codes,
    Flags,
    any_in_group,
    codes,
    equals,
    is_in,
    least_in_group,
    ranks,
    with_column,
)
from benchlens.status_codes import NOT_FAILURES, PASSING_WORDS, Accuracy, Speedup, State, pack
from benchlens.store import FIRST_OF_SERIES, STATUS_CODE, STORED_SCHEMA, ids_of
from benchlens.table import (
    ACCURACY_NOT_CHECKED,
    CONFIG,
    FAILED,
    INDUCTOR,
    OK,
    PLANNED,
    STAGES,
    STATUSES,
    Stage,
)

# The `detail` of a failure that is known only from a log, by the results file that should have listed it.
SEEN_IN_LOG = {
    "accuracy": "failed in the log of the accuracy run",
    "performance": "failed in the log of the performance run",
    "": "failed in the log",
}
_STAGE_NAMES = [*STAGES, ""]
_NO_STAGE = len(STAGES)
_RUN_FACTS = [name for name in table.RUN if name not in CONFIG]  # all rows share them: they need no sorting
_OWN_COLUMNS = [name for name in STORED_SCHEMA.names if name not in _RUN_FACTS]


def to_stored_rows(rows: pa.Table) -> pa.Table:
    """Return a run's rows (with `series_id`) as stored but for the run's facts, by metric and model.

    Several runs can be done at once: a column `run` then numbers each row's, and they keep that order.
    """
    rows = _without_redundant_log_rows(rows.drop_columns(_RUN_FACTS).combine_chunks())
    series, count = _series_of(rows), len(rows)
    position = np.arange(count)
    status = _index_in(rows["status"], list(STATUSES))
    planned, own_failure = status == STATUSES.index(PLANNED), status == STATUSES.index(FAILED)
    failed = any_in_group(series, own_failure) & ~planned
    stage = least_in_group(series, _index_in(rows["stage"], _STAGE_NAMES, _NO_STAGE), own_failure, _NO_STAGE)
    stage[planned] = _NO_STAGE
    # A series is counted by its first row that is not a plan, or else by its first.
    first = least_in_group(series, position + planned * count, np.ones(count, bool), 2 * count) % max(
        count, 1
    )
    firsts = np.flatnonzero(first == position)
    config = np.zeros(count, np.int64)
    config[firsts] = ids_of(rows.select(CONFIG).take(firsts), CONFIG)
    columns = {
        "status": pa.array(STATUSES).take(np.where(failed, STATUSES.index(FAILED), status)),
        "stage": pa.array(_STAGE_NAMES).take(stage),
        "detail": _details(rows, series, planned),
        "config_id": config[first],
        STATUS_CODE: _status_codes(rows, series, planned, failed, stage),
        FIRST_OF_SERIES: first == position,
    }
    stored = pa.table({name: columns[name] if name in columns else rows[name] for name in _OWN_COLUMNS})
    # Rows with no metric tie on the rest, and their order must not be that of their arrival.
    ties = [ranks(stored["detail"], str), planned] if equals(rows["metric"], "").any() else []
    runs = [rows["run"].to_numpy()] if "run" in rows.column_names else []
    names = [rows["series_id"].to_numpy(), ranks(rows["model"], str), ranks(rows["metric"], str)]
    order = pa.array(np.lexsort([*ties, *names, *runs]))
    ordered = [column if table.is_constant(column) else column.take(order) for column in stored.columns]
    return pa.table(ordered, _OWN_COLUMNS)


def _index_in(column: pa.ChunkedArray, values: list[str], default: int = -1) -> Codes:
    return np.array(pc.index_in(column, pa.array(values)).fill_null(default), np.int64)


def _series_of(rows: pa.Table) -> Codes:
    return codes(rows[name] for name in ("series_id", "run") if name in rows.column_names)


def _without_redundant_log_rows(rows: pa.Table) -> pa.Table:
    """Drop a failure that is known only from a log once a results file has a line for that model."""
    from_log = _index_in(rows["detail"], list(SEEN_IN_LOG.values()))
    if (from_log < 0).all():
        return rows
    series, no_metric = _series_of(rows), equals(rows["metric"], "")
    in_results = [equals(rows["metric"], "accuracy"), equals(rows["metric"], "speedup"), ~no_metric]
    redundant = np.any(
        [(from_log == kind) & any_in_group(series, by) for kind, by in enumerate(in_results)], axis=0
    )
    # Rows stored earlier may be marked failed only because of the dropped row. They pass again.
    failing_word = in_results[0] & ~is_in(rows["detail"], NOT_FAILURES)
    placeholder = in_results[1] & np.asarray(rows["value"].is_null())
    inherited = any_in_group(series, redundant & no_metric & ~equals(rows["detail"], SEEN_IN_LOG[""]))
    inherited &= equals(rows["status"], FAILED) & ~(no_metric | failing_word | placeholder)
    for name, cleared in (("status", OK), ("stage", "")):
        rows = with_column(rows, name, pc.if_else(inherited, cleared, rows[name]))
    return rows.filter(~(redundant & no_metric))


def _status_codes(
    rows: pa.Table, series: Codes, planned: Flags, failed: Flags, stage: Codes
) -> NDArray[np.int16]:
    measured = any_in_group(series, ~equals(rows["metric"], "") & ~planned)
    whole_job = np.isin(stage, [STAGES.index(Stage.JOB), STAGES.index(Stage.EXPORT)]) & ~measured
    state = np.select(
        [planned, ~failed, whole_job, stage == STAGES.index(Stage.EAGER)],
        [State.PLANNED, State.OK, State.JOB_FAILED, State.BROKEN_IN_EAGER],
        State.FAILED,
    )
    word = _index_in(rows["detail"], PASSING_WORDS, Accuracy.OTHER - 1) + 1
    accuracy = least_in_group(series, word, equals(rows["metric"], "accuracy") & ~planned, Accuracy.OTHER + 1)
    accuracy[accuracy > Accuracy.OTHER] = Accuracy.NO_ROW
    speedup_row = equals(rows["metric"], "speedup") & ~planned
    has_value = np.asarray(rows["value"].is_valid())
    speedup = np.select(
        [any_in_group(series, speedup_row & has_value), any_in_group(series, speedup_row)],
        [Speedup.MEASURED, Speedup.PLACEHOLDER],
        Speedup.NO_ROW,
    )
    return pack(
        state, np.where(planned, Accuracy.NO_ROW, accuracy), np.where(planned, Speedup.NO_ROW, speedup)
    )


def _details(rows: pa.Table, series: Codes, planned: Flags) -> pa.Array:
    """Repeat a series' accuracy word on its measurements, unless that word is a plain pass."""
    count, detail = len(rows), rows["detail"].combine_chunks()
    if not count or rows["project"][0].as_py() != INDUCTOR:
        return detail
    position, is_accuracy = np.arange(count), equals(rows["metric"], "accuracy")
    accuracy_row = least_in_group(series, position, is_accuracy, count)
    words = pa.concat_arrays([detail, pa.array([ACCURACY_NOT_CHECKED, ""])])
    plain_pass = any_in_group(series, is_accuracy & equals(rows["detail"], "pass"))
    blank = is_in(rows["detail"], ["", ACCURACY_NOT_CHECKED])
    inherits = blank & ~planned & ~is_accuracy & ~equals(rows["metric"], "")
    return words.take(np.where(inherits, np.where(plain_pass, count + 1, accuracy_row), position))
