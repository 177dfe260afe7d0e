"""Answer the search's requests: from the journal where it has the run, and else by building and running."""

import math
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import mean
from typing import NamedTuple

from benchlens.alerts import AlertKind
from benchlens.runner.judging import judge_failure, judge_regression, match_subject
from benchlens.runner.likelihood import Breakage, Likelihood, Slowdown
from benchlens.runner.local_results import Fault, LocalResults, read_results
from benchlens.runner.record import Bisection, BisectRun, Subject
from benchlens.runner.search import runs_left
from benchlens.runner.subjects import badness, step_of
from benchlens.runner.terms import Activity, Blank, OutOfRunsError, RunRequest
from benchlens.runner.worktrees import Recipe, Worktrees
from benchlens.settings import Settings

_LONGEST_REMARK = 300
_HANG = Fault("timeout", "", "--timeout was reached")


class BisectProgress(NamedTuple):
    """Sent before each run, and again with the `run` when it is over."""

    bisection: Bisection
    commit: str
    activity: Activity
    commits_left: int
    runs_left: int
    seconds_left: float | None
    run: BisectRun | None = None


@dataclass
class Measurer:
    bisection: Bisection
    subjects: list[Subject]
    cause_in_ci: str
    settings: Settings
    recipe: Recipe
    worktrees: Worktrees
    max_runs: int
    save: Callable[[], None]
    report: Callable[[BisectProgress], None]
    _to_replay: dict[str, deque[BisectRun]] = field(default_factory=lambda: defaultdict(deque))

    def __post_init__(self) -> None:
        for run in self.bisection.runs:
            self._to_replay[run.commit].append(run)

    def likelihood(self) -> Likelihood:
        subject = self.bisection.subject
        return Slowdown(step_of(subject), subject.noise) if subject and subject.metric else Breakage()

    def measure(self, commit: str, request: RunRequest) -> float | Blank:
        journal = self._to_replay[commit]
        run = journal.popleft() if journal else self._new_run(commit, request)
        if run.value is None:
            return run.blank or Blank.NO_RESULT
        subject = self.bisection.subject
        return badness(subject, run.value) if subject and subject.metric else run.value

    def _new_run(self, commit: str, request: RunRequest) -> BisectRun:
        if len(self.bisection.runs) >= self.max_runs:
            raise OutOfRunsError
        self.report(self._progress(commit, request))
        run = self._build_and_run(commit)
        run.remark = run.remark[:_LONGEST_REMARK]
        self.bisection.runs.append(run)
        self.bisection.steps = None  # what it concluded from fewer runs no longer holds
        self.save()
        self.report(self._progress(commit, request, run))
        return run

    def _build_and_run(self, commit: str) -> BisectRun:
        built = self.worktrees.build(commit)
        if built.exit_code != 0:
            remark = built.last_line if built.exit_code else "--build-timeout was reached"
            return BisectRun(commit=commit, blank=Blank.NO_BUILD, remark=remark, build_seconds=built.seconds)
        ran = self.worktrees.run(commit)
        if ran.exit_code is None:
            # What it wrote before it was stopped may be half of a result. A hang can be the failure itself.
            run = self._judge(commit, LocalResults([], _HANG, ""))
            run.blank = run.blank and Blank.TIMED_OUT
        else:
            results = read_results(self.worktrees.last_run, self.settings, self.recipe.series)
            run = self._judge(commit, results)
            if run.blank == Blank.NO_RESULT:
                run.remark = results.unreadable or (ran.last_line if ran.exit_code else "")
        run.seconds, run.build_seconds = ran.seconds, built.seconds
        return run

    def _judge(self, commit: str, results: LocalResults) -> BisectRun:
        bisection = self.bisection
        bisection.subject = bisection.subject or match_subject(self.subjects, results)
        if bisection.kind == AlertKind.REGRESSION:
            return judge_regression(commit, bisection.subject, results)
        known = next((run.signature for run in bisection.runs if run.value), None)
        return judge_failure(commit, bisection.subject, results, known, self.cause_in_ci)

    def _progress(self, commit: str, request: RunRequest, run: BisectRun | None = None) -> BisectProgress:
        done, commits = self.bisection.runs, request.bracket.bad - request.bracket.good
        left = min(runs_left(request), self.max_runs - len(done))
        seconds = None
        if run_times := [one.seconds for one in done if one.seconds]:
            build_times = [one.build_seconds for one in done if one.build_seconds] or [0]
            seconds = left * mean(run_times) + math.ceil(math.log2(commits)) * mean(build_times)
        return BisectProgress(self.bisection, commit, request.activity, commits, left, seconds, run)
