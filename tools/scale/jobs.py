"""Work that is timed in a process of its own: python -m scale.jobs JOB STORE [FILE]

Each job imports only what it needs, and prints the seconds that it took after its imports.
"""

import sys
import time
from pathlib import Path

CONFIG = ["commit", "suite", "backend", "dtype", "mode", "device", "metric"]


def alternative(store: str) -> None:
    import numpy as np
    import pandas as pd

    rows = pd.concat(map(pd.read_parquet, Path(store).rglob("*.parquet")), ignore_index=True)
    passed = rows[(rows["status"] == "ok") & (rows["value"] > 0)]
    passed.assign(log=np.log(passed["value"])).groupby(CONFIG, observed=True)[["value", "log"]].agg("mean")


def product(job: str, store: str, *files: str) -> None:
    import benchlens

    start = time.perf_counter()
    bench = benchlens.connect(store)
    match job:
        case "summary":
            bench.summary()
        case "compare":
            _ = bench.compare(None, "latest").verdict
        case "steps":
            bench.steps(metric="speedup")
        case "ingest":
            bench.ingest(*files)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    if sys.argv[1] == "alternative":
        alternative(sys.argv[2])
    else:
        product(*sys.argv[1:])
