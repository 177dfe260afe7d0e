"""Time alert detection on a synthetic year that is already in memory.

python tools/benchmark_alerts.py [--series 13000] [--nights 365]
"""

import argparse
import time
import tracemalloc

import numpy as np
import pandas as pd

from benchlens.alerts import RECOVERED_KEPT
from benchlens.alerts.grouping import group
from benchlens.alerts.scan import find_episodes
from benchlens.settings import Settings
from benchlens.stats.history import History, JobStatus
from benchlens.status_codes import State
from benchlens.table import SERIES

MODELS = 65  # in each config


def synthetic_history(series: int, nights: int) -> History:
    """Noise is 0.3 to 5%, with outliers. A series steps about once a year, and at times fails or is lost."""
    random = np.random.default_rng(0)
    shape = (nights, series)

    def often(share: float) -> np.ndarray:
        return random.random(shape) < share

    def wander(scale: float) -> np.ndarray:
        noise = np.exp(random.uniform(np.log(0.003), np.log(0.05), series)) * random.normal(size=shape)
        steps = np.cumsum(often(1 / 365) * random.normal(0, 0.1, shape), axis=0)
        return np.asarray(np.exp(scale * (noise * np.where(often(0.01), 6, 1) + steps)))

    latency, other = 20 * wander(1), wander(0.2)
    values = {"speedup": 30 / latency, "abs_latency": latency, "compilation_latency": 40 * wander(2)}
    values |= dict.fromkeys(
        ["compression_ratio", "eager_latency", "dynamo_peak_mem", "eager_peak_mem"], other
    )
    values["graph_breaks"] = np.zeros(shape)
    broken = np.cumsum(often(0.0002), axis=0) % 2 == 1
    status_codes = np.select([often(0.0005), broken | often(0.001)], [State.ABSENT, State.FAILED], State.OK)
    number = np.arange(series)
    names = {
        "model": [f"m{n % MODELS:02}" for n in number],
        "backend": [f"b{n // MODELS:04}" for n in number],
    }
    return History(
        "synthetic",
        pd.DataFrame(dict.fromkeys(SERIES, "") | names | {"id": number}),
        pd.DataFrame(
            {
                "commit": [f"c{night}" for night in range(nights)],
                "time": pd.date_range("2026-01-01", periods=nights, tz="UTC"),
                "on_demand": False,
            }
        ),
        status_codes.astype(np.int16).T,
        np.full(shape, JobStatus.RAN, np.int8).T,
        dict.fromkeys(values, ""),
        measured=lambda metric: values[metric].copy().T,
        setup=lambda _: np.full(shape, 8, np.int32).T,
    )


def detect(history: History) -> int:
    """Count the open and the recently recovered alerts, as if no run had a log."""
    settings, since = Settings(), max(len(history.commits) - RECOVERED_KEPT.days, 0)
    found = find_episodes(history, settings, since).assign(stage="", signature="")
    return group(history, found[found["end"] >= since], settings)["alert"].nunique()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=13_000)
    parser.add_argument("--nights", type=int, default=365)
    given = parser.parse_args()
    history = synthetic_history(given.series, given.nights)
    start = time.process_time()
    alerts = detect(history)
    seconds = time.process_time() - start
    tracemalloc.start()
    detect(history)
    peak = tracemalloc.get_traced_memory()[1] >> 20
    print(f"{given.series:,} series, {given.nights} nights, {len(history.units)} metrics: {alerts:,} alerts")
    print(f"{seconds:.1f} s CPU, and {peak} MB beyond the input")


if __name__ == "__main__":
    main()
