"""Read the files of one location into the long table, accounting for each of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from benchlens import table
from benchlens.groups import Codes, distinct, with_column
from benchlens.masking import masked, masked_rows
from benchlens.readers.evidence import RunEvidence, evidence_by_run, reader_of
from benchlens.readers.facts import Options, Stated
from benchlens.readers.formats import ParsedFiles
from benchlens.readers.parsed import RowOrigin, column_of
from benchlens.readers.repeats import result_keys, settle
from benchlens.readers.runs import ResolvedRun, RunResolver
from benchlens.readers.scanning import Location
from benchlens.readers.series_names import KnownSeries, name_series
from benchlens.table import FileNote

NO_ROWS = table.SCHEMA.empty_table()


@dataclass(frozen=True)
class LogFile:
    name: str
    load: Callable[[], bytes]  # a run's logs together may not fit in memory
    run: ResolvedRun
    is_a_log: bool  # by its name or its results; other text is kept only if something in it is understood


@dataclass
class Reading:
    rows: pa.Table
    files: list[FileNote]
    logs: list[LogFile] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    time_assumed: bool = False
    evidence: RunEvidence = field(default_factory=dict)
    replaced: list[pa.Table] = field(default_factory=list)  # by later lines of the same attempt


def read(place: Location, options: Options, known: KnownSeries | None = None) -> Reading:
    """Return a location's rows and logs. Bad content is noted, never raised.

    Series take the names that are `known`, to which they are added.
    """
    home, reading = place.home, Reading(NO_ROWS, [])
    if home.problem:
        reading.files = [FileNote(entry.name, "skipped", masked(home.problem)) for entry in place.entries]
        return reading
    files, resolver = ParsedFiles(place, options), RunResolver(place, options)
    origins, origin_of_row = _origins(rows := files.rows())
    first_origin = {origin.source: origin for origin in reversed(origins)}
    origins += [first_origin.get(name, RowOrigin(name, "")) for name in files.logs]
    parsed = list(files.parsed.values())
    of_evidence = [origin for one in parsed for origin, _ in one.evidence]
    elsewhere = _records_elsewhere(place, options) if resolver.lacks_commit(origins + of_evidence) else []
    runs = resolver.resolve(origins, elsewhere)
    for (name, (load, is_a_log)), run in zip(files.logs.items(), runs[-len(files.logs) :], strict=False):
        reading.logs.append(LogFile(name, load, run, is_a_log))
    # Resolved apart, so that a trace's own time or lack of a project cannot change a run's facts.
    evidence_runs = RunResolver(place, options).resolve(of_evidence, origins + elsewhere)
    environment = {**home.environment, **options.facts.environment}
    reading.evidence = evidence_by_run(parsed, evidence_runs, runs, environment, options.series)
    of_files = [f"{name}: {words}" for name, one in files.parsed.items() for words in one.assumptions]
    reading.assumptions = list(dict.fromkeys([*home.remarks, *resolver.assumptions, *of_files]))
    reading.files, reading.time_assumed = files.notes, resolver.time_assumed
    if len(rows):
        for name in table.RUN:
            rows = with_column(rows, name, column_of(name, [run[name] for run in runs], origin_of_row))
        for name in options.series.keys() & table.DIMENSIONS:
            rows = with_column(rows, name, pa.repeat(options.series[name], len(rows)))
        is_export = np.array([files.parsed[origin.source].is_export for origin in origins])[origin_of_row]
        keys = result_keys(rows)
        named = masked_rows(name_series(rows, keys, ~is_export, known or KnownSeries(), reading.assumptions))
        rows = settle(named, keys if named is rows else result_keys(named), reading.replaced, reading.files)
        reading.rows = rows.select(table.COLUMNS)
    reading.files.sort(key=lambda note: note.name)
    return reading


def _origins(rows: pa.Table) -> tuple[list[RowOrigin], Codes]:
    """Return the distinct origins, and the place of each row's among them."""
    found, origin_of_row = distinct(rows[name] for name in ("file", "project", "platform", *Stated._fields))
    return [RowOrigin(one[0], one[1], one[2], Stated(*one[3:])) for one in found], origin_of_row


def _records_elsewhere(place: Location, options: Options) -> list[RowOrigin]:
    """Return the records in the parts that are not being read, so that a late plan or log finds its run."""
    parts = []
    for part in place.unchanged:
        records = [one for one in part.entries if one.suffix in (".json", ".jsonl") and not reader_of(one)]
        parts.append(replace(part, entries=records))
    return _origins(ParsedFiles(Location(place.home, parts), options).rows())[0]
