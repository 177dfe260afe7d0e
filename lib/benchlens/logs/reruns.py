"""The command that reruns one series: as its log shows it, or else as upstream's CI would run it."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from benchlens.history import Point, Project, Snapshot
from benchlens.logs.commands import for_other_model
from benchlens.logs.log_findings import logs_of
from benchlens.logs.log_series import Series, SeriesFinder, agrees, config_of
from benchlens.logs.records import Section
from benchlens.logs.upstream_commands import reconstruct_command, run_for
from benchlens.store import id_of
from benchlens.table import CONFIG, UNKNOWN_MODEL, Stage

_COMMITS_SEARCHED = 3


class Rerun(NamedTuple):
    command: str  # "" when there is no sure one
    reconstructed: bool


def rerun_command(
    snapshot: Snapshot, project: Project, points: Sequence[Point], series: Series, stage: Stage | None
) -> Rerun:
    """Use the newest of `points` that logged the config. `stage` is None for a slowdown."""
    if series["model"] in ("", UNKNOWN_MODEL):
        return Rerun("", reconstructed=False)
    config = id_of([series[column] for column in CONFIG])
    logged = (point for point in reversed(points) if _logs_config(project, point, config))
    for point in islice(logged, _COMMITS_SEARCHED):
        launches = _launches(snapshot, project, point)
        if command := launches.command(series, run_for(stage)):
            return Rerun(command, reconstructed=False)
    command = reconstruct_command(series, stage)
    return Rerun(command, reconstructed=bool(command))


def _logs_config(project: Project, point: Point, config: int) -> bool:
    return any(run.logs for run in point.runs) and config in project.configs_at(point)


class _Launches:
    """The launch commands in one commit's logs."""

    def __init__(self, sections: list[Section]) -> None:
        self._exports = [section for section in sections if section.plan_id]
        self._invocations: dict[tuple[str, str], list[Section]] = {}
        for section in sections:
            if not section.plan_id:
                launch = section.output, for_other_model(section.command, "model")
                self._invocations.setdefault(launch, []).append(section)

    def command(self, series: Series, run: Stage) -> str:
        finder = SeriesFinder([series])
        if export := next(filter(finder.of, self._exports), None):
            return export.command
        fitting = [
            sections
            for sections in self._invocations.values()
            if sections[0].target == run and agrees(config_of(sections[0]), series)
        ]
        own = [one for sections in fitting for one in sections if one.model == series["model"]]
        # A model that never ran has no section, but was meant to run like the others of its config.
        others = [for_other_model(sections[0].command, series["model"]) for sections in fitting]
        commands = {section.command for section in own} or set(others)
        return commands.pop() if len(commands) == 1 else ""


def _launches(snapshot: Snapshot, project: Project, point: Point) -> _Launches:
    def read() -> _Launches:
        logs = logs_of(snapshot, point.runs)
        return _Launches([section for log in logs for section in log.analysis.sections if section.command])

    return snapshot.remember(("launches", project.name, point.key), read)
