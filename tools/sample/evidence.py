"""What says why: the environment of each run, and the compile phases, traces and logs around the stories."""

import json
from typing import NamedTuple

from sample import stories
from sample.files import Files, gzipped, text
from sample.measure import Result
from sample.nights import Run, nightly, seeded
from sample.suites import Config


class Phase(NamedTuple):
    name: str
    depth: int
    share: float  # of the compile time, outside the phases below it


class Kernel(NamedTuple):
    name: str
    calls: int
    share: float  # of the latency before the story began


_SLOW_PHASE = "Scheduler.fused_nodes"
_PHASES = [
    Phase("_compile.compile_inner", 0, 0.01),
    Phase("bytecode_tracing", 1, 0.11),
    Phase("OutputGraph.call_user_compiler", 1, 0.02),
    Phase("create_aot_dispatcher_function", 2, 0.17),
    Phase("compile_fx.<locals>.fw_compiler_base", 3, 0.02),
    Phase("_recursive_post_grad_passes", 4, 0.06),
    Phase("GraphLowering.run", 4, 0.11),
    Phase("GraphLowering.compile_to_module", 4, 0.24),
    Phase("Scheduler.__init__", 5, 0.06),
    Phase(_SLOW_PHASE, 6, 0.05),
    Phase("Scheduler.codegen", 5, 0.12),
]

_GEMM = Kernel("sm90_xmma_gemm_bf16bf16_bf16f32", 24, 0.52)
_COMMON = [Kernel("triton_per_fused_add_native_layer_norm", 8, 0.12), Kernel("triton_poi_fused_gelu", 4, 0.1)]
_CONVOLUTION = Kernel("sm90_xmma_fprop_implicit_gemm_bf16", 18, 0.66)
_BATCH_NORM = Kernel("triton_poi_fused__native_batch_norm_legit_no_training_relu", 16, 0.26)
_TRANSPOSE = Kernel("cudnn::engines_precompiled::nchwToNhwcKernel", 2, 0.01)
_SOFTMAX = Kernel("triton_red_fused__softmax_add", 6, 0.18)
# The kernels of one iteration before each story, and during it.
_KERNELS = {
    stories.REGRESSION: (
        [_GEMM, *_COMMON, Kernel("pytorch_flash::flash_fwd_kernel", 4, 0.16)],
        [_GEMM._replace(calls=32, share=0.63), *_COMMON, Kernel("triton_per_fused__softmax_div", 4, 0.27)],
    ),
    stories.NEW_REGRESSION: (
        [_CONVOLUTION, _BATCH_NORM, _TRANSPOSE],
        [_CONVOLUTION, _BATCH_NORM, _TRANSPOSE._replace(calls=20, share=0.1)],
    ),
    stories.BRANCH_REGRESSION: (
        [_GEMM, *_COMMON, _SOFTMAX],
        [_GEMM, *_COMMON, _SOFTMAX, Kernel("triton_red_fused_any_isinf", 4, 0.06)],
    ),
}


def environment(run: Run) -> dict[str, str]:
    return {"driver": stories.DRIVERS[run.night >= stories.DRIVER_NIGHT], "cuda": "12.8"}


def phases(config: Config, run: Run, results: list[Result]) -> Files:
    """Return the compile phases of the slow branch, and of the night that it left main."""
    story, branch = stories.SLOW_FUSION, stories.FUSION_RUN
    covered = any(story.covers(result.model.name, config) for result in results)
    if not covered or run not in (branch, nightly("inductor", branch.night)):
        return {}
    lines = [",".join(["dev", "name", "batch_size", *(phase.name for phase in _PHASES)])]
    for result in results:
        factor = story.factor if run == branch else 1.0
        usual, random = result.compile_time / factor, seeded(result.model.name, run.id)
        own = [
            usual
            * (
                phase.share * random.lognormvariate(0, 0.03)
                + (factor - 1 if phase.name == _SLOW_PHASE else 0)
            )
            for phase in _PHASES
        ]
        cells = [f"{_with_children(own, place):.6f}" for place in range(len(_PHASES))]
        lines.append(",".join([config.torch_device, result.model.name, str(result.model.batch_size), *cells]))
    return {f"{config.stem('performance')}_compilation_metrics.csv": text(lines)}


def traces(config: Config, run: Run, results: list[Result]) -> Files:
    """Return the traces of a story's models on its first bad run, and on the night before."""
    files: Files = {}
    for story, kernels in _KERNELS.items():
        if story is stories.BRANCH_REGRESSION:
            runs = [nightly("inductor", stories.BRANCH_RUN.night), stories.BRANCH_RUN]
        else:
            runs = [nightly("inductor", story.nights[0] - 1), nightly("inductor", story.nights[0])]
        for result in results:
            if run in runs and story.covers(result.model.name, config):
                side = runs.index(run)
                usual_ms = result.latency / story.factor**side
                name = f"{'_'.join(config)}_{result.model.name}"
                breaks = run == stories.BRANCH_RUN
                trace = _trace(kernels[side], usual_ms, result, run, idle_share=0.19 * breaks)
                files[f"profiler_traces/{name}_rank_0.json.gz"] = gzipped(trace)
                if story is stories.BRANCH_REGRESSION:
                    files[f"torch_trace/{name}/dedicated_log_torch_trace_0.log"] = _torch_trace(breaks)
    return files


def inspector_table(latency_ms: float, *, lost: bool) -> bytes:
    """Write the Inspector's table of a run in which the average pooling is delegated, or has been lost."""
    outside = latency_ms * (1 - 1 / stories.PHONE_REGRESSION.factor) * lost
    inside = 0.99 * latency_ms - outside
    rows = [
        ("Convolution (NHWC, F32) IGEMM #1", 0.95 * inside, True),
        ("native_call_avg_pool2d.out", outside, False)
        if lost
        else ("Average Pooling #1", 0.01 * inside, True),
        ("DELEGATE_CALL", inside, False),
        ("Method::execute", latency_ms, False),
    ]
    lines = ["event_block_name\tevent_name\tp50 (ms)\top_types\tis_delegated_op\tdelegate_backend_name"]
    for name, ms, in_delegate in rows:
        operators = ["aten.convolution.default", *["aten.avg_pool2d.default"] * (not lost)]
        own = f"{operators}\tFalse\tXnnpackBackend" if name == "DELEGATE_CALL" else f"[]\t{in_delegate}\t"
        lines.append(f"Execute\t{name}\t{ms:.3f}\t{own}")
    return text(lines)


def _torch_trace(breaks: bool) -> bytes:
    """Write the few records of a TORCH_TRACE log that tell of a graph break."""
    start, file = "V1218 17:02:11.000000 4242 torch/_dynamo/utils.py:1] ", "/workspace/modeling_t5.py"
    lines = [
        start + json.dumps({"artifact": {"name": "dynamo_graph_break_reason"}, "has_payload": "0"}),
        f"\tGraph break in user code at {file}:712",
        "\tGraph Break Reason: Data-dependent branching",
        "\t  Explanation: Synthetic. The branch depends on the value of a tensor.",
        "\t  Hint: Clamp always, or use torch.where, so that the code does not branch.",
        f'\t  File "{file}", line 712, in forward',
        "\t    if torch.isinf(hidden_states).any():",
    ] * breaks
    metrics = {"co_name": "forward", "co_filename": file, "pytorch_version": "2.13.0"}
    return text([*lines, start + json.dumps({"compilation_metrics": metrics})])


def _with_children(own: list[float], place: int) -> float:
    end = place + 1
    while end < len(_PHASES) and _PHASES[end].depth > _PHASES[place].depth:
        end += 1
    return sum(own[place:end])


def _trace(kernels: list[Kernel], usual_ms: float, result: Result, run: Run, idle_share: float) -> bytes:
    """Write a CUDA graph's replay as Kineto does: one launch on the host, and its kernels on the GPU."""
    random, events = seeded(result.model.name, run.id), []

    def span(category: str, name: str, start: float, length: float) -> None:
        on_gpu = category == "kernel"
        place = {"pid": 0, "tid": 7} if on_gpu else {"pid": 4242, "tid": 4242}
        times = {"ts": round(start, 1), "dur": round(length, 1)}
        linked = {"args": {"correlation": 1}} if on_gpu or name == "cudaGraphLaunch" else {}
        events.append({"ph": "X", "cat": category, "name": name, **place, **times, **linked})

    eager_end = result.latency * result.speedup * 1000
    span("user_annotation", "expected", 0, eager_end)
    now = eager_end + 100
    for kernel in kernels:
        # Inductor numbers its kernels anew in each compilation.
        name = f"{kernel.name}_{random.randrange(40)}" if kernel.name.startswith("triton") else kernel.name
        for _ in range(kernel.calls):
            length = 1000 * usual_ms * kernel.share / kernel.calls * random.lognormvariate(0, 0.02)
            span("kernel", name, now, length)
            now += length + 2
    now += 1000 * usual_ms * idle_share  # Python runs between the graphs
    span("user_annotation", "actual", eager_end + 10, now - eager_end)
    span("cuda_runtime", "cudaGraphLaunch", eager_end + 40, 50)
    span("cuda_runtime", "cudaDeviceSynchronize", eager_end + 100, now - eager_end - 100)
    return json.dumps({"schemaVersion": 1, "synthetic": True, "traceEvents": events}).encode()
