"""Lay out the runs of `measure` as two folders, which say all that `compare` needs to know of them."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchlens import labels
from benchlens.compare import Request, opened_sides
from benchlens.errors import BenchlensError
from benchlens.history import Context, Selection, Snapshot
from benchlens.readers import Options
from benchlens.runner.commands import Execution
from benchlens.runner.output import read_output
from benchlens.store.disk import explained
from benchlens.table import FAILED, OUTPUT_VARIABLE, SERIES, UNKNOWN_MODEL, Stage

ROLES = ("base", "head")

_CONTRACT = f"A command must write results into ${OUTPUT_VARIABLE} and exit with 0. After --, it has no shell"
_OWN_EXIT_CODES = range(1, 126)  # higher ones are a shell's words for "cannot start" and "killed"


class MeasuredRun(NamedTuple):
    side: str
    models: list[str] | None  # None when all were asked for
    seconds: float
    exit_code: int | None  # None if it ran out of time
    problem: str  # why it gave no results


class RunFolders:
    """Each of base/ and head/ has run-001/ and so on, with run.json, command.log and output/."""

    def __init__(self, root: Path, out: Path | None, snapshot: Snapshot, series: Mapping[str, str]) -> None:
        self._root, self._out, self._settings, self._series = root, out, snapshot.settings, series
        # With no history and no git, this is the `compare` that anyone gets on the two folders.
        self._snapshot = Context(snapshot.context.storage, snapshot.settings).snapshot()
        self.runs: list[MeasuredRun] = []
        self._crashes: dict[Path, MeasuredRun] = {}
        self._first_whole: dict[str, Execution] = {}
        shutil.rmtree(root, ignore_errors=True)
        if out:
            with explained(out):
                out.mkdir(parents=True, exist_ok=True)
            if taken := [out / role for role in ROLES if (out / role).exists()]:
                raise BenchlensError(f"{taken[0]} exists. Remove it, or give --out another folder.")

    def add(self, role: str, commit: str, run: Execution, models: list[str] | None) -> str:
        """Return what went wrong with the run, if anything."""
        folder = self._root / role / f"run-{len(self.runs) // 2 + 1:03}"
        with explained(self._root):
            shutil.copytree(run.folder, folder)
        log, output = folder / "command.log", folder / "output"
        facts = {"commit": commit or role, "run_id": f"{role}-{folder.name}"}
        facts["time"] = datetime.fromtimestamp(log.stat().st_mtime, UTC).isoformat()
        (folder / "run.json").write_text(json.dumps(facts))
        # The command's own word on its commit or run would merge runs, or make a side of several commits.
        for own in output.rglob("run.json"):
            with suppress(OSError, ValueError, TypeError):  # `compare` names a broken one
                own.write_text(json.dumps(json.loads(own.read_bytes()) | facts | {"trigger": None}))
        if not log.stat().st_size:
            log.unlink()
        measured = MeasuredRun(role, models, run.seconds, run.exit_code, "")
        if self._crashed(run):
            with suppress(FileNotFoundError):
                output.rename(folder / ".output")  # hidden from `compare`, and there for whoever debugs it
            ending = "ran out of time" if run.exit_code is None else f"exited with {run.exit_code}"
            problem = ending + (f" ({run.last_line[:200]})" if run.last_line else "")
            self._crashes[folder] = measured = measured._replace(problem=problem)
        elif any(output.glob("*")) or self._series_in(run):
            self._first_whole.setdefault(role, run)
        else:
            measured = measured._replace(problem="wrote nothing")
        self.runs.append(measured)
        return measured.problem

    @contextmanager
    def opened(self, selection: Selection) -> Iterator[Request]:
        """Open the two folders as `compare` does. Only the new runs are read."""
        if not self._first_whole:
            problems = labels.listed(f"{one.side} {one.problem}" for one in self._crashes.values())
            raise BenchlensError(f"No run gave results: {problems or 'nothing was written'}.\n{_CONTRACT}.")
        self._fail_crashed_runs()
        (base, head), options = (self._root / role for role in ROLES), Options(series=self._series)
        with opened_sides(self._snapshot, base, head, selection, options, self._root / "read") as both:
            tables = (side.storage.table for side in (both.base, both.head) if side.storage)
            ids = (run.run_id for table in tables for run in table.runs())
            if other := next((one for one in ids if not one.startswith(("base-run", "head-run"))), None):
                advice = "Write them with no archive or nightly folder around them."
                raise BenchlensError(f"The results claim to be another run, {other}. {advice}")
            yield both

    def _fail_crashed_runs(self) -> None:
        """A crash is a failure of all that the run was asked for. The judge then tells flaky from real."""
        known = cache(lambda role: pd.DataFrame(self._series_in(self._first_whole[role]), columns=SERIES))
        while self._crashes:
            folder, (role, models, _, _, problem) = self._crashes.popitem()
            rows = known(role if role in self._first_whole else next(iter(self._first_whole)))
            rows = rows[rows["model"].isin(models or rows["model"])]
            failure = {"status": FAILED, "stage": Stage.JOB, "detail": f"the command {problem}"}
            if len(rows):
                rows.assign(metric="", value="", **failure).to_csv(folder / "crash.csv", index=False)

    def keep(self) -> None:
        for role in ROLES:
            if self._out and (self._root / role).exists():
                with explained(self._out):
                    shutil.move(self._root / role, self._out / role)

    def _crashed(self, run: Execution) -> bool:
        """A test runner exits with 1 when a model fails. If the run names such a model, that is no crash."""
        if run.exit_code not in _OWN_EXIT_CODES:
            return run.exit_code != 0
        series = read_output(run, self._settings, self._series).series
        return not any(one.failure and one.columns["model"] != UNKNOWN_MODEL for one in series)

    def _series_in(self, run: Execution) -> list[dict[str, str]]:
        return [one.columns for one in read_output(run, self._settings, self._series).series]
