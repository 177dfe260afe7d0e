"""Lists that are too long for one parameter of an HTTP request."""

import benchlens
from benchlens.store import Upstream
from helpers import add_series
from store_kit import UPSTREAM_TABLE

MANY = 50_000
COPY_ROWS = f"""
INSERT INTO benchlens_rows SELECT * EXCEPT number REPLACE (
    concat(revision, toString(number)) AS revision, concat('c0-', toString(number)) AS commit)
FROM benchlens_rows, numbers({MANY - 1}) AS copies"""
COPY_RUNS = f"""
INSERT INTO benchlens_runs SELECT project, concat('c0-', toString(number)), run_id, attempt,
    concat(revision, toString(number)), gone, written,
    replaceAll(replaceAll(record, '"commit":"c0', concat('"commit":"c0-', toString(number))),
        revision, concat(revision, toString(number))), provenance
FROM benchlens_runs, numbers({MANY - 1}) AS copies"""


def test_50_000_runs_are_summarised_exported_and_pruned_in_few_queries(database, tmp_path, command, queries):
    add_series(bench := benchlens.connect(database.address), tmp_path, {"a": [1.5]})
    for statement in (COPY_ROWS, COPY_RUNS):
        database.client.command(statement)
    assert bench.summary(metric="abs_latency")["commit"].nunique() == MANY
    assert bench.results(model=["a", *map(str, range(MANY))])["commit"].nunique() == MANY
    assert bench.steps().empty
    code, _, error = command(
        "runs", "prune", "--older-than", "1h", "--store", database.address, "--format", "csv"
    )
    assert (code, error, len(bench.results())) == (0, "Removed 50,000 of 50,000 runs.\n", 0)
    assert len(queries) < 70


def test_50_000_small_jobs_are_fetched_at_once(database):
    database.client.command(UPSTREAM_TABLE)
    database.client.command(
        f"""INSERT INTO oss_ci_benchmark_v3 (timestamp, head_sha, workflow_id, job_id)
        SELECT number, hex(SHA1(toString(number))), 2e10 + number, 6e10 + number FROM numbers({MANY})"""
    )
    upstream = Upstream(database.address, repo="", benchmark="")
    assert len(upstream.files(upstream.jobs(since=0))) == MANY
