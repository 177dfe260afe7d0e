"""Give each series of a run one status, from the evidence of all its rows."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchlens import groups, status_codes, table
from benchlens.groups import Codes, Flags, any_in_group, codes, equals, is_in, least_in_group, ranks
from benchlens.status_codes import NOT_FAILURES, PASSING_WORDS, Accuracy, Speedup, State, pack
from benchlens.store import FIRST_OF_SERIES, STATUS_CODE, STORED_SCHEMA, ids_of
from benchlens.table import ACCURACY_NOT_CHECKED, CONFIG, FAILED, OK, PLANNED, STAGES, Stage

# The `detail` of a failure that is known only from a log, by the results file that should have listed it.
SEEN_IN_LOG = {
    "accuracy": "failed in the log of the accuracy run",
    "performance": "failed in the log of the performance run",
    "": "failed in the log",
}
_STAGE_NAMES = [*STAGES, ""]
_NO_STAGE = len(STAGES)


def to_stored_rows(rows: pa.Table, run_of_row: Codes | None = None) -> pa.Table:
    """Return a run's rows (with `series_id`) as they are stored, by metric and model.

    Several runs can be done at once if no row of theirs is a log's. They keep their order.
    """
    rows = _without_redundant_log_rows(rows.combine_chunks())
    runs, position = [] if run_of_row is None else [run_of_row], np.arange(len(rows))
    series = codes([rows["series_id"], *runs])
    planned, own_failure = equals(rows["status"], PLANNED), equals(rows["status"], FAILED)
    failed = any_in_group(series, own_failure) & ~planned
    stage = least_in_group(series, _index_in(rows["stage"], _STAGE_NAMES, _NO_STAGE), own_failure, _NO_STAGE)
    stage[planned] = _NO_STAGE
    # A series is counted by its first row that is not a plan, or else by its first.
    first = least_in_group(series, position, ~planned | ~any_in_group(series, ~planned), len(rows))
    columns = dict(zip(rows.column_names, rows.columns, strict=True)) | {
        "status": pc.if_else(failed, FAILED, rows["status"]),
        "stage": pa.array(_STAGE_NAMES).take(stage),
        "detail": _details(rows, series, planned),
        "config_id": ids_of(rows, CONFIG),
        STATUS_CODE: _status_codes(rows, series, planned, failed, stage),
        FIRST_OF_SERIES: first == position,
    }
    stored = pa.table(columns, schema=STORED_SCHEMA)
    # Rows with no metric tie on the rest, and their order must not be that of their arrival.
    ties = [ranks(stored["detail"], str), planned] if equals(rows["metric"], "").any() else []
    names = [rows["series_id"].to_numpy(), ranks(rows["model"], str), ranks(rows["metric"], str)]
    order = pa.array(np.lexsort([*ties, *names, *runs]))
    ordered = [column if table.is_constant(column) else column.take(order) for column in stored.columns]
    return pa.table(ordered, schema=STORED_SCHEMA)


def counts_of(rows: pa.Table) -> dict[str, Any]:
    """Return what a run's record says of its stored rows, which would otherwise take a scan of them."""
    status, first = rows[STATUS_CODE].to_numpy(), rows[FIRST_OF_SERIES].to_numpy()
    state, configs = status_codes.state_of(status), rows["config_id"].to_numpy()
    tests = (status_codes.is_ok, status_codes.is_failed)
    passed, failed = (Counter(configs[first & test(status)].tolist()) for test in tests)
    planned = state == State.PLANNED.value
    platforms = rows["platform"].filter(planned).unique().to_pylist() if planned.any() else []
    return {
        "row_count": len(rows),
        "configs": {one: (passed[one], failed[one]) for one in sorted(set(configs[first].tolist()))},
        "planned_platforms": sorted(platforms),
        "has_pools": bool((state >= State.JOB_FAILED.value).any()),
        "has_samples": rows["samples"].null_count < len(rows),
    }


def _index_in(column: pa.ChunkedArray, values: list[str], default: int = -1) -> Codes:
    return np.array(pc.index_in(column, pa.array(values)).fill_null(default), np.int64)


def _without_redundant_log_rows(rows: pa.Table) -> pa.Table:
    """Drop a failure that is known only from a log once a results file has a line for that model."""
    from_log = _index_in(rows["detail"], list(SEEN_IN_LOG.values()))
    if (from_log < 0).all():
        return rows
    series, no_metric = codes([rows["series_id"]]), equals(rows["metric"], "")
    in_results = [equals(rows["metric"], "accuracy"), equals(rows["metric"], "speedup"), ~no_metric]
    has_line = [any_in_group(series, by) for by in in_results]
    redundant = (from_log >= 0) & np.choose(from_log, has_line, mode="clip")
    # Rows stored earlier may be marked failed only because of the dropped row. They pass again.
    failing_word = in_results[0] & ~is_in(rows["detail"], NOT_FAILURES)
    placeholder = in_results[1] & np.asarray(rows["value"].is_null())
    inherited = any_in_group(series, redundant & no_metric & ~equals(rows["detail"], SEEN_IN_LOG[""]))
    inherited &= equals(rows["status"], FAILED) & ~(no_metric | failing_word | placeholder)
    return groups.with_cells(rows, inherited, status=OK, stage="").filter(~(redundant & no_metric))


def _status_codes(rows: pa.Table, series: Codes, planned: Flags, failed: Flags, stage: Codes) -> NDArray[Any]:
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
    accuracy[planned], speedup[planned] = Accuracy.NO_ROW, Speedup.NO_ROW
    return pack(state, accuracy, speedup)


def _details(rows: pa.Table, series: Codes, planned: Flags) -> pa.Array:
    """Repeat a series' accuracy word on its measurements, unless that word is a plain pass."""
    count, detail = len(rows), rows["detail"].combine_chunks()
    if not count or rows["project"][0].as_py() != table.INDUCTOR:
        return detail
    position, is_accuracy = np.arange(count), equals(rows["metric"], "accuracy")
    accuracy_row = least_in_group(series, position, is_accuracy, count)
    words = pa.concat_arrays([detail, pa.array([ACCURACY_NOT_CHECKED, ""])])
    plain_pass = any_in_group(series, is_accuracy & equals(rows["detail"], "pass"))
    blank = is_in(rows["detail"], ["", ACCURACY_NOT_CHECKED])
    inherits = blank & ~planned & ~is_accuracy & ~equals(rows["metric"], "")
    return words.take(np.where(inherits, np.where(plain_pass, count + 1, accuracy_row), position))
