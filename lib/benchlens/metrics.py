"""The one table of metrics: unit, direction, thresholds and definition."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import pandas as pd

PHONE_THRESHOLD = 0.10
PASS_RATE, SPEEDUP, LATENCY = "pass_rate", "speedup", "abs_latency"
COST, SCORE = "smaller_is_better", "bigger_is_better"  # values of which a tool tells only the direction
PARTNERS = {SPEEDUP: LATENCY, LATENCY: SPEEDUP}  # each falls when the other rises, and can corroborate it

_KEY = re.compile(r"(.+) \[in (.+)\]", re.DOTALL)


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    unit: str = ""
    better: Literal["higher", "lower"] | None = None
    definition: str = ""
    threshold: float = 0.05  # the fixed rule, for when history is short
    min_effect: float = 0.025  # no smaller move is news, however quiet the series
    gated: bool = False  # whether a regression raises an alert and can fail the gate
    gate: float = 0.10  # the regression that fails the gate on one run
    floor: float = 0.0  # no smaller regression stops the gate, whatever the evidence
    kind: Literal["time", "ratio", "amount", "count"] = "amount"
    of_compiling: bool = False  # whether it measures the compiler's work, and not the model's
    inferred: bool = False  # whether the direction was guessed from the name or unit

    @property
    def sign(self) -> int:
        """+1 when a rise is good, -1 when it is bad, 0 when nobody said."""
        return {"higher": 1, "lower": -1, None: 0}[self.better]


def _time(name: str, label: str, definition: str, unit: str = "ms", *, gated: bool = False) -> Metric:
    return Metric(name, label, unit, "lower", definition, gated=gated, kind="time")


def _compile_time(name: str, definition: str) -> Metric:
    time = _time(name, "Compile time", definition, "s", gated=True)
    return replace(time, threshold=0.15, min_effect=0.10, gate=0.50, floor=0.50, of_compiling=True)


def _instructions(name: str, label: str) -> Metric:
    """They hardly vary between runs, so PyTorch's CI fails on 1.5%."""
    return Metric(name, label, "", "lower", threshold=0.01, min_effect=0.01, gated=True, gate=0.015)


def _rate(name: str, label: str, definition: str, unit: str = "") -> Metric:
    return Metric(name, label, unit, "higher", definition, gated=True)


def _ratio(name: str, label: str, definition: str) -> Metric:
    return Metric(name, label, "", "higher", definition, gated=True, kind="ratio")


def _memory(name: str, label: str, definition: str, unit: str = "MB") -> Metric:
    return Metric(name, label, unit, "lower", definition)


def _count(name: str, label: str, better: Literal["lower"] | None = None) -> Metric:
    return Metric(name, label, "", better, "A counter of the compiler.", kind="count")


# In order of interest: pages and reports lead with the first ones that a project has.
_TABLE = [
    Metric(PASS_RATE, "Pass rate", "", "higher", "Passing models over all that count."),
    _ratio("speedup", "Speedup", "Median eager time over median compiled time."),
    _compile_time("compilation_latency", "Compiled warm-up time minus eager warm-up time."),
    _ratio("compression_ratio", "Memory compression", "Eager peak memory over compiled peak memory."),
    _time("abs_latency", "Latency", "Median time of the compiled model.", gated=True),
    Metric("eager_latency", "Eager latency", "ms", None, "Speedup times latency.", kind="time"),
    _memory("dynamo_peak_mem", "Peak memory", "Peak memory of the compiled model.", "GB"),
    Metric("eager_peak_mem", "Eager peak memory", "GB", None, "Peak memory without the compiler."),
    _count("graph_breaks", "Graph breaks", "lower"),
    _count("unique_graph_breaks", "Unique graph breaks", "lower"),
    _count("fallbacks_to_eager", "Fallbacks to eager", "lower"),
    _count("cudagraph_skips", "CUDA graph skips", "lower"),
    _count("calls_captured", "Calls captured"),
    _count("unique_graphs", "Unique graphs"),
    _count("autograd_captures", "Autograd captures"),
    _count("autograd_compiles", "Autograd compiles"),
    _time("avg_inference_latency", "Inference latency", "Mean time of one call.", gated=True),
    _rate("token_per_sec", "Tokens per second", "Generated tokens per second.", "tokens/s"),
    _rate("throughput", "Throughput", "Work done per second."),
    _time("model_load_time", "Load time", "Time to load the model."),
    _memory("peak_inference_mem_usage", "Peak inference memory", "Peak memory during a call (iOS)."),
    _memory("ram_pss_usage", "Memory growth", "Growth of proportional set size (Android)."),
    _memory("peak_load_mem_usage", "Peak load memory", "Peak memory while loading (iOS)."),
    _time("trimmean_inference_latency", "Trimmed latency", "Mean of the middle 80% of calls."),
    _time("llm_model_load_time", "LLM load time", "Time to load the language model."),
    _time("generate_time", "Generate time", "Time of one generation; depends on its length."),
    _rate("prefill_encoder_throughput", "Prefill throughput", "Prompt tokens per second.", "tokens/s"),
    _time("total_inference_time", "Total inference time", "Prefill and generation."),
    _time("encoder_time", "Prefill time", "Time to process the prompt."),
    _time("generation_time", "Generation time", "Time to decode."),
    _time("first_token_latency", "First token latency", "From the end of prefill to the first token."),
    _time("latency", "Latency", "Time of one request or call.", "", gated=True),
    _time("time", "Time", "Time of one call.", "", gated=True),
    _time("real_time", "Time", "Wall time of one iteration.", "", gated=True),
    _time("cpu_time", "CPU time", "CPU time of one iteration.", "", gated=True),
    Metric(COST, "Cost", "", "lower", "A value of which less is better.", gated=True),
    Metric(SCORE, "Score", "", "higher", "A value of which more is better.", gated=True),
    _rate("requests_per_second", "Requests per second", "Requests served per second."),
    _rate("tokens_per_second", "Tokens per second", "Tokens served per second.", "tokens/s"),
    *(
        _time(f"{stat}_{span}_ms", f"{stat.capitalize()} {span.upper()}", words, gated=stat == "median")
        for stat in ("median", "mean", "p99", "std")
        for span, words in [
            ("ttft", "Time to the first token."),
            ("tpot", "Time per output token."),
            ("itl", "Time between tokens."),
        ]
    ),
    _rate("tok/s", "Tokens per second", "Generated tokens per second."),
    _rate("img_s(avg)", "Images per second", "Images processed per second."),
    _time("time_ms(avg)", "Time", "Mean time of one call.", gated=True),
    _time("time_s(avg)", "Time", "Mean time of one call.", "s", gated=True),
    _rate("memory_bandwidth", "Memory bandwidth", "Bytes moved per second.", "GB/s"),
    _rate("flops_utilization", "FLOPS utilization", "Share of the device's peak FLOPS."),
    _compile_time("compilation_time", "Time to compile."),
    replace(_instructions("compile_time_instruction_count", "Compile instructions"), of_compiling=True),
    _instructions("instruction_count", "Instructions"),
    *(
        _ratio(f"{name}_speedup", f"{label} speedup", "Geometric mean over input shapes.")
        for name, label in [("helion", "Helion"), ("triton", "Triton"), ("torch_compile", "torch.compile")]
    ),
    _time("helion_latency_ms", "Helion latency", "Geometric mean over input shapes."),
]
METRICS = {metric.name: metric for metric in _TABLE}
COUNTERS = [metric.name for metric in _TABLE if metric.kind == "count"]

# Spelling in lower case -> (usual spelling, family, size within the family).
_SIZES: dict[str, dict[tuple[str, ...], float]] = {
    "time": {
        ("ns",): 1e-9,
        ("us", "µs", "μs"): 1e-6,
        ("ms", "msec", "milliseconds"): 1e-3,
        ("s", "sec", "seconds"): 1.0,
        ("min",): 60.0,
    },
    "memory": {
        ("B", "bytes"): 1.0,
        ("kB",): 1e3,
        ("MB",): 1e6,
        ("GB",): 1e9,
        ("KiB",): 2.0**10,
        ("MiB",): 2.0**20,
        ("GiB",): 2.0**30,
    },
    "tokens": {("tokens/s", "tokens/sec", "tok/s", "t/s"): 1.0},
    "bandwidth": {("MB/s",): 1e6, ("GB/s",): 1e9},
}
_UNITS = {
    spelling.lower(): (spellings[0], family, size)
    for family, sizes in _SIZES.items()
    for spellings, size in sizes.items()
    for spelling in spellings
}
_UNIT_IN_NAME = re.compile(r"(.+?)\s*\(([^()]+)\)")


# These are matched against a name in lower case with a space between its words, or against a unit.
_UNIT_IN_BRACKETS = re.compile(r".*[(\[]([^()\[\]]+)[)\]]")
_TIME_UNITS = r"ns|[uµμ]s|ms|s|[nmu]?secs?|(nano|micro|milli)?seconds?|minutes?|hours?"
_TIME_WORDS = re.compile(
    r"\b((run|wall|cpu|gpu)?times?|timing|latency|latencies|duration|elapsed|ttft|tpot|itl|e2el)\b"
    r"|\b(ns|[uµμ]s|ms|[nmu]?secs?|(nano|micro|milli)?seconds)\b|. s$"
)
_RATE_WORDS = re.compile(
    rf"(/ ?|\bper )({_TIME_UNITS}|min|h|hr|day)\b|\b[kmg]?hz\b"
    r"|\b(throughput|goodput|bandwidth|[fqrt]ps|iops|[kmgtp]?flops|tops|[mg]bps|(tok|img|[mg]b) s)\b"
)
_SPEEDUP_WORDS = re.compile(r"\bspeed ?ups?\b")
_SIZE_WORDS = re.compile(
    r"\b(memory|mem|v?ram|rss|pss|footprint|bytes|[kmg]i?b|(binary|file|model|code) size)\b"
)
# With one of these words a name says nothing plain: more `time saved` is good, and `latency ratio` is either.
_UNCLEAR_WORDS = re.compile(
    r"\b(saved|savings?|reduction|gain|improvement|ratio|free|avail|available|limit|target|budget|count"
    r"|compression|delta|diff|change|std|stdev|stddev|variance|cv|stamp|total flops)\b"
)
_COMPILE_WORDS = re.compile(r"compil|startup|warm ?up|autotun")
_ZERO_IS_POSSIBLE = re.compile(
    r"compil|autotun|first token|\b(wait|queue|gc|idle|stall|overhead|std|tpot|itl)"
)


@lru_cache(maxsize=4096)
def inferred_metric(name: str, unit: str = "") -> Metric:
    """Return a metric that the table lacks, with the direction that its unit or name makes plain, if any."""
    label = name.replace("_", " ").capitalize() if re.fullmatch(r"[a-z]+(_[a-z]+)+", name) else name
    words, plain = _words_of(name), Metric(name, label)
    in_brackets = _UNIT_IN_BRACKETS.fullmatch(name)
    unit = (unit or (in_brackets[1] if in_brackets else "")).strip().lower()
    guess = replace(plain, inferred=True, gated=True)
    if _UNCLEAR_WORDS.search(words):
        return plain
    if _SPEEDUP_WORDS.search(words):
        # A speedup in percent can be 0 or negative, so it is not a ratio.
        is_percent = unit == "%" or bool(re.search(r"%|pct|percent", name.lower()))
        return replace(guess, better="higher", kind="amount" if is_percent else "ratio")
    # The unit goes first: a throughput in ms is a time for each item, and memory in GB/s is a rate.
    is_time = bool(re.fullmatch(rf"({_TIME_UNITS}|min)((/| per )[a-z]+)?", unit))
    if not is_time and (_RATE_WORDS.search(unit) or _RATE_WORDS.search(words)):
        return replace(guess, better="higher")
    if not is_time and _SIZE_WORDS.search(unit):
        return replace(guess, better="lower", gated=False)
    if is_time or (_TIME_WORDS.search(words) and unit not in ("%", "x")):
        time = _compile_time(name, "") if _COMPILE_WORDS.search(words) else plain
        return replace(time, label=label, unit="", better="lower", kind="time", gated=True, inferred=True)
    return replace(guess, better="lower", gated=False) if _SIZE_WORDS.search(words) else plain


def name_for_unit(unit: str) -> str:
    """Return what to call values of which only the unit is known."""
    metric = inferred_metric("value", unit)
    return "time" if metric.kind == "time" else {1: "throughput", -1: "memory", 0: "value"}[metric.sign]


def zero_is_filler(name: str, unit: str = "") -> bool:
    """Whether a 0 can only mean that nothing was measured: a model takes some time and has some speedup."""
    metric = METRICS.get(name) or inferred_metric(name, unit)
    return metric.kind in ("time", "ratio") and not _ZERO_IS_POSSIBLE.search(_words_of(name))


def _words_of(name: str) -> str:
    return re.sub(r"[^a-z\dµμ/]+", " ", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).lower()).strip()


def in_order_of_interest(names: Iterable[str]) -> list[str]:
    place = {name: number for number, name in enumerate(METRICS)}
    return sorted(names, key=lambda name: (place.get(name, len(place)), name))


def split_unit(name: str) -> tuple[str, str]:
    """Return a metric's name and the unit written in it. Brackets that hold no known unit stay."""
    match = _UNIT_IN_NAME.fullmatch(name)
    if match and match[2].lower() in _UNITS:
        return match[1], match[2]
    return name, ""


def usual_spelling(unit: str) -> str:
    return _UNITS[unit.lower()][0] if unit.lower() in _UNITS else unit


def unit_factor(unit: str, target: str) -> float | None:
    """Return what turns `unit` into `target`, or None when they measure different things."""
    if not unit or not target or unit == target:
        return 1.0
    given, wanted = _UNITS.get(unit.lower()), _UNITS.get(target.lower())
    if given is None or wanted is None or given[1] != wanted[1]:
        return None
    return given[2] / wanted[2]


def key_for(name: str, unit: str, units: Mapping[str, str]) -> str:
    """Return the key for values in `unit`: one of `units` that they can be converted into, else a new one.

    One model's `score` may be in ms, and another's in ops/s. The latter is held apart as "score [in ops/s]",
    so that it has a direction of its own and no mean mixes the two.
    """
    fitting = (
        key for key, known in units.items() if name_and_unit(key)[0] == name and unit_factor(unit, known)
    )
    return next(fitting, f"{name} [in {usual_spelling(unit)}]")


def name_and_unit(key: str) -> tuple[str, str]:
    """Return the metric's own name, and the unit that sets this key apart, or ""."""
    match = _KEY.fullmatch(key)
    return (match[1], match[2]) if match else (key, "")


def with_own_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Put each metric's own name back, for a frame that leaves the library with a `unit` column."""
    names = {key: name_and_unit(key)[0] for key in frame["metric"].dropna().unique() if _KEY.fullmatch(key)}
    return frame.assign(metric=frame["metric"].replace(names)) if names else frame
