import numpy as np
import pandas as pd
import pytest

from benchlens.history import Cache


@pytest.mark.parametrize(("kind", "computed"), [(bool, 1), (float, 2)])
def test_a_large_frame_is_kept_if_its_real_size_fits(kind, computed):
    cache, frames = Cache(megabytes=1), []

    def compute():
        frames.append(pd.DataFrame(np.zeros((50_000, 4), kind)))
        return frames[-1]

    cache.get("rows", compute), cache.get("rows", compute)
    assert len(frames) == computed
