"""Results that exist only as lines of a log: XCTest measurements, PyTorchObserver lines and plans."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from benchlens.readers import executorch, paths
from benchlens.readers.parsed import BadLine, Config, Parsed, Result, canonical_params, measured
from benchlens.readers.records import Record, mapping, number, numbers, text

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

_Repeats = dict[tuple[Config, str, str], list[float]]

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
    repeats: _Repeats = defaultdict(list)
    plans: dict[object, Result] = {}
    observer = _ObserverLines(data)
    for marker in (b"' measured [", b"PyTorchObserver {", b"benchmark_configs"):
        for line_number, start, line in _lines_with(data, marker):
            try:
                if marker == b"' measured [":
                    repeats.update(_xctest(line))
                elif marker == b"benchmark_configs":
                    plans.update((entry.series_in_run, entry) for entry in _plan(line))
                else:
                    observer.add(line, line_number, start)
            except (ValueError, RecursionError) as error:
                cause = "its JSON is broken" if isinstance(error, json.JSONDecodeError) else str(error)
                parsed.bad_lines.append(BadLine(line_number, f"a result line cannot be read: {cause}"))
    parsed.results = [*(measured(*key, values) for key, values in repeats.items()), *plans.values()]
    observer.finish(file_name, parsed)
    return parsed


def _lines_with(data: bytes, marker: bytes) -> Iterator[tuple[int, int, str]]:
    """Yield the number, offset and text of each line with the marker, without splitting the whole log."""
    line_number, start, end = 1, 0, 0
    while (found := data.find(marker, end)) >= 0:
        line_number += data.count(b"\n", start, found)
        start = data.rfind(b"\n", 0, found) + 1
        end = data.find(b"\n", found) % (len(data) + 1)
        if end - start <= _LONGEST_LINE:
            yield line_number, start, data[start:end].decode(errors="replace")


def _xctest(line: str) -> _Repeats:
    match = _XCTEST.search(line[:4096])
    if not match or (match["method"], match["metric"]) not in _XCTEST_METRICS:
        return {}
    # The printed average has three decimals, which is whole milliseconds; the values have six.
    metric, factor = _XCTEST_METRICS[match["method"], match["metric"]]
    if not (values := numbers([round(value * factor, 9) for value in numbers(match["values"])])):
        raise ValueError("it lists no values")
    model, backend = executorch.split_model_file(match["file"])
    os = f"{match['os']} {match['version'].replace('_', '.')}"
    device = re.sub(r"(?<=\d)_(?=\d+$)", ",", match["hardware"])  # as Apple writes it: iPhone15,4
    config = executorch.config_of(backend, device, executorch.platform_of(os), os)
    return {(config, model, metric): values}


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


class _ObserverLines:
    """The LLM runner's PyTorchObserver lines name no model, so the text above each has to."""

    def __init__(self, data: bytes) -> None:
        self._data, self._searched, self._subject = data, 0, _Subject()
        self._repeats: dict[_Subject, list[tuple[int, dict[str, float]]]] = defaultdict(list)

    def add(self, line: str, line_number: int, start: int) -> None:
        stats = mapping(json.JSONDecoder().raw_decode(line.partition(_OBSERVER)[2])[0])
        subject = self._subject._replace(prompt_tokens=text(stats.get("prompt_tokens")))
        for mention in _MODEL_FILE.finditer(self._data, self._searched, start):
            name, folder = (
                (mention["config"] or mention["file"]).decode(),
                (mention["folder"] or b"").decode(),
            )
            folder = paths.without_counters(folder) or (subject.folder if name == subject.model_file else "")
            subject = subject._replace(model_file=name, folder=folder)
        for heading in _HEADING.finditer(self._data, self._searched, start):
            words = (heading["ruled"] or heading["bracketed"] or heading["named"]).decode(errors="replace")
            subject = subject._replace(
                heading=paths.without_counters(words.strip("=*#<- \t")) or subject.heading
            )
        self._searched, self._subject = start, subject
        self._repeats[subject].append((line_number, _observed(stats)))

    def finish(self, file_name: str, parsed: Parsed) -> None:
        """Add a result for each subject and metric to `parsed`. Lines of one subject are its repeats."""
        headings = {subject.heading for subject in self._repeats if not subject.model_file}
        if len(headings) > 1:
            parsed.assumptions.append("PyTorchObserver lines name no model, so the heading above each does.")
        elif headings:
            advice = "PyTorchObserver lines name no model, so the file's name does. Use --set model=NAME."
            parsed.assumptions.append(advice)
        for subject, repeats in self._repeats.items():
            name = subject.model_file or (subject.heading if len(headings) > 1 else "")
            model, backend = executorch.split_model_file(name or file_name.rsplit(".", 1)[0])
            config = executorch.config_of(backend, "", "")
            settings = {name: value for name, value in subject._asdict().items() if name != "model_file"}
            for metric in (*_SPANS, *_RATES):
                if values := [line[metric] for _, line in repeats if metric in line]:
                    parsed.results.append(
                        measured(config, model, metric, values)._replace(settings=canonical_params(settings))
                    )
            if (spread := _spread(line for _, line in repeats)) > _WIDEST_REPEATS:
                reason = (
                    f"PyTorchObserver lines that differ {spread:.0f}-fold are taken for repeats of {model}"
                )
                parsed.bad_lines.append(
                    BadLine(repeats[0][0], f"{reason}; print `=== NAME ===` above each model's")
                )


def _spread(repeats: Iterable[dict[str, float]]) -> float:
    """Return how far the rates differ. Times would not do: they depend on how many tokens were generated."""
    rates = [
        rate
        for line in repeats
        if (rate := line.get("token_per_sec", line.get("prefill_encoder_throughput")))
    ]
    return max(rates) / min(rates) if rates else 1


def _observed(stats: Record) -> dict[str, float]:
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
    return {metric: value for metric, value in values.items() if number(value) is not None}
