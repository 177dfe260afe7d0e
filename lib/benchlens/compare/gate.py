"""Which moves stop the gate. The size that fails falls as the evidence grows: see docs/outcomes.md.

Sizes are `worsening`s. A model and the median model of a config are weighed by one rule, at their own sizes.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchlens.compare.verdicts import WHOLE_RUN, Columns, Moves, fixed_thresholds, judge_moves
from benchlens.compare.window import Window
from benchlens.metrics import LATENCY, PARTNERS, Metric
from benchlens.stats import robust
from benchlens.stats.change import ENOUGH_RUNS, FEWEST_IN_MEAN, TAIL, t_quantile, worsening
from benchlens.stats.history import Flags, Floats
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
PATIENCE = 12  # runs a side. What is too noisy for the aim by then need only stay well clear of the gate
_PAST_OUTLIER = 1.2  # "beyond anything in its history" is this many times its furthest outlier
_UNSETTLED = 3  # a series that has just jumped wobbles by up to a third of the jump


class _Evidence(NamedTuple):
    """The moves of one metric beside their history. The last two are on the scale of `robust.relative`."""

    moves: Moves
    size: Floats
    bound: Floats  # the bad end of its interval
    past: Precedent
    noise: Floats  # what chance gives one row in this many; 0 with a short history
    usual: Floats  # that, or its furthest outlier


class _Weighed(NamedTuple):
    fails: Flags
    in_doubt: Flags
    settled: Flags  # more runs would not change the answer
    detectable: Floats  # the smallest regression that would not have passed


def add_gate(window: Window, moves: Mapping[str, Moves], rows: Mapping[str, Columns]) -> None:
    """Fill in the gate's columns of each metric's `rows`, which have an entry per series."""
    gated = [name for name, one in moves.items() if one.metric.gated and one.metric.sign]
    needed = [name for name in moves if name in gated or PARTNERS.get(name) in gated]
    models = {name: _evidence(window, moves[name], rows[name]["worse"]) for name in needed}
    configs = {name: _median_models(window, models[name]) for name in needed}
    config_of = window.history.config_of
    for name in gated:
        own, metric, partner = rows[name], moves[name].metric, PARTNERS.get(name, name)
        sizes = Sizes(metric.gate, *(min(size, metric.gate) for size in MODEL[1:])).at_least(metric.floor)
        model = _weigh(models[name], models.get(partner, models[name]), sizes)
        of_config, median = CONFIG.at_least(metric.floor), configs[name]
        whole = _weigh(median, configs.get(partner, median), of_config)
        config = _Weighed._make(column[config_of] for column in whole)

        # A config's failure is shown on the models that carry it.
        least = np.where(median.moves.runs_a_side >= ENOUGH_RUNS, of_config.repeated, of_config.fails)
        fails = model.fails | config.fails & (models[name].size >= least[config_of])
        compared, verdict = ~np.isnan(own["worse"]), own["verdict"]
        confirmed = fails & (verdict != Verdict.CHANGED) & (not window.same_commit)
        carried = confirmed & (verdict != Verdict.REGRESSED)
        verdict[carried], own["reason_code"][carried] = Verdict.REGRESSED, Reason.WITH_ITS_CONFIG
        in_doubt = model.in_doubt | config.in_doubt | fails & window.same_commit
        own["fails_gate"], own["in_doubt"] = confirmed, in_doubt & compared & ~confirmed
        own["settled"] = (model.settled | config.fails) & config.settled | ~compared
        own["detectable"], own["config_detectable"] = model.detectable, config.detectable
        own["noise_hides"] = model.detectable > _doubt_size(moves[name], sizes)


def _weigh(own: _Evidence, partner: _Evidence, sizes: Sizes) -> _Weighed:
    """`partner` is speedup for latency and the reverse. Any other metric is its own partner."""
    moves, metric, absent = own.moves, own.moves.metric, np.isnan(own.size)
    # A slow machine moves latency alone, and a faster eager moves speedup alone, so the smaller move counts.
    size, bound = np.where(absent, np.nan, np.fmin([own.size, own.bound], [partner.size, partner.bound]))
    # But a library that slows eager too also moves latency alone. Only separate runs tell it from a machine.
    alone = own.size if metric.name == LATENCY else size

    excess, doubt_size = own.past.excess, _doubt_size(moves, sizes)
    large = moves.judgement.moved & (size >= sizes.fails) & (excess > own.noise)
    unheard_of = (excess > own.usual) & ~(partner.past.excess <= partner.usual)
    doubt_once = large | unheard_of & (size >= doubt_size) | (size >= max(_ALWAYS, metric.floor))
    # Head is back at the usual level. Base was lucky, or it has a gain that head loses.
    doubt_once |= moves.judgement.returned & (size >= sizes.fails) & (np.log1p(np.abs(size)) > own.usual)
    doubt_once |= (alone >= max(_LATENCY_ALONE, metric.floor)) & (excess > 2 * own.usual)
    usual = np.expm1(np.minimum(np.maximum(own.usual, partner.usual), np.log1p(_ALWAYS)))

    repeated, leaning = moves.runs_a_side >= ENOUGH_RUNS, np.fmax(size, alone / 2)
    # Two runs a side that disagree, so that their interval holds zero, ask for a third.
    agreed = (moves.runs_a_side < 2) | (np.log1p(np.abs(own.size)) > moves.margin)
    fails_once = large & (excess > own.usual) & agreed
    fails = np.where(repeated, moves.judgement.moved & (alone >= sizes.repeated), fails_once)
    in_doubt = np.where(repeated, (bound >= metric.gate) | (leaning >= sizes.doubt), doubt_once) & ~fails
    aim = np.where(moves.runs_a_side < PATIENCE, sizes.aim, (sizes.aim + metric.gate) / 2)
    ruled_out = (moves.runs_a_side > 1) & (bound < aim) & (leaning < max(sizes.repeated, metric.min_effect))
    # A large gain may be no more than ruined runs of base, so it needs the evidence that a loss does.
    ruled_out &= (np.fmax(own.size, partner.size) > -metric.gate) | repeated & moves.judgement.moved
    by_runs = np.maximum(bound, min(sizes.aim, sizes.doubt))
    detectable = np.where(repeated | ruled_out, by_runs, np.maximum(doubt_size, usual))
    settled = fails & repeated | ruled_out | absent
    return _Weighed(fails, in_doubt, settled, np.where(absent, np.nan, detectable))


def _doubt_size(moves: Moves, sizes: Sizes) -> Floats:
    """With neither history nor separate runs, a wider fixed threshold, such as a phone's, widens this too."""
    unknown = (moves.judgement.runs < MIN_RUNS) & (moves.runs_a_side < ENOUGH_RUNS)
    widened = np.minimum(moves.fixed, moves.fixed * (sizes.doubt / Metric.threshold))
    return np.where(unknown, np.maximum(widened, sizes.doubt), sizes.doubt)


def _evidence(window: Window, moves: Moves, size: Floats) -> _Evidence:
    size = size + robust.ROUNDING
    bound = np.where(size > -1, (1 + size) * np.exp(moves.margin) - 1, size + moves.margin)
    past = precedent(*window.split(moves.values), -moves.metric.sign * np.sign(window.head - window.base))
    # Chance gives one series in many a large move, so the bar rises with their number.
    by_chance = t_quantile(2 * TAIL / max(int(np.isfinite(size).sum()), 1), past.runs) * past.deviation
    noise = np.maximum(by_chance, past.jump / _UNSETTLED)
    usual = np.maximum(noise, _PAST_OUTLIER * past.outlier)
    return _Evidence(moves, size, bound, past, np.nan_to_num(noise), np.nan_to_num(usual))


def _median_models(window: Window, models: _Evidence) -> _Evidence:
    """Judge each config's median model: per run, the median of its models' distances from their levels."""
    history, values, metric = window.history, models.moves.values, models.moves.metric
    usable = ~np.isnan(models.size) & robust.is_positive(values)
    # Models that have just jumped have no level yet. They are left out, if enough others remain.
    steady = usable & (models.past.jump / _UNSETTLED < np.log1p(metric.gate))
    usable = np.where(history.per_config(steady)[history.config_of] >= FEWEST_IN_MEAN, steady, usable)
    logs = np.log(np.where(usable[:, None], values, np.nan))
    logs -= robust.median(logs[:, [*window.base_runs, *window.head_runs]])[:, None]
    medians = np.exp([robust.median(part.T) for part in np.split(logs, history.config_starts[1:])])
    fewest = np.maximum(WHOLE_RUN * history.per_config(usable), FEWEST_IN_MEAN)
    medians[history.per_config(~np.isnan(logs)) < fewest[:, None]] = np.nan
    of_median = replace(metric, min_effect=max(CONFIG.repeated, metric.floor))
    moves = judge_moves(window, medians, of_median, fixed_thresholds(history.configs, metric))
    return _evidence(window, moves, worsening(moves.base, moves.head, metric))
