"""The command that reruns one model: read from a log, or rebuilt as upstream's CI would run it.

The sources for rebuilding are PyTorch's .ci/pytorch/test.sh, and ExecuTorch's perf workflows and .ci/scripts.
A series that they do not fully determine gets no command, since a near miss measures something else.
"""

import re
import shlex
from collections.abc import Mapping
from itertools import takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from benchlens.logs.records import Section
from benchlens.masking import MASK
from benchlens.table import EXECUTORCH, INDUCTOR, Stage

_DTYPES = ("amp", "bfloat16", "float16", "float32", "quant")
_MODES = ("training", "inference")
_BACKEND_FLAGS = {"--inductor": "inductor", "--export": "export", "--export-aot-inductor": "aot_inductor"}
_ALIASES = {"--devices": "--device", "-d": "--device", "-k": "--filter", "-x": "--exclude"}
# Options that choose models or name result files: a rerun of one model leaves them out.
_DROPPED = (
    *("--only", "--filter", "--exclude", "--exclude-exact", "--total-partitions", "--partition-id"),
    *("--output", "--output-directory", "--profiler-trace-name"),
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=", re.ASCII)
# Everything before the first `;`, `|`, `&`, redirection or comment that is not in quotes.
_QUOTED = r"""'[^']*'|\\."""
_SIMPLE_COMMAND = re.compile(rf"""(?:{_QUOTED}|"(?:\\.|[^"\\])*"|(?!\s\d?[<>]|\s\#)[^'"\\;|&<>])*""")

_SUITES = ("torchbench", "huggingface", "timm_models")
_AUTOTUNE = "TORCHINDUCTOR_MAX_AUTOTUNE=1"
_INDUCTOR = "--backend inductor"
_NO_CUDAGRAPHS = f"{_INDUCTOR} --disable-cudagraphs"
# Each backend's environment and flags.
_BACKENDS = {
    "inductor": ("", _INDUCTOR),
    "inductor_inductor": ("", _INDUCTOR),
    "inductor_cudagraphs": ("", _INDUCTOR),
    "inductor_with_cudagraphs": ("", _INDUCTOR),
    "inductor_no_cudagraphs": ("", _NO_CUDAGRAPHS),
    "inductor_dynamic": ("", f"{_INDUCTOR} --dynamic-shapes --dynamic-batch-only"),
    "inductor_cpp_wrapper": ("TORCHINDUCTOR_CPP_WRAPPER=1", _NO_CUDAGRAPHS),
    "inductor_with_cudagraphs_freezing": ("", f"{_INDUCTOR} --freezing"),
    "inductor_with_cudagraphs_freezing_autotune": (_AUTOTUNE, f"{_INDUCTOR} --freezing"),
    "inductor_max_autotune": (_AUTOTUNE, _INDUCTOR),
    "inductor_deterministic_perf": ("", f"{_NO_CUDAGRAPHS} --deterministic"),
    "inductor_batch_invariant_accuracy": ("", f"{_NO_CUDAGRAPHS} --batch-invariant"),
    "inductor_export": ("", "--export --disable-cudagraphs"),
    "inductor_aot_inductor": ("", "--export-aot-inductor --disable-cudagraphs"),
    "inductor_eager": ("", "--backend eager"),
    "eager": ("", "--backend eager"),
    "aot_eager": ("", "--backend aot_eager"),
}
_ONLY_ACCURACY = ("inductor_export", "inductor_batch_invariant_accuracy")
_DTYPE_FLAGS = {dtype: f"--{dtype}" for dtype in _DTYPES} | {
    "amp_bf16": "--amp --amp-dtype bfloat16",
    "amp_fp16": "--amp --amp-dtype float16",
    "notset": "",
}
_DEVICES = {"cuda": "cuda", "rocm": "cuda", "cpu": "cpu", "xpu": "xpu", "mps": "mps"}

_EXAMPLE_MODEL = re.compile(r"dl3|edsr|ic[34]|mobilebert|mv[23]|resnet(?:18|50)|vit|w2l")
_TEST_MODEL = "bash .ci/scripts/test_model.sh {model} cmake"
_EXAMPLE_EXPORTS = {
    "xnnpack_q8": f"{_TEST_MODEL} xnnpack-quantization-delegation",
    "qnn_q8": f"{_TEST_MODEL} qnn",
    "coreml_fp16": f"{_TEST_MODEL} coreml",
    "mps": f"{_TEST_MODEL} mps",
    # test_model.sh would quantize it.
    "xnnpack_fp32": "python -m examples.xnnpack.aot_compiler --model_name {model} --delegate",
}
_TEST_LLAMA = "bash .ci/scripts/test_llama.sh -model llama -build_tool cmake -dtype fp32 -mode"
_LLAMA_EXPORTS = {"xnnpack_q8": f"{_TEST_LLAMA} xnnpack+custom+qe", "qnn_q8": f"{_TEST_LLAMA} qnn"}
_OPTIMUM = "optimum-cli export executorch --model {model} --task text-generation --recipe xnnpack"
# The et_* and llama3_* configs are absent: they export from a checkpoint that the workflow downloads first.
_HUB_EXPORTS = {
    "hf_xnnpack_fp32": f"{_OPTIMUM} --output_dir .",
    "hf_xnnpack_custom_spda_kv_cache_8da4w": f"{_OPTIMUM} --use_custom_sdpa --use_custom_kv_cache"
    " --qlinear 8da4w --qembedding 8w --output_dir .",
}
_CUDA_MODEL = re.compile(r"(.+/.+)_(non-quantized|quantized-[\w-]+)")


class Rerun(NamedTuple):
    command: str  # "" when there is no sure one
    reconstructed: bool


def for_model(command: str, model: str | None) -> str:
    """Narrow a command to this model, in place of any that it was narrowed to."""
    return f"{command.partition(' --only ')[0]} --only {shlex.quote(model)}" if command and model else ""


def read_launch(command: str) -> Section:
    """Return what the sections of one run of the harness share. `model` is the one that `--only` names."""
    kept: list[str] = []
    options: dict[str, str] = {}
    words, is_whole = _split(command)
    while words:
        word = words.pop(0)
        name, value = _option(word)
        takes_next = not value and name in (*_DROPPED, "--device", "--backend") and bool(words)
        taken = [word, words.pop(0)] if takes_next else [word]
        options[name] = taken[-1] if takes_next else value
        if name not in _DROPPED:
            kept += taken
    backends = (backend for flag, backend in _BACKEND_FLAGS.items() if flag in options)
    config = {
        "suite": next((PurePosixPath(word).stem for word in options if word.endswith(".py")), ""),
        "backend": options.get("--backend") or next(backends, ""),
        "dtype": next((dtype for dtype in _DTYPES if f"--{dtype}" in options), ""),
        "mode": next((mode for mode in _MODES if f"--{mode}" in options), ""),
        "device": options.get("--device", ""),
    }
    return Section(
        command=_join(kept) if is_whole else "",
        target=next((run for run in (Stage.ACCURACY, Stage.PERFORMANCE) if f"--{run}" in options), None),
        output=PurePosixPath(options.get("--output", "")).name,
        model=options.get("--only") or None,
        config={column: value for column, value in config.items() if value},
    )


def requote(command: str) -> str:
    """Return a logged command as one simple command, so that pasting it runs nothing else."""
    words, is_whole = _split(command)
    return _join(words) if is_whole else ""


def _option(word: str) -> tuple[str, str]:
    """Split `--device=cpu` or `-dcpu` into the long name and the value."""
    if word[:2] in _ALIASES:
        return _ALIASES[word[:2]], word[2:].removeprefix("=")
    name, _, value = word.partition("=")
    return _ALIASES.get(name, name), value


def _split(command: str) -> tuple[list[str], bool]:
    """Also say whether that is the whole command, which a line that is cut off or unexpanded is not."""
    simple = _SIMPLE_COMMAND.findall(command)[0]
    cut_off = command[len(simple) :].startswith(("'", '"', "\\")) or simple.endswith("…")
    words = shlex.split(simple) if re.search(r"['\"\\]", simple) else simple.split()  # shlex is slow
    return words, not cut_off and not re.search(r"[$`]", re.sub(_QUOTED, "", simple))


def _join(words: list[str]) -> str:
    """Like `shlex.join`, but names of variables stay unquoted, and a secret one is taken from the caller."""
    assignments = [word.partition("=") for word in takewhile(_ASSIGNMENT.match, words)]
    given = [(name, f'"${name}"' if MASK in value else shlex.quote(value)) for name, _, value in assignments]
    return " ".join([*map("=".join, given), *map(shlex.quote, words[len(assignments) :])])


def run_for(stage: Stage | None) -> Stage:
    """Return which of the harness's two runs shows a failure at this stage. None stands for a slowdown."""
    return Stage.ACCURACY if stage in (Stage.ACCURACY, Stage.EAGER) else Stage.PERFORMANCE


def command_for(section: Section, project: str) -> Rerun:
    if section.command or not section.model:
        return Rerun(section.command, reconstructed=False)
    series = section.series | {"project": project, "model": section.model}
    return Rerun(reconstruct_command(series, section.target), reconstructed=True)


def reconstruct_command(series: Mapping[str, str], stage: Stage | None) -> str:
    """Return the command that reruns a series which failed at `stage`; "" when it is not certain."""
    if not series.get("model") or series.get("params", "") not in ("", "{}"):
        return ""
    if series.get("project") == INDUCTOR:
        return _join(_harness_words(series, stage))
    if series.get("project") == EXECUTORCH:
        return _join(_export_words(series["model"], series.get("backend", "")))
    return ""


def _harness_words(series: Mapping[str, str], stage: Stage | None) -> list[str]:
    suite, backend, dtype, mode = (series.get(name, "") for name in ("suite", "backend", "dtype", "mode"))
    device = _DEVICES.get(series.get("device", "").partition("_")[0])
    is_known = suite in _SUITES and backend in _BACKENDS and dtype in _DTYPE_FLAGS and mode in _MODES
    if not (is_known and device):
        return []
    environment, flags = _BACKENDS[backend]
    if run_for(stage) == Stage.ACCURACY or backend in _ONLY_ACCURACY:
        run = "--accuracy --no-translation-validation"
    else:
        run = "--performance --cold-start-latency"
    script = f"{environment} python benchmarks/dynamo/{suite}.py"
    options = f"{run} --{mode} {_DTYPE_FLAGS[dtype]} {flags} --device {device}"
    return [*script.split(), *options.split(), "--only", series["model"]]


def _export_words(model: str, backend: str) -> list[str]:
    if backend == "cuda-aoti" and (named := _CUDA_MODEL.fullmatch(model)):
        return ["bash", ".ci/scripts/export_model_artifact.sh", "cuda", *named.groups()]
    if _EXAMPLE_MODEL.fullmatch(model):
        template = _EXAMPLE_EXPORTS.get(backend, "")
    elif model == "llama":
        template = _LLAMA_EXPORTS.get(backend, "")
    else:
        template = _HUB_EXPORTS.get(backend, "") if "/" in model else ""
    return [model if word == "{model}" else word for word in template.split()]
