"""Read the files of one location into the long table, accounting for each of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchlens import table
from benchlens.masking import masked, masked_rows
from benchlens.readers.evidence import RunEvidence, evidence_by_run, reader_of
from benchlens.readers.facts import Options, Stated
from benchlens.readers.formats import ParsedFiles
from benchlens.readers.groups import Codes, codes, equals, first_rows, with_column
from benchlens.readers.parsed import ROWS, RowOrigin, column_of
from benchlens.readers.repeats import result_keys, settle
from benchlens.readers.runs import ResolvedRun, RunResolver
from benchlens.readers.scanning import Location, Part
from benchlens.readers.series_names import KnownSeries, name_series
from benchlens.table import FileNote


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


def read(
    location: Location, parts: Sequence[Part], options: Options, known: KnownSeries | None = None
) -> Reading:
    """Return the rows and logs of some of a location's parts. Bad content is noted, never raised.

    Series take the names that are `known`, to which they are added.
    """
    home = location.home
    if home.problem:
        notes = [
            FileNote(entry.name, "skipped", masked(home.problem)) for part in parts for entry in part.entries
        ]
        return Reading(table.SCHEMA.empty_table(), notes)
    files = ParsedFiles(parts, options, location.parts)
    rows, origins, origin_of_row = _joined(files)
    first_origin = {origin.source: origin for origin in reversed(origins)}
    log_origins = [first_origin.get(name, RowOrigin(name, "")) for name in files.logs]
    evidence_origins = [origin for parsed in files.evidence for origin, _ in parsed.evidence]

    resolver = RunResolver(home, options, parts)
    lacks_commit = resolver.lacks_commit([*origins, *log_origins, *evidence_origins])
    elsewhere = _records_elsewhere(location, parts, options) if lacks_commit else []
    runs = resolver.resolve([*origins, *log_origins], elsewhere)
    # Resolved apart, so that a trace's own time or lack of a project cannot change a run's facts.
    evidence_runs = RunResolver(home, options, parts).resolve(
        evidence_origins, [*origins, *log_origins, *elsewhere]
    )
    environment = {**home.environment, **options.facts.environment}
    of_files = [f"{name}: {words}" for name, parsed in files.parsed.items() for words in parsed.assumptions]
    reading = Reading(
        rows=table.SCHEMA.empty_table(),
        files=files.notes,
        logs=[
            LogFile(name, load, run, is_named)
            for (name, (load, is_named)), run in zip(files.logs.items(), runs[len(origins) :], strict=True)
        ],
        assumptions=list(dict.fromkeys([*home.remarks, *resolver.assumptions, *of_files])),
        time_assumed=resolver.time_assumed,
        evidence=evidence_by_run(files.evidence, evidence_runs, runs, environment, options.series),
    )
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


def _joined(files: ParsedFiles) -> tuple[pa.Table, list[RowOrigin], Codes]:
    """Return the rows of all files as one table, their distinct origins, and the origin of each row."""
    named = [(name, rows) for name, parsed in files.parsed.items() for rows in parsed.tables]
    if not named:
        return ROWS.empty_table(), [], np.zeros(0, np.intp)
    names, rows = [name for name, _ in named], pa.concat_tables(rows for _, rows in named).combine_chunks()
    table_of_row = np.repeat(np.arange(len(named)), [len(rows) for _, rows in named])
    rows = with_column(rows, "line", pa.array(codes([table_of_row, rows["line"]])))
    file = column_of("source", names, table_of_row)
    rows = with_column(rows, "source", pc.if_else(equals(rows["source"], ""), file, rows["source"]))
    stated = rows.select(["project", "platform", *Stated._fields])
    origin_of_row = codes([table_of_row, *stated.columns])
    first = first_rows(origin_of_row)
    origins = [
        RowOrigin(names[index], facts.pop("project"), facts.pop("platform"), Stated(**facts))
        for index, facts in zip(table_of_row[first], stated.take(first).to_pylist(), strict=True)
    ]
    for parsed in files.parsed.values():
        parsed.tables, parsed.results = [], []  # or the rows would be in memory twice
    return rows, origins, origin_of_row


def _records_elsewhere(location: Location, parts: Sequence[Part], options: Options) -> list[RowOrigin]:
    """Return the records in the parts that are not being read, so that a late plan or log finds its run."""
    being_read = {part.fingerprint for part in parts}
    others = [
        replace(
            part,
            entries=[one for one in part.entries if one.suffix in (".json", ".jsonl") and not reader_of(one)],
        )
        for part in location.parts
        if part.fingerprint not in being_read
    ]
    return _joined(ParsedFiles(others, options))[1]
