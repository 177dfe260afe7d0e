"""Run two sides in turn until `compare`, on the folders of their runs, needs no more of them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd

from benchlens.compare import ENOUGH_RUNS, PATIENCE, Request, compare_sides, judged_rows
from benchlens.errors import BenchlensError
from benchlens.explain import why_line_between
from benchlens.history import GitRepository, Selection, Snapshot
from benchlens.runner.commands import MODELS_VARIABLE, Recipe, Runner
from benchlens.runner.commit_range import known_commit
from benchlens.runner.measurement import BASE, HEAD, MeasuredRun, Measurement, Progress, Side
from benchlens.runner.run_folders import RunFolders
from benchlens.table import DEFAULT_PROJECT
from benchlens.verdict_types import Outcome

_LONGEST_LIST = 100_000  # bytes. Linux starts no program with a variable of 128 kB


def measure(
    snapshot: Snapshot,
    recipes: Sequence[Recipe],
    refs: tuple[str, str] | None,
    selection: Selection,
    max_runs: int,
    out: Path | None,
    report: Callable[[str, bool], None],
) -> Measurement:
    """Without `refs`, the recipes run in the working folder. `report` gets a line, and whether it lasts."""
    git, sides, place = None, [Side(BASE), Side(HEAD)], str(Path.cwd())
    if refs:
        [project, *_] = selection.get("project") or [DEFAULT_PROJECT]
        git = snapshot.context.git.of(project) or GitRepository(Path.cwd())
        base, last = (known_commit(git, name) for name in refs)
        head = git.commit_of_working_tree(without=recipes[1].home) if refs[1] == "HEAD" else last
        sides = [Side(BASE, refs[0], base), Side(HEAD, refs[1], head, last if head != last else "")]
        place = str(git.folder)
    else:
        with suppress(BenchlensError):  # an edit after an interruption makes the earlier runs stale
            place += GitRepository(Path.cwd()).tracked_state()
    question = [place, sides, [recipe.command for recipe in recipes]]
    runners = {side: Runner(one, git, [side, question]) for side, one in zip(sides, recipes, strict=True)}
    with ExitStack() as held, ExitStack() as when_done:
        for runner in runners.values():
            held.enter_context(runner.held())
        folders = RunFolders(runners[sides[1]].folder / "results", out, snapshot, recipes[1].series)
        for runner in runners.values():
            when_done.callback(runner.clear)
        when_done.callback(folders.keep)
        try:
            return _until_sure(runners, folders, selection, Progress(sides, max_runs // 2, report))
        except KeyboardInterrupt:
            when_done.pop_all()  # only now are runs kept to go on from: after an error they would be stale
            raise


def _until_sure(
    runners: Mapping[Side, Runner], folders: RunFolders, selection: Selection, progress: Progress
) -> Measurement:
    """A round is one run of each side, for the same models."""
    named = [str(model) for model in selection.get("model") or []]
    asked, heeded, results = named, True, -1
    while True:
        for number in range(progress.rounds, progress.plan_next_look()):
            # Base, head, head, base, then its mirror: a drift, even a curved one, hits both alike.
            for side in progress.sides[:: -1 if number.bit_count() % 2 else 1]:
                _run(runners[side], side, asked, folders, progress)
        with folders.opened(selection) as both:
            rows = _rows(both)
            progress.wanted = _unsettled(rows, progress.rounds)
            progress.decided = rows["model"].nunique() - len(progress.wanted)
            if not progress.wanted or progress.rounds == progress.most_rounds:
                comparison = compare_sides(both, both.snapshot.context.convention())
                why = comparison.got_worse and why_line_between(both.snapshot, both.pairs, both.selection)
                return Measurement(comparison, why or "", progress)
        # A command that gives nothing for a list of models does not understand it, and gets no more lists.
        before, results = results, sum(pair.base.series_count + pair.head.series_count for pair in both.pairs)
        heeded &= asked == named or (results > before and not all(run.problem for run in progress.runs[-2:]))
        asked = progress.wanted if progress.decided and heeded else named


def _run(runner: Runner, side: Side, models: list[str], folders: RunFolders, progress: Progress) -> None:
    listed = "\n".join(models)
    asked = models if 0 < len(listed.encode()) < _LONGEST_LIST and listed.splitlines() == models else None
    run = runner.run(side.commit, {MODELS_VARIABLE: listed} if asked else {}, lambda: progress.start(side))
    if not run.built:
        said = "--build-timeout was reached" if run.exit_code is None else run.last_line
        raise BenchlensError(f"--build failed for {side.role}, {side.label}.\n  {said}".rstrip())
    progress.finish(MeasuredRun(side.role, asked, run.seconds, run.exit_code, folders.add(side, run, asked)))


def _rows(both: Request) -> pd.DataFrame:
    """The judged rows take half the time of a whole comparison, but know of no filter."""
    if both.selection.filters or not both.pairs:
        return compare_sides(both, both.snapshot.context.convention()).rows
    return pd.concat(judged_rows(both.snapshot, *pair) for pair in both.pairs)


def _unsettled(rows: pd.DataFrame, rounds: int) -> list[str]:
    """Asking again brings back no model that head keeps leaving out, and mends none that fails on and off."""
    futile = rows["outcome"].isin([Outcome.NOT_RUN, Outcome.MISSING]) & (rounds >= ENOUGH_RUNS)
    futile |= (
        (rows["flaky"] | (rows["outcome"] == Outcome.NEW_FAILURE)) & rows["in_doubt"] & (rounds >= PATIENCE)
    )
    return sorted(rows.loc[~rows["settled"] & ~futile, "model"].unique())
