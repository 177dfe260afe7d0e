import pytest
from log_kit import LAUNCH, STEP, A, read

from benchlens.logs import reconstruct_command
from benchlens.table import Stage

INDUCTOR = {"project": "inductor", "suite": "torchbench", "model": "m", "backend": "inductor_no_cudagraphs"}
INDUCTOR |= {"dtype": "amp", "mode": "training", "device": "cuda_h100"}
HUB = "Qwen/Qwen3-0.6B"


def test_the_launch_command_reruns_one_model():
    launch = "+ python benchmarks/dynamo/torchbench.py --accuracy --amp -dcuda -x c --tag '$(id);'"
    [section] = read("+ TORCH_X=1", f"{launch} --partition-id 0 --output=/r/o.csv", A, "pass").sections
    expected = "TORCH_X=1 python benchmarks/dynamo/torchbench.py --accuracy --amp -dcuda --tag '$(id);'"
    assert (section.command, section.output) == (f"{expected} --only a", "o.csv")
    assert section.config == {"suite": "torchbench", "dtype": "amp", "device": "cuda", "mode": "inference"}


@pytest.mark.parametrize(
    "rest", ["; echo done", ";echo", "&& ls", "|tee x", " 2>&1 | tee x", ">x", " # again"]
)
def test_what_follows_the_command_is_no_argument(rest):
    [section] = read(LAUNCH + rest, A, "1.2x").sections
    assert section.command == f"{LAUNCH[2:]} --only a"


@pytest.mark.parametrize("rest", [" \\", " --tag 'cut", " --threads $N"])
def test_an_incomplete_line_gives_no_command(rest):
    [section] = read(LAUNCH + rest, A, "1.2x").sections
    assert (section.command, section.config["dtype"]) == ("", "amp")


@pytest.mark.parametrize(
    ("changes", "stage", "flags"),
    [
        (
            {},
            None,
            "--performance --cold-start-latency --training --amp --backend inductor --disable-cudagraphs",
        ),
        ({}, Stage.EAGER, "--accuracy --no-translation-validation --training"),
        ({"backend": "inductor_deterministic_perf"}, None, "--disable-cudagraphs --deterministic"),
        (
            {"backend": "inductor_batch_invariant_accuracy"},
            Stage.ACCURACY,
            "--disable-cudagraphs --batch-invariant",
        ),
        ({"backend": "inductor_export"}, Stage.JOB, "--accuracy"),
        ({"dtype": "amp_bf16", "device": "xpu"}, None, "--amp --amp-dtype bfloat16"),
        ({"model": "a b", "device": "rocm"}, None, "--device cuda --only 'a b'"),
    ],
)
def test_a_harness_command_has_the_flags_of_upstream(changes, stage, flags):
    assert flags in reconstruct_command(INDUCTOR | changes, stage)


@pytest.mark.parametrize(
    "changes",
    [
        {"backend": "inductor_ours"},
        {"suite": "ours"},
        {"dtype": ""},
        {"mode": ""},
        {"model": ""},
        {"project": "x"},
    ],
    ids=str,
)
def test_no_harness_command_is_guessed(changes):
    assert reconstruct_command(INDUCTOR | changes, None) == ""


@pytest.mark.parametrize(
    ("model", "backend", "ending"),
    [
        ("mv3", "coreml_fp16", "test_model.sh mv3 cmake coreml"),
        ("mv3", "xnnpack_fp32", "aot_compiler --model_name mv3 --delegate"),
        ("llama", "xnnpack_q8", "-mode xnnpack+custom+qe"),
        (HUB, "hf_xnnpack_custom_spda_kv_cache_8da4w", "--qlinear 8da4w --qembedding 8w --output_dir ."),
        (
            "openai/whisper-small_non-quantized",
            "cuda-aoti",
            "artifact.sh cuda openai/whisper-small non-quantized",
        ),
    ],
)
def test_an_export_command_keeps_the_quantization(model, backend, ending):
    series = {"project": "executorch", "model": model, "backend": backend}
    assert reconstruct_command(series, Stage.EXPORT).endswith(ending)


@pytest.mark.parametrize(
    ("model", "backend"),
    [("mv3", "vulkan_fp32"), (HUB, "llama3_spinquant"), (HUB, "et_xnnpack_8da4w"), ("Unknown", "Unknown")],
)
def test_no_export_command_is_guessed(model, backend):
    assert reconstruct_command({"project": "executorch", "model": model, "backend": backend}, Stage.JOB) == ""


RUN = LAUNCH.removeprefix("+ ")


@pytest.mark.parametrize(
    ("lines", "before"),
    [
        (["+ export A=1", "+ A=1", "+ ls", "+ B='x y'", "+ TORCH_C=3", LAUNCH], "A=1 B='x y' TORCH_C=3 "),
        (["+ export A=1 B=2", "+ unset A", "+ export B=3", "+ C=4", "+ ls", LAUNCH], "B=3 "),
        (["+ export A=1", STEP, "+ export PATH=/here", LAUNCH], ""),
        (['(env) me@box:~/pytorch$ export A="x y"', f"(env) me@box:~/pytorch$ {RUN}"], "A='x y' "),
        ([f"[me@box pytorch]$ A=1 {RUN} 2>&1 | tee out"], "A=1 "),
        ([f"root@7f9c:/work# timeout -s KILL 2h {RUN}"], "timeout -s KILL 2h "),
        (["+ export HF_TOKEN=made-up-value", LAUNCH], 'HF_TOKEN="$HF_TOKEN" '),
    ],
)
def test_a_logged_command_is_found_with_its_variables(lines, before):
    [failure] = read(*lines, A, "fail_to_run").failures
    assert failure.command == f"{before}{RUN} --only a"
