"""What a commit's stored logs say of its series: why each failed, and the command that reruns it."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from benchlens.errors import BenchlensError
from benchlens.history import Point, Project, Snapshot
from benchlens.logs.analysis import analyse
from benchlens.logs.commands import Rerun, for_model, reconstruct_command, run_for
from benchlens.logs.records import Analysis, NamedLog, Section, Series, SeriesFinder, agrees, plan_id
from benchlens.logs.text import Log
from benchlens.settings import Settings
from benchlens.status_codes import State, state_of
from benchlens.store import STATUS_CODE, LogFiles, Run, id_of
from benchlens.table import CONFIG, SERIES, STAGES, UNKNOWN_MODEL, Stage

_READ = ["series_id", "status", "metric", "stage", "detail", "source", STATUS_CODE]
_TEXTS = ["stage", "detail", "source", "cause", "owner", "advice", "signature", "text", "command", "log"]
_STAGE_ORDER = {stage: place for place, stage in enumerate(STAGES)}
_COMMITS_SEARCHED = 3
_AS_JSON = TypeAdapter(Analysis)

Row = dict[str, Any]


def logs_of(snapshot: Snapshot, runs: Sequence[Run]) -> Iterator[NamedLog]:
    """Yield the runs' logs, newest run first. A damaged log is named when it is opened, not here."""
    for run in reversed(runs):
        for log in run.logs:
            with suppress(BenchlensError):
                find = partial(_analysis, snapshot, snapshot.storage_of(run).logs, log.digest)
                analysis = snapshot.context.answers.get(("analysis", log.digest), find)
                yield NamedLog(log.digest, log.name, analysis, partial(open_log, snapshot, run, log.digest))


def open_log(snapshot: Snapshot, run: Run, digest: str) -> Log:
    return snapshot.context.open_logs.get(digest, lambda: Log(snapshot.storage_of(run).logs.get(digest)))


def keep_analysis(files: LogFiles, digest: str, analysis: Analysis, settings: Settings) -> None:
    files.keep_findings(digest, _cache_key(settings), _AS_JSON.dump_json(analysis))


def _analysis(snapshot: Snapshot, files: LogFiles, digest: str) -> Analysis:
    with suppress(ValidationError):
        return _AS_JSON.validate_json(files.findings(digest, _cache_key(snapshot.settings)) or b"")
    analysis = analyse(Log(files.get(digest)), snapshot.settings.patterns)
    if not snapshot.context.read_only:
        keep_analysis(files, digest, analysis, snapshot.settings)
    return analysis


def _cache_key(settings: Settings) -> str:
    """Findings depend on a team's patterns, the built-in ones, this code and what counts as a secret."""
    return hashlib.sha256(_code_digest() + repr(list(settings.patterns)).encode()).hexdigest()[:16]


@cache
def _code_digest() -> bytes:
    here = Path(__file__).parent
    # Findings also depend on the vocabulary above this package: decoding, masking and the passing words.
    sources = sorted([*here.glob("*.py"), *here.glob("patterns/*.toml"), *here.parent.glob("*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in sources)).digest()


def causes_at(snapshot: Snapshot, project: Project, point: Point) -> pd.DataFrame:
    """Return where each series failed and what its log says, indexed by series id. `log` is a digest."""
    return snapshot.remember(("causes", project.name, point.key), lambda: _find(snapshot, project, point))


def failures_at(snapshot: Snapshot, project: Project, point: Point) -> pd.DataFrame:
    """Return `causes_at` with a command for each series, which may take reading more logs.

    `reproduce` is the log's `command` or, where `reconstructed` says so, one made from the series' names.
    """
    causes = causes_at(snapshot, project, point)
    places = project.ids.get_indexer(causes.index)
    names = pa.table({column: project.series[column].array.take(places) for column in SERIES}).to_pylist()
    reruns = [Rerun(command, reconstructed=False) for command in causes["command"].fillna("")]
    for at, stage in enumerate(causes["stage"]):
        if places[at] >= 0 and not reruns[at].command:
            reruns[at] = rerun_command(snapshot, project, [point], names[at], stage)
    return causes.assign(
        reproduce=pd.array([rerun.command or None for rerun in reruns], "str"),
        reconstructed=pd.array([rerun.reconstructed for rerun in reruns], "boolean"),
    )


def _find(snapshot: Snapshot, project: Project, point: Point) -> pd.DataFrame:
    newest: dict[int, list[Row]] = {}
    for run in (run for run in point.runs if any(failed for _, failed in run.configs.values())):
        rows = sorted(snapshot.failed_rows(run, _READ).to_pylist(), key=itemgetter("series_id"))
        newest |= {series: list(own) for series, own in groupby(rows, itemgetter("series_id"))}
    causes = _causes(snapshot, project, point, newest)
    found = {
        series: causes.get(series, {}) | max(rows, key=_informativeness) for series, rows in newest.items()
    }
    whole_jobs = [
        (found[pool], covered)
        for pool, covered in zip(project.pool_ids.tolist(), project.ids[project.pool_rows], strict=True)
        if pool in found and state_of(found[pool][STATUS_CODE]) == State.JOB_FAILED
    ]
    whole_jobs.sort(key=lambda pair: _STAGE_ORDER.get(pair[0]["stage"], len(STAGES)))
    for failure, covered in whole_jobs:
        found.setdefault(covered, failure)
    table = pd.DataFrame(list(found.values()), pd.Index(list(found), dtype="int64"), [*_TEXTS, "line"])
    return table.astype(dict.fromkeys(_TEXTS, "str") | {"line": "Int64"})


def _informativeness(row: Row) -> tuple[bool, bool]:
    """Prefer a row with a detail, and then the accuracy row unless the performance run failed."""
    return row["detail"] != "", (row["metric"] == "accuracy") == (row["stage"] != Stage.PERFORMANCE)


def _causes(
    snapshot: Snapshot, project: Project, point: Point, failed: dict[int, list[Row]]
) -> dict[int, Row]:
    if not failed or not any(run.logs for run in point.runs):
        return {}
    rows = pd.DataFrame([row for own in failed.values() for row in own])
    candidates = rows.drop_duplicates(["series_id", "source"]).merge(
        project.catalogue, left_on="series_id", right_on="id"
    )
    finder = SeriesFinder(candidates.to_dict("records"))
    best: dict[int, tuple[tuple[bool, float], Row]] = {}
    for log in logs_of(snapshot, point.runs):
        for failure in log.analysis.failures:
            if failure.section is None or failure.model is None:
                continue
            for row in finder.of(failure.section):
                phone = _name_match(row["device"], log.name) if failure.section.plan_id else 0.0
                # A model may fail in both runs; the log of the stage that is shown explains it best.
                series, fits = row["series_id"], (failure.stage == row["stage"], phone)
                if series not in best or fits > best[series][0]:
                    best[series] = fits, vars(failure) | {"command": failure.command, "log": log.key}
    return {series: cause for series, (_, cause) in best.items()}


def _name_match(device: str, log_name: str) -> float:
    """Return the share of a log name's words that are the device's. A phone's log names it nowhere else."""
    of_device, of_log = (set(re.findall(r"[a-z]+|\d+", name.lower())) for name in (device, log_name))
    return len(of_device & of_log) / max(len(of_log), 1)


def rerun_command(
    snapshot: Snapshot, project: Project, points: Sequence[Point], series: Series, stage: Stage | None
) -> Rerun:
    """Use the newest of `points` that logged the config. `stage` is None for a slowdown."""
    if series["model"] in ("", UNKNOWN_MODEL):
        return Rerun("", reconstructed=False)
    config = id_of([series[column] for column in CONFIG])
    logged = (one for one in reversed(points) if any(run.logs for run in one.runs))
    for point in islice((one for one in logged if config in project.configs_at(one)), _COMMITS_SEARCHED):
        key = "launches", project.name, point.key
        launches = snapshot.remember(key, partial(_launches, snapshot, point))
        if command := _logged_command(launches, series, run_for(stage)):
            return Rerun(command, reconstructed=False)
    command = reconstruct_command(series, stage)
    return Rerun(command, reconstructed=bool(command))


def _launches(snapshot: Snapshot, point: Point) -> list[list[Section]]:
    """Return the sections of each command that the commit's logs show."""
    launches: dict[tuple[str, str, str], list[Section]] = {}
    for log in logs_of(snapshot, point.runs):
        for section in (one for one in log.analysis.sections if one.command):
            key = section.plan_id, section.output, for_model(section.command, "model")
            launches.setdefault(key, []).append(section)
    return list(launches.values())


def _logged_command(launches: list[list[Section]], series: Series, run: Stage) -> str:
    model, plan = series["model"], plan_id(series["model"], series["backend"])
    if exports := [own[0].command for own in launches if own[0].plan_id == plan]:
        return exports[0]
    fitting = [own for own in launches if own[0].target == run and agrees(own[0].series, series)]
    # A model that never ran has no section, but was meant to run like the others of its config.
    fitting = [own for own in fitting if any(section.model == model for section in own)] or fitting
    commands = {for_model(own[0].command, model) for own in fitting}
    return commands.pop() if len(commands) == 1 else ""
