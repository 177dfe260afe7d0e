"""What failed within the reader's filters, by the logs and by the results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from benchlens.errors import BenchlensError
from benchlens.history import (
    LATEST,
    Point,
    Project,
    Selection,
    Snapshot,
    UnknownCommitError,
    only_project,
    resolve,
)
from benchlens.logs.records import Analysis, Failure, Section, SeriesFinder, agrees, config_of
from benchlens.logs.stored import BrowsedLog, causes_at, logs_of
from benchlens.table import DIMENSIONS

_COLUMNS = ["file", "line", "model", "cause", "owner", "text", "advice", "stage", "signature", "command"]


@dataclass(frozen=True, eq=False)
class Review:
    logs: list[BrowsedLog]
    # `failure_table` with a log's key for `file`, new and frequent causes first. `new` may be null.
    failures: pd.DataFrame
    # Series columns and those of `causes_at`, a row per failed series. Uploaded logs have none.
    failed_series: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["model", "log"]))

    @property
    def without_log(self) -> pd.DataFrame:
        return self.failed_series[self.failed_series["log"].isna()]

    @property
    def with_bad_tensors(self) -> list[BrowsedLog]:
        return [log for log in self.logs if log.analysis.bad_tensor]


def logs_at(snapshot: Snapshot, point: Point) -> list[BrowsedLog]:
    by_digest = {log.key: log for log in logs_of(snapshot, point.runs)}
    return [log for log in by_digest.values() if not log.analysis.is_torch_trace]


def failure_table(failures: Iterable[tuple[str, Failure]]) -> pd.DataFrame:
    rows = [vars(failure) | {"file": name, "command": failure.command} for name, failure in failures]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"line": int, "model": "str"})


def review_files(logs: Sequence[BrowsedLog], selection: Selection) -> Review:
    """Review logs that belong to no stored commit."""
    scope = _Scope(selection, SeriesFinder([]), set())
    shown = [log for log in logs if scope.has_log(log.analysis)]
    return Review(shown, _ranked(scope.failures(shown), None))


def review_commit(
    snapshot: Snapshot, project: Project, point: Point, base: Point | None, selection: Selection
) -> Review:
    def review() -> Review:
        chosen = project.series.take(project.choose(selection).rows).drop_duplicates("id")
        logs = logs_at(snapshot, point)
        finder = SeriesFinder(project.series.to_dict("records") if logs else [])
        scope = _Scope(selection, finder, set(chosen["id"]))
        shown = [log for log in logs if scope.has_log(log.analysis)]
        failures = scope.failures(shown)
        new = _are_new(snapshot, project, base, finder, [one for _, one in failures]) if base else None
        failed = chosen.join(causes_at(snapshot, project, point), "id", "inner")
        return Review(
            shown, _ranked(failures, new), failed.sort_values("log", na_position="first", kind="stable")
        )

    key = ("log review", project.name, point.key, base and base.key, selection.filters)
    return snapshot.remember(key, review)


def review_stored(snapshot: Snapshot, commit: str, selection: Selection) -> list[Review]:
    """Review a named commit in each project that has it."""
    found = [(one, resolve(snapshot, one, commit, selection)) for one in snapshot.projects(selection)]
    points = [(project, point) for project, point in found if point]
    if not points:
        raise UnknownCommitError(commit)
    if commit == LATEST:
        only_project([project.name for project, _ in points], f"`{LATEST}`")
    if not any(run.logs for _, point in points for run in point.runs):
        raise BenchlensError(f"The store has no logs of {commit}.")
    return [review_commit(snapshot, project, point, None, selection) for project, point in points]


class _Scope:
    """Applies filters to sections: through their stored series, or else by what they state themselves."""

    def __init__(self, selection: Selection, finder: SeriesFinder, chosen: set[int]) -> None:
        self._allowed, self._finder, self._chosen = selection.where(DIMENSIONS), finder, chosen

    def has_log(self, analysis: Analysis) -> bool:
        """A log that names no model or config may be about any, so no filter hides it."""
        if not analysis.sections or any(map(self._has_section, analysis.sections)):
            return True
        return any(self._has_failure(failure, analysis) for failure in analysis.failures)

    def failures(self, logs: Sequence[BrowsedLog]) -> list[tuple[str, Failure]]:
        found = ((log, failure) for log in logs for failure in log.analysis.failures)
        return [(log.key, failure) for log, failure in found if self._has_failure(failure, log.analysis)]

    def _has_failure(self, failure: Failure, analysis: Analysis) -> bool:
        if failure.section:
            return self._has_section(failure.section)
        # A failure of the job concerns each config that the job ran, and any model that it did not reach.
        configs = list(map(config_of, analysis.sections)) or [{}]
        return any(self._allows(failure.model, config) for config in configs)

    def _has_section(self, section: Section) -> bool:
        if self._allowed and (stored := self._finder.of(section)):
            return any(series["id"] in self._chosen for series in stored)
        return self._allows(section.model, config_of(section))

    def _allows(self, model: str | None, config: dict[str, str]) -> bool:
        return all(
            any(agrees({column: stated}, {column: value}) for value in self._allowed[column])
            for column, stated in (config | {"model": model or ""}).items()
            if stated and column in self._allowed
        )


def _are_new(
    snapshot: Snapshot, project: Project, base: Point, finder: SeriesFinder, failures: list[Failure]
) -> list[bool | None]:
    """A failure is new unless its model failed so in that config at base; None if base did not run it."""
    logs = logs_at(snapshot, base)
    before = {_identity(failure) for log in logs for failure in log.analysis.failures}
    at_base = causes_at(snapshot, project, base)
    cause_unknown = set(at_base.index[at_base["log"].isna()])
    ran = {section.identity for log in logs for section in log.analysis.sections}
    configs_run = project.configs_at(base)

    def is_new(failure: Failure) -> bool | None:
        stored = finder.of(failure.section) if failure.section else []
        if _identity(failure) in before or any(series["id"] in cause_unknown for series in stored):
            return False
        if failure.section is None:
            return True if logs else None
        was_run = failure.section.identity in ran or any(one["config_id"] in configs_run for one in stored)
        return True if was_run else None

    return list(map(is_new, failures))


def _identity(failure: Failure) -> tuple[object, ...]:
    return failure.signature, failure.model, failure.section and failure.section.identity


def _ranked(failures: list[tuple[str, Failure]], new: list[bool | None] | None) -> pd.DataFrame:
    table = failure_table(failures).assign(new=pd.array(new or [None] * len(failures), "boolean"))
    by_cause = table.groupby("signature")["new"]
    order = table.assign(any_new=by_cause.transform("any"), count=by_cause.transform("size")).sort_values(
        ["any_new", "count", "signature", "new"], ascending=[False, False, True, False]
    )
    return table.loc[order.index].reset_index(drop=True)
