"""The long table in ClickHouse, which has no transactions.

A run's rows go in under a new revision that no reader asks for, until one last insert adds its record.
"""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import LRUCache

from benchlens.errors import BenchlensError
from benchlens.store.base import (
    FORMAT_VERSION,
    RETIRED_SECONDS,
    SERIES_SCHEMA,
    STORED_SCHEMA,
    Provenance,
    Run,
    RunName,
    Store,
    Where,
    WholeRun,
    check_format,
    in_groups,
    schema_of,
    series_of,
)
from benchlens.store.connection import BoundList, Connection, NotAllowedError
from benchlens.store.disk import delete_leftovers
from benchlens.table import TIME

ROWS, RUNS, SERIES, _FORMAT = "benchlens_rows", "benchlens_runs", "benchlens_series", "benchlens_format"
_RUN_KEY = 'project, "commit", run_id, attempt'
_KEY_NAMES = [*RunName._fields, "attempt", "revision"]
_PRESENT = f"{RUNS} FINAL WHERE NOT gone"
_ROWS_PER_QUERY, _ROWS_KEPT = 200_000, 800_000
_KEYS_PER_DELETION = 2_000  # they go in one parameter, of at most 128 KB
_TYPES = {
    pa.string(): "String",
    pa.int64(): "Int64",
    pa.int16(): "Int16",
    pa.bool_(): "Bool",
    pa.float64(): "Float64",
    pa.list_(pa.float64()): "Array(Float64)",  # an array cannot be null, so no samples is an empty one
    TIME: "DateTime64(6, 'UTC')",
}
_NULLABLE = ("commit_time", "value", "batch_size")

_Fetched = dict[str, pa.Table]  # by revision; a run that lost some of its rows is not there


class _ReadAhead:
    """Runs are mostly asked for one after another in time, so a query for one also fetches its neighbours."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self.runs = sorted(runs, key=lambda run: (run.project, run.commit_time or run.run_time))
        groups = in_groups(self.runs, _ROWS_PER_QUERY, lambda run: run.row_count)
        self._group_of = {run.revision: group for group in groups for run in group}
        self._kept: LRUCache[Hashable, _Fetched] = LRUCache(_ROWS_KEPT, _row_count)
        self._lock = threading.Lock()

    def get(self, run: Run, what: Hashable, fetch: Callable[[Sequence[Run]], _Fetched]) -> _Fetched:
        group = self._group_of.get(run.revision, [run])
        with self._lock:
            found = self._kept.get(key := (group[0].revision, what)) or fetch(group)
            if len(group) > 1:
                self._kept[key] = found
        return found


class ClickHouseStore(Store):
    def __init__(self, connection: Connection, folder: Path) -> None:
        """The first use creates the tables. After that, an account that can only read is enough."""
        super().__init__(folder)
        self._database, self._ahead = connection, _ReadAhead([])
        if not connection.rows(f"EXISTS TABLE {_FORMAT}")[0][0]:
            try:
                for definition in _definitions():
                    connection.command(f"CREATE TABLE IF NOT EXISTS {definition}")
            except NotAllowedError as error:
                raise BenchlensError(
                    f"The database holds no store yet, and none can be made. {error}"
                ) from None
        check_format(connection.rows(f"SELECT max(format) FROM {_FORMAT}")[0][0], connection.address)

    def version(self) -> str:
        [(token,)] = self._database.rows(f"SELECT groupBitXor(cityHash64(revision, gone)) FROM {RUNS} FINAL")
        return f"{token:x}-{len(self.damaged)}"

    def runs(self, name: RunName | None = None) -> list[Run]:
        query = f"SELECT argMax(record, revision) FROM {_PRESENT} GROUP BY {_RUN_KEY} ORDER BY max(revision)"
        runs = [Run.model_validate_json(record) for (record,) in self._database.rows(query)]
        self._ahead = _ReadAhead(runs)
        return [run for run in runs if name in (None, run.name)]

    def series(self) -> pa.Table:
        found = self._database.table(f"SELECT * FROM {SERIES} ORDER BY concrete DESC LIMIT 1 BY id")
        return found.cast(SERIES_SCHEMA)

    def provenance(self, run: Run) -> Provenance:
        def fetch(runs: Sequence[Run]) -> _Fetched:
            chosen = _revisions(runs)
            query = f"SELECT revision, provenance FROM {_PRESENT} AND {chosen.includes('revision')}"
            return _by_revision(self._database.table(query, chosen.values))

        found = self._ahead.get(run, "provenance", fetch).get(run.revision)
        return Provenance.model_validate_json(found["provenance"][0].as_py()) if found else Provenance()

    def rows(self, runs: Sequence[Run], where: Where, columns: Sequence[str]) -> pa.Table:
        return self._rows_among(self._fetch(where, columns, runs), runs, columns)

    def rows_of(self, run: Run, columns: Sequence[str], where: Where | None = None) -> pa.Table:
        found = self._ahead.get(run, repr((columns, where)), partial(self._fetch, where or {}, columns))
        return self._rows_among(found, [run], columns)

    def write_all(self, runs: Sequence[WholeRun]) -> None:
        rows = pa.concat_tables(one.rows for one in runs).combine_chunks()
        sizes = [len(one.rows) for one in runs]
        revisions = pa.array([one.run.revision for one in runs]).take(np.repeat(range(len(runs)), sizes))
        positions = pa.array(np.concatenate([np.arange(size) for size in sizes]))
        with self.writing():
            delete_leftovers(self.folder)
            self._retire()
            if len(rows):
                self._database.insert(
                    ROWS, rows.append_column("position", positions).append_column("revision", revisions)
                )
                self._database.insert(SERIES, series_of(rows))
            self._database.insert(RUNS, pa.Table.from_pylist(list(map(_record, runs))))
            self._ahead = _ReadAhead([*self._ahead.runs, *(one.run for one in runs)])

    def remove(self, runs: Sequence[Run]) -> None:
        keys = {(*run.name, run.attempt) for run in runs}
        with self.writing():
            delete_leftovers(self.folder)
            present = self._database.rows(f"SELECT {_RUN_KEY}, revision FROM {_PRESENT}")
            self._mark_gone([row for row in present if tuple(row[:-1]) in keys])
            self._delete(ROWS, "revision", f"revision NOT IN (SELECT revision FROM {_PRESENT})")
            current = f"SELECT max(revision) FROM {_PRESENT} GROUP BY {_RUN_KEY}"
            self._delete(
                SERIES, "id", f"id NOT IN (SELECT series_id FROM {ROWS} WHERE revision IN ({current}))"
            )
        for run in runs:
            self.damaged.pop(run.revision, None)

    def _rows_among(self, found: _Fetched, runs: Sequence[Run], columns: Sequence[str]) -> pa.Table:
        for run in runs:
            if run.revision not in found:
                self._cannot_read(run, f"The table {ROWS}")
        whole = [found[run.revision] for run in runs if run.revision in found]
        return pa.concat_tables(whole or [schema_of(columns).empty_table()])

    def _fetch(self, where: Where, columns: Sequence[str], runs: Sequence[Run]) -> _Fetched:
        """Return the matching rows of each of these runs that is whole. Every value is bound."""
        schema, chosen = schema_of(columns), _revisions(runs)
        conditions, values = [chosen.includes("revision")], dict(chosen.values)
        for column, allowed in where.items():
            bound = BoundList(f"in_{column}", _TYPES[STORED_SCHEMA.field(column).type], allowed)
            conditions.append(bound.includes(f'"{column}"'))
            values |= bound.values
        names = ", ".join(f'"{name}"' for name in ["revision", *columns])
        query = f"SELECT {names} FROM {ROWS} WHERE {' AND '.join(conditions)} ORDER BY revision, position"
        rows = self._database.table(query, values)
        if rows and "samples" in columns:
            samples = pc.if_else(pc.equal(pc.list_value_length(rows["samples"]), 0), None, rows["samples"])
            rows = rows.set_column(rows.column_names.index("samples"), "samples", samples)
        # Rows only ever go. So if a run has them all after the read, the read was complete.
        query = f"SELECT revision, count() FROM {ROWS} WHERE {conditions[0]} GROUP BY revision"
        counts = dict(self._database.rows(query, chosen.values))
        found, none = _by_revision(rows, schema), schema.empty_table()
        whole = [run.revision for run in runs if counts.get(run.revision, 0) == run.row_count]
        return {revision: found.get(revision, none) for revision in whole}

    def _is_current(self, run: Run) -> bool:
        """A revision is marked as gone before its rows are deleted."""
        query = f"SELECT count() FROM {RUNS} WHERE gone AND revision = {{revision:String}}"
        return not self._database.rows(query, {"revision": run.revision})[0][0]

    def _retire(self) -> None:
        """Delete the revisions that were replaced a while ago."""
        query = f"""
            SELECT {_RUN_KEY}, arrayJoin(arrayPopBack(arraySort(groupArray(revision)))) FROM {_PRESENT}
            GROUP BY {_RUN_KEY} HAVING max(written) <= now() - {{seconds:Int64}}"""
        if replaced := self._database.rows(query, {"seconds": RETIRED_SECONDS}):
            self._mark_gone(replaced)
            self._delete(ROWS, "revision", f"revision IN (SELECT revision FROM {RUNS} WHERE gone)")

    def _mark_gone(self, revisions: Sequence[Sequence[object]]) -> None:
        """Each is a run's key followed by the revision."""
        if revisions:
            marks = [dict(zip(_KEY_NAMES, row, strict=True), gone=1) for row in revisions]
            self._database.insert(RUNS, pa.Table.from_pylist(marks))

    def _delete(self, table: str, key: str, condition: str) -> None:
        """The keys are looked up first: a deletion runs in the background, where a subquery can fail."""
        keys = [
            one for (one,) in self._database.rows(f"SELECT DISTINCT {key} FROM {table} WHERE {condition}")
        ]
        listed = "{keys:Array(Int64)}" if key == "id" else "{keys:Array(String)}"
        query = f"ALTER TABLE {table} DELETE WHERE {key} IN {listed} SETTINGS mutations_sync = 2"
        for some in in_groups(keys, _KEYS_PER_DELETION, lambda _: 1):
            self._database.command(query, {"keys": some})


def _record(whole: WholeRun) -> dict[str, object]:
    run, _, provenance = whole
    key = run.model_dump(include=set(_KEY_NAMES))
    return key | {"record": run.model_dump_json(), "provenance": provenance.model_dump_json()}


def _revisions(runs: Sequence[Run]) -> BoundList:
    return BoundList("revisions", "String", [run.revision for run in runs])


def _by_revision(rows: pa.Table, schema: pa.Schema | None = None) -> _Fetched:
    """The rows of each revision follow each other."""
    if not rows:
        return {}
    revisions, counts = rows["revision"].cast(pa.string()).value_counts().flatten()
    rows, sizes = rows.select(schema.names).cast(schema) if schema else rows, counts.to_numpy()
    return dict(zip(revisions.to_pylist(), map(rows.slice, np.cumsum(sizes) - sizes, sizes), strict=True))


def _row_count(found: _Fetched) -> int:
    return 1 + sum(map(len, found.values()))


def _definitions() -> list[str]:
    return [
        f"""{ROWS} (revision LowCardinality(String), position Int64, {_columns(STORED_SCHEMA)})
            ENGINE = MergeTree ORDER BY (revision, position)""",
        # A revision is inserted once with its record, and once more as `gone` before its rows are deleted.
        f"""{RUNS} (project String, "commit" String, run_id String, attempt Int64, revision String,
            gone UInt8, written DateTime DEFAULT now(), record String, provenance String)
            ENGINE = ReplacingMergeTree(gone) ORDER BY ({_RUN_KEY}, revision)""",
        f"{SERIES} ({_columns(SERIES_SCHEMA)}) ENGINE = ReplacingMergeTree ORDER BY (id, concrete)",
        f"{_FORMAT} ENGINE = MergeTree ORDER BY format AS SELECT toInt64({FORMAT_VERSION}) AS format",
    ]


def _columns(fields: Iterable[pa.Field]) -> str:
    return ", ".join(f'"{field.name}" {_type_of(field)}' for field in fields)


def _type_of(field: pa.Field) -> str:
    if field.type == pa.string():
        return "LowCardinality(String)"
    return f"Nullable({_TYPES[field.type]})" if field.name in _NULLABLE else _TYPES[field.type]
