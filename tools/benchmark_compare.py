"""Measure a comparison of the two newest commits in a folder of results. Exits 1 when it is over budget.

Usage: python tools/benchmark_compare.py FOLDER [PROJECT]
"""

import sys
import time
from tempfile import TemporaryDirectory

import benchlens

BUDGET_SECONDS = 0.5
TRIES = 7


def main(folder: str, project: str | None = None) -> int:
    with TemporaryDirectory() as store:
        print(benchlens.connect(store).ingest(folder))
        tries = [measure(store, project) for _ in range(TRIES)]
    cold, cpu, again = (sorted(times) for times in zip(*tries, strict=True))
    print(f"cold, from a newly opened store: {cold[0]:.2f} s at best, median {cold[TRIES // 2]:.2f} s")
    print(f"its CPU time: {cpu[0]:.2f} s at best, median {cpu[TRIES // 2]:.2f} s")
    print(f"the same comparison again: {again[0] * 1000:.0f} ms")
    return int(cold[0] > BUDGET_SECONDS)


def measure(store: str, project: str | None) -> tuple[float, float, float]:
    """Return the wall and CPU time with none of Benchlens' caches filled, and the wall time of a repeat."""
    start, cpu_start = time.perf_counter(), time.process_time()
    bench = benchlens.connect(store)
    bench.compare(None, project=project)
    middle, cpu = time.perf_counter(), time.process_time() - cpu_start
    bench.compare(None, project=project)
    return middle - start, cpu, time.perf_counter() - middle


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
