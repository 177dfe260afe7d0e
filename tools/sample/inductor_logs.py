"""The log of one Inductor CI shard, written from the same results as its CSV files."""

from statistics import fmean, geometric_mean

from sample import stories
from sample.measure import Result
from sample.nights import LOGGER_TIME, Run, seeded
from sample.suites import AOT, AUTOTUNE, CUDAGRAPHS, DEFAULT, DYNAMIC, Config, Job

_WORKSPACE = "/var/lib/jenkins/workspace"
_PACKAGES = "/opt/conda/envs/py_3.12/lib/python3.12/site-packages"
_HARNESS = f"{_WORKSPACE}/benchmarks/dynamo/common.py"
_FLAGS = {
    CUDAGRAPHS: "--backend inductor",
    DEFAULT: "--backend inductor --disable-cudagraphs",
    DYNAMIC: "--backend inductor --dynamic-shapes --dynamic-batch-only",
    AOT: "--export-aot-inductor --disable-cudagraphs",
    AUTOTUNE: "--backend inductor --inductor-compile-mode max-autotune",
}
_BROKEN_IN_EAGER = f"""\
Traceback (most recent call last):
  File "{_HARNESS}", line 1962, in validate_model
    self.model_iter_fn(model, example_inputs)
  File "{_WORKSPACE}/torchbench/torchbenchmark/models/moco/moco/builder.py", line 141, in forward
    negatives = queries @ self.queue.detach()
RuntimeError: mat1 and mat2 shapes cannot be multiplied (32x128 and 256x32000)

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "{_HARNESS}", line 4127, in run
    loaded = runner.load_model(device, name, batch_size=batch_size)
  File "{_HARNESS}", line 1964, in validate_model
    raise RuntimeError("Eager run failed") from e
RuntimeError: Eager run failed

eager_fail_to_run""".splitlines()
_OUT_OF_MEMORY = f"""\
ERROR:common:Backend dynamo failed in warmup()
Traceback (most recent call last):
  File "{_HARNESS}", line 2688, in warmup
    fn(model, example_inputs)
  File "{_PACKAGES}/torch/_inductor/cudagraph_trees.py", line 671, in run
    out = self.wrapped_function.model(new_inputs)
  File "/tmp/torchinductor_jenkins/k4/ck4tq7zr2m6xw3.py", line 5120, in call
    buf912 = empty_strided_cuda((8, 16, 2048, 4096), (134217728, 8388608, 4096, 1), torch.float32)
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 4.00 GiB. \
GPU 0 has a total capacity of 79.19 GiB of which 2.37 GiB is free.
warmup_failed""".splitlines()


def job_log(job: Job, run: Run, results: dict[Config, list[Result]]) -> list[str]:
    lines = [
        "Synthetic log from the Benchlens sample",
        f"Complete job name: inductor-nightly / test ({job.name}, {job.shard}, {job.shards}, {job.runner})",
        "##[group]Run .ci/pytorch/test.sh",
        "\x1b[36;1m.ci/pytorch/test.sh\x1b[0m",
        "env:",
        f"  SHA1: {run.commit}",
        "  HF_TOKEN: ***",
        "##[endgroup]",
    ]
    for config, rows in results.items():
        for target in ("accuracy", "performance"):
            lines.append(_command(job, config, target))
            for result in rows:
                lines += _section(run, config, target, result)
            lines.append(_summary(target, [row for row in rows if row.failure is not stories.KILLED]))
    return [*lines, "Post job cleanup.", "Cleaning up orphan processes"]


def output_path(config: Config, target: str) -> str:
    return f"{_WORKSPACE}/test/test-reports/{config.stem(target)}.csv"


def _command(job: Job, config: Config, target: str) -> str:
    return (
        f"+ python benchmarks/dynamo/{config.suite}.py --{target} --{config.mode} --{config.dtype} "
        f"{_FLAGS[config.backend]} --device {config.torch_device} --total-partitions {job.shards} "
        f"--partition-id {job.shard - 1} --output {output_path(config, target)}"
    )


def _section(run: Run, config: Config, target: str, result: Result) -> list[str]:
    mode = "train" if config.mode == "training" else "eval"
    return [
        "loading model: 0it [00:00, ?it/s]",
        f"loading model: 0it [00:{seeded(result.model.name).randrange(1, 9):02}, ?it/s]",
        f"{config.torch_device:4} {mode:5} {result.model.name:34} ",
        *_outcome(run, target, result),
    ]


def _outcome(run: Run, target: str, result: Result) -> list[str]:
    if result.failure is stories.BROKEN_IN_EAGER:
        return _BROKEN_IN_EAGER
    if result.failure is stories.KILLED:
        return _bad_exit(-9)
    if target == "accuracy":
        return ["pass"] if result.accuracy == "pass" else _mismatch(run, result)
    if result.failure is stories.OUT_OF_MEMORY:
        return _OUT_OF_MEMORY + _bad_exit(255)
    rate = 1000 / (result.latency * (1 + result.speedup))
    minutes, seconds = divmod(int(30 / rate), 60)
    return [
        "running benchmark:   0%|          | 0/30 [00:00<?, ?it/s]",
        f"running benchmark: 100%|██████████| 30/30 [{minutes:02}:{seconds:02}<00:00, {rate:5.2f}it/s]",
        f"{result.speedup:.3f}x",
    ]


def _mismatch(run: Run, result: Result) -> list[str]:
    random = seeded(run.id, result.model.name)
    reference = random.uniform(0.002, 0.004)
    error = "nan" if result.failure is stories.NAN else f"{reference * random.uniform(3.6, 4.4):.5f}"
    logger = f"E{LOGGER_TIME} {random.randrange(2000, 9000)} torch/_dynamo/utils.py:3104]"
    return [
        f"{logger} RMSE (res-fp64): {error}, (ref-fp64): {reference:.5f} and shape=torch.Size([4, 1000])",
        "fail_accuracy",
    ]


def _bad_exit(code: int) -> list[str]:
    return [f"Run failed with return code:  {code}", "Output:  None", "Error:  None"]


def _summary(target: str, results: list[Result]) -> str:
    if target == "accuracy":
        return f"{'accuracy':20}pass_rate={fmean(result.accuracy == 'pass' for result in results):.2%}"
    speedups = [result.speedup if result.timed else 0 for result in results]
    geomean = geometric_mean(speedups) if all(speedups) else 0
    return f"{'speedup':20}gmean={geomean:.2f}x mean={fmean(speedups):.3f}x"
