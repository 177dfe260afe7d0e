"""Synthetic inputs, each written by the function of its name: python inputs.py NAME FOLDER

They are kept between runs, so delete an input's folder after changing its function.
"""

import gzip
import hashlib
import json
import random
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import benchlens

MODELS, QUARTER, YEAR = 180, 91, 365
SUITES = ["torchbench", "huggingface", "timm_models"]
BACKENDS = [
    f"inductor_{name}"
    for name in ["default", "cudagraphs", "dynamic", "cpp", "aot", "freezing", "autotune", "halide"]
]
RECIPES = [("amp", "training"), ("bfloat16", "inference"), ("float16", "inference")]
DEVICES = ["cuda_a100", "cuda_h100", "cuda_b200"]
# All that a team with no store would keep for its summary.
PLAIN_COLUMNS = [
    *("commit", "run_time", "suite", "model", "backend", "dtype", "mode", "device"),
    *("metric", "value", "status"),
]
START = datetime(2025, 1, 1, tzinfo=UTC)
ERRORS = [
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {n}.00 MiB.",
    "torch._inductor.exc.InductorError: LoweringException: AssertionError: index {n}",
    "torch._dynamo.exc.Unsupported: Data-dependent branching",
    "RuntimeError: CUDA error: an illegal memory access was encountered",
    "KeyError: 'layer_{n}'",
]


def _nights(length: int) -> Iterator[pd.DataFrame]:
    """Each night a model or two step or break in all their configs, and some broken ones are fixed."""
    chance = np.random.default_rng(0)
    series = pd.DataFrame(
        [
            (SUITES[number % 3], f"model{number:04}", backend, dtype, mode, device, number)
            for number, backend, (dtype, mode), device in product(range(MODELS), BACKENDS, RECIPES, DEVICES)
        ],
        columns=["suite", "model", "backend", "dtype", "mode", "device", "number"],
    )
    model, size = series.pop("number").to_numpy(), len(series)
    eager, speedup = chance.uniform(5, 200, size), chance.uniform(1.1, 2.5, size)
    noise, broken = np.exp(chance.uniform(np.log(0.003), np.log(0.03), size)), np.zeros(MODELS, bool)
    for night in range(length):
        speedup *= np.exp((chance.random(MODELS) < 0.005) * chance.normal(0, 0.1, MODELS))[model]
        broken ^= chance.random(MODELS) < np.where(broken, 0.15, 0.002)
        failed = broken[model] | (chance.random(size) < 0.0005)
        now, latency = (level * (1 + noise * chance.normal(size=size)) for level in (eager, eager / speedup))
        metrics = {
            "speedup": now / latency,
            "abs_latency": latency,
            "eager_latency": now,
            "compilation_latency": (20 + eager / 2) * (1 + 0.03 * chance.normal(size=size)),
            "compression_ratio": 0.8 + eager / 500,
            "dynamo_peak_mem": eager / 10,
            "graph_breaks": model % 4 * 1.0,
            "accuracy": np.full(size, np.nan),
        }
        words = {"accuracy": np.where(failed, "fail_accuracy", "pass")}
        status = {"status": np.where(failed, "failed", "ok"), "stage": np.where(failed, "accuracy", "")}
        rows = [
            series.assign(metric=name, value=values.round(6), detail=words.get(name, ""), **status)
            for name, values in metrics.items()
        ]
        table = pd.concat(rows).assign(project="inductor", platform="cuda", batch_size=8)
        yield table.assign(commit=f"night{night:04}", run_time=START + timedelta(night), trigger="scheduled")


def quarter(store: Path, length: int = QUARTER) -> None:
    with TemporaryDirectory() as folder:
        for number, rows in enumerate(_nights(length)):
            rows.to_parquet(file := Path(folder, f"night{number:04}.parquet"), index=False)
            benchlens.connect(store).ingest(file)
            file.unlink()


def year(store: Path) -> None:
    quarter(store, YEAR)


def plain_quarter(folder: Path) -> None:
    for number, rows in enumerate(_nights(QUARTER)):
        rows[PLAIN_COLUMNS].to_parquet(folder / f"{number}.parquet", index=False)


def night(folder: Path) -> None:
    """The one after the year."""
    rows = next(_nights(1)).assign(commit=f"night{YEAR:04}", run_time=START + timedelta(YEAR))
    rows.to_parquet(folder / "night.parquet", index=False)


def many_runs(folder: Path) -> None:
    """One benchmark that ran on each of 5,000 commits."""
    runs = pd.DataFrame({"run_time": pd.date_range(START, periods=5000, freq="h"), "latency": 10.0})
    runs.assign(commit=runs.index.map("c{}".format), model="model").to_csv(folder / "runs.csv", index=False)


def log(folder: Path) -> None:
    """100 MB of a harness's job, in which a tenth of the models fail."""
    chance = random.Random(0)
    with (folder / "job.log").open("w", encoding="utf-8") as file:
        for index in count():
            stamp = f"2026-01-05T03:{index % 60:02}:17.{chance.randrange(10**7):07}Z "
            file.writelines(f"{stamp}{line}\n" for line in _model_lines(index, chance))
            if file.tell() > 100e6:
                return


def _model_lines(index: int, chance: random.Random) -> Iterator[str]:
    if index % 60 == 0:  # set-up chatter is most of a real job's log
        yield from (f"  inflating: build/include/ATen/ops/operator_{one}_native.h" for one in range(3000))
        yield f"+ python benchmarks/dynamo/torchbench.py --performance --training --amp --output {index}.csv"
    yield from ("loading model: 0it [00:04, ?it/s]", f"cuda train model_{index % 60:<28} ")
    for _ in range(chance.randrange(12)):
        yield "W0105 03:10:17.120000 4711 torch/_inductor/utils.py:1250] [0/0] DeviceCopy in input program"
        yield f"AUTOTUNE mm({chance.randrange(4096)}x768, 768x3072)"
        yield from (f"  triton_mm_{one} {chance.random():.4f} ms 97.1% BLOCK_K=32" for one in range(10))
    if chance.random() < 0.1:
        yield "Traceback (most recent call last):"
        for depth in range(30):
            yield f'  File "/opt/site-packages/torch/nn/modules/module.py", line {1500 + depth}, in _call'
            yield "    return forward_call(*args, **kwargs)"
        yield from (chance.choice(ERRORS).format(n=chance.randrange(999)), "fail_to_run")
    else:
        yield from (
            f"running benchmark: {done}%|███   | [00:01<00:02, 14.20it/s]" for done in range(0, 101, 10)
        )
        yield f"{1 + chance.random():.3f}x"


def traces(folder: Path) -> None:
    """Two profiler traces of 35 MB: nested operators, their launches and their kernels."""
    for side in ("base", "head"):
        chance, events = random.Random(side), []
        for number in range(55_000):
            kind, now = chance.randrange(400), 7e12 + 40 * number
            for category, name, start, length in [
                ("cpu_op", f"aten::outer_{kind % 50}", 0, 30),
                ("cpu_op", f"aten::inner_{kind % 70}", 2, 20),
                ("cuda_runtime", "cudaLaunchKernel", 5, 6),
                ("kernel", f"triton_poi_fused_op{kind}_{number % 10}", 15, round(chance.uniform(2, 30), 3)),
            ]:
                place = {"pid": 0, "tid": 7} if category == "kernel" else {"pid": 4242, "tid": 4242}
                links = {"External id": number} | ({} if category == "cpu_op" else {"correlation": number})
                links |= {"stream": 7} if category == "kernel" else {}
                span = {"ph": "X", "cat": category, "name": name, "ts": now + start, "dur": length}
                events.append(span | place | {"args": links})
        step = {"cat": "user_annotation", "name": "ProfilerStep#1", "ts": 7e12 - 1, "dur": 40 * 55_001}
        trace = {
            "schemaVersion": 1,
            "distributedInfo": {"rank": 0},
            "traceEvents": [*events, events[0] | step],
        }
        (folder / side).mkdir()
        (folder / side / "trace.json").write_text(json.dumps(trace))


def torch_trace(folder: Path) -> None:
    """A run whose TORCH_TRACE log is real ones, repeated to 200 MB."""
    logs = sorted(Path(__file__).parents[2].glob("tests/explain/own-models/head/*/*.log.gz"))
    real = b"".join(gzip.decompress(one.read_bytes()) for one in logs)
    (folder / "dedicated_log_torch_trace_0.log").write_bytes(real * (200_000_000 // len(real)))
    (folder / "results.csv").write_text("model,latency(ms)\nmodel,20\n")


# A history of 200 benchmarks at 500 commits, in each tool's format. These return their files.

Files = Iterator[tuple[str, object]]


def _history() -> Iterator[tuple[str, datetime, dict[str, list[float]]]]:
    """Yield each commit, its time, and each benchmark's samples in seconds."""
    chance = random.Random(0)
    for index in range(500):
        levels = {f"attention[length_{one}]": 1e-6 * 10 ** (one % 7) for one in range(200)}
        samples = {name: [level * chance.gauss(1, 0.01) for _ in range(5)] for name, level in levels.items()}
        yield hashlib.sha1(b"%d" % index).hexdigest(), START + timedelta(hours=8 * index), samples


def pytest_benchmark(_: Path) -> Files:
    machine = {"python_implementation": "CPython", "python_version": "3.12.1", "cpu": {"brand_raw": "EPYC"}}
    for commit, time, samples in _history():
        rows = [
            {"fullname": f"test_attention.py::test_{name}", "stats": {"data": times, "median": median(times)}}
            for name, times in samples.items()
        ]
        git = {"id": commit, "time": time.isoformat(), "branch": "master"}
        yield f"{commit}.json", {"machine_info": machine, "commit_info": git, "benchmarks": rows}


def google_benchmark(_: Path) -> Files:
    for commit, time, samples in _history():
        rows = [
            {"name": name, "iterations": 9, "real_time": one, "cpu_time": 0.9 * one, "time_unit": "s"}
            for name, times in samples.items()
            for one in times
        ]
        yield f"{commit}.json", {"context": {"date": time.isoformat(), "num_cpus": 4}, "benchmarks": rows}


def asv(_: Path) -> Files:
    for commit, time, samples in _history():
        results = {f"Suite.time_{name}": [[median(times)], [], [times]] for name, times in samples.items()}
        facts = {"commit_hash": commit, "date": int(1e3 * time.timestamp()), "params": {"machine": "box"}}
        table = {"result_columns": ["result", "params", "samples"], "results": results}
        yield f"box/{commit[:8]}-py3.12.json", facts | table


def github_action(_: Path) -> Files:
    entries = []
    for commit, time, samples in _history():
        rows = [{"name": name, "value": 1 / times[0], "unit": "iter/sec"} for name, times in samples.items()]
        facts = {"commit": {"id": commit, "timestamp": time.isoformat()}, "date": int(1e3 * time.timestamp())}
        entries.append(facts | {"tool": "pytest", "benches": rows})
    yield "data.js", "window.BENCHMARK_DATA = " + json.dumps({"entries": {"CPU": entries}}, indent=2)


def pr_time(_: Path) -> Files:
    for commit, time, samples in _history():
        lines = (f"{name},instruction_count,{1e12 * times[0]:.0f}\n" for name, times in samples.items())
        yield f"{commit}/results.csv", "".join(lines)
        yield f"{commit}/run.json", {"commit": commit, "time": time.isoformat()}


def wide_table(_: Path) -> Files:
    lines = (
        f"{commit},{time.isoformat()},{name},{1e3 * times[0]:.4g} ms\n"
        for commit, time, samples in _history()
        for name, times in samples.items()
    )
    yield "results.csv", "commit,date,name,compile_time(s)\n" + "".join(lines)


if __name__ == "__main__":
    target = Path(sys.argv[2])
    for path, content in globals()[sys.argv[1]](target) or ():
        (target / path).parent.mkdir(exist_ok=True)
        (target / path).write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
