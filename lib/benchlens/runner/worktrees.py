"""A worktree for each commit under test, in which the user's build and command run.

Each commit keeps its own, so that two can be run in turn and neither is built twice.
"""

import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from benchlens.errors import BenchlensError
from benchlens.history import GitRepository, environment_without_repository
from benchlens.runner.processes import end_survivors, run_to_end
from benchlens.store.disk import explained

OUTPUT_VARIABLE = "BENCHLENS_OUTPUT"
_TAIL_BYTES = 2000


@dataclass(frozen=True)
class Recipe:
    """What the user typed."""

    command: Sequence[str]
    build: str | None  # for a shell
    timeout: float
    build_timeout: float
    series: Mapping[str, str] = field(default_factory=dict)  # columns that the results do not give


class Execution(NamedTuple):
    exit_code: int | None  # None if it ran out of time
    seconds: float
    last_line: str


class Worktrees:
    def __init__(self, git: GitRepository, folder: Path, recipe: Recipe) -> None:
        self._git, self._recipe, self.folder = git, recipe, folder
        self.last_run = folder / "run"  # the command's output folder, and its log beside it
        self._roll = folder / "processes.json"

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep out a twin of this bisection. Builds outlast an interruption, and nothing outlasts the end."""
        lock = FileLock(self.folder.with_suffix(".lock"), timeout=0)
        with explained(self.folder.parent):
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise BenchlensError("This bisection is already running on this machine.") from None
        finished = False
        try:
            end_survivors(self._roll)
            yield
            finished = True
        finally:
            if finished or self._recipe.build is None:
                self.clear()
            lock.release()

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self._git.remove_worktrees(self.folder)

    def build(self, commit: str) -> Execution:
        """Check the commit out and build it, unless that is done."""
        tree, done = self._tree(commit), self._tree(commit).with_suffix(".ready")
        built = Execution(0, 0, "")
        if done.exists() and tree.exists():
            return built
        shutil.rmtree(tree, ignore_errors=True)
        self._git.add_worktree(tree, commit)
        if self._recipe.build is not None:
            words = ["sh", "-c", self._recipe.build]
            built = self._execute(words, commit, self.folder / "build.log", self._recipe.build_timeout, {})
        if built.exit_code == 0:
            done.touch()
        return built

    def run(self, commit: str) -> Execution:
        shutil.rmtree(self.last_run, ignore_errors=True)
        output, log = self.last_run / "output", self.last_run / "command.log"
        output.mkdir(parents=True)
        variables = {OUTPUT_VARIABLE: str(output)}
        return self._execute(self._recipe.command, commit, log, self._recipe.timeout, variables)

    def _tree(self, commit: str) -> Path:
        # Equally long for every commit: the size of the environment can change a program's speed.
        return self.folder / commit[:12]

    def _execute(
        self, words: Sequence[str], commit: str, log: Path, timeout: float, variables: Mapping[str, str]
    ) -> Execution:
        tree = self._tree(commit)
        environment = {
            **environment_without_repository(),
            **variables,
            "BENCHLENS_COMMIT": commit,
            "PWD": str(tree),
        }
        # A script that ends by ingesting its results must not add this machine's to CI's history.
        environment.pop("BENCHLENS_STORE", None)
        start = time.monotonic()
        exit_code = run_to_end(words, tree, environment, log, timeout, self._roll)
        return Execution(exit_code, time.monotonic() - start, _last_line(log))


def _last_line(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        return file.read().decode(errors="replace").strip().rpartition("\n")[2].strip()
