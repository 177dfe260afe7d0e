"""Lasting changes of level. docs/method.md explains the method."""

from dataclasses import dataclass

import numpy as np

from benchlens.analysis import robust
from benchlens.analysis.history import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Steps:
    row: Ints
    at: Ints
    previous: Ints
    before: Floats
    after: Floats


@dataclass(frozen=True, eq=False)
class NetChange:
    start: Floats
    end: Floats
    beyond_noise: Flags


def find_steps(values: Floats, *, min_effect: float = 0.015) -> Steps:
    """Find the strongest step of each row."""
    real = np.isfinite(values)
    scaled = robust.relative(values)
    sums = np.nancumsum(
        scaled - np.nansum(scaled, axis=1)[:, None] / real.sum(axis=1).clip(1)[:, None], axis=1
    )
    previous = np.abs(sums).argmax(axis=1)
    late = np.arange(values.shape[1]) > previous[:, None]
    before, after = (robust.median(np.where(side, values, np.nan)) for side in (~late, late))
    noise = robust.median(np.abs(np.diff(robust.latest(values, values.shape[1]))))
    row = np.flatnonzero(np.abs(after - before) > np.maximum(2 * noise, min_effect * np.abs(before)))
    return Steps(row, (late & real).argmax(axis=1)[row], previous[row], before[row], after[row])


def net_change(values: Floats, *, min_effect: float) -> NetChange:
    """Compare each row's level at the end of the range with its level at the start."""
    start, end = (robust.median(robust.latest(side, 5)) for side in (values[:, ::-1], values))
    return NetChange(start, end, np.abs(end - start) > min_effect * np.abs(start))
