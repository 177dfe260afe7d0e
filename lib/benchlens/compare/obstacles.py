"""What keeps a comparison from being called clean, though nothing in it fails the gate."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from benchlens import labels
from benchlens.compare.reasons import worse_by_the_gate
from benchlens.compare.verdicts import Sides
from benchlens.history import Snapshot
from benchlens.metrics import Metric
from benchlens.stats.history import BATCH_SIZE_BITS
from benchlens.stats.noise import MIN_RUNS
from benchlens.store.base import Run
from benchlens.table import CONFIG
from benchlens.verdict_types import Outcome, Reason, Verdict

_NAMED = 3
_LARGE_LOSS = 0.3


def nothing_compared(rows: pd.DataFrame, sides: Sides, metrics: Sequence[Metric]) -> list[str]:
    """Say why no number that matters was compared. Series that only ever pass or fail need none.

    `rows` are indexed by their series' position in `sides.history`.
    """
    compared = rows[rows["outcome"] == Outcome.COMPARED]
    if compared.empty:
        base, head = (sides.history.series[sides.history.reported[:, at]] for at in (sides.base, sides.head))
        return unpaired_configs(sides, base, head)
    numbers = compared[compared["metric"].notna()]
    gated = numbers[_is_gated(numbers, metrics)]
    numbers = gated if gated["base"].notna().any() else numbers
    if numbers.empty or numbers["delta"].notna().any():
        return []
    if len(other_setup := numbers[numbers["verdict"] == Verdict.NOT_COMPARABLE]):
        return [f"no number was compared, because {_setups(other_setup, sides)}"]
    sided = {role: numbers.loc[numbers[role].notna(), "metric"] for role in ("base", "head")}
    reports = (f"only {role} reports {labels.listed(names)}" for role, names in sided.items() if len(names))
    return [f"no number was compared, because {' and '.join(reports)}"]


def unpaired_configs(sides: Sides, base: pd.DataFrame, head: pd.DataFrame) -> list[str]:
    """Name each side's configs when none is on both. `base` and `head` are the series that they ran."""
    if base.empty or head.empty or sides.share_a_config:
        return []
    problem = "share no config" if sides.of_commits else "have no config that is otherwise alike"
    return [f"the sides {problem}: {_configs_of_each(base, head)}"]


def renamed_configs(rows: pd.DataFrame, metrics: Sequence[Metric]) -> list[str]:
    """A model that leaves one config and is first seen in another was probably filed under a new name."""
    newly_measured = _is_gated(rows, metrics) & (rows["reason_code"] == Reason.NOT_AT_BASE)
    first_seen = rows[newly_measured | (rows["reason_code"] == Reason.FIRST_RESULT)]
    gone = rows[is_lost(rows, metrics)]
    if not (models := sorted(set(gone["model"]) & set(first_seen["model"]))):
        return []
    before, after = (part[part["model"].isin(models)] for part in (gone, first_seen))
    if set(labels.config_names(before, CONFIG)) == set(labels.config_names(after, CONFIG)):
        lost, gained = (labels.listed(part["metric"].dropna()) for part in (before, after))
        return [f"{labels.listed(models)} reported {lost} at base, and {gained} in its place at head"]
    return [f"{labels.listed(models)} ran in another config than at base: {_configs_of_each(before, after)}"]


def scattered_repeats(rows: pd.DataFrame, metrics: Sequence[Metric]) -> list[str]:
    """A large loss is not cleared by a few repeats that disagree: one of them may be a stale file."""
    unproven = rows[(rows["reason_code"] == Reason.WITHIN_NOISE) & (rows["runs"] < MIN_RUNS)]
    models = {row["model"] for row in worse_by_the_gate(unproven, metrics, _LARGE_LOSS)}
    if not models:
        return []
    return [f"{labels.listed(sorted(models))} got much worse, but the repeats of one side differ as much"]


def damage_to(snapshot: Snapshot, runs: Collection[Run]) -> list[str]:
    """Return a sentence for each of these runs whose file in the store is damaged."""
    damaged = snapshot.context.storage.table.damaged
    return [damaged[run.revision] for run in runs if run.revision in damaged]


def is_lost(rows: pd.DataFrame, metrics: Sequence[Metric]) -> "pd.Series[bool]":
    """Mark the series, and the gated metrics, that base has and head lacks."""
    unmeasured = _is_gated(rows, metrics) & (rows["reason_code"] == Reason.NOT_AT_HEAD)
    return unmeasured | rows["outcome"].isin([Outcome.MISSING, Outcome.NOT_RUN])


def _is_gated(rows: pd.DataFrame, metrics: Sequence[Metric]) -> "pd.Series[bool]":
    return rows["metric"].isin([metric.name for metric in metrics if metric.gated])


def _configs_of_each(base: pd.DataFrame, head: pd.DataFrame) -> str:
    columns = labels.telling_columns(pd.concat([base, head])[CONFIG])
    names = [labels.listed(labels.config_names(side, columns), _NAMED) for side in (base, head)]
    return f"base ran {names[0]}; head ran {names[1]}"


def _setups(rows: pd.DataFrame, sides: Sides) -> str:
    metric = rows["metric"].iloc[0]
    setups = sides.history.setup(metric)[rows.index[rows["metric"] == metric]][:, [sides.base, sides.head]]
    sizes = setups.astype(np.int64) % (1 << BATCH_SIZE_BITS)
    if not len(sizes := sizes[sizes[:, 0] != sizes[:, 1]]):
        return f"the units of {metric} measure different things"
    base, head = (labels.listed(map(str, side)) for side in sizes.T)
    return f"the batch sizes differ: {base} at base and {head} at head"
