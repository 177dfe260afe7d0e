"""Outlier-proof statistics along the last axis of a matrix in which NaN is a gap."""

import numpy as np

from benchlens.analysis.history import Flags, Floats, Ints


def count(values: Floats) -> Ints:
    """Return how many real points each row has."""
    counts: Ints = np.count_nonzero(~np.isnan(values), axis=-1)
    return counts


def median(values: Floats) -> Floats:
    return quantile(values, 0.5)


def quantile(values: Floats, share: float) -> Floats:
    """Like `np.nanquantile`, but many times faster, and silently NaN for an empty row."""
    if values.shape[-1] == 0:
        return np.full(values.shape[:-1], np.nan)
    ordered = np.sort(values, axis=-1)  # NaN sorts last
    position = np.maximum(count(values) - 1, 0) * share
    below = pick(ordered, np.floor(position).astype(np.int64))
    above = pick(ordered, np.ceil(position).astype(np.int64))
    return below + (above - below) * (position % 1)


def pick(values: Floats, columns: Ints) -> Floats:
    """Return one given column of each row."""
    return np.take_along_axis(values, columns[..., None], axis=-1)[..., 0]


def latest(values: Floats, width: int) -> Floats:
    """Return each row's last `width` real points, with the gaps moved to the front."""
    packed = np.full((len(values), max(width, values.shape[1])), np.nan)
    real = np.isfinite(values)
    slots = np.arange(packed.shape[1], 0, -1) <= real.sum(axis=1)[:, None]
    packed[slots] = values[real]
    return packed[:, -width:]


def is_positive(values: Floats) -> Flags:
    """Return which rows have a logarithm throughout."""
    positive: Flags = ~(values <= 0).any(axis=1)
    return positive


def relative(values: Floats, unit: Floats | None = None) -> Floats:
    """Rescale each row so that a difference is a relative change.

    That is the logarithm. A row that touches zero has none, and is divided by its `unit` instead:
    by default, its typical size.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled = np.log(values)
    linear = ~is_positive(values)
    rows = values[linear]
    size = median(np.where(rows == 0, np.nan, np.abs(rows))) if unit is None else unit[linear]
    scaled[linear] = rows / np.where(size > 0, size, 1)[:, None]
    return scaled
