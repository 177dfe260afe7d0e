"""The phrases of a comparison's headline, worst first."""

import pandas as pd

from benchlens import labels
from benchlens.metrics import METRICS, PASS_RATE, in_order_of_interest
from benchlens.table import CONFIG
from benchlens.verdict_types import Outcome, Reason, Verdict

_Kind = tuple["pd.Series[bool]", str, str]  # the rows, and what is said of one model and of several


def news_between_commits(rows: pd.DataFrame, summary: pd.DataFrame) -> list[str]:
    outcome, verdict = rows["outcome"], rows["verdict"]
    new_failure, worse = outcome == Outcome.NEW_FAILURE, verdict == Verdict.REGRESSED
    gating, got_worse = rows.loc[worse & rows["fails_gate"], "model"].nunique(), "got worse"
    if 0 < gating < rows.loc[worse, "model"].nunique():
        got_worse += f" ({gating} enough to fail the gate)"
    by_eager = rows["reason_code"] == Reason.EAGER_FASTER
    kinds = [
        (new_failure & ~rows["flaky"], "newly fails", "newly fail"),
        (new_failure & rows["flaky"], "fails but is known to be flaky", "fail but are known to be flaky"),
        (outcome == Outcome.MISSING, "has no result", "have no result"),
        (worse, got_worse, got_worse),
        (verdict == Verdict.IMPROVED, "improved", "improved"),
        (outcome == Outcome.FIXED, "is fixed", "are fixed"),
        (by_eager, "lost speedup because eager got faster", "lost speedup because eager got faster"),
    ]
    lost = rows["reason_code"] == Reason.NOT_AT_HEAD
    kinds += [
        (rows["reason_code"] == Reason.UNPAIRED_FAILURE, "fails at head", "fail at head"),
        (rows["verdict"] == Verdict.NOT_COMPARABLE, "is not comparable", "are not comparable"),
        _naming_metrics(rows, lost, "no longer reports {}", "no longer report {}"),
    ]
    news = _phrases(rows, kinds) + _means_that_moved_alone(rows, summary)
    return news + _moves_without_direction(rows, alone=not news)


def news_between_configs(rows: pd.DataFrame, base: str, head: str) -> list[str]:
    outcome, reason = rows["outcome"], rows["reason_code"]
    unpaired, on_base = reason == Reason.UNPAIRED_FAILURE, rows["failed_side"] == "base"
    otherwise_worse = (rows["verdict"] == Verdict.REGRESSED) & (reason != Reason.SLOWER)
    failures = [
        (outcome == Outcome.NEW_FAILURE, f"only with {head}"),
        (outcome == Outcome.FIXED, f"only with {base}"),
        (unpaired & ~on_base, f"with {head} (not run with {base})"),
        (unpaired & on_base, f"with {base} (not run with {head})"),
        ((outcome == Outcome.FAILING) & ~unpaired, "with both"),
    ]
    kinds = [
        *((chosen, f"fails {where}", f"fail {where}") for chosen, where in failures),
        (reason == Reason.SLOWER, "is slower", "are slower"),
        (reason == Reason.FASTER, "is faster", "are faster"),
        (otherwise_worse, "is worse in another way", "are worse in another way"),
        (rows["verdict"] == Verdict.NOT_COMPARABLE, "is not comparable", "are not comparable"),
    ]
    better = rows["verdict"] == Verdict.IMPROVED
    news = _phrases(rows, kinds) or _phrases(
        rows, [(better, "is better in another way", "are better in another way")]
    )
    return news + _moves_without_direction(rows, alone=not news)


def moved_in_unknown_direction(rows: pd.DataFrame) -> "pd.Series[bool]":
    """The table's own metrics without a direction, such as eager's time, are known to be mere context."""
    return (rows["reason_code"] == Reason.NO_DIRECTION) & ~rows["metric"].isin(list(METRICS))


def _phrases(rows: pd.DataFrame, kinds: list[_Kind]) -> list[str]:
    sizes = [(rows.loc[chosen, "model"].nunique(), one, many) for chosen, one, many in kinds]
    return [labels.counted(size, f"model {one}", f"models {many}") for size, one, many in sizes if size]


def _naming_metrics(rows: pd.DataFrame, chosen: "pd.Series[bool]", one: str, many: str) -> _Kind:
    names = labels.listed(in_order_of_interest(rows.loc[chosen, "metric"].unique()), 2)
    return chosen, one.format(names), many.format(names)


def _moves_without_direction(rows: pd.DataFrame, *, alone: bool) -> list[str]:
    """Context such as eager's own time is named only when there is no other news."""
    if (unknown := moved_in_unknown_direction(rows)).any():
        words = "changed in {} (no known direction)"
        return _phrases(rows, [_naming_metrics(rows, unknown, words, words)])
    changed = (rows["verdict"] == Verdict.CHANGED) & alone
    return _phrases(rows, [_naming_metrics(rows, changed, "changed in {}", "changed in {}")])


def _means_that_moved_alone(rows: pd.DataFrame, summary: pd.DataFrame) -> list[str]:
    """Many small moves can shift a mean beyond its noise while each model stays within its own."""
    phrases = []
    for verdict, words in [(Verdict.REGRESSED, "got worse"), (Verdict.IMPROVED, "improved")]:
        means = summary[(summary["verdict"] == verdict) & (summary["metric"] != PASS_RATE)]
        if len(means) and not (rows["verdict"] == verdict).any():
            phrases.append(
                f"the mean of {labels.counted(len(means.drop_duplicates(CONFIG)), 'config')} {words}"
            )
    return phrases
