"""One model on every backend and device, each at its newest result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchlens.metrics import Metric
from benchlens.overview.board import Board


@dataclass(frozen=True, eq=False)
class Spotlight:
    model: str
    metric: Metric
    unit: str
    rows: pd.DataFrame  # the series columns, `time`, and `value`, which is null where the model failed


def spotlight(board: Board, model: str | None = None) -> Spotlight | None:
    """Without a name, take the model that has passed in the most configs."""
    history = board.history
    passed = history.series["model"].take(np.flatnonzero(history.ok.any(axis=1)))
    model = model or (passed.mode().iloc[0] if len(passed) else "")
    named = (history.series["model"] == model).to_numpy()
    own = history.take(np.flatnonzero(named & history.reported.any(axis=1)))
    measured = [metric for metric in board.metrics[1:] if not np.isnan(own.values(metric.name)).all()]
    if not measured:
        return None
    metric = measured[0]
    newest = own.reported.shape[1] - 1 - own.reported[:, ::-1].argmax(axis=1)
    cells = np.arange(len(newest)), newest
    rows = own.series.assign(value=own.values(metric.name)[cells], time=own.commits["time"].array[newest])
    rows = rows[rows["value"].notna() | own.failed[cells]]
    return Spotlight(
        model, metric, own.units[metric.name], rows.sort_values("value", ascending=metric.sign <= 0)
    )
