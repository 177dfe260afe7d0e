"""What `measure` found, and its words: while it runs, and beside the comparison."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from statistics import mean
from typing import Any, NamedTuple

from benchlens import labels
from benchlens.compare import PATIENCE, Comparison
from benchlens.runner.words import rough_time

BASE, HEAD = "base", "head"


class Side(NamedTuple):
    role: str
    ref: str = ""  # as typed. It and `commit` are empty for a command in the working folder
    commit: str = ""
    changed_from: str = ""  # the last real commit, where `commit` is a snapshot of the working tree

    @property
    def label(self) -> str:
        short = labels.short_commit(self.changed_from or self.commit)
        if self.changed_from:
            return f"the working tree ({short} with uncommitted changes)"
        return short if self.commit.startswith(self.ref) else f"{self.ref} ({short})"


class MeasuredRun(NamedTuple):
    side: str
    models: list[str] | None  # None when all were asked for
    seconds: float
    exit_code: int | None  # None if it ran out of time
    problem: str  # why it gave no results


@dataclass
class Progress:
    """The runs so far, and what is in doubt. It reports each run as it starts and ends."""

    sides: list[Side]
    most_rounds: int
    report: Callable[[str, bool], None]
    runs: list[MeasuredRun] = field(default_factory=list)
    wanted: list[str] = field(default_factory=list)
    decided: int = 0
    next_look: int = 0
    started: int = 0  # the other runs are those of an earlier call, which was interrupted

    @property
    def rounds(self) -> int:
        return len(self.runs) // 2

    def plan_next_look(self) -> int:
        """Judge after 2, 3, 4, 6, 8, 12, 16, 24... rounds: one more run tells less, the more there are."""
        step = max(2 ** self.rounds.bit_length() // 4, 1) if self.rounds else 2
        self.next_look = min(self.rounds + step, self.most_rounds)
        return self.next_look

    def start(self, side: Side) -> None:
        for sentence in [] if self.started else self.origins():
            self.report(sentence, True)
        self.started += 1
        self.report(f"{len(self.runs) + 1:>3}. {side.role} is running  [{self._state()}]", False)

    def finish(self, run: MeasuredRun) -> None:
        self.runs.append(run)
        if self.started:
            said = run.problem or f"took {run.seconds:,.1f} s"
            self.report(f"{len(self.runs):>3}. {run.side} {said}  [{self._state()}]", True)

    def origins(self) -> list[str]:
        """Say what the sides are, and whether any runs are old."""
        (base, head), earlier = self.sides, len(self.runs) - self.started
        sentences = [f"Base is {base.label}; head is {head.label}."] if base.commit else []
        going_on = f"Going on from {labels.counted(earlier, 'earlier run')}; --fresh starts anew."
        return [*sentences, going_on] if earlier else sentences

    def _state(self) -> str:
        state = f"{self.decided:,} decided, {len(self.wanted):,} in doubt" if self.wanted else "first runs"
        if not self.runs:
            return state
        # The next look may be the last. Few models are left after PATIENCE rounds.
        each = mean(run.seconds for run in self.runs[-2:])
        ends = self.next_look, min(max(PATIENCE, 2 * self.rounds), self.most_rounds)
        least, most = (rough_time(each * (2 * end - len(self.runs))) for end in ends)
        return f"{state}; about {least if least == most else f'{least} to {most}'} left"


@dataclass(frozen=True)
class Measurement:
    comparison: Comparison  # just as `compare` gives it for the folders of the runs
    why: str
    progress: Progress

    def to_dict(self) -> dict[str, Any]:
        runs = [run._asdict() for run in self.progress.runs]
        return self.noted(in_full=False).to_dict() | {"runs": len(runs), "measurements": runs}

    def noted(self, *, in_full: bool) -> Comparison:
        """Return the comparison with notes on the runs that gave nothing and, `in_full`, on the cost."""
        problems = Counter((run.side, run.problem) for run in self.progress.runs if run.problem)
        notes = [
            f"{count} of the {self.progress.rounds} runs of {side} gave no result: the command {problem}."
            for (side, problem), count in problems.most_common(4)
        ]
        if in_full:
            notes.append(" ".join([*self.progress.origins(), self._cost()]))
        return replace(self.comparison, notes=(*notes, *self.comparison.notes))

    def _cost(self) -> str:
        runs, models = self.progress.runs, max(self.comparison.rows["model"].nunique(), 1)
        passes = sum(len(run.models) / models if run.models else 1 for run in runs) / 2
        time, left = rough_time(sum(run.seconds for run in runs)), labels.listed(self.progress.wanted)
        cost = f"Measured in {len(runs)} runs and {time}: {passes:.1f} passes over the models a side."
        return f"{cost} A higher --max-runs would tell more of {left}." if left else cost
