"""A bisection on this machine: the search, laid over git's history and answered by running the command."""

from datetime import UTC, datetime
from functools import partial

from benchlens import labels
from benchlens.alerts import Alert
from benchlens.errors import BenchlensError
from benchlens.history import Selection, Snapshot
from benchlens.logs import failures_at
from benchlens.runner import search, subjects
from benchlens.runner.commands import Execution, Recipe, Runner
from benchlens.runner.commit_range import points_until_bad, project_of, range_between, range_of
from benchlens.runner.likelihood import Bracket, Breakage, Likelihood, Slowdown
from benchlens.runner.output import Failure, Output, read_output
from benchlens.runner.record import Bisection, BisectRun, FoundStep, Subject, records_folder
from benchlens.runner.search import Activity, Certainty, RunRequest, SkipReason
from benchlens.runner.words import progress_line
from benchlens.store import write_whole
from benchlens.table import OUTPUT_VARIABLE


def bisect(snapshot: Snapshot, recipe: Recipe, selection: Selection, target: Alert | str) -> Bisection:
    """Bisect an alert and store the result, or bisect GOOD..BAD. Unfinished work is taken up."""
    bisector = _Bisector(snapshot, recipe, selection, target)
    runner, bisection = bisector.runner, bisector.bisection
    with runner.held():
        if not bisection.alert:
            bisector.choose_subject(selection)
        bisector.conclude()
        if bisection.alert:
            write_whole(records_folder(snapshot) / f"{runner.key}.json", bisection.model_dump_json().encode())
        runner.clear(keep_runs=any(one.certainty == Certainty.OUT_OF_RUNS for one in bisection.steps or []))
    return bisection


def _cause_in_ci(snapshot: Snapshot, alert: Alert) -> str:
    failures = failures_at(snapshot, snapshot.project(alert.project), points_until_bad(snapshot, alert)[-1])
    return next(iter(failures["cause"][failures.index.isin(alert.episodes["id"])].dropna()), "")


class _Bisector:
    def __init__(self, snapshot: Snapshot, recipe: Recipe, selection: Selection, target: Alert | str) -> None:
        self.choices: list[Subject] = []  # any of them would do, the first ones best
        self.cause = ""  # of the failure in CI
        self.signature: str | None = None  # of that failure on this machine, once it has been seen
        if isinstance(target, str):
            good, _, bad = target.partition("..")
            alert, span = "", range_between(snapshot, project_of(selection), good or "HEAD", bad or "HEAD")
        else:
            self.choices, self.cause = subjects.of_alert(snapshot, target), _cause_in_ci(snapshot, target)
            alert, span = target.id, range_of(snapshot, target)
        self.span, self.settings, self.recipe = span, snapshot.settings, recipe
        self.runner = Runner(recipe, span.git, [str(span.git.folder), alert, span.good, span.bad])
        self.bisection = Bisection(alert=alert, good=span.good, bad=span.bad)

    def choose_subject(self, selection: Selection) -> None:
        """With no alert to say what changed, run the ends in turn to see."""
        good, bad = self.span.good, self.span.bad
        request = RunRequest(0, Activity.REPRODUCING, Bracket(0, len(self.span.commits)))
        outputs: dict[str, list[Output]] = {good: [], bad: []}
        made = []
        for commit in [good, bad, bad, good, good, bad][: max(self.recipe.max_runs, 2)]:
            made.append((commit, request, execution := self._run(commit, request)))
            outputs[commit].append(read_output(execution, self.settings, self.recipe.series))
            if not execution.built or not outputs[good][0].series:
                self._record(*made[-1])
                raise self._cannot_measure(commit, self.bisection.runs[-1])
        subject = subjects.clearest_change(outputs[good], outputs[bad], self.settings, selection)
        if subject is None:
            advice = "Check the filters, and say in the settings' [metrics] which way is `better`."
            raise BenchlensError(f"The ends have no result in common that could have got worse. {advice}")
        self.bisection.subject, self.choices = subject, [subject]
        for one in made:
            self._record(*one)

    def conclude(self) -> None:
        bisection, runs = self.bisection, self.bisection.runs
        try:
            steps = self._steps(bisection.good, bisection.bad)
            works = bool(steps or bisection.subject)
        except search.NoUsableEndError:
            steps, fails_otherwise = [], all(run.skipped == SkipReason.OTHER_FAILURE for run in runs)
            works = fails_otherwise and bisection.subject is not None and not bisection.subject.metric
        if not works:  # which must not pass for "not reproduced"
            bad_end_works = bisection.subject and any(run.value is not None for run in runs)
            raise self._cannot_measure(bisection.good if bad_end_works else bisection.bad, runs[-1])
        # A branch's fork point may be older than the range, and then counts as its good end.
        place = {commit: number for number, commit in enumerate(self.span.commits, 1)}
        named = [*(run.commit for run in runs), *(end for step in steps for end in (step.good, step.bad))]
        bisection.positions = {commit: place.get(commit, 0) for commit in named}
        bisection.steps, bisection.time = steps, datetime.now(UTC)

    def _steps(self, good: str, bad: str) -> list[FoundStep]:
        """Search along one line of descent, and then in a branch whose merge is to blame."""
        line = self.span.git.line_of_descent(good, bad)
        steps = []
        for step in search.search(self._likelihood, len(line) - 1, partial(self._measure, line)):
            before, after = (line[position] for position in step.bracket)
            inner = self._within_merge(before, after) if step.is_one_commit else []
            steps += inner or [self._step(before, after, step.certainty, alone=step.is_one_commit)]
        return steps

    def _within_merge(self, parent: str, commit: str) -> list[FoundStep]:
        """Return nothing if it is no merge, or if its branches do not show the change on their own."""
        git = self.span.git
        for tip in git.described([commit])[0].parents:
            branch = git.described(git.between(parent, tip, first_parent=True)[:1])
            if not branch or not branch[0].parents:
                continue
            try:
                steps = self._steps(branch[0].parents[0], tip)
            except search.NoUsableEndError:
                return [self._step(parent, commit, Certainty.UNMEASURABLE)]
            if unsure := [step.certainty for step in steps if step.certainty != Certainty.CHECKED]:
                return [self._step(parent, commit, unsure[0])]
            if steps:
                return steps
        return []

    def _step(self, good: str, bad: str, certainty: Certainty, *, alone: bool = False) -> FoundStep:
        commits = self.span.git.described([bad] if alone else self.span.git.between(good, bad))
        candidates = list(map(self.span.candidate, commits))
        return FoundStep(good=good, bad=bad, certainty=certainty, candidates=candidates)

    def _likelihood(self) -> Likelihood:
        subject = self.bisection.subject
        return Slowdown(subjects.step_of(subject)) if subject and subject.metric else Breakage()

    def _measure(self, line: list[str], request: RunRequest) -> float | SkipReason:
        if len(self.bisection.runs) >= self.recipe.max_runs:
            raise search.OutOfRunsError
        commit = line[request.position]
        return self._record(commit, request, self._run(commit, request))

    def _run(self, commit: str, request: RunRequest) -> Execution:
        return self.runner.run(self.recipe.commands[0], commit, {}, self._line(commit, request))

    def _line(self, commit: str, request: RunRequest, run: BisectRun | None = None) -> str:
        return progress_line(self.bisection, commit, request, run, self.recipe.max_runs, self.settings)

    def _record(self, commit: str, request: RunRequest, execution: Execution) -> float | SkipReason:
        answer, remark = self._read(execution)
        value, skipped = (None, answer) if isinstance(answer, SkipReason) else (answer, None)
        times = execution.model_dump(include={"seconds", "build_seconds"})
        run = BisectRun(commit=commit, value=value, skipped=skipped, remark=remark, **times)
        self.bisection.runs.append(run)
        self.runner.tell(self._line(commit, request, run))
        subject = self.bisection.subject
        if subject and subject.metric and value is not None:
            return subjects.badness(subject, value)
        return answer

    def _read(self, execution: Execution) -> tuple[float | SkipReason, str]:
        """Return a value and a remark. The exit code is not asked: the harness gives 0 when a model fails."""
        if not execution.built:
            return SkipReason.NO_BUILD, execution.last_line
        output = read_output(execution, self.settings, self.recipe.series)
        subject = self.bisection.subject = self.bisection.subject or subjects.best_match(self.choices, output)
        results = subjects.results_of(subject, output) if subject else []
        failure = next((one.failure for one in results if one.failure), None)
        if any(not one.metric for one in self.choices):
            # A crash or a hang can be the failure itself. So can silence, if the good end has spoken.
            silence = None if self.bisection.alert else Failure("absent", "", output.problem or "no result")
            failure = failure if results else output.failure or silence
            if failure and self._is_the_failure(failure):
                return 1, failure.text
            if results and not failure:
                return 0, ""
        elif subject and (value := subjects.value_of(subject, results)) is not None:
            return value, ""
        if execution.exit_code is None:
            return SkipReason.TIMED_OUT, ""
        return (SkipReason.OTHER_FAILURE, failure.text) if failure else (SkipReason.NO_RESULT, output.problem)

    def _is_the_failure(self, failure: Failure) -> bool:
        """Signatures may differ between CI's machine and this one, but causes do not."""
        if self.signature is None and (failure.cause == self.cause or not (failure.cause and self.cause)):
            self.signature = failure.signature
        return failure.signature == self.signature

    def _cannot_measure(self, commit: str, last: BisectRun) -> BenchlensError:
        self.runner.clear()  # the user will mend something, and these runs would then be stale
        match last.skipped:
            case SkipReason.NO_BUILD:
                advice = "--build failed."
            case SkipReason.TIMED_OUT:
                advice = "The command ran out of time. Raise --timeout."
            case SkipReason.OTHER_FAILURE if self.bisection.subject:
                advice = "The series fails there."
            case _:
                metrics = labels.listed(one.metric for one in self.choices if one.metric) or "a result"
                models = labels.listed(filter(None, (one.series["model"] for one in self.choices)))
                advice = (
                    f"The command must write {metrics} for {models or 'the models'} into the folder "
                    f"${OUTPUT_VARIABLE}. It runs in a checkout, with no shell: use sh -c '...' to expand it."
                )
        end = f"the {'good' if commit == self.span.good else 'bad'} commit, {labels.short_commit(commit)}"
        return BenchlensError(f"Cannot measure {end}. {advice}\n  {last.remark}".rstrip())
