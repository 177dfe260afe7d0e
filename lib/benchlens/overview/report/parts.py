"""What the report and the overview page both draw: the matrix's rows, and the trend charts' data."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from benchlens import labels
from benchlens.alerts import Alert
from benchlens.overview import Matrix, Period
from benchlens.render import charts
from benchlens.render.charts import backend_order
from benchlens.table import CONFIG, SERIES
from benchlens.verdict_types import PeriodVerdict, Verdict

_DETAILS = ["dtype", "mode", "device", "os", "params"]
_PANEL = ["suite", "mode", "device", "os", "params"]


class MatrixRow(NamedTuple):
    config: Mapping[str, Any]
    detail: str  # what tells it from the other configs of its backend and suite
    cells: list[dict[str, Any] | None]  # one per metric
    link: str | None
    worse: str  # why a period calls it worse; "" if it does not


def matrix_rows(
    matrix: Matrix,
    link: Callable[[Mapping[str, Any]], str | None],
    period: Period | None = None,
    dismissed: Sequence[Alert] = (),
) -> list[MatrixRow]:
    """Configs with bad news come first. With a `period`, those that it counts as worse say so."""
    judged = labels.records(period.rows) if period else []
    not_real = _not_real(period, dismissed) if period and dismissed else {}
    worse = {
        _key(row): _why_worse(row, not_real.get(_key(row), 0))
        for row in judged
        if row["verdict"] == PeriodVerdict.WORSE
    }
    varying = [column for column in labels.telling_columns(matrix.configs) if column in _DETAILS]
    cells = {(_key(cell), cell["metric"]): cell for cell in labels.records(matrix.cells)}
    rows = [
        MatrixRow(
            config,
            _detail(config, varying or _DETAILS),
            [cells.get((_key(config), metric.name)) for metric in matrix.metrics],
            link(config),
            worse.get(_key(config), ""),
        )
        for config in labels.records(matrix.configs)
    ]
    rows.sort(key=lambda row: (row.config["platform"], backend_order(row.config["backend"]), row.detail))
    return sorted(rows, key=_has_no_bad_news)


def _detail(config: Mapping[str, Any], columns: list[str]) -> str:
    return labels.config_name(config, columns) if any(config[column] for column in columns) else ""


def _key(config: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(config[column] for column in CONFIG)


def _why_worse(row: Mapping[str, Any], not_real: int) -> str:
    """A config can be worse by single models, which none of its means shows."""
    words = f"worse: {labels.counted(row['regressed'], 'model')} regressed" if row["regressed"] else "worse"
    return f"{words}; {labels.counted(not_real, 'model')} marked not real" if not_real else words


def _not_real(period: Period, dismissed: Sequence[Alert]) -> dict[Any, int]:
    """Count, by config, the models whose bad news is in an alert that someone marked as not real."""
    rows = period.changes
    bad = rows.loc[rows["fails_gate"] | (rows["verdict"] == Verdict.REGRESSED), SERIES].drop_duplicates()
    marked = [
        bad.merge(one.members[SERIES] if len(one.members) else one.aggregates[CONFIG]) for one in dismissed
    ]
    return pd.concat(marked).groupby(CONFIG)["model"].nunique().to_dict()


def _has_no_bad_news(row: MatrixRow) -> bool:
    worse = any(cell and (cell["verdict"] == Verdict.REGRESSED or cell["broke"] > 0) for cell in row.cells)
    return not (worse or row.worse or row.config["overdue"] or row.config["incomplete"])


class Panel(NamedTuple):
    title: str
    data: pd.DataFrame


def trend_panels(points: pd.DataFrame) -> list[Panel]:
    """Backends and dtypes share a chart. The data suits `charts.lines_spec`."""
    if points.empty:
        return []
    models = points["models"].map(lambda count: labels.counted(count, "model"))
    note = (points["dtype"] + ", " + models).str.removeprefix(", ") + points["incomplete"].map(
        {True: ", incomplete run", False: ""}
    )
    named = points.assign(line=points["backend"], style=points["dtype"], note=note)
    data = charts.drawable(named, ["value", "line", "style", "segment", "alone", "incomplete", "note"])
    title = [column for column in _PANEL if column == "suite" or points[column].nunique() > 1]
    title = title if len(title) > 1 else _PANEL
    panels = [
        Panel(labels.config_name(rows.iloc[0].to_dict(), title), data.loc[rows.index])
        for _, rows in points.groupby(_PANEL)
    ]
    return sorted(panels, key=lambda panel: -panel.data["line"].nunique())
