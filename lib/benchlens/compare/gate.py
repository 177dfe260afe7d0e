"""Which moves stop the gate. The size that fails falls as the evidence grows: see docs/outcomes.md.

Sizes are `worsening`s. A model and the median model of a config are weighed by one rule, at their own sizes.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchlens.compare.verdicts import WHOLE_RUN, Moves, fixed_thresholds, judge_moves
from benchlens.compare.window import Window
from benchlens.metrics import LATENCY, PARTNERS, Metric
from benchlens.stats import robust
from benchlens.stats.change import FEWEST_IN_MEAN, worsening
from benchlens.stats.history import Flags, Floats
from benchlens.stats.intervals import ENOUGH_RUNS, TAIL, t_quantile
from benchlens.stats.noise import MIN_RUNS, Precedent, precedent
from benchlens.verdict_types import Reason, Verdict


class Sizes(NamedTuple):
    fails: float  # on one run
    doubt: float  # asks for a rerun
    repeated: float  # fails on three runs a side
    aim: float  # `measure` reruns until this is ruled out

    def at_least(self, floor: float) -> "Sizes":
        return Sizes(*(max(size, floor) for size in self))


MODEL = Sizes(fails=Metric.gate, doubt=0.05, repeated=0.025, aim=0.05)
CONFIG = Sizes(fails=0.03, doubt=0.03, repeated=0.01, aim=0.02)
_LATENCY_ALONE, _ALWAYS = 0.20, 0.50  # these ask for a rerun too
_PAST_OUTLIER = 1.2  # "beyond anything in its history" is this many times its furthest outlier
_UNSETTLED = 3  # a series that has just jumped wobbles by up to a third of the jump


class _Weighed(NamedTuple):
    fails: Flags
    in_doubt: Flags
    settled: Flags  # more runs would not change the answer
    detectable: Floats  # the smallest regression that would not have passed


def gated(window: Window, moves: Mapping[str, Moves], rows: Mapping[str, pd.DataFrame]) -> None:
    """Add the gate's columns to each metric's `rows`, which have an entry per series."""
    compared = {name: ~np.isnan(rows[name]["worse"].to_numpy()) for name in moves}
    needed = [
        name for name, one in moves.items() if (one.metric.gated and one.metric.sign) or name in PARTNERS
    ]
    pasts = {name: _precedent(window, moves[name]) for name in needed}
    medians = {name: _median_models(window, moves[name], pasts[name], compared[name]) for name in needed}
    config_of = window.history.config_of
    for name, own in rows.items():
        metric, partner = moves[name].metric, PARTNERS.get(name, "")
        if not (metric.gated and metric.sign):
            continue
        sizes = MODEL._replace(fails=metric.gate, doubt=min(MODEL.doubt, metric.gate)).at_least(metric.floor)
        model = _weigh(moves[name], moves.get(partner), pasts[name], sizes)
        of_config, median = CONFIG.at_least(metric.floor), medians[name]
        whole = _weigh(median, medians.get(partner), _precedent(window, median), of_config)
        config = _Weighed._make(column[config_of] for column in whole)
        # A config's failure is shown on the models that carry it.
        least = np.where(median.runs_a_side >= ENOUGH_RUNS, of_config.repeated, of_config.fails)[config_of]
        carries = config.fails & (own["worse"] >= least - robust.ROUNDING).to_numpy()
        fails = (model.fails | carries) & compared[name]
        confirmed = fails & (own["verdict"] != Verdict.CHANGED).to_numpy() & (not window.same_commit)
        with_config = confirmed & (own["verdict"] != Verdict.REGRESSED).to_numpy()
        own.loc[with_config, ["verdict", "reason_code"]] = [Verdict.REGRESSED, Reason.WITH_ITS_CONFIG]
        own["fails_gate"] = confirmed
        own["in_doubt"] = (
            (model.in_doubt | config.in_doubt | fails & window.same_commit) & ~confirmed & compared[name]
        )
        own["settled"] = (model.settled | config.fails) & config.settled | ~compared[name]
        own["detectable"], own["config_detectable"] = model.detectable, config.detectable
        own["noise_hides"] = compared[name] & (model.detectable > _doubt_size(moves[name], sizes))


def _weigh(moves: Moves, partner: Moves | None, past: Precedent, sizes: Sizes) -> _Weighed:
    metric, judgement, repeated = moves.metric, moves.judgement, moves.runs_a_side >= ENOUGH_RUNS
    own = worsening(moves.base, moves.head, metric) + robust.ROUNDING
    # A slow machine moves latency alone, and a faster eager moves speedup alone, so the smaller one counts.
    both = np.fmin(_size_and_bound(moves), _size_and_bound(partner or moves))
    size, most = np.where(np.isnan(own), np.nan, both)
    # Separate runs tell the machine from a library, which slows eager too.
    alone = own if metric.name == LATENCY else size

    # Chance gives one series in many a large move, so the bar rises with their number.
    lines = max(np.count_nonzero(~np.isnan(own)), 1)
    noise = np.fmax(t_quantile(2 * TAIL / lines, past.runs) * past.deviation, past.span / _UNSETTLED)
    has_history = ~np.isnan(past.deviation)
    noise, usual = (
        np.where(has_history, bar, 0) for bar in (noise, np.maximum(noise, _PAST_OUTLIER * past.outlier))
    )
    doubt_size = _doubt_size(moves, sizes)
    large = judgement.moved & (size >= sizes.fails) & (past.excess > noise)
    fails_once = large & (past.excess > usual)
    doubt_once = large | (size >= doubt_size) & (past.excess > usual) | (size >= max(_ALWAYS, metric.floor))
    doubt_once |= (alone >= max(_LATENCY_ALONE, metric.floor)) & (past.excess > 2 * usual)

    fails = np.where(repeated, judgement.moved & (alone >= sizes.repeated), fails_once)
    leaning = np.fmax(size, alone / 2)
    in_doubt = np.where(repeated, (most >= metric.gate) | (leaning >= sizes.doubt), doubt_once) & ~fails
    ruled_out = (moves.runs_a_side > 1) & (most < sizes.aim) & (leaning < sizes.repeated)
    seen_once = np.maximum(doubt_size, np.expm1(np.minimum(usual, np.log1p(_ALWAYS))))
    detectable = np.where(repeated | ruled_out, np.maximum(most, min(sizes.aim, sizes.doubt)), seen_once)
    absent = np.isnan(own)
    return _Weighed(
        fails, in_doubt, fails & repeated | ruled_out | absent, np.where(absent, np.nan, detectable)
    )


def _doubt_size(moves: Moves, sizes: Sizes) -> Floats:
    """With neither history nor separate runs, a wider fixed threshold, such as a phone's, widens this too."""
    unknown = (moves.judgement.runs < MIN_RUNS) & (moves.runs_a_side < ENOUGH_RUNS)
    scaled = np.clip(
        moves.fixed * sizes.doubt / Metric.threshold, sizes.doubt, np.maximum(moves.fixed, sizes.doubt)
    )
    return np.where(unknown, scaled, sizes.doubt)


def _size_and_bound(moves: Moves) -> Floats:
    """Return how much worse each row got, and the bad end of its interval."""
    size = worsening(moves.base, moves.head, moves.metric) + robust.ROUNDING
    return np.array([size, np.where(size > -1, (1 + size) * np.exp(moves.margin) - 1, size + moves.margin)])


def _precedent(window: Window, moves: Moves) -> Precedent:
    direction = -moves.metric.sign * (1 if window.base < window.head else -1)
    return precedent(*window.split(moves.values), direction)


def _median_models(window: Window, moves: Moves, past: Precedent, compared: Flags) -> Moves:
    """Judge each config's median model: per run, the median of its models' distances from their levels."""
    history, metric = window.history, moves.metric
    usable = compared & robust.is_positive(moves.values)
    # Models that have just jumped have no level yet. They are left out, if enough others remain.
    steady = usable & (past.span / _UNSETTLED < np.log1p(metric.gate))
    usable = np.where(history.per_config(steady)[history.config_of] >= FEWEST_IN_MEAN, steady, usable)
    logs = np.log(np.where(usable[:, None], moves.values, np.nan))
    logs -= robust.median(logs[:, [*window.base_runs, *window.head_runs]])[:, None]
    medians = np.exp([robust.median(part.T) for part in np.split(logs, history.config_starts[1:])])
    fewest = np.maximum(WHOLE_RUN * history.per_config(usable), FEWEST_IN_MEAN)
    medians[history.per_config(~np.isnan(logs)) < fewest[:, None]] = np.nan
    of_median = replace(metric, min_effect=max(CONFIG.repeated, metric.floor))
    return judge_moves(window, medians, of_median, fixed_thresholds(history.configs, metric))
