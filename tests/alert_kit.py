"""Builders for the alert tests. All of their data is synthetic."""

import subprocess
import sys

import numpy as np
import pandas as pd

from benchlens.alerts import watchlist
from benchlens.history.selection import Selection
from benchlens.workspace import open_context
from helpers import day

ISSUE = "https://example.com/team/repo/issues/7"
FAILS = "failed"


def snapshot(root):
    """Open the store of the `bench` fixture afresh, as after a restart."""
    config = root / "benchlens.toml"
    return open_context(root / "store", config if config.exists() else None).snapshot()


def watch(root, night=None, **filters):
    """Without a night, look right after the newest run, so that the clock plays no part."""
    opened = snapshot(root)
    newest = max((point.time for project in opened.projects() for point in project.main), default=None)
    return watchlist(opened, Selection.of(until=newest if night is None else day(night), **filters))


def suite(*stretches, count=30):
    return {f"m{n:02}": levels(*stretches, seed=n) for n in range(count)}


def add_run(bench, root, commit, night, values, **columns):
    """Ingest one more run of {model: latency}. `night` places its commit, and may be a fraction."""
    time = pd.Timestamp(day(0)) + pd.Timedelta(days=night)
    rows = [
        {"commit": commit, "run_time": time, "model": model, "metric": "abs_latency"}
        | ({"value": None, "status": FAILS} if value == FAILS else {"value": value, "status": "ok"})
        | columns
        for model, value in values.items()
    ]
    path = root / f"run{len(list(root.glob('run*')))}.csv"
    pd.DataFrame(rows).to_csv(path, index=False)
    bench.ingest(path)


def only(alerts):
    assert len(alerts) == 1, [alert.title for alert in alerts]
    return alerts[0]


def levels(*stretches, noise=0.003, seed=0):
    """Return noisy values from pairs of a level and a number of runs."""
    flat = np.concatenate([np.full(runs, float(level)) for level, runs in stretches])
    return list(flat * (1 + np.random.default_rng(seed).normal(0, noise, len(flat))))


def start(*words):
    code = "from benchlens.cli.main import main; main()"
    return subprocess.Popen([sys.executable, "-c", code, *map(str, words)], stdout=subprocess.DEVNULL)
