"""What the analysis of a log finds. Line numbers count from 1 and ranges include both ends."""

from dataclasses import dataclass, field

from benchlens.logs.origin import Origin
from benchlens.table import Stage


@dataclass(frozen=True)
class Section:
    """One model in one harness invocation, export job or device run."""

    model: str | None  # None when the process died before it named its model
    first_line: int
    last_line: int
    passed: bool | None = None  # None when the log gives no verdict
    result: str = ""
    target: Stage | None = None  # accuracy or performance, when the log says which run this is
    output: str = ""  # the name of the results file
    config: dict[str, str] = field(default_factory=dict)
    command: str = ""
    plan_id: str = ""  # ExecuTorch's `<model>_<config>`
    result_line: int | None = None
    stage: Stage = Stage.JOB  # how far it got

    @property
    def lines(self) -> range:
        return range(self.first_line, self.last_line + 1)

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for sections that run the same model in the same way."""
        return self.model, self.output, self.target, self.stage == Stage.EXPORT, *sorted(self.config.items())


@dataclass(frozen=True)
class Failure:
    line: int
    text: str
    model: str | None
    cause: str
    owner: str
    advice: str
    signature: str
    stage: Stage
    section: Section | None = None
    former_signatures: tuple[str, ...] = ()  # under earlier rules; old alert ids were made from these
    certain: bool = True  # False when only a line's wording suggests it

    @property
    def command(self) -> str:
        return self.section.command if self.section else ""


@dataclass(frozen=True)
class Analysis:
    project: str
    sections: list[Section]
    failures: list[Failure]
    has_tensors: bool = False
    bad_tensor: Origin | None = None  # where its tensor statistics first show NaN or infinity
    is_torch_trace: bool = False
    doubt: int | None = None  # in a log with no outcome and no failure, a line that hints at one
