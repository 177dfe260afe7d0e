"""Random small histories, held against the rules written out plainly."""

import math
import random

import numpy as np
import pandas as pd
import pytest

from command_kit import outcomes, run
from helpers import day

VALUES = [0, 0, -3, 1, 1, 1, 2, 2.5, 100, 1e-9, 1e12]
METRICS = ["speedup", "abs_latency", "graph_breaks", "mystery"]


def values_of(metric):
    """A time or a speedup of 0 or less is a failure, and these histories choose theirs by status."""
    return [value for value in VALUES if value > 0] if metric in ("speedup", "abs_latency") else VALUES


def random_history(seed):
    """Return a long table, and the status of each (backend, model) at each commit."""
    dice = random.Random(seed)
    commits, metrics = dice.randint(2, 8), dice.sample(METRICS, dice.randint(1, 3))
    series = [(backend, model) for backend in "xy" for model in "abc"[: dice.randint(1, 3)]]
    statuses = {one: dice.choices(["ok", "failed", None], [4, 1, 1], k=commits) for one in series}
    statuses["x", "anchor"] = ["ok"] * commits
    rows = [
        {
            "commit": f"c{number}",
            "run_time": day(number),
            "backend": backend,
            "model": model,
            "metric": metric,
        }
        | {"status": status, "value": dice.choice(values_of(metric)) if status == "ok" else None}
        for (backend, model), history in statuses.items()
        for number, status in enumerate(history)
        for metric in dice.sample(metrics, dice.randint(1, len(metrics)))
        if status
    ]
    return pd.DataFrame(rows), statuses, sorted(dice.sample(range(commits), 2))


def expected_outcome(history, base, head):
    earlier = history[base] or next(filter(None, reversed(history[:head])), None)
    if history[head] == "failed":
        return "failing" if earlier == "failed" else "new_failure"
    if history[head] == "ok":
        return {"ok": "compared", "failed": "fixed", None: "new"}[history[base]]
    return history[base] and "not_run"


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(4))
def test_any_history_follows_the_rules_and_prints_in_every_format(bench, tmp_path, seed):
    table, statuses, (base, head) = random_history(seed)
    table.to_csv(tmp_path / "long.csv", index=False)
    bench.ingest(tmp_path / "long.csv")
    comparison = bench.compare(f"c{base}", f"c{head}")
    expected = {series: expected_outcome(history, base, head) for series, history in statuses.items()}
    assert outcomes(comparison, ("backend", "model")) == {one: word for one, word in expected.items() if word}
    assert (comparison.verdict == "regressed") == comparison.rows["fails_gate"].any()
    for row in comparison.rows.dropna(subset="delta").itertuples():
        assert row.delta == row.head - row.base
        assert math.isnan(row.change) == (row.base == 0)
        assert row.verdict == "unchanged" or row.delta
    for frame in comparison.rows, comparison.summary, bench.summary(), bench.steps():
        assert not np.isinf(frame.select_dtypes(float)).any(axis=None)
    store = ["--store", tmp_path / "store"]
    for form in "table", "markdown", "json":
        assert run("compare", f"c{head}", f"c{base}", *store, "--all", "--format", form).code == 0
    if any(any(history) for (backend, _), history in statuses.items() if backend == "y"):
        assert run("diff", "backend", "x", "y", *store, "--all").code == 0
    assert run("summary", *store).code == 0
