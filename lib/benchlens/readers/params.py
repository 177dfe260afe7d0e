"""The settings that come with a result.

Those of `params_of` always name its series. Those of `settings_in` do only where they tell two results apart.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from benchlens.readers.records import Record, mapping, text, unpacked

# These have a column of their own, describe the benchmark, or change from run to run.
_NOT_IDENTIFYING = re.compile(
    r"(device|arch|backend|dtype|mode|model|model_name|name|output|host|hostname|port|runner|job_\w+|failure_type)"
    r"|(.*_)?(description|comment|remark|note|url|uri|link|id|uuid|arn|path|dir|file|filename|json|seed|sha|hash"
    r"|commit|branch|version|date|time|timestamp|token|key|secret|password)s?"
)
_URL_OR_PATH = re.compile(r"\w+://|arn:|\.{0,2}/|~/|[A-Za-z]:\\")
# vLLM stores its whole command line, which gains options with every release.
_IDENTIFYING_ARGS = {
    *("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size"),
    *("request_rate", "max_concurrency"),
    *("input_len", "output_len", "random_input_len", "random_output_len"),
    *("batch_size", "dataset_name", "quantization"),
}
# These differ between two tries of one thing, or are measured, or secret.
_NOT_A_SETTING = re.compile(
    r"(.*[_.])?(id|uuid|arn|url|uri|link|sha|hash|commit|branch|date|time|timestamp|host|hostname|port|pid|runner"
    r"|seed|token|key|secret|password|description|comment|remark|note"
    r"|std|stdev|stddev|variance|err|error|min|max|mean|median|p\d+|percentile|duration"
    r"|completed|failed|unit|benchmark_value|benchmark_config|failure_type|result_\w+)(?<!_tokens)s?(?<!_tokens)"
    r"|(job|total|output_(json|dir|file|path)|partition|elapsed)(_.*)?|output|(args\.)?output_json"
)
_COUNTER = re.compile(
    r"(.*[_.])?(run|attempt|try|retry|trial|rep|repeat|repetition|round|iter|iteration|sample|index|idx)s?"
    r"(_(id|no|num|number))?|unnamed.*|column_\d+"  # the last two are the index that pandas writes
)
_MEASURED = re.compile(r"[-+]?\d*[.,]\d{3,}([eE][-+]?\d+)?")
_SAYS_NOTHING = re.compile(r"|none|null|(\w+://|arn:|/tmp/).*", re.IGNORECASE)


def canonical_params(settings: Mapping[str, Any]) -> str:
    return json.dumps(settings, sort_keys=True, separators=(",", ":")) if settings else ""


def plain_number(number: float) -> float:
    return int(number) if number.is_integer() else number


def params_of(extra: Record, model: Record) -> str:
    """Return canonical JSON that is the same before and after ClickHouse turned each value into text."""
    args = {key: value for key, value in mapping(extra.get("args")).items() if key in _IDENTIFYING_ARGS}
    settings = {**mapping(model.get("extra_info")), **extra, "args": None, **args}
    if text(model.get("type")) != "OSS model":
        settings["model_type"] = model.get("type")
    return canonical_params(_identifying(settings))


def _identifying(settings: Record) -> Record:
    plain = {key: _plain(value) for key, value in settings.items() if not _is_incidental(key)}
    return {key: value for key, value in plain.items() if value not in (None, [], {})}


@lru_cache(maxsize=1024)
def _is_incidental(key: str) -> bool:
    return bool(_NOT_IDENTIFYING.fullmatch(key.lower())) and not key.lower().endswith("_tokens")


def _plain(value: Any) -> Any:
    value = unpacked(value)
    if isinstance(value, dict):
        return _identifying(value)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    word = text(value)
    if word.lower() in ("", "null", "none") or _URL_OR_PATH.match(word):
        return None
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    try:
        number = float(word)
    except ValueError:
        return word
    return plain_number(number) if math.isfinite(number) else str(number)


@lru_cache(maxsize=4096)
def may_be_setting(name: str) -> bool:
    return not any(_NOT_A_SETTING.fullmatch(step) or is_counter(step) for step in name.lower().split("."))


def is_counter(name: str) -> bool:
    """Whether a column only numbers the repeats of a measurement."""
    return bool(_COUNTER.fullmatch(name))


def looks_measured(value: str) -> bool:
    """Settings are round. A number with three decimals or more was measured."""
    return bool(_MEASURED.fullmatch(value))


def settings_in(record: Record) -> str:
    """Return a nested record's settings as a JSON object of text, the same after ClickHouse stored it."""
    written = ((key, _hashable(value)) for key, value in record.items() if may_be_setting(key))
    return _settings_in(tuple(written))


def _hashable(value: Any) -> str:
    return json.dumps(value) if isinstance(value, (dict, list)) else text(value)


@lru_cache(maxsize=256)  # the records of a file nearly all say the same
def _settings_in(written: tuple[tuple[str, str], ...]) -> str:
    settings = _flattened(dict(written), "")
    return canonical_params({name: value for name, value in settings if not _SAYS_NOTHING.fullmatch(value)})


def _flattened(record: Record, prefix: str) -> Iterator[tuple[str, str]]:
    for key, given in record.items():
        if not may_be_setting(key):
            continue
        value = unpacked(given)
        if isinstance(value, dict):
            yield from _flattened(value, prefix if key in ("args", "extra_info") else f"{prefix}{text(key)}.")
        elif not any(looks_measured(text(item)) for item in (value if isinstance(value, list) else [value])):
            yield prefix + text(key), _as_text(value)


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return json.dumps(value, separators=(",", ":")) if value else ""
    word = text(value)
    return word.lower() if word.lower() in ("true", "false") else re.sub(r"^(\d+)\.0$", r"\1", word)
