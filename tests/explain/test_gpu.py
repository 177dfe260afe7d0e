"""Time and causes on a GPU. All traces here are synthetic, in Kineto's format."""

import itertools
import json

import pytest
from explain_kit import causes, names, span, trace, write

from benchlens.explain import waterfalls

GEMM, FLASH = (
    ("aten::mm", "sm90_gemm_128x128", 400),
    ("aten::_flash_attention_forward", "flash_fwd_kernel", 100),
)
FUSED = ("triton_poi_fused_add_relu_1", "triton_poi_fused_add_relu_1", 100)
ELEMENTWISE = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::{}<float>, std::array<char*, 2ul> >(int)"
)


def step(work, *, graph=False, gap=0, waits=0, runtime="cuda", start=0):
    """One step that launches each (operator, kernel, microseconds) in turn, with `gap` between kernels."""
    events, now, numbers = [], start + 100, itertools.count(start + 100)
    if graph:
        events.append(span(f"{runtime}GraphLaunch", start + 1, 50, "cuda_runtime", correlation=start + 100))
    for operator, kernel, length in work:
        number = start + 100 if graph else next(numbers)
        if not graph:
            events.append(span(operator, now - 20, 10))
            events.append(span(f"{runtime}LaunchKernel", now - 18, 5, "cuda_runtime", correlation=number))
        events.append(span(kernel, now, length, "kernel", correlation=number))
        now += length + gap
    for _ in range(waits):
        wait = "cudaStreamSynchronize" if runtime == "cuda" else "hipMemcpyWithStream"
        events += [span("aten::_local_scalar_dense", now, 300), span(wait, now + 1, 298, "cuda_runtime")]
        now += 300
    return [span("ProfilerStep#1", start, now - start, "user_annotation"), *events]


@pytest.fixture
def between(bench, tmp_path):
    def explain(base, head):
        write(tmp_path, {"a.json": trace(base), "b.json": trace(head)})
        return bench.explain(tmp_path / "a.json", tmp_path / "b.json")

    return explain


def parts(explanation, side="head_ms"):
    return {part["name"]: part[side] for part in explanation.series[0]["time"]}


@pytest.mark.parametrize(
    ("base", "head", "cause"),
    [
        (
            step([GEMM, FLASH]),
            step([GEMM, ("aten::bmm", "gemm", 150), ("aten::_softmax", "softmax_warp_forward", 150)]),
            ("attention", "aten::_flash_attention_forward"),
        ),
        (
            step([GEMM, FUSED]),
            step(
                [GEMM, *((name, name, 90) for name in ("triton_poi_fused_add_1", "triton_poi_fused_relu_2"))]
            ),
            ("fusion", "triton_poi_fused_add"),
        ),
        (
            step([GEMM, FUSED]),
            step([GEMM, ("aten::add", "add_kernel", 90), ("aten::relu", "relu_kernel", 90)]),
            ("fusion", "triton_poi_fused_add_relu"),
        ),
        (step([GEMM, FUSED], graph=True), step([GEMM, FUSED], gap=90), ("cuda_graphs", "cudaGraphLaunch")),
        (
            step([GEMM], graph=True, runtime="hip"),
            step([GEMM], gap=90, runtime="hip"),
            ("cuda_graphs", "hipGraphLaunch"),
        ),
        (step([GEMM]), step([GEMM], waits=1), ("synchronization", "aten::_local_scalar_dense")),
        (
            step([GEMM]),
            step([GEMM], waits=1, runtime="hip"),
            ("synchronization", "aten::_local_scalar_dense"),
        ),
    ],
)
def test_each_rule_names_its_cause(between, base, head, cause):
    [one] = between(base, head).series
    assert causes(one) == [cause]
    assert one["summary"].startswith(one["causes"][0]["text"])


@pytest.mark.parametrize(
    "head",
    [
        step([("aten::mm", "Cijk_Alik_MT64x32", 400), FUSED], runtime="hip"),
        step([GEMM, ("triton_poi_fused_add_relu_view_7", "triton_poi_fused_add_relu_view_7", 101)]),
        step([GEMM, FUSED], graph=True),
        [*step([GEMM, FUSED]), *step([GEMM, FUSED], start=1000)],
        [
            *step([GEMM, FUSED]),
            span("ProfilerStep#2", 700, 50),
            span("cudaDeviceSynchronize", 701, 9, "cuda_runtime"),
        ],
    ],
    ids=["other kernel", "renamed", "replayed", "more steps", "empty last step"],
)
def test_the_same_work_is_no_news(between, head):
    explanation = between(step([GEMM, FUSED]), head)
    assert explanation.summary == "No operator stands out from the noise."
    assert sum(parts(explanation).values()) == pytest.approx(0.6, abs=0.002)


def test_overlap_is_counted_once_and_earlier_kernels_are_not_the_steps(between):
    work = [
        ("gemm", 100, 400, "kernel"),
        ("gemm", 300, 300, "kernel"),
        ("ncclDevKernel_AllReduce", 500, 200, "kernel"),
        ("Memcpy HtoD", 650, 100, "gpu_memcpy"),
    ]
    events = [
        span("ProfilerStep#1", 0, 1000, "user_annotation"),
        span("earlier", 0, 90, "kernel", correlation=1),
    ]
    for number, one in enumerate(work, 5):
        events += [span(*one, thread=number, correlation=number)]
        events += [span("cudaLaunchKernel", number, 1, "cuda_runtime", correlation=number)]
    assert parts(between(events, events)) == {
        "compute": 0.5,
        "communication": 0.1,
        "copy": 0.05,
        "idle": 0.35,
    }


def test_a_host_that_waits_in_a_copy_is_not_working(between):
    def side(length):
        copy = [span("aten::copy_", 95, length + 5), span("cudaMemcpyAsync", 96, length, "cuda_runtime")]
        return [*step([("aten::mm", "gemm", length)]), *copy]

    explanation = between(side(4000), side(8000))
    assert names(explanation.series[0]["operators"]) == ["aten::mm"]
    assert explanation.summary.startswith("Traced time rose 98%: aten::mm rose 100%")


def test_a_gpu_that_only_idles_longer_is_told(between):
    summary = between(step([GEMM]), step([GEMM], gap=100)).summary
    assert summary == "Traced time rose 20%: the GPU's idle time rose 100% (0.100 ms → 0.200 ms)."


def test_kernels_lie_beneath_their_operator_with_distinct_labels_that_can_be_copied(between):
    functors = ["AddFunctor", "MulFunctor"]
    base, head = (step([("aten::add", ELEMENTWISE.format(one), ms) for one in functors]) for ms in (100, 300))
    [operator] = between(base, head).series[0]["operators"]
    assert names(operator["kernels"]) == [ELEMENTWISE.format(one) for one in functors]
    assert [one["label"] for one in operator["kernels"]] == [
        f"at::native::vectorized_elementwise_kernel [{one}]" for one in functors
    ]
    base, head = (step([("", ELEMENTWISE.format("Add"), ms)], graph=True) for ms in (100, 300))
    markdown = between(base, head).to_markdown()
    assert ("`at::native::vectorized_elementwise_kernel`" in markdown, "\u2060" in markdown) == (True, False)


def test_the_keys_of_a_trace_may_come_in_any_order(bench, tmp_path):
    for name, length in [("a", 400), ("b", 800)]:
        document = {
            "metadata": {"notes": ["x" * 99] * 300},
            "traceEvents": step([("aten::mm", "gemm", length)]),
        }
        write(tmp_path, {f"{name}.json": json.dumps(document)})
    assert names(bench.explain(tmp_path / "a.json", tmp_path / "b.json").series[0]["operators"]) == [
        "aten::mm"
    ]


def test_the_waterfall_leads_from_base_to_head(between):
    head = step(
        [("aten::mm", "gemm", 800), ("triton_poi_fused_add_relu", "triton_poi_fused_add_relu", 101)], gap=50
    )
    [steps] = waterfalls(between(step([GEMM, FUSED, FLASH]), head).findings[0]).values()
    assert [(one.label, one.figure) for one in steps] == [
        ("base", "0.700 ms"),
        ("aten::mm", "+0.400 ms"),
        ("the GPU's idle time", "+0.100 ms"),
        ("aten::_flash_attention_forward", "−0.100 ms"),
        ("everything else", "+0.00100 ms"),
        ("head", "1.10 ms"),
    ]
    assert [one.start for one in steps[1:-1]] == pytest.approx([one.end for one in steps[:-2]])
