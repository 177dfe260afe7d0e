"""What the gate makes of ranges: nights cannot be run again, and the last one is not yet a level."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from benchlens.compare.gate import CONFIG, add_gate
from benchlens.compare.verdicts import Moves, fixed_thresholds, judge_moves
from benchlens.compare.window import Window
from benchlens.metrics import Metric
from benchlens.stats import robust
from benchlens.stats.change import ENOUGH_RUNS, worsening
from benchlens.stats.history import Floats, History
from benchlens.verdict_types import Reason, Verdict


def add_doubts(window: Window, moves: Mapping[str, Moves], rows: Mapping[str, pd.DataFrame]) -> None:
    """Keep the doubts that a likely loss or a bad last run gives. A merely wide interval is "too noisy"."""
    for name, own in rows.items():
        likely = own["worse"] >= np.maximum(np.expm1(moves[name].margin), CONFIG.doubt)
        own["in_doubt"] &= likely | (moves[name].runs_a_side < ENOUGH_RUNS)
        own.loc[own["in_doubt"], "reason_code"] = Reason.UNPROVEN
    if len(window.head_runs) < 2 or window.head < window.base or window.same_commit:
        return
    for name, last in _last_run(window, moves).items():
        own = rows[name]
        late = last["bad"] & own["worse"].notna() & ~own["fails_gate"]
        own.loc[late, ["in_doubt", "reason_code"]] = [True, Reason.UNCONFIRMED]
        own["last_worse"] = last["worse"]


def judge_ends(history: History, metric: Metric, past: Floats, first: Floats, last: Floats) -> pd.DataFrame:
    """Judge two ranges that are each series' own: its `first` and `last` runs, with the `past` before them.

    A row has `start` and `end`, and whether it `moved`. One that is `unconfirmed` ends with its last run.
    """
    base, runs = past.shape[1], range(past.shape[1] + 2, past.shape[1] + 2 + first.shape[1] + last.shape[1])
    sides = [*runs[: first.shape[1]]], [*runs[first.shape[1] :]]
    window = Window(history, base, base + 1, *sides, base + 1, of_ranges=True)
    values = np.column_stack([past, robust.median(first), robust.median(last), first, last])
    moves = judge_moves(window, values, metric, fixed_thresholds(history.series, metric))
    alone = _last_run(window, {metric.name: moves}).get(metric.name)
    late = ~moves.judgement.moved & (False if alone is None else alone["bad"].to_numpy())
    end = np.where(late, robust.latest(last, 1)[:, 0], moves.head)
    return pd.DataFrame(
        {"start": moves.base, "end": end, "moved": moves.judgement.moved, "unconfirmed": late}
    )


def _last_run(window: Window, moves: Mapping[str, Moves]) -> dict[str, pd.DataFrame]:
    """Put each series' last run through the gate by itself, with base's runs as part of its history.

    Where all of base was an outage, it is held against the level before that.
    """
    history = [*range(window.past - 1), *window.base_runs]
    base, head = len(history), len(history) + 1
    alone, judged, rows = Window(window.history, base, head, [base], [head], head), {}, {}
    for name, one in moves.items():
        if (metric := one.metric).gated and metric.sign and one.levels:
            level = (np.fmax if metric.sign > 0 else np.fmin)(one.base, one.levels.usual)
            last = robust.latest(one.values[:, window.head_runs], 1)[:, 0]
            kept = one.levels.kept.copy()
            kept[np.ix_(worsening(level, one.base, metric) >= metric.gate, window.base_runs)] = False
            values = np.column_stack([np.where(kept, one.values, np.nan)[:, history], level, last])
            judged[name] = judge_moves(alone, values, metric, one.fixed)
            blank = {"verdict": Verdict.UNCHANGED, "reason_code": ""}
            rows[name] = pd.DataFrame({"worse": worsening(level, last, metric)} | blank)
    add_gate(alone, judged, rows)
    for name, own in rows.items():
        own["bad"] = (own["fails_gate"] | own["in_doubt"]) & (own["worse"] >= moves[name].metric.min_effect)
    return rows
