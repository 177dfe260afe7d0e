"""Split the output of benchmarks/dynamo into a section per invocation and model."""

import re
from dataclasses import dataclass, field

from benchlens.logs.commands import Invocation, read_invocation
from benchlens.logs.markers import FAILURE_WORD, RESULT_WORD, Kind, Marker
from benchlens.logs.records import Section
from benchlens.table import Stage

FAILED_TO_LOAD = "failed to load"
_CRASHED = "crashed before the first model"
_PASSED = re.compile(r"pass|PASS|(?!0\.0+x)\d")
_RESULT = re.compile(RESULT_WORD)
_ACCURACY_RESULT = re.compile(r"pass|PASS|fail_|FAIL|INCORRECT|OOM|not_bitwise|eager_(?:1st|2nd|two)")
# The parent process prints these when a child dies, which may be before the child has named its model.
_TIMEOUTS, _DEAD_CHILD = ("timeout", "TIMEOUT"), "ERROR"


def harness_sections(markers: list[Marker], line_count: int) -> list[Section]:
    splitter = _Splitter()
    for marker in markers:
        splitter.read(marker)
    splitter.close(line_count)
    return [child.section() for child in splitter.children]


@dataclass
class _Child:
    """What is known so far of the process that runs one model."""

    invocation: Invocation
    first_line: int
    last_line: int = 0
    model: str | None = None
    likely_model: str | None = None  # the model that a traceback's paths or `--only` point to
    banner: dict[str, str] = field(default_factory=dict)
    result: str = ""
    result_line: int | None = None
    loading: bool = False
    failed_eagerly: bool = False
    exited: bool = False
    raised: bool = False  # a traceback came before the result
    unsure: bool = False  # the result was glued to other output, so a plain one overrules it

    @property
    def passed(self) -> bool | None:
        return bool(_PASSED.match(self.result)) if self.result else None

    @property
    def is_only_traceback(self) -> bool:
        """Whether it lies between two models, with no loading bar, banner or result of its own."""
        return not (self.loading or self.model or self.result)

    def section(self) -> Section:
        model = self.model or self.likely_model
        got_to_run = self.banner or self.result.startswith(("fail_", "warmup_failed"))
        eager = not got_to_run or self.failed_eagerly or self.result.startswith(("eager", "model_fail"))
        target = self.invocation.target or _target_of(self.result)
        stage = Stage.EAGER if eager else target or Stage.PERFORMANCE
        return Section(
            model=model,
            first_line=self.first_line,
            last_line=self.last_line,
            passed=self.passed,
            result=self.result,
            target=target,
            output=self.invocation.output,
            config=self.invocation.config | self.banner,
            command=self.invocation.rerun(model),
            result_line=self.result_line,
            stage=Stage.JOB if self.result == _CRASHED else stage,
        )


class _Splitter:
    def __init__(self) -> None:
        self.children: list[_Child] = []
        self.open: _Child | None = None
        self.invocation = Invocation()
        self.running = False  # outside the harness, a lone `ERROR` or `timeout` is just a word
        self.variables: list[Marker] = []
        self.reloaded_at: int | None = None
        self.unclaimed_from = 1  # the first line after the last section or step
        self.last_path: Marker | None = None

    def read(self, marker: Marker) -> None:
        line, child = marker.line, self.open
        match marker.kind:
            case Kind.VARIABLE:
                follows = bool(self.variables) and self.variables[-1].line == line - 1
                self.variables = [*self.variables, marker] if follows else [marker]
            case Kind.LAUNCH:
                self._launch(line, marker.fields[0])
            case Kind.LOADING:
                self._loading(line)
            case Kind.BANNER:
                self._banner(line, *marker.fields)
            case Kind.LOAD_FAILED:
                self._load_failed(line, marker.fields[0])
            case Kind.RESULT if self.running:
                self._result(line, marker.fields[0])
            case Kind.RESULT if re.fullmatch(FAILURE_WORD, marker.fields[0]):
                self._result(line, marker.fields[0])
            case Kind.GLUED if child and child.model and not child.result:
                self._finish(child, line, marker.fields[0])
                child.unsure = True
            case Kind.EXIT:
                self._exit(line, f"return code {marker.fields[0]}")
            case Kind.TRACEBACK if self.running:
                self._traceback(line)
            case Kind.MODEL_PATH if (
                child and not child.likely_model and marker.fields[0] != self._last_model()
            ):
                child.likely_model = marker.fields[0]
            case Kind.MODEL_PATH if child is None:
                self.last_path = marker
            case Kind.EAGER_FAILED if child:
                child.failed_eagerly = True
            case Kind.TRACE | Kind.CHECKER if child and child.result:
                self.close(line - 1)
            case Kind.SUMMARY | Kind.STEP | Kind.ERROR:
                self.close(line - 1)
                self.invocation, self.running = Invocation(), False

    def close(self, last_line: int) -> None:
        child, self.open, self.reloaded_at = self.open, None, None
        self.unclaimed_from, self.last_path = last_line + 1, None
        if child and (not child.is_only_traceback or child.likely_model):
            child.last_line = max(last_line, child.first_line)
            self.children.append(child)

    def _start(self, line: int) -> _Child:
        self.close(line - 1)
        self.open, self.running = _Child(self.invocation, line, likely_model=self.invocation.only), True
        return self.open

    def _last_model(self) -> str | None:
        return self.children[-1].model if self.children else None

    def _launch(self, line: int, command: str) -> None:
        child = self.open
        ran_a_model = bool(self.children) and self.children[-1].invocation is self.invocation
        if child and child.is_only_traceback and not ran_a_model:
            child.result = _CRASHED  # the script went on to its next command
        self.close(line - 1)
        # A shell traces `NAME=value command` as a line for each assignment, then the command.
        traced = self.variables if self.variables and self.variables[-1].line == line - 1 else []
        self.invocation = read_invocation(" ".join([*(marker.fields[0] for marker in traced), command]))
        self.running = True

    def _loading(self, line: int) -> None:
        child = self.open
        if child is None or child.result or child.is_only_traceback:
            if child and child.is_only_traceback:
                child.likely_model = None  # this harness would have reported a dead child, so none died
            self._start(line).loading = True
        elif child.model:
            self.reloaded_at = self.reloaded_at or line

    def _banner(self, line: int, device: str, mode: str, model: str, rest: str) -> None:
        child = self.open
        if child is None or child.result or child.model:
            child = self._start(self.reloaded_at or line)
        elif child.is_only_traceback and child.likely_model not in (None, model):
            child = self._start(line)
        child.model = model
        child.banner = {"device": device, "mode": "training" if mode == "train" else "inference"}
        if result := _RESULT.match(rest):
            self._result(line, result[1])

    def _load_failed(self, line: int, model: str) -> None:
        child = self.open
        if child is None or child.model not in (None, model) or (child.result and not child.model):
            child = self._start(line)
        child.model, child.failed_eagerly = model, True
        self._finish(child, line, FAILED_TO_LOAD)

    def _traceback(self, line: int) -> None:
        child = self.open
        # Some releases print the traceback after its `failed to load` line, and others before.
        announced = child is not None and child.result == FAILED_TO_LOAD and not child.raised
        if not announced:
            child = self._start(line) if child is None or child.result else child
            child.raised = True

    def _result(self, line: int, word: str) -> None:
        child = self.open
        if word == _DEAD_CHILD:
            self._exit(line, word)
        elif word in _TIMEOUTS:
            child = child if child and not child.result else self._start(line)
            child.exited = True
            self._finish(child, line, word)
        elif child and (child.model or not _PASSED.match(word)):
            self._finish(child, line, word)
        elif child is None and re.fullmatch(FAILURE_WORD, word):  # an excerpt that starts after the banner
            path = self.last_path
            child = self._start(self.unclaimed_from)
            child.likely_model = child.likely_model or (path.fields[0] if path else None)
            self._finish(child, line, word)

    def _exit(self, line: int, word: str) -> None:
        """Give a bad exit to the model that has just failed, else to a child that never finished."""
        child = self.open
        if (
            child
            and child.is_only_traceback
            and not child.likely_model
            and self._continues_last_failure(child)
        ):
            child = self.open = self.children.pop()
        if child is None or child.passed or child.exited:
            child = self._start(line)
        child.exited = True
        self._finish(child, line, word)

    def _continues_last_failure(self, child: _Child) -> bool:
        if not self.children:
            return False
        before = self.children[-1]
        return before.passed is False and not before.exited and before.last_line == child.first_line - 1

    def _finish(self, child: _Child, line: int, word: str) -> None:
        self.reloaded_at = None
        if not child.result or child.unsure:
            child.result, child.result_line, child.unsure = word, line, False


def _target_of(result: str) -> Stage | None:
    if result == "warmup_failed" or result[:1].isdigit():
        return Stage.PERFORMANCE
    return Stage.ACCURACY if _ACCURACY_RESULT.match(result) else None
