"""Split what was read into runs, and write each with its logs and evidence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchlens.errors import BenchlensError
from benchlens.history import Context
from benchlens.ingest.log_rows import KNOWN_COLUMNS, rows_from_logs
from benchlens.ingest.report import IngestReport, replacement_sentences
from benchlens.ingest.run_updates import Written, add_to_run, as_new_runs
from benchlens.logs import Analysis, Log, analyse, keep_analysis
from benchlens.readers import (
    BATCH_SIZE,
    PATH,
    PULL_REQUEST,
    KnownSeries,
    LogFile,
    Options,
    Reading,
    SeriesKey,
    codes,
    first_rows,
)
from benchlens.store import Batch, Provenance, Run, RunName, Store, StoredLog, id_of
from benchlens.store.evidence_files import EvidenceFiles
from benchlens.table import (
    COMMIT_HASH,
    DEFAULT_PROJECT,
    ON_DEMAND,
    RUN,
    RUN_KEY,
    SCHEMA,
    SERIES,
    SHORTEST_HASH,
    FileNote,
)

_FULL_LENGTHS = (40, 64)  # of a commit's hash


@dataclass
class _Delivery:
    """What one reading holds for one run."""

    facts: dict[str, Any]
    rows: pa.Table
    if_new: pa.Table | None = None
    logs: list[tuple[LogFile, Analysis]] = field(default_factory=list)


_Deliveries = dict[tuple[Any, ...], _Delivery]  # by RUN_KEY


class Delivered(NamedTuple):
    attempt: int  # the newest that changed
    names: set[str]  # of the files that the run lists


class Deliverer:
    """Writes one reading after another, and adds each to the report."""

    def __init__(
        self,
        context: Context,
        batch: Batch,
        options: Options,
        report: IngestReport,
        named_as_in: Sequence[Store],
    ) -> None:
        self.context, self.batch, self.options, self.report = context, batch, options, report
        self.names = StoredNames(context.storage.table, batch, named_as_in)

    def deliver(self, reading: Reading) -> dict[RunName, Delivered]:
        deliveries = _split(reading.rows)
        for log in reading.logs:
            self._add_log(log, deliveries, reading)
        # The longest first, so that a short and a full hash that come together are stored as the full one.
        given = sorted({RunName(*key[:3]) for key in deliveries}, key=lambda name: -len(name.commit))
        stored_as = {name: self.names.run(name) for name in given}
        assumptions = [*reading.assumptions, *replacement_sentences(reading.replaced)]
        runs: dict[RunName, Delivered] = {}
        written: list[Written] = []
        for (key, delivery), notes in zip(
            deliveries.items(), _notes_of_each(deliveries, reading.files), strict=True
        ):
            name = stored_as[RunName(*key[:3])]
            run = Run(**delivery.facts | name._asdict(), time_assumed=reading.time_assumed)
            provenance = Provenance(files=notes, assumptions=assumptions)
            written += (own := self._write(delivery, run, provenance))
            names = {note.name for note in notes} | (runs[name].names if name in runs else set())
            runs[name] = Delivered((own[-1].run if own else run).attempt, names)
        remarks = self._keep_evidence(reading, stored_as, runs)

        self.report.runs += len({(one.run.name, one.run.attempt) for one in written})
        self.report.rows += sum(one.new_rows for one in written)
        disputes = [file for one in written for file in one.disputes]
        self.report.add_files(
            [*reading.files, *disputes],
            [*reading.assumptions, *remarks],
        )
        self.report.add_replaced([*reading.replaced, *(rows for one in written for rows in one.replaced)])
        return runs

    def _add_log(self, log: LogFile, deliveries: _Deliveries, reading: Reading) -> None:
        """Add a log to its run's delivery, or change its note to say why it is not kept."""
        note = FileNote(
            log.name, "not_results", "text with no benchmark run, failure or tensor statistics in it"
        )
        try:
            analysis = analyse(Log(log.load()), self.context.settings.patterns)
        except BenchlensError as error:
            note = FileNote(log.name, "unreadable", str(error))
        else:
            if project := _project_of(self.batch, log, analysis, deliveries):
                facts = log.run | {"project": project}
                key = tuple(facts[column] for column in RUN_KEY)
                deliveries.setdefault(key, _Delivery(facts, SCHEMA.empty_table())).logs.append(
                    (log, analysis)
                )
                return
        reading.files = [
            note if (old.name, old.outcome) == (log.name, "read") else old for old in reading.files
        ]

    def _write(self, delivery: _Delivery, run: Run, provenance: Provenance) -> list[Written]:
        batch, settings, rows = self.batch, self.context.settings, delivery.rows
        if run.trigger == PULL_REQUEST:
            # It may state no branch, or a fork's that is called main.
            on_main = settings.branch_of(run.branch) == settings.main_branch
            branch = f"pull-request/{run.commit[:12]}" if on_main else run.branch
            run = run.model_copy(update={"trigger": ON_DEMAND, "branch": branch})
        if self.context.git:
            [run] = self.context.git.dated([run])
        with batch.writing():  # or a removal could take a log between its writing and its run's
            logs = [_keep(self.context, log, analysis) for log, analysis in delivery.logs]
            if failed := {log.name: analysis for log, analysis in delivery.logs if analysis.failures}:
                known = rows.select(KNOWN_COLUMNS)
                earlier = [batch.rows_of(old, KNOWN_COLUMNS) for old in batch.runs(run.name)]
                known = pa.concat_tables([known, *(table.cast(known.schema) for table in earlier)])
                rows = pa.concat_tables(
                    [rows, rows_from_logs(failed, known, run.project, self.options.series)]
                )
            return add_to_run(batch, run.model_copy(update={"logs": logs}), rows, provenance, delivery.if_new)

    def _keep_evidence(
        self, reading: Reading, stored_as: dict[RunName, RunName], runs: dict[RunName, Delivered]
    ) -> list[str]:
        """Store the evidence, add its runs to `runs`, and say which have no results yet."""
        renamed, remarks = {given[1:]: name[1:] for given, name in stored_as.items()}, []
        delivered = set(renamed.values())
        with self.batch.writing():
            for given, pieces in reading.evidence.items():
                commit, run_id = key = renamed.get(given[:2], given[:2])
                EvidenceFiles(self.context.storage.folder, commit, run_id).add(given[2], pieces)
                if key in delivered:
                    continue
                stored = [run for run in self.batch.runs() if run.name[1:] == key]
                runs |= {run.name: Delivered(run.attempt, set()) for run in stored}
                if not stored:
                    remarks.append(
                        f"Run {run_id} of commit {commit} has no results yet. Its evidence is kept for them."
                    )
        return remarks


def _split(rows: pa.Table) -> _Deliveries:
    run_of_row = codes(rows[column] for column in RUN_KEY)
    facts = rows.select(RUN).take(first_rows(run_of_row)).to_pylist()
    if (np.diff(run_of_row) < 0).any():
        rows = rows.take(np.argsort(run_of_row, kind="stable"))
    sizes = np.bincount(run_of_row)
    tables = list(map(rows.slice, np.cumsum(sizes) - sizes, sizes))
    runs = list(map(_Delivery, facts, tables, as_new_runs(tables)))
    runs.sort(key=lambda run: run.facts["attempt"])
    return {tuple(run.facts[column] for column in RUN_KEY): run for run in runs}


def _notes_of_each(deliveries: _Deliveries, notes: list[FileNote]) -> list[list[FileNote]]:
    """Give each run the files that it came from, and every fault that may have cost it results.

    The last run also lists the other files that gave nothing.
    """
    runs = list(deliveries.values())
    of_file: dict[str, list[int]] = defaultdict(list)
    of_commit: dict[str, list[int]] = defaultdict(list)
    for index, run in enumerate(runs):
        of_commit[run.facts["commit"]].append(index)
        for name in {*pc.unique(run.rows["source"]).to_pylist(), *(log.name for log, _ in run.logs)}:
            of_file[name].append(index)
    own: list[list[FileNote]] = [[] for _ in runs]
    for note in notes:
        otherwise = range(len(runs))[0 if note.outcome == "skipped" else -1 :]
        for index in of_commit.get(note.commit) or of_file.get(note.name) or otherwise:
            own[index].append(note)
    return own


def _project_of(batch: Batch, log: LogFile, analysis: Analysis, deliveries: _Deliveries) -> str:
    """Return a log's project. For text that says nothing understood it is "", unless it is a run's log."""
    if log.is_a_log and log.run["project"]:
        return str(log.run["project"])
    understood = analysis.sections or any(failure.certain for failure in analysis.failures)
    if understood and (project := log.run["project"] or analysis.project):
        return str(project)
    name, runs = (log.run["commit"], log.run["run_id"]), batch.runs()
    known = [run.project for run in runs if (run.commit, run.run_id) == name]
    if not ((known and log.is_a_log) or understood or analysis.tensors):
        return ""
    beside = [key[0] for key in deliveries if key[1:3] == name]
    projects = {run.project for run in runs}
    only = projects if len(projects) == 1 else set()
    return log.run["project"] or analysis.project or next(iter([*known, *beside, *only]), DEFAULT_PROJECT)


def _keep(context: Context, log: LogFile, analysis: Analysis) -> StoredLog:
    digest = context.storage.logs.put(log.load())
    keep_analysis(context.storage.logs, digest, analysis, context.settings)
    job_failed = any(failure.section is None and failure.certain for failure in analysis.failures)
    return StoredLog(name=log.name, digest=digest, job_failed=job_failed)


class StoredNames:
    """The names that stores have for commits and series, so that new results continue their history."""

    def __init__(self, store: Store, batch: Batch, others: Sequence[Store]) -> None:
        self._stores, self._batch = [*others, store], batch

    @cached_property
    def series(self) -> KnownSeries:
        known = KnownSeries(self._last_seen)
        for store in self._stores:
            known.add(store.series())
        return known

    def run(self, name: RunName) -> RunName:
        """Return a run's name with its commit as it is known already, by a shorter or a longer hash."""
        given = name.commit
        if not COMMIT_HASH.fullmatch(given):
            return name
        alike = self._hashes[name.project, given[:SHORTEST_HASH].lower()]
        same = [known for known in alike if _is_same_commit(known, given)]
        if given in alike or len(same) != 1:
            alike.add(given)
            return name
        return RunName(name.project, same[0], same[0] if name.run_id == given else name.run_id)

    @cached_property
    def _hashes(self) -> dict[tuple[str, str], set[str]]:
        hashes = defaultdict(set)
        for run in (run for store in self._stores for run in store.runs()):
            if COMMIT_HASH.fullmatch(run.commit):
                hashes[run.project, run.commit[:SHORTEST_HASH].lower()].add(run.commit)
        return hashes

    def _last_seen(self, keys: Sequence[SeriesKey]) -> dict[SeriesKey, dict[object, str]]:
        found: dict[SeriesKey, dict[object, str]] = {}
        key_of, model = {id_of(key): key for key in keys}, SERIES.index("model")
        configs = {id_of(key[:model] + key[model + 1 :]) for key in keys}
        sources: list[Store | Batch] = [*self._stores[:-1], self._batch]
        for store in sources if keys else []:
            runs = sorted(store.runs(), key=_age)
            newest = {config: run for run in runs for config in configs & run.configs.keys()}
            for run in sorted({run.revision: run for run in newest.values()}.values(), key=_age):
                rows = store.rows_of(run, ["series_id", "source", "batch_size", "value"])
                rows = rows.filter(pc.is_in(rows["series_id"], pa.array(key_of, pa.int64())))
                # Measurements go last, to win: an accuracy check has a batch size of its own.
                for row in sorted(rows.to_pylist(), key=lambda row: row["value"] is not None):
                    found[key_of[row["series_id"]]] = {
                        PATH: row["source"],
                        BATCH_SIZE: str(row["batch_size"]),
                    }
        return found


def _age(run: Run) -> tuple[object, ...]:
    return run.run_time, run.attempt


def _is_same_commit(one: str, other: str) -> bool:
    short, long = sorted((one.lower(), other.lower()), key=len)
    # Build numbers such as 1234567 and 12345678 look like hashes, and are not one commit.
    return long.startswith(short) and (len(long) in _FULL_LENGTHS or not short.isdigit())
