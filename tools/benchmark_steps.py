"""Measure the step scan and the verdict rule on synthetic series. Exits 1 when the scan is over budget."""

import sys
import time
import tracemalloc
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchlens.stats.history import Floats
from benchlens.stats.noise import judge
from benchlens.stats.robust import running_median
from benchlens.stats.steps import SMOOTHING, find_steps

SCANNED, JUDGED, RUNS = 100_000, 13_000, 90
BUDGET_SECONDS = 3.0


def main() -> int:
    values = synthetic_series(SCANNED, RUNS)
    seconds = cpu_seconds(lambda: find_steps(values))
    tracemalloc.start()
    found = len(find_steps(values).row)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(f"steps: {SCANNED:,} series of {RUNS} runs, {found:,} steps, {seconds:.2f} s of CPU, {peak:.0f} MB")

    past, head, labels = values[:JUDGED, :31], values[:JUDGED, 31], np.arange(JUDGED)
    fixed, models, configs = np.full(JUDGED, 0.05), labels // 8, labels % 200
    judging = cpu_seconds(
        lambda: judge(
            past, past[:, -1], head, min_effect=0.03, fallback=fixed, siblings=models, configs=configs
        )
    )
    print(f"verdicts: {JUDGED:,} series of 31 runs, {judging * 1000:.0f} ms of CPU")

    some = values[:JUDGED]
    own = cpu_seconds(lambda: running_median(some, SMOOTHING))
    by_pandas = cpu_seconds(lambda: pd.Series(some.ravel()).rolling(SMOOTHING).median())
    print(f"moving median: {own * 1000:.0f} ms of CPU; pandas takes {by_pandas / own:.0f}× as long")
    return int(seconds > BUDGET_SECONDS)


def synthetic_series(count: int, runs: int) -> Floats:
    """Return series with 1% noise, 2% outliers and 5% gaps; every other one has a 10% step."""
    random = np.random.default_rng(0)
    values = random.normal(100, 1, (count, runs))
    values[::2] *= 1 + 0.1 * (np.arange(runs) >= random.integers(10, runs - 10, (count // 2, 1)))
    values[random.random(values.shape) < 0.02] *= 1.5
    values[random.random(values.shape) < 0.05] = np.nan
    return values


def cpu_seconds(work: Callable[[], object]) -> float:
    """Return the best of three tries."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    sys.exit(main())
