"""Builders for the tests of stores and ingesting. All of their data is synthetic."""

from typing import NamedTuple

from helpers import PERFORMANCE, add_night, performance_csv

TEXTS = "Map(String, String)"
UPSTREAM_TABLE = f"""
CREATE TABLE oss_ci_benchmark_v3 (
    timestamp UInt64, repo String, head_branch String, head_sha String,
    workflow_id UInt64, run_attempt UInt32, job_id UInt64, _meta Tuple(bucket String, key String),
    runners Array(Tuple(name String, type String, cpu_info String, cpu_count UInt32)),
    benchmark Tuple(name String, mode String, dtype String, extra_info {TEXTS}),
    model Tuple(name String, type String, backend String, origins Array(String), extra_info {TEXTS}),
    inputs Map(String, Tuple(dtype String, extra_info {TEXTS})),
    dependencies Map(
        String, Tuple(repo String, branch String, sha String, version String, extra_info {TEXTS})),
    metric Tuple(name String, benchmark_values Array(Float32), target_value Float32, extra_info {TEXTS})
) ENGINE = MergeTree ORDER BY (timestamp, head_branch, head_sha, workflow_id, job_id)"""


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
