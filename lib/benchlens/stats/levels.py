"""A series' runs and the level that they hold. What leaves a level for under five runs is an excursion."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchlens.stats import robust
from benchlens.stats.history import Flags, Floats, Ints

HOLDS = 5  # runs in a row make a level
AT_AN_END = 3  # runs do so at an end of the history, where there can be no more
NEVER = 1 << 30  # a position that is later than any other
NO_COMMIT = -1


def levels_of(runs: Floats) -> Floats:
    """Return the level at each run, for rows whose gaps are at the end.

    This is a recursive median filter: the level stays until five runs in a row lie on one side of it,
    and then moves to the nearest of them. So it is final four runs later, and its edges are sharp.
    """
    ahead = padded_with_ends(runs, HOLDS - 1)[:, HOLDS - 1 :].T
    windows = [ahead[shift : shift + runs.shape[1]] for shift in range(HOLDS)]
    lowest, highest = np.minimum.reduce(windows), np.maximum.reduce(windows)
    level = robust.median(runs[:, :AT_AN_END])
    for run, row in enumerate(lowest):
        level = np.minimum(np.maximum(level, row, out=row), highest[run], out=row)
    return np.where(np.isnan(runs), np.nan, lowest.T)


def padded_with_ends(runs: Floats, count: int) -> Floats:
    """Continue each row, on both sides and over its gaps, at the level of its outermost runs."""
    newest = np.maximum(robust.count(runs)[:, None] - np.arange(1, AT_AN_END + 1), 0)
    first, last = robust.median(runs[:, :AT_AN_END]), robust.median(np.take_along_axis(runs, newest, axis=1))
    padded = np.hstack([np.tile(first[:, None], count), runs, np.tile(last[:, None], count)])
    return np.where(np.isnan(padded), last[:, None], padded)


class SeriesRuns:
    """Each series' results with the gaps taken out, so that the run before is a neighbour.

    A *run* counts a series' results from 0; a *column* is a commit's position in the history.
    """

    def __init__(self, matrix: Floats) -> None:
        self._real = np.isfinite(matrix)
        self.width = matrix.shape[1]
        self.length: Ints = np.count_nonzero(self._real, axis=1)
        self.values = robust.earliest(matrix, self.width)

    @cached_property
    def levels(self) -> Floats:
        return levels_of(self.values)

    def window(self, row: Ints, start: Ints, size: int) -> Floats:
        """Return `size` runs of each row from `start`, with NaN before its first run and after its last."""
        if not len(row):
            return np.empty((0, size))
        before = max(-int(start.min()), 0)
        after = max(int(start.max()) + size - self.width, 0)
        rows, place = np.unique(row, return_inverse=True)
        padded = np.pad(self.values[rows], ((0, 0), (before, after)), constant_values=np.nan)
        cells: Floats = sliding_window_view(padded, size, axis=1)[place, start + before]
        return cells

    def column(self, row: Ints, run: Ints) -> Ints:
        """Return where each run is in the history: NO_COMMIT before the first, NEVER after the last."""
        # A run's column is its number plus the gaps before it, and gaps are far fewer than runs.
        runs_above = (np.cumsum(self.length) - self.length)[row] + run
        found = (runs_above + np.searchsorted(self._runs_before_gaps, runs_above, "right")) % self.width
        return np.where(run < 0, NO_COMMIT, np.where(run >= self.length[row], NEVER, found))

    @cached_property
    def _runs_before_gaps(self) -> Ints:
        """For each gap, the runs before it when the rows lie end to end."""
        gaps = np.flatnonzero(~self._real)
        return gaps - np.arange(len(gaps))


def stretches(flags: Flags) -> tuple[Ints, Ints, Ints]:
    """Return the row, the first run and the run after the last, of each stretch of marked runs."""
    edges = np.diff(flags.astype(np.int8), axis=1, prepend=0, append=0)
    row, run = np.divmod(np.flatnonzero(edges), edges.shape[1])  # each start is followed by its stop
    return row[::2], run[::2], run[1::2]
