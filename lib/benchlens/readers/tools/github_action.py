"""The history that github-action-benchmark keeps in data.js: suites, their runs, and their values."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from benchlens import metrics
from benchlens.readers.facts import PULL_REQUEST, Stated
from benchlens.readers.parsed import BadFileError, Config, Result, measured
from benchlens.readers.records import Record, listed, mapping, required, result_values, text
from benchlens.readers.tools.file import ToolFile, time_of
from benchlens.readers.tools.google_benchmark import measurements
from benchlens.table import DEFAULT_PROJECT

NAME = "github-action-benchmark"

_START = "window.BENCHMARK_DATA"
_BIGGER_IS_BETTER = ("pytest", "benchmarkjs", "customBiggerIsBetter")


def recognises(file: ToolFile) -> bool:
    return file.text.startswith(_START) or file.has("lastUpdate", "entries")


def results(file: ToolFile) -> Iterator[Result]:
    if "entries" not in file.document:
        raise BadFileError(f"what follows {_START} is not valid JSON; the file may be cut short")
    for suite, entries in mapping(file.document["entries"]).items():
        config, runs = Config(DEFAULT_PROJECT, text(suite)), list(map(mapping, listed(entries)))
        commits, seen = [mapping(run.get("commit")) for run in runs], Counter[str]()
        is_pull = ["/pull/" in text(commit.get("url")) for commit in commits]
        has_main = not all(is_pull)  # otherwise the pull requests are the history
        for entry, git, of_pull in zip(runs, commits, is_pull, strict=True):
            commit, time = text(git.get("id")), time_of(entry.get("date"))
            seen[commit] += 1
            run = Stated(commit, commit if seen[commit] == 1 else f"{commit}@{text(entry.get('date'))}")
            # The timestamp of a pull request's commit is that of the repository's last change.
            committed = None if of_pull else time_of(git.get("timestamp"))
            trigger = PULL_REQUEST if of_pull and has_main else ""
            run = run._replace(run_time=time or committed, commit_time=committed, trigger=trigger)
            yield from (result._replace(run=run) for result in _results(file, config, entry, commit))


def _results(file: ToolFile, config: Config, entry: Record, commit: str) -> Iterator[Result]:
    tool, benches = text(entry.get("tool")), list(map(mapping, listed(entry.get("benches"))))
    names = {text(bench.get("name")) for bench in benches}
    models = measurements(names) if tool == "googlecpp" else {name: name for name in names}
    for bench in benches:
        # A line of Go's comes whole, with its rest as the unit, and again in parts called `name - unit`.
        name, unit = text(bench.get("name")), text(bench.get("unit")).split("\t")[0].strip()
        if name in models and not (tool == "go" and f"{name} - {unit}" in names):
            with file.reading(name, commit):
                model = required(models[name].removesuffix(f" - {unit}" if tool == "go" else ""), "benchmark")
                metric, unit = _metric_and_unit(tool, unit)
                yield measured(config, model, metric, result_values([bench.get("value")]), unit)


@lru_cache(maxsize=256)
def _metric_and_unit(tool: str, unit: str) -> tuple[str, str]:
    """The unit names the metric, unless it says nothing or the team chose the other direction."""
    name, better = metrics.name_for_unit(unit), "higher" if tool in _BIGGER_IS_BETTER else "lower"
    known = metrics.METRICS.get(name)
    if known and (known.better == better or not tool.startswith("custom")):
        return name, re.sub("/(iter|op)$", "", unit)
    return metrics.SCORE if better == "higher" else metrics.COST, unit
