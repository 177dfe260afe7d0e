"""What pytest-benchmark writes with --benchmark-json or --benchmark-save. Its times are in seconds."""

from collections.abc import Iterator

from benchlens.readers.facts import Stated
from benchlens.readers.parsed import Config, Result, measured
from benchlens.readers.records import listed, mapping, required, result_values, text
from benchlens.readers.tools.file import ToolFile, time_of
from benchlens.table import DEFAULT_PROJECT

NAME = "pytest-benchmark"


def recognises(file: ToolFile) -> bool:
    return file.has("machine_info", "benchmarks")


def results(file: ToolFile) -> Iterator[Result]:
    machine, git = mapping(file.document["machine_info"]), mapping(file.document.get("commit_info"))
    cpu, version = mapping(machine.get("cpu")), text(machine.get("python_version")).rpartition(".")[0]
    config = Config(
        DEFAULT_PROJECT,
        backend=f"{text(machine.get('python_implementation'))} {version}".strip(),
        device=text(cpu.get("brand_raw") or cpu.get("brand") or machine.get("node")),  # CI renames its hosts
        os=text(machine.get("system")),
    )
    commit, branch = text(git.get("id")), text(git.get("branch"))
    run = Stated(run_time=time_of(file.document.get("datetime")))
    if commit not in ("", "unknown", "unversioned"):
        run = run._replace(branch="" if branch.startswith("(") else branch)  # as in "(detached head)"
        # Edited code is not its commit's, and comes after it.
        own = (
            Stated(f"{commit}-dirty")
            if git.get("dirty")
            else Stated(commit, commit_time=time_of(git.get("time")))
        )
        run = own.over(run)
    for benchmark in map(mapping, listed(file.document["benchmarks"])):
        name, stats = benchmark.get("fullname") or benchmark.get("name"), mapping(benchmark.get("stats"))
        with file.reading(name, run.commit):
            times = [1e3 * one for one in result_values(stats.get("data") or [stats.get("median")])]
            yield measured(config, required(name, "test"), "time", times, "ms")._replace(run=run)
