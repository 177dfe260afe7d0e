"""PyTorch's v3 benchmark records, and what ExecuTorch, Helion and other producers mean by theirs."""

import re
from statistics import geometric_mean
from typing import NamedTuple

from benchlens import table
from benchlens.errors import BenchlensError
from benchlens.readers import executorch
from benchlens.readers.facts import Stated
from benchlens.readers.params import canonical_params, params_of, settings_in
from benchlens.readers.parsed import Config, Result, failure, measured
from benchlens.readers.records import Record, listed, mapping, required, result_values, run_of, text
from benchlens.status_codes import NOT_FAILURES, OK_WORDS
from benchlens.table import PLATFORMS, Stage, inductor_platform

FORMAT = "v3 records"

_FAILURE_REPORT = "FAILURE_REPORT"
_UNPARSED = "Unknown"  # what the uploader writes when the name of a failed job tells it nothing
_RUNNER_FIELDS = (
    *("name", "type", "cpu_info", "cpu_count", "mem_info", "avail_mem_in_gb"),
    *("gpu_info", "gpu_count", "gpu_mem_info", "avail_gpu_mem_in_gb", "extra_info"),
)
_GPU_PLATFORMS = {"nvidia": "cuda", "amd": "rocm", "intel": "xpu"}
_HELION_BASELINES = ("triton", "torch_compile")
_BASELINE_ACCURACIES = [f"{name}_accuracy" for name in _HELION_BASELINES]
# Without these the benchmark has failed. Its other numbers are 0 wherever they do not apply.
_ESSENTIAL_IN_TRITONBENCH = re.compile(r"latency|pass$|accuracy")
_PHASES = re.compile("(llm_)?model_load_time|encoder_time|generation_time|prefill_encoder_throughput")


class V3Record(NamedTuple):
    """A record whose parts are all there and all objects."""

    benchmark: Record
    extra: Record
    model: Record
    metric: Record
    runner: Record
    inputs: Record
    dependencies: Record
    run: Stated

    @classmethod
    def of(cls, record: Record) -> "V3Record":
        benchmark = mapping(record.get("benchmark"), ("name", "mode", "dtype", "extra_info"))
        extra = mapping(benchmark.get("extra_info"))
        return cls(
            benchmark,
            extra,
            mapping(record.get("model"), ("name", "type", "backend", "origins", "extra_info")),
            mapping(record["metric"], ("name", "benchmark_values", "target_value", "extra_info")),
            mapping(next(iter(listed(record.get("runners"))), None), _RUNNER_FIELDS),
            mapping(record.get("inputs")),
            mapping(record.get("dependencies")),
            run_of(record, extra),
        )

    @property
    def producer(self) -> str:
        return text(self.benchmark.get("name"))

    @property
    def model_name(self) -> str:
        return required(text(self.model.get("name")) or self.producer, "model")

    @property
    def metric_name(self) -> str:
        return required(self.metric.get("name"), "metric")

    @property
    def suite(self) -> str:
        return text(next(iter(listed(self.model.get("origins"))), None))

    @property
    def word(self) -> str:
        """Return a result that is text, such as "pass"."""
        words = listed(mapping(self.metric.get("extra_info")).get("benchmark_values"))
        return text(words[-1]) if words else ""

    @property
    def settings(self) -> str:
        of_model, of_metric = (mapping(part.get("extra_info")) for part in (self.model, self.metric))
        return settings_in({**of_metric, **self.inputs, **of_model, **self.extra})


def result_of(record: V3Record) -> Result:
    is_executorch = record.producer.lower() == table.EXECUTORCH
    config = _executorch_config(record) if is_executorch else _config(record)
    return _adapted(record, _result(record, config)._replace(run=record.run, settings=record.settings))


def _result(record: V3Record, config: Config) -> Result:
    model, metric = record.model_name, record.metric_name
    if metric == _FAILURE_REPORT:
        return _failure(record, config)
    if values := result_values(record.metric.get("benchmark_values")):
        unit = text(record.metric.get("unit")) or text(mapping(record.metric.get("extra_info")).get("unit"))
        return measured(config, model, metric, values, unit)
    if not record.word:
        raise BenchlensError(f"{metric} has no value")
    result = Result(config, model, metric, detail=record.word)
    if metric == "accuracy" and record.word.lower() not in (*NOT_FAILURES, *OK_WORDS):
        return result._replace(status=table.FAILED, stage=Stage.ACCURACY)
    return result


def _failure(record: V3Record, config: Config) -> Result:
    conclusion = text(record.extra.get("job_conclusion"))
    kind = text(record.extra.get("failure_type"))
    if record.model_name == _UNPARSED:
        named = {name: "" for name, value in config._asdict().items() if value == _UNPARSED}
        return failure(config._replace(**named), table.UNKNOWN_MODEL, Stage.JOB, conclusion)
    if kind == "GIT_JOB" or (not kind and config.os.lower() in table.PHONE_PLATFORMS):
        return failure(config._replace(os=""), record.model_name, Stage.JOB, conclusion)
    # A private phone's successes carry the suffix, but its failures never do.
    if text(mapping(record.extra.get("job_report")).get("is_private_instance")).lower() == "true":
        config = config._replace(device=config.device.removesuffix(executorch.PRIVATE) + executorch.PRIVATE)
    return failure(config, record.model_name, Stage.DEVICE, conclusion)


def _executorch_config(record: V3Record) -> Config:
    backend = executorch.backend_name(text(record.model.get("backend")), text(record.benchmark.get("dtype")))
    device, os = text(record.runner.get("name")), text(record.runner.get("type"))
    platform = executorch.platform_of(text(record.extra.get("app_type")), os, backend, device)
    # On CUDA the "type" is the driver's version, and an upgrade must not start a new series.
    return executorch.config_of(backend, device, platform, "" if platform == executorch.CUDA else os)


def _config(record: V3Record) -> Config:
    device, platform, os = _hardware(record)
    return Config(
        project=record.producer or table.DEFAULT_PROJECT,
        suite=record.suite,
        backend=text(record.model.get("backend")),
        dtype=text(record.benchmark.get("dtype")),
        mode=text(record.benchmark.get("mode")),
        device=device,
        platform=platform,
        os=os,
        params=params_of(record.extra, record.model),
    )


def _hardware(record: V3Record) -> tuple[str, str, str]:
    """Return device, platform and OS. A GPU runner is named `cuda`, and its type is the GPU's model."""
    runner, runner_type = text(record.runner.get("name")), text(record.runner.get("type"))
    if (phone := executorch.platform_of(runner_type)) in table.PHONE_PLATFORMS:
        return runner, phone, runner_type
    device = text(record.extra.get("device")) or runner or "cpu"
    arch = text(record.extra.get("arch"))
    if device.lower() in PLATFORMS:
        # The uploader adds its own machine to records that have none, so a CPU result may list a GPU.
        foreign = device.lower() == "cpu" and runner.lower() in ("cuda", "rocm")
        platform = "rocm" if runner.lower() == "rocm" and not foreign else device.lower()
        return arch or ("" if foreign else runner_type) or device.lower(), platform, ""
    platforms = (inductor_platform(name) for name in (device, runner))
    return device, next((platform for platform in platforms if platform in PLATFORMS), ""), ""


def _adapted(record: V3Record, result: Result) -> Result:
    """Return the result as its producer meant it."""
    if record.producer.lower().startswith("helion"):
        return _helion(result)
    if text(record.model.get("type")) == "tritonbench-oss":
        return _tritonbench(record, result)
    if "input_config" in record.extra and text(record.model.get("type")) == "micro-benchmark":
        # The model's name spells out the operator and its inputs, so all shapes are one config.
        return _renamed(result, result.model, ("input_config", "operator_name", "model_type"))
    if result.config.project == table.EXECUTORCH and result.value == 0 and _PHASES.fullmatch(result.metric):
        return result._replace(is_optional=True)  # its stamps were not taken, or iOS rounded it away
    return result


def without_void_results(results: list[Result], assumptions: list[str]) -> list[Result]:
    """Leave out the results that stand for something that was not measured."""
    measured_series = {result.series_in_run for result in results if result.value}
    inaccurate = {
        (result.series_in_run, result.metric.replace("_accuracy", "_speedup"))
        for result in results
        if result.metric in _BASELINE_ACCURACIES and result.value != 1
    }
    kept: list[Result] = []
    void: list[Result] = []
    for result in results:
        is_blank = result.is_optional and result.series_in_run in measured_series
        (void if is_blank or (result.series_in_run, result.metric) in inaccurate else kept).append(result)
    if names := ", ".join(dict.fromkeys(result.metric for result in void)):
        assumptions.append(f"{len(void):,} values that stand for no measurement are left out: {names}.")
    return kept


def _helion(result: Result) -> Result:
    """Helion gives a value for each input shape, and 0 for one that failed. They are not repeats."""
    if result.value is None:
        return result
    values, result = result.samples or [result.value], result._replace(samples=None)
    if result.metric.endswith("_accuracy"):
        result = result._replace(value=min(values))
        if result.metric == "helion_accuracy" and min(values) < 1:
            return result._replace(status=table.FAILED, stage=Stage.ACCURACY, detail="fail_accuracy")
        return result
    if all(value > 0 for value in values):
        return result._replace(value=geometric_mean(values))
    return result._replace(value=0.0, is_optional=result.metric.startswith(_HELION_BASELINES))


def _tritonbench(record: V3Record, result: Result) -> Result:
    shape = text(mapping(record.metric.get("extra_info")).get("input_shape"))
    result = _renamed(result, f"{result.model} {shape}".strip(), ("model_type",))
    # The runner's name is that of one machine of a pool.
    if gpu := text(record.runner.get("gpu_info")):
        platform = _GPU_PLATFORMS.get(gpu.split()[0].lower(), result.config.platform)
        result = result._replace(config=result.config._replace(device=gpu, platform=platform))
    if result.value == 0 and not _ESSENTIAL_IN_TRITONBENCH.match(result.metric):
        return result._replace(is_optional=True)
    return result


def _renamed(result: Result, model: str, dropped: tuple[str, ...]) -> Result:
    params = {name: value for name, value in mapping(result.config.params).items() if name not in dropped}
    config = result.config._replace(params=canonical_params(params))
    return result._replace(config=config, model=model)
