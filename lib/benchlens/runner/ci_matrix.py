"""Take the disabled entries out of a CI matrix."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from benchlens import labels
from benchlens.errors import BenchlensError
from benchlens.readers import is_plan_entry, plan_results
from benchlens.settings import Disabled
from benchlens.stats.pools import Phone, covers
from benchlens.table import PHONE_PLATFORMS, SERIES

_NAMING = ("model", "backend", "dtype", "mode", "device")


def without_disabled(text: bytes, disabled: Sequence[Disabled]) -> tuple[dict[str, Any], list[str]]:
    """Return the matrix without the jobs that are wholly disabled, and a line on each that an entry fits."""
    matrix = _read(text)
    kept, said = [], []
    for number, job in enumerate(matrix["include"], 1):
        try:
            series = _series_of(job)
        except BenchlensError as error:
            raise BenchlensError(f"Job {number} of the matrix cannot be read: {error}") from None
        found = [(_unstated(series, one.where), one.issue) for one in disabled if _fits(series, one.where)]
        unstated, issue = min(found, key=lambda match: len(match[0]), default=([], ""))
        name = " · ".join([series[column] for column in _NAMING if column in series] or series.values())
        if unstated:
            columns = labels.listed(unstated)
            said.append(f"Keeping {name}: it does not state its {columns}, as the entry does: {issue}")
        elif found:
            said.append(f"Skipping {name}: {issue}")
            continue
        kept.append(job)
    return matrix | {"include": kept}, said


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
    stated = {column: value for column, value in planned.config._asdict().items() if value}
    return named | stated | {"model": planned.model}


def _fits(series: Mapping[str, str], where: Mapping[str, str]) -> bool:
    """Whether a job agrees with an entry in all that both state. A pool of phones stands for each of them."""
    same = {column: series[column] == where[column] for column in where if column in series}
    if "device" in same and series.get("platform") in PHONE_PLATFORMS:
        phone = Phone(where["device"], where.get("os", ""), series["platform"])
        same["device"] |= covers(series["device"], phone)
    return bool(same) and all(same.values())


def _unstated(series: Mapping[str, str], where: Mapping[str, str]) -> list[str]:
    """A matrix belongs to one project, and need not say which."""
    return [column for column, value in where.items() if value and column not in (*series, "project")]
