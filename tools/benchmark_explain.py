"""Time reading large evidence, and explaining a broad alert: python tools/benchmark_explain.py [FOLDER]

FOLDER holds real nights with their compile phases. On a busy machine, go by CPU time.
"""

import argparse
import gzip
import json
import random
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import benchlens
from benchlens.alerts import watchlist
from benchlens.explain import explain_alert
from benchlens.workspace import open_context

STEM = "inductor_torchbench_amp_training_cuda"
LOGS = Path(__file__).parents[1] / "tests" / "explain" / "own-models" / "head"
# HolisticTraceAnalysis is no dependency. It is timed if it can be imported.
TRACE_DIFF = """import sys
from hta.trace_diff import DeviceType, TraceDiff
TraceDiff.compare_traces(*sys.argv[1:], device_type=DeviceType.ALL)"""
RESULTS = "dev,name,batch_size,speedup,abs_latency\ncuda,model,4,1.5,20\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--megabytes", type=int, default=200, help="the size of the trace; 0 leaves it out")
    parser.add_argument("--only", choices=["trace", "log", "pair"], help="time only this")
    given = parser.parse_args()
    with TemporaryDirectory() as temporary:
        for name, write in {"trace": write_run, "log": write_log}.items():
            if given.megabytes and given.only in (None, name):
                run = Path(temporary, name)
                write(run, given.megabytes)
                # In a process of its own, so that the peak is that of the ingest alone.
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    seconds, peak = pool.submit(ingest, run, Path(temporary, f"{name} store")).result()
                print(f"{name} of {given.megabytes} MB, summarised and stored: {seconds}, {peak:,.0f} MB")
        if given.only in (None, "pair"):
            two_traces(Path(temporary))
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
            raise SystemExit(f"The evidence was not read: {report}")

    seconds = timed(work)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def two_traces(folder: Path) -> None:
    """Time whole commands, with their imports."""
    for seed, side in enumerate(("base", "head")):
        write_run(folder / side, 40, seed)
    traces = [next(folder.glob(f"{side}/profiler_traces/*")) for side in ("base", "head")]
    commands: dict[str, list[Path | str]] = {
        "benchlens explain": [Path(sys.executable).with_name("benchlens"), "explain", *traces]
    }
    if find_spec("hta"):
        commands["TraceDiff"] = [sys.executable, "-c", TRACE_DIFF, *(trace.parent for trace in traces)]
    for name, command in commands.items():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, check=True, capture_output=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(f"two traces of 40 MB, {name}: {seconds:.2f} s of CPU")


def write_log(folder: Path, megabytes: int) -> None:
    """Write a run whose TORCH_TRACE log is real ones, repeated."""
    folder.mkdir()
    (folder / f"{STEM}_performance.csv").write_text(RESULTS)
    real = b"".join(gzip.decompress(log.read_bytes()) for log in sorted(LOGS.glob("*/*.log.gz")))
    with (folder / "dedicated_log_torch_trace_0.log").open("wb") as file:
        while file.tell() < megabytes * 10**6:
            file.write(real)


def write_run(folder: Path, megabytes: int, seed: int = 0) -> None:
    """Write a run with a trace of nested operators, their launches and their kernels."""
    (folder / "profiler_traces").mkdir(parents=True)
    (folder / f"{STEM}_performance.csv").write_text(RESULTS)
    rng, now, count = random.Random(seed), 7e12, 0

    def span(category: str, name: str, start: float, length: float) -> str:
        place = {"pid": 0, "tid": 7} if category == "kernel" else {"pid": 4242, "tid": 4242}
        times = {"ts": round(start, 3), "dur": round(length, 3)}
        arguments = {"External id": count, "Ev Idx": count}
        arguments |= {"correlation": count} if category in ("kernel", "cuda_runtime") else {}
        arguments |= {"stream": 7} if category == "kernel" else {}
        return (
            json.dumps({"ph": "X", "cat": category, "name": name, **place, **times, "args": arguments})
            + ",\n"
        )

    with (folder / "profiler_traces" / f"{STEM}_model_rank_0.json").open("w") as file:
        size = file.write('{"schemaVersion": 1, "distributedInfo": {"rank": 0}, "traceEvents": [\n')
        while size < megabytes * 10**6:
            count, kind = count + 1, rng.randrange(400)
            size += file.write(
                span("cpu_op", f"aten::outer_{kind % 50}", now, 30)
                + span("cpu_op", f"aten::inner_{kind % 70}", now + 2, 20)
                + span("cuda_runtime", "cudaLaunchKernel", now + 5, 6)
                + span("kernel", f"triton_poi_fused_op{kind}_{count % 10}", now + 15, rng.uniform(2, 30))
            )
            now += rng.uniform(32, 40)
        file.write(span("user_annotation", "ProfilerStep#1", 7e12 - 2, now - 7e12 + 2))
        file.write(span("user_annotation", "actual", 7e12 - 1, now - 7e12).rstrip(",\n") + "]}")


def broadest_alert(folder: Path, store: Path) -> None:
    bench = benchlens.connect(store)
    bench.ingest(folder)
    snapshot = open_context(store).snapshot()
    alert = max(watchlist(snapshot).alerts, key=lambda alert: len(alert.models))
    print(f"alert of {len(alert.models)} models: {alert.title}")
    print(f"  explained              {timed(lambda: explain_alert(snapshot, alert).to_dict())}")
    print(
        f"  found and explained    {timed(lambda: bench.explain(alert=alert.id).to_dict())}, with cold caches"
    )
    print(explain_alert(snapshot, alert).summary)


if __name__ == "__main__":
    main()
