"""Time summarising a large trace, and explaining a broad alert: python tools/benchmark_explain.py [FOLDER]

FOLDER holds real nights with their compile phases. On a busy machine, go by CPU time.
"""

import argparse
import json
import random
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import benchlens
from benchlens.alerts import watchlist
from benchlens.explain import explain_alert
from benchlens.workspace import open_context

STEM = "inductor_torchbench_amp_training_cuda"
RESULTS = "dev,name,batch_size,speedup,abs_latency\ncuda,model,4,1.5,20\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--megabytes", type=int, default=200, help="the size of the trace; 0 leaves it out")
    given = parser.parse_args()
    with TemporaryDirectory() as temporary:
        if given.megabytes:
            run = Path(temporary, "run")
            events = write_run(run, given.megabytes)
            # In a process of its own, so that the peak is that of the ingest alone.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                seconds, peak = pool.submit(ingest, run, Path(temporary, "traced")).result()
            print(f"trace of {given.megabytes} MB, synthetic, {events:,} events")
            print(f"  summarised and stored  {seconds}; target 10 s")
            print(f"  peak memory            {peak:,.0f} MB; target 1,500 MB")
        if given.folder:
            broadest_alert(given.folder, Path(temporary, "nights"))


def timed(work: Callable[[], object]) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return f"{time.perf_counter() - wall:.2f} s ({time.process_time() - cpu:.2f} s of CPU)"


def ingest(run: Path, store: Path) -> tuple[str, float]:
    def work() -> None:
        report = benchlens.connect(store).ingest(run)
        if report.skipped or report.files_read != 2:
            raise SystemExit(f"The trace was not read: {report}")

    seconds = timed(work)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def write_run(folder: Path, megabytes: int) -> int:
    """Write a run with a trace of nested operators, their launches and their kernels. Return its events."""
    (folder / "profiler_traces").mkdir(parents=True)
    (folder / f"{STEM}_performance.csv").write_text(RESULTS)
    rng, now, count = random.Random(0), 7e12, 0

    def span(category: str, name: str, start: float, length: float) -> str:
        place = {"pid": 0, "tid": 7} if category == "kernel" else {"pid": 4242, "tid": 4242}
        times = {"ts": round(start, 3), "dur": round(length, 3)}
        arguments = {"External id": count, "correlation": count, "Ev Idx": count}
        return (
            json.dumps({"ph": "X", "cat": category, "name": name, **place, **times, "args": arguments})
            + ",\n"
        )

    with (folder / "profiler_traces" / f"{STEM}_model_rank_0.json").open("w") as file:
        size = file.write('{"schemaVersion": 1, "traceEvents": [\n')
        while size < megabytes * 10**6:
            count, kind = count + 1, rng.randrange(400)
            size += file.write(
                span("cpu_op", f"aten::outer_{kind % 50}", now, 30)
                + span("cpu_op", f"aten::inner_{kind % 70}", now + 2, 20)
                + span("cuda_runtime", "cudaLaunchKernel", now + 5, 6)
                + span("kernel", f"triton_poi_fused_op{kind}_{count % 10}", now + 15, rng.uniform(2, 30))
            )
            now += rng.uniform(32, 40)
        file.write(span("user_annotation", "actual", 7e12 - 1, now - 7e12).rstrip(",\n") + "]}")
    return 4 * count + 1


def broadest_alert(folder: Path, store: Path) -> None:
    bench = benchlens.connect(store)
    bench.ingest(folder)
    snapshot = open_context(store).snapshot()
    alert = max(watchlist(snapshot).alerts, key=lambda alert: len(alert.models))
    print(f"alert of {len(alert.models)} models: {alert.title}")
    print(f"  explained              {timed(lambda: explain_alert(snapshot, alert).to_dict())}; target 2 s")
    print(
        f"  found and explained    {timed(lambda: bench.explain(alert=alert.id).to_dict())}, with cold caches"
    )
    print(explain_alert(snapshot, alert).summary)


if __name__ == "__main__":
    main()
