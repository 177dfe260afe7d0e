"""Rows for the failures that only a log tells of, such as a model whose process was killed."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from benchlens.logs import Analysis, Section
from benchlens.store.settle import SEEN_IN_LOG
from benchlens.table import DIMENSIONS, EXECUTORCH, FAILED, INDUCTOR, OK, SCHEMA, SERIES
from benchlens.workspace.findings import config_of, from_file, series_of

KNOWN_COLUMNS = [*SERIES, "status", "source"]
_BLANK = {field.name: "" for field in SCHEMA if field.type == pa.string()}


def rows_from_logs(
    analyses: Mapping[str, Analysis], known: pd.DataFrame, project: str, overrides: Mapping[str, str]
) -> pa.Table:
    """`known` holds the run's other rows. The store drops a row that a results file makes redundant."""
    rows = []
    for name, analysis in analyses.items():
        passed = {_identity(section) for section in analysis.sections if section.passed}
        for failure in analysis.failures:
            section = failure.section
            if section is None or failure.model is None or _identity(section) in passed:
                continue
            result = {
                "status": FAILED,
                "stage": failure.stage,
                "detail": SEEN_IN_LOG[section.target],
                "source": name,
            }
            for series in _series(section, known, project):
                rows.append(_BLANK | series | {"project": project} | dict(overrides) | result)
    return pa.Table.from_pylist(rows, SCHEMA)


def _identity(section: Section) -> tuple[object, ...]:
    """A model that failed and then passed when run again in the same way has not failed."""
    return section.model, section.output, section.target, section.stage == "export", *section.config.items()


def _series(section: Section, known: pd.DataFrame, project: str) -> list[dict[Any, Any]]:
    model = {"model": section.model}
    if project == EXECUTORCH:
        # A device log does not name its phone, so only an export, which fails for all of them, adds a row.
        tied = series_of(section, known)
        if section.stage != "export" or (tied["status"] == OK).any():
            return []
        return tied[DIMENSIONS].drop_duplicates().to_dict("records") or [
            config_of(section) | model | {"mode": "inference"}
        ]
    if project != INDUCTOR:
        return []
    tied = series_of(section, known)[DIMENSIONS].drop_duplicates()
    if tied.empty:
        tied = (
            known.loc[from_file(known, section.output), DIMENSIONS]
            .assign(model=section.model)
            .drop_duplicates()
        )
    if len(tied) == 1:
        return tied.to_dict("records")
    return [config_of(section) | model] if tied.empty and config_of(section) else []
