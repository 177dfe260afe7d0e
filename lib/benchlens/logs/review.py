"""What failed within the reader's filters, by the logs and by the results, and what the filters hid."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from posixpath import commonpath, dirname

import pandas as pd

from benchlens import history, labels
from benchlens.errors import BenchlensError
from benchlens.history import LATEST, Point, Project, Selection, Snapshot
from benchlens.logs.records import Analysis, Failure, NamedLog, Section, SeriesFinder, agrees
from benchlens.logs.stored import causes_at, logs_of
from benchlens.logs.tensors import Finding
from benchlens.logs.text import Line, Log
from benchlens.table import DIMENSIONS, UNKNOWN_MODEL
from benchlens.verdict_types import Tone

MOST_MATCHES = 10_000
_COLUMNS = ["file", "line", "model", "cause", "owner", "text", "advice", "stage", "signature", "command"]
_NO_RUN = "No model's run was recognised, so only errors and crashes were looked for."
_TRACE = "is a TORCH_TRACE file, not a job's log, so it holds no failure. “benchlens explain” reads it."


@dataclass(frozen=True, eq=False)
class Review:
    logs: list[NamedLog]  # within the filters, each with only those of its findings that are
    every_log: Sequence[NamedLog]
    selection: Selection
    # Series columns and those of `causes_at`, a row per failed series. Files have none.
    failed_series: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["model", "log"]))
    hidden_without_log: int = 0
    point: Point | None = None
    base: Point | None = None
    base_logs: Sequence[NamedLog] = ()
    new: dict[object, bool] = field(default_factory=dict)  # by a failure's identity, if base ran its config

    @cached_property
    def failures(self) -> pd.DataFrame:
        """New and frequent causes come first, and the index gives the logs' own order. `new` may be null."""
        new = self.new.get
        rows = [
            vars(one) | {"file": log.name, "log": log.key, "command": one.command, "new": new(one.identity)}
            for log in self.logs
            for one in log.analysis.failures
        ]
        table = pd.DataFrame(rows, columns=[*_COLUMNS, "log", "new"])
        table = table.astype({"line": int, "model": "str", "new": "boolean"})
        by_cause = table.groupby("signature")["new"]
        keys = table.assign(any_new=by_cause.transform("any"), count=by_cause.transform("size"))
        ascending = {"any_new": False, "count": False, "signature": True, "new": False}
        return table.loc[keys.sort_values(list(ascending), ascending=list(ascending.values())).index]

    @property
    def bad_tensors(self) -> list[tuple[NamedLog, Finding]]:
        return [(log, origin) for log in self.logs for origin in log.analysis.bad_tensors]

    @cached_property
    def names(self) -> dict[str, str]:
        """Each log's name by its key, without the folders that all share. Equal names are numbered."""
        shared = commonpath([dirname(log.name) for log in self.logs])
        names = pd.Series({log.key: log.name.removeprefix(f"{shared}/") for log in self.logs})
        repeat = names.groupby(names).cumcount() + 1
        return dict(names.where(repeat == 1, names + repeat.map(" ({})".format)))

    def search(self, query: str, *, regex: bool, match_case: bool = False) -> pd.DataFrame:
        """Return the `log`, `line` and `text` of the first MOST_MATCHES matches."""

        def matches(log: Log) -> list[Line]:
            return log.lines(log.search(query, regex, match_case)[:MOST_MATCHES])

        found = ((log.key, *line) for log in self.logs for line in matches(log.open()))
        return pd.DataFrame(islice(found, MOST_MATCHES), columns=["log", "line", "text"])

    @cached_property
    def hidden(self) -> str:
        """Count the bad news that the filters hide, as in "3 failures"; "" for none."""
        failures = sum(len(log.analysis.failures) for log in self.every_log) - len(self.failures)
        tensors = sum(len(log.analysis.bad_tensors) for log in self.every_log) - len(self.bad_tensors)
        counts = {"failure": failures + self.hidden_without_log, "bad tensor dump": tensors}
        return labels.listed(labels.counted(count, noun) for noun, count in counts.items() if count)

    @property
    def answer(self) -> tuple[Tone, list[str]]:
        """The headline, then what the reader should know beside it."""
        without_log = self.failed_series.loc[self.failed_series["log"].isna(), "model"].tolist()
        said = [_no_log(without_log)] if without_log else []
        traces = [f"{log.name} {_TRACE}" for log in self.logs if log.analysis.is_torch_trace]
        if len(self.failures):
            tone = Tone.BAD if self.failures["new"].fillna(True).any() else Tone.WARN
            return tone, [self._headline(), *said, *traces]
        if said:
            return Tone.BAD, said
        logs = [log for log in self.logs if not log.analysis.is_torch_trace]
        if traces and not logs:
            return Tone.WARN, traces
        if doubt := self._why_not_clean(logs):
            return Tone.WARN, [doubt, *traces]
        models = labels.listed(self.selection.get("model") or [])
        clean = f"No failures{models and f' of {models}'} in {labels.counted(len(logs), 'log')}."
        if any(log.analysis.sections or log.analysis.tensors for log in logs):
            return Tone.GOOD, [clean, *traces]
        return Tone.WARN, [clean, _NO_RUN, *traces]

    def _why_not_clean(self, logs: list[NamedLog]) -> str:
        if self.point and not self.every_log:
            return f"Commit {labels.short_commit(self.point.commit)} has no logs."
        if self.bad_tensors:
            return "No model failed, but tensor statistics go bad."
        last = (section for log in logs for section in log.analysis.sections[-1:])
        if cut := labels.listed(one.model or UNKNOWN_MODEL for one in last if one.passed is None):
            return f"Cannot judge: no error was found, but {cut} started and has no result."
        seen = {section.model for log in logs for section in log.analysis.sections}
        if absent := labels.listed(model for model in self.selection.get("model") or [] if model not in seen):
            return f"No log shows a run of {absent}."
        if doubts := labels.listed(f"{log.name}:{log.analysis.doubt}" for log in logs if log.analysis.doubt):
            return f"Cannot judge: no result and no sure failure was found, but see {doubts}."
        if not logs:
            return "No log is within these filters."
        return self.hidden and "Nothing failed within these filters."

    def _headline(self) -> str:
        total, new = len(self.failures), int(self.failures["new"].sum())
        causes = labels.counted(self.failures["signature"].nunique(), "cause")
        sentence = f"{labels.counted(total, 'failure')} with {causes}"
        if self.base is None or self.failures["new"].isna().all():
            return f"{sentence}."
        since = f"since {labels.short_commit(self.base.commit)}"
        if new == total:
            return f"{labels.counted(new, 'new failure')} {since}, with {causes}."
        count = labels.counted(new, "failure is", "failures are") if new else "none is"
        return f"{sentence}; {count} new {since}."


def _no_log(models: Sequence[str]) -> str:
    """`models` has an entry for each failed series that no log explains."""
    names = labels.listed(model or UNKNOWN_MODEL for model in models)
    series = labels.counted(len(models), "series", "series")
    if len(set(models)) < len(models):
        series += f" of {labels.counted(len(set(models)), 'model')}"
    return f"{series} failed with no log of the failure: {names}."


def review_files(logs: Sequence[NamedLog], selection: Selection) -> Review:
    """Review logs that belong to no stored commit."""
    return Review(_narrowed(logs, selection, SeriesFinder([]), set()), logs, selection)


def review_commit(
    snapshot: Snapshot, project: Project, point: Point, base: Point | None, selection: Selection
) -> Review:
    def review() -> Review:
        chosen = set(project.ids[project.choose(selection).rows].tolist())
        logs, base_logs = (_job_logs(snapshot, one) for one in (point, base))
        finder = SeriesFinder(project.series.to_dict("records") if logs else [])
        failed = project.series.drop_duplicates("id").join(causes_at(snapshot, project, point), "id", "inner")
        within = failed["id"].isin(chosen)
        shown = _narrowed(logs, selection, finder, chosen)
        own = failed[within].sort_values("log", na_position="first", kind="stable")
        hidden = int(failed.loc[~within, "log"].isna().sum())
        found = Review(shown, logs, selection, own, hidden, point, base, base_logs)
        return replace(found, new=dict(_new_since(snapshot, project, base, found, finder))) if base else found

    key = ("log review", project.name, point.key, base and base.key, selection.filters)
    return snapshot.remember(key, review)


def review_stored(snapshot: Snapshot, commit: str, selection: Selection) -> list[Review]:
    """Review a named commit in each project that has it."""
    found = [(one, history.resolve(snapshot, one, commit, selection)) for one in snapshot.projects(selection)]
    points = [(project, point) for project, point in found if point]
    if not points:
        raise history.UnknownCommitError(commit)
    if commit == LATEST:
        history.only_project([project.name for project, _ in points], f"`{LATEST}`")
    if not any(run.logs for _, point in points for run in point.runs):
        raise BenchlensError(f"The store has no logs of {commit}.")
    return [review_commit(snapshot, project, point, None, selection) for project, point in points]


def _job_logs(snapshot: Snapshot, point: Point | None) -> list[NamedLog]:
    by_digest = {log.key: log for log in logs_of(snapshot, point.runs if point else [])}
    return [log for log in by_digest.values() if not log.analysis.is_torch_trace]


def _narrowed(
    logs: Sequence[NamedLog], selection: Selection, finder: SeriesFinder, chosen: set[int]
) -> list[NamedLog]:
    """Apply the filters to what the logs hold: through stored series, or else by what a log states itself."""
    if not (allowed := selection.where(DIMENSIONS)):
        return list(logs)

    def allows(model: str | None, config: dict[str, str]) -> bool:
        return all(
            any(agrees({column: stated}, {column: value}) for value in allowed[column])
            for column, stated in (config | {"model": model or ""}).items()
            if stated and column in allowed
        )

    def has(section: Section) -> bool:
        stored = {series["id"] for series in finder.of(section)}
        return bool(stored & chosen) if stored else allows(section.model, section.series)

    def has_failure(failure: Failure, sections: list[Section]) -> bool:
        # A failure of the job concerns each config that the job ran, and any model that it did not reach.
        configs = (one.series for one in sections or [Section()])
        return has(failure.section) if failure.section else any(allows(failure.model, one) for one in configs)

    def narrow(log: NamedLog) -> NamedLog:
        # Statistics outside any model's run are of the model that the file is named after, if there is one.
        name = re.sub(r"[/.]", "_", f"_{log.name}_")
        named = [one for one in (*finder.models, *allowed.get("model", [])) if one and f"_{one}_" in name]
        own = Section(max(named, key=len)) if named else None
        whose = {line: log.section_at(line) or own for line in log.analysis.tensors}
        kept = replace(
            log.analysis,
            sections=list(filter(has, log.analysis.sections)),
            failures=[one for one in log.analysis.failures if has_failure(one, log.analysis.sections)],
            tensors={line: log.analysis.tensors[line] for line, one in whose.items() if one and has(one)},
        )
        return replace(log, analysis=kept)

    return [log for log in map(narrow, logs) if log.analysis != Analysis(log.analysis.project)]


def _new_since(
    snapshot: Snapshot, project: Project, base: Point, review: Review, finder: SeriesFinder
) -> Iterator[tuple[object, bool]]:
    """A failure is new unless its model failed so in that config at base. Skip what base did not run."""
    before = {failure.identity for log in review.base_logs for failure in log.analysis.failures}
    at_base = causes_at(snapshot, project, base)
    cause_unknown = set(at_base.index[at_base["log"].isna()])
    ran = {section.identity for log in review.base_logs for section in log.analysis.sections}
    configs_run = project.configs_at(base)
    for failure in (failure for log in review.logs for failure in log.analysis.failures):
        stored = finder.of(failure.section) if failure.section else []
        was_run = failure.section.identity in ran if failure.section else review.base_logs
        if failure.identity in before or any(series["id"] in cause_unknown for series in stored):
            yield failure.identity, False
        elif was_run or any(series["config_id"] in configs_run for series in stored):
            yield failure.identity, True
