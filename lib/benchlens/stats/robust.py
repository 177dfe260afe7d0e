"""Outlier-proof statistics on the rows of a matrix in which NaN is a gap."""

import numpy as np
from numpy.typing import NDArray

from benchlens.stats.history import Flags, Floats, Ints

MEDIAN_MOVE = 0.954  # between two draws of a normal variable, in standard deviations
_MEDIAN_ERROR = 1.858  # of normal values, in median distances
# Keeps rounding from turning "exactly 5%" into "more than 5%".
ROUNDING = 1e-9
WIDEST = 50.0  # a distance on the logarithmic scale whose exp() is still finite
_CACHED_CELLS = 16_000


def count(values: Floats) -> Ints:
    """Return how many real points each row has."""
    counts: Ints = np.count_nonzero(~np.isnan(values), axis=1)
    return counts


def median(values: Floats) -> Floats:
    return quantile(values, 0.5)


def quantile(values: Floats, share: float) -> Floats:
    """Like `np.nanquantile` by midpoints, but many times faster, and silently NaN for an empty row."""
    if values.shape[1] == 0:
        return np.full(len(values), np.nan)
    ordered = np.sort(values, axis=1)  # NaN sorts last
    rows, position = np.arange(len(values)), (count(values) - 1) * share
    below, above = np.floor(position).astype(np.int64), np.ceil(position).astype(np.int64)
    middle: Floats = (ordered[rows, below] + ordered[rows, above]) / 2
    return middle


def deviation(values: Floats) -> Floats:
    """Estimate each row's standard deviation from its median move, which a step hardly affects."""
    return median(np.abs(np.diff(values, axis=1))) / MEDIAN_MOVE


def error_of_median(median: Floats, distance: Floats, count: Floats | Ints) -> Floats:
    """Return a median's relative standard error, from the median `distance` of `count` values from it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        error = _MEDIAN_ERROR * distance / np.sqrt(count - 1) / np.abs(median)
    return np.where(np.isfinite(error), error, np.nan)


def running_median(values: Floats, width: int) -> Floats:
    """Return the median of each `width` (odd) neighbouring columns, to seven digits; NaN beside a gap.

    A scan spends much of its time here. Libraries are slower on windows this small.
    """
    # The rows lie end to end for speed; the windows that straddle two of them are cut off afterwards.
    flat = np.concatenate([values.ravel(), np.zeros(width)], dtype=np.float32)
    medians = np.empty(values.size)
    for start in range(0, values.size, _CACHED_CELLS):
        stop = min(start + _CACHED_CELLS, values.size)
        medians[start:stop] = _middle([flat[start + shift : stop + shift].copy() for shift in range(width)])
    return medians.reshape(values.shape)[:, : values.shape[1] - width + 1]


def earliest(values: Floats, width: int) -> Floats:
    """Return each row's first `width` real points, with the gaps moved to the end."""
    real = np.isfinite(values)
    if values.shape[1] >= width and real[:, :width].all():
        return values[:, :width]
    packed = np.full((len(values), max(width, values.shape[1])), np.nan)
    packed[np.arange(packed.shape[1]) < real.sum(axis=1)[:, None]] = values[real]
    return packed[:, :width]


def latest(values: Floats, width: int) -> Floats:
    """Return each row's last `width` real points, with the gaps moved to the front."""
    return earliest(values[:, ::-1], width)[:, ::-1]


def last_marked(flags: Flags) -> Ints:
    """Return each row's last marked column, or -1."""
    return np.asarray(np.where(flags, np.arange(flags.shape[1]), -1).max(axis=1, initial=-1))


def is_positive(values: Floats) -> Flags:
    """Return which rows have a logarithm throughout."""
    return np.asarray(~(values <= 0).any(axis=1))


def relative(values: Floats, unit: Floats | None = None) -> Floats:
    """Rescale each row so that a difference is a relative change.

    That is the logarithm. A row that touches zero has none, and is divided by its `unit` instead,
    or by its typical size where there is no unit.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled: Floats = np.log(values)
    linear = ~is_positive(values)
    rows = values[linear]
    size = median(np.where(rows == 0, np.nan, np.abs(rows)))
    if unit is not None:
        size = np.where(unit[linear] > 0, unit[linear], size)
    scaled[linear] = rows / np.where(size > 0, size, 1)[:, None]
    return scaled


def _middle(lanes: list[NDArray[np.float32]]) -> NDArray[np.float32]:
    """Return the median across lanes, using them up. Half a bubble sort beats sorting tiny windows."""
    spare = np.empty_like(lanes[0])
    for _ in range(len(lanes) // 2 + 1):
        largest = lanes.pop()
        for index, lane in enumerate(lanes):
            lanes[index] = np.minimum(largest, lane, out=spare)
            np.maximum(largest, lane, out=largest)
            spare = lane
    return largest
