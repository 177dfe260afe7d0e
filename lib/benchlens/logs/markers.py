"""The lines that give a log its structure, found in one pass."""

import re
from typing import NamedTuple

import numpy as np

from benchlens.logs.text import Log, Mask, matches, shorten

BANNER = r"(cuda|cpu|xpu|mps|hpu|xla|mtia|npu)(?::\d+)? +(train|eval) +([\w./+-]+)"
RESULT = (
    r"(pass|pass_due_to_skip|PASS|FAIL|ERROR|TIMEOUT|timeout|OOM|\d+\.\d+x|fail_\w+|eager_\w+|"
    r"model_fail_to_load|warmup_failed|infra_error|not_bitwise_equivalent)(?: SAME| p=[\d.]+)?\s*$"
)
_PROMPT = r"(?:\++ |\$ |\[command\])"
_PYTHON = r"(?:\w+=\S* |time |taskset -c \S+ |numactl (?:\S+ )+?)*\S*python[\d.]* "

# Each is matched from the start of a cleaned line, by RE2 and then by `re`. The first that fits wins.
MARKERS = {
    "banner": rf"{BANNER}(?: +(.*))?$",
    "result": RESULT,
    "exit": r"Run failed with return code: +(-?\d+)",
    "load_failed": r"(?:WARNING:(?:root|common|__main__):)?([\w.+-]+) failed to load\s*$",
    "eager_failed": r"(?:ERROR:\w+:)?Backend eager failed in warmup",
    "traceback": r"Traceback \(most recent call last\)",
    "model_path": r' +File "[^"]*torchbenchmark/(?:canary_)?models/([\w.-]+)/',
    "summary": r"(?:accuracy|speedup) +(?:pass_rate|gmean)=",
    "checker": r"([\w./+-]+) +(?:FAIL|IMPROVED|MISSING|MISSING_ACCURACY|MISSING_EXPECTED):(?: +\w+=|\s*$)",
    "launch": rf"{_PROMPT}?({_PYTHON}(?:\S+ )*?\S*(?:(?:torchbench|huggingface|timm_models)\.py |"
    r"dynamo/\w+\.py (?:.* )?--(?:accuracy|performance)\b).*)",
    "export_command": rf"{_PROMPT}((?:optimum-cli export executorch|(?:bash )?\S*test_(?:model|llama)\.sh|"
    rf"{_PYTHON}(?:-m )?\S*(?:export|aot_compiler)\w*(?:\.py)?) .*)",
    "variable": r"\++ (TORCH\w+=\S*)$",
    "trace": r"\++ ",
    "step": r"(##\[group\]Run )|Post job cleanup\.|Cleaning up orphan processes",
    "end_group": r"##\[endgroup\]",
    "error": r"##\[error\]",
    "export": r"(?:##\[group\]|::group::)?Exporting (\S+) model: (\S+)",
    "exported": r"(?:\[?INFO.*)?Saved exported program to ",
    "plan": r"The benchmark config is (\S+)",
    "phase": r"\[DEVICEFARM\] #+ Entering phase (\w+)",
    "android_status": r"INSTRUMENTATION_STATUS_CODE: (-?\d+)",
    "android_failed": r"\[PyTorch\] Marking the test suite as failed|INSTRUMENTATION_RESULT: shortMsg=",
    "waiting": r"Waiting for benchmark results",
    "reported": r'[\[{ ]*"(?:benchmarkModel|metric)"|\S*benchmark_results\.json: 1 file pulled',
    "ios_test": r"Test [Cc]ase '([^']+)' (started|passed|failed)",
    "ios_crash": r"Restarting after unexpected exit",
}
ANY_MARKER = "^(?:" + "|".join(MARKERS.values()) + ")"
_WHICH = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in MARKERS.items()), re.ASCII)
_FIELD_COUNT = {kind: re.compile(pattern).groups for kind, pattern in MARKERS.items()}


class Marker(NamedTuple):
    line: int
    kind: str
    fields: tuple[str, ...] = ()


class Outline(NamedTuple):
    markers: list[Marker]
    echoed: Mask  # by line number: a step's script and environment, which are not output


def outline(log: Log) -> Outline:
    numbers = log.matching(ANY_MARKER)
    # Of a run of shell traces only the first can end a section, and set-up scripts print thousands.
    texts = log.take(numbers)
    traced = matches(texts, r"^\++ ")
    plain = traced & ~matches(texts, r"python|TORCH|export|test_")
    numbers = numbers[~(plain & np.isin(numbers - 1, numbers[traced]))]
    found = map(_read_marker, numbers.tolist(), shorten(log.take(numbers)))
    bars = [Marker(number, "loading") for number in log.matching_raw("loading model: ").tolist()]
    # The sort is stable, so a bar stays ahead of the message that is glued to it.
    markers = sorted([*bars, *filter(None, found)], key=lambda marker: marker.line)
    echoed = _echoed_lines(log, markers)
    return Outline([marker for marker in markers if not echoed[marker.line]], echoed)


def _read_marker(number: int, text: str) -> Marker | None:
    match = _WHICH.match(text)
    if not (match and match.lastgroup and match.lastindex):
        return None
    fields = match.groups("")[match.lastindex : match.lastindex + _FIELD_COUNT[match.lastgroup]]
    return Marker(number, match.lastgroup, fields)


def _echoed_lines(log: Log, markers: list[Marker]) -> Mask:
    echoed = np.zeros(log.line_count + 1, bool)
    echoed[log.matching_raw(r"\x1b\[36;1m")] = True
    opened = None
    for marker in markers:
        if marker.kind == "step":
            opened = marker.line if marker.fields[0] else None
        elif marker.kind == "end_group" and opened:
            echoed[opened + 1 : marker.line] = True
            opened = None
    return echoed
