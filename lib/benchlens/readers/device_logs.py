"""Results that exist only as lines of a log: XCTest measurements, PyTorchObserver lines and plans."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from benchlens.readers import executorch, paths
from benchlens.readers.params import canonical_params
from benchlens.readers.parsed import BadLine, Parsed, Result, measured
from benchlens.readers.records import mapping, number, numbers, text

T = TypeVar("T")

_LONGEST_LINE = 2**20
_XCTEST = re.compile(
    r"test_(?P<method>load|forward|generate)_(?P<file>[\w+]+?)_pte(?:_[\w+]+?)?"
    r"_(?P<os>iOS|iPadOS|macOS)_(?P<version>\d+(?:_\d+)*)_(?P<hardware>[\w+]+)\]?' "
    r"measured \[(?P<metric>[^\]]+)\](?:.*?values: (?P<values>\[[^\]]*\]))?"
)
_XCTEST_METRICS = {
    ("load", "Clock Monotonic Time, s"): ("model_load_time(ms)", 1000),
    ("load", "Memory Peak Physical, kB"): ("peak_load_mem_usage(mb)", 1 / 1024),
    ("forward", "Clock Monotonic Time, s"): ("avg_inference_latency(ms)", 1000),
    ("forward", "Memory Peak Physical, kB"): ("peak_inference_mem_usage(mb)", 1 / 1024),
    ("generate", "Clock Monotonic Time, s"): ("generate_time(ms)", 1000),
    ("generate", "Tokens Per Second, t/s"): ("token_per_sec", 1),
}
_PLAN = re.compile(r'benchmark_configs(?:=|::)(\{\s*".*)')

_OBSERVER = "PyTorchObserver "
_SPANS = {
    "model_load_time": ("model_load_start_ms", "model_load_end_ms"),
    "total_inference_time": ("inference_start_ms", "inference_end_ms"),
    "encoder_time": ("inference_start_ms", "prompt_eval_end_ms"),
    "generation_time": ("prompt_eval_end_ms", "inference_end_ms"),
    "first_token_latency": ("prompt_eval_end_ms", "first_token_ms"),
}
_RATES = {
    "token_per_sec": ("generated_tokens", "generation_time"),
    "prefill_encoder_throughput": ("prompt_tokens", "encoder_time"),
}
_MODEL_FILE = re.compile(
    rb"The benchmark config is (?P<config>[\w.+-]+)"
    rb"|(?<![\w.+-])(?:(?P<folder>[\w.+-]+)/)?(?P<file>[\w.+-]+)\.pte\b"
)
_HEADING = re.compile(
    rb"^(?:\d[\dTZ:.-]+ )?[ \t]*(?:(?:[=*#>-]{2,}|#|##\[group\]|::group::)[ \t]*(?P<ruled>\w[^\r\n]{0,99})"
    rb"|\[(?P<bracketed>\w[^\]\r\n]{0,99})\]"
    rb"|(?:(?:Running|Benchmarking)(?: benchmark)?(?: for)?(?: model)?:?|Model[:=]) *"
    rb"(?P<named>\w[^\r\n]{0,99}))"
    rb"[ \t\r]*$",
    re.MULTILINE | re.IGNORECASE,
)
_WIDEST_REPEATS = 5  # the slowest over the fastest; a throttled phone stays well below this


def parse_device_log(data: bytes, file_name: str) -> Parsed:
    parsed = Parsed(executorch.LOG)
    for marker, read in ((b"' measured [", _xctest), (b"benchmark_configs", _plan)):
        found = (result for _, _, own in _lines_with(data, marker, read, parsed) for result in own)
        parsed.results += {(one.series_in_run, one.metric): one for one in found}.values()  # the last counts
    _add_observed(data, file_name, parsed)
    return parsed


def _lines_with(
    data: bytes, marker: bytes, read: Callable[[str], T], parsed: Parsed
) -> Iterator[tuple[int, int, T]]:
    """Yield the number, offset and content of each line with the marker, without splitting the whole log."""
    line_number, start, end = 1, 0, 0
    while (found := data.find(marker, end)) >= 0:
        line_number += data.count(b"\n", start, found)
        start = data.rfind(b"\n", 0, found) + 1
        end = data.find(b"\n", found) % (len(data) + 1)
        try:
            if end - start <= _LONGEST_LINE:
                yield line_number, start, read(data[start:end].decode(errors="replace"))
        except (ValueError, RecursionError) as error:
            cause = "its JSON is broken" if isinstance(error, json.JSONDecodeError) else str(error)
            parsed.bad_lines.append(BadLine(line_number, f"a result line cannot be read: {cause}"))


def _xctest(line: str) -> list[Result]:
    match = _XCTEST.search(line[:4096])
    if not match or (match["method"], match["metric"]) not in _XCTEST_METRICS:
        return []
    # The printed average has three decimals, which is whole milliseconds; the values have six.
    metric, factor = _XCTEST_METRICS[match["method"], match["metric"]]
    if not (values := numbers([round(value * factor, 9) for value in numbers(match["values"])])):
        raise ValueError("it lists no values")
    model, backend = executorch.split_model_file(match["file"])
    os = f"{match['os']} {match['version'].replace('_', '.')}"
    device = re.sub(r"(?<=\d)_(?=\d+$)", ",", match["hardware"])  # as Apple writes it: iPhone15,4
    config = executorch.config_of(backend, device, executorch.platform_of(os), os)
    return [measured(config, model, metric, values)]


def _plan(line: str) -> list[Result]:
    match = _PLAN.search(line)
    plan = mapping(json.JSONDecoder().raw_decode(match[1])[0]) if match else {}
    return list(executorch.plan_results(plan)) if executorch.is_plan(plan) else []


class _Subject(NamedTuple):
    """All that the log says about what a line measured."""

    model_file: str = ""
    folder: str = ""
    heading: str = ""
    prompt_tokens: str = ""


def _add_observed(data: bytes, file_name: str, parsed: Parsed) -> None:
    """Add the LLM runner's PyTorchObserver lines. Those of one subject are its repeats."""
    lines_of: dict[_Subject, dict[int, dict[str, float]]] = defaultdict(dict)
    subject, searched = _Subject(), 0
    for line, start, (tokens, values) in _lines_with(data, b"PyTorchObserver {", _observed, parsed):
        subject, searched = _subject(subject._replace(prompt_tokens=tokens), data, searched, start), start
        lines_of[subject][line] = values
    headings = {subject.heading for subject in lines_of if not subject.model_file}
    if headings:
        other = "heading above each does." if len(headings) > 1 else "file's name does. Use --set model=NAME."
        parsed.assumptions.append(f"PyTorchObserver lines name no model, so the {other}")
    for subject, lines in lines_of.items():
        name = subject.model_file or (subject.heading if len(headings) > 1 else "")
        model, backend = executorch.split_model_file(name or file_name.rsplit(".", 1)[0])
        config = executorch.config_of(backend, "", "")
        settings = canonical_params(dict(zip(subject._fields[1:], subject[1:], strict=True)))
        for metric in (*_SPANS, *_RATES):
            if repeats := [one[metric] for one in lines.values() if metric in one]:
                parsed.results.append(measured(config, model, metric, repeats)._replace(settings=settings))
        # Times would not do for this: they depend on how many tokens were generated.
        rates = [rate for one in lines.values() if (rate := next(filter(None, map(one.get, _RATES)), 0))]
        if rates and (spread := max(rates) / min(rates)) > _WIDEST_REPEATS:
            reason = f"PyTorchObserver lines that differ {spread:.0f}-fold are taken for repeats of {model}"
            parsed.bad_lines.append(BadLine(min(lines), f"{reason}; print `=== NAME ===` above each model's"))


def _subject(subject: _Subject, data: bytes, start: int, end: int) -> _Subject:
    """A PyTorchObserver line names no model, so the text between it and the one before has to."""
    for mention in _MODEL_FILE.finditer(data, start, end):
        config, folder, file = (group.decode() for group in mention.groups(b""))
        same_folder = subject.folder if (name := config or file) == subject.model_file else ""
        subject = subject._replace(model_file=name, folder=paths.without_counters(folder) or same_folder)
    for heading in _HEADING.finditer(data, start, end):
        words = b"".join(heading.groups(b"")).decode(errors="replace").strip("=*#<- \t")
        subject = subject._replace(heading=paths.without_counters(words) or subject.heading)
    return subject


def _observed(line: str) -> tuple[str, dict[str, float]]:
    """Return the length of a line's prompt, and its metrics."""
    stats = mapping(json.JSONDecoder().raw_decode(line.partition(_OBSERVER)[2])[0])
    to_ms = 1000 / (number(stats.get("SCALING_FACTOR_UNITS_PER_SECOND")) or 1000)
    values = {}
    for metric, stamps in _SPANS.items():
        start, end = (number(stats.get(stamp)) for stamp in stamps)
        # A stamp of 0 was never taken. A phase that did not happen, such as decoding, takes no time.
        if start and end and (end > start or (end == start and metric == "first_token_latency")):
            values[metric] = (end - start) * to_ms
    for metric, (count, span) in _RATES.items():
        if (tokens := number(stats.get(count))) and values.get(span):
            values[metric] = tokens / values[span] * 1000
    finite = {metric: value for metric, value in values.items() if number(value) is not None}
    return text(stats.get("prompt_tokens")), finite
