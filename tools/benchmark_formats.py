"""Time the ingest of a synthetic history in each tool's format: python tools/benchmark_formats.py FOLDER

The histories stay in FOLDER, where `benchlens serve` can open them. In each, benchmark 3 gets 40% slower.
"""

import argparse
import hashlib
import json
import os
import random
import subprocess
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple


class Run(NamedTuple):
    commit: str
    time: datetime
    seconds: dict[str, list[float]]  # each benchmark's samples


Files = Iterator[tuple[str, object]]


def history(commits: int, benchmarks: int) -> Iterator[Run]:
    chance = random.Random(0)
    for index in range(commits):
        seconds = {}
        for number in range(benchmarks):
            level = 1e-6 * 10 ** (number % 7) * chance.gauss(1, 0.005)
            level *= 1.4 if number == 3 and index >= commits - 4 else 1
            name = f"attention_backward[float16-causal-heads_16-sequence_length_{number}]"
            seconds[name] = [level * chance.gauss(1, 0.01) for _ in range(5)]
        time = datetime.now(UTC) - timedelta(hours=8 * (commits - index))
        yield Run(hashlib.sha1(b"%d" % index).hexdigest(), time, seconds)


def pytest_benchmark(runs: list[Run]) -> Files:
    machine = {"python_implementation": "CPython", "python_version": "3.12.1", "cpu": {"brand_raw": "EPYC"}}
    others = ["min", "max", "mean", "stddev", "iqr", "q1", "q3", "ld15iqr", "hd15iqr", "ops", "total"]
    for index, run in enumerate(runs):
        benchmarks = [
            {
                "fullname": f"benchmarks/kernels/test_attention.py::TestFlashAttention::test_{name}",
                "stats": {"data": times, "median": median(times), **dict.fromkeys(others, times[0])},
            }
            for name, times in run.seconds.items()
        ]
        git = {"id": run.commit, "time": run.time.isoformat(), "branch": "master"}
        facts = {"machine_info": machine, "commit_info": git, "datetime": run.time.isoformat()}
        yield f"{index:04}_{run.commit}.json", facts | {"benchmarks": benchmarks}


def google_benchmark(runs: list[Run]) -> Files:
    for run in runs:
        rows = [
            {
                "name": name,
                "iterations": 9,
                "real_time": 1e9 * time,
                "cpu_time": 9e8 * time,
                "time_unit": "ns",
            }
            for name, times in run.seconds.items()
            for time in times
        ]
        context = {"date": run.time.isoformat(), "num_cpus": 4}
        yield f"{run.time:%Y%m%d_%H%M}.json", {"context": context, "benchmarks": rows}


def asv(runs: list[Run]) -> Files:
    for run in runs:
        results = {
            f"Suite.time_{name}": [[median(times)], [], [times]] for name, times in run.seconds.items()
        }
        facts = {"commit_hash": run.commit, "date": int(1e3 * run.time.timestamp()), "python": "3.12"}
        table = {"result_columns": ["result", "params", "samples"], "results": results}
        yield f"box/{run.commit[:8]}-py3.12.json", facts | {"params": {"machine": "box"}} | table


def github_action(runs: list[Run]) -> Files:
    entries = [
        {
            "commit": {"id": run.commit, "timestamp": run.time.isoformat()},
            "date": int(1e3 * run.time.timestamp()),
            "tool": "pytest",
            "benches": [
                {
                    "name": name,
                    "value": 1 / times[0],
                    "unit": "iter/sec",
                    "range": "stddev: 0",
                    "extra": "rounds: 5",
                }
                for name, times in run.seconds.items()
            ],
        }
        for run in runs
    ]
    yield "data.js", "window.BENCHMARK_DATA = " + json.dumps({"entries": {"CPU": entries}}, indent=2)


def pr_time(runs: list[Run]) -> Files:
    for run in runs:
        lines = (f"{name},instruction_count,{1e12 * times[0]:.0f}\n" for name, times in run.seconds.items())
        yield f"{run.commit}/results.csv", "".join(lines)
        yield f"{run.commit}/run.json", {"commit": run.commit, "time": run.time.isoformat()}


def wide_table(runs: list[Run]) -> Files:
    lines = (
        f"{run.commit},{run.time.isoformat()},{name},{1e3 * times[0]:.4g} ms\n"
        for run in runs
        for name, times in run.seconds.items()
    )
    yield "results.csv", "commit,date,name,compile_time(s)\n" + "".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--commits", type=int, default=500)
    parser.add_argument("--benchmarks", type=int, default=200)
    given = parser.parse_args()
    runs = list(history(given.commits, given.benchmarks))
    for write in (pytest_benchmark, google_benchmark, asv, github_action, pr_time, wide_table):
        folder = given.folder / write.__name__
        for name, content in write(runs):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
        with TemporaryDirectory() as store:
            script = "import benchlens, sys; print(benchlens.connect(sys.argv[1]).ingest(sys.argv[2]))"
            _, _, used = os.wait4(subprocess.Popen([sys.executable, "-c", script, store, folder]).pid, 0)
        print(f"{write.__name__}: {used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss >> 10} MB")


if __name__ == "__main__":
    main()
