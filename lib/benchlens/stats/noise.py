"""Whether a series moved by more than its own noise. docs/method.md explains the rule."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchlens.stats import robust
from benchlens.stats.history import Flags, Floats, Ints

WINDOW = 31  # the runs that noise is learned from
MIN_RUNS = 5  # fewer say too little about noise
LEVEL_RUNS = 5  # the usual level is their median

# Thresholds, in deviations.
CORROBORATED = 1.5
ALONE = 3.5
CEILING = 15.0  # past outliers raise a threshold this far at most
GRADUAL = 0.6  # of a threshold, for a move that the runs before head had already begun

# The share of the other series that must move the same way to count as a sign.
SIBLING_SHARE = 0.25
CONFIG_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Judgement:
    """An entry per series."""

    moved: Flags
    threshold: Floats  # the size of head / base - 1 that was needed, in the direction it went
    noise: Floats  # relative run-to-run deviation; NaN when unknown
    runs: Ints  # the runs of history behind the threshold
    noisy: Flags  # noise alone would often cross the fixed threshold
    returned: Flags  # beyond the threshold from base, but not that far from the usual level
    base_is_outlier: Flags  # base lies well off the usual level, on the side away from head


def judge(
    past: Floats,
    base: Floats,
    head: Floats,
    *,
    min_effect: float,
    fallback: Floats,
    between: Floats | None = None,
    siblings: Ints | None = None,
    configs: Ints | None = None,
    spread: Floats | None = None,
    better: int = 0,
    implied: Floats | None = None,
) -> Judgement:
    """Judge each series' move from `base` to `head`, for one metric.

    `past` is the history up to and including base, and `between` the runs from there to head.
    `fallback` is the fixed threshold for a short history, and `spread` the relative deviation of
    repeats. The rest can corroborate a move: `siblings` and `configs` label the series that share a
    model or a config, `better` is the good direction (1, -1, or 0 for none), and `implied` is the
    relative move that another metric implies for this one, as speedup does for latency.
    """
    series = _rescale(past, base, head, between)
    smallest, fixed = series.distance(min_effect), series.distance(fallback)
    own = _own_noise(series.evidence)
    noise = own if spread is None else np.fmax(own, spread)

    signs = _signs(series, noise, smallest, siblings, configs, implied) + (series.direction * better > 0)
    alone = np.clip(2 * series.furthest_outlier(series.past), ALONE * noise, CEILING * noise)
    needed = np.maximum(np.where(signs >= 2, CORROBORATED * noise, alone), smallest)
    # Repeats miss what varies between machines and days, so they can only raise the fixed threshold.
    needed = np.where(np.isnan(own), np.fmax(fixed, ALONE * noise), needed)

    large = np.abs(series.move) > needed + robust.ROUNDING
    # Runs between the sides that had already gone most of the way show a rise that head did not cause alone.
    gradual = np.minimum(series.excess, series.approach) > GRADUAL * needed
    moved = large & ((series.excess > needed + robust.ROUNDING) | gradual)
    return Judgement(
        moved=moved,
        threshold=series.change(needed),
        noise=noise,
        runs=robust.count(series.evidence),
        noisy=is_noisy(noise, fallback),
        returned=large & ~moved,
        base_is_outlier=np.abs(series.move) - series.excess > needed / 2,
    )


class Precedent(NamedTuple):
    """A move in one direction beside the series' recent runs, on the scale of `robust.relative`."""

    excess: Floats  # how far head went, from base and from the usual level alike
    deviation: Floats  # NaN when the history is short
    runs: Ints
    outlier: Floats  # the furthest that one of those runs strayed in this direction
    jump: Floats  # how far base is from the level of the last nine runs


def precedent(past: Floats, base: Floats, between: Floats, head: Floats, direction: int) -> Precedent:
    series = _rescale(past, base, head, between, np.full(len(base), float(direction)))
    jump = np.nan_to_num(np.abs(series.past[:, -1] - robust.median(series.past[:, 1 - 2 * LEVEL_RUNS :])))
    deviation, runs = _own_noise(series.evidence), robust.count(series.evidence)
    return Precedent(series.excess, deviation, runs, series.furthest_outlier(series.evidence), jump)


def estimate_noise(values: Floats) -> Floats:
    """Return the relative run-to-run deviation of each row's latest runs; NaN when they are too few."""
    return _own_noise(robust.relative(robust.latest(values, WINDOW)))


def is_noisy(noise: Floats, fixed_threshold: Floats | float) -> Flags:
    """Return where noise alone would cross the fixed threshold in about one comparison of six, or more."""
    return 2 * noise > fixed_threshold


@dataclass(frozen=True, eq=False)
class _Rescaled:
    """Series on the scale of `robust.relative`."""

    past: Floats
    evidence: Floats  # the runs that noise is learned from
    move: Floats
    direction: Floats  # 1 or -1
    excess: Floats  # how far head went in that direction, from base and from the usual level alike
    approach: Floats  # how far from the usual level the last runs between the sides were; NaN with too few
    logarithmic: Flags

    def distance(self, change: Floats | float) -> Floats:
        return np.where(self.logarithmic, np.log1p(change), change)

    def change(self, distance: Floats) -> Floats:
        ratio = np.expm1(np.where(self.logarithmic, self.direction * np.minimum(distance, robust.WIDEST), 0))
        return np.where(self.logarithmic, np.abs(ratio), distance)

    def furthest_outlier(self, runs: Floats) -> Floats:
        """Return how far a past run has strayed from its neighbours in the direction of the move."""
        edge = LEVEL_RUNS // 2
        strayed = runs[:, edge:-edge] - robust.running_median(runs, LEVEL_RUNS)
        furthest: Floats = np.fmax.reduce(strayed * self.direction[:, None], axis=1, initial=0)
        return furthest


def _rescale(
    past: Floats, base: Floats, head: Floats, between: Floats | None, direction: Floats | None = None
) -> _Rescaled:
    recent = robust.latest(past, WINDOW)
    since = (
        [] if between is None or not between.size else [robust.latest(np.hstack([recent, between]), WINDOW)]
    )
    values = np.column_stack([recent, *since, base, head])
    scaled = robust.relative(values, unit=np.abs(np.where(base == 0, head, base)))
    recent, base, head = scaled[:, :WINDOW], scaled[:, -2], scaled[:, -1]

    if direction is None:
        direction = np.where(head < base, -1.0, 1.0)
    last_runs = recent[:, -LEVEL_RUNS:]
    # Of fewer than three runs, none can be called the outlier.
    usual = np.where(robust.count(last_runs) >= 3, robust.median(last_runs), base)
    approach = np.full(len(base), np.nan)
    if between is not None:
        enough = robust.count(between) >= 3
        approach[enough] = (direction * (robust.median(scaled[:, -5:-2]) - usual))[enough]
    return _Rescaled(
        approach=approach,
        past=recent,
        evidence=scaled[:, -WINDOW - 2 : -2],
        move=head - base,
        direction=direction,
        excess=np.minimum(direction * (head - base), direction * (head - usual)),
        logarithmic=robust.is_positive(values),
    )


def _own_noise(scaled: Floats) -> Floats:
    noise = robust.deviation(scaled)
    # A counter or a coarse timer mostly repeats itself, so its median move is zero however often it
    # jumps. Its mean move is not; the two largest, which may be one outlier or real steps, stay out.
    repeats = noise == 0
    moves = np.sort(np.nan_to_num(np.abs(np.diff(scaled[repeats], axis=1))), axis=1)
    runs = robust.count(scaled)
    noise[repeats] = moves[:, :-2].sum(axis=1) / (runs[repeats] - 1)
    return np.where(runs >= MIN_RUNS, noise, np.nan)


def _signs(
    series: _Rescaled,
    noise: Floats,
    smallest: Floats,
    siblings: Ints | None,
    configs: Ints | None,
    implied: Floats | None,
) -> Ints:
    """Count the kinds of other measurement that went the same way as each series."""
    shifted = series.excess > np.maximum(2 * noise, smallest / 2)
    signs = np.zeros(len(noise), np.int64)
    for labels, share in (siblings, SIBLING_SHARE), (configs, CONFIG_SHARE):
        if labels is not None:
            signs += _share_agreeing(series, shifted, labels) >= share
    if implied is not None:
        signs += implied * series.direction > smallest / 2
    return signs


def _share_agreeing(series: _Rescaled, shifted: Flags, labels: Ints) -> Floats:
    """Return the share of the other compared series with the same label that shifted the same way."""
    compared = ~np.isnan(series.move)
    label_and_direction = 2 * labels + (series.direction > 0)
    agreeing = np.bincount(label_and_direction, shifted)[label_and_direction] - shifted
    others = np.bincount(labels, compared)[labels] - compared
    share: Floats = agreeing / np.maximum(others, 1)
    return share
