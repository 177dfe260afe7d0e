"""Count the alerts that pure noise raises, night by night, on synthetic series that never change.

python tools/false_alerts.py [--series 500] [--nights 60]
"""

import argparse

import numpy as np
import pandas as pd

from benchlens.alerts.scan import find_episodes
from benchlens.settings import Settings
from benchlens.stats.history import History, JobStatus
from benchlens.stats.levels import NEVER
from benchlens.status_codes import State
from benchlens.table import SERIES

NOISES = (0.01, 0.05, 0.12)
EARLY_NIGHTS = 10
MODELS = 10  # on each phone


def history_of(latency: np.ndarray) -> History:
    series, nights = latency.shape
    number = np.arange(series)
    names = {
        "model": [f"m{n % MODELS}" for n in number],
        "device": [f"phone{n // MODELS:03}" for n in number],
    }
    times = pd.date_range("2026-01-01", periods=nights, tz="UTC")
    return History(
        "synthetic",
        pd.DataFrame(dict.fromkeys(SERIES, "") | names | {"platform": "android", "id": number}),
        pd.DataFrame({"commit": [f"c{night}" for night in range(nights)], "time": times, "on_demand": False}),
        np.full(latency.shape, State.OK, np.int16),
        np.full(latency.shape, JobStatus.RAN, np.int8),
        {"avg_inference_latency": "ms"},
        measured=lambda _: latency.copy(),
        setup=lambda _: np.zeros(latency.shape, np.int32),
    )


def false_alerts(latency: np.ndarray) -> pd.DataFrame:
    """Return a row per episode that was open on some night: where it began, and whether it was confirmed."""
    nightly = []
    for night in range(2, latency.shape[1] + 1):
        found = find_episodes(history_of(latency[:, :night]), Settings(), 0)
        nightly.append(found[found["end"] == NEVER])
    confirmed = pd.concat(nightly).groupby(["row", "count", "first"])["confirmed"].min() < NEVER
    return confirmed.reset_index()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=500)
    parser.add_argument("--nights", type=int, default=60)
    given = parser.parse_args()
    print(
        f"{given.series:,} series, {given.nights} nights. False alerts per 1,000 results, shown / confirmed:"
    )
    for seed, noise in enumerate(NOISES):
        latency = 20 * np.exp(np.random.default_rng(seed).normal(0, noise, (given.series, given.nights)))
        found, rates = false_alerts(latency), []
        for start, stop in (0, EARLY_NIGHTS), (EARLY_NIGHTS, given.nights):
            confirmed = found.loc[found["first"].between(start, stop - 1), "confirmed"]
            each = 1000 / (given.series * (stop - start))
            rates.append(
                f"nights {start + 1} to {stop}: {each * len(confirmed):.2f} / {each * confirmed.sum():.2f}"
            )
        print(f"{noise:.0%} noise, {'; '.join(rates)}")


if __name__ == "__main__":
    main()
