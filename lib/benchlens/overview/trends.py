"""Each config's pass rate or mean over a range of commits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchlens.metrics import PASS_RATE, Metric
from benchlens.stats.conventions import Convention
from benchlens.stats.history import Flags, Floats, History
from benchlens.stats.summary import counts_in, like_for_like, mean_in, mean_per_config, ratio, roles_in, terms

_COMPLETE = 0.9  # of the models that a config usually reports
_STEADY = 0.9  # of a config's runs, for a model to be in its fixed set
_NEIGHBOURS = 5


@dataclass(frozen=True, eq=False)
class Coverage:
    """Numbers of models, per config and commit."""

    reported: NDArray[Any]
    usual: Floats
    incomplete: Flags


@dataclass(frozen=True, eq=False)
class Trend:
    values: Floats  # per config and commit
    counted: NDArray[Any]


def coverage(history: History) -> Coverage:
    """A run is incomplete when it has fewer models than the config's runs before it and after it."""
    reported = history.per_config(history.reported)
    usual = np.full(reported.shape, np.nan)
    for config, counts in enumerate(reported):
        ran = np.flatnonzero(counts)
        if len(ran) and counts[ran].min() == counts.max():
            usual[config, ran] = counts.max()
        elif len(ran):
            sizes = pd.Series(counts[ran])
            before, after = (side.shift().rolling(_NEIGHBOURS, 1).median() for side in (sizes, sizes[::-1]))
            usual[config, ran] = np.fmin(before.to_numpy(), after.to_numpy()[::-1])
    return Coverage(reported, usual, (reported > 0) & (reported < _COMPLETE * usual))


def left_out(history: History) -> Flags:
    """Mark each series at the commits where its config ran without it, though it was to be expected.

    It was if it reported both earlier and later, or if the run is incomplete and it is in the config's
    run before or after.
    """
    runs, reported = coverage(history), history.reported
    config_ran = (runs.reported > 0)[history.config_of]
    earlier = np.maximum.accumulate(reported, axis=1)
    later = np.maximum.accumulate(reported[:, ::-1], axis=1)[:, ::-1]
    in_runs = pd.DataFrame(np.where(config_ran, reported, np.nan).T)
    beside = ((in_runs.shift(1).ffill() == 1) | (in_runs.shift(-1).bfill() == 1)).to_numpy().T
    expected = (earlier & later) | (runs.incomplete[history.config_of] & beside)
    return np.asarray(config_ran & ~reported & expected)


def trend(history: History, convention: Convention, metric: Metric, *, fixed_models: bool) -> Trend:
    """With `fixed_models`, a mean is over the models that count in nearly all of the config's runs."""
    roles = roles_in(history, convention)
    if metric.name == PASS_RATE:
        counts = counts_in(history, roles)
        return Trend(ratio(counts.passed, counts.total), counts.total)
    mean = mean_in(history, convention, metric)
    cells = terms(history.measured(metric.name), roles, mean)
    if not fixed_models:
        return Trend(*mean_per_config(history, cells, mean))
    present = ~np.isnan(cells)
    runs = present.sum(axis=1)
    most = np.maximum.reduceat(runs, history.config_starts)[history.config_of]
    typical = ratio(cells.sum(axis=1, where=present), runs)
    return Trend(*like_for_like(history, cells, np.where(runs >= _STEADY * most, typical, np.nan), mean))
