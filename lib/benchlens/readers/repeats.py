"""Make one row of the results that one attempt of a run has for one series and metric.

Repeats, in one file or in numbered ones, are samples. Copies of a file must agree, or neither counts.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchlens import table
from benchlens.groups import Codes, Flags, any_in_group, codes, equals, first_rows, medians, ranks, with_cells
from benchlens.readers import paths
from benchlens.table import FileNote

# A CSV prints six decimals where its JSON twin prints all, and ClickHouse keeps seven digits.
_ROUNDING, _FLOAT32 = 5.1e-7, 2e-7
COMPARED = ["project", "metric", "value", "samples", "detail"]
_REPLACED_COLUMNS = ["commit", "run_id", *table.SERIES, "metric", "value", "detail", "source"]


def settle(rows: pa.Table, keys: Codes, replaced: list[pa.Table], notes: list[FileNote]) -> pa.Table:
    """Return the rows that count. Add what a later line overrules to `replaced`, and disputes to `notes`."""
    if keys.max() + 1 == len(rows):
        return rows
    rows = rows.append_column("key", pa.array(codes([keys, ranks(rows["source"], paths.attempt_of)])))
    order = ranks(rows["source"], lambda path: (paths.counters_of(path), len(path)))
    rows = _as_repeats(rows.take(np.argsort(order, kind="stable")), ["key", "source"], replaced)
    rows = _as_copies(rows, notes)
    return _as_repeats(rows, ["key"], replaced).drop_columns("key")


def result_keys(rows: pa.Table) -> Codes:
    """Number what each row is a result of. The counters of an accuracy run are not those of a timed one."""
    on_accuracy_line = any_in_group(rows["line"].to_numpy(), equals(rows["metric"], "accuracy"))
    word = pc.if_else(equals(rows["metric"], ""), rows["detail"], "")
    named = (rows[name] for name in (*table.RUN_KEY, *table.DIMENSIONS, "metric"))
    return codes([*named, word, on_accuracy_line, equals(rows["status"], table.PLANNED)])


def differ(old: pa.Table, new: pa.Table) -> Flags:
    """Return where two tables of results disagree, row by row, by more than rounding."""
    (before, old_count), (after, new_count) = _mean_and_count(old), _mean_and_count(new)
    # Rounding cannot explain a difference between values that are themselves that small.
    tolerance = np.nan_to_num(np.minimum(_ROUNDING, np.abs(after) * 1e-3))
    differs = ~np.isclose(before, after, rtol=_FLOAT32, atol=tolerance, equal_nan=True)
    differs |= old_count != new_count
    # This is a product of two rounded numbers, which are compared themselves.
    differs &= ~(equals(new["metric"], "eager_latency") & equals(new["project"], table.INDUCTOR))
    is_word = equals(new["metric"], "accuracy") & np.isnan(after)
    return np.asarray(differs | (is_word & np.asarray(pc.not_equal(old["detail"], new["detail"]))))


def replacements(old: pa.Table, new: pa.Table) -> pa.Table:
    """Return the `old` results that `new` changes, with `new_value`, `new_detail` and `new_source`."""
    both = old.select(_REPLACED_COLUMNS)
    for name in ("value", "detail", "source"):
        both = both.append_column(f"new_{name}", new[name])
    return both.filter(differ(old, new))


def dispute_note(one: str, other: str, commit: str = "") -> FileNote:
    advice = "nothing says which counts; remove one, or put them in run1/ and run2/ if both do"
    return FileNote(other, "skipped", f"{one} and {other} disagree, and {advice}", commit=commit)


def _as_repeats(rows: pa.Table, columns: list[str], replaced: list[pa.Table]) -> pa.Table:
    """A result replaces a failure before it. A failure that comes last stands."""
    groups, position = codes(rows[name] for name in columns), np.arange(len(rows))
    last = np.zeros(groups.max() + 1, np.intp)
    np.maximum.at(last, groups, position)
    last, failed = last[groups], equals(rows["status"], table.FAILED)
    if (overruled := (failed | failed[last]) & (position != last)).any():
        replaced.append(replacements(rows.filter(overruled), rows.take(last[overruled])))
        kept = ~any_in_group(rows["line"].to_numpy(), overruled)
        rows, groups = rows.filter(kept), codes([groups[kept]])
    return _pooled(rows, groups, _disagreeing(rows, groups))


def _as_copies(rows: pa.Table, notes: list[FileNote]) -> pa.Table:
    groups = codes([rows["key"], ranks(rows["source"], paths.counters_of)])
    disagrees, first = _disagreeing(rows, groups), first_rows(groups)
    pooled = _pooled(rows, groups, disagrees)
    if not disagrees.any():
        return pooled
    sources, commits = rows["source"].to_numpy(), rows["commit"].to_numpy()
    others = np.flatnonzero(disagrees & (sources != sources[first[groups]]))
    details = pooled["detail"].to_numpy().copy()
    pairs = list(zip(sources[first[groups[others]]], sources[others], commits[others], strict=True))
    details[groups[others]] = [f"{one} and {other} disagree" for one, other, _ in pairs]
    notes += [dispute_note(*pair) for pair in dict.fromkeys(pairs)]
    disputed = any_in_group(groups, disagrees)[first]
    may_pass = disputed & any_in_group(groups, equals(rows["status"], table.OK))[first]
    pooled = with_cells(pooled, disputed, detail=pa.array(details, pa.string()), value=None)
    return with_cells(pooled, may_pass, stage="", status=table.OK)


def _disagreeing(rows: pa.Table, groups: Codes) -> Flags:
    """Return the rows whose line differs anywhere from the first of its group. Equal ones are one thing."""
    results = rows.select(COMPARED)
    return any_in_group(rows["line"].to_numpy(), differ(results.take(first_rows(groups)[groups]), results))


def _pooled(rows: pa.Table, groups: Codes, disagrees: Flags) -> pa.Table:
    """Return each group's first row. Where they disagree, it has all their numbers and their median."""
    first = first_rows(groups)
    if len(first) == len(rows):
        return rows
    numbers, row_of_number = _numbers(rows)
    order = np.lexsort([row_of_number, groups[row_of_number]])
    counts = np.bincount(groups[row_of_number], minlength=len(first))
    samples = pa.ListArray.from_arrays(np.cumsum([0, *counts]), numbers[order])
    is_pooled = any_in_group(groups, disagrees)[first] & (counts > 0)
    return with_cells(rows.take(first), is_pooled, samples=samples, value=medians(samples))


def _numbers(rows: pa.Table) -> tuple[np.ndarray, Codes]:
    """Return all samples, and the value of each row that has none, with the row of each number."""
    samples, values = rows["samples"].combine_chunks(), rows["value"].to_numpy()
    alone = np.flatnonzero(np.asarray(samples.is_null()) & ~np.isnan(values))
    numbers = np.concatenate([values[alone], samples.flatten().to_numpy(zero_copy_only=False)])
    return numbers, np.concatenate([alone, pc.list_parent_indices(samples).to_numpy()])


def _mean_and_count(rows: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    numbers, row_of_number = _numbers(rows)
    counts = np.bincount(row_of_number, minlength=len(rows))
    means = np.bincount(row_of_number, numbers / counts[row_of_number], len(rows))
    return np.where(counts > 0, means, np.nan), counts
