"""Onsets that were only noise, as the runs after them and the other series of their device show.

An onset is found with the noise of the runs before it. When those are few, or happened to lie close
together, a noisy series looks steady and its next ordinary run looks like a regression.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchlens.alerts.onsets import DOUBLED, Course, Onsets
from benchlens.alerts.series_runs import NEVER, SeriesRuns
from benchlens.stats import robust
from benchlens.stats.history import Flags, Floats, Ints
from benchlens.stats.noise import ALONE, LEVEL_RUNS, MIN_RUNS, WINDOW
from benchlens.stats.steps import SIGNIFICANCE

_MEDIAN_ERROR = 1.25  # the standard error of a median, over that of a mean
_DEVICE_RUNS = 15  # the device's noise counts as much as this many runs of the series itself
_COMMITS_BEFORE, _COMMITS_AFTER = 6, 3
_FEWEST_PEERS, _MOST_PEERS = 5, 64


def device_noise(scaled: Floats, device: Ints) -> Floats:
    """Return, per device and commit, how much its series scatter from run to run around that commit.

    The commit's own moves are left out, and so is a move that all share: either may be a regression.
    """
    scatter = np.full((device.max(initial=0) + 1, _COMMITS_BEFORE + scaled.shape[1] + _COMMITS_AFTER), np.nan)
    measured = ~np.isnan(scaled[:, :: max(scaled.shape[1] // WINDOW, 1)]).all(axis=1)
    for number in np.unique(device[measured]):
        rows = np.flatnonzero((device == number) & measured)
        peers = scaled[rows[:: len(rows) // _MOST_PEERS + 1]].T
        ran = np.flatnonzero(robust.count(peers) >= _FEWEST_PEERS)
        moves = np.diff(peers[ran], axis=0)
        typical = robust.median(np.abs(moves - robust.median(moves)[:, None])) / robust.MEDIAN_MOVE
        scatter[number, ran[1:] + _COMMITS_BEFORE] = typical
    around = sliding_window_view(scatter, _COMMITS_BEFORE + 1 + _COMMITS_AFTER, axis=1)
    others = np.delete(around, _COMMITS_BEFORE, axis=2)
    return robust.median(others.reshape(-1, others.shape[2])).reshape(len(scatter), -1)


def proved_noise(runs: SeriesRuns, onsets: Onsets, course: Course, of_device: Floats) -> Flags:
    """Return the onsets whose bad runs do not stand out from the noise on both sides of them."""
    around = runs.window(onsets.row, onsets.run - WINDOW, 2 * WINDOW)
    known, own = robust.count(around), robust.deviation(around)
    own, known = np.where(known > MIN_RUNS, own, 0), np.where(known > MIN_RUNS, known, 0)
    # The device can only raise the estimate, and a long history of the series outweighs it.
    weight = _DEVICE_RUNS * np.clip(1 - known / WINDOW, 0, 1)
    noise = (known * own + weight * np.fmax(of_device, own)) / (known + weight)
    bad = np.minimum(course.eased_after, known.clip(1) - np.minimum(onsets.run, WINDOW)).clip(1, WINDOW)
    since = np.where(np.arange(WINDOW) < bad[:, None], around[:, WINDOW:], np.nan)
    bad_level = robust.median(since)

    def is_near(level: Floats, level_runs: Ints) -> Flags:
        # A level from a series' first few runs may be luck, and its noise is then a guess too.
        needed = np.where(level_runs < MIN_RUNS, SIGNIFICANCE, ALONE)
        return bad_level - level < needed * noise * np.hypot(_error(level_runs), _error(bad))

    is_noise = is_near(onsets.level, np.minimum(onsets.run, LEVEL_RUNS))
    is_noise |= (course.bad_runs != NEVER) & is_near(*_level_in_hindsight(runs, onsets, course))
    return np.asarray(is_noise & ((bad_level - onsets.level < DOUBLED) | (known >= _DEVICE_RUNS)))


def _level_in_hindsight(runs: SeriesRuns, onsets: Onsets, course: Course) -> tuple[Floats, Ints]:
    """Return the level on both sides of an episode that is over, and the number of runs behind it."""
    end = np.minimum(onsets.run + course.bad_runs, runs.width)
    before = runs.window(onsets.row, onsets.run - LEVEL_RUNS, LEVEL_RUNS)
    good = np.hstack([before, runs.window(onsets.row, end, 2 * LEVEL_RUNS)])
    return robust.median(good), robust.count(good)


def _error(runs: Ints) -> Floats:
    """Return the standard error of the median of so many runs, in deviations."""
    return np.asarray(np.where(runs > 2, _MEDIAN_ERROR, 1) / np.sqrt(runs))
