"""Run the user's command in checkouts, with time limits, and keep each run so that none is made twice.

Each commit has its own worktree, so that two can be run in turn and neither is built twice. To resume after
an interruption, ask for the same runs again: those that were finished come back at once.
"""

import hashlib
import json
import os
import platform
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock, Timeout
from pydantic import BaseModel

from benchlens import labels
from benchlens.errors import BenchlensError
from benchlens.history import GitRepository, environment_without_repository
from benchlens.masking import masked
from benchlens.store import explained, write_whole
from benchlens.table import OUTPUT_VARIABLE

MODELS_VARIABLE = "BENCHLENS_MODELS"
_TAIL_BYTES = 1 << 16
_LOOK_EVERY_SECONDS, _GRACE_SECONDS = 1.0, 3.0
_CANNOT_START = 127  # as a shell reports it


@dataclass(frozen=True)
class Recipe:
    """What the user typed, and how to tell them of the progress."""

    commands: Sequence[Sequence[str]]  # one to bisect with, or base's and head's
    build: str | None  # for a shell
    timeout: float
    build_timeout: float
    series: Mapping[str, str]  # columns that the results do not give
    home: Path  # of the checkouts and runs
    fresh: bool  # forget those of an earlier call
    max_runs: int
    report: Callable[[str, bool], None]  # gets a line, and whether it lasts or only says what is under way


class Execution(BaseModel):
    """How a run ended, or the build if that failed."""

    folder: Path  # holds output/ and command.log
    built: bool = True
    exit_code: int | None = 0  # None if it ran out of time
    last_line: str = ""
    seconds: float = 0
    build_seconds: float = 0


class Runner:
    """Runs one recipe. Runs are reused only for the same `question`, commands and build on this machine."""

    def __init__(self, recipe: Recipe, git: GitRepository | None, question: object) -> None:
        self.recipe, self._git = recipe, git
        self.key = _digest(question, recipe.commands, recipe.build, platform.node())
        self.folder = recipe.home / self.key
        self._checkouts, self._pids = self.folder / "checkouts", self.folder / "processes.json"
        self._asked: Counter[str] = Counter()
        self.going_on, self._has_run = "", False  # a sentence, if it has taken up the runs of an earlier call

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep out a twin of this runner. Runs and builds outlast it, until `clear` is called."""
        with explained(self.folder.parent):
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock = FileLock(self.folder.with_suffix(".lock")).acquire(timeout=0)
            except Timeout:
                raise BenchlensError("The same command is already running on this machine.") from None
        with lock:
            _end_survivors(self._pids)
            if self.recipe.fresh:
                self.clear()
            try:
                yield
            finally:
                if self.recipe.build is None:
                    self.clear(keep_runs=True)

    def clear(self, *, keep_runs: bool = False) -> None:
        shutil.rmtree(self._checkouts if keep_runs else self.folder, ignore_errors=True)
        if self._git:
            self._git.remove_worktrees(self._checkouts)

    def run(self, command: Sequence[str], commit: str, variables: Mapping[str, str], news: str) -> Execution:
        """Return the commit's next run; with no commit, one in the working folder. `news` announces it."""
        request = _digest(command, commit, variables)
        self._asked[request] += 1
        # Paths are equally long in every run: the size of the environment can change a program's speed.
        folder = self.folder / "runs" / f"{request}-{self._asked[request]:04}"
        record, output = folder.with_suffix(".json"), folder / "output"
        with suppress(FileNotFoundError, ValueError):
            return Execution.model_validate_json(record.read_bytes())
        if not self._has_run and (earlier := self._asked.total() - 1):
            self.going_on = f"Going on from {labels.counted(earlier, 'earlier run')}; --fresh starts anew."
            self.recipe.report(self.going_on, True)
        self._has_run = True
        self.recipe.report(news, False)
        shutil.rmtree(folder, ignore_errors=True)
        with explained(self.folder):
            output.mkdir(parents=True)
        execution = build = self._build(commit, folder)
        if build.built:
            variables = {**variables, OUTPUT_VARIABLE: str(output)}
            execution = self._execute(command, commit, folder, self.recipe.timeout, **variables)
            execution.build_seconds = build.build_seconds
        write_whole(record, execution.model_dump_json().encode())
        return execution

    def tell(self, line: str) -> None:
        """Report how a run ended, unless an earlier call made it and has done so."""
        if self._has_run:
            self.recipe.report(line, True)

    def _build(self, commit: str, folder: Path) -> Execution:
        """Check the commit out and build it, unless that is done."""
        tree, build = self._tree(commit), Execution(folder=folder)
        if self._git is None or ((ready := tree.with_suffix(".ready")).exists() and tree.exists()):
            return build
        shutil.rmtree(tree, ignore_errors=True)
        self._git.add_worktree(tree, commit)
        if self.recipe.build is not None:
            build = self._execute(["sh", "-c", self.recipe.build], commit, folder, self.recipe.build_timeout)
        if built := build.exit_code == 0:
            ready.touch()
        said = "--build-timeout was reached" if build.exit_code is None else build.last_line
        return Execution(folder=folder, built=built, last_line=said, build_seconds=build.seconds)

    def _tree(self, commit: str) -> Path:
        return self._checkouts / commit[:12] if commit else Path.cwd()

    def _execute(self, words: Sequence[str], commit: str, into: Path, limit: float, **more: str) -> Execution:
        tree, log, start = self._tree(commit), into / "command.log", time.monotonic()
        environment = environment_without_repository() | {"BENCHLENS_COMMIT": commit, "PWD": str(tree)}
        # A script that ends by ingesting its results must not add this machine's to CI's history.
        environment.pop("BENCHLENS_STORE", None)
        environment.pop(MODELS_VARIABLE, None)
        code = _run_to_end(words, tree, {**environment, **more}, log, limit, self._pids)
        seconds = time.monotonic() - start
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
            last_line = masked(file.read().decode(errors="replace")).strip().rpartition("\n")[2].strip()
        return Execution(folder=into, exit_code=code, last_line=last_line, seconds=seconds)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def _run_to_end(
    words: Sequence[str], folder: Path, environment: Mapping[str, str], log: Path, timeout: float, pids: Path
) -> int | None:
    """Return the exit code, or None if time ran out. `pids` lists the processes while they may be alive."""
    deadline = time.monotonic() + timeout
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                words,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            output.write(f"Cannot start {words[0]}: {error.strerror}\n".encode(errors="replace"))
            return _CANNOT_START
    # Ending the process group is not enough: launchers such as torchrun give each worker its own.
    family: dict[psutil.Process, float] = {}
    # Waiting with a time limit would poll, which disturbs the benchmark and notices its end late.
    waiter = threading.Thread(target=process.wait, daemon=True)
    try:
        family = _with_descendants([psutil.Process(process.pid)])
        waiter.start()
        while (left := deadline - time.monotonic()) > 0:
            family = _with_descendants(family)
            # Renamed into place, since a runner that is killed halfway must not lose the list.
            pids.with_suffix(".new").write_text(json.dumps([(one.pid, family[one]) for one in family]))
            pids.with_suffix(".new").replace(pids)
            waiter.join(min(left, _LOOK_EVERY_SECONDS))
            if process.returncode is not None:
                return process.returncode
        return None
    finally:
        _end(family)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        pids.unlink(missing_ok=True)


def _end_survivors(pids: Path) -> None:
    """End what a runner that was killed left running. The start time tells a reused id apart."""
    with suppress(FileNotFoundError, ValueError):
        for pid, started in json.loads(pids.read_text()):
            with suppress(psutil.Error):
                if (process := psutil.Process(pid)).create_time() == started:
                    _end([process])


def _with_descendants(processes: Iterable[psutil.Process]) -> dict[psutil.Process, float]:
    """Return those that are still there, and their descendants, each with its start time."""
    family: dict[psutil.Process, float] = {}
    for process in processes:
        with suppress(psutil.Error):
            for member in [] if process in family else [process, *process.children(recursive=True)]:
                with suppress(psutil.Error):
                    family[member] = member.create_time()
    return family


def _end(processes: Iterable[psutil.Process]) -> None:
    """Ask first, so that a benchmark can release its device."""
    alive = list(_with_descendants(processes))
    for request in (signal.SIGTERM, signal.SIGKILL):
        for process in alive:
            with suppress(psutil.Error):
                process.send_signal(request)
        deadline = time.monotonic() + _GRACE_SECONDS
        while (alive := list(filter(_is_alive, alive))) and time.monotonic() < deadline:
            time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
