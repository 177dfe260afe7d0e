"""What the gate makes of ranges: nights cannot be run again, and the last one is not yet a level."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from benchlens.compare.gate import CONFIG, add_gate
from benchlens.compare.verdicts import Columns, Moves, fixed_thresholds, judge_moves
from benchlens.compare.window import Window
from benchlens.metrics import Metric
from benchlens.stats import robust
from benchlens.stats.change import ENOUGH_RUNS, worsening
from benchlens.stats.history import Floats, History
from benchlens.verdict_types import Reason


def add_doubts(window: Window, moves: Mapping[str, Moves], rows: Mapping[str, Columns]) -> None:
    """Keep the doubts that a likely loss or a bad last run gives. A merely wide interval is "too noisy"."""
    has_last_run = len(window.head_runs) > 1 and window.head > window.base and not window.same_commit
    last_runs = _last_run(window, moves) if has_last_run else {}
    for name, own in rows.items():
        likely = own["worse"] >= np.maximum(np.expm1(moves[name].margin), CONFIG.doubt)
        own["in_doubt"] &= likely | (moves[name].runs_a_side < ENOUGH_RUNS)
        if (last := last_runs.get(name)) is not None:
            late = last["bad"] & ~np.isnan(own["worse"]) & ~own["fails_gate"]
            own["reason_code"][late & last["sudden"]] = Reason.UNCONFIRMED
            own["in_doubt"], own["last_worse"] = own["in_doubt"] | late, last["worse"]
        own["reason_code"][own["in_doubt"] & (own["reason_code"] != Reason.UNCONFIRMED)] = Reason.UNPROVEN


def judge_ends(history: History, metric: Metric, spans: Sequence[Floats]) -> pd.DataFrame:
    """Judge two ranges that are each series' own. `spans` are its runs before, in, between and in them.

    A row has `start` and `end`, and whether it `moved`. One that is `unconfirmed` ends with its last run.
    """
    past, first, between, last = spans
    values = np.column_stack([past, robust.median(first), between, robust.median(last), first, last])
    base, head = past.shape[1], past.shape[1] + between.shape[1] + 1
    runs, split = range(head + 1, values.shape[1]), first.shape[1]
    window = Window(history, base, head, [*runs[:split]], [*runs[split:]], base + 1, of_ranges=True)
    moves = judge_moves(window, values, metric, fixed_thresholds(history.series, metric))
    rows = pd.DataFrame({"start": moves.base, "end": moves.head, "moved": moves.judgement.moved})
    rows["unconfirmed"] = False
    for alone in _last_run(window, {metric.name: moves}).values():
        rows["moved"] |= alone["bad"] & ~alone["sudden"]
        rows["unconfirmed"] = alone["bad"] & ~rows["moved"]
    return rows.assign(end=rows["end"].mask(rows["unconfirmed"], robust.latest(last, 1)[:, 0]))


def _last_run(window: Window, moves: Mapping[str, Moves]) -> dict[str, Columns]:
    """Put each series' last run through the gate by itself, with base's runs as part of its history.

    Where all of base was an outage, it is held against the level before that.
    """
    history = [*range(window.past - 1), *window.base_runs]
    base, head = len(history), len(history) + 1
    alone, judged = Window(window.history, base, head, [base], [head], head), {}
    rows: dict[str, Columns] = {}
    for name, one in moves.items():
        if (metric := one.metric).gated and metric.sign and one.levels:
            level = (np.fmax if metric.sign > 0 else np.fmin)(one.base, one.levels.usual)
            last = robust.latest(one.values[:, window.head_runs], 1)[:, 0]
            kept = one.levels.kept.copy()
            kept[:, window.base_runs] &= ~(worsening(level, one.base, metric) >= metric.gate)[:, None]
            values = np.column_stack([np.where(kept, one.values, np.nan)[:, history], level, last])
            judged[name] = judge_moves(alone, values, metric, one.fixed)
            blank = {name: np.full(len(last), None) for name in ("verdict", "reason_code")}
            worse = worsening(level, last, metric)
            sudden = worse > 2 * worsening(level, one.head, metric)  # the runs before it have under half
            rows[name] = {"worse": worse, "sudden": sudden} | blank
    add_gate(alone, judged, rows)
    for name, own in rows.items():
        own["bad"] = (own["fails_gate"] | own["in_doubt"]) & (own["worse"] >= moves[name].metric.min_effect)
    return rows
