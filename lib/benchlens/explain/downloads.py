"""The files of a series that other tools open: its trace for Perfetto, and TORCH_TRACE logs for tlparse."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from benchlens.history import Point, Project, Snapshot, evidence_at
from benchlens.store import id_of
from benchlens.table import CONFIG, SERIES

_TORCH_TRACE = "dedicated_log_torch_trace"  # how PyTorch begins the name of each file under $TORCH_TRACE


class Download(NamedTuple):
    name: str
    content: Callable[[], bytes]


class Downloads(NamedTuple):
    trace: Download | None  # gzipped
    torch_traces: list[Download]


def downloads_for(snapshot: Snapshot, project: Project, point: Point, series: Mapping[str, str]) -> Downloads:
    series_id, config_id = (id_of(series[column] for column in columns) for columns in (SERIES, CONFIG))
    trace = None
    for run in evidence_at(snapshot, project, point):
        if found := run.traces().get(series_id):
            name = f"{PurePosixPath(found.source).name.removesuffix('.gz')}.gz"
            trace = Download(name, partial(run.files.trace, found.digest))
    logs = [
        (PurePosixPath(log.name), partial(snapshot.storage_of(run).logs.get, log.digest))
        for run in point.runs
        for log in run.logs
        if config_id in run.configs and _TORCH_TRACE in log.name
    ]
    # The file names no model, but a job that keeps them apart puts each in a folder named after one.
    models = set(project.series["model"].unique())
    own = [log for log in logs if series["model"] in log[0].parts]
    own = own or [log for log in logs if models.isdisjoint(log[0].parts)]
    return Downloads(trace, [Download(path.name.removesuffix(".gz"), content) for path, content in own])
