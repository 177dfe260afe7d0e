"""Run two sides in turn until `compare`, on the folders of their runs, needs no more of them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import pandas as pd

from benchlens import labels
from benchlens.compare import ENOUGH_RUNS, PATIENCE, Comparison, Request, compare_sides, judged_rows
from benchlens.errors import BenchlensError
from benchlens.explain import why_line_between
from benchlens.history import GitRepository, Selection, Snapshot
from benchlens.runner.commands import MODELS_VARIABLE, Recipe, Runner
from benchlens.runner.commit_range import known_commit, project_of
from benchlens.runner.run_folders import ROLES, MeasuredRun, RunFolders
from benchlens.runner.words import rough_time
from benchlens.verdict_types import Outcome

_LONGEST_LIST = 100_000  # bytes. Linux starts no program with a variable of 128 kB


class Measurement(NamedTuple):
    comparison: Comparison  # as `compare` gives it for the folders of the runs, with notes on those runs
    why: str
    runs: list[MeasuredRun]

    def to_dict(self) -> dict[str, Any]:
        runs = [run._asdict() for run in self.runs]
        return self.comparison.to_dict() | {"runs": len(runs), "measurements": runs}


def measure(
    snapshot: Snapshot, recipe: Recipe, selection: Selection, refs: Sequence[str], out: Path | None
) -> Measurement:
    """`refs` name base and head. Without them, the recipe's two commands run in the working folder."""
    git, commits, names, place = None, dict.fromkeys(ROLES, ""), {}, str(Path.cwd())
    if refs:
        git = snapshot.context.git.of(project_of(selection)) or GitRepository(Path.cwd())
        place = str(git.folder)
        for role, ref in zip(ROLES, refs, strict=True):
            commits[role] = known_commit(git, ref)
            short = labels.short_commit(commits[role])
            names[role] = short if commits[role].startswith(ref) else f"{ref} ({short})"
        if refs[1] == "HEAD" and (edited := git.commit_of_working_tree(recipe.home)) != commits["head"]:
            commits["head"], names["head"] = edited, f"the working tree ({short} with uncommitted changes)"
    else:
        with suppress(BenchlensError):  # an edit after an interruption makes the earlier runs stale
            place += GitRepository(Path.cwd()).tracked_state()
    runner = Runner(recipe, git, [place, commits])
    with runner.held(), ExitStack() as when_done:
        folders = RunFolders(runner.folder / "results", out, snapshot, recipe.series)
        when_done.callback(runner.clear)
        when_done.callback(folders.keep)
        try:
            return _Measurer(runner, folders, commits, names).until_sure(selection)
        except KeyboardInterrupt:
            when_done.pop_all()  # only now are runs kept to go on from: after an error they would be stale
            raise


@dataclass
class _Measurer:
    """A round is one run of each side, for the same models. A look judges all runs so far."""

    runner: Runner
    folders: RunFolders
    commits: dict[str, str]  # by role; empty for a command in the working folder
    names: dict[str, str]  # of those commits, for people
    wanted: list[str] = field(default_factory=list)  # the models in doubt
    decided: int = 0
    rounds: int = 0  # at the next look

    def until_sure(self, selection: Selection) -> Measurement:
        named, most = [str(model) for model in selection.get("model") or []], self.runner.recipe.max_runs // 2
        asked, heeded, results, runs = named, True, -1, self.folders.runs
        if self.names:
            self.runner.recipe.report(self._sides(), True)
        while True:
            # Look after 2, 3, 4, 6, 8, 12, 16, 24... rounds: one more run tells less, the more there are.
            done = self.rounds
            self.rounds = min(done + max(2 ** done.bit_length() // 4, 1) if done else 2, most)
            for number in range(done, self.rounds):
                # Base, head, head, base, then its mirror: a drift, even a curved one, hits both alike.
                for role in ROLES[:: -1 if number.bit_count() % 2 else 1]:
                    self._run(role, asked)
            with self.folders.opened(selection) as both:
                rows = _rows(both)
                self.wanted = _unsettled(rows, self.rounds)
                self.decided = rows["model"].nunique() - len(self.wanted)
                if not self.wanted or self.rounds == most:
                    found = compare_sides(both, both.snapshot.context.convention())
                    why = found.got_worse and why_line_between(both.snapshot, both.pairs, both.selection)
                    return Measurement(replace(found, notes=(*self._notes(), *found.notes)), why or "", runs)
            # A command that gives nothing for a list of models does not understand it, and gets no more.
            before, results = results, sum(side.series_count for _, *sides in both.pairs for side in sides)
            heeded &= asked == named or (results > before and not all(run.problem for run in runs[-2:]))
            asked = self.wanted if self.decided and heeded else named

    def _run(self, role: str, models: list[str]) -> None:
        listed, start = "\n".join(models), f"{len(self.folders.runs) + 1:>3}. {role}"
        asked = models if 0 < len(listed.encode()) < _LONGEST_LIST and listed.splitlines() == models else None
        commit, command = self.commits[role], self.runner.recipe.commands[ROLES.index(role)]
        variables = {MODELS_VARIABLE: listed} if asked else {}
        run = self.runner.run(command, commit, variables, f"{start} is running  [{self._state()}]")
        if not run.built:
            raise BenchlensError(f"--build failed for {role}, {self.names[role]}.\n  {run.last_line}".strip())
        problem = self.folders.add(role, commit, run, asked)
        self.runner.tell(f"{start} {problem or f'took {run.seconds:,.1f} s'}  [{self._state()}]")

    def _sides(self) -> str:
        return "Base is {base}; head is {head}.".format_map(self.names) if self.names else ""

    def _state(self) -> str:
        state = f"{self.decided:,} decided, {len(self.wanted):,} in doubt" if self.wanted else "first runs"
        if not (runs := self.folders.runs):
            return state
        # The next look may be the last. Few models are left after PATIENCE rounds.
        each = mean(run.seconds for run in runs[-2:])
        ends = 2 * self.rounds, min(2 * max(PATIENCE, len(runs)), self.runner.recipe.max_runs)
        least, most = (rough_time(each * (end - len(runs))) for end in ends)
        return f"{state}; about {least if least == most else f'{least} to {most}'} left"

    def _notes(self) -> list[str]:
        """Say which runs gave nothing, what the sides were, and what it cost."""
        runs, models = self.folders.runs, max(self.decided + len(self.wanted), 1)
        problems = Counter((run.side, run.problem) for run in runs if run.problem)
        notes = [
            f"{count} of the {self.rounds} runs of {side} gave no result: the command {problem}."
            for (side, problem), count in problems.most_common(4)
        ]
        passes = sum(len(run.models) / models if run.models else 1 for run in runs) / 2
        time, left = rough_time(sum(run.seconds for run in runs)), labels.listed(self.wanted)
        cost = f"Measured in {len(runs)} runs and {time}: {passes:.1f} passes over the models a side."
        advice = left and f"A higher --max-runs would tell more of {left}."
        return [*notes, " ".join(filter(None, [self._sides(), self.runner.going_on, cost, advice]))]


def _rows(both: Request) -> pd.DataFrame:
    """The judged rows take half the time of a whole comparison, but know of no filter."""
    if both.selection.filters or not both.pairs:
        return compare_sides(both, both.snapshot.context.convention()).rows
    return pd.concat(judged_rows(both.snapshot, *pair) for pair in both.pairs)


def _unsettled(rows: pd.DataFrame, rounds: int) -> list[str]:
    """Asking again brings back no model that head keeps leaving out, and mends none that fails on and off."""
    futile = rows["outcome"].isin([Outcome.NOT_RUN, Outcome.MISSING]) & (rounds >= ENOUGH_RUNS)
    failing = rows["flaky"] | (rows["outcome"] == Outcome.NEW_FAILURE)
    futile |= failing & rows["in_doubt"] & (rounds >= PATIENCE)
    return sorted(rows.loc[~rows["settled"] & ~futile, "model"].unique())
