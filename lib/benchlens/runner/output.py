"""Read what one run wrote, through a store of its own so that none of it can reach CI's history."""

import math
import re
from collections.abc import Iterator, Mapping
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchlens import labels
from benchlens.history import Context, Project, Snapshot
from benchlens.ingest import NothingReadableError, describe, ingest
from benchlens.logs import failures_at, logs_of
from benchlens.readers import Options, RunFacts
from benchlens.runner.commands import Execution
from benchlens.settings import Settings
from benchlens.store import open_storage
from benchlens.table import SERIES

_VARYING_WORD = re.compile(r"\S*[\d/]\S*")  # numbers and paths


class Failure(NamedTuple):
    signature: str
    cause: str  # empty unless a log gave it
    text: str


class SeriesResult(NamedTuple):
    columns: dict[str, str]
    values: dict[str, tuple[float, str]]  # each metric's value and unit
    failure: Failure | None


class Output(NamedTuple):
    series: list[SeriesResult]
    failure: Failure | None  # the first failure in the logs that names no model
    problem: str  # why results may be lacking: a file that was skipped, or a crash's last line


def read_output(run: Execution, settings: Settings, overrides: Mapping[str, str]) -> Output:
    if run.exit_code is None:  # what it wrote before it was stopped may be half of a result
        return Output([], Failure("timeout", "", "--timeout was reached"), "")
    crash = run.last_line if run.exit_code else ""
    options = Options(RunFacts(commit="local", run_id="local"), overrides)
    with TemporaryDirectory(prefix="benchlens-") as store:
        context = Context(open_storage(store), settings)
        try:
            report = ingest(context, [run.folder], options)
        except NothingReadableError as error:
            return Output([], None, str(error).split("\n")[1].strip() if error.has_bad_files else crash)
        snapshot = context.snapshot()
        loose = (
            Failure(one.signature, one.cause, one.text)
            for log in logs_of(snapshot, snapshot.runs)
            for one in log.analysis.failures
            if one.model is None and one.certain
        )
        failure = next(loose, None)
        series = [one for project in snapshot.projects() for one in _series(snapshot, project, failure)]
        return Output(series, failure, describe(report.skipped[0]) if report.skipped else crash)


def _series(snapshot: Snapshot, project: Project, loose: Failure | None) -> Iterator[SeriesResult]:
    [point] = project.points
    history = snapshot.history(project, [point])
    failures = failures_at(snapshot, project, point)[["stage", "detail", "log", "signature", "cause", "text"]]
    values = {metric: history.values(metric)[:, 0] for metric in history.units}
    said = dict(zip(failures.index, labels.records(failures.fillna("")), strict=True))
    for row, series in enumerate(labels.records(history.series)):
        columns = {column: series[column] for column in SERIES}
        if history.failed[row, 0]:
            yield SeriesResult(columns, {}, _failure(said.get(series["id"], {}), loose))
        elif history.ok[row, 0]:
            measured = {
                metric: (float(own[row]), history.units[metric])
                for metric, own in values.items()
                if math.isfinite(own[row])
            }
            yield SeriesResult(columns, measured, None)


def _failure(failure: Mapping[str, str], loose: Failure | None) -> Failure:
    """Two failures are the same when their stage, their result and their logs' signatures agree."""
    stage, detail = failure.get("stage", ""), failure.get("detail", "")
    logged = loose or Failure("", "", detail or stage)
    if failure.get("log"):
        logged = Failure(failure["signature"], failure["cause"], failure["text"])
    return logged._replace(signature=f"{stage}:{_VARYING_WORD.sub('#', detail)}:{logged.signature}")
