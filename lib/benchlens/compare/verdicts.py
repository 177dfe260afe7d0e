"""A verdict and an interval for each move: of a series' metric, or of a config's mean or pass rate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from benchlens.compare.levels import Levels, levels_in, shift_at_levels
from benchlens.compare.window import Window
from benchlens.metrics import LATENCY, METRICS, PARTNERS, PASS_RATE, PHONE_THRESHOLD, SPEEDUP, Metric
from benchlens.stats import robust
from benchlens.stats.change import (
    ENOUGH_RUNS,
    FEWEST_IN_MEAN,
    MEAN_EFFECT_SHARE,
    NORMAL_MARGIN,
    TAIL,
    relative_change,
    shift_between,
    verdict_of_move,
    worsening,
)
from benchlens.stats.history import Flags, Floats, Ints
from benchlens.stats.noise import MIN_RUNS, Judgement, judge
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
from benchlens.table import CONFIG, PHONE_PLATFORMS
from benchlens.verdict_types import Outcome, Reason, Verdict

Rule = tuple[Flags, Outcome | Verdict, Reason]  # where it applies, what it concludes, and why
Columns = dict[str, Any]  # arrays of one length. A frame for each metric would take longer than judging it

AGGREGATE_COLUMNS = [
    *(*CONFIG, "metric", "unit", "base", "head", "change", "low", "high", "count", "total", "verdict"),
    *("reason_code", "threshold", "noise", "runs", "base_all", "head_all", "mix_change"),
]
FLIPS = ["broke", "fixed"]  # the models behind a pass rate's move, so that a fix cannot hide a new failure
WHOLE_RUN = 0.8  # of a config's models. A rerun of the few that looked worse does not speak for the config
_FEWEST_CHANCES = 5  # timings are not normal, so even a lone series needs more than its 95% interval


@dataclass(frozen=True, eq=False)
class Moves:
    """How each row of `values` moved from base to head. A row is a series, or a figure of a config."""

    metric: Metric
    values: Floats  # a column for each of the window's
    base: Floats
    head: Floats
    judgement: Judgement
    fixed: Floats  # the threshold for a short history
    margin: Floats  # half the width of the 95% interval, on the scale of `robust.relative`
    base_runs: Ints
    head_runs: Ints
    levels: Levels | None = None  # where a side is a range

    @property
    def runs_a_side(self) -> Ints:
        return np.minimum(self.base_runs, self.head_runs)


def judge_moves(
    window: Window, values: Floats, metric: Metric, fixed: Floats, errors: Floats | None = None, **signs: Any
) -> Moves:
    """Three runs a side speak for themselves. Fewer are held against the history.

    `errors` are the relative standard errors of `values`, and `signs` go to `judge`.
    """
    levels, medians = levels_in(window, values, metric) if window.of_ranges else None, values
    values = levels.values if levels else values
    base, head = values[:, window.base], values[:, window.head]
    own = np.full((2, len(base)), np.nan) if errors is None else errors[:, window.sides].T
    past, earlier, between, later = window.split(values)
    options = {"min_effect": metric.min_effect, "fallback": fixed, "spread": np.fmax(*own), **signs}
    judgement = judge(past, earlier, later, between=between, **options)

    runs = robust.relative(values[:, [*window.base_runs, *window.head_runs]], unit=np.abs(base))
    sides = np.split(runs, [len(window.base_runs)], axis=1)
    counts = np.array([robust.count(side) for side in sides])
    if levels:
        shift, at_level = shift_at_levels(window, levels, runs)
        counts = np.where((values[:, window.sides] == medians[:, window.sides]).T, counts, at_level)
    else:
        shift = shift_between(*sides)
    repeated = counts.min(axis=0) >= ENOUGH_RUNS
    # Each series is a chance of a false alarm, and so is each further look at one that is run again.
    # A range is looked at once.
    looks = 1 if levels else np.maximum(counts.min(axis=0) - ENOUGH_RUNS + 1, 1)
    chances = max(int((~np.isnan(head - base)).sum()), 1 if levels else _FEWEST_CHANCES) * looks
    needed = np.fmax(shift.margin(TAIL / chances), np.log1p(metric.min_effect))
    clear = (np.abs(shift.size) >= needed - robust.ROUNDING) & shift.ranks_agree
    threshold = np.abs(np.expm1(needed * np.where(head < base, -1, 1)))
    judgement = replace(
        judgement,
        moved=np.where(repeated, clear, judgement.moved),
        threshold=np.where(repeated, threshold, judgement.threshold),
        returned=judgement.returned & ~repeated,
    )

    has_history = judgement.runs >= MIN_RUNS
    of_history = np.where(has_history, judgement.noise / np.sqrt(np.maximum(counts, 1)), np.nan)
    known = np.fmax(of_history, own)
    margin = np.select(
        [repeated | (counts.min(axis=0) > 1) & ~has_history, ~np.isnan(known).all(axis=0)],
        [shift.margin(), np.minimum(NORMAL_MARGIN * np.hypot(*np.nan_to_num(known)), robust.WIDEST)],
        np.log1p(fixed),
    )
    return Moves(metric, values, base, head, judgement, fixed, margin, counts[0], counts[1], levels)


def judge_series(window: Window, metric: Metric) -> Moves:
    history, implied = window.history, None
    if (partner := PARTNERS.get(metric.name, "")) in history.units:
        _, earlier, _, later = window.split(history.values(partner))
        implied = ratio(earlier, later) - 1
    return judge_moves(
        window,
        history.values(metric.name),
        metric,
        fixed_thresholds(history.series, metric),
        history.error(metric.name),
        siblings=window.siblings,
        configs=history.config_of,
        better=metric.sign,
        implied=implied,
    )


def series_verdicts(window: Window, moves: Moves) -> Columns:
    """Return an entry per series, whether or not it was compared."""
    metric = moves.metric
    exceptions: list[Rule] = [
        (np.isnan(moves.head), Verdict.NOT_REPORTED, Reason.NOT_AT_HEAD),
        (np.isnan(moves.base), Verdict.NOT_REPORTED, Reason.NOT_AT_BASE),
        (~same_setup(window, metric.name), Verdict.NOT_COMPARABLE, Reason.OTHER_SETUP),
        (_by_cache(window, metric), Verdict.NOT_COMPARABLE, Reason.COMPILE_CACHE),
    ]
    if _can_blame_eager(window, metric):
        exceptions += _eager_rules(moves, _at_sides(window, window.history.values(LATENCY)).T)
    return _named(window, moves, exceptions)


def compare_aggregates(window: Window, convention: Convention, metrics: Sequence[Metric]) -> pd.DataFrame:
    """Return a row per config and metric, on the models that count on both sides.

    `base_all` and `head_all` are the means over each side's own models, and `mix_change` is the part
    of their move that comes from models entering or leaving.
    """
    history = window.history
    if history.series.empty:
        return pd.DataFrame(columns=[*AGGREGATE_COLUMNS, *FLIPS])
    roles = roles_in(history, convention)
    parts = [_pass_rates(window, roles), *(_means(window, roles, convention, metric) for metric in metrics)]
    rows = stacked([(part, ~np.isnan(np.fmax(part["base_all"], part["head_all"]))) for part in parts])
    rows = rows.sort_index(kind="stable")
    base, head, base_all, head_all = rows[["base", "head", "base_all", "head_all"]].to_numpy().T
    rows["mix_change"] = ratio(head_all * base, base_all * head) - 1
    return rows.join(history.configs).reset_index(drop=True).reindex(columns=[*AGGREGATE_COLUMNS, *FLIPS])


def stacked(parts: Sequence[tuple[Columns, Flags]]) -> pd.DataFrame:
    """Return the marked entries of each part, indexed by position. A column that a part lacks is null."""
    columns = {
        name: np.concatenate(
            [np.broadcast_to(part.get(name, np.nan), len(kept))[kept] for part, kept in parts]
        )
        for name in dict.fromkeys(name for part, _ in parts for name in part)
    }
    words = {name: pd.array(own, "str") for name, own in columns.items() if own.dtype.kind in "OU"}
    return pd.DataFrame(columns | words, np.concatenate([np.flatnonzero(kept) for _, kept in parts]))


def first_that_applies(rules: Sequence[Rule]) -> tuple[np.ndarray, np.ndarray]:
    """Return each entry's conclusion and reason; None where no rule applies."""
    conditions, conclusions, reasons = zip(*rules, strict=True)
    first = np.select(conditions, range(len(rules)), -1)
    return np.array([*conclusions, None])[first], np.array([*reasons, None])[first]


def same_setup(window: Window, metric: str) -> Flags:
    setups = window.history.setup(metric)[:, window.sides]
    return np.asarray((setups[:, 0] == setups[:, 1]) | ~setups.all(axis=1))


def _by_cache(window: Window, metric: Metric) -> Flags:
    """A warm cache only ever saves time, so a side that took longer in spite of one is still judged."""
    if not (metric.of_compiling and window.warmer):
        return np.zeros(len(window.history.series), bool)
    base, head = window.history.values(metric.name)[:, window.sides].T
    return np.asarray(window.history.series["id"].map(window.warmer).to_numpy(float) * (head - base) <= 0)


def moved_by_eager(base: Floats, head: Floats, base_latency: Floats, head_latency: Floats) -> Flags:
    """Whether the compiled model's own time explains less than half of a speedup's move."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log(base_latency / head_latency) / np.log(head / base) < 0.5)


def fixed_thresholds(series: pd.DataFrame, metric: Metric) -> Floats:
    on_phone = series["platform"].isin(PHONE_PLATFORMS)
    return np.where(on_phone, max(metric.threshold, PHONE_THRESHOLD), metric.threshold)


def _named(window: Window, moves: Moves, exceptions: Sequence[Rule]) -> Columns:
    """Give each move a verdict. The first rule that applies decides, starting with `exceptions`."""
    base, head, metric, judgement = moves.base, moves.head, moves.metric, moves.judgement
    named, short = verdict_of_move(base, head, metric), np.isnan(judgement.noise)
    short &= moves.runs_a_side < ENOUGH_RUNS
    rules: list[Rule] = [
        *exceptions,
        ((head != base) & window.same_commit, Verdict.UNCHANGED, Reason.SAME_COMMIT),
        (judgement.moved & (named == Verdict.CHANGED), Verdict.CHANGED, Reason.NO_DIRECTION),
    ]
    for one in (Verdict.REGRESSED, Verdict.IMPROVED):
        moved = judgement.moved & (named == one)
        rules += [(moved & short, one, Reason.PAST_FIXED), (moved, one, Reason.BEYOND_NOISE)]
    rules += [
        (judgement.returned & judgement.base_is_outlier, Verdict.UNCHANGED, Reason.RETURNED),
        (judgement.returned, Verdict.UNCHANGED, Reason.NEAR_USUAL_LEVEL),
        (short, Verdict.UNCHANGED, Reason.WITHIN_FIXED),
        (~short, Verdict.UNCHANGED, Reason.WITHIN_NOISE),
    ]
    verdict, reason = first_that_applies(rules)
    comparable = np.where(verdict == Verdict.NOT_COMPARABLE, np.nan, head)
    change, positive = relative_change(base, comparable), (base > 0) & (head > 0)
    low, high = (
        np.where(positive, (1 + change) * np.exp(margin) - 1, change + margin)
        for margin in (-moves.margin, moves.margin)
    )
    return (
        {"metric": metric.name, "unit": window.history.units[metric.name], "base": base, "head": head}
        | {"verdict": verdict, "reason_code": reason, "delta": comparable - base, "change": change}
        | {"low": low, "high": high, "base_runs": moves.base_runs, "head_runs": moves.head_runs}
        | {name: getattr(judgement, name) for name in ("threshold", "noise", "runs", "noisy")}
        | {"worse": worsening(base, comparable, metric)}
    )


def _can_blame_eager(window: Window, metric: Metric) -> bool:
    between_commits = window.of_commits and not window.same_commit
    return between_commits and metric.name == SPEEDUP and LATENCY in window.history.units


def _at_sides(window: Window, latency: Floats) -> Floats:
    values = levels_in(window, latency, METRICS[LATENCY]).values if window.of_ranges else latency
    return values[:, window.sides]


def _eager_rules(speedup: Moves, latencies: Floats) -> list[Rule]:
    """A speedup that moved because eager did is neither a win nor a loss. `latencies` are base and head."""
    by_eager = speedup.judgement.moved & moved_by_eager(speedup.base, speedup.head, *latencies)
    # Eager may explain most of a fall while the compiled model also lost enough to fail the gate.
    compiled_lost = relative_change(*latencies) >= speedup.metric.gate - robust.ROUNDING
    return [
        (by_eager & (speedup.head > speedup.base), Verdict.CHANGED, Reason.EAGER_SLOWER),
        (by_eager & ~compiled_lost, Verdict.CHANGED, Reason.EAGER_FASTER),
    ]


def _pass_rates(window: Window, roles: Roles) -> Columns:
    per_config, both = window.history.per_config, window.sides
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
    broke, fixed = per_config(shared[:, None] & passed & ~passed[:, ::-1]).T
    return (
        {
            "metric": PASS_RATE,
            "unit": "",
            "verdict": verdict,
            "reason_code": "",
            "broke": broke,
            "fixed": fixed,
        }
        | {"base": base, "head": head, "change": relative_change(base, head), "count": count}
        | {"total": per_config(in_total[:, 0] | in_total[:, 1]), "base_all": base_all, "head_all": head_all}
    )


def _means(window: Window, roles: Roles, convention: Convention, metric: Metric) -> Columns:
    history, both = window.history, window.sides
    mean = mean_in(history, convention, metric)
    cells = terms(history.measured(metric.name), roles, mean)
    present = ~np.isnan(cells[:, both])
    shared = present.all(axis=1) & same_setup(window, metric.name) & ~_by_cache(window, metric)
    levels, counted = like_for_like(history, cells, np.where(shared, cells[:, min(both)], np.nan), mean)
    count, runs = counted[:, window.head], slice(max(both) + 1, None)
    levels[:, runs][counted[:, runs] < WHOLE_RUN * count[:, None]] = np.nan
    of_mean = replace(metric, min_effect=metric.min_effect * MEAN_EFFECT_SHARE)
    moves = judge_moves(window, levels, of_mean, fixed_thresholds(history.configs, metric))
    exceptions: list[Rule] = [(count == 0, Verdict.NOT_REPORTED, Reason.NO_SHARED_MODEL)]
    if (few := moves.judgement.moved & (count < FEWEST_IN_MEAN)).any():
        a_model_moved = history.per_config(judge_series(window, metric).judgement.moved & shared) > 0
        exceptions.append((few & ~a_model_moved, Verdict.UNCHANGED, Reason.WITHIN_NOISE))
    if _can_blame_eager(window, metric):
        latency = _at_sides(window, history.measured(LATENCY))
        usable = shared & (latency > 0).all(axis=1)
        logs = history.per_config(np.log(np.where(usable[:, None], latency, 1)))
        exceptions += _eager_rules(moves, np.exp(ratio(logs, history.per_config(usable)[:, None])).T)
    base_all, head_all = mean_per_config(history, cells[:, both], mean)[0].T
    total = history.per_config(np.asarray((present | roles.in_total[:, both]).any(axis=1)))
    of_all = {"count": count, "total": total, "base_all": base_all, "head_all": head_all}
    return _named(window, moves, exceptions) | of_all
