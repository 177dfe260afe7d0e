"""The lines that give a log its structure, found in one pass."""

import re
from enum import Enum
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from benchlens.logs.text import Log, Mask, matches, shorten

MODEL_BANNER = r"(cuda|cpu|xpu|mps|hpu|xla|mtia|npu)(?::\d+)? +(train|eval) +([\w./+-]+)"
RESULT_WORD = (
    r"(pass|pass_due_to_skip|PASS|FAIL|INCORRECT|ERROR|TIMEOUT|timeout|OOM|\d+\.\d+x|fail_\w+|eager_\w+|"
    r"model_fail_to_load|warmup_failed|infra_error|not_bitwise_equivalent)(?: SAME| p=[\d.]+)?\s*$"
)
# These words mean a failed model wherever they stand. The others need a running harness around them.
FAILURE_WORD = (
    r"fail_(?:accuracy|to_run\w*|batch_invariance\w*)|model_fail_to_load|warmup_failed|not_bitwise_equivalent"
    r"|eager_(?:fail_to_run|two_runs_differ|(?:1st|2nd)_run_(?:fail|OOM))"
)
# A result that ends a line of other output. After a letter or a space, "pass" is just English.
GLUED_RESULT = rf"(?:[^=,]({FAILURE_WORD})|[^A-Z_](PASS|FAIL)|[\d.!)\]](pass)|[^\w\s](\d+\.\d{{3}}x))\s*$"
_LONGEST_RESULT = 60
_PROMPT = r"(?:\++ |\$ |\[command\])"
_PYTHON = r"(?:\w+=\S* |time |taskset -c \S+ |numactl (?:\S+ )+?)*\S*python[\d.]* "


class Kind(Enum):
    """Each value is matched from the start of a cleaned line, by RE2 and then by `re`. The first wins."""

    BANNER = rf"{MODEL_BANNER}(?: +(.*))?$"
    RESULT = RESULT_WORD
    EXIT = r"Run failed with return code: +(-?\d+)"
    LOAD_FAILED = r"(?:WARNING:(?:root|common|__main__):)?([\w.+-]+) failed to load\s*$"
    EAGER_FAILED = r"(?:ERROR:\w+:)?Backend eager failed in warmup"
    TRACEBACK = r"Traceback \(most recent call last\)"
    MODEL_PATH = r' +File "[^"]*torchbenchmark/(?:canary_)?models/([\w.-]+)/'
    SUMMARY = r"(?:accuracy|speedup) +(?:pass_rate|gmean)="
    CHECKER = r"([\w./+-]+) +(?:FAIL|IMPROVED|MISSING|MISSING_ACCURACY|MISSING_EXPECTED):(?: +\w+=|\s*$)"
    LAUNCH = (
        rf"{_PROMPT}?({_PYTHON}(?:\S+ )*?\S*(?:(?:torchbench|huggingface|timm_models)\.py |"
        r"dynamo/\w+\.py (?:.* )?--(?:accuracy|performance)\b).*)"
    )
    EXPORT_COMMAND = (
        rf"{_PROMPT}((?:optimum-cli export executorch|(?:bash )?\S*test_(?:model|llama)\.sh|"
        rf"{_PYTHON}(?:-m )?\S*(?:export|aot_compiler)\w*(?:\.py)?) .*)"
    )
    VARIABLE = r"\++ ((?:(?:PY)?TORCH|TRITON|AOT|OMP|MKL|KMP|CUDA)\w+=\S*)$"
    TRACE = r"\++ "
    STEP = r"(##\[group\]Run )|Post job cleanup\.|Cleaning up orphan processes"
    SUCCESS = (
        r"PyTorchObserver |I \S+ executorch:\S+ Model executed|Finished: SUCCESS|Job succeeded|BUILD SUCCESS"
    )
    TENSOR = r"(?:\[ +|inductor: )(?:before|after)_launch"
    END_GROUP = r"##\[endgroup\]"
    ERROR = r"##\[error\]|Error: Process completed with exit code"  # the second as copied from the browser
    EXPORT = r"(?:##\[group\]|::group::)?Exporting (\S+) model: (\S+)"
    EXPORTED = r"(?:\[?INFO.*)?Saved exported program to "
    PLAN = r"The benchmark config is (\S+)"
    PHASE = r"\[DEVICEFARM\] #+ Entering phase (\w+)"
    ANDROID_STATUS = r"INSTRUMENTATION_STATUS_CODE: (-?\d+)"
    ANDROID_FAILED = r"\[PyTorch\] Marking the test suite as failed|INSTRUMENTATION_RESULT: shortMsg="
    WAITING = r"Waiting for benchmark results"
    REPORTED = r'[\[{ ]*"(?:benchmarkModel|metric)"|\S*benchmark_results\.json: 1 file pulled'
    IOS_TEST = r"Test [Cc]ase '([^']+)' (started|passed|failed)"
    IOS_CRASH = r"Restarting after unexpected exit"
    # These two are not at the start of a cleaned line, and are found apart.
    LOADING = "loading model: "
    GLUED = GLUED_RESULT


_KINDS = [kind for kind in Kind if kind not in (Kind.LOADING, Kind.GLUED)]
_ANY_MARKER = "^(?:" + "|".join(kind.value for kind in _KINDS) + ")"
_WHICH = re.compile("|".join(f"(?P<{kind.name}>{kind.value})" for kind in _KINDS), re.ASCII)
_FIELD_COUNT = {kind.name: re.compile(kind.value).groups for kind in _KINDS}


class Marker(NamedTuple):
    line: int
    kind: Kind
    fields: tuple[str, ...] = ()


def find_markers(log: Log) -> tuple[list[Marker], Mask]:
    """Also return, by line number, where CI prints a step's script and environment, which are not output."""
    numbers = log.matching(_ANY_MARKER)
    # Set-up scripts print thousands of shell traces in a row. Only the first can end a section.
    texts = log.take(numbers)
    traced = matches(texts, r"^\++ ")
    plain = traced & ~matches(texts, r"python|^\++ [A-Z_]+=\S*$|export|test_")
    numbers = numbers[~(plain & np.isin(numbers - 1, numbers[traced]))]
    found = map(_read_marker, numbers.tolist(), shorten(log.take(numbers)))
    bars = [Marker(number, Kind.LOADING) for number in log.matching_raw(Kind.LOADING.value).tolist()]
    # The sort is stable, so a bar stays ahead of the message that is glued to it.
    markers = sorted([*bars, *filter(None, found), *_glued_results(log)], key=lambda marker: marker.line)
    in_script = _script_lines(log, markers)
    return [marker for marker in markers if not in_script[marker.line]], in_script


def _read_marker(number: int, text: str) -> Marker | None:
    match = _WHICH.match(text)
    if not (match and match.lastgroup and match.lastindex):
        return None
    fields = match.groups("")[match.lastindex : match.lastindex + _FIELD_COUNT[match.lastgroup]]
    return Marker(number, Kind[match.lastgroup], fields)


def _glued_results(log: Log) -> list[Marker]:
    numbers = log.matching(GLUED_RESULT)
    endings = pc.utf8_slice_codeunits(pc.ascii_rtrim_whitespace(log.take(numbers)), -_LONGEST_RESULT)
    found = (re.search(GLUED_RESULT, ending, re.ASCII) for ending in endings.to_pylist())
    return [
        Marker(number, Kind.GLUED, ("".join(match.groups("")),))
        for number, match in zip(numbers.tolist(), found, strict=True)
        if match
    ]


def _script_lines(log: Log, markers: list[Marker]) -> Mask:
    in_script = np.zeros(log.line_count + 1, bool)
    in_script[log.matching_raw(r"\x1b\[36;1m")] = True
    opened = None
    for marker in markers:
        if marker.kind == Kind.STEP:
            opened = marker.line if marker.fields[0] else None
        elif marker.kind == Kind.END_GROUP and opened:
            in_script[opened + 1 : marker.line] = True
            opened = None
    return in_script
