"""What one line of the Inductor harness means, whether it came as CSV or as JSON."""

import re
from collections.abc import Mapping

from benchlens import metrics, table
from benchlens.errors import BenchlensError
from benchlens.readers.inductor_names import inductor_platform
from benchlens.readers.parsed import Config, Result, canonical_params

DEFAULT_BACKEND = "inductor"
COUNTERS = frozenset(name for name, metric in metrics.METRICS.items() if metric.kind == "count")
MEASUREMENTS = COUNTERS | {
    *("speedup", "abs_latency", "compilation_latency", "compression_ratio"),
    *("eager_peak_mem", "dynamo_peak_mem", "start_latency", "peak_memory"),
    *("baseline", "speedup_vs_baseline", "cache_lookup_latency"),
}
NOT_FAILURES = frozenset({"pass", "pass_due_to_skip", "eager_variation", "eager_two_runs_differ"})

_BROKEN_IN_EAGER = re.compile(r"model_fail_to_load|eager_fail_to_run|eager_(1st|2nd)_run_.*", re.IGNORECASE)
_ZERO = re.compile(r"0([.,]0*)?")


def config_of(named: Mapping[str, str], dev: str, tag: str) -> Config:
    """Return a line's config. The name knows the device better than `dev`, which says cuda on ROCm too."""
    device = named.get("device", dev)
    columns = {
        "project": table.INDUCTOR,
        "backend": DEFAULT_BACKEND,
        "params": canonical_params({"tag": tag} if tag else {}),
        **named,
        "device": device,
        "platform": inductor_platform(device),
    }
    return Config(**{column: value for column, value in columns.items() if column != "model"})


def accuracy_result(
    config: Config, model: str, batch_size: int | None, word: str, counters: Mapping[str, float]
) -> Result:
    if not word:
        raise BenchlensError("the accuracy is empty")
    if word.lower() in NOT_FAILURES:
        # Where the model did not run under the compiler, the harness pads the line with zeros.
        real = counters if word.lower() == "pass" or any(counters.values()) else {}
        return Result(config, model, {"accuracy": None, **real}, table.OK, "", word.lower(), batch_size)
    stage = "eager" if _BROKEN_IN_EAGER.fullmatch(word) else "accuracy"
    detail = "0.0000" if _ZERO.fullmatch(word) else word  # a spreadsheet shortens the old placeholder
    values = {"accuracy": None, **_not_zero(counters)}
    return Result(config, model, values, table.FAILED, stage, detail, batch_size)


def performance_result(
    config: Config, model: str, batch_size: int | None, word: str, numbers: Mapping[str, float]
) -> Result:
    """`word` is what stands in the place of the speedup, if that is not a number."""
    if not word and "speedup" not in numbers:
        raise BenchlensError("the speedup is empty")
    speedup = numbers.get("speedup", 0.0)
    if speedup < 0:
        raise BenchlensError(f"the speedup {speedup:g} is negative")
    if not speedup:
        failed = {"speedup": None, **_not_zero(numbers)}
        return Result(config, model, failed, table.FAILED, "performance", word, batch_size)
    values = {name: number for name, number in numbers.items() if number or name in COUNTERS}
    if 0 < (eager_latency := speedup * numbers.get("abs_latency", 0.0)) < float("inf"):
        values["eager_latency"] = eager_latency
    return Result(config, model, values, table.OK, "", "", batch_size)


def _not_zero(numbers: Mapping[str, float]) -> dict[str, float]:
    return {name: number for name, number in numbers.items() if number}
