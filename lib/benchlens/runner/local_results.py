"""Read what one run wrote, through a store of its own so that none of it can reach CI's history."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchlens import labels
from benchlens.history import Context, Project, Snapshot
from benchlens.ingest import NothingReadableError, describe, ingest
from benchlens.logs import failures_at, logs_of
from benchlens.readers import Options, RunFacts
from benchlens.settings import Settings
from benchlens.store.storage import open_storage
from benchlens.table import SERIES

_VARYING_WORD = re.compile(r"\S*[\d/]\S*")  # numbers and paths


class Fault(NamedTuple):
    signature: str
    cause: str  # empty unless a log gave it
    text: str


class LocalSeries(NamedTuple):
    columns: dict[str, str]
    values: dict[str, tuple[float, str]]  # each metric's value and unit
    fault: Fault | None


class LocalResults(NamedTuple):
    series: list[LocalSeries]
    fault: Fault | None  # the first failure in the logs that names no model
    unreadable: str  # the first file that was skipped, and why


def read_results(folder: Path, settings: Settings, overrides: Mapping[str, str]) -> LocalResults:
    with TemporaryDirectory(prefix="benchlens-") as store:
        context = Context(open_storage(store), settings)
        try:
            report = ingest(context, [folder], Options(RunFacts(commit="local", run_id="local"), overrides))
        except NothingReadableError as error:
            return LocalResults([], None, str(error).split("\n")[1].strip() if error.has_bad_files else "")
        snapshot = context.snapshot()
        loose = (
            Fault(failure.signature, failure.cause, failure.text)
            for log in logs_of(snapshot, snapshot.runs)
            for failure in log.analysis.failures
            if failure.model is None and failure.certain
        )
        fault = next(loose, None)
        series = [one for project in snapshot.projects() for one in _series(snapshot, project, fault)]
        return LocalResults(series, fault, describe(report.skipped[0]) if report.skipped else "")


def _series(snapshot: Snapshot, project: Project, loose: Fault | None) -> Iterator[LocalSeries]:
    [point] = project.points
    history = snapshot.history(project, [point])
    failures = failures_at(snapshot, project, point)[["stage", "detail", "log", "signature", "cause", "text"]]
    values = {metric: history.values(metric)[:, 0] for metric in history.units}
    said = dict(zip(failures.index, labels.records(failures.fillna("")), strict=True))
    for row, series in enumerate(labels.records(history.series)):
        columns = {column: series[column] for column in SERIES}
        if history.failed[row, 0]:
            yield LocalSeries(columns, {}, _fault(said.get(series["id"], {}), loose))
        elif history.ok[row, 0]:
            measured = {
                metric: (float(own[row]), history.units[metric])
                for metric, own in values.items()
                if math.isfinite(own[row])
            }
            yield LocalSeries(columns, measured, None)


def _fault(failure: Mapping[str, str], loose: Fault | None) -> Fault:
    """Two failures are the same when their stage, their result and their logs' signatures agree."""
    stage, detail = failure.get("stage", ""), failure.get("detail", "")
    logged = loose or Fault("", "", detail or stage)
    if failure.get("log"):
        logged = Fault(failure["signature"], failure["cause"], failure["text"])
    return logged._replace(signature=f"{stage}:{_VARYING_WORD.sub('#', detail)}:{logged.signature}")
