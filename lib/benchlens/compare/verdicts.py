"""A verdict for each metric of each series that passed on both sides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from benchlens.metrics import PHONE_THRESHOLD, Metric
from benchlens.stats import robust
from benchlens.stats.change import relative_change, verdict_of_move, worsening
from benchlens.stats.history import Flags, Floats, History, Ints
from benchlens.stats.noise import Basis, Judgement, judge
from benchlens.stats.summary import ratio
from benchlens.table import PHONE_PLATFORMS
from benchlens.verdict_types import Outcome, Reason, Verdict

Rule = tuple[Flags, Outcome | Verdict, Reason]  # where it applies, what it concludes, and why

# Each of these falls when the other rises, so one can corroborate the other.
_INVERSE_METRICS = {"speedup": "abs_latency", "abs_latency": "speedup"}


@dataclass(frozen=True, eq=False)
class Sides:
    """Two columns of a history to compare. Its other columns are earlier runs, and show the noise."""

    history: History
    base: int
    head: int
    past: int  # the columns before this one are the level that the earlier side came from
    same_commit: bool = False
    of_commits: bool = True
    sample_spread: Mapping[str, Floats] = field(default_factory=dict)

    @cached_property
    def siblings(self) -> Ints:
        return np.asarray(self.history.series.groupby(["suite", "model"], sort=False).ngroup(), np.int64)

    @cached_property
    def share_a_config(self) -> bool:
        ran = self.history.per_config(self.history.reported[:, [self.base, self.head]])
        return bool(ran.all(axis=1).any())

    def can_blame_eager(self, metric: Metric) -> bool:
        between_commits = self.of_commits and not self.same_commit
        return between_commits and metric.name == "speedup" and "abs_latency" in self.history.units

    def split(self, values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the past, the earlier side, the runs between, and the later side.

        Judging in order of time is what makes swapped sides mirror each other.
        """
        earlier, later = sorted((self.base, self.head))
        between = [column for column in range(self.past, later) if column != earlier]
        return values[:, : self.past], values[:, earlier], values[:, between], values[:, later]


def first_that_applies(rules: Sequence[Rule]) -> tuple["pd.Series[str]", "pd.Series[str]"]:
    """Return each entry's conclusion and reason; null where no rule applies."""
    conditions, conclusions, reasons = zip(*rules, strict=True)
    first = np.select(conditions, range(len(rules)), -1)
    conclusion, reason = (pd.array(list(names), "str") for names in (conclusions, reasons))
    return pd.Series(conclusion.take(first, allow_fill=True)), pd.Series(reason.take(first, allow_fill=True))


def judge_metric(sides: Sides, metric: Metric) -> pd.DataFrame:
    """Return a row for each series that passed on both sides and has this metric, indexed by its position."""
    history = sides.history
    values = history.values(metric.name)
    base, head = values[:, sides.base], values[:, sides.head]
    past, earlier, between, later = sides.split(values)
    judgement = judge(
        past,
        earlier,
        later,
        between=between,
        min_effect=metric.min_effect,
        fallback=fixed_thresholds(history.series, metric),
        siblings=sides.siblings,
        configs=history.config_of,
        spread=_known_spread(sides, metric.name),
        better=metric.sign,
        implied=_implied_change(sides, metric.name),
    )
    setups = history.setup(metric.name)[:, [sides.base, sides.head]]
    exceptions: list[Rule] = [
        (np.isnan(head), Verdict.NOT_REPORTED, Reason.NOT_AT_HEAD),
        (np.isnan(base), Verdict.NOT_REPORTED, Reason.NOT_AT_BASE),
        (setups.all(axis=1) & (setups[:, 0] != setups[:, 1]), Verdict.NOT_COMPARABLE, Reason.OTHER_SETUP),
    ]
    if sides.can_blame_eager(metric):
        latencies = history.values("abs_latency")[:, [sides.base, sides.head]].T
        exceptions += eager_rules(base, head, latencies, judgement.moved, metric)
    rows = name_moves(base, head, metric, judgement, exceptions, same_commit=sides.same_commit)
    large = rows["worse"] >= metric.gate - robust.ROUNDING
    rows["fails_gate"] = (rows["verdict"] == Verdict.REGRESSED) & metric.gated & large
    rows["unit"] = history.units[metric.name]
    passed = history.ok[:, sides.base] & history.ok[:, sides.head]
    return rows[passed & ~(np.isnan(base) & np.isnan(head))]


def name_moves(
    base: Floats,
    head: Floats,
    metric: Metric,
    judgement: Judgement,
    exceptions: Sequence[Rule],
    *,
    same_commit: bool,
) -> pd.DataFrame:
    """Give each move a verdict. The first rule that applies decides, starting with `exceptions`."""
    named, short = verdict_of_move(base, head, metric), judgement.basis == Basis.SHORT_HISTORY
    rules: list[Rule] = [*exceptions, ((head != base) & same_commit, Verdict.UNCHANGED, Reason.SAME_COMMIT)]
    rules.append((judgement.moved & (named == Verdict.CHANGED), Verdict.CHANGED, Reason.NO_DIRECTION))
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
    columns = {"metric": metric.name, "verdict": verdict, "reason_code": reason, "base": base, "head": head}
    columns |= {"delta": comparable - base, "change": relative_change(base, comparable)}
    columns |= {name: getattr(judgement, name) for name in ("threshold", "noise", "runs", "noisy")}
    return pd.DataFrame(columns | {"worse": worsening(base, comparable, metric)}, copy=False)


def eager_rules(base: Floats, head: Floats, latencies: Floats, moved: Flags, speedup: Metric) -> list[Rule]:
    """A speedup that moved because eager did is neither a win nor a loss. `latencies` are base and head."""
    by_eager = moved & moved_by_eager(base, head, *latencies)
    # Eager may explain most of a fall while the compiled model also lost enough to fail the gate.
    compiled_lost = relative_change(*latencies) >= speedup.gate
    return [
        (by_eager & (head > base), Verdict.CHANGED, Reason.EAGER_SLOWER),
        (by_eager & ~compiled_lost, Verdict.CHANGED, Reason.EAGER_FASTER),
    ]


def moved_by_eager(base: Floats, head: Floats, base_latency: Floats, head_latency: Floats) -> Flags:
    """Whether the compiled model's own time explains less than half of a speedup's move."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log(base_latency / head_latency) / np.log(head / base) < 0.5)


def fixed_thresholds(series: pd.DataFrame, metric: Metric) -> Floats:
    on_phone = series["platform"].isin(PHONE_PLATFORMS)
    return np.where(on_phone, max(metric.threshold, PHONE_THRESHOLD), metric.threshold)


def _implied_change(sides: Sides, metric: str) -> Floats | None:
    """Return the move that latency implies for speedup, or speedup for latency."""
    partner = _INVERSE_METRICS.get(metric)
    if partner is None or partner not in sides.history.units:
        return None
    _, earlier, _, later = sides.split(sides.history.values(partner))
    return ratio(earlier, later) - 1


def _known_spread(sides: Sides, metric: str) -> Floats | None:
    reruns, samples = sides.history.error(metric), sides.sample_spread.get(metric)
    if reruns is None:
        return samples
    return robust.median(reruns) if samples is None else np.fmax(robust.median(reruns), samples)
