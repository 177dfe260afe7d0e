"""Pass rates and means per config and commit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchlens.metrics import PASS_RATE, Metric
from benchlens.settings import Settings
from benchlens.stats.conventions import Convention, Mean, Roles
from benchlens.stats.history import Floats, History
from benchlens.status_codes import Speedup, State, speedup_of, state_of
from benchlens.table import CONFIG

SUMMARY_COLUMNS = [
    *("commit", "time", *CONFIG, "metric", "unit", "value"),
    *("passed", "total", "counted", "broken_in_eager"),
]


class Counts(NamedTuple):
    """Numbers of models, per config and commit."""

    passed: NDArray[Any]
    total: NDArray[Any]
    broken_in_eager: NDArray[Any]


def summarize(
    history: History, convention: Convention, settings: Settings, metrics: Sequence[str]
) -> pd.DataFrame:
    """Return a row per commit, config and metric, for the pass rate and these metrics."""
    roles = roles_in(history, convention)
    counts = counts_in(history, roles)
    passed, total, broken = counts
    # Per metric: its value, the number of models behind it, and whether it was reported.
    aggregates = {PASS_RATE: (ratio(passed, total), total, total + broken > 0)}
    for name in metrics:
        values = history.measured(name) if name in history.units else np.full(history.ok.shape, np.nan)
        has_row = ~np.isnan(values)
        if name == "speedup":  # one that is only a placeholder still gets its row, with no value
            has_row |= speedup_of(history.status_codes) != Speedup.NO_ROW
        mean = mean_in(history, convention, settings.metric(name, history.units.get(name, "")))
        value, counted = mean_per_config(history, terms(values, roles, mean), mean)
        aggregates[name] = value, counted, history.per_config(has_row) > 0

    value, counted, reported = (np.stack(part).T for part in zip(*aggregates.values(), strict=True))
    commit, config, metric = np.nonzero(reported)
    named = pd.DataFrame(
        {"metric": list(aggregates), "unit": [history.units.get(key, "") for key in aggregates]}
    )
    names = [
        history.commits[["commit", "time"]].take(commit),
        history.configs.take(config),
        named.take(metric),
    ]
    frame = pd.concat([part.reset_index(drop=True) for part in names], axis=1)
    for name, numbers in counts._asdict().items():
        frame[name] = numbers[config, commit].astype(int)
    return frame.assign(value=value[reported], counted=counted[reported].astype(int))[SUMMARY_COLUMNS]


def roles_in(history: History, convention: Convention) -> Roles:
    backends = history.series["backend"].to_numpy(str)[:, None]
    return convention.for_project(history.project).roles(history.status_codes, backends)


def mean_in(history: History, convention: Convention, metric: Metric) -> Mean:
    return convention.for_project(history.project).mean(metric, history.project)


def counts_in(history: History, roles: Roles) -> Counts:
    broken = (state_of(history.status_codes) == State.BROKEN_IN_EAGER) & ~roles.in_total
    return Counts(*map(history.per_config, (roles.passed, roles.in_total, broken)))


def terms(values: Floats, roles: Roles, mean: Mean) -> Floats:
    """Turn `values`, in place, into what each model adds to its config's mean; NaN for nothing."""
    values[~(roles.counted & (values > 0) if mean.positive_only else roles.counted)] = np.nan
    if mean.clipped:
        np.maximum(values, 1, out=values)
    if mean.failure_as_one:
        values[roles.in_total & ~roles.passed] = 1
    return np.log(values, out=values) if mean.geometric else values


def mean_per_config(history: History, cells: Floats, mean: Mean) -> tuple[Floats, NDArray[Any]]:
    """Return the mean of `terms`, and how many models it rests on."""
    present = ~np.isnan(cells)
    counted = history.per_config(present)
    return _mean_of(history.per_config(cells, present), counted, mean), counted


def like_for_like(
    history: History, cells: Floats, reference: Floats, mean: Mean
) -> tuple[Floats, NDArray[Any]]:
    """Return means over a fixed set of models, those with a `reference` term, and how many reported.

    A model with a gap is taken to have moved as the others did, so its absence does not move the mean.
    """
    both = ~np.isnan(cells) & ~np.isnan(reference)[:, None]
    counted = history.per_config(both)
    level, _ = mean_per_config(history, reference[:, None], mean)
    now = _mean_of(history.per_config(cells, both), counted, mean)
    then = _mean_of(history.per_config(np.broadcast_to(reference[:, None], cells.shape), both), counted, mean)
    return np.where(then == 0, now, now * ratio(level, then)), counted


def ratio(above: NDArray[Any], below: NDArray[Any]) -> Floats:
    """Divide, giving NaN for a division by zero."""
    shape = np.broadcast_shapes(above.shape, below.shape)
    return np.asarray(np.divide(above, below, out=np.full(shape, np.nan), where=below != 0))


def _mean_of(sums: Floats, counted: NDArray[Any], mean: Mean) -> Floats:
    return np.exp(ratio(sums, counted)) if mean.geometric else ratio(sums, counted)
