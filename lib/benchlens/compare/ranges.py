"""What the gate makes of ranges: nights cannot be run again, and the last one is not yet a level."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from benchlens.compare.gate import CONFIG, add_gate
from benchlens.compare.verdicts import Moves, judge_moves
from benchlens.compare.window import Window
from benchlens.stats import robust
from benchlens.stats.change import ENOUGH_RUNS, worsening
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
        late = (last["fails_gate"] | last["in_doubt"]) & (last["worse"] >= moves[name].metric.min_effect)
        late &= own["worse"].notna() & ~own["fails_gate"]
        own.loc[late, ["in_doubt", "reason_code"]] = [True, Reason.UNCONFIRMED]
        own["last_worse"] = last["worse"]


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
    return rows
