"""What Google Benchmark writes with --benchmark_format=json or --benchmark_out."""

from collections import defaultdict
from collections.abc import Iterator, Set
from pathlib import PureWindowsPath

from benchlens.readers.facts import Stated, branch_name
from benchlens.readers.params import canonical_params
from benchlens.readers.parsed import Config, Result, failure, measured
from benchlens.readers.records import Record, listed, mapping, number, required, result_values, text
from benchlens.readers.tools.file import ToolFile, time_of
from benchlens.table import DEFAULT_PROJECT, Stage

NAME = "Google Benchmark"

_NOT_COUNTERS = {
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index"),
    *("threads", "iterations", "complexity_n"),
}


def recognises(file: ToolFile) -> bool:
    return file.has("context", "benchmarks")


def results(file: ToolFile) -> Iterator[Result]:
    context = mapping(file.document["context"])
    config = Config(DEFAULT_PROJECT, device=_device(context))
    commit = text(context.get("commit") or context.get("git_commit") or context.get("git_sha"))
    run = Stated(
        commit, branch=branch_name(text(context.get("branch"))), run_time=time_of(context.get("date"))
    )
    settings = canonical_params({"executable": PureWindowsPath(text(context.get("executable"))).name})
    repetitions = defaultdict(list)
    for row in map(mapping, listed(file.document["benchmarks"])):
        if row.get("aggregate_name") in (None, "median", "stddev") and not row.get("skipped"):
            repetitions[text(row.get("name"))].append(row)
    for name, model in measurements(repetitions.keys()).items():
        with file.reading(name, commit):
            for result in _results(config, required(model, "benchmark"), repetitions[name]):
                yield result._replace(run=run, settings=settings)


def measurements(names: Set[str]) -> dict[str, str]:
    """Return the benchmark of each row that counts: its repetitions, or their median if they are not given.

    A benchmark may itself be called `reduce_mean`, so aggregates are told by the `_stddev` among them.
    """
    found = {}
    for name in names:
        model, _, suffix = name.rpartition("_")
        if suffix == "median" and f"{model}_stddev" in names and model not in names:
            found[name] = model
        elif suffix not in ("BigO", "RMS") and not (
            suffix in ("mean", "median", "stddev", "cv") and {f"{model}_stddev", f"{model}_median"} <= names
        ):
            found[name] = name
    return found


def _results(config: Config, model: str, rows: list[Record]) -> Iterator[Result]:
    if failed := next((row for row in rows if row.get("error_occurred")), None):
        yield failure(config, model, Stage.PERFORMANCE, text(failed.get("error_message")))
        return
    counters = [
        key for key, value in rows[0].items() if type(value) in (int, float) and key not in _NOT_COUNTERS
    ]
    for metric in dict.fromkeys(["real_time", *counters]):
        values = result_values([row.get(metric) for row in rows])
        unit = text(rows[0].get("time_unit", "ns")) if metric in ("real_time", "cpu_time") else ""
        if metric != "cpu_time" or all(values):  # a benchmark that only waits can take no tick of the CPU
            yield measured(config, model, text(metric), values, unit)


def _device(context: Record) -> str:
    """The file names no CPU, and CI renames its hosts, so a machine is told by its cores and last cache."""
    size = number(mapping((listed(context.get("caches")) or [{}])[-1]).get("size"))
    cores = f"{text(context['num_cpus'])} CPUs" if "num_cpus" in context else ""
    return f"{cores}, {size / 2**20:.3g} MiB cache" if size else cores
