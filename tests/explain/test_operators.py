import gzip
import json

import pytest
from explain_kit import (
    STEM,
    explained,
    harness_trace,
    in_a_row,
    names,
    results_csv,
    run_files,
    span,
    trace,
    write,
)

from benchlens.errors import BenchlensError
from benchlens.readers.evidence import read_profile, traces

USUAL = {
    "aten::mm": (4, 5000),
    "aten::addmm": (10, 2000),
    "aten::relu": (10, 500),
    "aten::softmax": (2, 3000),
}
KERNELS = {
    "ampere_sgemm_128x64_nn": (8, 900),
    "triton_poi_fused_add_3": (4, 300),
    "triton_red_fused_sum_4": (2, 800),
}


@pytest.fixture
def between(bench, tmp_path):
    def explain(base, head):
        write(tmp_path, {"a.trace": base, "b.json.gz": gzip.compress(head.encode())})
        return bench.explain(tmp_path / "a.trace", tmp_path / "b.json.gz")

    return explain


def totals(tmp_path, text):
    summary = read_profile(write(tmp_path, {"t.json": text}) / "t.json")
    return {one.name: (one.calls, one.own_ms) for one in summary.operators}


@pytest.mark.parametrize(
    ("head", "name", "calls", "words"),
    [
        (USUAL | {"aten::addmm": (30, 2000)}, "aten::addmm", (10, 30), "called 3× as often"),
        (USUAL | {"aten::mm": (4, 11_000)}, "aten::mm", (4, 4), "rose 120% with the same calls"),
        (USUAL | {"aten::copy_": (6, 900)}, "aten::copy_", (0, 6), "is new"),
        (USUAL | {"aten::softmax": (0, 0)}, "aten::softmax", (2, 0), "is gone"),
    ],
)
def test_an_operator_that_changed_is_named(between, head, name, calls, words):
    explanation = between(harness_trace(USUAL), harness_trace(head))
    [operator] = explanation.series[0]["operators"]
    assert (operator["name"], operator["base_calls"], operator["head_calls"]) == (name, *calls)
    assert words in explanation.summary


@pytest.mark.parametrize(
    "head",
    [
        {name: (calls, each * 2) for name, (calls, each) in USUAL.items()},  # a slower machine
        USUAL | {"aten::mm": (4, 6800), "aten::relu": (10, 400)},
        USUAL | {"aten::view": (50, 2)},  # new, but it takes no time
    ],
)
def test_noise_blames_no_operator(between, head):
    explanation = between(harness_trace(USUAL), harness_trace(head))
    assert explanation.series[0]["operators"] == []
    assert explanation.summary == "No operator stands out from the noise."


def test_own_time_leaves_out_callees_but_not_other_threads_or_python_frames(tmp_path):
    events = [
        span("aten::addmm", 2000, 5000),
        span("aten::linear", 1000, 9000),
        span("model.py(3): forward", 7500, 2000, "python_function"),
        span("aten::mul", 1500, 4000, thread=2),
        {"ph": "i", "name": "[memory]", "ts": 1},
    ]
    assert totals(tmp_path, trace(events)) == {
        "aten::linear": (1, 4),
        "aten::addmm": (1, 5),
        "aten::mul": (1, 4),
    }


def test_only_the_compiled_run_counts_and_a_kernel_belongs_where_it_was_launched(tmp_path):
    events = [
        span("expected", 0, 1000, "user_annotation"),
        span("cudaLaunchKernel", 900, 10, "cuda_runtime", correlation=1),
        span("actual", 1000, 1000, "user_annotation"),
        span("cudaLaunchKernel", 1000, 1000, "cuda_runtime", correlation=2),
        span("eager_kernel", 1100, 500, "kernel", correlation=1),
        span("compiled_kernel", 2500, 500, "kernel", correlation=2),
        span("actual", 2500, 500, "gpu_user_annotation"),
    ]
    assert totals(tmp_path, trace(events)) == {
        "(outside operators)": (1, 1),
        "compiled_kernel": (1, 0.5),
    }


@pytest.mark.parametrize(
    ("written", "stable"),
    [
        ("triton_poi_fused_add_mul_17", "triton_poi_fused_add_mul"),
        ("triton_per_fused__softmax_2_0d1d2de3", "triton_per_fused__softmax"),
        ("triton_poi_fused_conv2d_0", "triton_poi_fused_conv2d"),
        ("triton_poi_fused_conv2d", "triton_poi_fused_conv2d"),
        ("graph_1_cpp_fused_relu_4", "cpp_fused_relu"),
        ("## Call CompiledFxGraph fx3a7b ##", "CompiledFxGraph"),
        ("Torch-Compiled Region: 3/1", "Torch-Compiled Region"),
        ("ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn"),
    ],
)
def test_generated_names_lose_their_numbers(tmp_path, written, stable):
    assert list(totals(tmp_path, trace([span(written, 0, 10)]))) == [stable]


def test_a_renumbered_kernel_that_got_slower_is_named_once_and_the_wait_for_it_is_not(between):
    def on_gpu(kernels, driver):
        length = sum(calls * each for calls, each in kernels.values())
        launches = in_a_row({name: (calls, 5) for name, (calls, _) in kernels.items()})
        waiting = span("cudaDeviceSynchronize", 100, length, "cuda_runtime")
        return trace([*launches, waiting, *in_a_row(kernels, category="kernel")], cuda_driver_version=driver)

    head = {
        "ampere_sgemm_128x64_nn": (8, 910),
        "triton_poi_fused_add_5": (4, 300),
        "triton_red_fused_sum_6": (2, 1200),
    }
    explanation = between(on_gpu(KERNELS, 12020), on_gpu(head, 13000))
    assert names(explanation.series[0]["operators"]) == ["triton_red_fused_sum"]
    assert explanation.environment == [{"name": "CUDA driver", "base": "12020", "head": "13000"}]


@pytest.mark.parametrize(("shapes", "kinds"), [([[8, 4], [4, 2]], []), ([[16, 4], [4, 2]], ["shape"])])
def test_an_out_argument_that_went_is_no_change_of_shape(between, shapes, kinds):
    def call(own, length):
        return trace([span("aten::mm", 0, length, **{"Input Dims": own, "Input type": ["float"] * len(own)})])

    [one] = between(call([[8, 4], [4, 2], [8, 2]], 1000), call(shapes, 3000)).series
    assert [cause["kind"] for cause in one["causes"]] == kinds


def test_a_trace_of_more_steps_is_not_more_calls(between):
    def steps(count):
        each = [
            [span(f"ProfilerStep#{n}", n * 60_000, 51_000), *in_a_row(USUAL, n * 60_000)]
            for n in range(count)
        ]
        return trace([event for step in each for event in step])

    assert between(steps(2), steps(5)).series[0]["operators"] == []


def test_a_bare_list_of_events_with_a_byte_order_mark_is_a_trace(bench, tmp_path):
    sides = {"a.json": USUAL, "b.json": USUAL | {"aten::größe": (3, 4000)}}
    write(
        tmp_path,
        {
            name: json.dumps(in_a_row(one), ensure_ascii=False).encode("utf-8-sig")
            for name, one in sides.items()
        },
    )
    assert names(bench.explain(tmp_path / "a.json", tmp_path / "b.json").series[0]["operators"]) == [
        "aten::größe"
    ]


def test_each_trace_goes_to_its_own_model_and_config(bench, tmp_path):
    other = STEM.replace("inductor", "inductor_no_cudagraphs")

    def side(slow):
        models = {"T5": {}, "hf_T5": {}, "org/hf_T5_large": {}}
        files = {f"{stem}_performance.csv": results_csv(models) for stem in (STEM, other)}
        for stem in (STEM, other):
            for model in models:
                operators = USUAL | {f"{model} on {stem}": (1, 9000)} if slow else USUAL
                files[f"profiler_traces/{stem}_{model.replace('/', '_')}_rank_0.json"] = harness_trace(
                    operators
                )
        return files

    series = explained(bench, tmp_path, side(False), side(True)).series
    assert len(series) == 6
    for one in series:
        assert names(one["operators"]) == [f"{one['model']} on {STEM.replace('inductor', one['backend'])}"]


def test_a_trace_that_could_be_of_two_configs_explains_neither(bench, tmp_path):
    def side(operators):
        files = run_files() | run_files(stem=STEM.replace("amp", "float32"))
        return files | {"traces/profile_m_rank_0.json": harness_trace(operators)}

    series = explained(bench, tmp_path, side(USUAL), side(USUAL | {"aten::new": (9, 9000)})).series
    assert [one["operators"] for one in series] == [[], []]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (harness_trace(USUAL)[:900], "damaged or cut short"),
        ("", "damaged or cut short"),
        (trace([span("expected", 0, 10), span("aten::mm", 1, 5)]), "no compiled one"),
        (trace([]), "no operator or kernel"),
        (trace([{"ph": "X", "name": "a", "ts": 0, "dur": "long"}]), "damaged"),
    ],
)
def test_a_broken_trace_is_named_and_costs_no_result(bench, tmp_path, content, reason):
    name = f"profiler_traces/{STEM}_m_rank_0.json"
    report = bench.ingest(write(tmp_path / "run", run_files() | {name: content}))
    assert [(file.name, reason in file.reason) for file in report.skipped] == [(name, True)]
    assert set(bench.results()["model"]) == {"m"}


def test_a_trace_past_the_limit_is_refused_by_name(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(traces, "MAX_TRACE_BYTES", 2**20)
    large = gzip.compress(trace(in_a_row({"aten::mm": (20_000, 5)})).encode())
    write(tmp_path, {"a.json": harness_trace(USUAL), "large.json.gz": large})
    with pytest.raises(BenchlensError, match=r"large\.json\.gz.*over the limit of 1 MB"):
        bench.explain(tmp_path / "a.json", tmp_path / "large.json.gz")
