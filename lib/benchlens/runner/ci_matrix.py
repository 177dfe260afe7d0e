"""Take the disabled entries out of a CI matrix."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchlens.errors import BenchlensError
from benchlens.readers import is_plan_entry, plan_results
from benchlens.settings import Disabled
from benchlens.stats.pools import Phone, covers
from benchlens.table import PHONE_PLATFORMS, SERIES


@dataclass(frozen=True)
class Match:
    """A job that a disabled entry is about."""

    job: str
    issue: str
    unstated: list[str]  # the entry's columns that the job says nothing of; with any, the job stays


def without_disabled(text: bytes, disabled: Sequence[Disabled]) -> tuple[dict[str, Any], list[Match]]:
    """Return the matrix without the jobs that are wholly disabled, and every job that an entry is about."""
    matrix = _read(text)
    kept, matches = [], []
    for number, job in enumerate(matrix["include"], 1):
        try:
            series = _series_of(job)
        except BenchlensError as error:
            raise BenchlensError(f"Job {number} of the matrix cannot be read: {error}") from None
        found = [match for entry in disabled if (match := _match(series, entry))]
        best = min(found, key=lambda match: len(match.unstated), default=None)
        matches += [best] if best else []
        kept += [job] if not best or best.unstated else []
    return matrix | {"include": kept}, matches


def _read(text: bytes) -> dict[str, Any]:
    try:
        matrix = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BenchlensError(f"The matrix is not valid JSON: {error}.") from None
    jobs = matrix.get("include") if isinstance(matrix, dict) else None
    if not isinstance(jobs, list) or not all(isinstance(job, dict) for job in jobs):
        raise BenchlensError('A matrix lists its jobs as objects under "include": {"include": [{...}, ...]}.')
    return dict(matrix)


def _series_of(job: Mapping[str, Any]) -> dict[str, str]:
    """Read a job as ingest would. Any other matrix may name series columns directly."""
    named = {column: str(job[column]) for column in SERIES if job.get(column) is not None}
    if not is_plan_entry(dict(job)):
        return named
    [planned] = plan_results(dict(job))
    return (
        named
        | {column: value for column, value in planned.config._asdict().items() if value}
        | {"model": planned.model}
    )


def _match(series: Mapping[str, str], entry: Disabled) -> Match | None:
    where = entry.where
    stated = [column for column in where if column in series]
    if not stated or not all(_same(column, series, where) for column in stated):
        return None
    job = " · ".join(
        series[column] for column in ("model", "backend", "dtype", "mode", "device") if column in series
    )
    # A matrix belongs to one project, and need not say which.
    unstated = [column for column, value in where.items() if value and column not in (*stated, "project")]
    return Match(job or " · ".join(series.values()), entry.issue, unstated)


def _same(column: str, series: Mapping[str, str], where: Mapping[str, str]) -> bool:
    if series[column] == where[column]:
        return True
    in_pool = column == "device" and series.get("platform") in PHONE_PLATFORMS
    return in_pool and covers(
        series["device"], Phone(where["device"], where.get("os", ""), series["platform"])
    )
