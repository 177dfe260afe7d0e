"""Builders for the tests of stores and ingesting. All of their data is synthetic."""

from typing import NamedTuple

from helpers import PERFORMANCE, add_night, performance_csv


class Database(NamedTuple):
    address: str
    client: object


def night(bench, root, number, **speedups):
    return add_night(bench, root, number, {PERFORMANCE: performance_csv(**speedups)})


def speedups(bench, *columns):
    """Return (commit, model, speedup) for each series, or these columns."""
    rows = bench.results(metric="speedup")[list(columns or ("commit", "model", "value"))]
    return sorted(map(tuple, rows.astype(object).where(rows.notna(), None).to_numpy()))


def harness_log(target, **results):
    output = f"inductor_torchbench_amp_training_cuda_{target}.csv"
    launch = f"+ python benchmarks/dynamo/torchbench.py --{target} --training --amp --output {output}\n"
    return launch + "".join(f"cuda train {model}\n{result}\n" for model, result in results.items())
