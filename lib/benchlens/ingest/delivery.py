"""Split what was read into runs, and write each with its logs and evidence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchlens import readers, table
from benchlens.errors import BenchlensError
from benchlens.groups import codes, first_rows
from benchlens.history import Context
from benchlens.ingest.log_rows import KNOWN_COLUMNS, rows_from_logs
from benchlens.ingest.report import IngestReport, replacement_sentences
from benchlens.ingest.run_updates import add_to_run, as_new_runs, with_facts
from benchlens.logs import Analysis, Log, analyse, keep_analysis
from benchlens.readers import KnownSeries, LogFile, Options, Reading, SeriesKey
from benchlens.store import Batch, Provenance, Run, RunName, Store, StoredLog, id_of
from benchlens.store.evidence_files import EvidenceFiles
from benchlens.table import COMMIT_HASH, RUN_KEY, SHORTEST_HASH, FileNote

Filed = dict[RunName, list[tuple[FileNote, int]]]  # the files that each run lists, and the attempt of each

_NOT_UNDERSTOOD = "text with no benchmark run, failure or tensor statistics in it"
_FULL_LENGTHS = (40, 64)  # of a commit's hash


@dataclass
class _Delivery:
    """What one reading holds for one run."""

    facts: dict[str, Any]
    rows: pa.Table
    if_new: pa.Table | None = None
    logs: list[tuple[LogFile, Analysis]] = field(default_factory=list)
    notes: list[FileNote] = field(default_factory=list)


_Deliveries = dict[tuple[Any, ...], _Delivery]  # by RUN_KEY


class Deliverer:
    """Writes one reading after another, and adds each to the report."""

    def __init__(
        self, context: Context, batch: Batch, options: Options, report: IngestReport, others: Sequence[Store]
    ) -> None:
        """Series and commits also take the names that they have in `others`."""
        self.context, self.batch, self.options, self.report = context, batch, options, report
        self.names = StoredNames(context.storage.table, batch, others)

    def deliver(self, reading: Reading) -> Filed:
        deliveries = _split(reading.rows)
        refused = {log.name: self._add_log(log, deliveries) for log in reading.logs}
        reading.files = [(old.outcome == "read" and refused.get(old.name)) or old for old in reading.files]
        _hand_out(reading.files, list(deliveries.values()))
        self.report.add_files(reading.files, reading.assumptions)
        self.report.add_replaced(reading.replaced)
        # The longest first, so that a short and a full hash that come together are stored as the full one.
        given = sorted({RunName(*key[:3]) for key in deliveries}, key=lambda name: -len(name.commit))
        stored_as = {name: self.names.run(name) for name in given}
        assumptions = [*reading.assumptions, *replacement_sentences(reading.replaced)]
        filed: Filed = defaultdict(list)
        written = set()
        for key, delivery in deliveries.items():
            name = stored_as[RunName(*key[:3])]
            run = Run(**delivery.facts | name._asdict(), time_assumed=reading.time_assumed)
            changed = self._write(delivery, run, Provenance(files=delivery.notes, assumptions=assumptions))
            written |= {(name, one.attempt) for one in changed}
            filed[name] += [(note, [run, *changed][-1].attempt) for note in delivery.notes]
        self.report.runs += len(written)
        return {name: [] for name in self._keep_evidence(reading, stored_as)} | filed

    def _add_log(self, log: LogFile, deliveries: _Deliveries) -> FileNote | None:
        """Add a log to its run's delivery, or return why it is not kept."""
        try:
            analysis = analyse(Log(log.load()), self.context.settings.patterns)
        except BenchlensError as error:
            return FileNote(log.name, "unreadable", str(error))
        facts = log.run | {"project": _project_of(self.batch, log, analysis, deliveries)}
        if not facts["project"]:
            return FileNote(log.name, "not_results", _NOT_UNDERSTOOD)
        key = tuple(facts[column] for column in RUN_KEY)
        deliveries.setdefault(key, _Delivery(facts, readers.NO_ROWS)).logs.append((log, analysis))
        return None

    def _write(self, delivery: _Delivery, run: Run, provenance: Provenance) -> list[Run]:
        batch, settings, rows = self.batch, self.context.settings, delivery.rows
        if run.trigger == readers.PULL_REQUEST:
            # It may state no branch, or a fork's that is called main.
            on_main = settings.branch_of(run.branch) == settings.main_branch
            branch = f"pull-request/{run.commit[:12]}" if on_main else run.branch
            run = run.model_copy(update={"trigger": table.ON_DEMAND, "branch": branch})
        if self.context.git:
            [run] = self.context.git.dated([run])
        corrected = [name for name, given in delivery.facts.items() if getattr(run, name) != given]
        if_new = delivery.if_new and with_facts(delivery.if_new, run, corrected)
        with batch.writing():  # or a removal could take a log between its writing and its run's
            logs = [_keep(self.context, log, analysis) for log, analysis in delivery.logs]
            if failed := {log.name: analysis for log, analysis in delivery.logs if analysis.failures}:
                known = rows.select(KNOWN_COLUMNS)
                earlier = [batch.rows_of(old, KNOWN_COLUMNS) for old in batch.runs(run.name)]
                known = pa.concat_tables([known, *(one.cast(known.schema) for one in earlier)])
                from_logs = rows_from_logs(failed, known, run.project, self.options.series)
                rows = pa.concat_tables([rows, from_logs])
            run = run.model_copy(update={"logs": logs})
            return add_to_run(batch, run, rows, provenance, self.report, if_new)

    def _keep_evidence(self, reading: Reading, stored_as: dict[RunName, RunName]) -> list[RunName]:
        """Store the evidence. Return the runs that got nothing else, and say which have no results yet."""
        renamed, runs = {given[1:]: name[1:] for given, name in stored_as.items()}, []
        delivered = set(renamed.values())
        with self.batch.writing():
            for given, pieces in reading.evidence.items():
                commit, run_id = key = renamed.get(given[:2], given[:2])
                EvidenceFiles(self.context.storage.folder, commit, run_id).add(given[2], pieces)
                if key not in delivered:
                    runs += (stored := [run.name for run in self.batch.runs() if run.name[1:] == key])
                    remark = f"Run {run_id} of commit {commit} has no results yet."
                    self.report.add_files([], [] if stored else [f"{remark} Its evidence is kept for them."])
        return runs


def _split(rows: pa.Table) -> _Deliveries:
    run_of_row = codes(rows[column] for column in RUN_KEY)
    facts = rows.select(table.RUN).take(first_rows(run_of_row)).to_pylist()
    if (np.diff(run_of_row) < 0).any():
        rows = rows.take(np.argsort(run_of_row, kind="stable"))
    sizes = np.bincount(run_of_row)
    tables = map(rows.slice, np.cumsum(sizes) - sizes, sizes)
    runs = list(map(_Delivery, facts, tables, as_new_runs(rows, sizes)))
    runs.sort(key=lambda run: run.facts["attempt"])
    return {tuple(run.facts[column] for column in RUN_KEY): run for run in runs}


def _hand_out(notes: list[FileNote], runs: list[_Delivery]) -> None:
    """Give each run the files that it came from, and every fault that may have cost it results.

    The last run also lists the other files that gave nothing.
    """
    of_file, of_commit = defaultdict(list), defaultdict(list)
    for run in runs:
        of_commit[run.facts["commit"]].append(run)
        for name in {*run.rows["source"].unique().to_pylist(), *(log.name for log, _ in run.logs)}:
            of_file[name].append(run)
    for note in notes:
        otherwise = runs if note.outcome == "skipped" else runs[-1:]
        for run in of_commit.get(note.commit) or of_file.get(note.name) or otherwise:
            run.notes.append(note)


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
    only = projects if len(projects := {run.project for run in runs}) == 1 else set()
    return log.run["project"] or analysis.project or [*known, *beside, *only, table.DEFAULT_PROJECT][0]


def _keep(context: Context, log: LogFile, analysis: Analysis) -> StoredLog:
    digest = context.storage.logs.put(log.load())
    keep_analysis(context.storage.logs, digest, analysis, context.settings)
    job_failed = any(failure.section is None and failure.certain for failure in analysis.failures)
    return StoredLog(name=log.name, digest=digest, job_failed=job_failed)


class StoredNames:
    """The names that stores have for commits and series, so that new results continue their history."""

    def __init__(self, store: Store, batch: Batch, others: Sequence[Store]) -> None:
        self.series = KnownSeries(self._last_seen)
        self._sources: list[Store | Batch] = [*others, batch]
        self._hashes: dict[tuple[str, str], set[str]] = defaultdict(set)
        for one in (*others, store):
            self.series.add(one.series())
            for run in (run for run in one.runs() if COMMIT_HASH.fullmatch(run.commit)):
                self._hashes[run.project, run.commit[:SHORTEST_HASH].lower()].add(run.commit)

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

    def _last_seen(self, keys: Sequence[SeriesKey]) -> dict[SeriesKey, dict[str, str]]:
        found, key_of, model = {}, {id_of(key): key for key in keys}, table.SERIES.index("model")
        configs = {id_of(key[:model] + key[model + 1 :]) for key in keys}
        for store in self._sources if keys else []:
            runs = sorted(store.runs(), key=lambda run: (run.run_time, run.attempt))
            newest = {config: run.revision for run in runs for config in configs & run.configs.keys()}
            for run in (run for run in runs if run.revision in newest.values()):
                rows = store.rows_of(run, ["series_id", "source", "batch_size", "value"])
                rows = rows.filter(pc.is_in(rows["series_id"], pa.array(key_of, pa.int64())))
                # Measurements go last, to win: an accuracy check has a batch size of its own.
                for row in sorted(rows.to_pylist(), key=lambda row: row["value"] is not None):
                    stated = {readers.PATH: row["source"], readers.BATCH_SIZE: str(row["batch_size"])}
                    found[key_of[row["series_id"]]] = stated
        return found


def _is_same_commit(one: str, other: str) -> bool:
    short, long = sorted((one.lower(), other.lower()), key=len)
    # Build numbers such as 1234567 and 12345678 look like hashes, and are not one commit.
    return long.startswith(short) and (len(long) in _FULL_LENGTHS or not short.isdigit())
