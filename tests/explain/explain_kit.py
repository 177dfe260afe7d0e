"""Synthetic runs of the harness, with compile phases and traces."""

import json
from pathlib import Path

HARNESS = Path(__file__).parent / "harness"
ETDUMP, OWN_MODELS = HARNESS.with_name("etdump"), HARNESS.with_name("own-models")
STEM = "inductor_torchbench_amp_training_cuda"

# Each phase with its own seconds and the phases inside it.
TREE = (
    "_compile.compile_inner",
    [
        ("bytecode_tracing", []),
        (
            "OutputGraph.call_user_compiler",
            [
                (
                    "create_aot_dispatcher_function",
                    [
                        ("GraphLowering.run", []),
                        ("Scheduler.__init__", [("Scheduler.fused_nodes", [])]),
                        ("Scheduler.codegen", []),
                    ],
                )
            ],
        ),
    ],
)
OWN = {
    "_compile.compile_inner": 2.0,
    "bytecode_tracing": 4.0,
    "OutputGraph.call_user_compiler": 2.0,
    "create_aot_dispatcher_function": 5.0,
    "GraphLowering.run": 3.0,
    "Scheduler.__init__": 2.0,
    "Scheduler.fused_nodes": 1.0,
    "Scheduler.codegen": 4.0,
}


def phases(own=(), machine=1.0, tree=TREE):
    """Return inclusive times in the order in which the phases began, from these own times."""
    name, children = tree
    inner = [phases(own, machine, child) for child in children]
    total = (OWN | dict(own))[name] * machine + sum(next(iter(times.values())) for times in inner)
    return {name: total} | {phase: time for times in inner for phase, time in times.items()}


def inserted(times, name, seconds, after):
    """Return the times with one more phase, which began right after another."""
    items = list(times.items())
    items.insert(list(times).index(after) + 1, (name, seconds))
    return dict(items)


def phases_csv(by_model):
    """Write the file as the harness does: under the longest list of names, with short rows padded."""
    header = max(by_model.values(), key=len)
    lines = [",".join(["dev", "name", "batch_size", *header])]
    for model, times in by_model.items():
        cells = [f"{time:.6f}" for time in times.values()] + ["0"] * (len(header) - len(times))
        lines.append(",".join(["cuda", model, "4", *cells]))
    return "\n".join(lines) + "\n"


def results_csv(by_model):
    """`by_model` has each model's columns, where they differ from the usual ones."""
    usual = {"speedup": 2.0, "abs_latency": 10.0, "compilation_latency": 23.0}
    usual |= {"graph_breaks": 0, "cudagraph_skips": 0}
    lines = [",".join(["dev", "name", "batch_size", *usual])]
    lines += [
        ",".join(["cuda", model, "4", *map(str, (usual | own).values())]) for model, own in by_model.items()
    ]
    return "\n".join(lines) + "\n"


def span(name, start, length, category="cpu_op", thread=1, **arguments):
    place = {"pid": 0 if category == "kernel" else 100, "tid": thread}
    return {"ph": "X", "cat": category, "name": name, **place, "ts": start, "dur": length, "args": arguments}


def in_a_row(operators, start=0, category="cpu_op"):
    """Return events for {name: (calls, microseconds each)}, one after the other."""
    events = []
    for name, (calls, length) in operators.items():
        for _ in range(calls):
            events.append(span(name, start, length, category))
            start += length
    return events


def trace(events, **top):
    return json.dumps({"schemaVersion": 1, **top, "traceEvents": events})


def harness_trace(operators, category="cpu_op"):
    """An eager run, which must be left out, and then these operators as the compiled run."""
    eager = [span("expected", 0, 9000, "user_annotation"), span("aten::eager_only", 10, 8000)]
    length = sum(calls * each for calls, each in operators.values())
    return trace(
        [*eager, span("actual", 10_000, length, "user_annotation"), *in_a_row(operators, 10_000, category)]
    )


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def run_files(times=None, operators=None, stem=STEM, **columns):
    """Return the files of a run of one model, `m`. Its compile time is that of its outermost phase."""
    if times:
        columns = {"compilation_latency": next(iter(times.values()))} | columns
    files = {f"{stem}_performance.csv": results_csv({"m": columns})}
    if times:
        files[f"{stem}_performance_compilation_metrics.csv"] = phases_csv({"m": times})
    if operators:
        files[f"profiler_traces/{stem}_m_rank_0.json"] = harness_trace(operators)
    return files


def explained(bench, tmp_path, base, head, **filters):
    return bench.explain(write(tmp_path / "base", base), write(tmp_path / "head", head), **filters)


def causes(series):
    return [(cause["kind"], cause["where"]) for cause in series["causes"]]


def names(entries):
    return [entry["name"] for entry in entries]
