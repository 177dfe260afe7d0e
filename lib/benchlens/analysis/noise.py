"""Whether a series moved by more than its own noise. docs/method.md explains the rule."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from benchlens.analysis import robust
from benchlens.analysis.history import Flags, Floats, Ints


class Basis(IntEnum):
    OWN_NOISE = 0
    REPEATS = 1
    SHORT_HISTORY = 2


@dataclass(frozen=True, eq=False)
class Judgement:
    moved: Flags
    threshold: Floats
    noise: Floats
    runs: Ints
    noisy: Flags
    basis: Ints
    returned: Flags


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
) -> Judgement:
    """Judge each series' move from `base` to `head`."""
    values = np.column_stack([robust.latest(past, 31), base, head])
    scaled = robust.relative(values, np.abs(np.where(base == 0, head, base)))
    history, move = scaled[:, :-2], scaled[:, -1] - scaled[:, -2]
    runs = robust.count(history)
    known = runs >= 5
    noise = np.where(known, 1.05 * robust.median(np.abs(np.diff(history))), np.nan)
    needed = np.where(known, np.maximum(4.2 * noise, np.log1p(min_effect)), np.log1p(fallback))
    large = np.abs(move) > needed + 1e-12
    returned = large & known & (np.abs(scaled[:, -1] - robust.median(history[:, -5:])) <= needed)
    basis = np.where(known, Basis.OWN_NOISE, Basis.SHORT_HISTORY)
    threshold = np.abs(np.expm1(np.where(move < 0, -needed, needed)))
    return Judgement(large & ~returned, threshold, noise, runs, noise > fallback, basis, returned)
