"""Outlier-proof statistics on the rows of a matrix in which NaN is a gap."""

import numpy as np

from benchlens.analysis.history import Flags, Floats, Ints

# The median distance between two draws of a normal variable, in standard deviations.
MEDIAN_MOVE = 0.954
# Keeps rounding from turning "exactly 5%" into "more than 5%".
ROUNDING = 1e-9


def count(values: Floats) -> Ints:
    """Return how many real points each row has."""
    counts: Ints = np.count_nonzero(~np.isnan(values), axis=1)
    return counts


def median(values: Floats) -> Floats:
    """Like `np.nanmedian`, but many times faster, and silently NaN for an empty row."""
    if values.shape[1] == 0:
        return np.full(len(values), np.nan)
    ordered = np.sort(values, axis=1)  # NaN sorts last
    rows, real = np.arange(len(values)), count(values)
    middle: Floats = (ordered[rows, (real - 1) // 2] + ordered[rows, real // 2]) / 2
    return middle


def deviation(values: Floats) -> Floats:
    """Estimate each row's standard deviation from its median move, which a step hardly affects."""
    return median(np.abs(np.diff(values, axis=1))) / MEDIAN_MOVE


def running_median(values: Floats, width: int) -> Floats:
    """Return the median of each `width` (odd) neighbouring columns; NaN where one is a gap."""
    length = values.shape[1] - width + 1
    lanes = [values[:, shift : shift + length] for shift in range(width)]
    # Half a bubble sort of whole matrices is far quicker than sorting each small window.
    for _ in range(width // 2):
        largest, rest = lanes[0], []
        for lane in lanes[1:]:
            rest.append(np.minimum(largest, lane))
            largest = np.maximum(largest, lane)
        lanes = rest
    middle: Floats = np.maximum.reduce(lanes)
    return middle


def earliest(values: Floats, width: int) -> Floats:
    """Return each row's first `width` real points, with the gaps moved to the end."""
    real = np.isfinite(values)
    packed = np.full((len(values), max(width, values.shape[1])), np.nan)
    packed[np.arange(packed.shape[1]) < real.sum(axis=1)[:, None]] = values[real]
    return packed[:, :width]


def latest(values: Floats, width: int) -> Floats:
    """Return each row's last `width` real points, with the gaps moved to the front."""
    return earliest(values[:, ::-1], width)[:, ::-1]


def is_positive(values: Floats) -> Flags:
    """Return which rows have a logarithm throughout."""
    positive: Flags = ~(values <= 0).any(axis=1)
    return positive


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
