"""Small builders for test inputs and mocks. All of their data is synthetic."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import ThreadingHTTPServer
from threading import Thread

import pandas as pd

START = datetime(2026, 1, 1, tzinfo=UTC)
PERFORMANCE = "inductor_torchbench_amp_training_cuda_performance.csv"
ACCURACY = "inductor_torchbench_amp_training_cuda_accuracy.csv"


def write_run(folder, files, **facts):
    """Write a run folder from {file name: text or JSON value}, with a run.json if facts are given."""
    for name, content in {**files, **({"run.json": facts} if facts else {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def performance_csv(**speedups):
    """Eager takes 100 ms throughout, and a speedup of 0 is the harness's placeholder."""
    lines = [
        f"cuda,{model},8,{speedup},{100 / speedup},30,0.9" if speedup else f"cuda,{model},0,0.0000"
        for model, speedup in speedups.items()
    ]
    return "\n".join(
        ["dev,name,batch_size,speedup,abs_latency,compilation_latency,compression_ratio", *lines, ""]
    )


def accuracy_csv(**words):
    return "\n".join(
        ["dev,name,batch_size,accuracy", *(f"cuda,{model},4,{word}" for model, word in words.items()), ""]
    )


def day(number):
    return (START + timedelta(days=number)).isoformat()


def add_night(bench, root, number, files, **facts):
    """Ingest one run as commit c<number>, on that day."""
    facts = {"commit": f"c{number}", "time": day(number)} | facts
    folder = root / f"night{number}-{facts.get('run_id', '')}"
    return bench.ingest(write_run(folder, files, **facts))


def add_series(bench, root, series, metric="abs_latency", **columns):
    """Ingest {model: values}, one value a day as commits c0, c1, ... None is a gap; "failed" a failure."""
    rows = [
        {"commit": f"c{number}", "run_time": day(number), "model": model, "metric": metric}
        | ({"value": None, "status": "failed"} if value == "failed" else {"value": value, "status": "ok"})
        | columns
        for model, values in series.items()
        for number, value in enumerate(values)
        if value is not None
    ]
    path = root / f"series{len(list(root.glob('series*')))}.csv"
    pd.DataFrame(rows).to_csv(path, index=False)
    return bench.ingest(path)


def phone(model, device="Samsung Galaxy S22 5G", os="Android 13", backend="xnnpack_q8", **metrics):
    """Return v3 records of one model on one phone; the default is a latency of 10 ms."""
    app = "IOS_APP" if os.startswith("iOS") else "ANDROID_APP"
    return [
        {
            "benchmark": {"name": "ExecuTorch", "mode": "inference", "extra_info": {"app_type": app}},
            "model": {"name": model, "backend": backend},
            "metric": {"name": name, "benchmark_values": value if isinstance(value, list) else [value]},
            "runners": [{"name": device, "type": os}],
        }
        for name, value in (metrics or {"avg_inference_latency(ms)": 10.0}).items()
    ]


def phone_failure(model, device, os, backend="xnnpack_q8", private=False):
    """An `os` without a version makes it the failure of a whole job, and `device` its pool."""
    [record] = phone(model, device, os, backend, FAILURE_REPORT=0)
    record["benchmark"]["extra_info"] |= {
        "failure_type": "DEVICE_JOB" if " " in os else "GIT_JOB",
        "job_report": json.dumps({"is_private_instance": private}),
    }
    return [record]


def plan(*models, pool="samsung_galaxy_s22", backend="xnnpack_q8"):
    return {"include": [{"model": model, "config": backend, "device_name": pool} for model in models]}


@contextmanager
def mock_server(handler):
    """Answer with `handler` on a free loopback port until the block ends."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
