"""Sort a board's trend lines into one chart per suite, mode and device."""

from typing import NamedTuple

import pandas as pd

from benchlens import labels
from benchlens.render import charts

_PANEL = ["suite", "mode", "device", "os", "params"]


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
