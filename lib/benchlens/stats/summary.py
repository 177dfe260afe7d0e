"""Pass rates and means per config and commit.

A summary is always computed from totals: sums over the series that share a config, commit and status code.
A store can add them up itself, and `totals_of` does so for a history.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchlens.metric_keys import key_for, name_and_unit
from benchlens.metrics import PASS_RATE, Metric, unit_factor
from benchlens.settings import Settings
from benchlens.stats.conventions import Convention, Mean, Roles
from benchlens.stats.history import Flags, Floats, History, Ints
from benchlens.status_codes import ALL_CODES, Codes, Speedup, State, speedup_of, state_of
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
    units = {name: history.units[name] for name in metrics}
    totals = totals_of(history, metrics)
    return summarize_totals(totals, history.configs, history.commits, units, convention, settings)


def totals_of(history: History, metrics: Sequence[str]) -> pd.DataFrame:
    """Return the sums of `store.sql.TOTALS`, with `config` and `commit` as positions in the history."""
    shape = (len(history.configs), len(history.commits), len(ALL_CODES))
    keys = np.ravel_multi_index(
        (history.config_of[:, None], np.arange(shape[1]), history.status_codes), shape
    )
    group_of, distinct = pd.factorize(keys.ravel())
    groups = dict(zip(("config", "commit", "standing"), np.unravel_index(distinct, shape), strict=True))
    parts = [
        pd.DataFrame(
            groups | {"metric": "", "unit": "", "value_count": 0, "series_count": np.bincount(group_of)}
        )
    ]
    for name in metrics:
        values = history.measured(name).ravel()
        addends = {
            "value_count": ~np.isnan(values),
            "value_sum": np.where(np.isnan(values), 0, values),
            "positive_count": values > 0,
            "positive_sum": np.fmax(values, 0),
            "log_sum": np.log(np.where(values > 0, values, 1)),
            "clipped_log_sum": np.log(np.fmax(values, 1)),
        }
        sums = {column: np.bincount(group_of, numbers) for column, numbers in addends.items()}
        parts.append(
            pd.DataFrame(groups | {"metric": name_and_unit(name)[0], "unit": history.units[name]} | sums)
        )
    return pd.concat(parts, ignore_index=True).fillna(0)


def summarize_totals(
    totals: pd.DataFrame,
    configs: pd.DataFrame,
    commits: pd.DataFrame,
    units: Mapping[str, str],
    convention: Convention,
    settings: Settings,
) -> pd.DataFrame:
    """Return a row per commit, config and metric, for the pass rate and the metrics in `units`."""
    project, status_codes = configs["project"].iloc[0], totals["standing"].to_numpy()
    convention, config = convention.for_project(project), totals["config"].to_numpy()
    cell = totals["commit"].to_numpy() * len(configs) + config
    roles = convention.roles(status_codes, configs["backend"].to_numpy()[config])

    def add_up(numbers: NDArray[Any], rows: Flags | Ints) -> NDArray[Any]:
        """`numbers` belong to these rows of the totals."""
        return np.bincount(cell[rows], numbers, len(commits) * len(configs))

    series = totals["series_count"].to_numpy()
    passed, total, broken = (add_up(series[rows], rows) for rows in _tallied(status_codes, roles))
    # Per metric: its value, the number of models behind it, and whether it was reported.
    aggregates = {PASS_RATE: (ratio(passed, total), total, total + broken > 0)}
    (metric_of, metrics), (unit_of, given_units) = (totals[name].factorize() for name in ("metric", "unit"))
    for name, unit in units.items():
        mean = convention.mean(settings.metric(name, unit), project)
        own_name = name_and_unit(name)[0]
        in_unit = np.array([key_for(own_name, given, units) == name for given in given_units], bool)
        own = np.flatnonzero((metrics == own_name)[metric_of])
        own = own[in_unit[unit_of[own]]]
        reported = totals["value_count"].to_numpy()[own] > 0
        if name == "speedup":
            reported |= speedup_of(status_codes[own]) != Speedup.NO_ROW
        rows = own[roles.counted[own]]
        factor = np.array([unit_factor(given, unit) or 1.0 for given in given_units])[unit_of[rows]]
        count = totals["positive_count" if mean.positive_only else "value_count"].to_numpy()[rows]
        sums = totals[_sum_column(mean)].to_numpy()[rows]
        sums = sums + count * np.log(factor) if mean.geometric else sums * factor
        counted = add_up(count, rows) + (total - passed if mean.failure_as_one else 0)
        aggregates[name] = (_mean_of(add_up(sums, rows), counted, mean), counted, add_up(reported, own) > 0)

    value, counted, reported = (np.stack(part, axis=-1) for part in zip(*aggregates.values(), strict=True))
    shown, metric = np.nonzero(reported)
    named = pd.DataFrame({"metric": list(aggregates), "unit": [units.get(name, "") for name in aggregates]})
    names = [
        commits[["commit", "time"]].take(shown // len(configs)),
        configs.take(shown % len(configs)),
        named.take(metric),
    ]
    frame = pd.concat([part.reset_index(drop=True) for part in names], axis=1)
    for name, numbers in Counts(passed, total, broken)._asdict().items():
        frame[name] = numbers[shown].astype(int)
    return frame.assign(value=value[reported], counted=counted[reported].astype(int))[SUMMARY_COLUMNS]


def roles_in(history: History, convention: Convention) -> Roles:
    backends = history.series["backend"].to_numpy(str)[:, None]
    return convention.for_project(history.project).roles(history.status_codes, backends)


def mean_in(history: History, convention: Convention, metric: Metric) -> Mean:
    return convention.for_project(history.project).mean(metric, history.project)


def counts_in(history: History, roles: Roles) -> Counts:
    return Counts(*map(history.per_config, _tallied(history.status_codes, roles)))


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


def _sum_column(mean: Mean) -> str:
    if mean.geometric:
        return "clipped_log_sum" if mean.clipped else "log_sum"
    return "positive_sum" if mean.positive_only else "value_sum"


def _tallied(status_codes: Codes, roles: Roles) -> Counts:
    """Mark the series that each count includes."""
    broken = (state_of(status_codes) == State.BROKEN_IN_EAGER) & ~roles.in_total
    return Counts(roles.passed, roles.in_total, broken)
