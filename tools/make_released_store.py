"""Write tests/released_stores/format<N>: a small synthetic store, and what it must go on giving.

Run it once, when the store's format gets a new number. It refuses to touch a folder that exists.
"""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import benchlens
from benchlens.alerts import act, notify, watchlist
from benchlens.history import EVERYTHING
from benchlens.store import FORMAT_VERSION
from benchlens.workspace import open_context

TARGET = Path(__file__).parents[1] / "tests" / "released_stores" / f"format{FORMAT_VERSION}"
RESULTS = "inductor_torchbench_amp_training_cuda_performance.csv"
HEADER = "dev,name,batch_size,speedup,abs_latency,compilation_latency\n"
LOG = f"""+ python benchmarks/dynamo/torchbench.py --performance --training --amp --output {RESULTS}
cuda train broken
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB.
cuda train slower
1.000x
"""
PHONE = {
    "benchmark": {"name": "ExecuTorch", "mode": "inference"},
    "model": {"name": "mv3", "backend": "xnnpack_q8"},
    "metric": {"name": "avg_inference_latency(ms)", "benchmark_values": [3.0, 3.1, 3.5]},
    "runners": [{"name": "Samsung Galaxy S22 5G", "type": "Android 13"}],
}
PLAN = {"include": [{"model": "w2l", "config": "xnnpack_q8", "device_name": "samsung_galaxy_s22"}]}


def artifacts(night: int) -> dict[str, str]:
    """On the second night one model breaks and another halves."""
    facts = {"commit": f"c{night}", "time": f"2026-01-0{night}T06:00:00Z", "trigger": "scheduled"}
    if night == 1:
        rows = "cuda,broken,8,1.5,20,30\ncuda,slower,8,2,50,30\n"
        extras = {"phone.json": json.dumps([PHONE]), "plan.json": json.dumps(PLAN), "cut.json": "[{"}
    else:
        rows, extras = "cuda,broken,0,0.0000\ncuda,slower,8,1,100,30\n", {"job.log": LOG}
    return {"run.json": json.dumps(facts), RESULTS: HEADER + rows, **extras}


def fill(store: Path, scratch: Path) -> None:
    bench = benchlens.connect(store)
    for night in (1, 2, 3):
        (folder := scratch / f"night{night}").mkdir()
        for name, text in artifacts(night).items():
            (folder / name).write_text(text)
        bench.ingest(folder)
    (folder / RESULTS).write_text(HEADER + "cuda,slower,8,0.99,101,31\n")
    bench.ingest(folder)  # a second attempt

    context = open_context(store, None)
    notify(context, EVERYTHING, lambda news: None)
    ids = {alert.kind.value: alert.id for alert in watchlist(context.snapshot()).open}
    act(
        context.snapshot(),
        ids["failure"],
        "acknowledge",
        "on-call",
        "Bisecting",
        "https://example.com/issues/1",
    )
    act(context.snapshot(), ids["regression"], "accept", "on-call", "Safer, and 2× slower")
    bench.results().to_parquet(TARGET / "results.parquet")


def main() -> None:
    if TARGET.exists():
        sys.exit(f"{TARGET.name} exists, and a released store is never written again.")
    TARGET.mkdir(parents=True)
    with TemporaryDirectory() as scratch:
        fill(store := Path(scratch) / "store", Path(scratch))
        shutil.copytree(store, TARGET / "store", ignore=shutil.ignore_patterns("*.lock"))


if __name__ == "__main__":
    main()
