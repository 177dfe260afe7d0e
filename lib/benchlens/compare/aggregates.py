"""How each config's pass rate and means changed, on the models that count on both sides."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchlens.compare.verdicts import Rule, Sides, eager_rules, fixed_thresholds, judge_metric, name_moves
from benchlens.metrics import PASS_RATE, Metric
from benchlens.stats.change import FEWEST_IN_MEAN, MEAN_EFFECT_SHARE, relative_change
from benchlens.stats.history import Flags
from benchlens.stats.noise import judge
from benchlens.stats.summary import (
    Convention,
    Roles,
    like_for_like,
    mean_in,
    mean_per_config,
    ratio,
    roles_in,
    terms,
)
from benchlens.table import CONFIG
from benchlens.verdict_types import MOVED, Reason, Verdict

AGGREGATE_COLUMNS = [
    *(*CONFIG, "metric", "unit", "base", "head", "change", "count", "total", "verdict", "reason_code"),
    *("threshold", "noise", "runs", "base_all", "head_all", "mix_change"),
]


def compare_aggregates(sides: Sides, convention: Convention, metrics: Sequence[Metric]) -> pd.DataFrame:
    """Return a row per config and metric.

    `base_all` and `head_all` are the means over each side's own models, and `mix_change` is the part
    of their move that comes from models entering or leaving.
    """
    history = sides.history
    if history.series.empty:
        return pd.DataFrame(columns=AGGREGATE_COLUMNS)
    roles = roles_in(history, convention)
    parts = [_pass_rates(sides, roles), *(_means(sides, roles, convention, metric) for metric in metrics)]
    rows = pd.concat(parts).dropna(subset=["base_all", "head_all"], how="all").sort_index(kind="stable")
    base, head, base_all, head_all = rows[["base", "head", "base_all", "head_all"]].to_numpy().T
    rows["mix_change"] = ratio(head_all * base, base_all * head) - 1
    return rows.join(history.configs).reset_index(drop=True).reindex(columns=AGGREGATE_COLUMNS)


def _pass_rates(sides: Sides, roles: Roles) -> pd.DataFrame:
    per_config, both = sides.history.per_config, [sides.base, sides.head]
    passed, in_total = roles.passed[:, both], roles.in_total[:, both]
    shared = in_total[:, 0] & in_total[:, 1]
    count = per_config(shared)
    base, head = ratio(per_config(passed & shared[:, None]), count[:, None]).T
    base_all, head_all = ratio(per_config(passed), per_config(in_total)).T
    verdict = np.select(
        [count == 0, head < base, head > base],
        [Verdict.NOT_REPORTED, Verdict.REGRESSED, Verdict.IMPROVED],
        Verdict.UNCHANGED,
    )
    return pd.DataFrame(
        {"metric": PASS_RATE, "unit": "", "verdict": verdict, "reason_code": ""}
        | {"base": base, "head": head, "change": relative_change(base, head), "count": count}
        | {"total": per_config(in_total[:, 0] | in_total[:, 1]), "base_all": base_all, "head_all": head_all}
    )


def _means(sides: Sides, roles: Roles, convention: Convention, metric: Metric) -> pd.DataFrame:
    history, both = sides.history, [sides.base, sides.head]
    mean = mean_in(history, convention, metric)
    cells = terms(history.measured(metric.name), roles, mean)
    present, setups = ~np.isnan(cells[:, both]), history.setup(metric.name)[:, both]
    shared = present.all(axis=1) & ((setups[:, 0] == setups[:, 1]) | ~setups.all(axis=1))
    levels, counted = like_for_like(history, cells, np.where(shared, cells[:, min(both)], np.nan), mean)
    past, earlier, between, later = sides.split(levels)
    judgement = judge(
        past,
        earlier,
        later,
        between=between,
        min_effect=metric.min_effect * MEAN_EFFECT_SHARE,
        fallback=fixed_thresholds(history.configs, metric),
    )
    base, head, count = levels[:, sides.base], levels[:, sides.head], counted[:, sides.head]
    exceptions: list[Rule] = [(count == 0, Verdict.NOT_REPORTED, Reason.NO_SHARED_MODEL)]
    if (few := judgement.moved & (count < FEWEST_IN_MEAN)).any():
        exceptions.append((few & ~_has_moved_model(sides, metric), Verdict.UNCHANGED, Reason.WITHIN_NOISE))
    if sides.can_blame_eager(metric):
        exceptions += eager_rules(base, head, _latencies(sides, shared), judgement.moved, metric)
    base_all, head_all = mean_per_config(history, cells[:, both], mean)[0].T
    total = history.per_config(np.asarray((present | roles.in_total[:, both]).any(axis=1)))
    return name_moves(base, head, metric, judgement, exceptions, same_commit=sides.same_commit).assign(
        unit=history.units[metric.name], count=count, total=total, base_all=base_all, head_all=head_all
    )


def _has_moved_model(sides: Sides, metric: Metric) -> Flags:
    rows, history = judge_metric(sides, metric), sides.history
    moved = rows.index[rows["verdict"].isin(MOVED)]
    return np.isin(np.arange(len(history.configs)), history.config_of[moved])


def _latencies(sides: Sides, shared: Flags) -> np.ndarray:
    """Return each config's geometric-mean latency at base and at head."""
    latency = sides.history.measured("abs_latency")[:, [sides.base, sides.head]]
    usable = shared & (latency > 0).all(axis=1)
    logs = sides.history.per_config(np.log(np.where(usable[:, None], latency, 1)))
    return np.exp(ratio(logs, sides.history.per_config(usable)[:, None])).T
