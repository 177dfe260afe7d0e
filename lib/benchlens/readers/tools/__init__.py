"""The files of benchmark tools: a module for each, listed in `_READERS`. Read pytest_benchmark.py first.

A reader has a `NAME`, `recognises(file)`, and `results(file)`, which yields rows. A benchmark is a model, and
its parameters stay in its name, so that the benchmarks of one machine are one config.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from types import ModuleType

import pyarrow as pa

from benchlens.groups import with_column
from benchlens.readers.long_table import LONGEST_PAUSE
from benchlens.readers.parsed import NotResultsError, Parsed, table_of
from benchlens.readers.paths import labels_of
from benchlens.readers.tools import asv, github_action, google_benchmark, pr_time, pytest_benchmark
from benchlens.readers.tools.file import ToolFile

_READERS = [pytest_benchmark, google_benchmark, asv, github_action, pr_time]


def reader_of(file: ToolFile) -> ModuleType | None:
    return next((reader for reader in _READERS if reader.recognises(file)), None)


def parse(file: ToolFile) -> Parsed | None:
    """Return None for a file that is no tool's."""
    if not (reader := reader_of(file)):
        return None
    parsed = Parsed(f"{reader.NAME} results", bad_lines=file.bad_lines)
    if results := list(reader.results(file)):
        parsed.tables = [table_of(results, parsed.assumptions)]
        file.allowance.spend(parsed.tables[0].nbytes + len(file.name) * len(results))
    elif not parsed.bad_lines:
        raise NotResultsError(f"a file of {reader.NAME} in which no benchmark ran")
    return parsed


def name_runs(files: Mapping[str, Parsed]) -> None:
    """Split the files of a commit that have a time and no run id into runs, where a benchmark comes again.

    So nightly files are a history. Those of several programs are one run, as are gcc.json and clang.json.
    """
    dated = defaultdict(list)
    for name, rows in ((name, rows) for name, parsed in files.items() for rows in parsed.tables if rows):
        if (time := rows["run_time"][0].as_py()) and not rows["run_id"][0].as_py():
            dated[rows["commit"][0].as_py()].append((time, name))
    for commit, own in dated.items():
        start, starts, seen = min(own)[0], {}, defaultdict[str, set[str]](set)
        for time, name in sorted(own):
            models = files[name].tables[0]["model"].to_pylist()
            words = re.sub(r"[\d\W_]", "", "".join(labels_of(name)))
            earlier = seen.values() if time - start > LONGEST_PAUSE else [seen[words]]
            if not all(some.isdisjoint(models) for some in earlier):
                start, seen = time, defaultdict(set)
            seen[words].update(models)
            starts[name] = start
        first = min(starts.values())
        for name, time in starts.items() if start != first else ():
            [rows] = files[name].tables
            run_id = commit if commit and time == first else f"{commit}@{time:%Y-%m-%dT%H:%M:%S}".lstrip("@")
            files[name].tables = [with_column(rows, "run_id", pa.repeat(run_id, len(rows)))]
