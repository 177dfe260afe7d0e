"""Split the output of benchmarks/dynamo into a section per invocation and model."""

import re
from dataclasses import dataclass, field, replace

from benchlens.logs.commands import for_model, read_launch
from benchlens.logs.markers import FAILURE_WORD, RESULT_WORD, Kind, Marker
from benchlens.logs.records import Section
from benchlens.status_codes import PASSING_WORDS
from benchlens.table import Stage

_FAILED_TO_LOAD = "failed to load"
_CRASHED = "crashed before the first model"
_PASSED = re.compile("|".join([*PASSING_WORDS, "PASS", r"(?!0\.0+x)\d"]))  # the last is a speedup
_RESULT = re.compile(RESULT_WORD)
_RESULTS_OF_RUN = {
    Stage.PERFORMANCE: r"warmup_failed|\d",
    Stage.ACCURACY: r"pass|PASS|fail_|FAIL|INCORRECT|OOM|not_bitwise|eager_(?:1st|2nd|two)",
}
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

    launch: Section  # what the harness's command says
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
    def is_gap(self) -> bool:
        """Whether it lies between two models, with no loading bar, banner or result of its own."""
        return not (self.loading or self.model or self.result)

    @property
    def is_idle(self) -> bool:
        return self.is_gap and not self.raised

    def finish(self, line: int, word: str, *, unsure: bool = False, exited: bool = False) -> None:
        self.exited |= exited
        if not self.result or self.unsure:
            self.result, self.result_line, self.unsure = word, line, unsure

    def section(self) -> Section:
        model = self.model or self.likely_model
        got_to_run = self.banner or self.result.startswith(("fail_", "warmup_failed"))
        eager = not got_to_run or self.failed_eagerly or self.result.startswith(("eager", "model_fail"))
        by_result = (run for run, words in _RESULTS_OF_RUN.items() if re.match(words, self.result))
        target = self.launch.target or next(by_result, None)
        stage = Stage.EAGER if eager else target or Stage.PERFORMANCE
        return replace(
            self.launch,
            model=model,
            first_line=self.first_line,
            last_line=self.last_line,
            passed=self.passed,
            result=self.result,
            target=target,
            config=self.launch.config | self.banner,
            command=for_model(self.launch.command, model),
            result_line=self.result_line,
            stage=Stage.JOB if self.result == _CRASHED else stage,
        )


class _Splitter:
    """Every line belongs to a child. One that never shows a model or a result is left out."""

    def __init__(self) -> None:
        self.children: list[_Child] = []
        self.launch = Section()
        self.child = _Child(self.launch, 1)
        self.running = False  # outside the harness, a lone `ERROR` or `timeout` is just a word

    def read(self, marker: Marker) -> None:
        line, child, text = marker.line, self.child, marker.fields[0] if marker.fields else ""
        match marker.kind:
            case Kind.LAUNCH:
                ran_a_model = bool(self.children) and self.children[-1].launch is self.launch
                if child.is_gap and child.raised and not ran_a_model:
                    child.result = _CRASHED  # the script went on to its next command
                self.launch = read_launch(text)
                self._start(line)
            case Kind.LOADING if child.result or child.is_gap:
                child.raised = False  # this harness would have reported a dead child, so none died
                self._start(line).loading = True
            case Kind.BANNER:
                self._banner(line, *marker.fields)
            case Kind.LOAD_FAILED:
                if child.is_idle or child.model not in (None, text) or (child.result and not child.model):
                    child = self._start(line)
                child.model, child.failed_eagerly = text, True
                child.finish(line, _FAILED_TO_LOAD)
            case Kind.RESULT if self.running or re.fullmatch(FAILURE_WORD, text):
                self._result(line, text)
            case Kind.GLUED if child.model and not child.result:
                child.finish(line, text, unsure=True)
            case Kind.EXIT:
                self._result(line, f"return code {text}", is_exit=True)
            # Some releases print the traceback after its `failed to load` line, and others before.
            case Kind.TRACEBACK if self.running and (child.result != _FAILED_TO_LOAD or child.raised):
                child = self._start(line) if child.is_idle or child.result else child
                child.raised = True
            case Kind.MODEL_PATH if not (self.children and self.children[-1].model == text):
                child.likely_model = child.likely_model or text
            case Kind.EAGER_FAILED:
                child.failed_eagerly = True
            case Kind.TRACE | Kind.VARIABLE | Kind.CHECKER if child.result:
                self.close(line - 1)
            case Kind.SUMMARY | Kind.STEP | Kind.ERROR:
                self.launch, self.running = Section(), False
                self.close(line - 1)

    def close(self, last_line: int) -> None:
        child = self.child
        if not child.is_gap or (child.raised and child.likely_model):
            child.last_line = max(last_line, child.first_line)
            self.children.append(child)
        self.child = _Child(self.launch, last_line + 1, likely_model=self.launch.model)

    def _start(self, line: int) -> _Child:
        self.close(line - 1)
        self.running = True
        return self.child

    def _banner(self, line: int, device: str, mode: str, model: str, rest: str) -> None:
        child = self.child
        is_another = child.is_gap and child.likely_model not in (None, model)
        if child.is_idle or child.result or child.model or is_another:
            child = self._start(line)
        child.model = model
        child.banner = {"device": device, "mode": "training" if mode == "train" else "inference"}
        if result := _RESULT.match(rest):
            self._result(line, result[1])

    def _result(self, line: int, word: str, *, is_exit: bool = False) -> None:
        child = self.child
        if is_exit or word in (_DEAD_CHILD, *_TIMEOUTS):
            # A bad exit goes to the model that has just failed, else to a child that never finished.
            is_over = child.result if word in _TIMEOUTS else child.passed or child.exited
            (self._start(line) if child.is_idle or is_over else child).finish(line, word, exited=True)
        elif child.model or re.fullmatch(FAILURE_WORD, word) or not (child.is_idle or _PASSED.match(word)):
            child.finish(line, word)
