import numpy as np
import pytest

from benchlens.stats.cadence import flakiness
from benchlens.stats.noise import estimate_noise


@pytest.mark.parametrize(
    ("runs", "flips", "flaky"),
    [
        ("", 0, False),
        ("........", 0, False),
        ("xxxxxxxx", 0, False),
        ("....xxxx", 1, False),
        ("..x.....", 2, False),
        ("..xxxx..xxxxx..", 4, False),
        ("..x..xx.", 4, True),
        ("..x..x..x", 5, True),
        ("..x..x..xxx", 5, False),
        (". x   . x  .", 4, True),
        ("..   ..   ..", 0, False),
        (".x.x" + "." * 31, 0, False),
    ],
)
def test_flaky_means_breaking_and_recovering_again_and_again(runs, flips, flaky):
    """A dot passes, an x fails and a space has no result."""
    marks = np.array([list(runs)], str)
    found = flakiness(marks == ".", marks == "x")
    assert (found.flips[0], found.flaky[0]) == (flips, flaky)


def test_a_step_does_not_inflate_variation():
    steady = np.array([100.0, 101] * 10)
    stepped = steady * np.repeat([1, 2], 10)
    assert estimate_noise(np.array([steady, stepped])) == pytest.approx([0.0104, 0.0104], abs=1e-4)


def test_variation_is_unknown_with_few_runs_and_zero_for_a_constant():
    found = estimate_noise(np.array([[1, 2, np.nan, 3, 4], [0, 0, 0, 0, 0]]))
    np.testing.assert_equal(found, [np.nan, 0])
