"""What stored logs say. Findings are cached beside each log, by the rules that made them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import BaseModel, TypeAdapter, ValidationError

from benchlens.errors import BenchlensError
from benchlens.history import Snapshot
from benchlens.logs.failures import analyse
from benchlens.logs.records import Analysis, Failure
from benchlens.logs.rules import rules_fingerprint
from benchlens.logs.text import Log
from benchlens.settings import Settings
from benchlens.store.base import Run, StoredLog
from benchlens.store.logfiles import LogFiles

_AS_JSON = TypeAdapter(Analysis)


class _FormerFailure(BaseModel):
    line: int
    model: str | None
    signature: str


class _FormerAnalysis(BaseModel):
    failures: list[_FormerFailure]


@dataclass(frozen=True, eq=False)
class RunLog:
    run: Run
    stored: StoredLog
    analysis: Analysis


def logs_of(snapshot: Snapshot, runs: Sequence[Run]) -> Iterator[RunLog]:
    """Yield the runs' logs, newest run first. A damaged log is named when it is opened, not here."""
    for run in reversed(runs):
        for stored in run.logs:
            with suppress(BenchlensError):
                yield RunLog(
                    run, stored, _cached_analysis(snapshot, snapshot.storage_of(run).logs, stored.digest)
                )


def open_log(snapshot: Snapshot, run: Run, digest: str) -> Log:
    return snapshot.context.open_logs.get(digest, lambda: Log(snapshot.storage_of(run).logs.get(digest)))


def keep_analysis(files: LogFiles, digest: str, analysis: Analysis, settings: Settings) -> None:
    findings = _AS_JSON.dump_json(_with_former_signatures(analysis, files, digest))
    files.keep_findings(digest, rules_fingerprint(settings.patterns), findings)


def _with_former_signatures(analysis: Analysis, files: LogFiles, digest: str) -> Analysis:
    """Add the signatures that earlier releases, or earlier team patterns, gave to the same failures."""
    former: dict[str | None, list[_FormerFailure]] = {}
    for findings in files.all_findings(digest) if analysis.failures else []:
        with suppress(ValidationError):
            for failure in _FormerAnalysis.model_validate_json(findings).failures:
                former.setdefault(failure.model, []).append(failure)

    def completed(failure: Failure) -> Failure:
        lines = failure.section.lines if failure.section else [failure.line]
        signatures = {old.signature for old in former.get(failure.model, []) if old.line in lines}
        return replace(failure, former_signatures=tuple(sorted(signatures - {failure.signature})))

    return replace(analysis, failures=list(map(completed, analysis.failures)))


def _cached_analysis(snapshot: Snapshot, files: LogFiles, digest: str) -> Analysis:
    def find() -> Analysis:
        with suppress(ValidationError):
            return _AS_JSON.validate_json(files.findings(digest, rules_fingerprint(settings.patterns)) or b"")
        analysis = analyse(Log(files.get(digest)), settings.patterns)
        if not snapshot.context.read_only:
            keep_analysis(files, digest, analysis, settings)
        return _with_former_signatures(analysis, files, digest)

    settings = snapshot.settings
    return snapshot.context.answers.get(("analysis", digest), find)
