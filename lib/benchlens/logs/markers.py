"""The lines that give a log its structure, found in one pass."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from benchlens.logs.text import Log, Mask, matches
from benchlens.status_codes import PASSING_WORDS

MODEL_BANNER = r"(cuda|cpu|xpu|mps|hpu|xla|mtia|npu)(?::\d+)? +(train|eval) +([\w./+-]+)"
RESULT_WORD = (
    rf"({'|'.join(PASSING_WORDS)}|PASS|FAIL|INCORRECT|ERROR|TIMEOUT|timeout|OOM|\d+\.\d+x|fail_\w+|eager_\w+|"
    r"model_fail_to_load|warmup_failed|infra_error|not_bitwise_equivalent)(?: SAME| p=[\d.]+)?\s*$"
)
# These words mean a failed model wherever they stand. The others need a running harness around them.
FAILURE_WORD = (
    r"fail_(?:accuracy|to_run\w*|batch_invariance\w*)|model_fail_to_load|warmup_failed|not_bitwise_equivalent"
    r"|eager_(?:fail_to_run|two_runs_differ|(?:1st|2nd)_run_(?:fail|OOM))"
)
_LONGEST_RESULT = 60
# A shell's trace, CI's mark, or a prompt such as `(env) me@host:~/pytorch$ `.
_PROMPT = r"(?:\++ |\[command\]|(?:\(\S+\) )?(?:\[[^\]]*\]|\S*@\S+(?: \S+)? ?|[~/]\S* ?|\w+-[\d.]+)?[$#%] )"
_WORD = r"""(?:'[^']*'|"[^"$`\\]*"|[^\s'"$`\\;|&<>])*"""
_LAUNCHERS = r"(?:time|timeout|env|nohup|nice|stdbuf|taskset|numactl|srun) (?:\S+ ){0,12}?"
_PYTHON = rf"""(?:\w+=(?:['"][^'" ]* [^'"]*['"]|\S*) )*(?:{_LAUNCHERS})?\S*python[\d.]* """
_ASSIGNMENT = re.compile(rf"(\w+)(?:={_WORD})?")
_PLACE = re.compile(r"(?:PATH|DIR|HOME|ROOT)$")  # such a variable is true only of the machine that ran


class Kind(StrEnum):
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
    VARIABLE = rf"{_PROMPT}(export |unset |)([A-Z_][A-Z\d_]*(?:={_WORD})?(?: \w+(?:={_WORD})?)*) *$"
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
    # A result that ends a line of other output. After a letter or a space, "pass" is just English.
    GLUED = rf"(?:[^=,]({FAILURE_WORD})|[^A-Z_](PASS|FAIL)|[\d.!)\]](pass)|[^\w\s](\d+\.\d{{3}}x))\s*$"


_COMMANDS = (Kind.LAUNCH, Kind.EXPORT_COMMAND)
_AT_THE_START = {kind: re.compile(kind, re.ASCII) for kind in Kind if kind not in (Kind.LOADING, Kind.GLUED)}


class Marker(NamedTuple):
    line: int
    kind: Kind
    fields: tuple[str, ...] = ()


def find_markers(log: Log) -> tuple[list[Marker], Mask]:
    """Also return, by line number, where CI prints a step's script and environment, which are not output."""
    bars = np.flatnonzero(matches(log.raw, Kind.LOADING)) + 1
    markers = [Marker(line, Kind.LOADING) for line in bars.tolist()]
    for line, text in log.lines(log.matching(f"^(?:{'|'.join(_AT_THE_START)})")):
        found = ((kind, match) for kind, pattern in _AT_THE_START.items() if (match := pattern.match(text)))
        markers += [Marker(line, kind, match.groups("")) for kind, match in islice(found, 1)]
    for line, text in log.lines(log.matching(Kind.GLUED)):
        if match := re.search(Kind.GLUED, text.rstrip()[-_LONGEST_RESULT:], re.ASCII):
            markers.append(Marker(line, Kind.GLUED, ("".join(match.groups("")),)))
    markers.sort(key=lambda marker: marker.line)  # stable, so a bar stays ahead of the message glued to it
    in_script = _script_lines(log, markers)
    return list(_with_variables(marker for marker in markers if not in_script[marker.line])), in_script


def _with_variables(markers: Iterable[Marker]) -> Iterator[Marker]:
    """Put before each command the variables that its step has exported, and those traced just before it."""
    exported: dict[str, str] = {}
    traced: dict[str, str] = {}  # a shell traces `NAME=value command` as a line for each part
    traced_at = 0
    for marker in markers:
        line, kind, fields = marker
        if kind == Kind.VARIABLE:  # one that is unset stays as a name with no value
            words = {one[1]: one[0] for one in _ASSIGNMENT.finditer(fields[1]) if not _PLACE.search(one[1])}
            traced = traced if line == traced_at + 1 else {}
            (exported if fields[0] else traced).update(words)
            traced_at = line
        elif kind == Kind.STEP:
            exported.clear()
        elif kind in _COMMANDS:
            variables = exported | traced if line == traced_at + 1 else exported
            command = " ".join([*(word for word in variables.values() if "=" in word), fields[0]])
            marker = Marker(line, kind, (command,))
        yield marker


def _script_lines(log: Log, markers: list[Marker]) -> Mask:
    in_script = np.zeros(log.line_count + 1, bool)
    for start, end in pairwise(marker for marker in markers if marker.kind in (Kind.STEP, Kind.END_GROUP)):
        if start.kind == Kind.STEP and start.fields[0] and end.kind == Kind.END_GROUP:
            in_script[start.line + 1 : end.line] = True
    return in_script
