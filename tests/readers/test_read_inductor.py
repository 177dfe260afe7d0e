import json

import pytest
from reader_kit import ACCURACY, ONE_MODEL, PERFORMANCE, cells, load, outcomes, skipped, values

from benchlens.readers import config_from_name

WIDE = "dev,name,batch_size,speedup,abs_latency,compilation_latency,dynamo_peak_mem,graph_breaks\n"
COUNTED = "dev,name,batch_size,accuracy,graph_breaks,compilation_latency\n"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "inductor_with_cudagraphs_timm_models_bfloat16_inference_cuda_h100_performance.csv",
            "inductor_with_cudagraphs timm_models bfloat16 inference cuda_h100 cuda",
        ),
        (
            "/x/inductor_batch_invariant_accuracy_timm_amp_bf16_training_cpu_x86_accuracy.csv",
            "inductor_batch_invariant_accuracy timm_models amp_bf16 training cpu_x86 cpu",
        ),
        (
            "inductor-huggingface-amp_fp16-training-xpu-accuracy.csv",
            "inductor huggingface amp_fp16 training xpu xpu",
        ),
        (
            "aot_eager_toy_models_float32_inference_cpu_performance.csv",
            "aot_eager toy_models float32 inference cpu cpu",
        ),
        ("eager_torchbench_float32_training_cuda.csv", "eager torchbench float32 training cuda cuda"),
        ("training_torchbench.csv", "torchbench training"),
        ("hf_inference.csv", "huggingface inference"),
        ("speedup_aot_eager.csv", "aot_eager"),
        ("accuracy_None.csv", ""),
        ("try3.csv", ""),
    ],
)
def test_a_name_gives_its_config(name, expected):
    config = config_from_name(name)
    order = ["backend", "suite", "dtype", "mode", "device", "platform"]
    assert [config[column] for column in order if column in config] == expected.split()


def test_a_healthy_line_gives_what_was_measured(tmp_path):
    reading = load(tmp_path, {PERFORMANCE: WIDE + "cuda,resnet50,32,2.0,10.0,-0.5,0.0,0\n"})
    assert cells(reading, "metric", "value", "unit") == [
        ("speedup", 2.0, ""),
        ("abs_latency", 10.0, "ms"),
        ("compilation_latency", -0.5, "s"),
        ("graph_breaks", 0.0, ""),
        ("eager_latency", 20.0, "ms"),
    ]


@pytest.mark.parametrize(
    ("line", "detail"),
    [("0,0.0000", ""), ("0,0.000000,0.000000,0,0,0", ""), ("0,infra_error", "infra_error")],
)
def test_a_placeholder_is_one_failed_row_without_a_value(tmp_path, line, detail):
    reading = load(tmp_path, {PERFORMANCE: f"{WIDE}cuda,moco,{line}\n"})
    assert cells(reading, "metric", "value", "status", "stage", "detail", "batch_size") == [
        ("speedup", None, "failed", "performance", detail, None)
    ]


def test_real_measurements_beside_a_zero_speedup_are_kept(tmp_path):
    reading = load(tmp_path, {PERFORMANCE: WIDE + "cuda,moco,4,0.0,0.0,61.5,0,0\n"})
    assert values(reading) == {"speedup": None, "compilation_latency": 61.5}


@pytest.mark.parametrize(
    ("word", "status", "stage"),
    [
        ("pass", "ok", ""),
        ("pass_due_to_skip", "ok", ""),
        ("eager_two_runs_differ", "ok", ""),
        ("model_fail_to_load", "failed", "eager"),
        ("eager_2nd_run_OOM", "failed", "eager"),
        ("fail_accuracy", "failed", "accuracy"),
        ("0.0000", "failed", "accuracy"),
    ],
)
def test_an_accuracy_word_gives_the_status(tmp_path, word, status, stage):
    reading = load(tmp_path, {ACCURACY: f"dev,name,batch_size,accuracy\ncuda,m,4,{word}\n"})
    assert cells(reading, "metric", "value", "status", "stage", "detail") == [
        ("accuracy", None, status, stage, word)
    ]


def test_accuracy_files_give_counters_only_without_a_performance_file(tmp_path):
    accuracy = {ACCURACY: COUNTED + "cuda,resnet50,4,pass,3,99.0\n"}
    assert values(load(tmp_path, accuracy)) == {"accuracy": None, "graph_breaks": 3}
    assert values(load(tmp_path, {PERFORMANCE: ONE_MODEL})) == {"accuracy": None, "speedup": 1.5}


def test_repeated_lines_are_samples_and_tags_are_series(tmp_path):
    text = "dev,name,batch_size,tag,speedup\ncuda,m,1,a,1.0\ncuda,m,1,b,2.0\ncuda,m,1,a,3.0\n"
    assert cells(load(tmp_path, {PERFORMANCE: text}), "params", "value") == [
        ('{"tag":"a"}', 2),
        ('{"tag":"b"}', 2),
    ]


def test_seven_fields_need_no_header(tmp_path):
    reading = load(tmp_path, {PERFORMANCE: "\ncuda,moco,0,0.0000\ncuda,m,8,2.0,5.0,30.0,0.9\n"})
    assert values(reading) == {
        "speedup": 2,
        "abs_latency": 5,
        "compilation_latency": 30,
        "compression_ratio": 0.9,
        "eager_latency": 10,
    }


def test_six_fields_are_named_by_a_sibling_or_not_at_all(tmp_path):
    alone = load(tmp_path, {PERFORMANCE: "\ncuda,m,8,2.0,30.0,0.9\n"})
    assert values(alone) == {"speedup": 2}
    assert any("no header" in sentence for sentence in alone.assumptions)
    sibling = "dev,name,batch_size,speedup,compilation_latency,compression_ratio\n"
    both = load(tmp_path, {"eager_torchbench_amp_training_cuda_performance.csv": sibling})
    assert values(both) == {"speedup": 2, "compilation_latency": 30, "compression_ratio": 0.9}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cuda,bad,8,1.2.3,1,1,1,0\n", "'1.2.3' is not a number"),
        ("cuda,bad,8,1,5,1,1,1,0\n", "9 fields"),
        ("cuda,bad,8,,1,1,1,0\n", "speedup is empty"),
        ("cuda,bad,8,1.2", "cut short"),
        ("cuda,,8,1.5,1,1,1,0\n", "no model"),
    ],
)
def test_a_bad_line_is_named_and_the_rest_loads(tmp_path, line, cause):
    reading = load(tmp_path, {PERFORMANCE: WIDE + "cuda,good,8,2,1,1,1,0\n" + line})
    [(number, reason)] = skipped(reading)
    assert (number, set(cells(reading, "model"))) == (3, {("good",)})
    assert cause in reason


def test_shards_joined_with_cat_are_read(tmp_path):
    reading = load(
        tmp_path, {PERFORMANCE: ONE_MODEL + "dev,name,batch_size,speedup,abs_latency\ncuda,b,1,2,3\n"}
    )
    assert (skipped(reading), cells(reading, "model", "value")[1:3]) == ([], [("b", 2), ("b", 3)])


def test_any_name_works_and_options_give_the_config(tmp_path):
    assert cells(load(tmp_path, {"try3.csv": ONE_MODEL}), "backend", "device") == [("inductor", "cuda")]
    reading = load(tmp_path, {}, series={"backend": "mine", "device": "rocm_mi300"})
    assert cells(reading, "backend", "platform") == [("mine", "rocm")]


def test_freely_named_files_with_the_same_models_stay_apart(tmp_path):
    assert cells(load(tmp_path, {"a.csv": ONE_MODEL, "b.csv": ONE_MODEL}), "backend") == [("a",), ("b",)]


def test_a_second_download_of_a_freely_named_file_is_no_backend(tmp_path):
    assert set(cells(load(tmp_path, {"a.csv": ONE_MODEL, "a (1).csv": ONE_MODEL}), "backend")) == {
        ("inductor",)
    }


def test_neighbours_are_not_results(tmp_path):
    neighbours = {
        "x_stats.csv": "dev,name,batch_size,total_aot_graphs,ok_aot_graphs\ncuda,m,1,3,3\n",
        "x_graph_breaks.csv": "model,reason,user_stack\nm,r,s\n",
        "geomean.csv": ",Compiler,torchbench\n0,inductor,1.59x\n",
        "lookup.csv": "103,performance,amp,day_103\n",
        "expected.csv": "name,accuracy,graph_breaks\n\nm,pass,0\n",
        "sorted_x.csv": ONE_MODEL,
        "plot.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    }
    assert outcomes(load(tmp_path, neighbours)) == dict.fromkeys(neighbours, "not_results")


def twin(model, columns):
    for name, value in columns.items():
        listed = {"benchmark_values": [value]}
        record = {
            "benchmark": {"name": "TorchInductor", "extra_info": {"device": "cuda", "batch_size": 32}},
            "model": {"name": model, "backend": "inductor"},
            "metric": {"name": name, **({"extra_info": listed} if isinstance(value, str) else listed)},
        }
        yield json.dumps(record) + "\n"


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        (PERFORMANCE, {"speedup": 1.5, "abs_latency": 2.0, "dynamo_peak_mem": 0.0, "graph_breaks": 0}),
        (PERFORMANCE, {"speedup": 0.0, "abs_latency": 0.0}),
        (ACCURACY, {"accuracy": "fail_accuracy", "graph_breaks": 2, "compilation_latency": 9.0}),
    ],
)
def test_a_json_twin_equals_its_csv_and_counts_once(tmp_path, name, columns):
    sheet = f"dev,name,batch_size,{','.join(columns)}\ncuda,m,32,{','.join(map(str, columns.values()))}\n"
    json_name = name.replace(".csv", ".json")
    alone = load(tmp_path, {json_name: "".join(twin("m", columns))}, time="2024-01-01")
    both = load(tmp_path, {name: sheet}, time="2024-01-01")
    assert outcomes(both) == {name: "read", json_name: "not_results"}
    assert alone.rows.drop_columns("source") == both.rows.drop_columns("source")


def test_a_new_column_is_named_and_read_if_it_holds_numbers(tmp_path):
    text = "dev,name,batch_size,speedup,kernel_count,host\ncuda,m,8,1.5,0,alpha\n"
    reading = load(tmp_path, {PERFORMANCE: text}, commit="c", time="2024-01-01")
    assert values(reading) == {"speedup": 1.5, "kernel_count": 0}
    assert [words.split("'")[1] for words in reading.assumptions] == ["kernel_count", "host"]
