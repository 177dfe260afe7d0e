"""A board's matrix as the rows that its template draws."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from benchlens import labels
from benchlens.table import CONFIG
from benchlens.workspace.board import Matrix


class MatrixRow(NamedTuple):
    config: Mapping[str, Any]
    detail: str  # what tells it from its backend's other configs
    cells: list[dict[str, Any] | None]  # one per metric
    link: str | None


def matrix_rows(matrix: Matrix, link: Callable[[Mapping[str, Any]], str | None]) -> list[MatrixRow]:
    """Configs with bad news come first."""
    columns = [column for column in labels.telling_columns(matrix.configs) if column != "backend"]
    cells = {
        (*(cell[column] for column in CONFIG), cell["metric"]): cell for cell in labels.records(matrix.cells)
    }
    rows = [
        MatrixRow(
            config,
            labels.config_name(
                config,
                columns or [column for column in CONFIG if column not in ("project", "backend", "platform")],
            ),
            [cells.get((*(config[column] for column in CONFIG), metric.name)) for metric in matrix.metrics],
            link(config),
        )
        for config in labels.records(matrix.configs.sort_values(["platform", "backend"], kind="stable"))
    ]
    return sorted(rows, key=_is_calm)


def _is_calm(row: MatrixRow) -> bool:
    worse = any(cell and cell["verdict"] == "regressed" for cell in row.cells)
    return not (worse or row.config["overdue"] or row.config["incomplete"])
