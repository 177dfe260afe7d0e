"""The files in asv's results folder, in versions 1 and 2: one for each commit, machine and environment."""

import math
import re
from collections.abc import Iterator
from itertools import product, zip_longest

from benchlens.errors import BenchlensError
from benchlens.readers.facts import Stated
from benchlens.readers.params import canonical_params
from benchlens.readers.parsed import Config, Result, failure, measured
from benchlens.readers.records import Record, listed, mapping, result_values, text
from benchlens.readers.tools.file import ToolFile, time_of
from benchlens.table import DEFAULT_PROJECT, Stage

NAME = "asv"

# By the type of a benchmark: its metric, the unit, and what turns asv's number into that.
_METRICS = {"time": ("time", "ms", 1e3), "peakmem": ("peak_memory", "B", 1), "mem": ("memory", "B", 1)}
_TYPE = re.compile(r"(time|peakmem|mem)(?:raw|ory)?(?:_|$)", re.IGNORECASE)
_ADDRESS = re.compile(r" at 0x[\da-fA-F]+")  # in a parameter's repr, and new in every process
_MOST_COMBINATIONS = 10_000  # of a benchmark that failed whole: a few bytes can stand for any number


def recognises(file: ToolFile) -> bool:
    """asv's settings are taken too, and give nothing: they may have comments, and so pass for broken JSON."""
    is_results = file.has("commit_hash", "params", "results") and isinstance(file.document["results"], dict)
    return is_results or file.name.endswith("asv.conf.json")


def results(file: ToolFile) -> Iterator[Result]:
    document, described = file.document, file.neighbour("../benchmarks.json") or {}
    machine, commit = mapping(document.get("params")), text(document.get("commit_hash"))
    python = text(document.get("python") or machine.get("python"))
    backend = f"Python {python}" if python[:1].isdigit() else ""  # or it is a path, which checkouts differ in
    config = Config(DEFAULT_PROJECT, backend=backend, device=text(machine.get("machine")))
    # These name a series only where one commit was run in several environments.
    environment = mapping(document.get("requirements")) | mapping(document.get("env_vars"))
    settings = canonical_params({text(name): text(value) for name, value in environment.items()})
    columns = list(map(text, listed(document.get("result_columns"))))
    benchmarks = {
        name: mapping(entry, columns) if columns or isinstance(entry, dict) else {"result": entry}
        for name, entry in mapping(document.get("results")).items()
    }
    starts = [one.get("started_at") for one in benchmarks.values()]
    starts += mapping(document.get("started_at")).values()
    committed = time_of(document.get("date"))
    started = time_of(min((start for start in starts if isinstance(start, int)), default=None))
    run = Stated(commit, commit, run_time=started or committed, commit_time=committed)
    for name, entry in benchmarks.items():
        with file.reading(name, commit):
            for result in _results(config, text(name), entry, mapping(described.get(name))):
                yield result._replace(run=run, settings=settings)


def _results(config: Config, name: str, entry: Record, described: Record) -> Iterator[Result]:
    """Yield a result for each combination of parameters. Null is a failure, and NaN was skipped."""
    function = name.rpartition(".")[2]
    kind = _TYPE.match(text(described.get("type")) or function)
    own = function, text(described.get("unit")).removesuffix("unit"), 1  # "unit" is asv's word for none
    metric, unit, factor = _METRICS[kind[1].lower()] if kind else own
    axes, values = list(map(listed, listed(entry.get("params")))), listed(entry.get("result"))
    count = math.prod(map(len, axes))
    if len(values) != count and (values or count > _MOST_COMBINATIONS):
        raise BenchlensError(f"{len(values)} results do not fit {count:,} combinations of parameters")
    for params, value, samples in zip_longest(product(*axes), values, listed(entry.get("samples"))[:count]):
        model = _ADDRESS.sub("", f"{name}({', '.join(map(text, params))})") if params else name
        if value is None:
            yield failure(config, model, Stage.PERFORMANCE, "")
        elif not (isinstance(value, float) and math.isnan(value)):
            repeats = result_values(samples if samples and isinstance(samples, list) else [value])
            yield measured(config, model, metric, [factor * one for one in repeats], unit)
