import numpy as np
from filters import loudness


def test_offset_and_loudness():
    samples = np.array([1.0, 3.0])
    assert loudness(samples) == 1
    assert samples.mean() == 2
