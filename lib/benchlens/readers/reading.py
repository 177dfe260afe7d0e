"""Read the files of one location into the long table, accounting for each of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from benchlens import table
from benchlens.readers import inductor
from benchlens.readers.collisions import Separated, separate
from benchlens.readers.entries import Entry
from benchlens.readers.evidence import RunEvidence, evidence_by_run, is_evidence
from benchlens.readers.facts import Options
from benchlens.readers.filler import judge_filler
from benchlens.readers.groups import Codes
from benchlens.readers.known_series import KnownSeries
from benchlens.readers.limits import Allowance
from benchlens.readers.parsed import (
    Block,
    Config,
    RowOrigin,
    SeriesKey,
    SettingsOf,
    block_of,
    no_settings,
    spread,
)
from benchlens.readers.parsing import FileNote, ParsedFiles
from benchlens.readers.runs import ResolvedRun, RunResolver
from benchlens.readers.scanning import Location, Part


@dataclass(frozen=True)
class LogFile:
    name: str
    load: Callable[[], bytes]  # a run's logs together may not fit in memory
    run: dict[str, Any]  # the table.RUN columns

    @property
    def data(self) -> bytes:
        return self.load()


@dataclass(frozen=True)
class Reading:
    rows: pa.Table
    files: list[FileNote]
    logs: list[LogFile]
    assumptions: list[str]
    time_assumed: bool
    evidence: list[RunEvidence] = field(default_factory=list)
    replaced: list[pa.Table] = field(default_factory=list)  # by later lines of their own files
    settings_of: SettingsOf = no_settings
    former_series: Mapping[SeriesKey, SeriesKey] = field(default_factory=dict)

    def named_as_in(self, known: KnownSeries) -> "Reading":
        """Return the reading with its series named as a store knows them: itself if nothing changes."""
        rows = known.renamed(self.rows, self.settings_of, self.former_series)
        return self if rows is self.rows else replace(self, rows=rows)


def read(
    location: Location, parts: Sequence[Part], options: Options, allowance: Allowance | None = None
) -> Reading:
    """Return the rows and logs of some of a location's parts. Bad content is noted, never raised.

    Readings that are in memory together share an `allowance`, which may raise TooLargeToReadAheadError.
    """
    entries = [entry for part in parts for entry in part.entries]
    if problem := location.home.problem:
        notes = [FileNote(entry.name, "skipped", problem) for entry in entries]
        return Reading(table.SCHEMA.empty_table(), notes, [], [], time_assumed=False)

    files = ParsedFiles(parts, options, allowance or Allowance())
    blocks = _blocks(files)
    origins = [origin for block in blocks for origin in block.origins]
    first_origin = {origin.source: origin for origin in reversed(origins)}
    origins += [first_origin.get(name, RowOrigin(name, "")) for name, _ in files.logs]
    evidence_origins = [origin for parsed in files.evidence for origin, _ in parsed.evidence]

    modified_ns = {entry.name: entry.modified_ns for entry in entries}
    resolver = RunResolver(location.home, options, modified_ns)
    lacks_commit = resolver.lacks_commit([*origins, *evidence_origins])
    elsewhere = _records_elsewhere(location, parts, options) if lacks_commit else []
    resolved = resolver.resolve(origins, elsewhere)
    # Resolved apart, so that a trace's own time or lack of a project cannot change a run's facts.
    evidence_runs = RunResolver(location.home, options, modified_ns).resolve(
        evidence_origins, [*origins, *elsewhere]
    )
    environment = {**location.home.environment, **options.facts.environment}
    runs = iter(resolved)
    tables = [_with_runs(block, [next(runs) for _ in block.origins], options.series) for block in blocks]
    of_files = [f"{name}: {sentence}" for name, parsed in files.parsed for sentence in parsed.assumptions]
    reading = Reading(
        rows=table.SCHEMA.empty_table(),
        files=sorted(files.notes, key=lambda note: note.name),
        logs=[LogFile(name, load, next(runs)) for name, load in files.logs],
        assumptions=[*location.home.remarks, *resolver.assumptions, *files.remarks, *of_files],
        time_assumed=resolver.time_assumed,
        evidence=evidence_by_run(files.evidence, evidence_runs, resolved, environment, options.series),
        former_series=_former_series(files, options.series),
    )
    own = [(block, rows) for block, rows in zip(blocks, tables, strict=True) if not block.is_export]
    if own:
        reading = _with_results(reading, own)
    exports = [rows for block, rows in zip(blocks, tables, strict=True) if block.is_export]
    return replace(reading, rows=pa.concat_tables([reading.rows, *exports])) if exports else reading


def _blocks(files: ParsedFiles) -> list[Block]:
    results = [(name, parsed.results) for name, parsed in files.parsed if parsed.results]
    lines = [(name, lines) for name, parsed in files.parsed for lines in parsed.lines]
    return [
        *([inductor.block_of(lines)] if lines else []),
        *([block_of(results)] if results else []),
        *(parsed.block for _, parsed in files.parsed if parsed.block),
    ]


def _with_results(reading: Reading, blocks: list[tuple[Block, pa.Table]]) -> Reading:
    """Add the rows of the blocks, once their filler is judged and their collisions are settled."""
    starts = np.cumsum([0, *(len(rows) for _, rows in blocks)])
    tables, kept, lines, assumptions = [], [], [], list(reading.assumptions)
    for (block, given), start in zip(blocks, starts, strict=False):
        position = np.arange(len(given))
        if block.line_of_row is None:
            judged = judge_filler(given)
            tables.append(judged.rows)
            kept.append(start + position[judged.kept])
            assumptions += judged.assumptions
        else:  # the harness's filler has rules of its own, which are applied already
            tables.append(given)
            kept.append(start + position)
        lines.append(start + (position if block.line_of_row is None else block.line_of_row))
    rows, origin = pa.concat_tables(tables), np.concatenate(kept)

    def settings_at(positions: Codes) -> pd.DataFrame:
        """`positions` count the rows of all blocks, in order. An export's come after those, and have none."""
        bounds = np.searchsorted(positions, starts)
        frames = [
            block.settings_of(positions[low:high] - start)
            for (block, _), start, low, high in zip(blocks, starts, bounds, bounds[1:], strict=False)
            if high > low
        ]
        return pd.concat([*frames, no_settings(positions[bounds[-1] :])], ignore_index=True).fillna("")

    rows = rows if len(origin) == len(rows) else rows.take(origin)
    if not len(rows):
        return replace(reading, assumptions=assumptions)
    separated = Separated(rows, np.ones(len(rows), bool), [], [])
    if (
        len(blocks) > 1 or blocks[0][0].may_collide or table.is_constant(rows["model"])
    ):  # as --set can make it
        separated = separate(rows, lambda chosen: settings_at(origin[chosen]), np.concatenate(lines)[origin])
    final = np.append(origin[separated.kept], starts[-1])
    return replace(
        reading,
        rows=separated.rows if separated.kept.all() else separated.rows.filter(separated.kept),
        assumptions=assumptions + separated.assumptions,
        replaced=separated.replaced,
        settings_of=lambda chosen: settings_at(final.take(chosen, mode="clip")),
    )


def _former_series(files: ParsedFiles, overrides: Mapping[str, str]) -> dict[SeriesKey, SeriesKey]:
    def key(config: Config, model: str) -> SeriesKey:
        columns = {**config._asdict(), "model": model, **overrides}
        return tuple(columns[name] for name in table.SERIES)

    results = (result for _, parsed in files.parsed for result in parsed.results)
    names = {(result.config, result.model): result.former for result in results if result.former}
    return {key(*name): key(*former) for name, former in names.items()}


def _records_elsewhere(location: Location, parts: Sequence[Part], options: Options) -> list[RowOrigin]:
    """Return the records in the parts that are not being read, so that a late plan or log finds its run."""
    being_read = {part.fingerprint for part in parts}
    others = [
        replace(part, entries=[entry for entry in part.entries if _may_hold_records(entry)])
        for part in location.parts
        if part.fingerprint not in being_read
    ]
    return [
        origin for block in _blocks(ParsedFiles(others, options, Allowance())) for origin in block.origins
    ]


def _may_hold_records(entry: Entry) -> bool:
    return entry.suffix in (".json", ".jsonl") and not is_evidence(entry)


def _with_runs(block: Block, runs: list[ResolvedRun], overrides: Mapping[str, str]) -> pa.Table:
    columns = {name: block.body[name] for name in block.body.column_names}
    for name in table.RUN:
        values = [run[name] for run in runs]
        columns[name] = spread(values, table.SCHEMA.field(name).type, block.origin_of_row)
    for name in overrides.keys() & table.DIMENSIONS:
        columns[name] = pa.repeat(overrides[name], block.body.num_rows)
    return pa.table([columns[name] for name in table.COLUMNS], schema=table.SCHEMA)
